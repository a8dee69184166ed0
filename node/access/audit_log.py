"""The audit log: the policy log as an administrator reads it.

Events are read as they are stored, and not through their classes, so a new kind appears with no change here. Only the
kinds that describe a member's own mail and work are left out. The log never has a token: a grant's id is its digest.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from federation.core import cbor, limits
from federation.core.ids import cid
from federation.service.transactions import Connection
from node.access import members
from node.fields import Id, Moment, Output
from node.store import contents, mentions
from node.store.events import Origin

_TOKEN = re.compile("tdg_[0-9a-f]{48}", re.IGNORECASE)
_ID_BYTES = 32
_AT_ONCE = 64
_MENTIONING = "SELECT seq FROM mentions WHERE what = {} AND seq > :after AND time BETWEEN :since AND :until"
_NEXT = f"""
    SELECT seq, data FROM policy_events WHERE seq IN (
        {_MENTIONING.format(":name")} UNION {_MENTIONING.format(":principal")} ORDER BY seq LIMIT {_AT_ONCE}
    ) ORDER BY seq
"""

_Names = Callable[[bytes], str | None]


class AuditEntry(Output):
    seq: int
    time: Moment
    event: str
    member: str
    """The person who acted, or whose agent did."""
    agent: str | None
    acting_for: str | None
    channel: str
    grant: Id | None
    reason: str | None
    details: dict[str, Any]


@dataclass(frozen=True)
class Wanted:
    since: int | None = None
    until: int | None = None
    member: str | None = None
    """What they did, and what was done to them."""


def entries(db: Connection, wanted: Wanted, after: int) -> Iterator[AuditEntry]:
    """Yield the entries after that `seq`, the oldest first."""
    names = cache(lambda principal: db.execute("SELECT name FROM members WHERE principal = ?", (principal,)).get)
    member = members.with_name(db, wanted.member) if wanted.member else None
    values = {"name": wanted.member or mentions.EVERY, "principal": member and member.principal}
    period = {"since": wanted.since or 0, "until": limits.INTEGER if wanted.until is None else wanted.until}
    if wanted.since and not after:
        first = "SELECT min(seq) FROM mentions INDEXED BY mentions_by_time WHERE what = '' AND time >= ?"
        after = (db.execute(first, (wanted.since,)).get or limits.INTEGER) - 1
    while rows := db.rows(_NEXT, {**values, **period, "after": after}):
        for after, data in rows:
            entry = _entry(db, after, cbor.decode(data), names)
            if wanted.member is None or _concerns(entry, wanted.member):
                yield entry


def _entry(db: Connection, seq: int, fields: dict[str, Any], names: _Names) -> AuditEntry:
    if member := mentions.whose(db, fields):
        fields["member"] = member
    cause, kind, note = Origin.model_validate(fields.pop("cause")), fields.pop("type"), fields.pop("note", None)
    fields.pop("text", None)  # a whole file, or its digest
    if kind == "approval.decided":
        note = None  # it is about the words of a message
    if kind == "grant.issued" and not fields.get("agent"):
        del fields["terms"]  # a person's token has none
    said = contents.get_note(db, note) if isinstance(note, bytes) else None
    reason = fields.pop("reason") if isinstance(fields.get("reason"), str) else said and said.reason
    return AuditEntry(
        seq=seq,
        time=cause.time,
        event=kind,
        member=names(cause.person) or cid(cause.person),
        agent=cause.agent,
        acting_for=names(cause.actor) if cause.by else None,
        channel=cause.channel,
        grant=cause.grant,
        reason=_plain(reason, names),
        details=_plain(fields, names),
    )


def _plain(value: Any, names: _Names) -> Any:
    """Spell a value for JSON: a member by name, any other id as text, and no other bytes at all."""
    match value:
        case dict():
            return {str(key): _plain(each, names) for key, each in value.items()}
        case list():
            return [_plain(each, names) for each in value]
        case bytes():
            return (names(value) or cid(value)) if len(value) == _ID_BYTES else None
        case str():
            return _TOKEN.sub("[a token]", value)  # as in "revoked, since tdg_... was posted"
    return value


def _concerns(entry: AuditEntry, name: str) -> bool:
    def has_it(value: Any) -> bool:
        if isinstance(value, dict):
            return name in value.get("levels", ()) or has_it(list(value.values()))
        return any(map(has_it, value)) if isinstance(value, list) else bool(value == name)

    return name in (entry.member, entry.agent, entry.acting_for) or has_it(entry.details)
