"""Ends the deliveries that get no answer: by a permanent error, by age, or because they are withdrawn or erased.

Each function runs inside the caller's transaction. `outbox` has the states of a delivery.
"""

from collections.abc import Sequence
from typing import Any

from federation import clock
from federation.core.errors import Code, TidingsError
from federation.service.transactions import Connection
from node.errors import NodeCode
from node.mail.outbound.outbox import (
    LAST_CALL,
    NEVER_GIVEN_UP,
    OF_RECORD,
    REACHED,
    ROUTE,
    Route,
    Waiting,
    put_aside,
    seal_afresh,
)

_STATEMENT_PAUSE = 3600


def give_up(db: Connection, which: Route | Sequence[Waiting], error: TidingsError) -> None:
    """Close what has met a permanent error. A statement only waits, since no relay or directory may silence one."""
    if isinstance(which, Route):
        # What a relay has taken may well arrive, and an answer that is owed stays owed.
        _close(
            db, f"{ROUTE} AND num AND seals = 0 AND kind NOT IN {NEVER_GIVEN_UP}", which._asdict(), "rejected", error
        )
        return
    for unit in which:
        if unit.kind in NEVER_GIVEN_UP:
            put_aside(db, unit, error, clock.exact() + _STATEMENT_PAUSE)
        else:
            _close(db, "id = :id", {"id": unit.id}, "rejected", error)


def reject(db: Connection, where: str, values: dict[str, Any], error: TidingsError) -> None:
    """Give up the open deliveries that meet a condition, for a reason of this workspace's own."""
    _close(db, where, values, "rejected", error)


def expire(db: Connection, route: Route, now: float) -> None:
    """Give up what has waited for 30 days. That is for good, so the caller has had the date confirmed."""
    values = {**route._asdict(), "last_call": now + LAST_CALL}
    error = TidingsError(NodeCode.MESSAGE_EXPIRED, "The recipient did not confirm it within 30 days.")
    _close(db, f"{ROUTE} AND expires <= :last_call", values, "expired", error)


def tidy(db: Connection, route: Route, now: float) -> None:
    """Drop the statements about what never arrived, and seal afresh what was in an envelope that has expired."""
    values = {**route._asdict(), "now": now}
    about = "SELECT 1 FROM deliveries AS it WHERE it.author = deliveries.author AND it.target = deliveries.target"
    db.execute(
        f"DELETE FROM deliveries WHERE {ROUTE} AND open AND kind IN ('correction', 'closure') "
        f"AND NOT EXISTS ({about} AND it.num = deliveries.num AND kind != 'message' AND kind = 'record' AND {REACHED}) "
        f"AND NOT EXISTS ({about} AND {REACHED} "
        "AND unit = (SELECT content FROM revisions WHERE num = deliveries.num LIMIT 1))",
        values,
    )
    # An envelope expires with its oldest unit, so younger ones may outlive it.
    for (name,) in db.rows(f"SELECT name FROM envelopes WHERE {ROUTE} AND due <= :now AND expires <= :now", values):
        seal_afresh(db, name, TidingsError(Code.ENVELOPE_EXPIRED, "It was not collected in time."), now)


def withdraw(db: Connection, author: bytes | None, unit: bytes, num: int) -> int:
    """Stop a message with all it encloses, or a record. Statements go on, since a copy may have arrived."""
    error = TidingsError(NodeCode.MESSAGE_WITHDRAWN, "You withdrew it. A copy that had left may still arrive.")
    sql = (
        "UPDATE deliveries SET withdrawn = 1, parts_sent = parts, code = ?, problem = ? "
        "WHERE unit = ? AND parts_done < parts"
    )
    db.execute(sql, (error.code, error.message, unit))
    sql = (
        f"SELECT count(DISTINCT target) FROM deliveries WHERE {OF_RECORD} AND open "
        "AND kind IN ('message', 'record', 'chunk')"
    )
    count = db.execute(sql, values := {"author": author, "unit": unit, "num": num}).get
    _close(db, f"{OF_RECORD} AND kind IN ('message', 'record', 'chunk')", values, "rejected", error)
    return int(count)


def erase(db: Connection, unit: bytes, num: int) -> None:
    """Withdraw a record, and destroy each unit that has its words, or a reason for it."""
    withdraw(db, None, unit, num)
    which = "(num = :num AND kind != 'message' AND kind IN ('record', 'evidence', 'closure') OR source = :num)"
    _close(db, which, {"num": num}, "rejected", TidingsError(NodeCode.MESSAGE_WITHDRAWN, "It was erased."))
    db.execute(f"UPDATE deliveries SET payload = NULL, dismissed = 1 WHERE {which}", {"num": num})


def _close(db: Connection, where: str, values: dict[str, Any], ended: str, error: TidingsError) -> None:
    db.execute(f"DELETE FROM deliveries WHERE {where} AND open AND num IS NULL", values)
    db.execute(
        f"UPDATE deliveries SET open = 0, due = NULL, ended = :ended, code = :code, problem = :problem "
        f"WHERE {where} AND open",
        {**values, "ended": ended, "code": error.code, "problem": error.message},
    )
