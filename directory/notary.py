"""All that a directory signs: attestations, checkpoints, tenures, and acceptances of moves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from directory import histories, name_bindings
from directory.continuity import Continuity
from directory.kept_names import Kept
from directory.transparency_log import Log
from federation import clock
from federation.core import cose
from federation.core.attestation import Attestation
from federation.core.descriptor import TrustedDescriptor
from federation.core.entries import Acceptance, Domicile, Link
from federation.core.errors import Code, TidingsError, attempt
from federation.core.history import TrustedHistory
from federation.core.recoveries import is_accepted, previous_home
from federation.core.requests import AboutPrincipal, Attested, LogPage, ReadLog, TenureShown
from federation.core.workspaces import Tenure
from federation.keyring import Keyring
from federation.service.sql import Sql


@dataclass(frozen=True)
class Notary:
    keys: Keyring
    descriptor: Callable[[], TrustedDescriptor]
    former_descriptors: Callable[[], list[TrustedDescriptor]]
    """The last that each lost authority key signed."""
    fresh_seconds: int
    continuity: Continuity = field(default_factory=Continuity)

    def attest(self, db: Sql, now: int, who: bytes | str, request: AboutPrincipal) -> Attested:
        log = self.log(db)
        principal = name_bindings.look_up(db, who, now) if isinstance(who, str) else who
        listing = histories.find(db, principal)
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

    def tenure(self, principal: bytes, kept: Kept, branch: Sequence[bytes]) -> TenureShown:
        """Say which entries are the workspace's branch of a principal's history, if any are."""
        descriptor, now, head = self.descriptor(), clock.now(), Link.parse(branch[-1]).name if branch else None
        tenure = Tenure(domain=descriptor.domain, principal=principal, time=now, head=head, void=bool(kept.void))
        signed = cose.sign("tenure", tenure.encode(), self.keys.signer(descriptor, now))
        return TenureShown(tenure=signed, entries=list(branch), succession=kept.succession)

    def accepted(self, link: Link, leaving: Domicile) -> Link:
        """The entry with our acceptance in its bundle, under a descriptor that has the fingerprint which it leaves."""
        if (descriptor := self._described(leaving)) is None:
            raise TidingsError(Code.MOVE_UNACCEPTED, "The history knows this domain by a key that it does not have.")
        return self._stamp(link, descriptor)

    def stamped(self, standing: TrustedHistory | None, history: TrustedHistory) -> TrustedHistory:
        """The history with our stamp on each recovery that is new here, unless its previous home's says as much.

        Where we had pointed to another home, only our stamp tells readers to ask there, so that one is never given up.
        """
        own, links = self.descriptor(), list(history.links)
        known = standing.links if standing else ()
        shared = standing.shared_with(history) if standing else 0
        for position, link in enumerate(known[:shared]):
            if link is not links[position] and link.stamp and link.stamp.overrides:
                links[position] = link
        pointed_to = known[-1].entry.home if shared < len(known) else None
        overrides = pointed_to if pointed_to and pointed_to.domain != own.domain else None
        for position in range(shared, len(links)):
            if links[position].entry.action == "recover" and (overrides or not is_accepted(links, position)):
                home = previous_home(links, position)
                descriptor = self._described(home) if home else None
                if descriptor is None or not self._can_sign(
                    descriptor
                ):  # no recovery is refused for a key that we lost
                    descriptor = own
                links[position] = self._stamp(links[position], descriptor, overrides)
        return TrustedHistory(tuple(links))

    def log(self, db: Sql) -> Log:
        """Give the log, or raise if it must not be signed. No other answer, not even a refusal, can be trusted then.

        In a snapshot, call it first: another request may sign a larger tree as soon as the snapshot is taken.
        """
        descriptor = self.descriptor()
        signed, log = self.continuity.remembered(descriptor.origin), Log(db)
        log.require(descriptor.fields.generation)
        self.continuity.require(db, log, signed)
        return log

    def _described(self, home: Domicile) -> TrustedDescriptor | None:
        return next(filter(home.is_described_by, (self.descriptor(), *self.former_descriptors())), None)

    def _can_sign(self, descriptor: TrustedDescriptor) -> bool:
        return not isinstance(attempt(self.keys.signer, descriptor, clock.now()), TidingsError)

    def _stamp(self, link: Link, descriptor: TrustedDescriptor, overrides: Domicile | None = None) -> Link:
        acceptance = Acceptance(entry=link.name, time=clock.now(), overrides=overrides)
        signed = cose.sign("acceptance", acceptance.encode(), self.keys.signer(descriptor, acceptance.time))
        return link.with_acceptance(signed, descriptor.data)
