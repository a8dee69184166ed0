"""What a change in a correspondent's history means here. Each function runs inside the caller's transaction."""

from federation import clock
from federation.core import cbor, limits
from federation.core.attestation import TrustedIdentity
from federation.core.entries import RESETS, Link
from federation.core.history import TrustedHistory
from federation.core.parts import sortable
from federation.core.recoveries import Displacement
from federation.core.thefts import thefts_in
from federation.core.units import Notice
from federation.service.transactions import Connection
from node.access import contacts
from node.access.contacts import Sender
from node.mail import peers, updates
from node.mail.inbound import hold
from node.mail.mail_events import EvidenceSuspected, MessageSuspected
from node.mail.outbound import outbox
from node.mail.outbound.outbox import Route
from node.mail.standing import asking, disputes
from node.store.events import Origin

RECHECK = limits.DAY
RECENT = 30 * limits.DAY

_ONE = "member = ? AND principal = ?"
_STATE = "home, address, head, resets, capabilities, thefts"


def note(db: Connection, member: bytes, identity: TrustedIdentity, now: int) -> None:
    """Note that mail has passed between them. Their resets from before the first time concern nothing here."""
    who = (member, identity.author)
    if db.execute(f"SELECT exchanged FROM correspondents WHERE {_ONE}", who).get != now:
        db.execute(
            f"INSERT INTO correspondents (member, principal, {_STATE}, exchanged, due) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT DO UPDATE SET exchanged = excluded.exchanged, due = excluded.due",
            (*who, *_state(identity), now, now + RECHECK),
        )


def has_changed(db: Connection, member: bytes, identity: TrustedIdentity) -> bool:
    row = db.execute(f"SELECT home, address, head FROM correspondents WHERE {_ONE}", (member, identity.author)).get
    return row not in (None, (identity.home, identity.address, identity.history.head))


def heed(db: Connection, origin: Origin, identity: TrustedIdentity) -> None:
    """Act on a change in their history. Call it before any mail is exchanged under `identity`."""
    if not has_changed(db, origin.actor, identity):
        return
    who = (origin.actor, identity.author)
    home, address, resets = db.execute(f"SELECT home, address, resets FROM correspondents WHERE {_ONE}", who).get
    route, heeded = Route(origin.actor, identity.author.hex(), identity.home), set(cbor.decode(resets))
    new = [link for link in _resets(identity) if link.name not in heeded]
    displaced = [each for each in identity.history.displaced if each.entry in heeded]
    if new:
        since = min([*(link.entry.since or 0 for link in new), *(each.since for each in displaced)]) - limits.CLOCK_SKEW
        updates.review(db, outbox.offer_again(db, route, since, origin.time))
    first = identity.history.links[0]
    if is_new_heir := bool(identity.succession and first.name not in heeded):
        updates.review(db, outbox.offer_again(db, route, first.entry.time - limits.CLOCK_SKEW, origin.time))
    lacked, lacks = peers.lacks(db, *who), peers.missing_from(identity.history.current.capabilities)
    if new or is_new_heir or ("inquiry" in lacked and "inquiry" not in lacks):
        asking.ask_afresh(db, *who)
    if restores := [link.entry.since or 0 for link in new if link.entry.action == "restore"]:
        asking.prove_since(db, *who, min(restores) - limits.CLOCK_SKEW)
    if thefts := [link for link in new if link.entry.action != "restore"]:
        first = min(thefts, key=lambda link: link.entry.since or 0)
        _suspect(db, origin, identity.author, first.entry.since or 0, first.name)
    for displacement in displaced:
        _displace(db, origin, identity.author, displacement)
    if identity.home != home:
        outbox.reroute(db, route)
    if identity.address and address and contacts.pinned(db, address) == identity.author:
        contacts.pin(db, origin, identity.address, identity.author)
    sql = f"UPDATE correspondents SET ({_STATE}) = (?, ?, ?, ?, ?, ?) WHERE {_ONE}"
    db.execute(sql, (*_state(identity), *who))


def disown_leaver(db: Connection, history: TrustedHistory, branch: TrustedHistory, since: int) -> None:
    """Undo the trust in a recovery that has turned out to be a departure, wherever it was followed before that."""
    recoveries = [link.name for link in history.links if link.entry.action == "recover" and not branch.has(link.name)]
    sql = "SELECT member, resets FROM correspondents WHERE principal = ?"
    for member, resets in db.rows(sql, (history.principal,)):
        if followed := [name for name in recoveries if name in cbor.decode(resets)]:
            _disown(db, member, history.principal, followed[0], branch.epoch[0] + 1, since)


def disown_heirs(db: Connection, history: TrustedHistory, since: int) -> None:
    """Undo the trust in the heirs of a principal, since the claim on it has turned out void."""
    for (member,) in db.rows("SELECT member FROM correspondents WHERE principal = ?", (history.principal,)):
        _disown(db, member, history.principal, history.head, history.epoch[0] + 1, since)


def of(db: Connection, member: bytes) -> list[bytes]:
    sql = "SELECT principal FROM correspondents WHERE member = ?1 AND principal != ?1"
    return [principal for (principal,) in db.rows(sql, (member,))]


def notify(db: Connection, member: bytes, now: int) -> None:
    """Tell every correspondent who is not blocked that the member's history has changed."""
    sql = "SELECT principal, address, home FROM correspondents WHERE member = ?1 AND principal != ?1"
    for other in [Sender(*row) for row in db.rows(sql, (member,))]:
        rule = contacts.rule_for(db, member, other)
        if rule is None or rule.action == "accept":
            outbox.enqueue_unit(db, other, Notice(**outbox.opening(member, other, now)))


def address_of(db: Connection, member: bytes, principal: bytes) -> str | None:
    address: str | None = db.execute(f"SELECT address FROM correspondents WHERE {_ONE}", (member, principal)).get
    return address


def as_last_seen(db: Connection, member: bytes, principal: bytes) -> Sender:
    return Sender(principal, address_of(db, member, principal), home_of(db, member, principal))


def home_of(db: Connection, member: bytes, principal: bytes) -> str:
    return str(db.execute(f"SELECT home FROM correspondents WHERE {_ONE}", (member, principal)).get)


def recent_homes(db: Connection, member: bytes, *, but: str, most: int) -> list[str]:
    sql = "SELECT home FROM correspondents WHERE member = ? AND home != ? GROUP BY home ORDER BY max(exchanged) DESC"
    return [home for (home,) in db.rows(f"{sql} LIMIT ?", (member, but, most))]


def put_off(db: Connection, member: bytes, principal: bytes, now: int, seconds: int) -> None:
    """Put off the next lookup. After a long silence there is still one a month, since a theft may be reported late."""
    sql = f"UPDATE correspondents SET due = iif(exchanged > ?, ?, ?) WHERE {_ONE}"
    db.execute(sql, (now - RECENT, now + seconds, now + RECENT, member, principal))


def put_off_all(db: Connection, member: bytes, principal: bytes, now: int, seconds: int) -> None:
    """Put off the questions for them too, after a failure."""
    put_off(db, member, principal, now, seconds)
    asking.put_off(db, member, principal, now, seconds)


def _resets(identity: TrustedIdentity) -> list[Link]:
    return [link for link in identity.history.links if link.entry.action in RESETS]


def _state(identity: TrustedIdentity) -> tuple[str, str | None, bytes, bytes, str, bytes]:
    return (
        identity.home,
        identity.address,
        identity.history.head,
        cbor.encode([link.name for link in _resets(identity)] + ([identity.principal] if identity.succession else [])),
        " ".join(identity.history.current.capabilities or ()),
        cbor.encode([list(each) for each in thefts_in(identity.history)]),
    )


def _displace(db: Connection, origin: Origin, author: bytes, displacement: Displacement) -> None:
    """Undo the trust in a recovery that has lost to a rival. All that came under it is another's word."""
    _suspect(db, origin, author, displacement.since, displacement.entry)
    disputes.overrule(db, origin, author, sortable([displacement.recoveries]))


def _disown(db: Connection, member: bytes, author: bytes, entry: bytes, recoveries: int, since: int) -> None:
    """Mark all that the wrong party has said since then, and offer again what they have answered."""
    origin, route = Origin.of_node(member), Route(member, author.hex(), home_of(db, member, author))
    _displace(db, origin, author, Displacement(entry=entry, recoveries=recoveries, since=since, until=origin.time))
    updates.review(db, outbox.offer_again(db, route, since, origin.time))


def _suspect(db: Connection, origin: Origin, author: bytes, since: int, entry: bytes) -> None:
    """Mark what arrived since the theft. Its own date is no guide, since a thief can write any."""
    hold.suspect(db, origin.actor, author, since, entry)
    asking.forget_confirmations(db, origin.actor, author, since)
    restated = "EXISTS (SELECT 1 FROM signed JOIN changes USING (seq) WHERE signed.num = records.num AND time >= ?2)"
    sql = f"SELECT id FROM records WHERE external AND author = ?1 AND (arrived >= ?2 OR {restated})"
    for (record,) in db.rows(f"{sql} AND num NOT IN (SELECT num FROM suspects)", (author, since)):
        MessageSuspected(cause=origin, record=record, entry=entry).write(db)
    sql = (
        "SELECT id, min(seq) FROM (SELECT num, seq, party, doubted FROM evidence UNION ALL "
        "SELECT num, seq, NULL, doubted FROM closures) JOIN changes USING (seq, num) JOIN records USING (num) "
        "WHERE coalesce(party, author) = ? AND changes.time >= ? AND doubted IS NULL GROUP BY num"
    )
    for request, start in db.rows(sql, (author, since)):
        EvidenceSuspected(cause=origin, record=request, party=author, start=start).write(db)


def pull_back(db: Connection, now: int) -> None:
    """Bring back the lookups and the questions that a fast clock has put off for longer than any is meant to be."""
    sql = "UPDATE correspondents SET due = min(due, ?1 + iif(exchanged > ?1 - ?2, ?3, ?2)) WHERE due > ?1 + ?3"
    db.execute(sql, (now, RECENT, RECHECK))
    asking.pull_back(db, now)


def hurry(db: Connection, most: int) -> None:
    """Make the soonest lookups of recent correspondents due now."""
    soonest = "SELECT rowid FROM correspondents WHERE due IS NOT NULL AND exchanged > ? ORDER BY due LIMIT ?"
    db.execute(f"UPDATE correspondents SET due = 0 WHERE rowid IN ({soonest})", (clock.now() - RECENT, most))
