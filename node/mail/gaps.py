"""A gap is the time since this home last spoke, in which another copy may have confirmed mail that this one lacks.

It opens when the home finds itself behind or takes over, and closes once the member's history asks contacts to offer
that mail again. Each function runs inside the caller's transaction.
"""

from federation import clock
from federation.core import limits
from federation.core.entries import Entry
from federation.core.errors import TidingsError
from federation.core.history import TrustedHistory
from federation.service.transactions import Connection
from node.attention import alarms
from node.errors import NodeCode


def open_gap(db: Connection, history: TrustedHistory, earlier: int | None = None) -> int:
    """Open the member's gap, or widen it to `earlier`. Return when it begins."""
    spoke = db.execute("SELECT max(spoke) FROM turns WHERE relay = ?", (history.current.relay,)).get
    since = min(spoke or history.links[0].entry.time, clock.now() if earlier is None else earlier, clock.now())
    return open_at(db, history.principal, since)


def open_at(db: Connection, member: bytes, since: int) -> int:
    """Open a gap that is known to begin no earlier than `since`, as that of a backup does."""
    sql = "INSERT INTO gaps VALUES (?, ?) ON CONFLICT DO UPDATE SET since = min(since, excluded.since) RETURNING since"
    return int(db.execute(sql, (member, since)).get)


def start(db: Connection, member: bytes) -> int | None:
    since: int | None = db.execute("SELECT since FROM gaps WHERE member = ?", (member,)).get
    return since


def members_with_one(db: Connection) -> list[bytes]:
    return [member for (member,) in db.rows("SELECT member FROM gaps")]


def forget(db: Connection, member: bytes) -> None:
    """Drop the gap of a member for whom an heir's entry has asked."""
    db.execute("DELETE FROM gaps WHERE member = ?", (member,))
    alarms.resolve(db, member, [NodeCode.HOME_BEHIND, NodeCode.TURN_UNCHECKED])


def close(db: Connection, member: bytes, reset: Entry) -> None:
    """End the gap, if the member's new entry makes contacts go back that far. If not, say what is left to do."""
    offered_from = (reset.since or 0) - limits.CLOCK_SKEW
    db.execute("DELETE FROM gaps WHERE member = ? AND since >= ?", (member, offered_from))
    alarms.resolve(db, member, [NodeCode.HOME_BEHIND, NodeCode.TURN_UNCHECKED])
    is_in_hand = member.hex() in alarms.subjects(db, NodeCode.CHANGE_UNFINISHED)  # that command goes on to close it
    if start(db, member) is not None and not is_in_hand:
        message = (
            "This home speaks again, but another copy may have taken mail before the time that you gave as --since. "
            "Run `tidings takeover`, so that contacts send that again too."
        )
        alarms.sound(db, TidingsError(NodeCode.HOME_BEHIND, message), f"{member.hex()} gap", member=member, again=True)
