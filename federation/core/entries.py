"""The entries of a key history, and the rules that tie one to its predecessor."""

from collections import Counter
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from federation.core import cose, limits
from federation.core.descriptor import Descriptor, TrustedDescriptor, judge_descriptor
from federation.core.errors import Code, TidingsError, any_fault, clock_skew
from federation.core.keys import PrivateKey, PublicKey, Purpose
from federation.core.wire import Count, Defaulted, Domain, ErrorCode, Hash, Part, Time, Versions, Wire, check_size

Action = Literal["create", "update", "revoke", "restore", "recover"]

_SINGLE: tuple[Purpose, ...] = ("recovery", "root", "signing", "encryption")
RESETS: tuple[Action, ...] = ("revoke", "restore", "recover")


class Domicile(Part):
    domain: Domain
    authority: Hash

    def is_described_by(self, descriptor: TrustedDescriptor) -> bool:
        return descriptor.domain == self.domain and self.authority in descriptor.lineage


class Membership(Part):
    """The workspace whose name a principal has. The first entry to list the capability has it, or none counts."""

    owner: Hash
    personal: Defaulted[bool] = False
    """The recovery key is the person's own, so a recovery is a departure."""
    succeeds: Hash | None = None
    """Of an heir: the member in whose place it signs, if the owner has appointed it."""
    shared: Defaulted[bool] = False
    """It is no person's, but an address that several answer. This is a note for a restore."""
    assent: bytes | None = None
    """An `Assent`. In a claim, the owner's root signs it; in a recovery that is no departure, the root before."""


class Assent(Wire):
    """The word of the root of the entry `previous`, that the claim or the recovery which has that root is its own."""

    previous: Hash
    root: Hash


class Entry(Wire):
    """The whole of a principal's state from this position on. A key that it leaves out is never active again."""

    action: Action
    position: Count
    previous: Hash | None = None
    time: Time
    since: Time | None = None
    home: Domicile | None = None
    relay: Domain | None = None
    versions: Versions
    capabilities: Annotated[list[ErrorCode], Field(max_length=limits.CAPABILITIES)] | None = None
    """The extensions that its holder has. A name that the reader does not know is no fault."""
    removed: Annotated[list[Hash], Field(min_length=1, max_length=limits.REMOVALS)] | None = None
    """Members whom the holder's workspace has removed. It is a note for a restore, and later entries leave it out."""
    workspace: Membership | None = None
    keys: Annotated[list[PublicKey], Field(min_length=len(_SINGLE), max_length=len(_SINGLE) + limits.INSTALLATIONS)]

    @model_validator(mode="after")
    def _fits_its_action(self) -> Self:
        first = self.action == "create"
        if first != (self.position == 0) or first != (self.previous is None) or (first and self.home):
            raise ValueError("only the first entry creates, and it has no predecessor and no home")
        if (self.home is None) != (self.relay is None):
            raise ValueError("home and relay come together")
        if (self.action in RESETS) != (self.since is not None) or (self.since or 0) > self.time:
            raise ValueError("revoke, restore and recover, and only they, give a since time, no later than their own")
        return self

    def key(self, purpose: Purpose) -> PublicKey:
        return next(key for key in self.keys if key.purpose == purpose)


class Consent(Wire):
    """A new root key's signature on the entry that brings it in."""

    entry: Hash


class Acceptance(Wire):
    """A directory's signature on an entry that it has stored: a move away from it, or a recovery."""

    entry: Hash
    time: Time
    overrides: Domicile | None = None
    """For a recovery: the other home to which the entries that it overrode had moved the principal."""


class EntryBundle(Wire):
    """An entry as it travels, with the other signatures that it needs."""

    entry: bytes
    consent: bytes | None = None
    acceptance: bytes | None = None
    descriptor: bytes | None = None


@dataclass(frozen=True)
class Stamp:
    """An acceptance that has been verified against the descriptor that came with it."""

    signer: TrustedDescriptor
    time: int
    overrides: Domicile | None


@dataclass(frozen=True)
class Link:
    """An entry that has been read, and not yet judged."""

    data: bytes
    bundle: EntryBundle
    signed: cose.Signed
    name: bytes
    entry: Entry

    @classmethod
    def parse(cls, data: bytes) -> Self:
        check_size(data, limits.ENTRY_BYTES, "The entry")
        bundle = EntryBundle.decode(data)
        signed = cose.parse("entry", bundle.entry)
        return cls(data, bundle, signed, signed.name, Entry.decode(signed.payload))

    def with_acceptance(self, acceptance: bytes | None, descriptor: bytes | None) -> Self:
        """Return the same entry, in a bundle that has this acceptance."""
        return self.parse(self.bundle.model_copy(update={"acceptance": acceptance, "descriptor": descriptor}).encode())

    @cached_property
    def stamp(self) -> Stamp | None:
        """The acceptance in its bundle, if that is sound. Whether its signer has any say is for the caller to judge."""
        if self.bundle.acceptance is None or self.bundle.descriptor is None:
            return None
        with suppress(TidingsError):
            domain = Descriptor.decode(cose.parse("descriptor", self.bundle.descriptor).payload).domain
            signer, signed = (
                judge_descriptor(self.bundle.descriptor, domain),
                cose.parse("acceptance", self.bundle.acceptance),
            )
            acceptance = Acceptance.decode(signed.payload)
            signer.verify(signed, acceptance.time)
            if acceptance.entry == self.name:
                return Stamp(signer, acceptance.time, acceptance.overrides)
        return None

    def is_stamped_by(self, home: Domicile | None) -> bool:
        return bool(home and self.stamp and home.is_described_by(self.stamp.signer))

    @property
    def accepted(self) -> int | None:
        """When the old home accepted the move that it makes. Unlike the entry's own time, a thief cannot choose it."""
        acceptance = self.bundle.acceptance
        return Acceptance.decode(cose.parse("acceptance", acceptance).payload).time if acceptance else None


def sign_entry(entry: Entry, signer: PrivateKey, new_root: PrivateKey | None = None) -> bytes:
    signed = cose.sign("entry", entry.encode(), signer)
    consent = Consent(entry=cose.parse("entry", signed).name)
    cosigned = cose.sign("consent", consent.encode(), new_root) if new_root else None
    return EntryBundle(entry=signed, consent=cosigned).encode()


def check_link(link: Link, parent: Link | None, used: Container[bytes], now: int) -> None:
    """Check that `link` may follow `parent`. `used` holds every public key of the entries before it."""
    entry = link.entry
    # 1. It follows its parent.
    if (entry.position, entry.previous) != ((parent.entry.position + 1, parent.name) if parent else (0, None)):
        raise TidingsError(Code.HISTORY_BROKEN, f"Entry {entry.position} does not follow the entry before it.")
    # 2. It is not from the future.
    if entry.time > now + limits.CLOCK_SKEW:
        raise clock_skew(f"Entry {entry.position}", entry.time, now)
    # 3. It has a full set of distinct keys.
    purposes = Counter(key.purpose for key in entry.keys if key.purpose != "installation")
    if purposes != Counter(_SINGLE) or len({key.key for key in entry.keys}) != len(entry.keys):
        raise TidingsError(
            Code.ENTRY_KEYS, "An entry has one recovery, root, signing and encryption key, all distinct."
        )
    # 4. The right key signed it: the first entry's own root, else the parent's root or recovery key.
    link.signed.verify((parent.entry if parent else entry).key("recovery" if entry.action == "recover" else "root"))
    if parent is None:
        return
    # 5. Only the recovery key replaces itself.
    if entry.action != "recover" and entry.key("recovery").kid != parent.entry.key("recovery").kid:
        raise TidingsError(Code.ENTRY_RECOVERY_KEY, "Only a recovery entry can replace the recovery key.")
    # 6. No key comes back or changes purpose, and a reset keeps none but the recovery key.
    kept = {key.kid for key in parent.entry.keys if entry.action not in RESETS or key.purpose == "recovery"}
    if any(key.key in used and key.kid not in kept for key in entry.keys):
        raise TidingsError(Code.ENTRY_KEY_REUSED, f"Entry {entry.position} lists a key that cannot be used again.")
    # 7. A new root agrees to it.
    if entry.key("root").kid != parent.entry.key("root").kid:
        with any_fault(Code.ENTRY_CONSENT, f"The new root key has not signed entry {entry.position}"):
            _check_consent(link)
    # 8. A principal with a home keeps one, and leaves it only with its acceptance, or by recovery.
    home = parent.entry.home
    if home and entry.home is None:
        raise TidingsError(Code.MOVE_UNACCEPTED, "A principal that has a home cannot give it up for none.")
    if home and entry.home != home and entry.action != "recover" and not link.is_stamped_by(home):
        raise TidingsError(
            Code.MOVE_UNACCEPTED, f"Entry {entry.position} leaves {home.domain}, and has no sound acceptance from it."
        )


def _check_consent(link: Link) -> None:
    if link.bundle.consent is not None:
        signed = cose.parse("consent", link.bundle.consent)
        signed.verify(link.entry.key("root"))
        if Consent.decode(signed.payload).entry == link.name:
            return
    raise TidingsError(Code.ENTRY_CONSENT, "The bundle has no consent to it.")
