"""Reading the workspace."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field

from federation import clock
from federation.core.ids import cid
from federation.core.parts import Boundary, Facet
from federation.core.units import Verdict
from federation.service.sql import rows
from node.access.folder_policies import TOP
from node.chain import walks
from node.fields import AsOf, ById, Id, Input, Moment, Name, Output, Paging, Relation, Text, Word
from node.mail import inbox, tallies, threads
from node.mail.inbound import hold
from node.operations.context import Context
from node.operations.mail import attachments, progress
from node.operations.mail.attachments import ShownAttachment
from node.operations.registry import operation
from node.records import listing, served, vocabulary
from node.records.items import Dated, Facets, Item, Items, LifecycleName, Successor, TypeName
from node.records.reader import Reader
from node.records.record import Record
from node.reliance.references import Freshness, Ref
from node.store import events

LINKS_SHOWN = 200
STANCES_PER_WRITER = 20


class Show(AsOf):
    id: Text = Field(description="An id, or the start of one.")
    offset: int = Field(default=0, ge=0, description="Start the body at this character.")


_AT_THE_GATE = (
    "SELECT nullif(state, 'admitted') FROM placement_history WHERE id = :id AND head <= :at ORDER BY seq DESC LIMIT 1"
)


class ShownLink(Output):
    relation: str
    direction: Literal["out", "in"]
    id: Id
    title: str
    kind: str
    external: bool
    suspect: bool
    other_holder: bool
    freshness: Freshness
    at_risk: bool


class WorkClaim(Output):
    id: Id
    holder: str
    run: str | None
    until: Moment


class Stance(Output):
    id: Id
    by: str
    holder: str
    mode: str
    position: str
    version: str
    current: bool = Field(description="It is about the words that the record has now.")


class ShownReliance(Output):
    id: Id
    version: Id
    title: str
    external: bool
    freshness: Freshness


class Risk(Output):
    path: list[Successor] = Field(description="From what it relies on, to where the fault is.")
    cause: str = Field(
        description="revised, superseded, retracted, source_changed, withheld; or reported, by a sender."
    )


class Shown(Item, Dated):
    path: str | None = Field(description="Its folder's.")
    seen_by: list[str] = Field(description="The members who can see it today.")
    body: str
    facets: dict[str, Facet]
    ref: str
    origin: str | None
    to: list[str]
    reference: Ref
    creator: str | None = Field(description="Who its sender says made it, if that was someone else.")
    boundary: Boundary
    relies_on: list[ShownReliance]
    sources: list[str] = Field(description="References to the files, commits and URLs that it relies on.")
    risks: list[Risk]
    links: list[ShownLink]
    more_links: bool = Field(description="`list` with `linked_to` has them all.")
    stances: list[Stance]
    disputed: bool = Field(description="Some agree with this version, and some disagree.")
    claim: WorkClaim | None
    gate: str | None = Field(description="`halted`, `declined` or `dead_end`, if the window's gate keeps it out.")
    served: bool = Field(description="It is a decision that has answered a request, so it can only be superseded.")
    attachments: list[ShownAttachment]


class Filters(Input):
    type: TypeName | None = None
    kind: Word | None = None
    lifecycle: LifecycleName | None = None
    owner: Name | None = None
    folder: Text | None = Field(default=None, description="Its id or path, or / for the top.")
    facets: Facets = {}
    linked_to: Text | None = None
    relation: Relation | None = None
    at_risk: bool = False
    archived: bool = Field(default=False, description="Archived records too.")


class PagedFilters(Filters, Paging, AsOf):
    pass


class List(PagedFilters):
    among: Literal["records", "sent"] | None = Field(
        default=None, description="All but messages and remarks; or your own messages, one for each send."
    )


class Search(PagedFilters):
    text: Text = Field(description="Words, all of which must be there. Nothing is query syntax.")


class ReadInbox(Paging, AsOf):
    since: int = Field(default=0, ge=0, description="Only what came after this `head`.")


class Arrived(Item):
    thread: Id = Field(description="The first message of its thread.")
    verdict: Verdict
    expectation: tallies.State = Field(description="Where your answer to it stands.")


class Inbox(Dated):
    items: list[Arrived]
    next: str | None
    held: int
    owed: int
    awaited: int


@operation("show", "read")
def show(context: Context, request: Show) -> Shown:
    """One record, whole, with its links and warnings."""
    reader = context.reader(request.as_of)
    record = reader.find(request.id)
    said, links, stances = reader.said(record), reader.links(record, LINKS_SHOWN + 1), _stances(reader, record)
    positions = {each.position for each in stances if each.current}
    relied_on = {id_: version for relation, id_, version in reader.reliances(record) if relation == "relies_on"}
    reached = [link.other for link in reader.linked_from(record, ("relies_on",))]
    return Shown.of(
        record,
        **dated(reader),
        path=reader.path(record.folder) if record.folder else None,
        seen_by=reader.seen_by(record),
        body=said.body[request.offset :],
        facets=said.facets,
        ref=str(Ref.of(record.reference)),
        reference=Ref.of(record.reference),
        relies_on=[
            ShownReliance(
                id=each.id,
                version=relied_on[each.id],
                title=each.title,
                external=each.external,
                freshness=reader.freshness(each, relied_on[each.id]),
            )
            for each in reached
        ],
        sources=said.sources,
        gate=next((state for (state,) in reader.query(_AT_THE_GATE, id=record.id)), None),
        served=served.has_served(reader, record),
        risks=[Risk(path=list(each.path), cause=each.cause) for each in walks.explain(reader, record)],
        attachments=attachments.of_message(reader, record),
        origin=record.author_address if record.external else None,
        to=reader.audience(record),
        links=[
            ShownLink(
                relation=each.relation,
                direction="out" if each.outward else "in",
                **vars(each.other),
                freshness=each.other.freshness,
                at_risk=each.other.at_risk,
            )
            for each in links[:LINKS_SHOWN]
        ],
        more_links=len(links) > LINKS_SHOWN,
        stances=stances,
        disputed={"agree", "disagree"} <= positions,
        claim=None if request.as_of else next(iter(claims(reader, [record])), None),
    )


@operation("inbox", "read")
def read_inbox(context: Context, request: ReadInbox) -> Inbox:
    """What was admitted, the newest first; and how many messages are held for a person, owed and awaited."""
    reader = context.reader(request.as_of)
    page, cursor = request.cut(inbox.page(reader, request.since, request.before, request.limit + 1), lambda row: row[0])
    held = hold.count(context.db, context.caller.member.principal)
    me = context.caller.member.principal
    stands = ((each, *tallies.owed(reader, each, me)) for _, each in page)
    items = [
        Arrived.of(each, subject=each.title, thread=threads.root(reader, each), expectation=state, verdict=said.verdict)
        for each, state, _, said in stands
    ]
    owed, awaited = progress.count_open(today := context.reader(), "owed"), progress.count_open(today, "awaited")
    return Inbox(items=items, next=cursor, held=held, owed=owed, awaited=awaited, **dated(reader))


@operation("thread", "read")
def thread(context: Context, request: ById) -> Items:
    """A message, with those that reply to it, replace it or came before it, the oldest first."""
    found = threads.around(reader := context.reader(), reader.find(request.id))
    return Items(items=[Item.of(record) for record in found], next=None, **dated(reader))


@operation("search", "read")
def search(context: Context, request: Search) -> Items:
    """The records that have every word, the last written first. Held mail is not searched."""
    reader = context.reader(request.as_of)
    found = listing.search(reader, request.text, filter_of(reader, request), request.before, request.limit + 1)
    page, cursor = request.cut(found, lambda record: record.words)
    return Items(items=[Item.of(record) for record in page], next=cursor, **dated(reader))


@operation("list", "read")
def list_(context: Context, request: List) -> Items:
    """The records that meet every filter, the newest first."""
    reader = context.reader(request.as_of)
    found = listing.listing(
        reader, replace(filter_of(reader, request), among=request.among), request.before, request.limit + 1
    )
    page, cursor = request.cut(found, lambda record: record.num)
    return Items(items=[Item.of(record) for record in page], next=cursor, **dated(reader))


def dated(reader: Reader) -> dict[str, int]:
    return {"as_of": reader.at, "head": events.head(reader.db)}


def claims(reader: Reader, records: Sequence[Record]) -> list[WorkClaim]:
    """Those on the records that have not lapsed."""
    sql = "SELECT coalesce(agent, name), run, until FROM claims JOIN members ON principal = holder WHERE num = ?"
    return [
        WorkClaim(id=record.id, holder=holder, run=run, until=until)
        for record in records
        for holder, run, until in rows(reader.db, sql, (record.num,))
        if until > clock.now()
    ]


def _stances(reader: Reader, record: Record) -> list[Stance]:
    """The latest that each writer has recorded of each holder."""
    # Each writer has a share, and people come first, so that nobody can bury another's.
    ranked = (
        "SELECT num, row_number() OVER (PARTITION BY author, agent ORDER BY num DESC) AS place "
        "FROM anchors JOIN records USING (num) WHERE anchor = :num AND num <= :at"
    )
    where = (
        f"r.num IN (SELECT num FROM ({ranked}) WHERE place <= {STANCES_PER_WRITER}) AND v.kind = :kind "
        f"AND v.status = 'live' ORDER BY r.agent NOT NULL, r.num DESC LIMIT {LINKS_SHOWN}"
    )
    latest: dict[object, Stance] = {}
    for each in reader.select(where, num=record.num, kind=vocabulary.STANCE):
        facets = reader.said(each).facets
        about = {"id": each.id, "by": each.agent or each.author_name, "current": facets["words"] == cid(record.content)}
        stance = Stance.model_validate({**facets, **about})
        latest.setdefault((stance.by, stance.holder, facets["words"], str(facets.get("passage"))), stance)
    return list(latest.values())


def filter_of(reader: Reader, request: Filters) -> listing.Filter:
    folder = None
    if request.folder is not None:
        folder = TOP if request.folder.strip() == "/" else reader.find_folder(request.folder).num
    return listing.Filter(
        statuses=("live", "archived") if request.archived else ("live",),
        type=request.type,
        kind=request.kind,
        lifecycle=request.lifecycle,
        owner=request.owner,
        folder=folder,
        facets={name: value for name, value in request.facets.items() if value is not None},
        linked_to=reader.find(request.linked_to) if request.linked_to else None,
        relation=request.relation,
        at_risk=request.at_risk,
    )
