"""A daemon's writers of a PostgreSQL schema."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from federation.service.writers import COMMIT_SECONDS, Write, Writers
from federation.service.writing import Writing


class PostgresWriters(Writers):
    def __init__(self, session: Any) -> None:
        super().__init__()
        self._session, self._thread = session, ThreadPoolExecutor(1)
        self._draining: asyncio.Task[None] | None = None

    async def close(self) -> None:
        if self._draining:
            await self._draining
        self._thread.shutdown()
        self._session.close()

    def _start(self) -> None:
        self._draining = self._draining or asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._pool:
            group, self._pool = self._pool[:256], self._pool[256:]
            overdue = loop.call_later(COMMIT_SECONDS, self._give_up)
            try:
                self._answer(group, await loop.run_in_executor(self._thread, self._commit, group))
            except Exception as error:  # noqa: BLE001 - every caller in the group raises it
                self._fail(group, error)
            overdue.cancel()
        self._draining = None

    def _give_up(self) -> None:
        self._session.hang_up()
        super()._give_up()

    def _commit(self, group: list[Write]) -> list[Any]:
        with self._session.writing() as db:
            outcomes = Writing(db, self._session.now()).run([write.job for write in group], self._session.attempt)
            done = (write for write, outcome in zip(group, outcomes, strict=True) if not isinstance(outcome, Exception))
            self._session.announce({each for write in done for each in write.news})
        return outcomes
