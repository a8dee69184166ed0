"""Who holds which view of a record. Who wrote that down, and what is true, are other questions.

A stance is seen by whoever sees its subject, and by nobody else. Only a person endorses, and only for themselves.
"""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from federation.core.ids import cid
from federation.core.parts import Facet
from node.errors import invalid
from node.fields import Id, Ids, Output, Text, Tidied, Title
from node.records.items import OfRecord, Written
from node.records.reader import Reader
from node.records.record import Record
from node.records.record_content import Content
from node.records.vocabulary import STANCE

if TYPE_CHECKING:
    from node.records.writer import Writer

STANCES_PER_WRITER = 20


class Endorse(OfRecord):
    position: Annotated[Literal["agree", "disagree", "unsure"], Tidied] = "agree"
    view: Title | None = Field(default=None, description="The view, in words.")
    confidence: Annotated[Literal["low", "medium", "high"], Tidied] | None = None
    passage: Text | None = Field(default=None, description="Words of its body, if the view is only of those.")
    evidence: Ids = []
    if_version: Text | None = Field(default=None, description="The version that you read.")


class Attribute(Endorse):
    holder: Title | None = Field(default=None, description="Who expresses the view. By default, you.")


class Stance(Output):
    id: Id
    by: str
    holder: str
    mode: str
    position: str
    version: str
    current: bool = Field(description="It is about the words that the record has now.")


def record(writer: "Writer", request: Endorse) -> Written:
    holder, mode = writer.caller.name, "endorses"
    if isinstance(request, Attribute):
        holder, mode = request.holder or holder, "expresses"
    reader = writer.reader
    subject = reader.find(request.id)
    writer.require(subject, "view")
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
    links = [("about", subject), *(("cites", reader.find(id_)) for id_ in request.evidence)]
    content = Content(title=request.view or f"{holder} {mode}: {request.position}"[:1000], facets=facets)
    return writer.create(content, writer.shape(STANCE), links, anchor=subject.id)


def standing_on(reader: Reader, record: Record) -> list[Stance]:
    """List the latest stance that each writer has recorded of each holder."""
    # Each writer has a share, and people come first, so that nobody can bury another's.
    ranked = (
        "SELECT num, row_number() OVER (PARTITION BY author, agent ORDER BY num DESC) AS place "
        "FROM anchors JOIN records USING (num) WHERE anchor = :num AND num <= :at"
    )
    where = (
        f"r.num IN (SELECT num FROM ({ranked}) WHERE place <= {STANCES_PER_WRITER}) AND v.kind = :kind "
        f"AND v.status = 'live' ORDER BY r.agent NOT NULL, r.num DESC LIMIT 200"
    )
    latest: dict[object, Stance] = {}
    for each in reader.select(where, num=record.num, kind=STANCE):
        facets = reader.said(each).facets
        # Each recipient of a foreign revision has its words in a unit of their own.
        is_current = facets["words"] == cid(record.content) or facets["version"] == cid(record.version)
        about = {"id": each.id, "by": each.agent or each.author_name, "current": is_current}
        stance = Stance.model_validate({**facets, **about})
        latest.setdefault((stance.by, stance.holder, facets["words"], str(facets.get("passage"))), stance)
    return list(latest.values())
