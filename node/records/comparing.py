"""How two revisions of a record differ."""

from difflib import unified_diff

from node.records.reader import Reader
from node.records.record import Record

_CONTEXT = 3
_COMPARISONS = 4_000_000


def fields(reader: Reader, before: Record, after: Record) -> dict[str, tuple[object, object]]:
    """Each that differs, with its two values."""
    old, new = ({**vars(each), **vars(reader.said(each))} for each in (before, after))
    names = ("title", "body", "facets", "type", "kind", "lifecycle", "owner", "folder", "status", "boundary", "sources")
    return {name: (old[name], new[name]) for name in names if old[name] != new[name]}


def lines(before: str, after: str) -> str:
    """A unified diff. Matching lines up is quadratic at best, so a very large change is shown as one replacement."""
    old, new = before.split("\n"), after.split("\n")
    start = max(0, _alike(old, new) - _CONTEXT)
    end = max(0, _alike(old[start:][::-1], new[start:][::-1]) - _CONTEXT)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if len(old) * len(new) > _COMPARISONS:
        found = [f"@@ -1,{len(old)} +1,{len(new)} @@", *(f"-{each}" for each in old), *(f"+{each}" for each in new)]
    else:
        found = list(unified_diff(old, new, lineterm="", n=_CONTEXT))[2:]
    return "\n".join(_shifted(line, start) if line.startswith("@@") else line for line in found)


def _alike(old: list[str], new: list[str]) -> int:
    """How many lines they start with in common."""
    differing = (number for number, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(old), len(new)))


def _shifted(header: str, by: int) -> str:
    ranges = (each[1:].partition(",") for each in header.split()[1:3])
    old, new = (f"{int(first) + by}{comma}{count}" for first, comma, count in ranges)
    return f"@@ -{old} +{new} @@"
