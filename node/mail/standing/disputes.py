"""Disputes: the supersessions and retractions that may be a thief's. Only a person ends one.

A thief who used this home has left them in its log. One who used a copy has left them only with the readers, who say so
when they next ask.
"""

import json

from federation.core import limits
from federation.core.entries import RESETS
from federation.core.errors import TidingsError
from federation.core.history import TrustedHistory
from federation.core.ids import cid
from federation.core.parts import STATES, State
from federation.core.thefts import thefts_in
from federation.service.transactions import Connection
from node.attention import alarms
from node.errors import NodeCode
from node.mail.standing.dispute_events import StateDisputed, StatementsOverruled
from node.records import timeline
from node.records.reader import whole_reader
from node.records.record import Record
from node.store.events import Origin

# Whoever has a home can act as any member, and the news then leaves under the keys of the one who sent the record.
_SINCE_THE_THEFT = """
    SELECT DISTINCT num FROM (
        SELECT num, actor FROM changes WHERE seq >= :start AND action = 'deleted'
        UNION SELECT records.num, actor FROM changes CROSS JOIN claimed_links ON source = changes.num AND added = seq
        CROSS JOIN records ON id = claimed_links.target
        WHERE seq >= :start AND claimed_links.relation = 'supersedes' AND removed IS NULL
    ) AS ended WHERE actor = :member
    OR EXISTS (SELECT 1 FROM deliveries WHERE num = ended.num AND author = :member AND kind != 'message')
"""


def open_after_theft(db: Connection, origin: Origin, history: TrustedHistory) -> None:
    """Dispute what was superseded or retracted here in the member's name, if the last entry reports a theft."""
    thefts = thefts_in(history)
    if not thefts or thefts[-1].position != history.current.position:
        return
    start, before = timeline.seq_at(db, thefts[-1].since - 1) + 1, history.through(thefts[-1].position - 1).epoch
    nums = [num for (num,) in db.rows(_SINCE_THE_THEFT, {"start": start, "member": origin.actor})]
    among = "r.num IN (SELECT value FROM json_each(:nums)) AND NOT r.external AND v.status != 'erased' ORDER BY r.num"
    for record in whole_reader(db).select(among, nums=json.dumps(nums)):
        if record.state != "current" and not _is_open(db, record, origin.actor, None):
            _open(db, StateDisputed(cause=origin, record=record.id, state=record.state, start=start, epoch=[*before]))


def note_belief(
    db: Connection, origin: Origin, history: TrustedHistory, record: Record, holder: str, state: State
) -> None:
    """Dispute the state that a reader takes one of our own records to be in, if we have not put it there.

    That is only the reader's word. Unless a reset since the record was written explains it, there is nothing that a
    person could decide, so they are only told.
    """
    if STATES.index(state) <= STATES.index(record.state) or record.external:
        return
    entries = (link.entry for link in history.links)
    if not any(each.action in RESETS and each.time >= record.time - limits.CLOCK_SKEW for each in entries):
        error = TidingsError(
            NodeCode.STATE_DISPUTED,
            f"{holder} says that {cid(record.id)} is {state}, and here it is not. They may be wrong, so ask them. "
            "If someone else has your keys, run `tidings keys revoke`, and then see `tidings disputes`.",
        )
        subject = f"{cid(origin.actor)} {holder} {history.current.position}"
        alarms.sound(db, error, subject, member=origin.actor, own=False)
    elif not _is_open(db, record, origin.actor, holder):
        _open(db, StateDisputed(cause=origin, record=record.id, state=state, holder=holder))


def overrule(db: Connection, origin: Origin, author: bytes, floor: bytes, record: bytes | None = None) -> None:
    """Rank below all others the statements that a member has had under a recovery that has lost."""
    sql = (
        "SELECT DISTINCT id FROM records CROSS JOIN corrections USING (num) CROSS JOIN signed USING (num, seq) "
        f"WHERE external AND author = ?1 AND rank >= ?2 AND member = ?3 AND {'id = ?4' if record else '?4 IS NULL'}"
    )
    for (id_,) in db.rows(sql, (author, floor, origin.actor, record)):
        StatementsOverruled(cause=origin, record=id_, floor=floor).write(db)


def _is_open(db: Connection, record: Record, member: bytes, holder: str | None) -> bool:
    sql = "SELECT 1 FROM disputes WHERE num = ? AND member = ? AND holder IS ? AND ended IS NULL"
    return bool(db.execute(sql, (record.num, member, holder)).get)


def _open(db: Connection, dispute: StateDisputed) -> None:
    dispute.write(db)
    what = "Some of your records have been superseded or retracted, perhaps not by you."
    if dispute.holder:
        what = (
            "A reader takes one of your records to be superseded or retracted, and here it is not. If you did that "
            "yourself, and a restore or a takeover has lost it, do it again here. Otherwise a thief may have."
        )
    error = TidingsError(NodeCode.STATE_DISPUTED, f"{what} See `tidings disputes`.")
    alarms.sound(db, error, cid(dispute.cause.actor), member=dispute.cause.actor, again=True)
