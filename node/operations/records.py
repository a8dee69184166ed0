"""Operations that change records, share out work on them, and follow what they rely on."""

from functools import partial

from pydantic import Field

from federation.core.thefts import thefts_in
from node.access import heirs
from node.chain import asking_by_hand, cross_check, gathering, grounds, walks
from node.chain.asking_by_hand import Confirm, Inquired
from node.chain.cross_check import Compared, CrossCheck
from node.chain.grounds import Grounds
from node.errors import not_found
from node.fields import AsOf, ById, Id, Input, Nothing, Output, Page, Paging, RunKey, Text
from node.mail import one_answer
from node.mail.standing import reinstating
from node.mail.standing.reinstating import Dispute, PutBack, Uphold
from node.operations.context import Context
from node.operations.reading import Changed, changed
from node.operations.registry import operation
from node.records import claims, editing, referring, stances, suggestions, timeline, views, work
from node.records.claims import WorkClaim, standing_claims
from node.records.editing import AddLink, Edit, New, Retype, Unlink
from node.records.items import Item, Made, OfRecord, Written
from node.records.reader import Reader
from node.records.referring import CheckedReference, CheckReference, MadeReference, MakeReference, Reaffirm
from node.records.stances import Attribute, Endorse
from node.records.suggestions import Accept, ListSuggestions, Reject, Suggest, Suggestion
from node.records.views import Freeze, NewView, Rendered, ShowView
from node.records.vocabulary import RUN
from node.records.work import Started, StartRun, Take, Taken
from node.workspace import retiring
from node.workspace.retiring import Archive, Delete, Erase, Unarchive

_RUN_CHANGES = 50


class Release(OfRecord):
    pass


class ByRun(Input):
    run: RunKey


class Run(Output):
    run: str
    intent: str | None
    parent: str | None
    changes: list[Changed] = Field(description="The last that were made in it, the newest first.")
    more: bool
    claims: list[WorkClaim]


class Along(AsOf):
    id: Text
    limit: int = Field(default=50, ge=1, le=1000)


class Why(Along):
    mermaid: bool = Field(default=False, description="Draw it as a Mermaid flowchart.")


class Chain(Output):
    id: Id
    records: int
    text: str


@operation("new", "write")
def new(context: Context, request: New) -> Made:
    """Make a record: a note, a task, a decision, a folder, or any other kind."""
    return editing.make(context, request, one_answer.guarded(editing.create))


@operation("edit", "write")
def edit(context: Context, request: Edit) -> Written:
    """Change a record. What is not given stays as it is."""
    return context.write_once(request, one_answer.guarded(editing.edit))


@operation("retype", "write")
def retype(context: Context, request: Retype) -> Written:
    """Correct a record's type. An edit cannot, so that the correction stands out in its history."""
    return context.write_once(request, one_answer.guarded(editing.retype))


@operation("link", "write")
def link(context: Context, request: AddLink) -> Written:
    """Link two records: relates_to, depends_on, blocks, implements, supersedes, derived_from, part_of, or other."""
    return context.write_once(request, one_answer.guarded(editing.set_link))


@operation("unlink", "write")
def unlink(context: Context, request: Unlink) -> Written:
    """Take a link away."""
    return context.write_once(request, editing.set_link)


@operation("archive", "write")
def archive(context: Context, request: Archive) -> Written:
    """Take a record out of lists and searches, until it is unarchived."""
    return retiring.set_status(context, request, "archived", "archived")


@operation("unarchive", "write")
def unarchive(context: Context, request: Unarchive) -> Written:
    """Bring an archived record back."""
    return retiring.set_status(context, request, "unarchived", "live")


@operation("delete", "write")
def delete(context: Context, request: Delete) -> Written:
    """Leave only a frozen tombstone, for good. Its history can still be read."""
    return retiring.set_status(context, request, "deleted", "deleted")


@operation("erase", "person-only")
def erase(context: Context, request: Erase) -> Written:
    """Destroy a record's content in every revision, index and free page, and cancel unsent copies."""
    return retiring.erase(context, request)


@operation("claim", "write")
def claim(context: Context, request: Take) -> Taken:
    """Say that you are working on a record, or renew that. It is advice to others, and stops no edit."""
    return work.take(context, request)


@operation("release", "write")
def release(context: Context, request: Release) -> Written:
    """Give up your claim on a record."""
    with context.writer(request) as writer:
        record = writer.reader.find(request.id)
        if earlier := writer.earlier():
            return earlier
        if [each.holder for each in standing_claims(writer.reader, [record])] != [context.caller.name]:
            raise not_found("You hold no claim on that record.")
        return writer.claim(record, None)


@operation("run_start", "write")
def run_start(context: Context, request: StartRun) -> Started:
    """Give a run its intent. Writes that carry its key belong to it, and any client can resume it."""
    return work.start_run(context, request)


@operation("run_show", "read")
def run_show(context: Context, request: ByRun) -> Run:
    """What a run of yours is for, what was done in it, and what it still claims: all that is needed to resume it."""
    return describe_run(context.reader(), request.run, _RUN_CHANGES)


@operation("stance", "write")
def stance(context: Context, request: Attribute) -> Written:
    """Record that someone expresses a view of a record as it is now. It is your report, and not their endorsement."""
    return context.write_once(request, stances.record)


@operation("endorse", "person-only")
def endorse(context: Context, request: Endorse) -> Written:
    """Put your own name to a view of a record as it is now. Nobody can do that for you."""
    return context.write_once(request, stances.record)


@operation("suggest", "write")
def suggest(context: Context, request: Suggest) -> Written:
    """Propose a new title or body for a record. Nothing changes until a person who can edit it accepts."""
    return context.write_once(request, suggestions.suggest)


@operation("suggestion_list", "read")
def suggestion_list(context: Context, request: ListSuggestions) -> Page[Suggestion]:
    """The suggestions that nobody has decided on, the newest first."""
    return suggestions.undecided(context.reader(), request)


@operation("suggestion_accept", "person-only")
def suggestion_accept(context: Context, request: Accept) -> Written:
    """Edit the record as the suggestion says. It gives the record's new version."""
    return context.write_once(request, suggestions.accept)


@operation("suggestion_reject", "person-only")
def suggestion_reject(context: Context, request: Reject) -> Written:
    """Leave the record as it is. The suggestion is archived, with your reason in its history."""
    return context.write_once(request, suggestions.reject)


@operation("view_new", "write")
def view_new(context: Context, request: NewView) -> Made:
    """Make a view. Its body is this definition as TOML, which `edit` can change."""
    return views.create(context, request)


@operation("view_show", "read")
def view_show(context: Context, request: ShowView) -> Rendered:
    """What a view shows you; or what a frozen view showed, with today's warnings."""
    reader = context.reader(request.as_of)
    return views.render(reader, reader.find(request.id))


@operation("view_freeze", "write")
def view_freeze(context: Context, request: Freeze) -> Made:
    """Make a sealed record with the strong references of exactly what a view shows you, now or `as_of`."""
    return editing.make(context, request, partial(views.freeze, context))


@operation("ref_make", "read")
def ref_make(context: Context, request: MakeReference) -> MadeReference:
    """A strong reference to something as it is now. Nothing is fetched."""
    return referring.make(context, request)


@operation("ref_check", "read")
def ref_check(context: Context, request: CheckReference) -> CheckedReference:
    """Whether what a strong reference names is current, revised, superseded or retracted, as far as is known here."""
    return referring.check(context, request)


@operation("ref_compare", "person-only", bulk=("text",))
def ref_compare(context: Context, request: CrossCheck) -> Page[Compared]:
    """Compare another holder's chain with what you hold. Two texts under one version raise an alarm, with proof."""
    return cross_check.compare(context, request)


@operation("ref_scan", "person-only", owner=True)
def ref_scan(context: Context, request: Nothing) -> Page[Item]:
    """Check each file and commit that a record relies on, and put at risk those records whose sources have changed."""
    return referring.scan(context)


@operation("reaffirm", "write")
def reaffirm(context: Context, request: Reaffirm) -> Written:
    """Say, with a reason, that a record still holds. That clears its own at-risk mark, and no other record's."""
    return context.write_once(request, referring.reaffirm)


@operation("confirm", "write")
def confirm(context: Context, request: Confirm) -> Page[Inquired]:
    """Ask now whether a foreign record, and each one behind a record, still stands. `why` then shows the answers."""
    return asking_by_hand.confirm(context, request)


@operation("disputes", "read")
def disputes(context: Context, request: Paging) -> Page[Dispute]:
    """Your records that a thief may have superseded or retracted."""
    return reinstating.page(context.reader(), request)


@operation("reinstate", "person-only")
def reinstate(context: Context, request: PutBack) -> Written:
    """Put back a record that a thief superseded or retracted. What that put at risk stays so until it is reaffirmed."""
    thefts = thefts_in(context.vault.label(heirs.signer(context.db, context.member.principal)).history)
    return context.write_once(request, partial(reinstating.reinstate, thefts=thefts))


@operation("uphold", "person-only")
def uphold(context: Context, request: Uphold) -> Written:
    """Say that a disputed supersession or retraction was your own. That makes it final."""
    return context.write_once(request, reinstating.uphold)


@operation("why", "read")
def why(context: Context, request: Why) -> Grounds:
    """A record, and then what it relies on, answers, replaces or was derived from, here and in other domains."""
    reader = context.reader(request.as_of)
    walk = walks.behind(reader, reader.find(request.id), request.limit)
    found = grounds.explain(reader, walk, walk.reached)
    return found.model_copy(update={"mermaid": grounds.mermaid(found)}) if request.mermaid else found


@operation("impact", "read")
def impact_(context: Context, request: Along) -> Grounds:
    """What would be put at risk if a record were revised, superseded or retracted, and who would be told."""
    reader = context.reader(request.as_of)
    walk = walks.ahead(reader, reader.find(request.id), request.limit + 1)
    return grounds.explain(reader, walk, walk.reached[1:])


@operation("export_chain", "person-only", writes=False)
def export_chain(context: Context, request: ById) -> Chain:
    """The chain behind a record, with its signatures, receipts and approvals, sealed by you for an auditor."""
    reader = context.reader()
    first = reader.find(request.id)
    text, count = gathering.gather(reader, first, context.vault.load(context.member.principal).principal)
    return Chain(id=first.id, records=count, text=text)


def describe_run(reader: Reader, key: str, limit: int) -> Run:
    record, found = work.run_record(reader, key), timeline.latest(reader, limit + 1, key)
    links = reader.linked_from(record, ("part_of",)) if record else []
    parents = [link.other for link in links if link.other.kind == RUN]
    return Run(
        run=key,
        intent=record.title if record else None,
        parent=work.key_of(reader, parents[0]) if parents else None,
        changes=[changed(reader, each) for each in found[:limit]],
        more=len(found) > limit,
        claims=claims.of_run(reader, key),
    )
