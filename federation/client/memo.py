"""What keeps lookups cheap: a bounded map, and one fetch at a time for each key."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

from federation import clock
from federation.core.errors import Code, TidingsError

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_PAUSE = 0.5
_IN_FLIGHT = 512
_JUDGED_IN_PLACE = 32


class Recent(Generic[K, V]):
    """A map that forgets what was used longest ago. `room` is in items, or in what `weigh` counts."""

    def __init__(self, room: int, weigh: Callable[[V], int] = lambda _: 1) -> None:
        self._room = room
        self._weigh = weigh
        self._items: OrderedDict[K, V] = OrderedDict()

    def get(self, key: K) -> V | None:
        if key in self._items:
            self._items.move_to_end(key)
        return self._items.get(key)

    def put(self, key: K, value: V) -> None:
        self.pop(key)
        self._items[key] = value
        self._room -= self._weigh(value)
        while self._room < 0 and len(self._items) > 1:
            self.pop(next(iter(self._items)))

    def pop(self, key: K) -> None:
        if key in self._items:
            self._room += self._weigh(self._items.pop(key))


async def off_the_loop(entries: int, judge: Callable[[], V]) -> V:
    """A history of the greatest length takes seconds to judge, and must hold up nobody else."""
    return await asyncio.to_thread(judge) if entries > _JUDGED_IN_PLACE else judge()


class Flights(Generic[K, V]):
    """Callers share the fetch under way for a key, and fetches for one key start at least half a second apart.

    So a stranger who names unknown heads cannot make us hammer anyone's directory.
    """

    def __init__(self) -> None:
        self._flying: dict[K, asyncio.Task[V]] = {}
        self._started: Recent[K, float] = Recent(4096)

    async def share(self, key: K, fetch: Callable[[], Coroutine[Any, Any, V]]) -> V:
        if key not in self._flying:
            if len(self._flying) >= _IN_FLIGHT:
                raise TidingsError(Code.BUSY, "Too many lookups are under way.")
            task = self._flying[key] = asyncio.create_task(self._fly(key, fetch))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())  # every caller may have left
        return await asyncio.shield(self._flying[key])

    async def close(self) -> None:
        tasks = list(self._flying.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _fly(self, key: K, fetch: Callable[[], Coroutine[Any, Any, V]]) -> V:
        try:
            if (started := self._started.get(key)) is not None:
                await asyncio.sleep(started + _PAUSE - clock.elapsed())
            self._started.put(key, clock.elapsed())
            return await fetch()
        finally:
            del self._flying[key]
