"""Writes entries of the audit log as JSON Lines, or as CSV in which a spreadsheet takes text for text."""

import csv
import io
import json
import re
from collections.abc import Iterable
from typing import Literal

from node.access.audit_log import AuditEntry
from node.store.spreadsheets import without_formulas

Format = Literal["jsonl", "csv"]

_OURS = ("seq", "time")
_UNCHANGED = re.compile(
    r"(?!(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\W_]*\d)[a-z{]", re.I
)
"""The start of text that a spreadsheet leaves alone. Anything else it may take for a formula, a number or a date."""


def write(entries: Iterable[AuditEntry], format_: Format, *, is_first: bool) -> str:
    """Return one page of a file. The pages are joined as they are."""
    rows = [each.model_dump(mode="json") for each in entries]
    if format_ == "jsonl":
        return "".join(json.dumps(row) + "\n" for row in rows)
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    if is_first:
        text.write("\ufeff")  # without it, Excel does not read UTF-8
        writer.writerow(AuditEntry.model_fields)
    for row in rows:
        row["details"] = json.dumps(row["details"], ensure_ascii=False)
        writer.writerow(value if name in _OURS else _as_text(value or "") for name, value in row.items())
    return text.getvalue()


def _as_text(cell: str) -> str:
    return without_formulas(cell if not cell or _UNCHANGED.match(cell) else f"'{cell}")
