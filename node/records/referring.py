"""Makes and checks strong references to records and files, and reaffirms a record that is at risk.

Nothing is fetched. Only the home's owner can name a file of the node's machine.
"""

from typing import Annotated, Any

from pydantic import Field

from federation import clock
from federation.core import limits
from federation.core.errors import TidingsError
from federation.core.ids import cid, cid_range, digest
from federation.core.parts import Boundary
from federation.system import real_path
from node.errors import NodeCode, denied, invalid, not_found, sealed
from node.fields import Id, Ids, Input, Output, Page, Reason, Text, Tidied, Word, moment
from node.records import reliances, timeline, versions
from node.records.call_context import CallContext
from node.records.items import Item, OfRecord, Written
from node.records.record_content import Content
from node.records.record_events import Created, SourceChanged
from node.records.writer import Writer
from node.reliance import named_files, references, risks
from node.reliance.references import FILE, GIT, RECORD, Freshness, Ref
from node.store import contents, events


class MakeReference(Input):
    what: Text = Field(
        description="A record's id or a URL; or, for the owner, a file or the folder of a Git repository."
    )
    version: Text | None = Field(default=None, description="Of a URL, such as its ETag or digest; or a commit.")
    role: Word | None = Field(default=None, description="What it is to you, in one word.")
    boundary: Annotated[Boundary, Tidied] | None = None


class CheckReference(Input):
    ref: Text = Field(description="As text or as JSON.")


class MadeReference(Output):
    ref: str
    reference: Ref


class CheckedReference(MadeReference):
    freshness: Freshness
    at_risk: bool
    bound: bool = Field(description="The words that you hold give that version, so it can stand for no others.")
    id: Id | None


class Reaffirm(OfRecord):
    reason: Reason = Field(description="Why it still holds.")
    relies_on: Ids = Field(default=[], description="What it relies on from now on, too.")
    if_version: Text | None = Field(default=None, exclude=True, description="The version that you read.")
    if_head: int | None = Field(
        default=None, exclude=True, ge=0, le=limits.INTEGER, description="The `head` at which you read its risks."
    )


def make(context: CallContext, request: MakeReference) -> MadeReference:
    what, fields = request.what.strip(), {"observed": moment(clock.now())}
    if cid_range(what):
        fields = vars(Ref.of(context.reader().find(what).reference))
    elif what.lower().startswith(("http://", "https://")):
        if not request.version:
            raise invalid("Nothing is fetched, so give the URL's --version: an ETag or a digest.")
        fields |= {"location": what, "version": request.version}
    else:
        if context.token is not None:
            raise denied("A reference to a file of the node's machine is for the home's owner.")
        path = real_path(what)
        location = f"{GIT if path.is_dir() else FILE}{path}"
        if (version := references.present_version(location, request.version)) is None:
            raise not_found(f"{path} is not a record's id, a file, or a repository with that commit.")
        named_files.add(context.db, location)
        fields |= {"location": location, "version": version, "boundary": "private"}
    authority = {"authority": cid(context.member.principal), "role": "source"}
    ref = Ref.model_validate(authority | fields | request.model_dump(include={"role", "boundary"}, exclude_none=True))
    return MadeReference(ref=str(ref), reference=ref)


def check(context: CallContext, request: CheckReference) -> CheckedReference:
    ref = Ref.parse(request.ref)
    found: dict[str, Any] = {"freshness": "unknown", "at_risk": False, "bound": False, "id": None}
    if ref.is_on_this_machine and context.token is None:
        found["freshness"] = references.check_on_this_machine(ref)
    elif ref.location.startswith(RECORD):
        reader = context.reader()
        try:
            record = reader.find(ref.location.removeprefix(RECORD))
        except TidingsError:
            record = None
        if record and (version := reliances.held_version(reader, record, ref.version)):
            found = {"freshness": reader.freshness(record, version), "at_risk": record.at_risk, "id": record.id}
            revision = timeline.revision(reader, record, ref.version) if ref.version.lower() == cid(version) else None
            found["bound"] = revision is not None and versions.is_bound(reader, revision)
    return CheckedReference(ref=str(ref), reference=ref, **found)


def scan(context: CallContext) -> Page[Item]:
    """Mark each record whose files or commits have changed, and list those that are newly marked."""
    db, reader, faults = context.db, context.reader().unrestricted(), []
    sourced = "r.num IN (SELECT num FROM sourced) AND NOT r.external AND v.status IN ('live', 'archived')"
    for record in reader.select(sourced):
        refs = map(Ref.parse, reader.said(record).sources)
        for ref in {ref.location: ref for ref in refs if ref.is_on_this_machine}.values():
            if references.check_on_this_machine(ref) in ("revised", "retracted"):
                # Salted, since it may travel, and must not let anyone guess the file.
                salt = Content.decode(contents.get(db, events.read(db, record.num, Created).content)).salt
                faults.append((record, digest(salt + f"{ref} {references.present_version(ref.location)}".encode())))
    with context.changing():
        new = [(record, fault) for record, fault in faults if not risks.has_mark(db, record.num, risks.SOURCE, fault)]
        for record, fault in new:
            SourceChanged(cause=context.origin(), record=record.id, fault=fault).write(db)
        seen = filter(None, map(context.reader().by_id, dict.fromkeys(record.id for record, _ in new)))
        return Page(items=[Item.of(each) for each in seen])


def reaffirm(writer: Writer, request: Reaffirm) -> Written:
    record = writer.reader.find(request.id)
    writer.require(record)
    if record.external:
        raise sealed("Only its sender can reaffirm a record from outside. Reaffirm what relies on it.")
    is_author = record.author == writer.origin.actor and writer.origin.agent in (None, record.agent)
    if record.type == "Message" and not is_author:
        raise denied("A message is for its author to reaffirm.")
    writer.require_fields(["links"])
    writer.require_version(record, request.if_version)
    if (request.if_head or 0) > events.head(writer.db):
        raise invalid("if_head: this workspace has not reached that. Give the `head` of `tidings show`.")
    if request.if_head is not None and risks.is_marked_since(writer.db, record.num, request.if_head):
        raise TidingsError(
            NodeCode.VERSION_CONFLICT,
            f"Something more has put {cid(record.id)} at risk since. Nothing was reaffirmed: see `tidings why`.",
        )
    return writer.reaffirm(record, reliances.records_only(writer.reader, request.relies_on, record))
