"""Work that a directory does with other domains: one attempt at a time for each, so that none holds up another."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from federation import clock
from federation.core import limits
from federation.core.errors import TidingsError
from federation.service.running import backoff, stop, wait_for

log = logging.getLogger(__name__)

_PAUSE = 0.2
"""Between the starts of two attempts, so that strangers' lookups cannot make us hammer a witness."""
_POLL = 2
"""Commands and other replicas change the database without a word."""
_LONGEST_BACKOFF = 15


@dataclass
class Errand:
    """How the work with one party has been going."""

    task: asyncio.Task[None] | None = None
    started: float = float("-inf")
    failures: int = 0
    retry_at: float = float("-inf")
    is_slow: bool = False

    @property
    def is_prompt(self) -> bool:
        """Whether an attempt is worth waiting for. A party that fails quickly costs little, and may be back."""
        return not self.is_slow and (not self.failures or clock.elapsed() >= self.started + _PAUSE)


class Errands:
    def __init__(self, failure: str) -> None:
        """`failure` is the line for the log, with places for the party and the cause."""
        self._failure = failure
        self._errands: dict[str, Errand] = {}
        self._wake = asyncio.Event()

    def __getitem__(self, party: str) -> Errand:
        return self._errands.setdefault(party, Errand())

    def wake(self) -> None:
        self._wake.set()

    def start(self, party: str, work: Callable[[], Awaitable[object]]) -> asyncio.Task[None]:
        """Start an attempt, or give the one that is under way."""
        errand = self[party]
        if errand.task is None or errand.task.done():
            errand.task = asyncio.create_task(self._attempt(party, errand, work))
        return errand.task

    async def run_forever(self, due: Callable[[], Awaitable[dict[str, Callable[[], Awaitable[object]]]]]) -> None:
        """Keep starting the work that is due, by party, unless that party has just failed."""
        try:
            while True:
                try:
                    for party, work in (await due()).items():
                        if clock.elapsed() >= self[party].retry_at:
                            self.start(party, work)
                except TidingsError as error:  # the health check and every request report the same
                    log.debug("%s", error)
                await wait_for(self._wake, _POLL)
        finally:
            await stop(*(each.task for each in self._errands.values() if each.task))

    async def _attempt(self, party: str, errand: Errand, work: Callable[[], Awaitable[object]]) -> None:
        await asyncio.sleep(max(0, errand.started + _PAUSE - clock.elapsed()))
        errand.started = clock.elapsed()
        try:
            await work()
        except Exception as error:
            if not errand.failures:
                log.warning(self._failure, party, str(error), exc_info=not isinstance(error, TidingsError))
            errand.failures += 1
            errand.retry_at = clock.elapsed() + backoff(errand.failures, longest=_LONGEST_BACKOFF)
        else:
            errand.failures, errand.retry_at = 0, float("-inf")
            self.wake()  # more may have become due meanwhile
        errand.is_slow = clock.elapsed() - errand.started > limits.WITNESS_WAIT
