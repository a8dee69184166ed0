"""Makes this home's bookmarks, and judges those that come back. Each function runs inside the caller's transaction.

A bookmark names the last row of each of the workspace's logs: of records, of policy, and of chunks that have arrived.
Whatever a home has confirmed or written is in one of them by then, so a log that lacks its row has lost something. The
names are encrypted, so that nobody learns how busy the workspace is, and signed, so that only its giver can make one.
"""

from collections.abc import Iterator
from contextlib import suppress

from nacl.exceptions import CryptoError
from nacl.secret import Aead

from federation import clock
from federation.core import cose, limits
from federation.core.entries import RESETS, Entry
from federation.core.errors import TidingsError
from federation.core.history import TrustedHistory
from federation.core.principal import Principal
from federation.service.transactions import Connection
from node.access import heirs, member_states, members
from node.attention import alarms
from node.errors import NodeCode
from node.legal import rollbacks
from node.mail import gaps
from node.mail.outbound.outbox import MESSAGE_LIFETIME

_NUMBER = 8  # bytes, of a time and of a row's number
_HASH = 16  # bytes that are kept of a row's hash
_LOGS = ("events", "policy_events", "chunk_arrivals")
_LATEST = f"SELECT secret, {', '.join(f'{log}.seq, {log}.hash' for log in _LOGS)} FROM bookmark_secret " + " ".join(
    f"LEFT JOIN {log} ON {log}.seq = (SELECT max(seq) FROM {log})" for log in _LOGS
)


def make(db: Connection, me: Principal, now: int) -> bytes:
    secret, *found = db.execute(_LATEST).get
    rows = zip(found[::2], found[1::2], strict=True)
    place = Aead(secret).encrypt(b"".join(_name(seq or 0, hash_) for seq, hash_ in rows))
    return cose.sign("bookmark", now.to_bytes(_NUMBER) + bytes(place), me.key("signing"))


def note_chunk(db: Connection) -> None:
    """Note that a new chunk has been stored, so that the next bookmark covers it."""
    db.execute("INSERT INTO chunk_arrivals (hash) VALUES (randomblob(?))", (_HASH,))


def account_for(db: Connection, bookmark: bytes, histories: Iterator[TrustedHistory], shown_by: str) -> bool:
    """Say whether its holder may drop a bookmark. If it proves a loss that nothing has made good, raise the alarm.

    `histories` are the member's, and then that of whoever signs for them now.
    """
    try:
        signed = cose.parse("bookmark", bookmark)
        if (is_in_log := _is_in_log(db, signed.payload[_NUMBER:])) or (later := _resets(signed, histories)) is None:
            return True
    except TidingsError:
        return True  # this home never gave it
    given = int.from_bytes(signed.payload[:_NUMBER])
    if any(_explains(db, each, given, is_ours=is_in_log is not None) for each in later):
        return True
    if all(each.action == "restore" for each in later):
        report_loss(db, "bookmark", given, shown_by)
        return False
    # A thief can sign any number under a stolen key, so all of those share one alarm.
    if not any(each.endswith(signed.kid.hex()) for each in alarms.subjects(db, NodeCode.TURN_UNCHECKED)):
        report_loss(db, signed.kid.hex(), given, shown_by)
    return True


def _explains(db: Connection, reset: Entry, given: int, *, is_ours: bool) -> bool:
    """Say whether a reset has made good what a bookmark shows to be missing."""
    if reset.action == "restore":
        return _reaches(reset, given)
    if not is_ours:  # a recovery into a new workspace has told of its losses, and a thief may have had the key alone
        return True
    # A copy of this workspace spoke. If that was no thief's, its losses may have begun before the theft was said to.
    is_restored = any(start - limits.CLOCK_SKEW <= given <= end for start, end in rollbacks.stretches(db).items())
    was_behind = alarms.last_raised(db, NodeCode.HOME_BEHIND, members.owner(db).principal.hex()) >= given
    return _reaches(reset, given) and (is_restored or was_behind)


def _reaches(reset: Entry, given: int) -> bool:
    """Say whether a reset has had mail offered again from that time on.

    Contacts go back a little further than asked. A takeover gets no credit for that: its time is the last turn's, which
    in a home that was put back can come moments after a long stretch of lost mail.
    """
    return (reset.since or 0) - (0 if reset.action == "restore" else limits.CLOCK_SKEW) <= given


def _name(seq: int, hash_: bytes | None) -> bytes:
    return seq.to_bytes(_NUMBER) + (hash_ or bytes(_HASH))[:_HASH]


def _is_in_log(db: Connection, place: bytes) -> bool | None:
    """Say whether each log has the row that is named. None if another workspace named them."""
    with suppress(CryptoError, ValueError):
        named, ours = Aead(db.execute("SELECT secret FROM bookmark_secret").get).decrypt(place), b""
        for log in _LOGS:
            seq = int.from_bytes(named[len(ours) :][:_NUMBER])
            ours += _name(seq, db.execute(f"SELECT hash FROM {log} WHERE seq = ?", (min(seq, limits.INTEGER),)).get)
        return ours == named
    return None


def _resets(signed: cose.Signed, histories: Iterator[TrustedHistory]) -> list[Entry] | None:
    """Check the signature, and list the resets since its key was last active. None if the key is in no history."""
    for history in histories:
        entries = [link.entry for link in history.links]
        if with_key := [each for each in entries if each.key("signing").kid == signed.kid]:
            signed.verify(with_key[-1].key("signing"))
            later = entries[with_key[-1].position + 1 :]
            # Once a member has an heir, it is the heir's resets that have their mail offered again.
            later += [link.entry for heir in histories if heir.principal != history.principal for link in heir.links]
            return [each for each in later if each.action in RESETS]
    return None


def report_loss(db: Connection, occasion: str, given: int, shown_by: str) -> None:
    """Tell every member. Nobody knows when the two copies parted, so a takeover will ask for all that is offered."""
    message = (
        f"This home lacks something that it once had: {shown_by} has shown proof, under your own signature. It was put "
        "back from a snapshot, or a copy of it has spoken, and your relay did not notice. Mail goes on. Run `tidings "
        "takeover`, so that contacts send again what is missing. If you know of no snapshot or copy, your keys are "
        "stolen: run `tidings keys recover`."
    )
    for member in (each.principal for each in members.everyone(db) if each.address):
        if member_states.activity(db, member) == "active":
            subject, start = f"{member.hex()} {occasion}", gaps.start(db, signer := heirs.signer(db, member))
            is_news = start is None or given < start or given > alarms.last_raised(db, NodeCode.TURN_UNCHECKED, subject)
            gaps.open_at(db, signer, max(0, min(given, clock.now() - MESSAGE_LIFETIME)))
            alarms.sound(db, TidingsError(NodeCode.TURN_UNCHECKED, message), subject, member=member, again=is_news)
