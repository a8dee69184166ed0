"""Tells a relay which envelopes the spool has, off the path of the mail.

The node is rung as soon as an envelope is committed, which may be before it is on disk. So this is the one place that
waits for the disk: no acknowledgement leaves until all that it names would outlive a power cut.
"""

import asyncio
from collections.abc import Iterable

from federation import clock
from federation.client.relays import Relays
from federation.core import limits
from federation.core.errors import TidingsError
from federation.core.requests import Settlement
from federation.service.running import wait_for
from node.installation.key_files import Mailbox
from node.installation.spool import Spool

_BEAT_SECONDS = 1  # a sender who has no answer first asks the relay after two
_FEW = 32
_SHORT_LEASE = 10


class Acknowledger:
    def __init__(self, mailbox: Mailbox, spool: Spool, relays: Relays) -> None:
        self._mailbox, self._spool, self._relays = mailbox, spool, relays
        self._owed: dict[bytes, Settlement] = {}
        self._owes, self._is_urgent = asyncio.Event(), asyncio.Event()

    def owe(self, settlements: Iterable[Settlement], lease: int) -> None:
        """Note envelopes that are committed to the spool, and whose lease lasts so many seconds."""
        self._owed |= {each.envelope: each for each in settlements}
        if self._owed:
            self._owes.set()
            if len(self._owed) >= _FEW or lease < _SHORT_LEASE:
                self._is_urgent.set()

    async def send_in_time(self) -> None:
        """Wait until something is owed and the next beat has come, and send it.

        All mailboxes keep the same beat, so they share one wait for the disk here, and one commit at the relay.
        """
        await self._owes.wait()
        await wait_for(self._is_urgent, _BEAT_SECONDS - clock.elapsed() % _BEAT_SECONDS)
        await self.send()

    async def send(self) -> None:
        """Send all that is owed. What the relay may not have heard stays owed, unless it has refused for good."""
        if owed := list(self._owed.values()):
            await self._spool.db.sync()
        # A crash here leaves the envelopes leased. The second copies are duplicates, to the spool or to the node.
        for first in range(0, len(owed), limits.REQUEST_ENVELOPES):
            some = owed[first : first + limits.REQUEST_ENVELOPES]
            try:
                await self._relays.acknowledge(self._mailbox.relay, self._mailbox.prover, some)
            except TidingsError as error:
                if not error.retryable:
                    self._forget(some)
                raise
            self._forget(some)

    def _forget(self, settlements: list[Settlement]) -> None:
        for each in settlements:
            self._owed.pop(each.envelope, None)
        if not self._owed:
            self._owes.clear()
