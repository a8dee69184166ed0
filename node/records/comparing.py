"""Compares two revisions of a record: field by field, and their bodies line by line."""

from difflib import unified_diff
from typing import Any

from pydantic import Field

from federation.core.ids import cid
from node.errors import not_found, sealed
from node.fields import Id, Input, Output, Text
from node.records import timeline
from node.records.reader import Reader
from node.records.record import Record

_CONTEXT = 3
_COMPARISONS = 4_000_000


class Compare(Input):
    id: Text
    start: Text | None = Field(
        default=None, description="A version or a sequence number. By default, the one before the other."
    )
    end: Text | None = Field(default=None, description="The same. By default, the present one.")


class Difference(Output):
    id: Id
    external: bool
    start: Id
    end: Id
    fields: dict[str, tuple[Any, Any]]
    body: str = Field(description="A unified diff.")


def fields(reader: Reader, before: Record, after: Record) -> dict[str, tuple[Any, Any]]:
    """Return each field that differs, with its two values."""
    old, new = ({**vars(each), **vars(reader.said(each))} for each in (before, after))
    names = ("title", "body", "facets", "type", "kind", "lifecycle", "owner", "folder", "status", "boundary", "sources")
    return {name: (old[name], new[name]) for name in names if old[name] != new[name]}


def lines(before: str, after: str) -> str:
    """Return a unified diff. Matching lines is quadratic at best, so a very large change is one replacement."""
    old, new = before.split("\n"), after.split("\n")
    start = max(0, _alike(old, new) - _CONTEXT)
    end = max(0, _alike(old[start:][::-1], new[start:][::-1]) - _CONTEXT)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if len(old) * len(new) > _COMPARISONS:
        found = [f"@@ -1,{len(old)} +1,{len(new)} @@", *(f"-{each}" for each in old), *(f"+{each}" for each in new)]
    else:
        found = list(unified_diff(old, new, lineterm="", n=_CONTEXT))[2:]
    return "\n".join(_shifted(line, start) if line.startswith("@@") else line for line in found)


def difference(reader: Reader, request: Compare) -> Difference:
    if (record := reader.find(request.id)).status == "erased":
        raise sealed("It was erased, so it has no revisions to compare.")
    after = _revision(reader, record, request.end) if request.end else record
    if request.start:
        before = _revision(reader, record, request.start)
    else:
        before = reader.as_of(after.seq - 1).by_num(record.num) or after
    changed = fields(reader, before, after)
    body = lines(*changed.pop("body", ("", "")))
    shown = {name: (_plain(old), _plain(new)) for name, (old, new) in changed.items()}
    return Difference(
        id=record.id, external=record.external, start=before.version, end=after.version, fields=shown, body=body
    )


def _alike(old: list[str], new: list[str]) -> int:
    """Count the lines that they start with in common."""
    differing = (number for number, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(old), len(new)))


def _shifted(header: str, by: int) -> str:
    ranges = (each[1:].partition(",") for each in header.split()[1:3])
    old, new = (f"{int(first) + by}{comma}{count}" for first, comma, count in ranges)
    return f"@@ -{old} +{new} @@"


def _revision(reader: Reader, record: Record, which: str) -> Record:
    if which.isascii() and which.isdigit() and len(which) < 16:
        found = reader.as_of(int(which)).by_num(record.num)
    else:
        found = timeline.revision(reader, record, which)
    if found is None:
        raise not_found(f"{which[:80]!r} is not one revision of that record. See `tidings history`.")
    return found


def _plain(value: object) -> object:
    return cid(value) if isinstance(value, bytes) else value
