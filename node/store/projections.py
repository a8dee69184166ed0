"""From the events about records to tables.

Nothing else writes these, and this reads neither a clock nor a policy, so replay gives the same rows.
"""

from dataclasses import replace

import apsw

from federation.core.units import Message
from federation.service.sql import rows
from node.records import record_content
from node.records import record_events
from node.store import mail_projections
from node.reliance import risks
from node.records.record_content import Content
from node.records.record_events import RecordEvent
from node.records.projection import TOP
from node.records.projection import Step
from node.records.projection import Words
from node.records.vocabulary import FOLDER
from node.records.vocabulary import REFUSAL
from node.records.vocabulary import VERDICT

TABLES = {
    "records": "num",
    "revisions": "num, seq",
    "changes": "seq",
    "folders": "num",
    "readers": "num, member",
    "anchors": "anchor, num",
    "facets": "words, name, value",
    "suspects": "num",
    "audience": "num, place",
    "aliases": "alias",
    "attachments": "id, num",
    "inbox": "member, seq",
    "shelved": "num, member, added",
    "sends": "agent, seq",
    "requests": "num",
    "signed": "num, seq",
    "corrections": "num, rank, seq",
    "evidence": "num, party, rank, seq",
    "closures": "num, member, rank, seq",
    "claimed_links": "source, relation, target, added",
    "reliances": "source, relation, target, version",
    "sourced": "num",
    "risks": "num, via, cause, opened",
    "cleared": "num, cause",
    "claims": "num",
    "idempotency": "actor, agent, key",
}
"""Each projection but the full-text index, with its key."""


def project(db: apsw.Connection, seq: int, event: RecordEvent, said: Message | Content | None) -> None:
    """`said` is the event's content, if it has any."""
    step = Step.of(db, seq, event)
    match event, said:
        case record_events.MessageSent(), Message():
            mail_projections.sent(step, event, said)
        case record_events.MessageReceived(), Message():
            mail_projections.received(step, event, said)
        case record_events.RecordReceived(), Content():
            mail_projections.record_received(step, event, said)
        case record_events.Created(), Content():
            _created(step, event, said)
        case _ if step.is_first:
            raise ValueError("its content is not of its kind, or its record was never made")
        case record_events.Revised(), Content() | None:
            _revised(step, event, said)
        case _:
            _without_content(step, event)
    if event.key is not None:
        db.execute(
            "INSERT INTO idempotency VALUES (?, ?, ?, ?)", (event.cause.actor, event.cause.agent or "", event.key, seq)
        )


def _without_content(step: Step, event: RecordEvent) -> None:
    match event:
        case record_events.Erased():
            _erased(step)
        case record_events.Linked():
            _linked(step, event)
        case record_events.Claimed():
            _claimed(step, event)
        case record_events.Reaffirmed():
            step.rely(event.relies_on)
            risks.reaffirm(step.db, step.seq, step.num)
            step.note("reaffirmed")
        case record_events.SourceChanged():
            risks.mark(step.db, step.seq, step.num, risks.SOURCE, event.fault, "revised")
            step.note("put_at_risk")
        case record_events.Unchanged():
            step.note("unchanged")
        case record_events.MessageSuspected():
            step.insert("suspects", step.num, step.seq, event.entry)
            step.note("suspected")
        case record_events.Shared():
            mail_projections.shared(step, event)
        case record_events.Shelved():
            mail_projections.shelved(step, event)
        case record_events.CorrectionReceived():
            mail_projections.corrected(step, event)
        case record_events.EvidenceReceived():
            mail_projections.evidenced(step, event)
        case record_events.EvidenceSuspected():
            mail_projections.doubted(step, event)
        case record_events.ClosureReceived():
            mail_projections.closed(step, event)
        case _:
            raise ValueError("its content is not of its kind")


def _created(step: Step, event: record_events.Created, said: Content) -> None:
    db, cause, folder = step.db, event.cause, step.num_of(event.shape.folder)
    scope = step.num if event.shape.kind == FOLDER else folder or (None if event.readers else TOP)
    if anchor := step.num_of(event.anchor):
        scope = db.execute("SELECT scope FROM records WHERE num = ?", (anchor,)).get
        step.insert("anchors", anchor, step.num)
        db.execute("INSERT INTO readers SELECT ?, member FROM readers WHERE num = ?", (step.num, anchor))
    author = (cause.actor, None, cause.agent, False, cause.time, cause.time)
    step.insert("records", step.num, event.record, *author, scope, None, None, None)
    if event.shape.kind == FOLDER:
        step.insert("folders", step.num, event.record, folder or TOP)
    name = event.content
    step.revision(Words(name, name, name, step.seq, said.title, cause.agent, cause.time), event.shape)
    step.index(said, with_facets=not anchor)
    step.readers(event.readers or [])
    for link in event.links:
        step.link(link.relation, link.target)
    step.rely(event.relies_on)
    if event.shape.kind in (REFUSAL, VERDICT):  # its reason leaves
        mail_projections.spend(step, 1, None)
    step.note("created")


def _revised(step: Step, event: record_events.Revised, said: Content | None) -> None:
    (words, before), after = step.last(), event.shape
    if said and event.content:
        step.index(said)
        words = replace(words, content=event.content, words=step.seq, title=said.title, editor=event.cause.agent)
    # What was signed keeps the version that its sender knows, wherever it is put here.
    if step.db.execute("SELECT NOT external AND expect IS NULL FROM records WHERE num = ?", (step.num,)).get:
        words = step.next_version(words, after)
    is_substantial = said or (before.type, before.kind, before.lifecycle) != (after.type, after.kind, after.lifecycle)
    step.reshape(replace(words, basis=words.version) if is_substantial and not event.minor else words, after)
    if event.action in ("deleted", "handed_over"):
        step.db.execute("DELETE FROM claims WHERE num = ?", (step.num,))
    step.rely(event.relies_on)
    risks.reconsider(step.db, step.seq, event.record)
    step.note(event.action)


def _erased(step: Step) -> None:
    """It reaches back: no revision, as of any time, has content any more."""
    db = step.db
    indexed = rows(db, "SELECT DISTINCT words FROM revisions WHERE num = ?", (step.num,))
    db.executemany("DELETE FROM search WHERE rowid = ?", indexed)
    db.executemany("DELETE FROM facets WHERE words = ?", indexed)
    db.execute("UPDATE revisions SET title = ?, status = 'erased' WHERE num = ?", (record_content.ERASED.title, step.num))
    for table in ("claims", "attachments", "sourced"):
        db.execute(f"DELETE FROM {table} WHERE num = ?", (step.num,))
    risks.reconsider(db, step.seq, step.event.record)
    step.note("erased")


def _linked(step: Step, event: record_events.Linked) -> None:
    target = step.num_of(event.target)
    if event.version:
        step.rely([record_events.Reliance(target=event.target, version=event.version)])
    elif event.type == "record.linked":
        step.link(event.relation, event.target)
    else:
        step.unlink(event.relation, event.target)
    step.note(event.type.removeprefix("record."), event.relation, target)


def _claimed(step: Step, event: record_events.Claimed) -> None:
    step.db.execute("DELETE FROM claims WHERE num = ?", (step.num,))
    if event.until is not None:
        step.insert("claims", step.num, event.cause.actor, event.cause.agent, event.cause.run, event.until)
    step.note("released" if event.until is None else "claimed")
