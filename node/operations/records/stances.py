"""Who holds which view of what. Who wrote that down, and what is true, are other questions."""

from typing import Annotated, Literal

from pydantic import Field

from federation.core.ids import cid
from federation.core.parts import Facet
from node.errors import invalid
from node.fields import Ids, Text, Tidied, Title
from node.operations.context import Context
from node.operations.registry import operation
from node.records.items import OfRecord, Written
from node.records.record import Shape
from node.records.record_content import Content
from node.records.vocabulary import STANCE


class Endorse(OfRecord):
    position: Annotated[Literal["agree", "disagree", "unsure"], Tidied] = "agree"
    view: Title | None = Field(default=None, description="The view, in words.")
    confidence: Annotated[Literal["low", "medium", "high"], Tidied] | None = None
    passage: Text | None = Field(default=None, description="Words of its body, if the view is only of those.")
    evidence: Ids = []
    if_version: Text | None = Field(default=None, description="The version that you read.")


class Attribute(Endorse):
    holder: Title | None = Field(default=None, description="Who expresses the view. By default, you.")


@operation("stance", "write")
def stance(context: Context, request: Attribute) -> Written:
    """Record that someone expresses a view of a record as it is now. It is your report, and not their endorsement."""
    return _record(context, request, request.holder or context.caller.name, "expresses")


@operation("endorse", "person-only")
def endorse(context: Context, request: Endorse) -> Written:
    """Put your own name to a view of a record as it is now. Nobody can do that for you."""
    return _record(context, request, context.caller.name, "endorses")


def _record(context: Context, request: Endorse, holder: str, mode: str) -> Written:
    """Whoever can see its subject can see it, and nobody else."""
    with context.writer(request) as writer:
        if earlier := writer.earlier():
            return earlier
        reader = writer.reader
        writer.require(subject := reader.find(request.id), "view")
        writer.require_version(subject, request.if_version)
        facets: dict[str, Facet] = {
            "holder": holder,
            "mode": mode,
            "position": request.position,
            "version": cid(subject.version),
            "words": cid(subject.content),
        }
        if request.confidence:
            facets["confidence"] = request.confidence
        if request.passage:
            # Kept as offsets, so that erasing the subject leaves none of its words here.
            if (start := reader.said(subject).body.find(request.passage)) < 0:
                raise invalid("The passage is not in the record's body, word for word.")
            facets["passage"] = [start, start + len(request.passage)]
        shape = Shape(type="Annotation", kind=STANCE, owner=context.caller.name)
        links = [("about", subject), *(("cites", reader.find(id_)) for id_ in request.evidence)]
        said = Content(title=request.view or f"{holder} {mode}: {request.position}"[:1000], facets=facets)
        return writer.create(said, shape, links, anchor=subject.id)
