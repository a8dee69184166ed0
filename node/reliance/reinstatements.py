"""The projection of reinstatements: an author's word that a thief superseded or retracted a record.

Every statement is kept. One that has been taken back no longer counts toward the record's state, and nothing else
changes: the record stays suspect, and what was put at risk stays so until its own writer reaffirms it.
"""

from typing import Final, NamedTuple

from federation.service.transactions import Connection

COUNTS: Final = (
    "NOT EXISTS (SELECT 1 FROM reinstatements AS back WHERE back.num = corrections.num AND back.seq <= :at "
    "AND (back.ended IS NULL OR back.ended > :at) AND corrections.rank < back.floor AND corrections.seq >= back.start)"
)
"""A condition on a row of `corrections`: its state and successors have not been taken back."""


class Reinstatement(NamedTuple):
    position: int | None = None
    floor: bytes = b""


def add(db: Connection, seq: int, num: int, member: bytes, position: int, floor: bytes, start: int) -> bool:
    """Note a reinstatement, and say whether it is news to that member."""
    sql = "SELECT 1 FROM reinstatements WHERE num = ? AND member = ? AND floor = ? AND ended IS NULL"
    if db.execute(sql, (num, member, floor)).get:
        return False
    db.execute("INSERT INTO reinstatements VALUES (?, ?, ?, ?, ?, ?, NULL)", (num, seq, member, position, floor, start))
    return True


def latest(db: Connection, num: int, member: bytes | None = None) -> Reinstatement:
    """Return the record's last reinstatement, of all or of one member's. If it has had none, that has no position."""
    which = "num = ? AND member = coalesce(?, member) AND ended IS NULL ORDER BY floor DESC LIMIT 1"
    return Reinstatement(
        *db.execute(f"SELECT position, floor FROM reinstatements WHERE {which}", (num, member)).get or ()
    )


def is_disowned(db: Connection, seq: int, source: int, target: bytes) -> bool:
    """Say whether a foreign record's claim to supersede another is void.

    A message has no order, so once a record has been reinstated, only its own statements can name its successors.
    """
    named = f"SELECT 1 FROM corrections WHERE num = it.num AND instr(successors, lower(hex(claimant.id))) AND {COUNTS}"
    sql = (
        "SELECT 1 FROM records AS it, records AS claimant WHERE it.id = :target AND claimant.num = :source "
        "AND claimant.external AND EXISTS (SELECT 1 FROM reinstatements WHERE num = it.num AND ended IS NULL) "
        f"AND NOT EXISTS ({named})"
    )
    return bool(db.execute(sql, {"target": target, "source": source, "at": seq}).get)


def end(db: Connection, seq: int, num: int, floor: bytes) -> None:
    """End the reinstatements that name an entry at or after `floor`, since that branch of the history has lost."""
    db.execute("UPDATE reinstatements SET ended = ? WHERE num = ? AND floor >= ? AND ended IS NULL", (seq, num, floor))
