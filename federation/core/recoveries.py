"""Decides between rival recoveries: two that were made with one recovery key, and of which neither follows the other.

A recovery's *previous home* is the home of the entry before it. For each recovery that a reader sees, it opens a
*hearing*, which lists the *arbiters* that may have logged a rival first and have not been heard. Only through one of
those can a rival displace it. An arbiter that has been heard has no further say, so it cannot take a principal back.

Every function here is pure, and takes whole branches, so that an entry's position is its index.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from federation.core import limits
from federation.core.descriptor import TrustedDescriptor
from federation.core.entries import Domicile, Link, check_link
from federation.core.errors import Code, TidingsError
from federation.core.wire import Count, Domain, Hash, Part

Branch = Sequence[Link]
WitnessesOf = Callable[[str], Sequence[str]]
"""Gives the witnesses that a reader knows a domain to have."""


class Hearing(Part):
    """Whether a rival of one recovery was logged first. Its times are those of the reader's clock."""

    position: Count
    seen: Count
    replaced: Count | None = None
    """When the reader saw this branch replace the key that signed the recovery."""
    homes: list[Domicile]
    witnesses: list[Domain]
    heard: list[Domain] = []
    """The homes that have had their say."""

    def adding(self, *homes: Domicile | None) -> Self:
        unheard = (home for home in (*self.homes, *homes) if home and home.domain not in self.heard)
        return self.model_copy(update={"homes": _distinct(unheard)})

    def watched_by(self, witnesses: Iterable[str] | None) -> Self:
        return self.model_copy(update={"witnesses": list(dict.fromkeys([*self.witnesses, *(witnesses or ())]))})

    def closed_to(self, *domains: str) -> Self:
        return self.model_copy(update={"heard": list(dict.fromkeys([*self.heard, *domains]))}).adding()


class Displacement(Part):
    """A recovery that a reader followed from `since` to `until`, and then gave up."""

    entry: Hash
    recoveries: Count
    """How many recoveries its branch had, up to and with this one."""
    since: Count
    until: Count


@dataclass(frozen=True)
class Speaker:
    """Who holds a branch: a directory, by its attestation, or a witness that has mirrored that directory."""

    directory: TrustedDescriptor | None = None
    witness: str | None = None
    bundles: Sequence[bytes] = ()
    """The entries as the directory gave them, with its own stamps."""

    def overrode(self, recovery: Link) -> Domicile | None:
        """Return the home to which the directory had pointed, by its stamp, before it took that recovery."""
        index = recovery.entry.position - Link.parse(self.bundles[0]).entry.position if self.bundles else -1
        stamp = Link.parse(self.bundles[index]).stamp if 0 <= index < len(self.bundles) else None
        return stamp.overrides if stamp else None

    def is_home(self, home: Domicile) -> bool:
        return self.directory is not None and home.is_described_by(self.directory)


def previous_home(branch: Branch, position: int) -> Domicile | None:
    return branch[position - 1].entry.home


def is_accepted(branch: Branch, position: int) -> bool:
    """Say whether the recovery's bundle has its previous home's word that it has logged it."""
    return branch[position].is_stamped_by(previous_home(branch, position))


def awaited(hearing: Hearing, branch: Branch) -> Domicile | None:
    """Return the previous home, if the recovery is provisional for want of its word."""
    home = previous_home(branch, hearing.position)
    return home if home in hearing.homes and not is_accepted(branch, hearing.position) else None


def with_acceptance_from(offered: Link, known: Branch, position: int) -> Link:
    """Return the known bundle of an entry, or the offered one if that is a sound recovery, and alone is accepted."""
    link = known[position]
    if link.entry.action == "recover" and offered.data != link.data:
        home = previous_home(known, position)
        if offered.is_stamped_by(home) and not link.is_stamped_by(home):
            with suppress(TidingsError):
                check_link(offered, known[position - 1], (), limits.INTEGER)
                return offered
    return link


def opened(
    branch: Branch, start: int, overridden: Branch, now: int, witnesses_of: WitnessesOf | None
) -> tuple[Hearing, ...]:
    """Open a hearing for each recovery from `start` on. The first of them has overridden those other entries."""
    hearings: list[Hearing] = []
    for position in _recoveries(branch, start):
        abandoned = [] if hearings else _homes(overridden)[: limits.FORMER_HOMES]
        home = previous_home(branch, position)
        homes = _distinct([home, *_earlier_homes(branch, position, now), *abandoned])
        witnesses = list(dict.fromkeys(witnesses_of(home.domain))) if home and witnesses_of else []
        hearing = Hearing(position=position, seen=now, homes=homes, witnesses=witnesses)
        hearings.append(_noting_replacement(_with_arbiters_of_acceptance(hearing, branch), branch, now))
    return tuple(hearings)


def carried_over(hearings: Iterable[Hearing], shared: Branch, branch: Branch, now: int) -> tuple[Hearing, ...]:
    """Bring up to date the hearings about the pinned entries that the branch shares."""
    kept = (each for each in hearings if each.position < len(shared))
    return tuple(
        _noting_replacement(
            each if shared[each.position] is branch[each.position] else _with_arbiters_of_acceptance(each, branch),
            branch,
            now,
        )
        for each in kept
    )


def unasked(branch: Branch, holder: str | None = None) -> tuple[Hearing, ...]:
    """Return the hearings of a holder that has kept none: a directory, or a reader whose pin is older than they are.

    Only a recovery that has left a home without its word has an open hearing. A directory knows by its own stamp
    when it saw one.
    """
    hearings = []
    for position in _recoveries(branch, 0):
        link, home = branch[position], previous_home(branch, position)
        if home is None or not (home == link.entry.home or home.domain == holder or is_accepted(branch, position)):
            seen = link.stamp.time if holder and link.stamp else max(0, link.entry.time - limits.CLOCK_SKEW)
            hearing = Hearing(position=position, seen=seen, homes=_distinct([home]), witnesses=[])
            replacing = _replacing(branch, position)
            replaced = replacing.stamp.time if holder and replacing and replacing.stamp else None
            hearings.append(hearing.model_copy(update={"replaced": replaced}))
    return tuple(hearings)


def accepted_by(branch: Branch, domain: str, now: int) -> tuple[Hearing, ...]:
    """Open a hearing of each recovery that the domain has accepted, with that domain as its one arbiter."""
    homes = {at: previous_home(branch, at) for at in _recoveries(branch, 0) if is_accepted(branch, at)}
    own = ((position, home) for position, home in homes.items() if home and home.domain == domain)
    return tuple(Hearing(position=position, seen=now, homes=[home], witnesses=[]) for position, home in own)


def still_open(hearings: Iterable[Hearing], branch: Branch, now: int) -> tuple[Hearing, ...]:
    """Leave out the arbiters whose time has passed, and the hearings that have none left."""
    remaining = []
    for hearing in hearings:
        if now - hearing.seen > limits.ARBITRATION:
            if home := awaited(hearing, branch):
                remaining.append(hearing.model_copy(update={"homes": [home], "witnesses": []}))
        elif hearing.homes or hearing.witnesses or previous_home(branch, hearing.position) is None:
            remaining.append(hearing)
    return tuple(remaining)


def heard(hearing: Hearing, speaker: Speaker, shown: Branch, shared: int) -> Hearing:
    """Return the hearing once the speaker has shown its branch, whose first `shared` entries are the reader's."""
    if speaker.witness:
        return hearing.model_copy(update={"witnesses": [each for each in hearing.witnesses if each != speaker.witness]})
    arbiter = next(filter(speaker.is_home, hearing.homes), None)
    if arbiter is None:
        return hearing
    if shared <= hearing.position and not _recoveries(shown, shared):
        # It has logged neither the recovery nor a rival, so the word is with the home of its branch.
        home = shown[-1].entry.home
        if home is None or home.domain == arbiter.domain:
            return hearing
        if shared < len(shown):
            hearing = hearing.adding(home)
    elif shared > hearing.position:
        hearing = hearing.adding(speaker.overrode(shown[hearing.position]))
        if speaker.directory and arbiter == previous_home(shown, hearing.position):
            hearing = hearing.watched_by(speaker.directory.fields.witnesses)
    return hearing.closed_to(arbiter.domain)


def arbitrate(
    pinned: Branch, hearings: Iterable[Hearing], rival: Branch, shared: int, speaker: Speaker | None, now: int
) -> tuple[Displacement, list[str]]:
    """Raise unless the rival branch displaces the pinned one. Each has a recovery after its first `shared` entries.

    Return also the homes that have had their say, and get no other about the rival.
    """
    ours, theirs = _recoveries(pinned, shared)[0], _recoveries(rival, shared)[0]
    hearing = next((each for each in hearings if each.position == ours), None)
    hearing = hearing or _reopened(pinned, ours, rival[theirs], now)
    contest = _Contest(hearing, pinned, rival, theirs, shared, speaker or Speaker()) if hearing else None
    if hearing and contest and contest.is_vouched_for() and contest.came_first():
        count = len(_recoveries(pinned[: ours + 1], 0))
        home = previous_home(pinned, ours)
        spoken = [*hearing.heard, home.domain] if home and contest.is_witnessed() else hearing.heard
        return Displacement(entry=pinned[ours].name, recoveries=count, since=hearing.seen, until=now), spoken
    if _replacing(pinned, ours) and (contest is None or is_accepted(pinned, ours) or contest.came_later()):
        raise TidingsError(
            Code.RECOVERY_VOID, f"Entry {theirs} was made with a recovery key that another recovery had replaced."
        )
    raise TidingsError(
        Code.HISTORY_FORK,
        f"Entry {theirs} is a rival of the recovery seen before, and no arbiter has shown that it came first.",
    )


@dataclass(frozen=True)
class _Contest:
    """A recovery that has an open hearing, and the first recovery of a rival branch, at `position`."""

    hearing: Hearing
    pinned: Branch
    rival: Branch
    position: int
    shared: int
    speaker: Speaker

    def is_vouched_for(self) -> bool:
        """Say whether an open arbiter has logged the rival, or a home to which one let the principal move."""
        arbiters = list(self.hearing.homes)
        route = _homes(self.rival[self.shared - 1 : self.position])
        first = next((index for index, home in enumerate(route) if self._is_open(home)), len(route))
        arbiters += route[first:]
        link = self.rival[self.position]
        return self.is_witnessed() or any(link.is_stamped_by(home) or self.speaker.is_home(home) for home in arbiters)

    def came_first(self) -> bool:
        if self.came_later():
            return False
        if self._may_be_witnessed():
            return self.is_witnessed()
        if not is_accepted(self.pinned, self.hearing.position):
            return True
        ours, theirs = self.pinned[self.hearing.position].stamp, self._stamp_time()
        return ours is not None and theirs is not None and theirs < ours.time

    def came_later(self) -> bool:
        """Say whether the rival was logged after the reader had seen its key replaced."""
        replaced, theirs = self.hearing.replaced, self._stamp_time()
        return replaced is not None and theirs is not None and theirs > replaced

    def _is_open(self, home: Domicile) -> bool:
        """A recovery that follows no home cannot have been logged by one, so any first home has the say."""
        return home in self.hearing.homes or previous_home(self.pinned, self.hearing.position) is None

    def _stamp_time(self) -> int | None:
        """Return when the rival was logged, by the word of a home that it had. Anyone else's word is no evidence."""
        link = self.rival[self.position]
        homes = [*self.hearing.homes, *_homes(self.rival[: self.position])]
        return link.stamp.time if link.stamp and any(map(link.is_stamped_by, homes)) else None

    def _may_be_witnessed(self) -> bool:
        """One home has shown both, so its times prove nothing, and its witnesses have yet to say which it logged."""
        home = previous_home(self.pinned, self.hearing.position)
        has_shown_ours = awaited(self.hearing, self.pinned) is None
        return has_shown_ours and self.rival[self.position].is_stamped_by(home) and bool(self.hearing.witnesses)

    def is_witnessed(self) -> bool:
        return self._may_be_witnessed() and self.speaker.witness in self.hearing.witnesses


def first_recovery(branch: Branch, start: int) -> Link:
    return branch[_recoveries(branch, start)[0]]


def _recoveries(branch: Branch, start: int) -> list[int]:
    return [link.entry.position for link in branch[start:] if link.entry.action == "recover"]


def _reopened(pinned: Branch, position: int, rival: Link, now: int) -> Hearing | None:
    """Reopen a closed hearing if one home has accepted both rivals, as it may after a restore from a backup.

    That is safe only while the pinned branch has the key that signed them, whose holder could recover again anyway.
    """
    home, stamp = previous_home(pinned, position), pinned[position].stamp
    if (
        home
        and stamp
        and is_accepted(pinned, position)
        and rival.is_stamped_by(home)
        and not _replacing(pinned, position)
    ):
        seen = max(0, min(stamp.time, now) - limits.CLOCK_SKEW)
        return Hearing(position=position, seen=seen, homes=[home], witnesses=[])
    return None


def _replacing(branch: Branch, position: int) -> Link | None:
    """Find the entry that replaces the key which signed the recovery at that position."""
    key = branch[position - 1].entry.key("recovery")
    if branch[-1].entry.key("recovery") == key:
        return None
    return next(branch[at] for at in range(position, len(branch)) if branch[at].entry.key("recovery") != key)


def _noting_replacement(hearing: Hearing, branch: Branch, now: int) -> Hearing:
    if hearing.replaced is None and _replacing(branch, hearing.position):
        return hearing.model_copy(update={"replaced": now})
    return hearing


def _with_arbiters_of_acceptance(hearing: Hearing, branch: Branch) -> Hearing:
    """Add those whom the previous home's acceptance names: its witnesses, and the home that it had pointed to."""
    stamp = branch[hearing.position].stamp
    if stamp is None or not is_accepted(branch, hearing.position):
        return hearing
    return hearing.adding(stamp.overrides).watched_by(stamp.signer.fields.witnesses)


def _earlier_homes(branch: Branch, position: int, now: int) -> list[Domicile]:
    """List the first homes that were left by a move since the recovery before. A thief may have made that move."""
    start = next((at for at in range(position - 1, 0, -1) if branch[at].entry.action == "recover"), 0)
    stamp = branch[position].stamp
    oldest = min(stamp.time, now) - limits.ARBITRATION if stamp and is_accepted(branch, position) else 0
    left = (
        parent.entry.home
        for parent, link in pairwise(branch[start:position])
        if link.entry.home != parent.entry.home and link.stamp and link.stamp.time >= oldest
    )
    return [home for home in _distinct(left) if home != previous_home(branch, position)][: limits.FORMER_HOMES]


def _homes(links: Branch) -> list[Domicile]:
    return _distinct(link.entry.home for link in links)


def _distinct(homes: Iterable[Domicile | None]) -> list[Domicile]:
    return list(dict.fromkeys(home for home in homes if home))
