"""The entries by which a principal has said that its keys were stolen: each `revoke` and each `recover`."""

from typing import TYPE_CHECKING, NamedTuple

from federation.core.parts import sortable

if TYPE_CHECKING:
    from federation.core.history import TrustedHistory


class Theft(NamedTuple):
    recoveries: int
    """How many the history has, up to and with this entry."""
    position: int
    since: int

    @property
    def floor(self) -> bytes:
        """Every statement that was made before the entry has a lower rank than this, and no later one has."""
        return sortable([self.recoveries, self.position])

    def covers(self, rank: bytes, arrived: int) -> bool:
        """Say whether a statement may be this thief's. Its own date is no guide, since a thief can write any."""
        return rank < self.floor and arrived >= self.since


def thefts_in(history: "TrustedHistory") -> list[Theft]:
    found, recoveries = [], 0
    for entry in (link.entry for link in history.links):
        recoveries += entry.action == "recover"
        if entry.action in ("revoke", "recover"):
            found.append(Theft(recoveries, entry.position, entry.since or 0))
    return found


def may_be_stolen(history: "TrustedHistory", kid: bytes) -> bool:
    """Say whether a signing key is older than the last theft. A stolen backup has keys from long before `since`."""
    start = max((each.position for each in thefts_in(history)), default=0)
    return all(link.entry.key("signing").kid != kid for link in history.links[start:])
