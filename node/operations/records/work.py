"""Sharing out work: claims, runs, and succession."""

import secrets

from pydantic import Field

from federation.core.errors import TidingsError
from federation.service.sql import rows
from node.access import members
from node.errors import NodeCode, denied, not_found
from node.fields import Input, Name, Output, RunKey, Title
from node.operations.context import Context
from node.operations.records.reading import WorkClaim, claims
from node.operations.records.timeline import Changed, changed
from node.operations.records.writing import default_folder
from node.operations.registry import operation
from node.records import timeline
from node.records.items import Item, OfRecord, Write, Written
from node.records.reader import Reader
from node.records.record import Record, Shape
from node.records.record_content import Content
from node.records.record_events import Claimed, Revised
from node.records.vocabulary import RUN, UNFINISHED
from node.store import contents

_RUN_CHANGES = 50


class Take(OfRecord):
    seconds: int = Field(default=900, ge=1, le=7 * 86_400, description="It lapses then, unless it is claimed again.")
    take: bool = Field(default=False, description="Take it from whoever holds it.")


class Release(OfRecord):
    pass


class Taken(Written):
    claim: WorkClaim | None
    others: list[WorkClaim] = Field(description="Others' claims on the records that this one depends on.")


class StartRun(Input):
    intent: Title
    run: RunKey | None = Field(default=None, description="The key from `bootstrap`. By default, a new one.")
    parent: RunKey | None = None


class Started(Written):
    run: str


class ByRun(Input):
    run: RunKey


class Run(Output):
    run: str
    intent: str | None
    parent: str | None
    changes: list[Changed] = Field(description="The last that were made in it, the newest first.")
    more: bool
    claims: list[WorkClaim]


class Succeed(Write):
    holder: Name
    successor: Name


class Succeeded(Output):
    items: list[Item] = Field(description="Those of the tasks that you can see.")
    next: None = None


@operation("claim", "write")
def claim(context: Context, request: Take) -> Taken:
    """Say that you are working on a record, or renew that. It is advice to others, and stops no edit."""
    with context.writer(request) as writer:
        reader, me = writer.reader, context.caller.name
        writer.require(record := reader.find(request.id))
        if not (outcome := writer.earlier()):
            for held in claims(reader, [record]):
                if held.holder != me and not request.take:
                    until = held.model_dump(mode="json")["until"]
                    raise TidingsError(
                        NodeCode.ALREADY_CLAIMED, f"{held.holder} holds it until {until}. To take it, add --take."
                    )
            outcome = writer.claim(record, writer.origin.time + request.seconds)
        needed = [link.other for link in reader.linked_from(record, ("depends_on",))]
        needed += reader.linked_to(record, "blocks", "1")
        others = [each for each in claims(reader, needed) if each.holder != me]
        return Taken(**vars(outcome), claim=next(iter(claims(reader, [record])), None), others=others)


@operation("release", "write")
def release(context: Context, request: Release) -> Written:
    """Give up your claim on a record."""
    with context.writer(request) as writer:
        record = writer.reader.find(request.id)
        if earlier := writer.earlier():
            return earlier
        if [each.holder for each in claims(writer.reader, [record])] != [context.caller.name]:
            raise not_found("You hold no claim on that record.")
        return writer.claim(record, None)


@operation("run_start", "write")
def run_start(context: Context, request: StartRun) -> Started:
    """Give a run its intent. Writes that carry its key belong to it, and any client can resume it."""
    key = request.run or new_run_key()
    with context.writer(Write(run=key)) as writer:
        reader = writer.reader
        if started := run_record(reader, key):
            if started.title != request.intent:
                raise TidingsError(NodeCode.KEY_CONFLICT, "That run has another intent. Start one with it as `parent`.")
            return Started(id=started.id, version=started.version, before=reader.at, seq=reader.at, run=key)
        parent = run_record(reader, request.parent) if request.parent else None
        if request.parent and parent is None:
            raise not_found(f"No run of yours has the key {request.parent}.")
        scratch = reader.access.scratch
        folder = writer.place(reader.by_id(scratch) if scratch else default_folder(writer))
        shape = Shape(type="Program", kind=RUN, owner=context.caller.name, folder=folder)
        outcome = writer.create(Content(title=request.intent), shape, [("part_of", parent)] if parent else [])
    return Started(**vars(outcome), run=key)


@operation("run_show", "read")
def run_show(context: Context, request: ByRun) -> Run:
    """What a run of yours is for, what was done in it, and what it still claims: all that is needed to resume it."""
    return described(context.reader(), request.run, _RUN_CHANGES)


@operation("succeed", "person-only")
def succeed(context: Context, request: Succeed) -> Succeeded:
    """Hand a member's or an agent's unfinished tasks to a successor, and end their claims. No access goes with them."""
    db = context.db
    with context.writer(request) as writer:
        holder, successor = (members.named(db, name) for name in (request.holder, request.successor))
        if holder is None or successor is None or successor[0] not in [each.principal for each in members.present(db)]:
            raise not_found("Both must be members or agents. See `tidings member list`.")
        if context.caller.grant and holder[0] != context.caller.member.principal:
            raise denied("You can hand over your own work and your agents'. Anyone else's is for the home's owner.")
        tasks = rows(
            db,
            "SELECT records.id, type, kind, lifecycle, folders.id, status, boundary FROM revisions AS v "
            "JOIN records USING (num) LEFT JOIN folders ON folders.num = v.folder "
            "WHERE owner = ? AND status IN ('live', 'archived') "
            f"AND lifecycle IN {UNFINISHED} AND seq = (SELECT max(seq) FROM revisions WHERE num = v.num) ORDER BY 1",
            (request.holder,),
        )
        if context.caller.grant:
            seen = (writer.reader.by_id(row[0]) for row in tasks)
            tasks = [row for row, task in zip(tasks, seen, strict=True) if task and writer.reader.level(task) != "view"]
        for id_, type_, kind, lifecycle, folder, status, boundary in tasks:
            shape = Shape(
                type=type_,
                kind=kind,
                lifecycle=lifecycle,
                owner=request.successor,
                folder=folder,
                status=status,
                boundary=boundary,
            )
            note = contents.put_note(db, request.reason)
            Revised(cause=writer.origin, record=id_, note=note, action="handed_over", shape=shape).write(db)
        sql = "SELECT id FROM claims JOIN records USING (num) WHERE holder = ? AND claims.agent IS ?"
        for (id_,) in rows(db, sql, (holder[0], request.holder if holder[1] else None)):
            Claimed(cause=writer.origin, record=id_).write(db)
        return Succeeded(items=[Item.of(task) for row in tasks if (task := writer.reader.by_id(row[0]))])


def new_run_key() -> str:
    return f"run-{secrets.token_hex(6)}"


def run_record(reader: Reader, key: str) -> Record | None:
    made_in_it = "SELECT num FROM changes WHERE actor = :member AND run = :run AND action = 'created'"
    where = f"r.num IN ({made_in_it}) AND v.kind = '{RUN}' LIMIT 1"
    return next(iter(reader.select(where, member=reader.access.caller.member.principal, run=key)), None)


def key_of(reader: Reader, run: Record) -> str:
    return str(reader.db.execute("SELECT run FROM changes WHERE seq = ?", (run.num,)).get)


def described(reader: Reader, key: str, limit: int) -> Run:
    record, whose = run_record(reader, key), {"member": reader.access.caller.member.principal, "run": key}
    parents = (
        [link.other for link in reader.linked_from(record, ("part_of",)) if link.other.kind == RUN] if record else []
    )
    where = "c.actor = :member AND c.run = :run ORDER BY c.seq DESC LIMIT :limit"
    found = timeline.happenings(reader, where, limit=limit + 1, **whose)
    claimed = reader.select("r.num IN (SELECT num FROM claims WHERE holder = :member AND run = :run) LIMIT 50", **whose)
    return Run(
        run=key,
        intent=record.title if record else None,
        parent=key_of(reader, parents[0]) if parents else None,
        changes=[changed(reader, each) for each in found[:limit]],
        more=len(found) > limit,
        claims=claims(reader, claimed),
    )
