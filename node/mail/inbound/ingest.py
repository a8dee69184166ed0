"""Admission: policy, deduplication, ingest and the answer, all in the caller's one transaction.

So after a crash either all four happened or none did, and the sender's next copy finds out which. What is particular
to a kind of unit is in `handlers`.
"""

from collections import Counter
from functools import cached_property
from typing import Any

from federation import clock
from federation.core import limits
from federation.core.errors import Code
from federation.core.parts import STATES, Standing
from federation.core.units import Admission, Correction, Outcome, Resend, Revision
from federation.service.transactions import Connection
from node.access import members
from node.access.contacts import RuleAction, Sender
from node.access.members import Member
from node.legal.legal_holds import HoldsInForce
from node.mail import leavers, peers
from node.mail.inbound import handlers, hold
from node.mail.inbound.handlers import PassingHandler, StoredHandler
from node.mail.inbound.hold import Held, OpenedUnit
from node.mail.inbound.rule_files import Decision
from node.mail.inbound.unit_writer import UnitWriter
from node.mail.mail_events import MessageSuspected
from node.mail.outbound import dispositions, outbox
from node.mail.standing import asking, disputes, last_word
from node.store.events import Origin

# By then the sender has given the message up, even if it offered it again, and its envelopes have expired.
_REFUSALS_KEPT = 2 * outbox.MESSAGE_LIFETIME + limits.DAY


class Intake(UnitWriter):
    """One sender's mail to one member. Call `answer` last."""

    def __init__(self, db: Connection, origin: Origin, member: Member, sender: Sender) -> None:
        super().__init__(db, origin, member, sender)
        self._outcomes: list[Outcome] = []
        self._resend: dict[bytes, Resend] = {}
        self.counts: Counter[Admission] = Counter()
        """The messages and records that are new. Duplicates are answered, and not counted."""
        self.has_taken = False
        """Something new was ingested, be it only a statement."""

    def offer(self, mail: OpenedUnit, envelope: bytes) -> None:
        name, member, handler = mail.signed.name, self.member.principal, handlers.for_unit(mail.unit)
        if isinstance(handler, PassingHandler):
            self._outcomes += filter(None, [handler.act(self, mail)])
        elif (earlier := self.admission(name)) or (self.has_held and hold.has(self.db, member, name)):
            self._outcomes.append(self._outcome(mail, earlier or "held"))
        elif handler.conflicts(self, mail):
            self.turn_away(name, Code.UNIT_CONFLICT)
        elif self._is_closed and handler.is_new_business(self):
            self._conclude(handler, mail, Decision("refuse"))
        elif (decision := handler.decide(self)).action != "hold":
            self._conclude(handler, mail, decision)
        elif hold.add(self.db, member, self.sender, mail, handler.subject, self._room, self.origin.time):
            self.has_held = True
            self._note(mail, "held")
        else:
            self.ask_again(envelope, Code.HOLD_FULL)

    def release(self, held: Held, by_hand: Decision | None = None) -> None:
        """Take a unit out of the hold, if a person or the rules now decide on it."""
        if not hold.has(self.db, self.member.principal, held.unit):
            return  # one before it has taken it along
        handler = handlers.for_stored((mail := hold.read(self.db, held)).unit)
        if (decision := by_hand or handler.decide(self)).action == "hold":
            return
        hold.remove(self.db, held)
        if handler.conflicts(self, mail):  # another member has since admitted other words under its id
            hold.preserve(self.db, self.member.principal, held, mail, self._holds)
            self.turn_away(held.unit, Code.UNIT_CONFLICT)
            return
        if held.suspect and held.kind not in hold.JUDGED:
            decision = Decision("refuse")  # its true author says it again, if it is true
        if decision.action == "refuse":
            hold.preserve(self.db, self.member.principal, held, mail, self._holds)
            self.db.scrub_after_commit()
        self._conclude(handler, mail, decision, held.time)
        is_marked = self.db.execute("SELECT 1 FROM suspects JOIN records USING (num) WHERE id = ?", (held.id,)).get
        if held.suspect and decision.action == "accept" and not is_marked:
            MessageSuspected(cause=self.origin, record=held.id, entry=held.suspect).write(self.db)
        if held.suspect and isinstance(mail.unit, Revision):
            # It can rank above the last reset only if it was signed under a recovery that has since lost.
            author, rank = self.sender.principal, mail.unit.rank(held.unit)
            if (thefts := peers.thefts(self.db, self.member.principal, author)) and rank >= thefts[-1].floor:
                disputes.overrule(self.db, self.origin, author, rank, held.id)

    def turn_away(self, unit: bytes, code: str) -> None:
        """Refuse a unit for a fault in it. The fault will be found again, so nothing need be kept."""
        self._outcomes.append(Outcome(unit=unit, admission="refused", code=str(code)))
        self.counts["refused"] += 1

    def ask_again(self, envelope: bytes, code: str) -> None:
        self._resend[envelope] = Resend(envelope=envelope, code=str(code))

    def answer(self, *, later: bool = False) -> None:
        """Queue the answers. With `later` they wait to be gathered, unless the sender must be asked to send again."""
        now = self.origin.time
        if later and not self._resend:
            dispositions.owe(self.db, self.member.principal, self.sender, self._outcomes)
        else:
            dispositions.enqueue(self.db, self.member.principal, self.sender, self._outcomes, [*self._resend.values()])
        if self.counts["refused"] and clock.agrees_with(self.sender.home):
            self.db.execute("DELETE FROM admissions WHERE admission = 'refused' AND time < ?", (now - _REFUSALS_KEPT,))

    @cached_property
    def _holds(self) -> HoldsInForce:
        return HoldsInForce(self.db)

    @cached_property
    def _room(self) -> hold.HoldRoom:
        if clock.agrees_with(self.sender.home):
            hold.forget_stray_statements(self.db, self.member.principal, self.origin.time - _REFUSALS_KEPT)
        return hold.HoldRoom(self.db, self.member.principal, self.sender)

    def _conclude(
        self, handler: StoredHandler[Any], mail: OpenedUnit, decision: Decision, arrived: int | None = None
    ) -> None:
        admission: Admission = "ingested" if decision.action == "accept" else "refused"
        name, member, id_ = mail.signed.name, self.member.principal, handler.subject
        if decision.action == "accept" and not (handler.has_reason and handler.stored(self).is_erased):
            fields = self.received(mail, id_) | handler.stated(name) | {"arrived": arrived}
            if isinstance(mail.unit, Revision | Correction):
                fields["takes_back"] = self.takes_back(mail.unit.standing, mail)
            handler.event(self, fields, decision).write(self.db, handler.said)
        values = (member, name, self.sender.principal, admission, self.origin.time)
        self.db.execute("INSERT INTO admissions VALUES (?, ?, ?, ?, ?)", values)
        self._note(mail, admission)
        self.has_taken |= admission == "ingested"
        if decision.action == "accept" and isinstance(mail.unit, Revision | Correction):
            self._note_standing(id_, name, mail.unit.standing)
        elif mail.unit.kind == "correction" and self.theirs(id_):
            asking.note_refusal(self.db, member, id_, self.origin.time)
        if self.has_held and mail.unit.kind in hold.JUDGED:
            for held in hold.waiting_on(self.db, member, self.sender.principal, id_, name):
                self.release(held)

    def _note_standing(self, id_: bytes, name: bytes, standing: Standing) -> None:
        """Note the author's word. If it stands, and the record is in a further state here, a question tells them so.

        To ask after one that does not stand would only have it said again, and so on for ever.
        """
        member = self.member.principal
        asking.note_answer(self.db, member, id_, self.origin.time)
        sql = "SELECT max(state) FROM corrections WHERE num = (SELECT num FROM records WHERE id = ?) AND state"
        may_differ = standing.reinstated or (self.db.execute(sql, (id_,)).get or 0) > STATES.index(standing.state)
        record = self.theirs(id_) if may_differ else None
        if record and record.state != standing.state and last_word.of(self.reader, record, member).name == name:
            asking.ask_soon(self.db, member, id_)

    def _note(self, mail: OpenedUnit, admission: Admission) -> None:
        self._outcomes.append(self._outcome(mail, admission))
        self.counts[admission] += mail.unit.kind in hold.JUDGED

    def _outcome(self, mail: OpenedUnit, admission: Admission) -> Outcome:
        has_left = admission == "refused" and self._is_closed and mail.unit.kind in hold.JUDGED
        return Outcome(unit=mail.signed.name, admission=admission, code=str(Code.RECIPIENT_LEFT) if has_left else None)

    @cached_property
    def _is_closed(self) -> bool:
        return leavers.is_closed(self.db, self.member.principal)


def decide_by_hand(db: Connection, origin: Origin, member: Member, id_: bytes, action: RuleAction) -> None:
    """Accept or refuse a message, or every held revision of a record."""
    while held := hold.by_id(db, member.principal, id_):
        intake = Intake(db, origin, member, held.sender)
        intake.release(held, Decision(action))
        intake.answer()


def discard_held_copies(db: Connection, origin: Origin, id_: bytes) -> None:
    """Refuse the copies of an erased record that other members have not decided on yet."""
    for (member,) in db.rows("SELECT DISTINCT member FROM held WHERE id = ?", (id_,)):
        decide_by_hand(db, origin, members.by_principal(db, member), id_, "refuse")


def reconsider(db: Connection, origin: Origin, member: Member) -> Counter[Admission]:
    """Release whatever the rules decide on, now that they have changed."""
    counts: Counter[Admission] = Counter()
    asking.ask_for_the_refused(db, member.principal)
    for sender in hold.senders(db, member.principal):
        intake = Intake(db, origin, member, sender)
        for held in hold.sent_by(db, member.principal, sender) if intake.rules.has_a_say else ():
            intake.release(held)
        intake.answer()
        counts += intake.counts
    return counts
