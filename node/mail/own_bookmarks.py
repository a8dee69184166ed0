"""Makes this home's bookmarks, and judges those that come back. Each function runs inside the caller's transaction.

A bookmark names the last event of the workspace's log. Whatever a home has confirmed or written is an event by then, so
a log that lacks that event has lost something. The name is encrypted, so that nobody learns how busy the workspace is,
and signed, so that nobody else can raise the alarm.
"""

from collections.abc import Iterable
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
from node.access import member_states, members
from node.attention import alarms
from node.errors import NodeCode
from node.mail import gaps
from node.mail.outbound.outbox import MESSAGE_LIFETIME
from node.store import events

_NUMBER = 8  # bytes, of a time and of an event's number
_LATEST = "LEFT JOIN events ON seq = (SELECT max(seq) FROM events)"


def make(db: Connection, me: Principal, now: int) -> bytes:
    secret, seq, hash_ = db.execute(f"SELECT secret, seq, hash FROM bookmark_secret {_LATEST}").get
    place = Aead(secret).encrypt((seq or 0).to_bytes(_NUMBER) + (hash_ or events.START))
    return cose.sign("bookmark", now.to_bytes(_NUMBER) + bytes(place), me.key("signing"))


def account_for(db: Connection, bookmark: bytes, histories: Iterable[TrustedHistory], shown_by: str) -> bool:
    """Say whether its holder may drop a bookmark. If it proves a loss that nothing has made good, raise the alarm."""
    try:
        signed = cose.parse("bookmark", bookmark)
        if (is_in_log := _is_in_log(db, signed.payload[_NUMBER:])) or (later := _resets(signed, histories)) is None:
            return True
    except TidingsError:
        return True  # this home never gave it
    given = int.from_bytes(signed.payload[:_NUMBER])
    # A reset from before then has had that mail offered again. One that made a new workspace has told of its losses.
    if any(_reaches(each, given) or is_in_log is None for each in later):
        return True
    if all(each.action == "restore" for each in later):
        _sound(db, "bookmark", given, shown_by)
        return False
    # A thief can sign any number under a stolen key, so all of those share one alarm.
    if not any(each.endswith(signed.kid.hex()) for each in alarms.subjects(db, NodeCode.TURN_UNCHECKED)):
        _sound(db, signed.kid.hex(), given, shown_by)
    return True


def _reaches(reset: Entry, given: int) -> bool:
    """Say whether a reset has had mail offered again from that time on.

    Contacts go back a little further than asked. A takeover gets no credit for that: its time is the last turn's, which
    in a home that was put back can come moments after a long stretch of lost mail.
    """
    return (reset.since or 0) - (0 if reset.action == "restore" else limits.CLOCK_SKEW) <= given


def _is_in_log(db: Connection, place: bytes) -> bool | None:
    """Say whether the log has the event. None if another workspace named it."""
    with suppress(CryptoError, ValueError):
        named = Aead(db.execute("SELECT secret FROM bookmark_secret").get).decrypt(place)
        seq = int.from_bytes(named[:_NUMBER])
        return seq == 0 or (seq <= events.head(db) and events.hash_at(db, seq) == named[_NUMBER:])
    return None


def _resets(signed: cose.Signed, histories: Iterable[TrustedHistory]) -> list[Entry] | None:
    """Check the signature, and list the resets since its key was last active. None if the key is in no history."""
    for history in histories:
        entries = [link.entry for link in history.links]
        if with_key := [each for each in entries if each.key("signing").kid == signed.kid]:
            signed.verify(with_key[-1].key("signing"))
            return [each for each in entries[with_key[-1].position + 1 :] if each.action in RESETS]
    return None


def _sound(db: Connection, occasion: str, given: int, shown_by: str) -> None:
    """Tell every member. Nobody knows when the two copies parted, so a takeover will ask for all that is offered."""
    message = (
        f"This home lacks something that it once had: {shown_by} has shown proof, under your own signature. It was put "
        "back from a snapshot, or a copy of it has spoken, and your relay did not notice. Mail goes on. Run `tidings "
        "takeover`, so that contacts send again what is missing. If you know of no snapshot or copy, your keys are "
        "stolen: run `tidings keys recover`."
    )
    for member in (each.principal for each in members.everyone(db) if each.address):
        if member_states.of(db, member).state == "active":
            subject, start = f"{member.hex()} {occasion}", gaps.start(db, member)
            is_news = start is None or given < start or given > alarms.last_raised(db, NodeCode.TURN_UNCHECKED, subject)
            gaps.open_at(db, member, max(0, min(given, clock.now() - MESSAGE_LIFETIME)))
            alarms.sound(db, TidingsError(NodeCode.TURN_UNCHECKED, message), subject, member=member, again=is_news)
