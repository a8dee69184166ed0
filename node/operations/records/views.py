"""Views: records whose body names queries and a layout. One is shown with its viewer's rights, and runs no code."""

import tomllib
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import Field, ValidationError, model_validator

from federation.core.errors import TidingsError
from federation.core.ids import cid, cid_range
from federation.core.parts import Facet
from federation.core.wire import first_fault
from node.errors import NodeCode, invalid
from node.fields import AsOf, Id, Input, Output, Text, Tidied, Title, Word
from node.operations.context import Context
from node.operations.records import reading, writing
from node.operations.records.writing import Made
from node.operations.registry import operation
from node.records import listing, timeline
from node.records.items import Dated, Item, Write
from node.records.projection import facet_texts
from node.records.reader import Reader
from node.records.record import Record, Shape
from node.records.record_content import Content
from node.records.vocabulary import FROZEN_VIEW, VIEW, Lifecycle
from node.reliance.references import RECORD, Ref

ROWS = 100
QUERIES = 10
_FIELDS = ("kind", "type", "lifecycle", "owner", "from")


class Typed(Input):
    @model_validator(mode="before")
    @classmethod
    def _any_case(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        if len(tidy := {str(key).strip().lower().replace("-", "_"): each for key, each in fields.items()}) < len(
            fields
        ):
            raise ValueError("a key is given twice")
        return tidy


class Query(Typed, reading.Filters):
    name: Title | None = None
    text: Text | None = Field(default=None, description="Words to search for.")
    limit: int = Field(default=ROWS, ge=1, le=ROWS)


class Layout(Typed):
    layout: Annotated[Literal["list", "table", "board"], Tidied] = "list"
    columns: Annotated[list[Word], Field(max_length=12)] = Field(
        default=[], description=f"Of a table: facets, or any of {', '.join(_FIELDS)}."
    )
    group_by: Word = Field(default="lifecycle", description="Of a board: a facet, or one of the same.")


L = TypeVar("L", bound=Layout)


class Definition(Layout):
    query: Annotated[list[Query], Field(min_length=1, max_length=QUERIES)]


class FrozenSection(Typed):
    name: Title | None = None
    more: bool = False
    refs: Annotated[list[Text], Field(max_length=ROWS)] = []


class Frozen(Layout):
    section: Annotated[list[FrozenSection], Field(max_length=QUERIES)] = []


class NewView(Write, Definition):
    title: Title
    folder: Text | None = Field(default=None, description="Where the view itself goes.")


class ShowView(AsOf):
    id: Text


class Freeze(Write, ShowView):
    title: Title | None = None
    folder: Text | None = Field(default=None, description="Whoever sees it sees every id in it. By default, only you.")


class ViewRow(Item):
    ref: str
    values: dict[str, Facet | None] = Field(description="For each column, and for what a board is grouped by.")
    changed: bool = Field(description="In a frozen view: the record has another version now.")


class Group(Output):
    name: str | None
    ids: list[Id]


class ViewSection(Output):
    name: str | None
    items: list[ViewRow]
    groups: list[Group] = Field(description="A board's columns.")
    more: bool


class Rendered(Item, Dated):
    frozen: bool
    layout: Literal["list", "table", "board"]
    columns: list[str]
    group_by: str
    sections: list[ViewSection]


@operation("view_new", "write")
def view_new(context: Context, request: NewView) -> Made:
    """Make a view. Its body is this definition as TOML, which `edit` can change."""
    reader, definition = (
        context.reader(),
        request.model_dump(include=set(Definition.model_fields), exclude_defaults=True),
    )
    for query, fields in zip(request.query, definition["query"], strict=True):
        wanted = reading.filter_of(reader, query)
        if wanted.folder and (folder := reader.by_num(wanted.folder)):  # by id, so that it may be renamed
            fields["folder"] = cid(folder.id)
        if query.facets:
            fields["facets"] = dict(wanted.facets)
    how = request.model_dump(include=set(Write.model_fields))
    body = _toml({"layout": request.layout} | definition)
    return writing.new(context, writing.New(kind=VIEW, title=request.title, body=body, folder=request.folder, **how))


@operation("view_show", "read")
def view_show(context: Context, request: ShowView) -> Rendered:
    """What a view shows you; or what a frozen view showed, with today's warnings."""
    return _rendered(reader := context.reader(request.as_of), reader.find(request.id))


@operation("view_freeze", "write")
def view_freeze(context: Context, request: Freeze) -> Made:
    """Make a sealed record with the strong references of exactly what a view shows you, now or `as_of`."""
    with context.writer(request) as writer:
        if earlier := writer.earlier():
            return writing.made(context, earlier)
        view = (reader := context.reader(request.as_of)).find(request.id)
        if (shown := _rendered(reader, view)).frozen:
            raise invalid("That view is frozen already.")
        sections = [
            FrozenSection(name=each.name, more=each.more, refs=[row.ref for row in each.items]).model_dump(
                exclude_none=True
            )
            for each in shown.sections
        ]
        body = _toml(shown.model_dump(include=set(Layout.model_fields)) | {"section": sections})
        folder = writer.place(reader.find_folder(request.folder)) if request.folder else reader.access.scratch
        return writing.made(
            context,
            writer.create(
                Content(title=request.title or view.title, body=body),
                Shape(type="Document", kind=FROZEN_VIEW, owner=context.caller.name, folder=folder),
                [("derived_from", view)],
                readers=None if folder else [writer.origin.actor],
            ),
        )


def _rendered(reader: Reader, view: Record) -> Rendered:
    if view.kind not in (VIEW, FROZEN_VIEW) or view.status == "erased":
        raise invalid("That is not a view. See `tidings view list`.")
    layout: Layout
    if view.kind == VIEW:
        layout = definition = _parsed(Definition, reader.said(view).body)
        sections = [_found(reader, definition, query) for query in definition.query]
    else:
        layout = frozen = _parsed(Frozen, reader.said(view).body)
        sections = [_section(layout, each.name, _as_held(reader, layout, each), each.more) for each in frozen.section]
    shape = {"layout": layout.layout, "columns": _columns(layout), "group_by": layout.group_by}
    return Rendered.of(view, frozen=view.kind == FROZEN_VIEW, sections=sections, **shape, **reading.dated(reader))


def _found(reader: Reader, layout: Layout, query: Query) -> ViewSection:
    try:
        wanted, before = reading.filter_of(reader, query), reader.at + 1
    except TidingsError as error:
        if error.code != NodeCode.NOT_FOUND:
            raise
        return _section(layout, query.name, [], more=False)  # its folder is hidden from this viewer
    if (layout.layout, layout.group_by, wanted.type, wanted.kind) == ("board", "lifecycle", None, None):
        wanted = replace(wanted, type="WorkItem")
    if query.text:
        found = listing.search(reader, query.text, wanted, before, query.limit + 1)
    else:
        found = listing.listing(reader, wanted, before, query.limit + 1)
    rows = [_row(reader, layout, each, each) for each in found[: query.limit]]
    return _section(layout, query.name, rows, len(found) > query.limit)


def _as_held(reader: Reader, layout: Layout, held: FrozenSection) -> Iterable[ViewRow]:
    """What the viewer cannot see is left out."""
    for ref in map(Ref.parse, held.refs):
        id_, version = (cid_range(each) for each in (ref.location.removeprefix(RECORD), ref.version))
        now = reader.by_id(id_[0]) if id_ else None
        for seq in timeline.seq_of_version(reader, now, *version)[:1] if now and version else ():
            if now and (then := reader.as_of(seq).by_num(now.num)):
                yield _row(reader, layout, then, now)


def _row(reader: Reader, layout: Layout, record: Record, now: Record) -> ViewRow:
    warnings = {name: getattr(now, name) for name in ("status", "suspect", "superseded_by", "freshness", "at_risk")}
    names = [*_columns(layout), *[layout.group_by] * (layout.layout == "board")]
    known: dict[str, Any] = reader.said(record).facets if set(names) - set(_FIELDS) else {}
    known |= {name: getattr(record, name, record.author_address or record.author_name) for name in _FIELDS}
    values = {name: known.get(name) for name in names}
    ref = str(Ref.of(record.reference))
    return ViewRow.of(record, **warnings, ref=ref, values=values, changed=record.version != now.version)


def _section(layout: Layout, name: str | None, rows: Iterable[ViewRow], more: bool) -> ViewSection:
    items = list(rows)
    groups: dict[str | None, list[bytes]] = {}
    if layout.layout == "board":
        groups = {each: [] for each in get_args(Lifecycle) if layout.group_by == "lifecycle"}
        for row in items:
            value = row.values[layout.group_by]
            for text in [None] if value in (None, []) else sorted(facet_texts(value)):
                groups.setdefault(text, []).append(row.id)
    order = list(groups) if layout.group_by == "lifecycle" else sorted(groups, key=lambda each: (not each, each))
    return ViewSection(name=name, items=items, groups=[Group(name=each, ids=groups[each]) for each in order], more=more)


def _columns(layout: Layout) -> list[str]:
    return layout.columns or (["kind", "lifecycle", "owner"] if layout.layout == "table" else [])


def _parsed(model: type[L], body: str) -> L:
    try:
        return model.model_validate(tomllib.loads(body.removeprefix("\ufeff"), parse_float=str))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise invalid(f"The view's body is not TOML: {error}.") from None
    except ValidationError as error:
        raise invalid(f"The view's body has a mistake: {first_fault(error)}.") from None


def _toml(fields: dict[str, Any]) -> str:
    import tomlkit

    return tomlkit.dumps(fields)
