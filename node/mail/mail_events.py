"""The events about what was sent and received, each with its projection.

What a sender can say again in other words has a `rank`. Every such statement is kept and the highest stands, so the
order of their arrival makes no difference.
"""

import json
from typing import Literal

from federation.core.ids import record_id
from federation.core.parts import STATES, Reference, Standing
from federation.core.units import Message, Party, Progress, Verdict
from federation.service.sql import rows
from node.access import grants
from node.records import record_content
from node.records.projection import Projection, RevisionContent
from node.records.record import NewLink, Reliance, Shape
from node.records.record_content import Content
from node.records.record_events import RecordEvent
from node.reliance import risks

_LASTING = ("supersedes", "relies_on")
"""The links that a later revision cannot take away."""

_MESSAGE = Shape.model_construct(type="Message", kind="message")


class MessageSent(RecordEvent):
    MAKES_RECORD = True

    type: Literal["message.sent"] = "message.sent"
    content: bytes
    address: str | None = None
    folder: bytes | None = None
    members: list[bytes] = []
    """Those of its audience who are in this workspace."""
    readers: list[bytes] = []
    approval: bytes | None = None
    relies_on: list[Reliance] = []
    encloses: list[Reliance] = []
    need: int | None = None
    lead: bytes | None = None
    """The first of the messages that are counted together with it."""
    judges: list[str] = []

    def apply(self, step: Projection, said: Message) -> None:
        _add_message(step, self, said, self.address, self.cause.time)
        step.readers([said.author, *self.members, *self.readers])
        step.rely(self.encloses, "encloses")
        for member in self.members:
            step.insert("inbox", member, step.seq, step.num)
        if self.need:
            step.insert("requests", step.num, step.num_of(self.lead) or step.num, self.need, json.dumps(self.judges))
        grants.spend(step.db, step.seq, self.cause, len(said.audience), self.approval)
        step.note("sent")


class Shared(RecordEvent):
    type: Literal["record.shared"] = "record.shared"
    to: Party
    version: bytes
    alias: bytes | None = None
    """The id under which it travelled, if that is not its own."""
    member: bytes | None = None
    widens: bool = False
    """That member could not see it until now."""
    follow: bool = False
    enclosed: bool = False
    approval: bytes | None = None

    def apply(self, step: Projection, said: None) -> None:
        place = step.db.execute("SELECT count(*) FROM audience WHERE num = ?", (step.num,)).get
        step.insert("audience", step.num, place, self.to.address, self.to.principal, step.seq, self.version)
        if self.alias:
            step.insert("aliases", self.alias, self.record)
        if self.member and self.widens:
            step.readers([self.member])
        if not self.enclosed:
            if self.member:
                _add_to_inbox(step, self.member)
            grants.spend(step.db, step.seq, self.cause, 1, self.approval)
        step.note("shared")


class Received(RecordEvent):
    """With the content, `kid` and `signature` are the signed unit, and `provenance` shows whose key that was."""

    content: bytes
    member: bytes
    origin: str | None = None
    """The sender's address."""
    kid: bytes
    signature: bytes
    provenance: bytes


class Admitted(Received):
    rule: int | None = None
    """The policy event of the rule that decided."""
    clause: int | None = None
    """Which rule, if that event is a rule file."""
    ground: Literal["enclosed", "revision"] | None = None
    """Why it needed no rule. With neither, the actor accepted it by hand."""
    folder: bytes | None = None
    readers: list[bytes] = []
    arrived: int | None = None
    """When, if it was held first."""
    relies_on: list[Reliance] = []

    def placed(self, shape: Shape, *, is_new_to_member: bool) -> Shape:
        """Say where a record goes that is here already. One member's archiving must not hide it from another."""
        status = "live" if is_new_to_member else shape.status
        return shape.model_copy(update={"folder": shape.folder or self.folder, "status": status})


class MessageReceived(Admitted):
    MAKES_RECORD = True

    type: Literal["message.received"] = "message.received"

    def apply(self, step: Projection, said: Message) -> None:
        if step.is_first:  # a message is stored once, however many members receive it
            _add_message(step, self, said, self.origin, self.arrived or self.cause.time)
            enclosed = (
                Reliance(target=record_id(said.author, each.salt), version=each.version) for each in said.shares or ()
            )
            step.rely(enclosed, "encloses")
        else:
            words, shape = step.last()
            if (placed := self.placed(shape, is_new_to_member=True)) != shape:
                step.reshape(words, placed)
        step.readers([self.member, *self.readers])
        step.insert("inbox", self.member, step.seq, step.num)
        step.note("received")


class RecordReceived(Admitted):
    """This and the next three repeat what their unit says, but for its words, so that they replay once it is erased."""

    MAKES_RECORD = True

    type: Literal["record.received"] = "record.received"
    rank: bytes
    standing: Standing
    shape: Shape
    author: bytes
    creator: str | None = None
    agent: str | None = None
    editor: str | None = None
    chain: int | None = None
    written: int
    revised: int
    links: list[NewLink] = []
    enclosed: bool = False

    def apply(self, step: Projection, said: Content) -> None:
        db, version, basis = step.db, self.standing.version, self.standing.basis
        words = RevisionContent(version, basis, self.content, step.seq, said.title, self.editor, self.revised)
        held = db.execute("SELECT max(rank) FROM corrections WHERE num = ? AND has_content", (step.num,)).get
        is_newest = held is None or self.rank > held
        if step.is_first:
            author = (self.author, self.origin, self.agent, True, self.written, self.arrived or self.cause.time)
            step.create(self.record, *author, step.num_of(self.folder), None, self.chain, self.creator)
            step.revision(words, self.shape.model_copy(update={"folder": self.folder}))
        else:
            before, shape = step.last()
            is_new = not db.execute("SELECT 1 FROM signed WHERE num = ? AND member = ?", (step.num, self.member)).get
            ours = self.placed(shape, is_new_to_member=is_new)
            if is_newest:
                step.reshape(words, self.shape.model_copy(update={"folder": ours.folder, "status": ours.status}))
            elif ours != shape:
                step.reshape(before, ours)
        if is_newest:
            step.add_words(said)
            kept = {(link.relation, link.target) for link in self.links}
            sql = "SELECT relation, target FROM claimed_links WHERE source = ? AND removed IS NULL"
            for relation, target in rows(db, sql, (step.num,)):
                if relation not in _LASTING and (relation, target) not in kept:
                    step.unlink(relation, target)
        for link in self.links:
            if is_newest or link.relation in _LASTING:
                step.link(link.relation, link.target)
        step.readers([self.member, *self.readers])
        if not self.enclosed:
            _add_to_inbox(step, self.member)
        _add_standing(step, self)
        step.rely(self.relies_on)
        step.note("received")


class CorrectionReceived(Received):
    type: Literal["correction.received"] = "correction.received"
    rank: bytes
    standing: Standing

    def apply(self, step: Projection, said: None) -> None:
        _add_standing(step, self)
        step.note("corrected")


class EvidenceReceived(Received):
    type: Literal["evidence.received"] = "evidence.received"
    rank: bytes
    author: bytes
    state: Progress
    reference: Reference | None = None

    def apply(self, step: Projection, said: None) -> None:
        work = self.reference.record if self.reference else None
        step.insert("evidence", step.num, self.author, self.rank, step.seq, self.state, work, None)
        step.insert("signed", step.num, step.seq, self.member, self.content)
        step.note("answered")


class ClosureReceived(Received):
    type: Literal["closure.received"] = "closure.received"
    rank: bytes
    needed: bool
    verdict: Verdict
    evidence: bytes | None = None

    def apply(self, step: Projection, said: None) -> None:
        step.insert("closures", step.num, self.member, self.rank, step.seq, None)
        step.insert("signed", step.num, step.seq, self.member, self.content)
        step.note("judged" if self.verdict != "unverified" else "reopened" if self.needed else "closed")


class EvidenceSuspected(RecordEvent):
    """What came from that party from the event `start` on may be a thief's."""

    type: Literal["evidence.suspected"] = "evidence.suspected"
    party: bytes
    start: int

    def apply(self, step: Projection, said: None) -> None:
        doubt = "SET doubted = ?1 WHERE num = ?2 AND seq >= ?4 AND doubted IS NULL"
        values = (step.seq, step.num, self.party, self.start)
        step.db.execute(f"UPDATE evidence {doubt} AND party = ?3", values)
        step.db.execute(f"UPDATE closures {doubt} AND (SELECT author FROM records WHERE num = ?2) = ?3", values)
        step.note("doubted")


class MessageSuspected(RecordEvent):
    """Its author has since said, in that entry, that their keys may have been stolen when it arrived."""

    type: Literal["message.suspected"] = "message.suspected"
    entry: bytes

    def apply(self, step: Projection, said: None) -> None:
        step.insert("suspects", step.num, step.seq, self.entry)
        step.note("suspected")


class Shelved(RecordEvent):
    """Mail that others have too leaves the actor's inbox alone, or comes back."""

    type: Literal["message.shelved", "message.unshelved"]

    def apply(self, step: Projection, said: None) -> None:
        values = (step.num, self.cause.actor, step.seq)
        if self.type == "message.shelved":
            step.insert("shelved", *values, None)
        else:
            step.db.execute("UPDATE shelved SET removed = ?3 WHERE (num, member, removed) IS (?1, ?2, NULL)", values)
        step.note(self.type.removeprefix("message."))


def _add_message(
    step: Projection, event: MessageSent | MessageReceived, message: Message, address: str | None, arrived: int
) -> None:
    chain, name = (message.chain or 1) if message.agent else 0, event.content
    author = (message.author, address, message.agent, isinstance(event, MessageReceived), message.time, arrived)
    step.create(event.record, *author, step.num_of(event.folder), message.expect, chain, None)
    words = RevisionContent(name, name, name, step.seq, message.subject, message.agent, message.time)
    step.revision(words, _MESSAGE.model_copy(update={"folder": event.folder}) if event.folder else _MESSAGE)
    step.add_words(record_content.of_message(message))
    for place, party in enumerate(message.audience):
        step.insert("audience", step.num, place, party.address, party.principal, step.seq, None)
    for attachment in message.attachments or ():
        step.attach(attachment.id(message.author))
    for relation, target in (("reply_to", message.reply_to), ("supersedes", message.supersedes)):
        if target is not None:
            step.link(relation, target)
    step.rely(event.relies_on)


def _add_standing(step: Projection, event: RecordReceived | CorrectionReceived) -> None:
    """Keep the sender's word on where its record stands, and carry that to whatever relies on the record."""
    standing, latest = (
        event.standing,
        step.db.execute("SELECT max(rank) FROM corrections WHERE num = ?", (step.num,)).get,
    )
    successors = "".join(each.hex() for each in standing.successors)
    stated = (STATES.index(standing.state), standing.version, standing.basis, successors)
    step.insert("corrections", step.num, event.rank, step.seq, *stated, isinstance(event, RecordReceived))
    step.insert("signed", step.num, step.seq, event.member, event.content)
    risks.report(step.db, step.seq, step.num, standing, is_latest=latest is None or event.rank >= latest)
    risks.reconsider(step.db, step.seq, event.record)


def _add_to_inbox(step: Projection, member: bytes) -> None:
    """List the record in the member's inbox, unless an earlier arrival has done so."""
    sql = "SELECT 1 FROM changes JOIN inbox USING (seq) WHERE changes.num = ? AND member = ?"
    if not step.db.execute(sql, (step.num, member)).get:
        step.insert("inbox", member, step.seq, step.num)
