"""Group commit without a thread. Workers whose writes are ready in one turn of the event loop share a transaction."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

import apsw

from federation.service.sqlite import attempt, transaction

T = TypeVar("T")


class Commits:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db
        self._group: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []

    async def write(self, job: Callable[[], T]) -> T:
        """It returns when the job's writes are on disk. If the job raises, it alone is undone."""
        loop = asyncio.get_running_loop()
        if not self._group:
            loop.call_soon(self._commit)
        answer: asyncio.Future[T] = loop.create_future()
        self._group.append((job, answer))
        return await answer

    def _commit(self) -> None:
        group, self._group = [(job, answer) for job, answer in self._group if not answer.cancelled()], []
        if not group:
            return
        try:
            with transaction(self._db):
                # A savepoint copies each page that is changed, and a lone job needs none.
                outcomes = [attempt(self._db, job) if len(group) > 1 else job() for job, _ in group]
        except Exception as error:  # noqa: BLE001 - every worker in the group raises it
            outcomes = [error] * len(group)
        for (_, answer), outcome in zip(group, outcomes, strict=True):
            if isinstance(outcome, Exception):
                answer.set_exception(outcome)
            else:
                answer.set_result(outcome)
