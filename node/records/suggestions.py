"""Suggestions: new words for a record, from anyone who can see it, for a person who can edit it to take or leave.

One that was made for words which have changed since can only be rejected.
"""

from typing import Literal

from pydantic import Field

from federation.core.errors import TidingsError
from federation.core.ids import cid
from federation.core.units import Body
from node.errors import NodeCode, invalid, sealed
from node.fields import Id, Page, Paging, Text, Title
from node.records import candidates, comparing, editing, terms, timeline
from node.records.items import Item, OfRecord, Written
from node.records.reader import Reader
from node.records.record import Record
from node.records.record_content import Content
from node.records.vocabulary import FOLDER, SEALED_KINDS, SUGGESTION
from node.records.writer import Writer


class Suggest(OfRecord):
    title: Title | None = None
    body: Body | None = Field(default=None, description="All of it, as it should be.")
    if_version: Text | None = Field(default=None, description="The version that you read.")


class ListSuggestions(Paging):
    id: Text | None = Field(default=None, description="Only those for this record.")
    differences: bool = Field(default=True, description="False leaves each `difference` empty, which is quicker.")


class Accept(OfRecord):
    if_version: Text | None = Field(default=None, exclude=True, description="The `about_version` that you read.")


class Reject(OfRecord):
    pass


class Suggestion(Item):
    """Its `title` is the one that it suggests."""

    about: Id
    about_version: Id
    present_title: str
    difference: str = Field(description="A unified diff, from the body that it was made for.")
    reason: str | None
    stale: bool = Field(description="The record's words have changed since, so it can only be rejected.")


def make(writer: Writer, subject: Record, title: str, body: str) -> Written:
    """Record a suggestion. It is private, since it has the record's words and the record may become so later."""
    shape = writer.shape(SUGGESTION, boundary="private")
    return writer.create(Content(title=title, body=body), shape, [("about", subject)], anchor=subject.id)


def undecided(reader: Reader, request: ListSuggestions) -> Page[Suggestion]:
    anchor = reader.find(request.id).num if request.id else None
    sources = [candidates.with_term(reader, terms.term("kind", SUGGESTION))]
    sources += [[("SELECT num FROM anchors WHERE anchor = ?", (anchor,))]] if anchor else []
    found = candidates.newest(
        reader,
        [candidates.in_order(reader, each) for each in sources],
        "v.kind = :kind AND v.status = 'live' AND v.seq = r.num "
        "AND EXISTS (SELECT 1 FROM links JOIN anchors ON (anchor, anchors.num) = (target, source) "
        "WHERE source = r.num AND anchor = coalesce(:anchor, anchor) "
        "AND (SELECT status FROM revisions WHERE num = anchor ORDER BY seq DESC LIMIT 1) != 'deleted')",
        request.before,
        request.limit + 1,
        anchor=anchor,
        kind=SUGGESTION,
    )
    return request.page(found, lambda record: record.num, lambda each: _described(reader, each, request.differences))


def reject(writer: Writer, request: Reject) -> Written:
    return _conclude(writer, _undecided(writer, request.id)[0], "rejected")


def suggest(writer: Writer, request: Suggest) -> Written:
    subject = writer.reader.find(request.id)
    writer.require(subject, "view")
    if subject.external or subject.type == "Message" or subject.kind in SEALED_KINDS:
        raise sealed("Nobody here can edit that record, so it takes no suggestions.")
    writer.require_version(subject, request.if_version)
    before = writer.reader.said(subject)
    title, body = request.title or before.title, before.body if request.body is None else request.body
    if (title, body) == (before.title, before.body):
        raise invalid("Give a title or a body that differs from the record's.")
    return make(writer, subject, title, body)


def accept(writer: Writer, request: Accept) -> Written:
    suggestion, subject = _undecided(writer, request.id)
    writer.require_version(subject, request.if_version)
    if _is_stale(writer.reader, suggestion, subject):
        raise TidingsError(
            NodeCode.VERSION_CONFLICT, "The record's words have changed since this was suggested. Reject it."
        )
    writer.require_unserved(subject)
    _conclude(Writer(writer.reader, writer.origin, request.reason), suggestion, "accepted")
    said = writer.reader.said(suggestion)
    if subject.kind == FOLDER:
        editing.require_unused(writer, said.title, subject.home, subject)
    edit = editing.Edit(id=cid(subject.id), title=said.title, body=said.body)
    writer.reason = request.reason or f"Suggested by {suggestion.agent or suggestion.author_name}."
    return writer.revise(subject, "edited", editing.edited(writer, subject, edit))


def _undecided(writer: Writer, id_: str) -> tuple[Record, Record]:
    """Return the suggestion and its subject, which the caller may edit."""
    suggestion = writer.reader.find(id_)
    if suggestion.kind != SUGGESTION or not (subject := _subject(writer.reader, suggestion)):
        raise invalid("That is not a suggestion. See `tidings suggestion list`.")
    writer.require(subject)
    if suggestion.seq != suggestion.num:
        raise TidingsError(NodeCode.ALREADY_DECIDED, "That suggestion has been decided on, or withdrawn.")
    return suggestion, subject


def _conclude(writer: Writer, suggestion: Record, outcome: Literal["accepted", "rejected"]) -> Written:
    said = writer.reader.said(suggestion)
    noted = Content(title=said.title, body=said.body, facets={"outcome": outcome})
    return writer.revise(suggestion, "archived", noted, status="archived")


def _subject(reader: Reader, suggestion: Record) -> Record | None:
    """Find its subject by its anchor, which a record from outside cannot have, whatever its kind."""
    anchors = "SELECT target FROM links JOIN anchors ON (anchor, num) = (target, source) WHERE source = :num"
    return reader.first(f"r.num IN ({anchors})", num=suggestion.num)


def _base(reader: Reader, suggestion: Record, subject: Record) -> Content:
    return reader.said(reader.as_of(suggestion.num).by_num(subject.num) or subject)


def _is_stale(reader: Reader, suggestion: Record, subject: Record) -> bool:
    then, now = _base(reader, suggestion, subject), reader.said(subject)
    return (then.title, then.body) != (now.title, now.body)


def _described(reader: Reader, suggestion: Record, with_difference: bool) -> Suggestion:
    subject = _subject(reader, suggestion) or suggestion
    bodies = _base(reader, suggestion, subject).body, reader.said(suggestion).body
    return Suggestion.of(
        suggestion,
        about=subject.id,
        about_version=subject.version,
        present_title=subject.title,
        difference=comparing.lines(*bodies) if with_difference else "",
        reason=made.reason if (made := timeline.at(reader, suggestion.num)) else None,
        stale=_is_stale(reader, suggestion, subject),
    )
