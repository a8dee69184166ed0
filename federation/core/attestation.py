"""A directory's short-lived word on a principal's head and name, and the identity that it proves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

from pydantic import model_validator

from federation.core import cose, limits
from federation.core.descriptor import TrustedDescriptor
from federation.core.errors import Code, TidingsError, clock_skew
from federation.core.history import TrustedHistory, judge_branch, read_branch
from federation.core.recoveries import Speaker, WitnessesOf
from federation.core.wire import Count, Defaulted, Domain, Hash, Name, Time, Wire, check_size


class Attestation(Wire):
    domain: Domain
    generation: Count
    principal: Hash
    position: Count
    head: Hash
    name: Name | None = None
    binding: Count | None = None
    """The leaf of the log that bound the name."""
    suspended: Defaulted[bool] = False
    time: Time
    expires: Time

    @model_validator(mode="after")
    def _is_logged(self) -> Self:
        if (self.name is None) != (self.binding is None):
            raise ValueError("name and binding come together")
        return self

    @classmethod
    def peek(cls, data: bytes) -> Self:
        """What a signed attestation claims, unchecked."""
        check_size(data, limits.ATTESTATION_BYTES, "The attestation")
        return cls.decode(cose.parse("attestation", data).payload)

    @property
    def address(self) -> str | None:
        return self.name and f"{self.name}@{self.domain}"

    def require_fresh(self, now: int) -> None:
        if not 0 <= self.expires - self.time <= limits.FRESHNESS:
            raise TidingsError(Code.ATTESTATION_TOO_LONG, f"An attestation lasts at most {limits.FRESHNESS} seconds.")
        if self.time > now + limits.CLOCK_SKEW:
            raise clock_skew(f"The attestation from {self.domain}", self.time, now)
        if now > self.expires:
            raise TidingsError(Code.ATTESTATION_STALE, f"The attestation from {self.domain} has expired.")


@dataclass(frozen=True)
class TrustedIdentity:
    """A principal as its home attested it. Made only by `judge_attestation`."""

    history: TrustedHistory
    descriptor: TrustedDescriptor
    attestation: Attestation
    attestation_data: bytes
    relay: str
    succession: bytes | None = None
    """Of an heir: the proof that it signs in a member's place. Only `TrustedSuccession.vouch_for` sets it."""

    @property
    def principal(self) -> bytes:
        return self.history.principal

    @property
    def author(self) -> bytes:
        """The principal for whom its keys speak."""
        return (self.succession and self.history.succeeds) or self.principal

    @property
    def home(self) -> str:
        return self.attestation.domain

    @property
    def address(self) -> str | None:
        return self.attestation.address

    def is_fresh(self, now: int) -> bool:
        return self.attestation.time - limits.CLOCK_SKEW <= now <= self.attestation.expires

    def require_fresh(self, now: int) -> None:
        self.attestation.require_fresh(now)

    def require_unsuspended(self) -> None:
        if self.attestation.suspended:
            raise TidingsError(
                Code.NAME_SUSPENDED, f"The operator of {self.home} has suspended {self.address or 'this principal'}."
            )


@dataclass(frozen=True)
class TrustedPointer:
    """A former home's word. It says whom a name there means, and the history says where to ask about them."""

    history: TrustedHistory
    attestation: Attestation
    shows_void_recovery: bool = False


Word = TrustedIdentity | TrustedPointer
"""What a directory says of a principal: who it is now, or that it lives elsewhere."""


def judge_answer(
    data: bytes,
    entries: Sequence[bytes],
    descriptor: TrustedDescriptor,
    pinned: TrustedHistory | None,
    now: int,
    trusted: WitnessesOf | None = None,
) -> Word:
    """Judge the attestation and the entries of a directory's answer. The reader pins the history of the result.

    `trusted` gives the witnesses that the reader has chosen for a domain, whatever that domain says.
    """
    attested = Attestation.peek(data)
    shown = read_branch(pinned, entries, now)
    if not entries and shown.has(attested.head) and shown.home != descriptor.domain:
        shown = shown.through(attested.position)
    speaker = Speaker(descriptor, bundles=entries) if shown.head == attested.head else None
    is_void = False
    try:
        history = judge_branch(pinned, shown, now, speaker, trusted)
    except TidingsError as error:
        # A former home may well know less than we do, or have taken a void recovery. It may not know otherwise.
        is_void = error.code == Code.RECOVERY_VOID
        if pinned is None or pinned.home == descriptor.domain or not (is_void or pinned.supersedes(shown)):
            raise
        history = (pinned.having_refused(shown) if is_void else pinned).having_heard(speaker, shown, now)
    if history.home in (descriptor.domain, None):
        return judge_attestation(data, descriptor, history, now)
    return replace(judge_pointer(data, descriptor, history, pinned, now), shows_void_recovery=is_void)


def signed_by(descriptor: TrustedDescriptor, data: bytes) -> Attestation:
    # 1. One of the domain's attestation keys signed it, and it is about this domain.
    attestation = Attestation.peek(data)
    descriptor.verify(cose.parse("attestation", data), attestation.time)
    if attestation.domain != descriptor.domain:
        raise TidingsError(Code.ATTESTATION_MISMATCH, "The attestation is about another domain.")
    return attestation


def judge_attestation(data: bytes, descriptor: TrustedDescriptor, history: TrustedHistory, now: int) -> TrustedIdentity:
    attestation = _about(history, signed_by(descriptor, data), now)
    # 4. It is about the head of this history.
    current = history.current
    if attestation.head != history.head and history.has(attestation.head):
        raise TidingsError(
            Code.HISTORY_ROLLBACK,
            f"{descriptor.domain} attests entry {attestation.position}, and entry {current.position} was seen before.",
        )
    if (attestation.head, attestation.position) != (history.head, current.position):
        raise TidingsError(Code.ATTESTATION_MISMATCH, "The attestation is not about the head of this history.")
    # 5. The principal names that domain, under that authority, as its home.
    if not current.home or not current.relay or current.home.domain != descriptor.domain:
        raise TidingsError(Code.ATTESTATION_NOT_HOME, f"{descriptor.domain} is not the home of this principal.")
    if current.home.authority not in descriptor.lineage:
        raise TidingsError(
            Code.ATTESTATION_NOT_HOME,
            f"The principal knows {descriptor.domain} by another authority key, and has not accepted the new one.",
        )
    return TrustedIdentity(history, descriptor, attestation, data, current.relay)


def judge_pointer(
    data: bytes, descriptor: TrustedDescriptor, history: TrustedHistory, pinned: TrustedHistory | None, now: int
) -> TrustedPointer:
    """Only the home orders a root's entries. From anyone else, none is taken past the last move or recovery."""
    attestation = _about(history, signed_by(descriptor, data), now)
    moves = (link for parent, link in pairwise(history.links) if parent.entry.home not in (None, link.entry.home))
    last = max([history.recovered, *(link.entry.position for link in moves)])
    if last == 0:
        raise TidingsError(Code.ATTESTATION_NOT_HOME, f"{descriptor.domain} has never been this principal's home.")
    if pinned and pinned.has(history.links[last].name):
        last = pinned.current.position
    return TrustedPointer(replace(history, links=history.links[: last + 1]), attestation)


def _about(history: TrustedHistory, attestation: Attestation, now: int) -> Attestation:
    # 2. It is about this principal.
    if attestation.principal != history.principal:
        raise TidingsError(Code.ATTESTATION_MISMATCH, "The attestation is about another principal.")
    # 3. It is short-lived, and fresh.
    attestation.require_fresh(now)
    return attestation
