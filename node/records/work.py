"""Sharing out work: taking claims, the runs that writes belong to, and handing tasks to a successor."""

import secrets

from pydantic import Field

from federation.core import limits
from federation.core.errors import TidingsError
from node.access import desks, members
from node.errors import NodeCode, denied, invalid, not_found
from node.fields import Input, Name, Page, RunKey, Title, moment
from node.records import listing
from node.records.call_context import CallContext
from node.records.claims import ASSIGNED, LONGEST, WorkClaim, standing_claims
from node.records.editing import default_folder
from node.records.items import Item, OfRecord, Write, Written
from node.records.reader import Reader
from node.records.record import Record
from node.records.record_content import Content
from node.records.record_events import Claimed
from node.records.vocabulary import RUN
from node.records.writer import Writer


class Take(OfRecord):
    seconds: int = Field(default=900, ge=1, le=LONGEST, description="It lapses then, unless it is claimed again.")
    take: bool = Field(default=False, description="Take it from whoever holds it.")


class Assign(OfRecord):
    to: Name = Field(description="A member or an agent who acts for the address that it came to.")
    take: bool = Field(default=False, description="Take it from whoever holds it.")


class Taken(Written):
    claim: WorkClaim | None
    others: list[WorkClaim] = Field(description="Others' claims on the records that this one depends on.")


class StartRun(Input):
    intent: Title
    run: RunKey | None = Field(default=None, description="The key from `bootstrap`. By default, a new one.")
    parent: RunKey | None = Field(default=None, description="The key of the run that this is part of.")


class Started(Written):
    run: str


class Succeed(Write):
    holder: Name
    successor: Name


def take(context: CallContext, request: Take) -> Taken:
    with context.writer(request) as writer:
        reader, me = writer.reader, context.caller.name
        record = reader.find(request.id)
        writer.require(record, "view" if _desks_of(reader, record) else "edit")
        if not (written := writer.earlier()):
            held = _require_free(reader, record, [me], take=request.take)
            is_assigned = held and held.holder == me and held.until is None
            written = (
                writer.unchanged(record) if is_assigned else writer.claim(record, writer.origin.time + request.seconds)
            )
        needed = [link.other for link in reader.linked_from(record, ("depends_on",))]
        needed += reader.linked_to(record, "blocks", "1")
        others = [each for each in standing_claims(reader, needed) if each.holder != me]
        return Taken(**vars(written), claim=next(iter(standing_claims(reader, [record])), None), others=others)


def assign(context: CallContext, request: Assign) -> Taken:
    with context.writer(request) as writer:
        reader, db = writer.reader, writer.db
        writer.require(record := reader.find(request.id), "view")
        if not (written := writer.earlier()):
            if not (its := _desks_of(reader, record)):
                raise invalid("Only the mail of an address that you act for is assigned. A task has an owner instead.")
            member, is_agent = members.find_named(db, request.to)
            agent = request.to if is_agent else None
            can_see = members.by_principal(db, member).name in reader.seen_by(record)
            if not can_see or not any(desks.acts_for(db, each, member, agent, writer.origin.time) for each in its):
                raise invalid(f"{request.to} does not act for that address. See `tidings desk list`.")
            _require_free(reader, record, [context.caller.name, request.to], take=request.take)
            event = Claimed(**writer.common(record.id), until=ASSIGNED, holder=member, holder_agent=agent)
            written = writer.result(record, event.write(db))
        return Taken(**vars(written), claim=next(iter(standing_claims(reader, [record])), None), others=[])


def _desks_of(reader: Reader, record: Record) -> list[bytes]:
    """List those of the caller's mailboxes that have this mail, and for which anyone acts."""
    if not (record.external or record.type == "Message"):
        return []
    parties = {record.author, *reader.recipients(record)}
    return [each for each in reader.access.mailboxes if each in parties and desks.is_desk(reader.db, each)]


def _require_free(reader: Reader, record: Record, allowed: list[str], *, take: bool) -> WorkClaim | None:
    """Return the claim that stands, if it is by one of those or is to be taken from its holder."""
    held = next(iter(standing_claims(reader, [record])), None)
    if held and held.holder not in allowed and not take:
        how = f"holds it until {moment(held.until)}" if held.until else "is assigned it"
        raise TidingsError(NodeCode.ALREADY_CLAIMED, f"{held.holder} {how}. To take it, add --take.")
    return held


def new_run_key() -> str:
    return f"run-{secrets.token_hex(6)}"


def run_record(reader: Reader, key: str) -> Record | None:
    made_in_it = "SELECT num FROM changes WHERE actor = :member AND run = :run AND action = 'created'"
    where = f"r.num IN ({made_in_it}) AND v.kind = '{RUN}' LIMIT 1"
    return reader.first(where, member=reader.access.caller.member.principal, run=key)


def key_of(reader: Reader, run: Record) -> str:
    return str(reader.db.execute("SELECT run FROM changes WHERE seq = ?", (run.num,)).get)


def start_run(context: CallContext, request: StartRun) -> Started:
    key = request.run or new_run_key()
    with context.writer(Write(run=key)) as writer:
        reader = writer.reader
        if started := run_record(reader, key):
            if started.title != request.intent:
                raise TidingsError(NodeCode.KEY_CONFLICT, "That run has another intent. Start one with it as `parent`.")
            return Started(**vars(writer.unchanged(started)), run=key)
        parent = run_record(reader, request.parent) if request.parent else None
        if request.parent and parent is None:
            raise not_found(f"No run of yours has the key {request.parent}.")
        scratch = reader.access.scratch
        folder = writer.place(reader.by_id(scratch) if scratch else default_folder(writer))
        links = [("part_of", parent)] if parent else []
        written = writer.create(Content(title=request.intent), writer.shape(RUN, folder=folder), links)
    return Started(**vars(written), run=key)


def hand_over(context: CallContext, request: Succeed) -> Page[Item]:
    db = context.db
    with context.writer(request) as writer:
        holder, successor = (members.named(db, name) for name in (request.holder, request.successor))
        if holder is None or successor is None or not members.is_present(db, successor[0]):
            raise not_found("Both must be members or agents. See `tidings member list`.")
        if context.caller.grant and holder[0] != context.caller.member.principal:
            raise denied("You can hand over your own work and your agents'. Anyone else's is for the home's owner.")
        tasks = pass_on(writer, request.holder, request.successor, only_editable=context.caller.grant is not None)
        return Page(items=[Item.of(seen) for each in tasks if (seen := writer.reader.by_id(each.id))])


def unfinished(reader: Reader, name: str) -> list[Record]:
    """List a member's or an agent's unfinished tasks, whoever can see them."""
    theirs = listing.Filter(("live", "archived"), owner=name, unfinished=True)
    return sorted(
        listing.listing(reader.unrestricted(), theirs, limits.INTEGER, limits.INTEGER), key=lambda each: each.id
    )


def pass_on(writer: Writer, holder: str, successor: str, *, only_editable: bool = False) -> list[Record]:
    """Make the holder's unfinished tasks the successor's, end the holder's claims, and return the tasks."""
    db, reader, tasks = writer.db, writer.reader, unfinished(writer.reader, holder)
    if only_editable:
        tasks = [each for each in tasks if reader.by_id(each.id) and reader.level(each) != "view"]
    for task in tasks:
        Writer(reader, writer.origin, writer.reason).revise(task, "handed_over", owner=successor)
    member, is_agent = members.named(db, holder) or (b"", False)
    sql = "SELECT id FROM claims JOIN records USING (num) WHERE holder = ? AND claims.agent IS ?"
    for (id_,) in db.rows(sql, (member, holder if is_agent else None)):
        Claimed(cause=writer.origin, record=id_).write(db)
    return tasks
