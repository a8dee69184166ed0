"""Which envelopes carry bookmarks: each that has an answer, and of other mail one a second on each route.

A bookmark covers all that came before it. So only the last envelope of a burst needs one, and since nobody knows which
that will be, an empty disposition waits to follow it. The next bookmark that leaves in time takes its place.
"""

from collections.abc import Sequence

from federation import clock
from federation.client.memo import Recent
from federation.core.bookmark_lists import Bookmarks
from federation.service.transactions import Connection
from node.access.contacts import Sender
from node.mail import bookmarks
from node.mail.outbound.outbox import ROUTE, Route, Waiting

_GAP = 1.0
_TRAIL = 2 * _GAP
_TRAILER = f"{ROUTE} AND due > 0 AND kind = 'disposition' AND code IS NULL"


class BookmarkPace:
    def __init__(self) -> None:
        self._given: Recent[Route, float] = Recent(4096)

    def can_wait(self, route: Route, units: Sequence[Waiting]) -> bool:
        last = self._given.get(route)
        return last is not None and clock.elapsed() - last < _GAP and all(unit.address for unit in units)

    def note_given(self, route: Route) -> None:
        self._given.put(route, clock.elapsed())


def note_sent(db: Connection, route: Route, enclosed: Bookmarks) -> None:
    """Note that a relay has taken those bookmarks, so that nothing need follow."""
    bookmarks.note_sent(db, route, enclosed, clock.now())
    db.execute(f"DELETE FROM deliveries WHERE {_TRAILER}", route._asdict())


def trail(db: Connection, route: Route) -> None:
    """See that an envelope with bookmarks follows one that has left without."""
    if route.principal and not db.rows(f"SELECT 1 FROM deliveries WHERE {_TRAILER}", route._asdict()):
        to = Sender(route.principal, None, route.home)
        bookmarks.enqueue_carrier(db, route.author, to, clock.now(), clock.exact() + _TRAIL)
