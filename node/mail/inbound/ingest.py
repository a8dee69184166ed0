"""Admission: policy, deduplication, ingest and the answer, all in the caller's one transaction.

So after a crash either all four happened or none did, and the sender's next copy finds out which.

Rules judge messages and records. A statement passes when it concerns something that was exchanged with its signer, and
otherwise waits in the hold for that. Its answer is the same whether we have never seen the record or have it from
someone else.
"""

from collections import Counter
from functools import cached_property

import apsw

from federation.core import limits
from federation.core.errors import Code
from federation.core.units import Admission, Chunk, Message, Outcome, Resend, Revision
from federation.service.sql import rows
from node.mail.inbound import dispositions
from node.mail.inbound import hold
from node.mail.outbound import outbox
from node.mail.inbound.unit_writer import Door
from node.mail.inbound.hold import Held
from node.mail.inbound.hold import Opened
from node.mail import arrivals
from node.store import events
from node.access import members
from node.mail.inbound import rule_files
from node.records.record_events import Cause
from node.records.record_events import MessageSuspected
from node.access.members import Member
from node.access.members import Sender
from node.store.policy_events import Action
from node.mail.inbound.rule_files import Decision
from node.mail.inbound.rule_files import Facts
from node.mail.inbound.rule_files import Judge

# By then the sender has given the message up, even if it offered it again, and its envelopes have expired.
_REFUSALS_KEPT = 2 * outbox.MESSAGE_LIFETIME + limits.DAY


class Intake:
    """One sender's mail to one member. Call `answer` last."""

    def __init__(self, db: apsw.Connection, cause: Cause, member: Member, sender: Sender) -> None:
        self._db, self._cause, self._member, self._sender = db, cause, member, sender
        self._door = Door(db, cause, member, sender.principal)
        self._outcomes: list[Outcome] = []
        self._resend: dict[bytes, Resend] = {}
        self._has_held = hold.has_any(db, member.principal, sender.principal)
        self.counts: Counter[Admission] = Counter()
        """The messages and records that are new. Duplicates are answered, and not counted."""

    def offer(self, mail: Opened, envelope: bytes) -> None:
        unit, member = mail.signed.name, self._member.principal
        if earlier := self._admission(unit) or (self._has_held and hold.has(self._db, member, unit) and "held"):
            self._outcomes.append(Outcome.model_validate({"unit": unit, "admission": earlier}))
        elif self._conflicts(mail):
            self.turn_away(unit, Code.UNIT_CONFLICT)
        elif (decision := self.decide(mail)).action != "hold":
            self._conclude(mail, decision)
        elif hold.add(self._db, member, self._sender, mail, self._room, self._cause.time):
            self._has_held = True
            self._note(mail, "held")
        else:
            self.ask_again(envelope, Code.HOLD_FULL)

    def offer_chunk(self, name: bytes, chunk: Chunk) -> None:
        """A chunk is the same whenever it comes, so no answer is kept, and it takes no place in the hold."""
        record = self._door.theirs(chunk.message)
        if self.judge.is_blocked or (record and record.status in ("deleted", "erased")):
            self._outcomes.append(Outcome(unit=name, admission="refused"))
        elif record is None:
            self._outcomes.append(Outcome(unit=name, admission="held"))
        elif record.type == "Message" and self._door.take_chunk(record, chunk):
            self._outcomes.append(Outcome(unit=name, admission="ingested"))
        else:
            self.turn_away(name, Code.CHUNK_MISMATCH)

    def release(self, held: Held, mail: Opened, decision: Decision) -> None:
        hold.remove(self._db, held)
        if self._conflicts(mail):  # another member has since admitted other words under its id
            self.turn_away(mail.signed.name, Code.UNIT_CONFLICT)
            return
        if held.suspect and held.kind not in hold.JUDGED:
            decision = Decision("refuse")  # its true author says it again, if it is true
        self._conclude(mail, decision, held.time)
        is_marked = self._db.execute("SELECT 1 FROM suspects JOIN records USING (num) WHERE id = ?", (held.id,)).get
        if held.suspect and decision.action == "accept" and not is_marked:
            events.record(self._db, MessageSuspected(cause=self._cause, record=held.id, entry=held.suspect))

    def decide(self, mail: Opened) -> Decision:
        unit = mail.unit
        if not isinstance(unit, Message | Revision):
            if record := self._door.concerned(unit):
                is_shut = self.judge.is_blocked and self._door.has_said_enough(record, unit)
                return Decision("refuse" if is_shut else "accept")
            return Decision("refuse" if self.judge.is_blocked else "hold")
        if self._stored(unit.id)[1] == "erased":  # a copy must not bring it back
            return Decision("refuse")
        decision = self.judge.decide(facts(unit))
        if decision.names_address and self._sender.address:
            # From now on the rule is about this principal, whoever holds the name.
            members.pin(self._db, self._cause, self._sender.address, self._sender.principal)
        if isinstance(unit, Message) or decision.action == "refuse":
            return decision
        if known := self._door.theirs(unit.id):
            return (
                Decision("refuse")
                if known.status == "deleted"
                else self._door.with_its_message(unit) or Decision("accept", ground="revision")
            )
        if unit.enclosed_in is None:
            return decision
        if (its_messages := self._admission(unit.enclosed_in)) != "ingested":
            return Decision("refuse" if its_messages else "hold")
        return self._door.with_its_message(unit) or decision

    def turn_away(self, unit: bytes, code: str) -> None:
        """Refuse a unit for a fault in it. The fault will be found again, so nothing need be kept."""
        self._outcomes.append(Outcome(unit=unit, admission="refused", code=str(code)))
        self.counts["refused"] += 1

    def ask_again(self, envelope: bytes, code: str) -> None:
        self._resend[envelope] = Resend(envelope=envelope, code=str(code))

    def answer(self, due: float = 0) -> None:
        resend, now = list(self._resend.values()), self._cause.time
        dispositions.enqueue(self._db, self._member.principal, self._sender, self._outcomes, resend, now, due)
        if self.counts["refused"]:
            self._db.execute("DELETE FROM admissions WHERE admission = 'refused' AND time < ?", (now - _REFUSALS_KEPT,))

    @cached_property
    def judge(self) -> Judge:
        member = self._member.principal
        return Judge(self._db, member, self._sender, rule_files.rule_file(self._db, member))

    @cached_property
    def _room(self) -> hold.Room:
        hold.forget_stray_statements(self._db, self._member.principal, self._cause.time - _REFUSALS_KEPT)
        return hold.Room(self._db, self._member.principal, self._sender)

    def _admission(self, unit: bytes) -> Admission | None:
        sql = "SELECT admission FROM admissions WHERE member = ? AND unit = ? AND sender = ?"
        admission: Admission | None = self._db.execute(sql, (self._member.principal, unit, self._sender.principal)).get
        return admission

    def _stored(self, id_: bytes) -> tuple[bytes | None, str | None, bool]:
        """Its first content, that revision's status, and whether it is a record from outside."""
        sql = (
            "SELECT content, status, external AND expect IS NULL FROM records "
            "JOIN revisions USING (num) WHERE id = ? LIMIT 1"
        )
        return self._db.execute(sql, (id_,)).get or (None, None, False)

    def _conflicts(self, mail: Opened) -> bool:
        """Only a sender's own units can, since an id is made from its sender."""
        if not isinstance(unit := mail.unit, Message | Revision):
            return False
        content, _, is_record = self._stored(unit.id)
        held = hold.kinds_under(self._db, self._member.principal, unit.id) if self._has_held else set()
        if isinstance(unit, Message):
            return content not in (None, mail.signed.name) or bool(held)
        return (content is not None and not is_record) or "message" in held or self._door.contradicts(unit)

    def _conclude(self, mail: Opened, decision: Decision, arrived: int | None = None) -> None:
        admission: Admission = "ingested" if decision.action == "accept" else "refused"
        unit, member, id_ = mail.signed.name, self._member.principal, arrivals.subject(mail.unit) or b""
        is_judged = mail.unit.kind in hold.JUDGED
        if decision.action == "accept" and (
            is_judged or mail.unit.kind == "correction" or self._stored(id_)[1] != "erased"
        ):
            self._door.admit(mail, decision, arrived)
        self._db.execute(
            "INSERT INTO admissions VALUES (?, ?, ?, ?, ?)",
            (member, unit, self._sender.principal, admission, self._cause.time),
        )
        self._note(mail, admission)
        for held in (
            hold.waiting_on(self._db, member, self._sender.principal, id_, unit) if self._has_held and is_judged else ()
        ):
            if hold.has(self._db, member, held.unit):  # one before it may have taken it along
                waiting = hold.read(self._db, held)
                if (verdict := self.decide(waiting)).action != "hold":
                    self.release(held, waiting, verdict)

    def _note(self, mail: Opened, admission: Admission) -> None:
        self._outcomes.append(Outcome(unit=mail.signed.name, admission=admission))
        self.counts[admission] += mail.unit.kind in hold.JUDGED


def facts(unit: Message | Revision) -> Facts:
    if isinstance(unit, Revision):
        return Facts("none", len(unit.body.encode()), unit.kind)
    return Facts(unit.expect, len(unit.body.encode()) + sum(each.size for each in unit.attachments or ()), unit.kind)


def decide_by_hand(db: apsw.Connection, cause: Cause, member: Member, id_: bytes, action: Action) -> None:
    """On every revision of it that is held."""
    while held := hold.by_id(db, member.principal, id_):
        intake = Intake(db, cause, member, held.sender)
        intake.release(held, hold.read(db, held), Decision(action))
        intake.answer()


def discard_held_copies(db: apsw.Connection, cause: Cause, id_: bytes) -> None:
    """Of a record that has been erased, which other members may not have decided on yet."""
    for (member,) in rows(db, "SELECT DISTINCT member FROM held WHERE id = ?", (id_,)):
        decide_by_hand(db, cause, members.member(db, member), id_, "refuse")


def reconsider(db: apsw.Connection, cause: Cause, member: Member) -> Counter[Admission]:
    """After a change of rules: whatever they now decide leaves the hold."""
    counts: Counter[Admission] = Counter()
    for sender in hold.senders(db, member.principal):
        intake = Intake(db, cause, member, sender)
        for held in hold.sent_by(db, member.principal, sender) if intake.judge.has_a_say else ():
            if hold.has(db, member.principal, held.unit):
                mail = hold.read(db, held)
                if (decision := intake.decide(mail)).action != "hold":
                    intake.release(held, mail, decision)
        intake.answer()
        counts += intake.counts
    return counts
