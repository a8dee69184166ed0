"""When a running node answers what it has received.

A sender who has been quiet is answered at once. All who keep writing are answered together, once a second.
An answer costs a turn and an envelope, which is more than the message did. Those that wait are on disk meanwhile.
"""

import asyncio
import math
from collections.abc import Hashable

from federation import clock
from federation.client.memo import Recent
from federation.service.transactions import Connection
from node.mail.outbound import dispositions

_GAP = 1.0


class AnswerPace:
    def __init__(self, db: Connection) -> None:
        self._db = db
        self._last = -math.inf
        self._owed = asyncio.Event()
        self._written: Recent[Hashable, float] = Recent(4096)

    def must_wait(self, sender: Hashable) -> bool:
        """Note that the sender has written, and say whether that follows closely on their last."""
        last, now = self._written.get(sender), clock.elapsed()
        self._written.put(sender, now)
        if last is None or now - last >= _GAP:
            self._last = self._last if self._owed.is_set() else now
            return False
        return True

    def note_owed(self) -> None:
        self._owed.set()

    async def gather_when_due(self) -> None:
        """Wait until answers are owed and it is their time, and put them in the outbox."""
        await self._owed.wait()
        await asyncio.sleep(max(0, self._last + _GAP - clock.elapsed()))
        self._last = clock.elapsed()
        self._owed.clear()
        try:
            await self._db.write(dispositions.gather)
        except Exception:
            self._owed.set()
            raise
