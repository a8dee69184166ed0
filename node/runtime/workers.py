"""One task for each route or source, so that a peer who hangs holds up nobody else."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterable
from contextlib import asynccontextmanager
from typing import Generic, TypeVar

from federation.core.errors import TidingsError
from federation.service.running import stop
from node.attention import faults
from node.home import Home
from node.mail.stints import PATIENCE, Stint

K = TypeVar("K", bound=Hashable)
Work = Callable[[K, Stint], Awaitable[K | None]]
"""It returns the key that has more to do at once, if one has."""

log = logging.getLogger(__name__)

_AT_ONCE = 256
_PATIENT = _AT_ONCE // 2  # the rest leave as soon as they can, since others may be waiting for a place
_PAUSE_AFTER_FAULT = 5


class Workers(Generic[K]):
    def __init__(
        self,
        home: Home,
        work: Work[K],
        finished: Callable[[bool], None],
        name: Callable[[K], Hashable] = lambda key: key,
    ) -> None:
        """`finished` is told whether work may be waiting. Keys with the same `name` are the same work."""
        self._home, self._work, self._finished, self._name = home, work, finished, name
        self._running: dict[Hashable, tuple[asyncio.Task[None], Stint]] = {}
        self._has_queue = self._is_stopped = False

    def start(self, keys: Iterable[K], *, have_news: bool = False) -> None:
        """Give each key a worker, unless it has one. That one is told if the keys `have_news`."""
        for key in () if self._is_stopped else keys:
            if running := self._running.get(name := self._name(key)):
                if have_news:
                    running[1].nudge()
            elif len(self._running) < _AT_ONCE:
                stint = Stint(PATIENCE if len(self._running) < _PATIENT else 0)
                self._running[name] = asyncio.create_task(self._serve(key, stint)), stint
            else:
                self._has_queue = True

    async def stop(self) -> None:
        self._is_stopped = True
        await stop(*(task for task, _ in self._running.values()))

    async def _serve(self, key: K, stint: Stint) -> None:
        is_idle = False
        try:
            async with surviving(self._home):
                is_idle = await self._work(key, stint) is None
        finally:
            del self._running[self._name(key)]
            has_queue, self._has_queue = self._has_queue, False
            self._finished(has_queue or stint.has_news or not is_idle)


async def finish(work: Work[K], keys: Iterable[K]) -> None:
    """Work on each key until it has no more to do at once."""
    slots = asyncio.Semaphore(_AT_ONCE)

    async def until_idle(key: K) -> None:
        async with slots:
            while await work(key, Stint()) == key:
                pass

    tasks = [asyncio.create_task(until_idle(key)) for key in keys]
    try:
        await asyncio.gather(*tasks)
    finally:
        await stop(*tasks)


@asynccontextmanager
async def surviving(home: Home) -> AsyncIterator[None]:
    """Log a failure that could not even be written down, as on a full disk, and pause. The work stays due."""
    try:
        with faults.noting_damage(home):
            yield
    except Exception as error:
        log.error("Mail waits, for a fault on this machine: %s", error, exc_info=not isinstance(error, TidingsError))
        await asyncio.sleep(_PAUSE_AFTER_FAULT)
