"""What a home has stored of its own turns. Each function runs inside the caller's transaction."""

from typing import NamedTuple

from federation import clock
from federation.core.envelope import Envelope, check_times, parse_envelope
from federation.core.errors import attempt
from federation.core.history import TrustedHistory
from federation.core.principal import Principal
from federation.core.turns import make_beacon, next_turn
from federation.service.transactions import Connection
from node.identity import installations
from node.mail.outbound import delivery_status


class TakenBeacon(NamedTuple):
    beacon: Envelope
    received: int
    """The time in the relay's receipt."""


def claim(db: Connection, me: Principal, relay: str) -> tuple[Envelope, int | None]:
    """Return the beacon to submit, and the last delivery that it covers.

    That is None for an earlier beacon that had no answer: a copy may hold the very same, so it proves nothing.
    """
    now, last = clock.now(), installations.last_turn(db, me.id)
    turn = next_turn(me, last)
    unanswered = db.execute("SELECT beacon FROM turns WHERE member = ? AND relay = ?", (me.id, relay)).get
    if unanswered and last and turn.is_after(last):
        beacon = parse_envelope(unanswered)
        if beacon.header.sender_home == me.home and attempt(check_times, beacon, now) is None:
            return beacon, None
        turn = last  # no relay would take that beacon now, and to skip its number could miss a copy that has it
    beacon = make_beacon(me, turn, now)
    db.execute(
        "INSERT INTO turns (member, relay, id, beacon, remade) VALUES (?1, ?2, ?3, ?4, ?5) "
        "ON CONFLICT DO UPDATE SET relay = ?2, id = ?3, beacon = ?4, remade = ?5, taken = iif(relay = ?2, taken, NULL)",
        (me.id, relay, turn.id, beacon.data, turn == last),
    )
    return beacon, delivery_status.last_id(db)


def note_taken(db: Connection, beacon: Envelope, received: int) -> None:
    sql = "UPDATE turns SET beacon = NULL, taken = beacon, received = ?, spoke = ? WHERE member = ? AND beacon = ?"
    db.execute(sql, (received, beacon.header.created, beacon.header.sender, beacon.data))


def last_taken(db: Connection, member: bytes, relay: str) -> TakenBeacon | None:
    sql = "SELECT taken, received FROM turns WHERE member = ? AND relay = ? AND taken NOT NULL"
    row = db.execute(sql, (member, relay)).get
    return TakenBeacon(parse_envelope(row[0]), row[1]) if row else None


def last_spoke(db: Connection, history: TrustedHistory) -> int:
    """Return when this home last had a turn as that member or, if it has had none, when their history began."""
    spoke = db.execute("SELECT spoke FROM turns WHERE member = ?", (history.principal,)).get
    return int(spoke or history.links[0].entry.time)


def pass_over_if_remade(db: Connection, beacon: Envelope) -> bool:
    """Give up a number that was refused, if this home had made an earlier beacon for it, which the relay may have."""
    sql = "UPDATE turns SET beacon = NULL WHERE member = ? AND id = ? AND remade"
    db.execute(sql, (beacon.header.sender, beacon.header.id))
    return bool(db.changes())


def forget_taken(db: Connection, member: bytes) -> None:
    """Keep the count, and stop asking the relay about a turn of which it has nothing to say."""
    db.execute("UPDATE turns SET taken = NULL WHERE member = ?", (member,))
