"""What one sender's units to one member are judged against, and the fields that their events share.

What a sender names reaches only what it knows of: its own records, and what it was sent from here.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from federation.core.parts import Reference, Standing
from federation.core.thefts import taken_back
from federation.core.units import Admission
from federation.service.transactions import Connection
from node.access import contacts, members
from node.access.contacts import Sender
from node.access.members import Member
from node.mail import expectations
from node.mail.inbound import hold, rule_files
from node.mail.inbound.hold import OpenedUnit
from node.mail.inbound.rule_files import Decision, Facts, SenderRules
from node.mail.mail_events import TakenBack
from node.mail.outbound import last_sent
from node.mail.outbound.outbox import Route
from node.records import timeline
from node.records.reader import Reader, reader_for
from node.records.record import Record, Reliance
from node.store import contents
from node.store.events import Origin

if TYPE_CHECKING:
    from federation.core.history import TrustedHistory


class UnitWriter:
    """It is good for one transaction, the caller's."""

    def __init__(self, db: Connection, origin: Origin, member: Member, sender: Sender) -> None:
        self.db, self.origin, self.member, self.sender = db, origin, member, sender
        self.has_held = hold.has_any(db, member.principal, sender.principal)
        self.has_answered = False
        """The sender has said what became of something that we sent."""
        self.has_new_keys = False
        """The sender's keys may have changed, so that what we sealed for them did not open."""
        self.own_history: Callable[[], TrustedHistory] | None = None
        """The member's own, while mail is taken from the spool."""
        self.signers_history: Callable[[], TrustedHistory] | None = None
        """That of the keys that sign for the member now: the same, unless there is an heir."""
        self._provenances: dict[bytes, bytes] = {}

    @cached_property
    def reader(self) -> Reader:
        return reader_for(self.db, self.member).unrestricted()

    @cached_property
    def rules(self) -> SenderRules:
        return SenderRules(
            self.db, self.member.principal, self.sender, rule_files.rule_file(self.db, self.member.principal)
        )

    @property
    def route(self) -> Route:
        return Route(self.member.principal, self.sender.principal.hex(), self.sender.home)

    def admission(self, unit: bytes) -> Admission | None:
        """Return the final answer that the unit was given, if it has come before."""
        sql = "SELECT admission FROM admissions WHERE member = ? AND unit = ? AND sender = ?"
        admission: Admission | None = self.db.execute(sql, (self.member.principal, unit, self.sender.principal)).get
        return admission

    def held_kinds(self, id_: bytes) -> set[str]:
        return hold.kinds_under(self.db, self.member.principal, id_) if self.has_held else set()

    def theirs(self, id_: bytes) -> Record | None:
        """Return the sender's record, if they have had this member take it."""
        record = self.reader.by_id(id_)
        is_theirs = record and record.external and record.author == self.sender.principal
        return record if record and is_theirs and self.member.principal in self.reader.recipients(record) else None

    def asked_of_them(self, id_: bytes) -> Record | None:
        """Return the member's message, if it was sent to this sender."""
        sql = "SELECT 1 FROM deliveries WHERE unit = ? AND +author = ? AND +target = ? AND kind = 'message'"
        record = self.reader.by_id(id_)
        return record if record and self.db.execute(sql, (record.content, *self.route[:2])).get else None

    def has_passed(self, *ids: bytes | None) -> bool:
        """Say whether any of these is the sender's and was taken, or is a message that the member sent to them."""
        return any(self.theirs(each) or self.asked_of_them(each) for each in ids if each)

    def by_rules(self, facts: Facts) -> Decision:
        decision = self.rules.decide(facts)
        if decision.names_address and self.sender.address:
            # From now on the rule is about this principal, whoever holds the name.
            contacts.pin(self.db, self.origin, self.sender.address, self.sender.principal)
        return decision

    def received(self, mail: OpenedUnit, record: bytes) -> dict[str, Any]:
        """Store the signed unit, and return the fields of a `Received` event."""
        if (attestation := mail.provenance.attestation) not in self._provenances:
            self._provenances[attestation] = mail.provenance.store(self.db)
            if mail.origin:
                contacts.pin(self.db, self.origin, mail.origin, self.sender.principal)
        return {
            "cause": self.origin,
            "record": record,
            "content": contents.put(self.db, mail.signed.payload),
            "member": self.member.principal,
            "origin": mail.origin,
            "kid": mail.signed.kid,
            "signature": mail.signed.signature,
            "provenance": self._provenances[attestation],
            "acted_by": getattr(mail.unit, "acted_by", None),
        }

    def admitted(self, decision: Decision, answers: Iterable[bytes], relies_on: Iterable[Reference]) -> dict[str, Any]:
        """Return the further fields of an `Admitted` event. `answers` are the ids that the unit says it answers."""
        asked = list(filter(None, map(self.asked_of_them, answers)))
        readers = [named[0] for name in decision.audience if (named := members.named(self.db, name))]
        # A reply or an answer goes where the member sent the request from. Otherwise the rule says.
        folder = next((each.home for each in asked if each.home), decision.folder)
        found = self.reader.by_id(folder) if folder else None
        is_open = found and found.status in ("live", "archived") and self.reader.access.allows(found.num, "edit")
        return {
            **{name: vars(decision)[name] for name in ("rule", "clause", "ground")},
            "folder": folder if is_open else None,
            "readers": readers + [judge for each in asked for judge in expectations.judges(self.db, each)],
            "relies_on": list(map(self._reliance, relies_on)),
        }

    def takes_back(self, standing: Standing, mail: OpenedUnit) -> TakenBack | None:
        """Say what a statement takes back, by the history under which it was verified."""
        if not standing.reinstated or not (theft := taken_back(mail.provenance.thefts, standing.reinstated)):
            return None
        start = timeline.seq_at(self.db, theft.since - 1) + 1
        return TakenBack(position=theft.position, floor=theft.floor, start=start)

    def _reliance(self, reference: Reference) -> Reliance:
        """Count a reliance only if it is on something that the sender was given from here. Others are only claims."""
        id_ = self.db.execute("SELECT id FROM aliases WHERE alias = ?", (reference.record,)).get or reference.record
        record, sender = self.reader.by_id(id_), self.sender.principal
        counts = record is not None and record.author != sender and last_sent.was_sent(self.db, record, sender)
        return Reliance(target=id_, version=reference.version, counts=counts)
