"""Group commit. Writes wait in a bounded pool, several are committed together, and only then is anyone answered."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from federation import clock
from federation.core.errors import Code, TidingsError
from federation.service.writing import Job

_POOL = 4096
COMMIT_SECONDS = 15
"""Nobody waits longer than this for a database that has stalled."""


@dataclass(eq=False)
class QueuedWrite:
    job: Job[Any]
    locks: frozenset[bytes]
    news: Collection[bytes]
    answer: "asyncio.Future[Any]"
    since: float = field(default_factory=clock.elapsed)
    # The rest is for an engine that has several writers, where a write may have to be tried again.
    was_put_back: bool = False
    misses: int = 0
    """How often another writer had one of its locks."""
    has_raced: bool = False
    """Another writer has taken what it counted on."""
    is_resting: bool = False
    """It is not to be tried for a moment."""


class Writers(ABC):
    """The pool. Each engine has its own way of taking groups from it."""

    def __init__(self) -> None:
        self._pool: list[QueuedWrite] = []
        self.failed = float("-inf")
        """By `clock.elapsed`, when the database last refused a write."""

    def add(self, write: QueuedWrite) -> None:
        """Queue a write. Those that are added in one turn of the event loop can share a commit."""
        if len(self._pool) >= _POOL:
            raise TidingsError(Code.BUSY, "Too many writes are waiting.")
        self._pool.append(write)
        self._start()

    async def scrub(self) -> None:  # noqa: B027 - an engine may have nothing to do
        """Remove what has been deleted from the engine's own log, where that is ours to do."""

    @abstractmethod
    async def close(self) -> None:
        """Answer every write that waits, and then let go of the database."""

    @abstractmethod
    def _start(self) -> None:
        """See that the pool is being worked on."""

    def _answer(self, group: Sequence[QueuedWrite], outcomes: Sequence[Any]) -> None:
        # A crash before this leaves the group on disk and nobody answered. Callers repeat, and get the same answers.
        for write, outcome in zip(group, outcomes, strict=True):
            if not write.answer.done():
                (write.answer.set_exception if isinstance(outcome, Exception) else write.answer.set_result)(outcome)

    def _fail(self, group: Sequence[QueuedWrite], error: Exception) -> None:
        if getattr(error, "code", None) == Code.STORAGE_FAILED:
            self.failed = clock.elapsed()
        self._answer(group, [error] * len(group))

    def _give_up(self) -> None:
        """Fail the writes that wait behind a commit which has stalled."""
        waiting, self._pool = self._pool, []
        self._fail(waiting, TidingsError(Code.STORAGE_FAILED, "The database has stalled."))
