"""Making and changing records."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from federation.core import limits
from federation.core.ids import cid
from federation.core.parts import Boundary
from federation.core.units import Body
from node.access import members
from node.access.folder_policies import TOP, PolicySet
from node.errors import denied, invalid, not_found, sealed
from node.fields import Ids, Name, Relation, Text, Tidied, Title, Word
from node.operations.context import Context
from node.operations.registry import operation
from node.records import reliances, served, vocabulary
from node.records.items import FACETS, Facets, LifecycleName, OfRecord, TypeName, Write, Written
from node.records.record import Record, Shape
from node.records.record_content import Content
from node.records.vocabulary import FIXED_KINDS, FOLDER, KINDS, Type
from node.records.writer import Writer

FIELDS = ("title", "body", "facets", "kind", "lifecycle", "owner", "folder", "status", "type", "links", "boundary")
"""What a grant can keep an agent from changing."""


class New(Write):
    kind: Word = Field(description="note, task, decision, folder, comment, person, rule, or any other with `type`.")
    title: Title
    body: Body = ""
    type: TypeName | None = None
    folder: Text | None = Field(default=None, description="Its id or path. By default, the top.")
    facets: Facets = {}
    owner: Name | None = Field(default=None, description="A member or an agent. By default, you.")
    lifecycle: LifecycleName | None = None
    derived_from: Ids = []
    supersedes: Ids = []
    relies_on: Ids = Field(default=[], description="Ids or strong references. If one changes, this is at risk.")
    boundary: Annotated[Boundary, Tidied] = Field(
        default="shareable", description="Only a person shares a private one."
    )
    private: bool = Field(default=False, description="For a person's folder: only they can see it.")

    @model_validator(mode="after")
    def _has_a_type(self) -> Self:
        if self.kind in FIXED_KINDS and self.kind != FOLDER:
            raise ValueError(f"a {self.kind} is made by its own operation, such as send, suggest or ack")
        self.type = _type_of(self.kind, self.type)
        if self.private and self.kind != FOLDER:
            raise ValueError("only a folder can be private; put the record in one")
        return self


class Edit(OfRecord):
    if_version: Text | None = Field(default=None, description="Write only if it is still at this version.")
    title: Title | None = None
    body: Body | None = Field(default=None, description="Replaces it. An agent must give `if_version` too.")
    facets: Facets = Field(default={}, description="Sets these. Null removes one.")
    kind: Word | None = None
    lifecycle: LifecycleName | None = None
    owner: Name | None = None
    folder: Text | None = Field(default=None, description="Its id or path, or / for the top.")
    relies_on: Ids = Field(default=[], description="Adds these.")
    boundary: Annotated[Boundary, Tidied] | None = None
    minor: bool = Field(default=False, description="It puts nothing at risk.")


class Retype(OfRecord):
    type: TypeName
    kind: Word | None = None
    if_version: Text | None = None


class Unlink(Write):
    source: Text
    relation: Relation
    target: Text


class AddLink(Unlink):
    exact: bool = Field(default=False, description="Take a relation that looks like a misspelling of a usual one.")

    @model_validator(mode="after")
    def _is_not_misspelled(self) -> Self:
        if not self.exact and (usual := vocabulary.near_miss(self.relation)):
            raise ValueError(f"{self.relation} is not a usual relation. Did you mean {usual}? If not, add --exact")
        return self


class Made(Written):
    path: str = Field(description="Its folder's.")
    seen_by: list[str]


@operation("new", "write")
def new(context: Context, request: New) -> Made:
    """Make a record: a note, a task, a decision, a folder, or any other kind."""
    with context.writer(request) as writer:
        if earlier := writer.earlier():
            return made(context, earlier)
        reader, caller = writer.reader, context.caller
        if request.private and caller.agent:
            raise denied("A folder's policy is for a person to set. Your own private folder is in `bootstrap`.")
        if request.supersedes:
            require_fields(context, ["links"])
        shape = Shape(
            type=request.type or "Document",
            kind=request.kind,
            lifecycle=_lifecycle(request.type, request.lifecycle),
            owner=_known(context, request.owner) or caller.name,
            folder=writer.place(_folder(writer, request.folder) if request.folder else default_folder(writer)),
            boundary=request.boundary,
        )
        if request.kind == FOLDER:
            require_unused(writer, request.title, shape.folder)
        asked = (("derived_from", request.derived_from), ("supersedes", request.supersedes))
        links = [(relation, reader.find(id_)) for relation, ids in asked for id_ in ids]
        facets = {name: value for name, value in request.facets.items() if value is not None}
        relies_on, sources = reliances.resolve(reader, request.relies_on)
        if request.kind == "decision" or request.type == "WorkItem":
            behind = (
                [each] if relation == "derived_from" else served.requests_behind(reader, each)
                for relation, each in links
            )
            relies_on = reliances.with_enclosures(
                reader, relies_on, (each for some in behind for each in some if each.expect != "none")
            )
        said = Content(title=request.title, body=request.body, facets=facets, sources=sources)
        outcome = writer.create(said, shape, links, relies_on=relies_on)
        if request.private:
            PolicySet(cause=writer.origin, folder=outcome.id, levels={caller.name: "manage"}).write(context.db)
        return made(context, outcome)


@operation("edit", "write")
def edit(context: Context, request: Edit) -> Written:
    """Change a record. What is not given stays as it is."""
    with context.writer(request) as writer:
        if earlier := writer.earlier():
            return earlier
        given = [name for name in FIELDS if getattr(request, name, None) not in (None, {})] + ["links"] * bool(
            request.relies_on
        )
        if not given:
            raise invalid("Say what to change, such as the title or the body.")
        record = writer.reader.find(request.id)
        writer.require(record) if given == ["folder"] else writer.require_own_words(record)
        require_fields(context, given)
        if set(given) - {"folder", "owner", "boundary", "links"}:
            writer.require_unserved(record)
        if context.caller.agent and (record.boundary, request.boundary) == ("private", "shareable"):
            raise denied("Only a person can make a private record shareable.")
        if context.caller.agent and request.body is not None and request.if_version is None:
            raise invalid("To replace a body, give the `version` that you read as `if_version`.")
        writer.require_version(record, request.if_version)
        changes: dict[str, Any] = {
            "owner": _known(context, request.owner) or record.owner,
            "boundary": request.boundary or record.boundary,
        }
        if request.kind:
            _require_unfixed(record.kind, request.kind)
            _type_of(request.kind, record.type)
            changes["kind"] = request.kind
        if request.lifecycle:
            changes["lifecycle"] = _lifecycle(record.type, request.lifecycle)
        if request.folder:
            changes["folder"] = _moved(writer, record, _folder(writer, request.folder))
        if record.kind == FOLDER and (request.title or request.folder):
            require_unused(writer, request.title or record.title, changes.get("folder", record.home), record)
        relies_on, sources = reliances.resolve(writer.reader, request.relies_on, record)
        said = edited(writer, record, request, sources)
        if sources:
            writer.require_unserved(record)
        return writer.revise(record, "edited", said, minor=request.minor, relies_on=relies_on, **changes)


@operation("retype", "write")
def retype(context: Context, request: Retype) -> Written:
    """Correct a record's type. An edit cannot, so that the correction stands out in its history."""
    with context.writer(request) as writer:
        if earlier := writer.earlier():
            return earlier
        writer.require_own_words(record := writer.reader.find(request.id))
        require_fields(context, ["type"])
        writer.require_unserved(record)
        writer.require_version(record, request.if_version)
        kind = request.kind or (
            request.type.lower() if KINDS.get(record.kind, request.type) != request.type else record.kind
        )
        if request.type == "Message" or record.kind in FIXED_KINDS or kind in FIXED_KINDS:
            raise sealed("Nothing becomes, or stops being, a message, a folder, a run, a stance or a verdict.")
        _type_of(kind, request.type)
        lifecycle = _lifecycle(request.type, record.lifecycle if request.type == "WorkItem" else None)
        return writer.revise(record, "retyped", type=request.type, kind=kind, lifecycle=lifecycle)


@operation("link", "write")
def link(context: Context, request: AddLink) -> Written:
    """Link two records: relates_to, depends_on, blocks, implements, supersedes, derived_from, part_of, or other."""
    return _link(context, request, present=True)


@operation("unlink", "write")
def unlink(context: Context, request: Unlink) -> Written:
    """Take a link away."""
    return _link(context, request, present=False)


def default_folder(writer: Writer) -> Record | None:
    """The top or, for an agent that may not write there, its own folder."""
    access = writer.reader.access
    return writer.reader.by_id(access.scratch) if access.scratch and not access.allows(TOP, "edit") else None


def made(context: Context, outcome: Written) -> Made:
    record = (reader := context.reader()).find(cid(outcome.id))
    return Made(**vars(outcome), path=reader.path(record.folder), seen_by=reader.seen_by(record))


def _link(context: Context, request: Unlink, *, present: bool) -> Written:
    with context.writer(request) as writer:
        if earlier := writer.earlier():
            return earlier
        source, target = writer.reader.find(request.source), writer.reader.find(request.target)
        require_fields(context, ["links"])
        if request.relation == "encloses":
            raise sealed("A record is sealed into a message by `send --share`, and in no other way.")
        return writer.link(source, request.relation, target, present=present)


def require_unused(writer: Writer, title: str, parent: bytes | None, folder: Record | None = None) -> None:
    siblings = writer.reader.select("r.num IN (SELECT num FROM folders) AND v.status IN ('live', 'archived')")
    if any((each.home, each.title.casefold()) == (parent, title.casefold()) and each != folder for each in siblings):
        raise invalid(f"There is already a folder named {title!r} there.")


def edited(writer: Writer, record: Record, request: Edit, sources: list[str]) -> Content | None:
    """None if the content stays as it is."""
    before = writer.reader.said(record)
    facets = {name: value for name, value in (before.facets | request.facets).items() if value is not None}
    if len(facets) > FACETS:
        raise invalid(f"A record has at most {FACETS} facets.")
    after = Content(
        title=request.title or before.title,
        body=before.body if request.body is None else request.body,
        facets=facets,
        sources=list(dict.fromkeys([*before.sources, *sources])),
    )
    if len(after.sources) > limits.REFERENCES:
        raise invalid(f"A record relies on at most {limits.REFERENCES} files, commits and URLs.")
    return None if after.model_dump_json(exclude={"salt"}) == before.model_dump_json(exclude={"salt"}) else after


def _folder(writer: Writer, text: str) -> Record | None:
    return None if text.strip() == "/" else writer.reader.find_folder(text)


def _moved(writer: Writer, record: Record, to: Record | None) -> bytes | None:
    if (to.id if to else None) == record.home:
        return record.home
    if record.kind in vocabulary.REMARKS:
        writer.require_own_words(record)
    id_ = writer.place(to)
    writer.require_move(record, to)
    return id_


def _type_of(kind: str, given: Type | None) -> Type:
    usual = KINDS.get(kind)
    if given == "Message" or usual == "Message":
        raise invalid("A message is made by `send`.")
    if usual and given not in (None, usual):
        raise invalid(f"A {kind} is a {usual}, not a {given}. Only `retype` changes a type.")
    if (found := usual or given) is None:
        raise invalid(
            f"{kind} is not a usual kind, such as note or task, so give its --type: {', '.join(vocabulary.TYPES)}."
        )
    return found


def _lifecycle(type_: Type | None, given: vocabulary.Lifecycle | None) -> vocabulary.Lifecycle | None:
    if given and type_ != "WorkItem":
        raise invalid("Only a task, or another WorkItem, has a lifecycle.")
    return given or ("open" if type_ == "WorkItem" else None)


def _known(context: Context, name: str | None) -> str | None:
    if name and members.named(context.db, name) is None:
        raise not_found(f"No member or agent is named {name}. See `tidings member list`.")
    return name


def _require_unfixed(before: str, after: str) -> None:
    if before != after and (before in FIXED_KINDS or after in FIXED_KINDS):
        raise sealed("Nothing becomes, or stops being, a message, a folder, a run, a stance or a verdict.")


def require_fields(context: Context, names: list[str]) -> None:
    allowed = context.caller.terms.fields
    if allowed is not None and (beyond := [name for name in names if name not in allowed]):
        raise denied(f"Your grant does not let you change: {', '.join(beyond)}.")
