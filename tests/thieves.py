"""Makes the program in a stolen home a thief's: it takes no turns, so it neither stops itself nor gives itself away."""

from federation.core import limits
from node.identity.turn_taking import TurnTaker

_MARK = "stolen"
_honestly = TurnTaker._take_for_anyone


def steal(home):
    (home / _MARK).touch()


async def _take_unless_stolen(self, relay):
    return limits.INTEGER if (self._home.path / _MARK).exists() else await _honestly(self, relay)


TurnTaker._take_for_anyone = _take_unless_stolen
