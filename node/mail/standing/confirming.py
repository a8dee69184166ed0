"""The author's side: answers a reader's questions from the present state. All in the caller's transaction.

The answer to a question is a confirmation if the reader has our last word, that word again if it has not, and a
disclaimer if we know of no such record that was sent to it. A disclaimer does not say whether the record exists.
"""

from federation.core import cose
from federation.core.errors import TidingsError
from federation.core.history import TrustedHistory
from federation.core.ids import digest
from federation.core.thefts import is_lost_by_restore, thefts_in
from federation.core.units import (
    Confirmation,
    Correction,
    Disclaimer,
    Inquiry,
    Message,
    Party,
    Question,
    Revision,
    judge_proof,
)
from node.mail import sharing, updates
from node.mail.inbound.unit_writer import UnitWriter
from node.mail.mail_events import Shared
from node.mail.outbound import last_sent, outbox
from node.mail.outbound.last_sent import Reached
from node.mail.sharing import Sharer
from node.mail.standing import disputes, losses
from node.records.record import Record
from node.reliance import reinstatements
from node.store import contents


def answer(writer: UnitWriter, inquiry: Inquiry) -> None:
    db, member, asker, now = writer.db, writer.member.principal, writer.sender, writer.origin.time
    if inquiry.proof is not None and writer.own_history:
        _remember(writer, inquiry.proof, writer.own_history())
    unknown = []
    for question in {each.record: each for each in inquiry.questions}.values():
        if (found := _sent(writer, question)) is None:
            unknown.append(question.record)
            continue
        record, reached = found
        is_in_step = updates.bring_in_step(db, record, reached, question)
        # A question may have crossed the reinstatement that answers it.
        is_belief = question.state != "current" and (is_in_step or not _is_reinstated(writer, record))
        if is_belief and writer.signers_history and not writer.rules.is_blocked:
            disputes.note_belief(db, writer.origin, writer.signers_history(), record, reached.address, question.state)
        if is_in_step:
            unit = Confirmation(
                **outbox.opening(member, asker, now), record=question.record, statement=question.statement
            )
            outbox.drop_confirmation(db, writer.route, record.num)
            outbox.enqueue_unit(db, asker, unit, source=record.num)
    if unknown:
        outbox.enqueue_unit(db, asker, Disclaimer(**outbox.opening(member, asker, now), records=unknown))


def _is_reinstated(writer: UnitWriter, record: Record) -> bool:
    """Say whether the member has reinstated the record since their last theft."""
    floor = reinstatements.latest(writer.db, record.num, writer.member.principal).floor
    thefts = thefts_in(writer.signers_history()) if floor and writer.signers_history else []
    return bool(thefts and thefts[-1].floor == floor)


def _own(writer: UnitWriter, id_: bytes) -> Record | None:
    """Return the record that the member would send under that id, as a message or as a shared record."""
    original = writer.db.execute("SELECT id FROM aliases WHERE alias = ?", (id_,)).get or id_
    record = writer.reader.by_id(original)
    is_theirs = record and (original != id_ or (record.author == writer.member.principal and not record.external))
    return record if is_theirs else None


def _passed_on(writer: UnitWriter, unit: Revision | Correction, id_: bytes) -> Record | None:
    """Find the record for which that id is the member's alias. An alias keeps the version, and that leads to it."""
    sharer, same = Sharer(writer.reader, writer.origin), "version = :version"
    among = f"r.num IN (SELECT num FROM revisions WHERE {same} UNION SELECT num FROM corrections WHERE {same})"
    found = writer.reader.select(among, version=unit.standing.version)
    return next((each for each in found if sharer.wire_id(each) == id_), None)


def _sent(writer: UnitWriter, question: Question) -> tuple[Record, Reached] | None:
    if (record := _own(writer, question.record)) is None:
        return None
    as_record = record.type != "Message" or record.id != question.record
    if as_record and Sharer(writer.reader, writer.origin).wire_id(record) != question.record:
        return None  # it is another member's alias
    found = last_sent.about(writer.db, record, as_record=as_record)
    return next(((record, each) for each in found if each.route[:2] == writer.route[:2]), None)


def _remember(writer: UnitWriter, proof: bytes, history: TrustedHistory) -> None:
    """Take a reader back among a record's recipients, after a restore has lost that it was sent there."""
    asker = writer.sender
    try:
        unit, signed = judge_proof(proof, history, asker.principal, asker.address), cose.parse("unit", proof)
    except TidingsError:
        return
    id_ = unit.record if isinstance(unit, Correction) else unit.id
    if _sent(writer, Question(record=id_, statement=id_)):
        return
    record = _own(writer, id_) or (None if isinstance(unit, Message) else _passed_on(writer, unit, id_))
    if (
        record
        and not isinstance(unit, Message)
        and is_lost_by_restore(history, signed.kid)
        and Sharer(writer.reader, writer.origin).wire_id(record) == id_
    ):
        _adopt(writer, record, unit, signed.payload)
    else:
        losses.report(writer, history, signed.kid, unit, is_here=record is not None)


def _adopt(writer: UnitWriter, record: Record, unit: Revision | Correction, payload: bytes) -> None:
    """Note the unit as the last that the asker was sent. If its version is lost here, the next correction says ours."""
    sharer, asker = Sharer(writer.reader, writer.origin), writer.sender
    then, to = (
        sharer.revision(record.id, unit.standing.version),
        Party(address=asker.address, principal=asker.principal),
    )
    note = contents.put_note(writer.db, "They have proved that they were sent it, which a restore had lost.")
    id_, version = sharer.wire_id(record), (then or record).version
    alias = None if id_ == record.id else id_
    Shared(cause=writer.origin, record=record.id, note=note, to=to, version=version, alias=alias).write(writer.db)
    said = {"subject": id_, "counter": 0, "gist": b"", "revision": (then or record).seq}
    kept = None if record.status == "erased" else payload  # a proof must not bring back what was erased
    substance = sharing.content_digest(then) if then else b""
    reached = last_sent.toward(writer.db, writer.member.principal, to, record.num)
    about = {"num": record.num, "address": reached.address, "substance": substance, "payload": kept}
    outbox.note_received(writer.db, reached.route, digest(payload), **about, **said)
