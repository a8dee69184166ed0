"""The one owner of the writes to a node's SQLite file.

- A guarded connection commits only through `transaction` or `write`, so nothing can skip what must follow a write.
- What is asked for with `after_commit` or `wake` happens once the commit is on disk, and never if it is undone.
- `write` is for an event loop. The loop goes on while another process has the lock, and while a long job runs.
- A writer that has had the lock for long leaves a gap before it takes it again, in which others get their turn.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import apsw

from federation import clock
from federation.core.errors import Code
from federation.service import sqlite

T = TypeVar("T")
Job = Callable[["Connection"], T]
"""It may be undone and run again, perhaps in another thread, so it writes only through the connection given to it."""

LOCK_SECONDS = 120
_POLL_SECONDS = 0.001
_LONG_HOLD_SECONDS = 0.1
_GAP_SECONDS = 0.005  # longer than the pause between two tries of a writer that waits
_GROUP = 256
_FLUSH_SECONDS = 2
_LOOP_SECONDS = 0.5
_STEPS_BETWEEN_LOOKS = 5000


@dataclass
class Transaction:
    """What one commit has still to do, once it is on disk."""

    actions: list[Callable[[], object]] = field(default_factory=list)
    wakes: bool = False
    """It has made work for the running node."""


class Connection(apsw.Connection):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.follow_up: Job[None] = lambda _: None
        """It runs last in every transaction."""
        self.on_wake: Callable[[], None] = lambda: None
        self.reopen: Callable[[], Connection] | None = None
        """It opens another connection like this one, for a job that is too long for the event loop."""
        self._current: Transaction | None = None
        self._next_turn = 0.0
        self._queue: list[tuple[Job[Any], asyncio.Future[Any]]] = []
        self._writing: asyncio.Task[None] | None = None

    def guard(self) -> None:
        """From now on, undo and refuse any write that is made outside `transaction` and `write`."""
        self.set_commit_hook(lambda: self._current is None and self.txn_state("main") == apsw.SQLITE_TXN_WRITE)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Write all of the block or none of it, waiting for the lock. Inside another, it is a part of that one."""
        if current := self._current:
            count, wakes = len(current.actions), current.wakes
            try:
                with sqlite.transaction(self):
                    yield current
            except BaseException:
                current.actions, current.wakes = current.actions[:count], wakes
                raise
        else:
            if (pause := self._next_turn - clock.elapsed()) > 0:
                time.sleep(pause)
            with self._outermost(nullcontext()) as current:
                yield current

    def after_commit(self, action: Callable[[], object]) -> None:
        assert self._current, "This is for code that runs inside a transaction."
        self._current.actions.append(action)

    def scrub_after_commit(self) -> None:
        """Then empty the write-ahead log, which would still hold what this transaction deletes."""
        if self._current and self._scrub not in self._current.actions:
            self.after_commit(self._scrub)

    def _scrub(self) -> None:
        if not self._writing:  # it may wait for readers, which an event loop must not
            sqlite.scrub(self)

    def wake(self) -> None:
        """Have the running node look for work, once this transaction is committed."""
        assert self._current, "This is for code that runs inside a transaction."
        self._current.wakes = True

    def copy_to(self, path: Path) -> None:
        """Write one moment of the database to a new or empty file, holding up no writer."""
        with sqlite.storage_errors():
            self.execute("VACUUM INTO ?", (str(path),))

    def write(self, job: Job[T]) -> "asyncio.Future[T]":
        """Queue a job. Its result comes when its writes are on disk; if it raises, it alone is undone.

        Jobs that wait at the same time share one commit.
        """
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._queue.append((job, answer))
        self._writing = self._writing or asyncio.create_task(self._drain())
        return answer

    async def flush(self) -> None:
        """Give the jobs that nobody waits for a moment to be run, before the connection is closed."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._writing or asyncio.sleep(0), _FLUSH_SECONDS)

    @contextmanager
    def _outermost(self, limit: AbstractContextManager[None]) -> Iterator[Transaction]:
        self._current = current = Transaction()
        try:
            with sqlite.transaction(self):
                began = clock.elapsed()
                with limit:  # not around the commit, which SQLite could both make and report as interrupted
                    yield current
                    self.follow_up(self)
        finally:
            self._current = None
        # A crash here loses only a hook and a wake-up, and the node looks for work every few seconds anyway.
        if clock.elapsed() - began > _LONG_HOLD_SECONDS:
            self._next_turn = clock.elapsed() + _GAP_SECONDS
        if current.wakes:
            self.on_wake()
        for action in current.actions:
            action()

    async def _drain(self) -> None:
        try:
            while self._queue:
                group, self._queue = self._queue[:_GROUP], self._queue[_GROUP:]
                await self._settle(group)
                await asyncio.sleep(0)
        finally:
            self._queue, self._writing = [], None

    async def _settle(self, group: list[tuple[Job[Any], "asyncio.Future[Any]"]]) -> None:
        """Commit the group, and give each job its result."""
        give_up = clock.elapsed() + LOCK_SECONDS
        while group := [(job, answer) for job, answer in group if not answer.done()]:
            if (pause := self._next_turn - clock.elapsed()) > 0:
                await asyncio.sleep(pause)
                continue
            try:
                outcomes = await self._commit([job for job, _ in group])
            except Exception as error:  # noqa: BLE001 - whoever waits for the job raises it
                if isinstance(error.__cause__, apsw.BusyError) and clock.elapsed() < give_up:
                    self._next_turn = clock.elapsed() + _POLL_SECONDS
                    continue
                if len(group) > 1 and getattr(error, "code", None) != Code.STORAGE_FAILED:
                    for one in group:  # the fault may be one job's, and must not be the others'
                        await self._settle([one])
                    return
                outcomes = [error] * len(group)
            for (_, answer), outcome in zip(group, outcomes, strict=True):
                if not answer.done():
                    (answer.set_exception if isinstance(outcome, Exception) else answer.set_result)(outcome)

    async def _commit(self, jobs: list[Job[Any]]) -> list[Any]:
        """Run the jobs here if the lock is free. If they prove long, undo them, and run them in a thread."""
        sqlite.wait_when_busy(self, 0)
        try:
            with self._outermost(self._briefly()):
                return self._run(jobs)
        except apsw.InterruptError:
            pass
        finally:
            sqlite.wait_when_busy(self, LOCK_SECONDS)
        return await asyncio.to_thread(self._commit_apart, jobs)

    def _commit_apart(self, jobs: list[Job[Any]]) -> list[Any]:
        assert self.reopen
        with closing(self.reopen()) as db, db.transaction():
            return db._run(jobs)

    def _run(self, jobs: list[Job[Any]]) -> list[Any]:
        if len(jobs) == 1:  # a savepoint copies each page that is changed, and a lone job needs none
            return [jobs[0](self)]
        return [self._attempt(job) for job in jobs]

    def _attempt(self, job: Job[T]) -> T | Exception:
        try:
            with self.transaction():
                return job(self)
        except Exception as error:
            if (
                isinstance(error, apsw.Error)
                or not self.in_transaction
                or getattr(error, "code", None) == Code.STORAGE_FAILED
            ):
                raise  # SQLite may have undone the whole group
            return error

    @contextmanager
    def _briefly(self) -> Iterator[None]:
        """Interrupt the block, once, when it has had the event loop for too long."""
        end = clock.elapsed() + _LOOP_SECONDS

        def is_overdue() -> bool:
            nonlocal end
            if overdue := clock.elapsed() > end:
                end = float("inf")
            return overdue

        self.set_progress_handler(is_overdue if self.reopen else None, _STEPS_BETWEEN_LOOKS, id=__name__)
        try:
            yield
        finally:
            self.set_progress_handler(None, id=__name__)
