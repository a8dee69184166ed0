"""A principal's key history, and its judge.

Invariants of a `TrustedHistory`:

- Every entry passed `check_link` against the one before it.
- A reader's history only grows, with two exceptions, for which only the entries after a divergence count: a branch
  with a recovery overrides a branch without one, and displaces one whose recovery an arbiter logged later or never.
- A recovery that has no open hearing is final. Once its key has been replaced, it is never given up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from federation.core import cose, limits, recoveries
from federation.core.capabilities import Capability
from federation.core.entries import Entry, Link, check_link
from federation.core.errors import Code, TidingsError
from federation.core.keys import PublicKey, Purpose
from federation.core.recoveries import Displacement, Hearing, Speaker, WitnessesOf

_KEPT = 64


@dataclass(frozen=True)
class TrustedHistory:
    """Made only by `judge_history`."""

    links: tuple[Link, ...]
    overridden: tuple[Link, ...] = ()
    """The last entries that recoveries overrode while this reader watched, so that their keys are known to be dead."""
    hearings: tuple[Hearing, ...] = field(default=(), compare=False)
    """One for each recovery that may yet yield to a rival, the first first."""
    displaced: tuple[Displacement, ...] = ()
    """The last recoveries that this reader followed, and then gave up for a rival."""

    @property
    def principal(self) -> bytes:
        return self.links[0].name

    @property
    def head(self) -> bytes:
        return self.links[-1].name

    @property
    def current(self) -> Entry:
        return self.links[-1].entry

    @property
    def entries(self) -> list[bytes]:
        return [link.data for link in self.links]

    @property
    def home(self) -> str | None:
        return self.current.home.domain if self.current.home else None

    @cached_property
    def size(self) -> int:
        return sum(len(link.data) for link in self.links)

    @cached_property
    def recovered(self) -> int:
        """The position of the last recovery, or 0. Only a rival of a recovery can displace the entries up to it."""
        return max((link.entry.position for link in self.links if link.entry.action == "recover"), default=0)

    @property
    def succeeds(self) -> bytes | None:
        """The member whose heir it says it is. That is only a claim."""
        return membership.succeeds if (membership := self.links[0].entry.workspace) else None

    @property
    def head_start(self) -> int:
        """Where its count of recoveries begins. An heir's begins at its date, so it outranks all who signed before."""
        return self.links[0].entry.time if self.succeeds else 0

    @cached_property
    def epoch(self) -> tuple[int, int]:
        """Its number of recoveries and its position. That rises with each change but a displacement."""
        return self.head_start + sum(link.entry.action == "recover" for link in self.links), self.current.position

    @property
    def awaited(self) -> list[str]:
        """The previous homes that have yet to log a recovery. While there is one, the history is provisional."""
        homes = (recoveries.awaited(hearing, self.links) for hearing in self.hearings)
        return list(dict.fromkeys(home.domain for home in homes if home))

    @property
    def settled(self) -> bytes:
        """The entry after which to ask for more. A recovery with an open hearing may have been accepted since."""
        return self.links[self.hearings[0].position - 1].name if self.hearings else self.head

    def lists(self, capability: Capability) -> bool:
        """Say whether its last entry lists the capability."""
        return capability in (self.current.capabilities or ())

    def shared_with(self, other: "TrustedHistory") -> int:
        """Count the entries before the two diverge, or one of them ends."""
        return sum(ours.name == theirs.name for ours, theirs in zip(self.links, other.links, strict=False))

    def supersedes(self, other: "TrustedHistory") -> bool:
        """Say whether it extends the other, or overrides entries of it among which there is no recovery."""
        shared = self.shared_with(other)
        return shared == len(other.links) or other.recovered < shared <= self.recovered

    def is_rival_of(self, other: "TrustedHistory") -> bool:
        """Say whether the two diverge, and each has a recovery after that."""
        return 0 < self.shared_with(other) <= min(self.recovered, other.recovered)

    def with_acceptances_of(self, start: "TrustedHistory") -> "TrustedHistory":
        """Return its branch, with the first entries as `read_branch` has read them again."""
        return TrustedHistory((*start.links, *self.links[len(start.links) :]))

    def having_heard(self, speaker: Speaker | None, shown: "TrustedHistory | None", now: int) -> "TrustedHistory":
        """Return it without the arbiter that holds `shown`, in each hearing which that answers."""
        if not self.hearings:
            return self
        hearings = self.hearings
        if speaker:
            links, shared = (shown.links, self.shared_with(shown)) if shown else ((), 0)
            hearings = tuple(recoveries.heard(each, speaker, links, shared) for each in hearings)
        return replace(self, hearings=recoveries.still_open(hearings, self.links, now))

    def having_refused(self, rival: "TrustedHistory") -> "TrustedHistory":
        """Return it with the keys of a void rival known to be dead."""
        dead = (link for link in rival.links[self.shared_with(rival) :][-_KEPT:] if not self.knows(link.name))
        return replace(self, overridden=(*self.overridden, *dead)[-_KEPT:])

    def doubting(self, domain: str, now: int) -> "TrustedHistory":
        """Return it so that a recovery which the domain accepted yields to one that it accepted earlier, and lost."""
        return replace(self, hearings=(*self.hearings, *recoveries.accepted_by(self.links, domain, now)))

    def homes(self, start: int = 0) -> list[str]:
        """Each domain that has been its home from that position on, the first first."""
        return list(dict.fromkeys(link.entry.home.domain for link in self.links[start:] if link.entry.home))

    @cached_property
    def former_homes(self) -> list[str]:
        """Those that it has left on its root's word alone. Only the first count, since a thief can add any number."""
        return [domain for domain in self.homes(self.recovered) if domain != self.home][: limits.FORMER_HOMES]

    def through(self, position: int) -> "TrustedHistory":
        return TrustedHistory(self.links[: position + 1])

    def has(self, entry: bytes) -> bool:
        return entry in self._names

    def knows(self, name: bytes) -> bool:
        """Whether `name` is the hash of an entry or the id of a key that it has, or had before a recovery."""
        return self.has(name) or name in self._keys or any(link.name == name for link in self.overridden)

    def authenticate(self, signed: cose.Signed, purpose: Purpose) -> PublicKey:
        """The key that signed something new. It must be active now, whatever date the object claims."""
        key = self._keys.get(signed.kid)
        if key is None:
            raise TidingsError(Code.KEY_UNKNOWN, f"The {signed.kind} is signed by a key that its principal never had.")
        if key.purpose != purpose:
            raise TidingsError(Code.KEY_WRONG_PURPOSE, f"This needs the {purpose} key, not the {key.purpose} key.")
        signed.verify(key)
        if not any(active.kid == key.kid for active in self.current.keys):
            raise TidingsError(Code.KEY_INACTIVE, f"The {signed.kind} is signed by a key that has been replaced.")
        return key

    @cached_property
    def _names(self) -> frozenset[bytes]:
        return frozenset(link.name for link in self.links)

    @cached_property
    def _keys(self) -> dict[bytes, PublicKey]:
        return {key.kid: key for link in (*self.overridden, *self.links) for key in link.entry.keys}


def judge_history(
    pinned: TrustedHistory | None,
    offered: Sequence[bytes],
    now: int,
    *,
    limit: int = limits.HISTORY_ENTRIES,
    speaker: Speaker | None = None,
) -> TrustedHistory:
    """The history that a reader holds after being offered a run of entries, which may start at any position.

    `speaker` is whoever is known to hold the last of those entries as the head.
    """
    return judge_branch(pinned, read_branch(pinned, offered, now, limit), now, speaker)


def read_branch(
    pinned: TrustedHistory | None, offered: Sequence[bytes], now: int, limit: int = limits.HISTORY_ENTRIES
) -> TrustedHistory:
    """The whole branch that a run of entries ends. It is sound in itself, and has not been weighed against the pin."""
    if not offered:
        if pinned is None:
            raise TidingsError(Code.HISTORY_BROKEN, "The history has no entries.")
        return pinned
    known = pinned.links if pinned else ()
    # 1. The run starts at an entry that the reader has, or just after.
    start = Link.parse(offered[0]).entry.position
    if start > len(known):
        raise TidingsError(Code.HISTORY_BROKEN, f"The entries start at {start}, and entry {len(known)} is missing.")
    chain = list(known[:start])
    used = {key.key for link in chain for key in link.entry.keys}
    shared = start
    for data in offered:
        link = Link.parse(data)
        if shared == len(chain) < len(known) and link.name == known[shared].name:
            # 2. Entries that the reader has stay as they were accepted, though a recovery may gain its acceptance.
            link = recoveries.with_acceptance_from(link, known, shared)
            shared += 1
        else:
            # 3. Each other entry follows the one before it.
            if len(chain) >= limit and link.entry.action != "recover":
                raise TidingsError(Code.HISTORY_TOO_LONG, f"A history has at most {limit:,} entries.")
            check_link(link, chain[-1] if chain else None, used, now)
        chain.append(link)
        used.update(key.key for key in link.entry.keys)
    return TrustedHistory(tuple(chain))


def judge_branch(
    pinned: TrustedHistory | None,
    shown: TrustedHistory,
    now: int,
    speaker: Speaker | None = None,
    witnesses_of: WitnessesOf | None = None,
) -> TrustedHistory:
    """Weigh a sound branch against the pin, and return what the reader then holds."""
    before = pinned or TrustedHistory(())
    shared = before.shared_with(shown)
    lost, displaced = before.links[shared:], before.displaced
    hearings = recoveries.still_open(before.hearings, before.links, now)
    # 4. The branch holds the pinned head, or has a recovery after the last entry that the two share.
    if lost and shared == len(shown.links):
        raise TidingsError(Code.HISTORY_ROLLBACK, f"The history ends at entry {shared - 1}, and had more before.")
    if lost and (shared == 0 or shown.recovered < shared):
        raise TidingsError(Code.HISTORY_FORK, f"The history differs at entry {shared} from the one seen before.")
    # 5. If the pin has a recovery there too, an arbiter logged the branch's first.
    if lost and before.recovered >= shared:
        rival = recoveries.first_recovery(shown.links, shared)
        has_lost = rival.name in (each.entry for each in displaced)
        open_to_it = () if has_lost and not recoveries.is_accepted(shown.links, rival.entry.position) else hearings
        displacement, spoken = recoveries.arbitrate(before.links, open_to_it, shown.links, shared, speaker, now)
        displaced = (*(each for each in displaced if each.entry != rival.name), displacement)
        first, *later = recoveries.opened(shown.links, shared, (), now, witnesses_of)
        new = (first.closed_to(*spoken), *later)
    else:
        new = recoveries.opened(shown.links, shared, lost, now, witnesses_of)
    hearings = recoveries.carried_over(hearings, before.links[:shared], shown.links, now) + new
    overridden = [link for link in (*before.overridden, *lost) if not shown.has(link.name)]
    history = TrustedHistory(shown.links, tuple(overridden[-_KEPT:]), hearings, displaced[-_KEPT:])
    return history.having_heard(speaker, shown, now)


def judge_mirrored(pinned: TrustedHistory, entries: Sequence[bytes], witness: str, now: int) -> TrustedHistory:
    """The history that a reader holds once a witness has shown it entries, or none.

    Only a home orders a root's entries, so none is taken past the last recovery. A branch that loses is ignored.
    """
    speaker, shown = Speaker(witness=witness), read_branch(pinned, entries, now)
    shown = shown.through(shown.recovered)
    if pinned.has(shown.head):
        shown = pinned.with_acceptances_of(shown)
    try:
        return judge_branch(pinned, shown, now, speaker)
    except TidingsError:
        return pinned.having_heard(speaker, None, now)


def reread_history(entries: Sequence[bytes], overridden: Sequence[bytes] = ()) -> TrustedHistory:
    """A history that was accepted and stored. Its times were judged then, so today's clock has no say."""
    return TrustedHistory(read_branch(None, entries, limits.INTEGER).links, tuple(map(Link.parse, overridden)))
