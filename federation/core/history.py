"""A principal's key history, and its judge.

Invariants of a `TrustedHistory`:

- Every entry passed `check_link` against the one before it.
- A reader's history only grows, except that a branch with a recovery entry overrides a branch without one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from federation.core import cose, limits
from federation.core.entries import Entry, Link, check_link
from federation.core.errors import Code, TidingsError
from federation.core.keys import PublicKey, Purpose

_OVERRIDDEN_KEPT = 64


@dataclass(frozen=True)
class TrustedHistory:
    """Made only by `judge_history`."""

    links: tuple[Link, ...]
    overridden: tuple[Link, ...] = ()
    """The last entries that recoveries overrode while this reader watched, so that their keys are known to be dead."""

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
        """The position of the last recovery, or 0. No later recovery can override the entries up to it."""
        return max((link.entry.position for link in self.links if link.entry.action == "recover"), default=0)

    @cached_property
    def epoch(self) -> tuple[int, int]:
        """Its number of recoveries and its position. That only ever rises, even where a recovery shortens it."""
        return sum(link.entry.action == "recover" for link in self.links), self.current.position

    def homes(self, start: int = 0) -> list[str]:
        """Each domain that has been its home from that position on, the first first."""
        return list(dict.fromkeys(link.entry.home.domain for link in self.links[start:] if link.entry.home))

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
    pinned: TrustedHistory | None, offered: Sequence[bytes], now: int, *, limit: int = limits.HISTORY_ENTRIES
) -> TrustedHistory:
    """The history that a reader holds after being offered a run of entries, which may start at any position."""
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
            # 2. Entries that the reader has stay as they were accepted.
            link = known[shared]
            shared += 1
        else:
            # 3. Each other entry follows the one before it.
            if len(chain) >= limit and link.entry.action != "recover":
                raise TidingsError(Code.HISTORY_TOO_LONG, f"A history has at most {limit:,} entries.")
            check_link(link, chain[-1] if chain else None, used, now)
        chain.append(link)
        used.update(key.key for key in link.entry.keys)
    # 4. The result holds the pinned head, unless a recovery overrides entries among which there is no other.
    if shared < len(known):
        if shared == len(chain):
            raise TidingsError(Code.HISTORY_ROLLBACK, f"The history ends at entry {shared - 1}, and had more before.")
        if shared == 0 or not _recovers(chain[shared:]) or _recovers(known[shared:]):
            raise TidingsError(Code.HISTORY_FORK, f"The history differs at entry {shared} from the one seen before.")
    overridden = (*(pinned.overridden if pinned else ()), *known[shared:])
    return TrustedHistory(tuple(chain), overridden[-_OVERRIDDEN_KEPT:])


def reread_history(entries: Sequence[bytes], overridden: Sequence[bytes] = ()) -> TrustedHistory:
    """A history that was accepted and stored. Its times were judged then, so today's clock has no say."""
    return TrustedHistory(judge_history(None, entries, limits.INTEGER).links, tuple(map(Link.parse, overridden)))


def _recovers(links: Sequence[Link]) -> bool:
    return any(link.entry.action == "recover" for link in links)
