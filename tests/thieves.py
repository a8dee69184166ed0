"""Makes the program in a stolen home a thief's: it neither stops itself by turns nor gives itself away by bookmarks."""

from pathlib import Path

from federation.core import limits
from node.identity.turn_taking import TurnTaker
from node.mail import bookmarks

_MARK = "stolen"
_honestly, _enclose = TurnTaker._take_for_anyone, bookmarks.enclose


def steal(home):
    (home / _MARK).touch()


async def _take_unless_stolen(self, relay):
    return limits.INTEGER if (self._home.path / _MARK).exists() else await _honestly(self, relay)


def _enclose_unless_stolen(db, *rest):
    return None if Path(db.filename).with_name(_MARK).exists() else _enclose(db, *rest)


TurnTaker._take_for_anyone, bookmarks.enclose = _take_unless_stolen, _enclose_unless_stolen
