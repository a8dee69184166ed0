"""What changed: in one record, between two of its revisions, or in the whole workspace."""

from typing import Annotated, Any

from pydantic import Field

from federation.core.ids import cid
from node.errors import invalid, not_found, sealed
from node.fields import AsOf, Id, Input, Moment, Output, Paging, Text
from node.mail.inbound import rule_files
from node.operations.context import Context
from node.operations.records.reading import dated
from node.operations.registry import operation
from node.records import comparing, timeline
from node.records.items import Dated, Item
from node.records.reader import Reader
from node.records.record import Record
from node.store import events
from node.store.short_ids import id_range


class History(Paging, AsOf):
    id: Text


class Since(Input):
    since: int = Field(default=0, ge=0, lt=2**53, description="A `head` or `seq` from an earlier result.")
    limit: int = Field(default=50, ge=1, le=1_000_000)
    after: Annotated[str, Field(pattern=r"^[0-9]{1,15}\.[0-9]{1,15}$")] | None = Field(
        default=None, description="A page's `next`."
    )


class Compare(Input):
    id: Text
    start: Text | None = Field(
        default=None, description="A version or a sequence number. By default, the one before `end`."
    )
    end: Text | None = Field(default=None, description="The same. By default, the present one.")


class Changed(Item):
    """Its version, title and lifecycle are as the change left them. Its warnings are of the read's own moment."""

    seq: int
    action: str
    actor: str
    by_agent: str | None
    run: str | None
    channel: str
    at: Moment
    reason: str | None
    relation: str | None
    target: Id | None
    rule: str | None = Field(description="What admitted it to your mailbox.")


class Changes(Dated):
    items: list[Changed]
    next: str | None


class Difference(Output):
    id: Id
    external: bool
    start: Id
    end: Id
    fields: dict[str, tuple[Any, Any]]
    body: str = Field(description="A unified diff.")


@operation("history", "read")
def history(context: Context, request: History) -> Changes:
    """Every change to one record, the newest first: who made it, how and why."""
    reader = context.reader(request.as_of)
    where = "c.num = :num AND c.seq < :before ORDER BY c.seq DESC LIMIT :limit"
    found = timeline.happenings(
        reader, where, num=reader.find(request.id).num, before=request.before, limit=request.limit + 1
    )
    page, cursor = request.cut(found, lambda each: each.seq)
    return Changes(items=[changed(reader, each) for each in page], next=cursor, **dated(reader))


@operation("changes", "read")
def changes(context: Context, request: Since) -> Changes:
    """What has changed since a sequence number, the oldest first. All its pages end at the first one's `as_of`."""
    start, end = map(int, request.after.split(".")) if request.after else (request.since, events.head(context.db))
    if start > end:
        raise invalid(f"since: the workspace is only at {end}.")
    reader = context.reader(("seq", end))
    found = timeline.happenings(
        reader, "c.seq > :start ORDER BY c.seq LIMIT :limit", start=start, limit=request.limit + 1
    )
    cursor = f"{found[request.limit - 1].seq}.{end}" if len(found) > request.limit else None
    return Changes(items=[changed(reader, each) for each in found[: request.limit]], next=cursor, **dated(reader))


@operation("diff", "read")
def diff(context: Context, request: Compare) -> Difference:
    """How two revisions of a record differ."""
    reader = context.reader()
    if (record := reader.find(request.id)).status == "erased":
        raise sealed("It was erased, so it has no revisions to compare.")
    after = _revision(reader, record, request.end) if request.end else record
    before = (
        _revision(reader, record, request.start)
        if request.start
        else reader.as_of(after.seq - 1).by_num(record.num) or after
    )
    fields = comparing.fields(reader, before, after)
    old, new = fields.pop("body", ("", ""))
    shown = {name: (_plain(pair[0]), _plain(pair[1])) for name, pair in fields.items()}
    return Difference(
        id=record.id,
        external=record.external,
        start=before.version,
        end=after.version,
        fields=shown,
        body=comparing.lines(str(old), str(new)),
    )


def changed(reader: Reader, happening: timeline.Happening) -> Changed:
    fields = {name: value for name, value in vars(happening).items() if name not in ("record", "agent", "time")}
    rule = rule_files.describe(reader, happening.seq) if happening.action == "received" else None
    return Changed.of(happening.record, **fields, rule=rule, by_agent=happening.agent, at=happening.time)


def _revision(reader: Reader, record: Record, which: str) -> Record:
    if which.isascii() and which.isdigit() and len(which) < 16:
        found = [int(which)]
    else:
        found = timeline.seq_of_version(reader, record, *(id_range(which)))
    if len(found) != 1 or (revision := reader.as_of(found[0]).by_num(record.num)) is None:
        raise not_found(f"{which[:80]!r} is not one revision of that record. See `tidings history`.")
    return revision


def _plain(value: object) -> object:
    return cid(value) if isinstance(value, bytes) else value
