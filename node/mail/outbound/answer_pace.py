"""When a running node answers what it has received: the first at once, and all that follow within a second together.

An answer costs a turn and an envelope, which is more than the message did. Those that wait are on disk meanwhile.
"""

import asyncio
import math

from federation import clock
from federation.service.transactions import Connection
from node.mail.outbound import dispositions

_GAP = 1.0


class AnswerPace:
    def __init__(self, db: Connection) -> None:
        self._db = db
        self._last = -math.inf
        self._owed = asyncio.Event()

    def must_wait(self) -> bool:
        """Say whether answers have left just now. If they have not, those of the caller are taken to leave now."""
        if self._owed.is_set() or clock.elapsed() - self._last < _GAP:
            return True
        self._last = clock.elapsed()
        return False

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
