"""All that a directory signs: attestations, checkpoints, and acceptances of moves."""

from collections.abc import Callable
from dataclasses import dataclass

from directory import histories, name_bindings
from directory.transparency_log import Log
from federation import clock
from federation.core import cose
from federation.core.attestation import Attestation
from federation.core.descriptor import TrustedDescriptor
from federation.core.entries import Acceptance, Domicile, Link
from federation.core.errors import Code, TidingsError
from federation.core.requests import AboutPrincipal, Attested, LogPage, ReadLog
from federation.keyring import Keyring
from federation.service.sql import Sql


@dataclass(frozen=True)
class Notary:
    keys: Keyring
    descriptor: Callable[[], TrustedDescriptor]
    former_descriptors: Callable[[], list[TrustedDescriptor]]
    """The last that each lost authority key signed."""
    fresh_seconds: int

    def attest(self, db: Sql, now: int, who: bytes | str, request: AboutPrincipal) -> Attested:
        principal = name_bindings.require_holder(db, who) if isinstance(who, str) else who
        log, listing = self.log(db), histories.find(db, principal)
        key = self.keys.signer(self.descriptor(), now)
        attestation = Attestation(
            domain=log.domain,
            generation=log.generation,
            principal=principal,
            position=listing.position,
            head=listing.head,
            name=listing.name,
            binding=listing.binding,
            suspended=bool(listing.suspended),
            time=now,
            expires=now + self.fresh_seconds,
        )
        return Attested(
            entries=histories.entries_after(db, principal, request.head),
            attestation=cose.sign("attestation", attestation.encode(), key),
            checkpoint=log.checkpoint(now).signed(key).encode(),
            prefixes=log.prefixes(request.seen),
            head=log.inclusion(listing.leaf),
            name=None if listing.binding is None else log.inclusion(listing.binding),
        )

    def read(self, db: Sql, now: int, request: ReadLog) -> LogPage:
        log = self.log(db)
        leaves = [] if request.start is None else log.page(request.start)
        return LogPage(
            checkpoint=log.checkpoint(now).signed(self.keys.signer(self.descriptor(), now)).encode(),
            prefixes=log.prefixes([*request.seen, (request.start or 0) + len(leaves)]),
            leaves=leaves,
        )

    def accepted(self, link: Link, leaving: Domicile) -> bytes:
        """The entry's bundle with our acceptance, under a descriptor that has the fingerprint which it leaves."""
        for descriptor in (self.descriptor(), *self.former_descriptors()):
            if leaving.authority in descriptor.lineage:
                acceptance = Acceptance(entry=link.name, time=clock.now())
                signed = cose.sign("acceptance", acceptance.encode(), self.keys.signer(descriptor, acceptance.time))
                return link.bundle.model_copy(update={"acceptance": signed, "descriptor": descriptor.data}).encode()
        raise TidingsError(Code.MOVE_UNACCEPTED, "The history knows this domain by a key that it does not have.")

    def log(self, db: Sql) -> Log:
        log = Log(db)
        log.require(self.descriptor().fields.generation)
        return log
