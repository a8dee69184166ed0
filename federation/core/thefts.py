"""The entries by which a principal has said that its keys were stolen: each `revoke` and each `recover`."""

from collections.abc import Sequence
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
    found, recoveries = [], history.head_start
    for entry in (link.entry for link in history.links):
        recoveries += entry.action == "recover"
        if entry.action in ("revoke", "recover"):
            found.append(Theft(recoveries, entry.position, entry.since or 0))
    return found


def taken_back(thefts: Sequence[Theft], reinstated: int | None) -> Theft | None:
    """Return what a reinstatement takes back: what the thief that it names, or an earlier one, may have said."""
    named = next((each for each in thefts if each.position == reinstated), None)
    return named and named._replace(since=min(each.since for each in thefts if each.position <= named.position))


def is_lost_by_restore(history: "TrustedHistory", kid: bytes) -> bool:
    """Say whether a restore, and no theft, explains a unit which that signing key signed and its owner does not know.

    A stolen backup has keys from long before the theft, so any later theft puts the key in doubt.
    """
    entries = [link.entry for link in history.links]
    last = max((each.position for each in entries if each.key("signing").kid == kid), default=len(entries))
    later = {each.action for each in entries[last + 1 :]}
    return "restore" in later and not later & {"revoke", "recover"}
