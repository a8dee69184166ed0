"""One handler for each kind of unit. `for_unit` is the table, and the type checker holds it complete.

Rules judge messages and records. A statement passes when it concerns something that was exchanged with its signer, and
otherwise waits in the hold for that. Its answer is the same whether we have never seen the record or have it from
someone else.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, assert_never

from federation import clock
from federation.core import units
from federation.core.errors import Code, TidingsError
from federation.core.ids import cid
from federation.core.parts import STATES, sortable
from federation.core.units import (
    Chunk,
    Closure,
    Confirmation,
    Correction,
    Disclaimer,
    Disposition,
    Evidence,
    Inquiry,
    Message,
    Notice,
    Outcome,
    Revision,
    Statement,
)
from node.access import members
from node.mail import own_bookmarks
from node.mail.inbound.hold import OpenedUnit
from node.mail.inbound.rule_files import Decision, Facts
from node.mail.inbound.unit_writer import UnitWriter
from node.mail.mail_events import (
    Admitted,
    ClosureReceived,
    CorrectionReceived,
    EvidenceReceived,
    MessageReceived,
    Received,
    RecordReceived,
)
from node.mail.outbound import dispositions
from node.mail.standing import asking, confirming, two_texts
from node.records import record_content
from node.records.record import NewLink, Record, Shape
from node.records.record_content import Content
from node.records.vocabulary import FIXED_KINDS
from node.reliance import risks
from node.store import attachments, contents, events

U = TypeVar("U", bound=units.Content)
_STATEMENTS_WHILE_BLOCKED = 16


class _Stored(NamedTuple):
    content: bytes | None = None
    is_erased: bool = False
    is_foreign_record: bool = False


@dataclass
class PassingHandler(ABC, Generic[U]):
    """For a unit that is acted on and then forgotten. It takes no place in the hold, and may come twice."""

    unit: U

    @abstractmethod
    def act(self, writer: UnitWriter, mail: OpenedUnit) -> Outcome | None:
        """Do what the unit says. Return the answer to it, if it gets one."""


@dataclass
class StoredHandler(ABC, Generic[U]):
    """For a unit that becomes an event once it is admitted."""

    unit: U
    _stored: _Stored | None = None
    has_reason: ClassVar[bool] = False
    """It may carry words about a request, so it is not stored once that is erased."""

    @property
    @abstractmethod
    def subject(self) -> bytes:
        """The id of the record that it is, or is about."""

    @property
    def said(self) -> Message | Content | None:
        """Its words, for the projection."""
        return None

    def stored(self, writer: UnitWriter) -> _Stored:
        """Return what is here already under its subject's id."""
        if self._stored is None:
            sql = "SELECT content, status = 'erased', external AND expect IS NULL FROM records JOIN revisions"
            sql += " USING (num) WHERE id = ? LIMIT 1"
            self._stored = _Stored(*writer.db.execute(sql, (self.subject,)).get or ())
        return self._stored

    def stated(self, name: bytes) -> dict[str, Any]:
        """Return what its event repeats of it. `verify` holds the event to that."""
        return {}

    def conflicts(self, writer: UnitWriter, mail: OpenedUnit) -> bool:
        """Say whether its id already stands for other words. An id is made from its sender, so only theirs can."""
        return False

    def is_new_business(self, writer: UnitWriter) -> bool:
        """Say whether it continues nothing that has passed between the two."""
        return False

    @abstractmethod
    def decide(self, writer: UnitWriter) -> Decision: ...

    @abstractmethod
    def event(self, writer: UnitWriter, fields: dict[str, Any], decision: Decision) -> Received:
        """Make its event, from the fields that every one has and those that it has `stated`."""


class _MessageHandler(StoredHandler[Message]):
    @property
    def subject(self) -> bytes:
        return self.unit.id

    @property
    def said(self) -> Message:
        return self.unit

    def conflicts(self, writer: UnitWriter, mail: OpenedUnit) -> bool:
        return self.stored(writer).content not in (None, mail.signed.name) or bool(writer.held_kinds(self.subject))

    def is_new_business(self, writer: UnitWriter) -> bool:
        return not writer.has_passed(self.unit.reply_to, self.unit.supersedes)

    def decide(self, writer: UnitWriter) -> Decision:
        # A copy must not bring back what was erased.
        return Decision("refuse") if self.stored(writer).is_erased else writer.by_rules(Facts.of(self.unit))

    def event(self, writer: UnitWriter, fields: dict[str, Any], decision: Decision) -> Received:
        answers = filter(None, [self.unit.reply_to])
        return MessageReceived(**fields, **writer.admitted(decision, answers, self.unit.relies_on or ()))


class _RevisionHandler(StoredHandler[Revision]):
    @property
    def subject(self) -> bytes:
        return self.unit.id

    @property
    def said(self) -> Content:
        return record_content.of_revision(self.unit)

    def stated(self, name: bytes) -> dict[str, Any]:
        unit = self.unit
        # No outsider can make something that this workspace would take for a folder, a message or a verdict.
        kind = f"shared_{unit.record_kind}" if unit.record_kind in FIXED_KINDS else unit.record_kind
        type_ = "Document" if unit.type == "Message" else unit.type
        return _copied(unit, name, "standing", "author", "agent", "editor", "chain", "written", "revised") | {
            "shape": Shape(type=type_, kind=kind, lifecycle=unit.lifecycle, boundary=unit.boundary),
            "links": [NewLink(**vars(each)) for each in unit.links if each.relation not in ("relies_on", "encloses")],
            "creator": unit.creator and (unit.creator.address or cid(unit.creator.principal or b"")),
        }

    def conflicts(self, writer: UnitWriter, mail: OpenedUnit) -> bool:
        content, _, is_record = self.stored(writer)
        if (content is not None and not is_record) or "message" in writer.held_kinds(self.subject):
            return True
        # A version stands for its words, or a reference to it would mean nothing.
        signed, history = mail.signed.encode(), mail.provenance.history
        return is_record and two_texts.expose(writer.db, writer.member.principal, self.unit, signed, history)

    def is_new_business(self, writer: UnitWriter) -> bool:
        continued = (each.target for each in self.unit.links if each.relation in ("derived_from", "supersedes"))
        return self.unit.enclosed_in is None and not writer.has_passed(self.subject, *continued)

    def decide(self, writer: UnitWriter) -> Decision:
        if self.stored(writer).is_erased or (decision := writer.by_rules(Facts.of(self.unit))).action == "refuse":
            return Decision("refuse")
        if known := writer.theirs(self.subject):
            if known.status == "deleted":
                return Decision("refuse")
            return self._with_its_message(writer) or Decision("accept", ground="revision")
        if self.unit.enclosed_in is None:
            return decision
        if (its_messages := writer.admission(self.unit.enclosed_in)) != "ingested":
            return Decision("refuse" if its_messages else "hold")
        return self._with_its_message(writer) or decision

    def event(self, writer: UnitWriter, fields: dict[str, Any], decision: Decision) -> Received:
        answers = [each.target for each in self.unit.links if each.relation == "derived_from"]
        admitted = writer.admitted(decision, answers, self.unit.relies_on)
        return RecordReceived(**fields, **admitted, enclosed=self.unit.enclosed_in is not None)

    def _with_its_message(self, writer: UnitWriter) -> Decision | None:
        """Send it where the message that it names went, if that has sealed this revision in."""
        try:
            message = Message.decode(contents.get(writer.db, self.unit.enclosed_in or b""))
        except TidingsError:  # it may name anything, and nothing but its own message may make a difference
            return None
        enclosed = [(each.salt, each.version) for each in message.shares or ()]
        if (self.unit.record_salt, self.unit.standing.version) not in enclosed or not (
            record := writer.theirs(message.id)
        ):
            return None
        sql = "SELECT seq FROM changes WHERE num = ? AND action = 'received' AND actor = ?"
        arrival = events.read(writer.db, writer.db.execute(sql, (record.num, writer.member.principal)).get, Admitted)
        audience = tuple(members.by_principal(writer.db, each).name for each in arrival.readers)
        return Decision("accept", folder=arrival.folder, audience=audience, ground="enclosed")


class _CorrectionHandler(StoredHandler[Correction]):
    @property
    def subject(self) -> bytes:
        return self.unit.record

    def stated(self, name: bytes) -> dict[str, Any]:
        return _copied(self.unit, name, "standing")

    def decide(self, writer: UnitWriter) -> Decision:
        record = writer.theirs(self.subject)
        if record and STATES.index(self.unit.standing.state) > record.said_state:
            return Decision("accept")  # even a blocked sender can supersede or retract what they sent
        if record and writer.rules.is_blocked and self._is_new_warning(writer, record):
            return Decision("accept")
        return _about(writer, record)

    def event(self, writer: UnitWriter, fields: dict[str, Any], decision: Decision) -> Received:
        return CorrectionReceived(**fields)

    def _is_new_warning(self, writer: UnitWriter, record: Record) -> bool:
        """Say whether it would stand, add that the record is revised or at risk, and take back neither.

        That can happen only twice, so a blocked sender gains no room by it.
        """
        sql = "SELECT rank, basis FROM corrections WHERE num = ? ORDER BY rank DESC LIMIT 1"
        rank, basis = writer.db.execute(sql, (record.num,)).get or (b"", record.basis)
        said = self.unit.standing
        before = {"revised": basis != record.basis, "at risk": risks.is_reported(writer.db, record.num)}
        after = {"revised": said.basis != record.basis, "at risk": bool(said.causes)}
        is_worse = after != before and all(after[each] >= before[each] for each in after)
        return is_worse and sortable(self.unit.order) > rank


class _EvidenceHandler(StoredHandler[Evidence]):
    has_reason = True

    @property
    def subject(self) -> bytes:
        return self.unit.request

    def stated(self, name: bytes) -> dict[str, Any]:
        return _copied(self.unit, name, "author", "state", "reference")

    def decide(self, writer: UnitWriter) -> Decision:
        return _about(writer, writer.asked_of_them(self.subject))

    def event(self, writer: UnitWriter, fields: dict[str, Any], decision: Decision) -> Received:
        return EvidenceReceived(**fields)


class _ClosureHandler(StoredHandler[Closure]):
    has_reason = True

    @property
    def subject(self) -> bytes:
        return self.unit.request

    def stated(self, name: bytes) -> dict[str, Any]:
        return _copied(self.unit, name, "needed", "verdict", "evidence")

    def decide(self, writer: UnitWriter) -> Decision:
        record = writer.theirs(self.subject)
        return _about(writer, record if record and record.type == "Message" else None)

    def event(self, writer: UnitWriter, fields: dict[str, Any], decision: Decision) -> Received:
        return ClosureReceived(**fields)


class _ChunkHandler(PassingHandler[Chunk]):
    def act(self, writer: UnitWriter, mail: OpenedUnit) -> Outcome:
        chunk, name, record = self.unit, mail.signed.name, writer.theirs(self.unit.message)
        if writer.rules.is_blocked or (record and record.status in ("deleted", "erased")):
            return Outcome(unit=name, admission="refused")
        if record is None:
            return Outcome(unit=name, admission="held")
        for file in (writer.reader.message(record).attachments if record.type == "Message" else None) or ():
            if file.id(chunk.author) == chunk.attachment and file.has(chunk.index, chunk.data):
                if attachments.store(writer.db, chunk.attachment, chunk.index, chunk.data):
                    own_bookmarks.note_chunk(writer.db)
                return Outcome(unit=name, admission="ingested")
        return Outcome(unit=name, admission="refused", code=str(Code.CHUNK_MISMATCH))


class _DispositionHandler(PassingHandler[Disposition]):
    def act(self, writer: UnitWriter, mail: OpenedUnit) -> None:
        writer.has_answered |= dispositions.take(writer.db, writer.route, self.unit, clock.exact())
        if held := [each.unit for each in self.unit.outcomes if each.admission == "held"]:
            asking.note_held_answers(writer.db, writer.member.principal, writer.sender.principal, held)


class _NoticeHandler(PassingHandler[Notice]):
    def act(self, writer: UnitWriter, mail: OpenedUnit) -> None:
        writer.has_new_keys = True


class _InquiryHandler(PassingHandler[Inquiry]):
    def act(self, writer: UnitWriter, mail: OpenedUnit) -> None:
        confirming.answer(writer, self.unit)


class _ConfirmationHandler(PassingHandler[Confirmation]):
    def act(self, writer: UnitWriter, mail: OpenedUnit) -> None:
        if record := writer.theirs(self.unit.record):
            asking.take_confirmation(writer.reader, record, self.unit, mail, writer.origin.time)


class _DisclaimerHandler(PassingHandler[Disclaimer]):
    def act(self, writer: UnitWriter, mail: OpenedUnit) -> None:
        asking.take_disclaimer(writer.db, writer.member.principal, writer.sender, self.unit, writer.origin.time)


def for_unit(unit: units.Content) -> StoredHandler[Any] | PassingHandler[Any]:
    match unit:
        case Message():
            return _MessageHandler(unit)
        case Revision():
            return _RevisionHandler(unit)
        case Correction():
            return _CorrectionHandler(unit)
        case Evidence():
            return _EvidenceHandler(unit)
        case Closure():
            return _ClosureHandler(unit)
        case Chunk():
            return _ChunkHandler(unit)
        case Disposition():
            return _DispositionHandler(unit)
        case Notice():
            return _NoticeHandler(unit)
        case Inquiry():
            return _InquiryHandler(unit)
        case Confirmation():
            return _ConfirmationHandler(unit)
        case Disclaimer():
            return _DisclaimerHandler(unit)
        case _:
            assert_never(unit)


def for_stored(unit: units.Content) -> StoredHandler[Any]:
    """Return the handler of a unit that was found in the hold, in the log or in a chain."""
    if not isinstance(handler := for_unit(unit), StoredHandler):
        raise ValueError(f"A {unit.kind} is never stored.")
    return handler


def _about(writer: UnitWriter, record: Record | None) -> Decision:
    """Decide on a statement. `record` is what it concerns, if that passed between these two in the right direction."""
    if not writer.rules.is_blocked:
        return Decision("accept" if record else "hold")
    said = writer.db.execute("SELECT count(*) FROM signed WHERE num = ?", (record.num,)).get if record else None
    return Decision("accept" if said is not None and said < _STATEMENTS_WHILE_BLOCKED else "refuse")


def _copied(unit: Statement, name: bytes, *fields: str) -> dict[str, Any]:
    return {"rank": unit.rank(name), **{each: getattr(unit, each) for each in fields}}
