"""Shares a replica's writes out among its connections to PostgreSQL, so that those with different locks run together.

- Writes that name the same lock are made in the order in which they came.
- A write whose lock another replica holds is put back, and tried again. Meanwhile it has no connection, or one of the
  few that may wait, so it holds up no write that names other locks.
"""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from federation import clock
from federation.core.errors import Code, TidingsError
from federation.service.postgres_commits import Again, Committer, WriterSetup
from federation.service.writers import COMMIT_SECONDS, QueuedWrite, Writers
from federation.service.writing import LocksNeeded

_CONNECTIONS = 4
_PATIENT_CONNECTIONS = 2
_GROUP = 64  # the server keeps this many savepoints of a transaction in memory
_LOCKS = 256  # of one group, since the server's table of locks has a fixed size
_PAUSE_SECONDS = 0.02
_TRIES_BETWEEN_WAITS = 25
_NO_LOCK = frozenset([b""])


class PostgresWriters(Writers):
    def __init__(self, setup: WriterSetup) -> None:
        super().__init__()
        self._threads = ThreadPoolExecutor(_CONNECTIONS)
        self._idle = [Committer(setup) for _ in range(_CONNECTIONS)]
        self._running: set[asyncio.Task[None]] = set()
        self._held: set[bytes] = set()
        self._patient = 0
        self._is_starting = False

    async def close(self) -> None:
        while self._pool or self._running:
            await asyncio.gather(asyncio.sleep(_PAUSE_SECONDS), *self._running)
        self._threads.shutdown()
        for committer in self._idle:
            committer.close()

    def _start(self) -> None:
        if not self._is_starting:
            self._is_starting = True
            asyncio.get_running_loop().call_soon(self._start_groups)

    def _start_groups(self) -> None:
        self._is_starting = False
        while self._idle and (group := self._take_group()):
            locks = {lock for write in group for lock in _claims(write)}
            patient = self._may_wait(group[0])
            self._held |= locks
            self._patient += patient
            self._running.add(task := asyncio.create_task(self._run(self._idle.pop(), group, locks, patient)))
            task.add_done_callback(self._running.discard)

    def _take_group(self) -> list[QueuedWrite]:
        """Take from the pool the oldest write that can start, and those that can go with it."""
        group: list[QueuedWrite] = []
        left, locks, spoken_for = [], set[bytes](), set(self._held)
        for write in self._pool:
            claims = _claims(write)
            if not write.is_resting and spoken_for.isdisjoint(claims) and self._fits(write, group, locks):
                group.append(write)
                locks |= claims
                continue
            left.append(write)
            # One that names several locks rests because of one of them, and must not keep the others from use.
            if not write.is_resting or len(claims) == 1:
                spoken_for |= claims
        self._pool = left
        return group

    def _fits(self, write: QueuedWrite, group: list[QueuedWrite], locks: set[bytes]) -> bool:
        if not group:
            return True
        if len(group) >= _GROUP or bool(write.locks) != bool(group[0].locks):
            return False
        if self._may_wait(group[0]):
            return write.locks <= locks
        return not self._may_wait(write) and len(locks) + len(write.locks - locks) <= _LOCKS

    def _may_wait(self, write: QueuedWrite) -> bool:
        """Tell whether it is the write's turn to queue for its locks, as it must if they are seldom all free."""
        return write.misses % _TRIES_BETWEEN_WAITS == 1 and self._patient < _PATIENT_CONNECTIONS

    async def _run(self, committer: Committer, group: list[QueuedWrite], locks: set[bytes], patient: bool) -> None:
        loop = asyncio.get_running_loop()
        overdue = loop.call_later(COMMIT_SECONDS, self._stalled, committer)
        try:
            outcomes = await loop.run_in_executor(self._threads, partial(committer.commit, group, patient=patient))
        except Exception as error:  # noqa: BLE001 - every caller in the group raises it
            self._fail(group, error)
        else:
            self._settle(group, outcomes)
        overdue.cancel()
        self._held -= locks
        self._patient -= patient
        self._idle.append(committer)
        self._start()

    def _settle(self, group: Sequence[QueuedWrite], outcomes: Sequence[Any]) -> None:
        """Answer each write, or put it back at the head of the pool."""
        again = []
        for write, outcome in zip(group, outcomes, strict=True):
            if not isinstance(outcome, Again | LocksNeeded):
                self._answer([write], [outcome])
            elif clock.elapsed() - write.since > COMMIT_SECONDS:
                self._fail([write], TidingsError(Code.BUSY, "Another replica holds what this write needs."))
            elif not write.answer.done():
                self._prepare_again(write, outcome)
                again.append(write)
        self._pool[:0] = again
        if resting := [write for write in again if write.is_resting]:
            asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._rouse, resting)

    def _prepare_again(self, write: QueuedWrite, why: Again | LocksNeeded) -> None:
        write.was_put_back = True
        if isinstance(why, LocksNeeded):
            write.locks = write.locks.union(why.locks)
        elif why is Again.RACED:
            write.is_resting, write.has_raced = write.has_raced, True
        else:
            write.misses += 1
            write.is_resting = write.misses > 1

    def _rouse(self, writes: Sequence[QueuedWrite]) -> None:
        for write in writes:
            write.is_resting = False
        self._start()

    def _stalled(self, committer: Committer) -> None:
        """The server does not answer, as when its synchronous standby is away. Nobody is left waiting for it."""
        committer.hang_up()
        self._give_up()


def _claims(write: QueuedWrite) -> frozenset[bytes]:
    return write.locks or _NO_LOCK
