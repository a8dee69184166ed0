"""Operations for administrators: disclosure, legal holds and retention."""

import base64
import re
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from pydantic import BeforeValidator, Field, StringConstraints, TypeAdapter

from node.access import members
from node.errors import invalid
from node.fields import Input, Output, Past, Text
from node.legal import selection
from node.legal.selection import Selection
from node.operations.context import Context
from node.operations.registry import operation
from node.records.reader import whole_reader

if TYPE_CHECKING:
    from federation.core.principal import Principal


def _period_end(given: object) -> int:
    """Read a time of the past or the future. A date alone means all of that day."""
    try:
        start = datetime.fromisoformat(text := str(given).strip().upper())
        is_day = re.fullmatch(r"[0-9]{4}-?[0-9]{2}-?[0-9]{2}", text)
        time = int((start.replace(hour=23, minute=59, second=59) if is_day else start).timestamp())
    except (ValueError, OverflowError):
        return TypeAdapter[int](Past).validate_python(given)
    if not 0 <= time < 2**37:
        raise ValueError("it must be after 1970, and before the year 6000")
    return time


PeriodEnd = Annotated[int, BeforeValidator(_period_end, json_schema_input_type=str)]
Number = Annotated[int, Field(ge=0, lt=2**53)]
Grounds = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4096)]


class Selecting(Input):
    correspondent: Text | None = Field(default=None, description="An address, a domain or a principal's id.")
    folder: Text | None = Field(default=None, description="A folder, with those in it.")


class Matter(Selecting):
    member: Text | None = Field(default=None, description="A member or a shared address, present or removed.")
    since: Past | None = Field(default=None, description="From that date or time.")
    until: PeriodEnd | None = Field(default=None, description="Up to that time, or the end of that day.")
    reason: Grounds = Field(description="It goes in the policy log.")


class DisclosureBegun(Output):
    id: int
    parts: int
    selection: str
    counts: dict[str, int]


class OfPart(Input):
    id: Number
    part: Number = Field(description="From 0, the cover, to the `parts` that `disclose` gave.")


class DisclosedFile(Output):
    exhibit: int
    place: int
    path: str
    size: int


class DisclosedPart(Output):
    files: dict[str, str] = Field(description="What to add to the end of each file, in base64.")
    attachments: list[DisclosedFile]


class OfChunk(Input):
    id: Number
    exhibit: Annotated[Number, Field(ge=1)]
    place: Number
    index: Number


class DisclosedChunk(Output):
    data: str


@operation("disclose", "person-only", admin=True)
def disclose(context: Context, request: Matter) -> DisclosureBegun:
    """Begin a disclosure of mail, and write it in the policy log. `disclosure_part` then gives its files."""
    from node.disclosure import sealing

    chosen = _of_matter(context, request)
    id_, event = sealing.begin(context, chosen, request.reason, _firm(context))
    return DisclosureBegun(id=id_, parts=len(event.ends), selection=chosen.in_words(context.db), counts=event.counts)


@operation("disclosure_part", "person-only", admin=True, writes=False)
def disclosure_part(context: Context, request: OfPart) -> DisclosedPart:
    """One sealed part of a disclosure that you began within the last day."""
    from node.disclosure import sealing

    files, enclosed = sealing.part(context, request.id, request.part, _firm(context))
    return DisclosedPart(
        files={path: base64.b64encode(data).decode() for path, data in files.items()},
        attachments=[
            DisclosedFile(exhibit=exhibit, place=place, path=piece.path, size=piece.size)
            for exhibit, place, piece in enclosed
        ],
    )


@operation("disclosure_chunk", "person-only", admin=True, writes=False)
def disclosure_chunk(context: Context, request: OfChunk) -> DisclosedChunk:
    """One chunk, in base64, of an attachment in a disclosure that you began within the last day."""
    from node.disclosure import sealing

    data = sealing.chunk(context, request.id, request.exhibit, request.place, request.index)
    return DisclosedChunk(data=base64.b64encode(data).decode())


def _firm(context: Context) -> "Principal":
    return context.vault.load(members.owner(context.db).principal).principal


def _selected(context: Context, request: Selecting) -> Selection:
    return Selection(
        correspondent=request.correspondent and selection.parse_correspondent(request.correspondent),
        folder=whole_reader(context.db).find_folder(request.folder).id if request.folder else None,
    )


def _of_matter(context: Context, request: Matter) -> Selection:
    member = selection.find_member(context.db, request.member) if request.member else None
    more = {"member": member, "since": request.since, "until": request.until}
    if (chosen := _selected(context, request).model_copy(update=more)) == Selection():
        raise invalid("Say which mail is meant: by a correspondent (--with), a member, a folder or dates.")
    if request.until is not None and (request.since or 0) > request.until:
        raise invalid("The period ends before it begins.")
    return chosen
