"""The audit log: the policy log as an administrator reads it.

Events are read as they are stored, and not through their classes, so a new kind appears with no change here. Only the
kinds that describe a member's own mail and work are left out. The log never has a token: a grant's id is its digest.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from federation.core import cbor
from federation.core.ids import cid
from federation.service.transactions import Connection
from node.access import members
from node.fields import Id, Moment, Output
from node.store import contents
from node.store.events import Origin

_PRIVATE_KINDS = ("name.pinned", "rule.set", "rules.applied", "gate.placed", "gate.halted", "gate.resumed")
_TOKEN = re.compile("tdg_[0-9a-f]{48}", re.IGNORECASE)
_ID_BYTES = 32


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
    names = {each.principal: each.name for each in members.everyone(db)}
    while rows := db.rows("SELECT seq, data FROM policy_events WHERE seq > ? ORDER BY seq LIMIT 1000", (after,)):
        for seq, data in rows:
            fields = cbor.decode(data)
            time = fields["cause"]["time"]
            if fields["type"] in _PRIVATE_KINDS or time < (wanted.since or 0):
                continue
            if wanted.until is None or time <= wanted.until:
                entry = _entry(db, seq, fields, names)
                if wanted.member is None or _concerns(entry, wanted.member):
                    yield entry
        after = rows[-1][0]


def _entry(db: Connection, seq: int, fields: dict[str, Any], names: dict[bytes, str]) -> AuditEntry:
    cause, kind, note = Origin.model_validate(fields.pop("cause")), fields.pop("type"), fields.pop("note", None)
    fields.pop("text", None)  # a whole file, or its digest
    if kind == "approval.decided":
        note = None  # it is about the words of a message
    if kind.startswith(("grant.", "approval.")) and "member" not in fields:
        sql = "SELECT member FROM grants WHERE id = ?1 UNION ALL SELECT member FROM approvals WHERE id = ?1"
        fields["member"] = db.execute(sql, (fields.get("id"),)).get
    if kind == "grant.issued" and not fields.get("agent"):
        del fields["terms"]  # a person's token has none
    said = contents.get_note(db, note) if isinstance(note, bytes) else None
    reason = fields.pop("reason") if isinstance(fields.get("reason"), str) else said and said.reason
    return AuditEntry(
        seq=seq,
        time=cause.time,
        event=kind,
        member=names.get(cause.person) or cid(cause.person),
        agent=cause.agent,
        acting_for=names.get(cause.actor) if cause.by else None,
        channel=cause.channel,
        grant=cause.grant,
        reason=_plain(reason, names),
        details=_plain(fields, names),
    )


def _plain(value: Any, names: dict[bytes, str]) -> Any:
    """Spell a value for JSON: a member by name, any other id as text, and no other bytes at all."""
    match value:
        case dict():
            return {str(key): _plain(each, names) for key, each in value.items()}
        case list():
            return [_plain(each, names) for each in value]
        case bytes():
            return names.get(value) or (cid(value) if len(value) == _ID_BYTES else None)
        case str():
            return _TOKEN.sub("[a token]", value)  # as in "revoked, since tdg_... was posted"
    return value


def _concerns(entry: AuditEntry, name: str) -> bool:
    def mentions(value: Any) -> bool:
        if isinstance(value, dict):
            return name in value.get("levels", ()) or mentions(list(value.values()))
        return any(map(mentions, value)) if isinstance(value, list) else bool(value == name)

    return name in (entry.member, entry.agent, entry.acting_for) or mentions(entry.details)
