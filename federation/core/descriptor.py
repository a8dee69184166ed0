"""What a domain says about itself under its authority key: where its daemons are, and which keys they use."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field

from federation.core import cose, limits
from federation.core.errors import Code, TidingsError, any_fault
from federation.core.keys import PublicKey, Purpose
from federation.core.wire import Count, Domain, Hash, Part, Time, Url, Versions, Wire, check_size

Service = Literal["directory", "witness", "relay"]
"""The first part of an operation's path. A domain's witness is served by its directory."""

WELL_KNOWN_PATH = "/.well-known/tidings"
DESCRIPTOR_PATH = "/v1/descriptor"


class WellKnown(Part):
    """The JSON file at `/.well-known/tidings`."""

    authority: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    descriptor: Url


class DomainKey(Part):
    key: PublicKey
    not_before: Time
    not_after: Time | None = None
    revoked: bool

    def is_good(self, time: int) -> bool:
        return not self.revoked and self.not_before <= time and (self.not_after is None or time <= self.not_after)


class Limits(Part):
    envelope_bytes: Count
    request_bytes: Count


class Descriptor(Wire):
    domain: Domain
    serial: Count
    versions: Versions
    authority: PublicKey
    handovers: Annotated[list[bytes], Field(max_length=64)]
    directory: Url
    relay: Url | None = None
    relay_domain: Domain | None = None
    """Another domain, whose relay keeps this one's mailboxes."""
    keys: Annotated[list[DomainKey], Field(max_length=256)]
    generation: Count
    limits: Limits
    witnesses: Annotated[list[Domain], Field(max_length=limits.WITNESSES)] | None = None
    """The domains that cosign its log, and keep the recoveries in it."""
    witness_key: Hash | None = None
    """The Ed25519 public key with which it cosigns the logs of others."""


class Handover(Wire):
    """An authority key's word that another takes its place."""

    domain: Domain
    previous: PublicKey
    next: PublicKey


@dataclass(frozen=True)
class TrustedDescriptor:
    """Made only by `judge_descriptor`."""

    data: bytes
    fields: Descriptor
    lineage: tuple[bytes, ...]
    """The fingerprints of the domain's authority keys, oldest first."""

    @property
    def domain(self) -> str:
        return self.fields.domain

    @property
    def authority(self) -> bytes:
        return self.lineage[-1]

    @property
    def relay_domain(self) -> str:
        """The relay that its principals name."""
        return self.fields.relay_domain or self.domain

    @property
    def origin(self) -> str:
        """The name of its log's present generation."""
        return log_origin(self.domain, self.fields.generation)

    def url(self, role: Service) -> str | None:
        return self.fields.relay if role == "relay" else self.fields.directory

    def well_known(self) -> WellKnown:
        return WellKnown(authority=self.authority.hex(), descriptor=self.fields.directory + DESCRIPTOR_PATH)

    def verify(self, signed: cose.Signed, time: int) -> None:
        """Check that one of the domain's keys, good at `time`, signed the object."""
        listed = self._listings.get(signed.kid)
        if listed is None:
            raise TidingsError(Code.KEY_UNKNOWN, f"{self.domain} lists no key that signed this {signed.kind}.")
        signed.verify(listed.key)
        if not listed.is_good(time):
            raise TidingsError(Code.KEY_INACTIVE, f"The key of {self.domain} was revoked, or not valid at that time.")

    def keys_for(self, purpose: Purpose, time: int) -> list[PublicKey]:
        return [each.key for each in self._listings.values() if each.key.purpose == purpose and each.is_good(time)]

    def lists(self, kid: bytes) -> bool:
        return kid in self._listings

    @cached_property
    def _listings(self) -> dict[bytes, DomainKey]:
        listings: dict[bytes, DomainKey] = {}
        for listed in self.fields.keys:
            listings.setdefault(listed.key.kid, listed)
        return listings


def log_origin(domain: str, generation: int) -> str:
    return f"{domain}/tidings/{generation}"


def judge_descriptor(
    data: bytes, domain: str, *, fingerprint: bytes | None = None, pinned: TrustedDescriptor | None = None
) -> TrustedDescriptor:
    """`fingerprint` is what the well-known file, an invite or a history says; `pinned` is what was accepted last."""
    # 1. It is well-formed, and about this domain.
    check_size(data, limits.DESCRIPTOR_BYTES, "The descriptor")
    signed = cose.parse("descriptor", data)
    fields = Descriptor.decode(signed.payload)
    if fields.domain != domain:
        raise TidingsError(Code.DESCRIPTOR_WRONG_DOMAIN, f"The descriptor is for {fields.domain}, not for {domain}.")
    # 2. The authority key that it names signed it.
    signed.verify(fields.authority)
    # 3. Each earlier authority key handed over to the next.
    lineage = _lineage(fields)
    # 4. The keys that the reader knows are among them.
    for known in (fingerprint, pinned.authority if pinned else None):
        if known is not None and known not in lineage:
            raise TidingsError(
                Code.AUTHORITY_CHANGED,
                f"{domain} shows the authority key {lineage[-1].hex()}, and the expected key {known.hex()} has not "
                "signed it. Either the domain lost its key, or somebody else answers for it. Ask its operator, by "
                f"another way, for the fingerprint. A node accepts it with `peer repin {domain} --authority KEY`.",
            )
    # 5. It is the pinned descriptor, or a later one.
    if pinned and fields.serial <= pinned.fields.serial and signed.name != cose.parse("descriptor", pinned.data).name:
        raise TidingsError(
            Code.DESCRIPTOR_ROLLBACK,
            f"{domain} serves descriptor {fields.serial}, which does not follow descriptor {pinned.fields.serial} "
            "that it served before. Its operator must publish a newer one.",
        )
    # 6. It speaks our version.
    if limits.VERSION not in fields.versions:
        raise TidingsError(Code.VERSION_UNSUPPORTED, f"{domain} does not speak protocol version {limits.VERSION}.")
    return TrustedDescriptor(data, fields, lineage)


def _lineage(fields: Descriptor) -> tuple[bytes, ...]:
    lineage = [fields.authority.kid]
    for data in reversed(fields.handovers):
        with any_fault(Code.HANDOVER_INVALID, f"A handover of {fields.domain} is faulty"):
            signed = cose.parse("handover", data)
            handover = Handover.decode(signed.payload)
            signed.verify(handover.previous)
        if handover.domain != fields.domain or handover.next.kid != lineage[0] or handover.previous.kid in lineage:
            raise TidingsError(Code.HANDOVER_INVALID, f"The handovers of {fields.domain} do not lead to its key.")
        lineage.insert(0, handover.previous.kid)
    return tuple(lineage)
