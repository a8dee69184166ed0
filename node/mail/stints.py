"""One worker's time on a route of the outbox, or on a source in the spool.

When a worker has dealt with some rows, it must note that: that the relay has them, or that they can leave the spool.
Nothing depends on such a note, since without it the mail is only repeated. So in a running node it waits a moment, and
shares a commit with others. Meanwhile the worker stays, and takes any later rows as they come.
"""

import asyncio
from collections.abc import Awaitable, Callable

from federation.service.transactions import Connection, Job

PATIENCE = 0.5
"""How long a running node lets a note wait, in seconds."""
_PASSES = 64  # so that one busy peer does not keep a worker for good


class Stint:
    def __init__(self, patience: float = 0) -> None:
        self.through = 0
        """The last row that has been dealt with. Those up to it may still look due."""
        self.has_news = False
        """Rows have come since the last pass began."""
        self._patience = patience
        self._db: Connection | None = None
        self._notes: list[asyncio.Future[None]] = []
        self._stirred = asyncio.Event()

    @property
    def is_patient(self) -> bool:
        """Whether it is a running node's, which can leave things for later."""
        return self._patience > 0

    def nudge(self) -> None:
        self.has_news = True
        self._stirred.set()

    def note(self, db: Connection, job: Job[None], through: int = 0, *, at_once: bool = False) -> asyncio.Future[None]:
        """Queue a note on the rows up to `through`. It is committed before any job that is queued later."""
        self.through = max(self.through, through)
        self._db = db
        self._notes.append(noting := db.write(job, within=0 if at_once else self._patience))
        noting.add_done_callback(self._noted)
        return noting

    async def repeat(self, make_pass: Callable[[], Awaitable[None]]) -> None:
        """Make a pass, and another whenever there is news, until every note is committed. Raise if one has failed."""
        for left in reversed(range(_PASSES)):
            self.has_news = False
            await make_pass()
            if self._db and not left:
                self._db.hurry()
            while (is_waiting := self._is_waiting()) and not (self.has_news and left):
                self._stirred.clear()
                await self._stirred.wait()
            if not is_waiting:
                return

    def _is_waiting(self) -> bool:
        while self._notes and self._notes[0].done():
            self._notes.pop(0).result()
        return bool(self._notes)

    def _noted(self, noting: asyncio.Future[None]) -> None:
        if not noting.cancelled():
            noting.exception()  # its worker may have left, for a failure of its own
        self._stirred.set()
