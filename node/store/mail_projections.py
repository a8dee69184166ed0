"""From the events about what was sent and received to tables.

What a sender can say again in other words has a `rank`. Every such statement is kept and the highest stands, so the
order of their arrival makes no difference.
"""

import json

from federation.core.ids import record_id
from federation.core.parts import STATES, Standing
from federation.core.units import Message
from federation.service.sql import rows
from node.records import record_content
from node.records import record_events
from node.reliance import risks
from node.records.record_content import Content
from node.records.record_events import Admitted
from node.records.record_events import MessageReceived
from node.records.record_events import MessageSent
from node.records.record_events import RecordReceived
from node.records.record_events import Reliance
from node.records.record_events import Shape
from node.records.projection import Step
from node.records.projection import Words

_MESSAGE = Shape.model_construct(type="Message", kind="message")
_LASTING = ("supersedes", "relies_on")


def sent(step: Step, event: MessageSent, message: Message) -> None:
    _message(step, event, message, event.address, event.cause.time)
    step.readers([message.author, *event.members, *event.readers])
    step.rely(event.encloses, "encloses")
    for member in event.members:
        step.insert("inbox", member, step.seq, step.num)
    if event.need:
        step.insert("requests", step.num, step.num_of(event.lead) or step.num, event.need, json.dumps(event.judges))
    spend(step, len(message.audience), event.approval)
    step.note("sent")


def shared(step: Step, event: record_events.Shared) -> None:
    place = step.db.execute("SELECT count(*) FROM audience WHERE num = ?", (step.num,)).get
    step.insert("audience", step.num, place, event.to.address, event.to.principal, step.seq, event.version)
    if event.alias:
        step.insert("aliases", event.alias, event.record)
    if event.member:
        step.readers([event.member] * event.widens)
        if not event.enclosed:
            _announce(step, event.member)
    if not event.enclosed:
        spend(step, 1, event.approval)
    step.note("shared")


def received(step: Step, event: MessageReceived, message: Message) -> None:
    if step.is_first:  # a message is stored once, however many members receive it
        _message(step, event, message, event.origin, event.arrived or event.cause.time)
        enclosed = (
            Reliance(target=record_id(message.author, each.salt), version=each.version) for each in message.shares or ()
        )
        step.rely(enclosed, "encloses")
    else:
        words, shape = step.last()
        if (placed := _placed(shape, event, is_new_to_them=True)) != shape:
            step.reshape(words, placed)
    step.readers([event.member, *event.readers])
    step.insert("inbox", event.member, step.seq, step.num)
    step.note("received")


def record_received(step: Step, event: RecordReceived, said: Content) -> None:
    db, standing = step.db, event.standing
    words = Words(standing.version, standing.basis, event.content, step.seq, said.title, event.editor, event.revised)
    held = db.execute("SELECT max(rank) FROM corrections WHERE num = ? AND has_content", (step.num,)).get
    is_newest = held is None or event.rank > held
    if step.is_first:
        folder, arrived = step.num_of(event.folder), event.arrived or event.cause.time
        author = (event.author, event.origin, event.agent, True, event.written, arrived)
        step.insert("records", step.num, event.record, *author, folder, None, event.chain, event.creator)
        step.revision(words, event.shape.model_copy(update={"folder": event.folder}))
    else:
        before, shape = step.last()
        is_new = not db.execute("SELECT 1 FROM signed WHERE num = ? AND member = ?", (step.num, event.member)).get
        ours = _placed(shape, event, is_new_to_them=is_new)
        if is_newest:
            step.reshape(words, event.shape.model_copy(update={"folder": ours.folder, "status": ours.status}))
        elif ours != shape:
            step.reshape(before, ours)
    if is_newest:
        step.index(said)
        _drop_links(step, event)
    for link in event.links:
        if is_newest or link.relation in _LASTING:
            step.link(link.relation, link.target)
    step.readers([event.member, *event.readers])
    if not event.enclosed:
        _announce(step, event.member)
    _stand(step, event, standing, has_content=True)
    step.rely(event.relies_on)
    step.note("received")


def corrected(step: Step, event: record_events.CorrectionReceived) -> None:
    _stand(step, event, event.standing, has_content=False)
    step.note("corrected")


def evidenced(step: Step, event: record_events.EvidenceReceived) -> None:
    step.insert(
        "evidence",
        step.num,
        event.author,
        event.rank,
        step.seq,
        event.state,
        event.reference and event.reference.record,
        None,
    )
    step.insert("signed", step.num, step.seq, event.member, event.content)
    step.note("answered")


def closed(step: Step, event: record_events.ClosureReceived) -> None:
    step.insert("closures", step.num, event.member, event.rank, step.seq, None)
    step.insert("signed", step.num, step.seq, event.member, event.content)
    step.note("judged" if event.verdict != "unverified" else "reopened" if event.needed else "closed")


def doubted(step: Step, event: record_events.EvidenceSuspected) -> None:
    sql = "UPDATE evidence SET doubted = ? WHERE num = ? AND party = ? AND seq >= ? AND doubted IS NULL"
    step.db.execute(sql, (step.seq, step.num, event.party, event.start))
    sql = (
        "UPDATE closures SET doubted = ? WHERE num = (SELECT num FROM records WHERE num = ? AND author = ?) "
        "AND seq >= ? AND doubted IS NULL"
    )
    step.db.execute(sql, (step.seq, step.num, event.party, event.start))
    step.note("doubted")


def shelved(step: Step, event: record_events.Shelved) -> None:
    values = (step.num, event.cause.actor, step.seq)
    if event.type == "message.shelved":
        step.insert("shelved", *values, None)
    else:
        step.db.execute("UPDATE shelved SET removed = ?3 WHERE (num, member, removed) IS (?1, ?2, NULL)", values)
    step.note(event.type.removeprefix("message."))


def _message(
    step: Step, event: MessageSent | MessageReceived, message: Message, address: str | None, arrived: int
) -> None:
    chain = (message.chain or 1) if message.agent else 0
    author = (message.author, address, message.agent, isinstance(event, MessageReceived), message.time, arrived)
    step.insert("records", step.num, event.record, *author, step.num_of(event.folder), message.expect, chain, None)
    words = Words(event.content, event.content, event.content, step.seq, message.subject, message.agent, message.time)
    step.revision(words, _MESSAGE.model_copy(update={"folder": event.folder}) if event.folder else _MESSAGE)
    step.index(record_content.of_message(message))
    for place, party in enumerate(message.audience):
        step.insert("audience", step.num, place, party.address, party.principal, step.seq, None)
    for attachment in message.attachments or ():
        step.insert("attachments", attachment.id(message.author), step.num)
    for relation, target in (("reply_to", message.reply_to), ("supersedes", message.supersedes)):
        if target is not None:
            step.link(relation, target)
    step.rely(event.relies_on)


def _placed(shape: Shape, event: Admitted, *, is_new_to_them: bool) -> Shape:
    """Another member's having put it away must not hide it from this one."""
    return shape.model_copy(
        update={"folder": shape.folder or event.folder, "status": "live" if is_new_to_them else shape.status}
    )


def _stand(
    step: Step, event: RecordReceived | record_events.CorrectionReceived, standing: Standing, *, has_content: bool
) -> None:
    latest = step.db.execute("SELECT max(rank) FROM corrections WHERE num = ?", (step.num,)).get
    successors = "".join(each.hex() for each in standing.successors)
    stated = (STATES.index(standing.state), standing.version, standing.basis, successors, has_content)
    step.insert("corrections", step.num, event.rank, step.seq, *stated)
    step.insert("signed", step.num, step.seq, event.member, event.content)
    risks.report(step.db, step.seq, step.num, standing, is_latest=latest is None or event.rank >= latest)
    risks.reconsider(step.db, step.seq, event.record)


def _drop_links(step: Step, event: RecordReceived) -> None:
    """Those that only an earlier revision had."""
    kept = {(link.relation, link.target) for link in event.links}
    for relation, target in rows(
        step.db, "SELECT relation, target FROM claimed_links WHERE source = ? AND removed IS NULL", (step.num,)
    ):
        if relation not in _LASTING and (relation, target) not in kept:
            step.unlink(relation, target)


def _announce(step: Step, member: bytes) -> None:
    """A record has one place in an inbox: that of its first arrival."""
    if not step.db.execute(
        "SELECT 1 FROM changes JOIN inbox USING (seq) WHERE changes.num = ? AND member = ?", (step.num, member)
    ).get:
        step.insert("inbox", member, step.seq, step.num)


def spend(step: Step, recipients: int, approval: bytes | None) -> None:
    if (cause := step.event.cause).agent:
        step.insert("sends", cause.agent, step.seq, cause.grant, cause.time, recipients, approval is not None)
