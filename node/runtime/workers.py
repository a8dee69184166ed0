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

K = TypeVar("K", bound=Hashable)

log = logging.getLogger(__name__)

_AT_ONCE = 256
_PAUSE_AFTER_FAULT = 5


class Workers(Generic[K]):
    def __init__(
        self,
        home: Home,
        work: Callable[[K], Awaitable[K | None]],
        finished: Callable[[], None],
        name: Callable[[K], Hashable] = lambda key: key,
    ) -> None:
        """Keys with the same `name` are the same work."""
        self._home, self._work, self._finished, self._name = home, work, finished, name
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}

    def start(self, keys: Iterable[K]) -> None:
        for key in keys:
            if self._name(key) not in self._tasks and len(self._tasks) < _AT_ONCE:
                self._tasks[self._name(key)] = asyncio.create_task(self._one_pass(key))

    async def stop(self) -> None:
        await stop(*self._tasks.values())

    async def _one_pass(self, key: K) -> None:
        try:
            async with surviving(self._home):
                await self._work(key)
        finally:
            del self._tasks[self._name(key)]
            self._finished()


async def finish(work: Callable[[K], Awaitable[K | None]], keys: Iterable[K]) -> None:
    """Work on each key until it has no more to do at once."""
    slots = asyncio.Semaphore(_AT_ONCE)

    async def until_idle(key: K) -> None:
        async with slots:
            while await work(key) == key:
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
