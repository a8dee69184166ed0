"""The rules of retention: which mail and records are erased after how long. With none, nothing ever is."""

import re
from typing import Literal

from federation.core import limits
from federation.service.transactions import Connection
from node.errors import invalid, not_found
from node.legal.selection import Selection
from node.store import events
from node.store.events import Origin, PolicyEvent

UNIT_SECONDS = {"day": limits.DAY, "week": 7 * limits.DAY, "month": 31 * limits.DAY, "year": 366 * limits.DAY}
"""A month and a year are the longest that they can be, so that nothing goes early."""
_SHORT = {"d": "day", "w": "week", "mo": "month", "y": "year"}


class RetentionSet(PolicyEvent):
    type: Literal["retention.set"] = "retention.set"
    selection: Selection
    period: str
    seconds: int
    even_in_use: bool
    reason: str | None = None

    def project(self, db: Connection, seq: int) -> None:
        db.execute("INSERT INTO retention_rules VALUES (?, NULL)", (seq,))


class RetentionRemoved(PolicyEvent):
    type: Literal["retention.removed"] = "retention.removed"
    rule: int
    reason: str | None = None

    def project(self, db: Connection, seq: int) -> None:
        db.execute("UPDATE retention_rules SET ended = ? WHERE seq = ?", (seq, self.rule))


class RetentionEnforced(PolicyEvent):
    """One batch was erased. Each record's own event is in the other log."""

    type: Literal["retention.enforced"] = "retention.enforced"
    rules: list[int]
    erased: int

    def project(self, db: Connection, seq: int) -> None:
        """Only the log has it."""


def parse_period(text: str) -> tuple[str, int]:
    """Return a period in words, and in seconds. `6m` is refused, since elsewhere that is six minutes."""
    found = re.fullmatch(r"([1-9][0-9]{0,4}) ?([a-z]+?)s?", text.strip().lower())
    if not found or (unit := _SHORT.get(found[2], found[2])) not in UNIT_SECONDS:
        raise invalid(f"{text[:80]!r} is not a period. Give one such as 90d, 12w, 6mo or 7y.")
    return f"{found[1]} {unit}{'s' * (found[1] != '1')}", int(found[1]) * UNIT_SECONDS[unit]


def in_force(db: Connection) -> dict[int, RetentionSet]:
    found = db.rows("SELECT seq FROM retention_rules WHERE ended IS NULL ORDER BY seq")
    return {seq: events.read(db, seq, RetentionSet) for (seq,) in found}


def remove(db: Connection, origin: Origin, rule: int, reason: str | None) -> None:
    if rule not in in_force(db):
        raise not_found(f"No rule of retention has the number {rule}. See `tidings retention list`.")
    RetentionRemoved(cause=origin, rule=rule, reason=reason).write(db)
