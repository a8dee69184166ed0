"""Legal holds. While one covers some words, nothing destroys them.

Admitted words are destroyed only by `Writer.erase`, which asks `covering`. Mail that was never admitted is destroyed
only by leaving the hold, which first offers it to `preserve`.
"""

from typing import Literal

from federation.service.transactions import Connection
from node.errors import not_found
from node.legal.selection import Selection, Selector
from node.store import events
from node.store.events import Origin, PolicyEvent


class HoldPlaced(PolicyEvent):
    type: Literal["legal_hold.placed"] = "legal_hold.placed"
    selection: Selection
    reason: str

    def project(self, db: Connection, seq: int) -> None:
        db.execute("INSERT INTO legal_holds VALUES (?, NULL)", (seq,))


class HoldReleased(PolicyEvent):
    type: Literal["legal_hold.released"] = "legal_hold.released"
    hold: int
    reason: str

    def project(self, db: Connection, seq: int) -> None:
        db.execute("UPDATE legal_holds SET ended = ? WHERE seq = ?", (seq, self.hold))


class HoldsInForce:
    """It is good for one transaction or snapshot."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._selectors = {
            seq: Selector(db, events.read(db, seq, HoldPlaced).selection)
            for (seq,) in db.rows("SELECT seq FROM legal_holds WHERE ended IS NULL ORDER BY seq")
        }

    def __bool__(self) -> bool:
        return bool(self._selectors)

    def covering(self, num: int) -> list[int]:
        """List the holds that cover a record."""
        return [seq for seq, selector in self._selectors.items() if selector.has_record(num)]

    def cover_unadmitted(self, member: bytes, sender: bytes, address: str | None, time: int) -> bool:
        return any(each.has_unadmitted(member, sender, address, time) for each in self._selectors.values())


def preserve(db: Connection, seq: int, came: tuple[bytes, bytes, str | None, int], signed: bytes, proof: bytes) -> None:
    """Keep a unit that is leaving the hold unadmitted. `came` is to whom, from whom, from what address and when."""
    db.execute("INSERT INTO preserved VALUES (?, ?, ?, ?, ?, ?, ?)", (seq, *came, signed, proof))


def release(db: Connection, origin: Origin, hold: int, reason: str) -> None:
    """End a hold, and destroy the refused mail that only it kept."""
    if not db.rows("SELECT 1 FROM legal_holds WHERE seq = ? AND ended IS NULL", (hold,)):
        raise not_found(f"No legal hold in force has the number {hold}. See `tidings legal-hold list`.")
    HoldReleased(cause=origin, hold=hold, reason=reason).write(db)
    others = HoldsInForce(db)
    for seq, *came in db.rows("SELECT seq, member, sender, address, time FROM preserved"):
        if not others.cover_unadmitted(*came):
            db.execute("DELETE FROM preserved WHERE seq = ?", (seq,))
            db.scrub_after_commit()


def numbers(db: Connection) -> list[int]:
    return [seq for (seq,) in db.rows("SELECT seq FROM legal_holds ORDER BY seq")]


def read(db: Connection, hold: int) -> tuple[HoldPlaced, HoldReleased | None]:
    ended = db.execute("SELECT ended FROM legal_holds WHERE seq = ?", (hold,)).get
    return events.read(db, hold, HoldPlaced), events.read(db, ended, HoldReleased) if ended else None
