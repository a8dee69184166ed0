"""What each member has told each recipient about a record, as the outbox remembers it."""

import os
from dataclasses import dataclass
from typing import Any

from federation import clock
from federation.core import cbor, limits
from federation.core.ids import cid, digest
from federation.core.names import domain_of
from federation.core.parts import Boundary
from federation.core.units import Party, Statement
from federation.service.transactions import Connection
from node.mail.outbound import outbox
from node.mail.outbound.outbox import REACHED, Route
from node.records.record import Record

# While a record's state is disputed, it is stated as before the reset, so that it can still be taken back.
_EPOCH = """
    SELECT recoveries, position FROM disputes WHERE num = ?2 AND member = ?1 AND holder IS NULL AND ended IS NULL
    UNION ALL SELECT recoveries, position FROM member_states WHERE member = ?1 LIMIT 1
"""


@dataclass(frozen=True)
class LastSent:
    """The last unit of some kinds that went one way about one record."""

    gist: bytes | None
    """A digest of what it said, to tell whether there is news."""
    substance: bytes | None
    revision: int | None
    follow: bool
    boundary: Boundary | None
    approval: bytes | None
    id: int
    name: bytes
    kind: str
    is_on_its_way: bool
    """It will be sent until it is answered. A record that is held may never be."""

    def version(self, db: Connection) -> bytes | None:
        """Return the version that it gave, unless it has been erased."""
        return bytes(standing["version"]) if (standing := self.said(db, "standing")) else None

    def said(self, db: Connection, field: str) -> Any:
        payload = db.execute("SELECT payload FROM deliveries WHERE id = ?", (self.id,)).get
        return cbor.decode(payload)[field] if payload else None

    def drop(self, db: Connection) -> None:
        """Forget a correction that has been said again, so that no number of questions adds rows."""
        db.execute("DELETE FROM deliveries WHERE id = ? AND kind = 'correction'", (self.id,))


@dataclass(frozen=True)
class Reached:
    """One recipient outside, whom one member has told of one record."""

    route: Route
    address: str
    num: int

    @property
    def party(self) -> Party:
        return Party(principal=self.route.principal) if self.route.principal else Party(address=self.address)

    def last(self, db: Connection, *kinds: str, about: bytes | None = None) -> LastSent | None:
        """Return the last unit of those kinds. `about` is the id that it named, as a record may have two."""
        sql = (
            "SELECT gist, substance, revision, follow, boundary, approval, id, unit, kind, "
            "open AND (kind != 'record' OR admission != 'held') FROM deliveries WHERE num = ? AND author = ? "
            "AND target = ? AND subject IS coalesce(?, subject) AND kind != 'message' "
            f"AND kind IN ({', '.join('?' * len(kinds))}) ORDER BY id DESC LIMIT 1"
        )
        return next((LastSent(*row) for row in db.rows(sql, (self.num, *self.route[:2], about, *kinds))), None)

    def opening(self, db: Connection, now: int) -> dict[str, Any]:
        """Make the fields of any statement. Its counter follows the clock, so it counts no other recipients."""
        sql = "SELECT max(counter) FROM deliveries WHERE num = ? AND author = ? AND kind != 'message'"
        counter = max((db.execute(sql, (self.num, self.route.author)).get or 0) + 1, int(clock.exact() * 1000))
        epoch = db.execute(_EPOCH, (self.route.author, self.num)).get
        who = {"author": self.route.author, "audience": [self.party]}
        return {**who, "salt": os.urandom(16), "time": now, "order": [*epoch, counter]}

    def say(self, db: Connection, unit: Statement, gist: bytes, **columns: object) -> bytes:
        """Queue a statement, and return its name. Only a record expires; the rest are tried for good."""
        payload = unit.encode()
        expires = unit.time + outbox.MESSAGE_LIFETIME if unit.kind == "record" else limits.INTEGER
        known = {"kind": unit.kind, "num": self.num, "address": self.address, "counter": unit.order[2], "gist": gist}
        outbox.enqueue(db, self.route, name := digest(payload), expires, payload=payload, **known, **columns)
        return name


def toward(db: Connection, author: bytes, to: Party, num: int) -> Reached:
    address = to.address or ""
    sql = "SELECT home FROM correspondents WHERE member = ? AND principal = ?"
    home = db.execute(sql, (author, to.principal)).get or domain_of(address)
    return Reached(
        Route(author, to.principal.hex() if to.principal else address, home), address or cid(to.principal or b""), num
    )


def about(db: Connection, record: Record, *, as_record: bool) -> list[Reached]:
    """List the outsiders who have it, or may yet: as the message that it is, or as a shared record."""
    which = "num = :num AND kind != 'message' AND kind = 'record'" if as_record else "unit = :unit AND kind = 'message'"
    sql = (
        "SELECT author, unhex(target), address, max(id) FROM deliveries "
        f"WHERE {which} AND {REACHED} GROUP BY author, target"
    )
    return [
        toward(db, author, Party(address=address, principal=principal), record.num)
        for author, principal, address, _ in db.rows(sql, {"num": record.num, "unit": record.content})
    ]


def was_sent(db: Connection, record: Record, to: bytes) -> bool:
    return any(each.route.principal == to for how in (True, False) for each in about(db, record, as_record=how))
