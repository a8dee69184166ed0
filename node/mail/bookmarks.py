"""The bookmarks that pass between a member and each correspondent. Each function runs inside the caller's transaction.

They ride in the envelopes that leave anyway, and are noted in the commits that are made anyway. Only where mail has
stopped, or a bookmark does not follow from the last, does an empty disposition leave to carry them.
"""

from federation.core import cbor, limits
from federation.core.attestation import TrustedIdentity
from federation.core.bookmark_lists import Bookmarks, hold
from federation.core.ids import digest
from federation.core.principal import Principal
from federation.core.units import Disposition
from federation.service.transactions import Connection
from node.access.contacts import Sender
from node.mail import own_bookmarks
from node.mail.inbound.rule_files import SenderRules
from node.mail.inbound.unit_writer import UnitWriter
from node.mail.outbound import outbox
from node.mail.outbound.outbox import Route

_ONE = "member = ? AND principal = ?"
# Nothing is kept for someone whose mail has only been refused, or any number of strangers could each add a row.
_IF_KNOWN = "FROM correspondents WHERE member = ?1 AND principal = ?2 ON CONFLICT"
_NONE = cbor.encode([])
_LONGEST_SILENCE = 7 * limits.DAY


def enclose(db: Connection, route: Route, me: Principal, recipient: TrustedIdentity, now: int) -> Bookmarks | None:
    """Make what the next envelopes carry. Call it after their units have been read, so that it covers them."""
    if not recipient.history.lists("bookmark"):
        return None
    vouched, held = _read(db, route.author, route.principal)
    return Bookmarks(new=own_bookmarks.make(db, me, now), vouched=vouched, shown=held)


def note_sent(db: Connection, route: Route, enclosed: Bookmarks | None, now: int) -> None:
    """Note that a relay has taken them. Without this, the next envelope only has them shown back at once."""
    if enclosed:
        db.execute(
            f"INSERT INTO bookmarks SELECT ?1, ?2, ?3, ?4, ?5, ?5 {_IF_KNOWN} DO UPDATE SET given = ?3, sent = ?4",
            (route.author, route.principal, digest(enclosed.new), now, _NONE),
        )


def take(writer: UnitWriter, envelopes: list[Bookmarks]) -> None:
    """Judge the member's own that a sender shows, and hold the sender's. Call it once the answers are queued."""
    if not envelopes:
        return
    db, who = writer.db, (writer.member.principal, writer.sender.principal)
    (vouched, held), is_broken = _read(db, *who), False
    shown = dict.fromkeys(bookmark for each in envelopes for bookmark in each.shown)
    sound = [name for each in shown if (name := digest(each)) in vouched or _account_for(writer, each)]
    for each in envelopes:
        held, breaks = hold(held, each)
        is_broken |= breaks
    db.execute(
        f"INSERT INTO bookmarks SELECT ?1, ?2, NULL, 0, ?3, ?4 {_IF_KNOWN} DO UPDATE SET vouched = ?3, held = ?4",
        (*who, cbor.encode(sound[-limits.BOOKMARKS :]), cbor.encode(held)),
    )
    if is_broken:
        _show(db, who[0], writer.sender, writer.origin.time)


def show_after_silence(db: Connection, member: bytes, to: Sender, now: int) -> None:
    """Show a quiet correspondent their bookmarks, since a home that was put back may never write here again.

    That is after a day, and then ever more seldom, while their mail can still be offered again.
    """
    sql = f"SELECT sent, exchanged FROM bookmarks JOIN correspondents USING (member, principal) WHERE {_ONE}"
    if row := db.execute(f"{sql} AND held != ?", (member, to.principal, _NONE)).get:
        last, exchanged = max(row), row[1]
        is_due = now - last >= min(max(last - exchanged, limits.DAY), _LONGEST_SILENCE)
        if is_due and now - exchanged < outbox.MESSAGE_LIFETIME:
            _show(db, member, to, now)


def enqueue_carrier(db: Connection, member: bytes, to: Sender, now: int, due: float = 0) -> None:
    """Queue an empty disposition, so that an envelope leaves to carry the bookmarks."""
    outbox.enqueue_unit(db, to, Disposition(**outbox.opening(member, to, now), outcomes=[], resend=[]), due=due)


def _read(db: Connection, member: bytes, principal: bytes | None) -> tuple[list[bytes], list[bytes]]:
    """Return the names of the member's bookmarks that can be vouched for, and the correspondent's that are held."""
    row = db.execute(f"SELECT given, vouched, held FROM bookmarks WHERE {_ONE}", (member, principal)).get
    given, vouched, held = row or (None, _NONE, _NONE)
    return list(dict.fromkeys(filter(None, [given, *cbor.decode(vouched)]))), cbor.decode(held)


def _account_for(writer: UnitWriter, bookmark: bytes) -> bool:
    histories = (each() for each in (writer.own_history, writer.signers_history) if each)
    return own_bookmarks.account_for(writer.db, bookmark, histories, writer.sender.address or "a correspondent")


def _show(db: Connection, member: bytes, to: Sender, now: int) -> None:
    """Queue an empty disposition, unless they are blocked, or one waits that will carry the bookmarks."""
    sql = "SELECT 1 FROM deliveries WHERE author = ? AND target = ? AND due NOT NULL AND kind = 'disposition' LIMIT 1"
    if not (db.execute(sql, (member, to.principal.hex())).get or SenderRules(db, member, to, None).is_blocked):
        enqueue_carrier(db, member, to, now)
