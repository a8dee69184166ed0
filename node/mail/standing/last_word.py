"""An author's last word on a foreign record, and how old it is."""

from dataclasses import dataclass

from federation import clock
from federation.core import cbor, cose, limits
from federation.service.transactions import Connection
from node.mail.mail_events import Received
from node.records.reader import Reader
from node.records.record import Record
from node.store import contents, events

SILENCE = 7 * limits.DAY


@dataclass(frozen=True)
class LastWord:
    """The unit that stands for a record at one member: the highest statement, or else the message itself."""

    event: Received

    @property
    def name(self) -> bytes:
        return self.event.content

    def signed(self, db: Connection) -> bytes:
        return cose.Signed("unit", self.event.kid, contents.get(db, self.name), self.event.signature).encode()

    def time(self, db: Connection) -> int | None:
        """Return when it was signed, or when it arrived if it claims a later time. An erased one has no time."""
        payload, arrived = contents.get(db, self.name), getattr(self.event, "arrived", None) or self.event.cause.time
        return min(int(cbor.decode(payload)["time"]), arrived) if payload else None


@dataclass(frozen=True)
class Currency:
    """How recent the author's word is. A record of this workspace has the defaults."""

    confirmed: int | None = None
    silent: bool = False
    lost_by_author: bool = False


def of(reader: Reader, record: Record, member: bytes) -> LastWord:
    """Return the last word that a member has had. The record must have been sent to them."""
    [(seq,)] = reader.query(
        "SELECT coalesce((SELECT seq FROM corrections JOIN signed USING (num, seq) "
        "WHERE num = :num AND member = :member AND seq <= :at ORDER BY rank DESC LIMIT 1), "
        "(SELECT min(seq) FROM changes WHERE num = :num AND action = 'received' AND actor = :member))",
        num=record.num,
        member=member,
    )
    return LastWord(events.read(reader.db, seq, Received))


def told(reader: Reader, record: Record) -> list[bytes]:
    """List the members whose word on it counts for the caller: the caller's own, or else all who were sent it."""
    me, recipients = reader.access.caller.member.principal, reader.recipients(record) if record.external else []
    return [me] if me in recipients else recipients


def currency(reader: Reader, record: Record) -> Currency:
    """Say when the author last confirmed the record. A read of an earlier moment has only the statements of then."""
    if not (recipients := told(reader, record)):
        return Currency()
    db, times, is_asked, is_lost = reader.db, [], False, False
    for member in recipients:
        times.append(of(reader, record, member).time(db))
        sql = "SELECT confirmed, due NOT NULL, disclaimed FROM inquiries WHERE num = ? AND member = ?"
        for confirmed, is_due, is_disclaimed in (
            db.rows(sql, (record.num, member)) if reader.at == events.head(db) else ()
        ):
            times.append(confirmed)
            is_asked, is_lost = is_asked or is_due, is_lost or is_disclaimed
    confirmed = max(filter(None, times), default=None)
    is_silent = is_asked and record.state != "retracted" and clock.now() - (confirmed or 0) > SILENCE
    return Currency(confirmed, bool(is_silent), bool(is_lost))
