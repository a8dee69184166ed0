"""From a unit that has been let in to the event that stores it. What a sender names reaches only what it knows of."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import apsw

from federation.core.errors import TidingsError
from federation.core.parts import STATES, Reference
from federation.core.units import Chunk, Closure, Correction, Evidence, Message, Revision
from node.mail.outbound import last_sent
from node.mail.inbound.hold import Opened
from node.mail import arrivals
from node.records import record_content
from node.records import record_events
from node.mail import expectations
from node.store import attachments
from node.store import events
from node.access import members
from node.access.folder_policies import Access
from node.records.record_events import Cause
from node.records.record_events import ClosureReceived
from node.records.record_events import CorrectionReceived
from node.records.record_events import EvidenceReceived
from node.records.record_events import Reliance
from node.access.grants import Caller
from node.access.members import Member
from node.records.reader import Reader
from node.records.reader import Record
from node.mail.inbound.rule_files import Decision

STATEMENTS_WHILE_BLOCKED = 16

_STATEMENTS: dict[str, type[CorrectionReceived | EvidenceReceived | ClosureReceived]] = {
    "correction": CorrectionReceived,
    "evidence": EvidenceReceived,
    "closure": ClosureReceived,
}


class Door:
    """One sender's units to one member, in the caller's transaction."""

    def __init__(self, db: apsw.Connection, cause: Cause, member: Member, sender: bytes) -> None:
        self._db, self._cause, self._member, self._sender = db, cause, member, sender
        self._provenances: dict[bytes, bytes] = {}

    @cached_property
    def reader(self) -> Reader:
        return Reader(self._db, Access(self._db, Caller(self._member))).unrestricted()

    def theirs(self, id_: bytes) -> Record | None:
        """The sender's record, if they have had this member take it."""
        record = self.reader.by_id(id_)
        is_theirs = record and record.external and record.author == self._sender
        return record if record and is_theirs and self._member.principal in self.reader.recipients(record) else None

    def concerned(self, unit: Correction | Evidence | Closure) -> Record | None:
        """What the statement is about, if that passed between these two, and in the right direction."""
        if isinstance(unit, Evidence):
            return self._asked_of_them(unit.request)
        record = self.theirs(unit.record if isinstance(unit, Correction) else unit.request)
        return record if record and (isinstance(unit, Correction) or record.type == "Message") else None

    def has_said_enough(self, record: Record, unit: Correction | Evidence | Closure) -> bool:
        """Of a blocked sender, who can still supersede or retract what they sent."""
        is_final = isinstance(unit, Correction) and STATES.index(unit.standing.state) > record.said_state
        said = self._db.execute("SELECT count(*) FROM signed WHERE num = ?", (record.num,)).get
        return said >= STATEMENTS_WHILE_BLOCKED and not is_final

    def contradicts(self, unit: Revision) -> bool:
        """A version stands for its words, or a reference to it would mean nothing."""
        sql = (
            "SELECT data FROM records JOIN corrections USING (num) "
            "JOIN signed USING (num, seq) JOIN contents ON digest = unit "
            "WHERE id = ? AND version = ? AND has_content LIMIT 1"
        )
        earlier, said = (
            self._db.execute(sql, (unit.id, unit.standing.version)).get,
            {"title", "body", "facets", "lifecycle", "type", "record_kind"},
        )
        return earlier is not None and Revision.decode(earlier).model_dump(include=said) != unit.model_dump(
            include=said
        )

    def with_its_message(self, unit: Revision) -> Decision | None:
        """If the message that it names has sealed this revision in, it goes where that went."""
        message = None
        with suppress(TidingsError):  # it may name anything, and nothing but its own message may make a difference
            message = Message.decode(events.get(self._db, unit.enclosed_in or b""))
        sealed = [(each.salt, each.version) for each in (message.shares if message else None) or ()]
        if (
            not message
            or (unit.record_salt, unit.standing.version) not in sealed
            or not (record := self.theirs(message.id))
        ):
            return None
        arrival = self._db.execute(
            "SELECT seq FROM changes WHERE num = ? AND action = 'received' AND actor = ?",
            (record.num, self._member.principal),
        ).get
        event = events.event(self._db, arrival, record_events.Admitted)
        audience = tuple(members.member(self._db, each).name for each in event.readers)
        return Decision("accept", folder=event.folder, audience=audience, ground="enclosed")

    def take_chunk(self, record: Record, chunk: Chunk) -> bool:
        for attachment in self.reader.message(record).attachments or ():
            if attachment.id(self._sender) == chunk.attachment and attachment.has(chunk.index, chunk.data):
                attachments.store(self._db, chunk.attachment, chunk.index, chunk.data)
                return True
        return False

    def admit(self, mail: Opened, decision: Decision, arrived: int | None) -> None:
        unit, fields = mail.unit, self._signed(mail)
        if not isinstance(unit, Message | Revision):
            events.record(
                self._db, _STATEMENTS[unit.kind].model_validate(fields | arrivals.stated(unit, mail.signed.name))
            )
            return
        asked = self._answered(unit)
        readers = [named[0] for name in decision.audience if (named := members.named(self._db, name))]
        fields |= {
            **{name: vars(decision)[name] for name in ("rule", "clause", "ground")},
            "folder": self._folder(asked, decision),
            "readers": readers + [judge for each in asked for judge in expectations.judges(self._db, each)],
            "arrived": arrived,
            "relies_on": list(map(self._reliance, unit.relies_on or ())),
        }
        if isinstance(unit, Message):
            events.record(self._db, record_events.MessageReceived(**fields), unit)
        else:
            fields |= arrivals.stated(unit, mail.signed.name)
            events.record(
                self._db,
                record_events.RecordReceived(**fields, enclosed=unit.enclosed_in is not None),
                record_content.of_revision(unit),
            )

    def _signed(self, mail: Opened) -> dict[str, Any]:
        if (attestation := mail.provenance.attestation) not in self._provenances:
            self._provenances[attestation] = mail.provenance.store(self._db)
            if mail.origin:
                members.pin(self._db, self._cause, mail.origin, self._sender)
        return {
            "cause": self._cause,
            "record": arrivals.subject(mail.unit),
            "content": events.put(self._db, mail.signed.payload),
            "member": self._member.principal,
            "origin": mail.origin,
            "kid": mail.signed.kid,
            "signature": mail.signed.signature,
            "provenance": self._provenances[attestation],
        }

    def _reliance(self, reference: Reference) -> Reliance:
        """It counts only if it is on something that the sender was given from here. Any other is only a claim."""
        id_ = self._db.execute("SELECT id FROM aliases WHERE alias = ?", (reference.record,)).get or reference.record
        record = self.reader.by_id(id_)
        counts = (
            record is not None and record.author != self._sender and last_sent.was_sent(self._db, record, self._sender)
        )
        return Reliance(target=id_, version=reference.version, counts=counts)

    def _asked_of_them(self, id_: bytes) -> Record | None:
        sql = "SELECT 1 FROM deliveries WHERE unit = ? AND +author = ? AND +target = ? AND kind = 'message'"
        record = self.reader.by_id(id_)
        return (
            record
            if record and self._db.execute(sql, (record.content, self._member.principal, self._sender.hex())).get
            else None
        )

    def _answered(self, unit: Message | Revision) -> list[Record]:
        behind = (
            [unit.reply_to]
            if isinstance(unit, Message)
            else [each.target for each in unit.links if each.relation == "derived_from"]
        )
        return [request for id_ in behind if id_ and (request := self._asked_of_them(id_))]

    def _folder(self, answered: list[Record], decision: Decision) -> bytes | None:
        """A reply or an answer goes where the member sent the request from. Otherwise the rule says."""
        folder = next((each.home for each in answered if each.home), decision.folder)
        found = self.reader.by_id(folder) if folder else None
        is_open = found and found.status in ("live", "archived") and self.reader.access.allows(found.num, "edit")
        return folder if is_open else None
