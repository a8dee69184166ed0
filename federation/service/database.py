"""Group commit. Writes join a bounded pool, one thread commits them together, and only then is anyone answered."""

import asyncio
import os
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from federation import clock
from federation.client.memo import Flights
from federation.core import limits
from federation.core.errors import Code, TidingsError
from federation.service.sql import Session, Sql, Store, require_unretired

T = TypeVar("T")
Job = Callable[[Sql], T]

_POOL = 4096
_GROUP = 256  # so that one replica does not keep the others waiting long
_READERS = 4
_COMMIT_SECONDS = 15
_PROBE_BYTES = 64 * limits.KIB
_PROBE_SECONDS = 1
_FAILURE_SECONDS = 3


@dataclass(frozen=True)
class _Write:
    job: Job[Any]
    news: Collection[bytes]
    answer: "asyncio.Future[Any]"


class Database:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._writer, self._thread = store.open(serving=True), ThreadPoolExecutor(1)
        # A file is read faster than a thread is woken. A server is not.
        self._reading = None if store.engine == "sqlite" else ThreadPoolExecutor(_READERS)
        self._readers: SimpleQueue[Session] = SimpleQueue()
        self._all_readers = [store.open(serving=True) for _ in range(_READERS if self._reading else 1)]
        for session in self._all_readers:
            self._readers.put(session)
        with self._writer.reading() as db:
            require_unretired(db)
        self._pool: list[_Write] = []
        self._committing: asyncio.Task[None] | None = None
        self._probes: Flights[None, None] = Flights()
        self._probed = self._failed = float("-inf")

    def now(self) -> float:
        """For a job that writes."""
        return self._writer.now()

    async def read(self, job: Job[T]) -> T:
        """Run `job` on one snapshot of what is committed."""

        def look(session: Session) -> T:
            with session.reading() as db:
                return job(db)

        return await self._with_a_reader(look)

    async def witness(self, job: Callable[[Sql, int], T]) -> T:
        """For what is signed with its time. Replicas' own clocks could make an honest log seem to have shrunk."""

        def look(session: Session) -> T:
            with session.witnessing() as db:
                return job(db, int(session.now()))

        return await self._with_a_reader(look)

    async def write(self, job: Job[T], news: Collection[bytes] = ()) -> T:
        """Run `job`, and return when its writes are on disk. If it raises, it alone is undone.

        Otherwise other replicas hear `news`.
        """
        if len(self._pool) >= _POOL:
            raise TidingsError(Code.BUSY, "Too many writes are waiting.")
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._pool.append(_Write(job, news, answer))
        self._committing = self._committing or asyncio.create_task(self._drain())
        return await answer

    async def check(self) -> None:
        """Raise unless writes succeed. Anyone may ask, so a success is good for a moment."""
        if clock.elapsed() - self._failed < _FAILURE_SECONDS:  # a small write may fit where an envelope does not
            raise TidingsError(Code.STORAGE_FAILED, "The database has just refused a write.")
        if clock.elapsed() - self._probed > _PROBE_SECONDS:
            await self._probes.share(None, self._probe)

    async def scrub(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._writer.scrub)

    async def close(self) -> None:
        await self._probes.close()
        if self._committing:
            await self._committing
        for session in self._all_readers:  # one may wait for the lock of a writer that has stalled
            session.hang_up()
        for threads in filter(None, (self._thread, self._reading)):
            threads.shutdown()
        for session in (*self._all_readers, self._writer):
            session.close()

    async def _with_a_reader(self, look: Callable[[Session], T]) -> T:
        def borrow() -> T:
            session = self._readers.get()
            try:
                return look(session)
            finally:
                self._readers.put(session)

        return await asyncio.get_running_loop().run_in_executor(self._reading, borrow) if self._reading else borrow()

    async def _probe(self) -> None:
        sql = "INSERT INTO health VALUES (1, ?) ON CONFLICT (id) DO UPDATE SET data = excluded.data"
        await self.read(require_unretired)
        await self.write(lambda db: db.execute(sql, (os.urandom(_PROBE_BYTES),)).get)
        self._probed = clock.elapsed()

    async def _drain(self) -> None:
        while self._pool:
            group, self._pool = self._pool[:_GROUP], self._pool[_GROUP:]
            overdue = asyncio.get_running_loop().call_later(_COMMIT_SECONDS, self._give_up)
            try:
                outcomes = await asyncio.get_running_loop().run_in_executor(self._thread, self._commit, group)
            except Exception as error:  # noqa: BLE001 - every caller in the group raises it
                outcomes, self._failed = [error] * len(group), clock.elapsed()
            overdue.cancel()
            # A crash here leaves the group on disk and nobody answered. Callers repeat, and get the same answers.
            for write, outcome in zip(group, outcomes, strict=True):
                if write.answer.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    write.answer.set_exception(outcome)
                else:
                    write.answer.set_result(outcome)
        self._committing = None

    def _give_up(self) -> None:
        """The server has stalled, as when its synchronous standby is away. Nobody is left waiting for it."""
        self._writer.hang_up()
        waiting, self._pool = self._pool, []
        for write in waiting:
            if not write.answer.cancelled():
                write.answer.set_exception(TidingsError(Code.STORAGE_FAILED, "The database has stalled."))

    def _commit(self, group: list[_Write]) -> list[Any]:
        with self._writer.writing() as db:
            outcomes = [self._writer.attempt(partial(write.job, db)) for write in group]
            done = (write for write, outcome in zip(group, outcomes, strict=True) if not isinstance(outcome, Exception))
            self._writer.announce({each for write in done for each in write.news})
        return outcomes
