"""The index of the policy log: each event under its type, and under every id and name that it has.

The kinds that describe a member's own mail and work are left out. They are most of the log, and are not for an audit.
"""

from collections.abc import Iterator
from typing import Any, Final

from federation.core import cbor
from federation.service.transactions import Connection

EVERY: Final = ""
"""Each event that is in the index at all is under this."""
PRIVATE_KINDS: Final = ("name.pinned", "rule.set", "rules.applied", "gate.placed", "gate.halted", "gate.resumed")

_ID_BYTES, _NAME_CHARACTERS = 32, 64


def add(db: Connection, seq: int, fields: dict[str, Any]) -> None:
    found = {EVERY, *_in(fields), *filter(None, [whose(db, fields)])}
    rows = [(each, seq, fields["cause"]["time"]) for each in found]
    db.executemany("INSERT INTO mentions VALUES (?, ?, ?)", rows)


def whose(db: Connection, fields: dict[str, Any]) -> bytes | None:
    """Return the member of the grant or the approval that an event is about, if it does not name them itself."""
    if not fields["type"].startswith(("grant.", "approval.")) or "member" in fields:
        return None
    sql = "SELECT member FROM grants WHERE id = ?1 UNION ALL SELECT member FROM approvals WHERE id = ?1"
    member: bytes | None = db.execute(sql, (fields.get("id"),)).get
    return member


def index_all(db: Connection) -> None:
    """Index a log of which nothing is in the index yet."""
    for seq, data in db.execute("SELECT seq, data FROM policy_events"):
        if (fields := cbor.decode(data))["type"] not in PRIVATE_KINDS:
            add(db, seq, fields)


def _in(value: Any) -> Iterator[bytes | str]:
    match value:
        case dict():
            yield from _in([*value.values(), *value.get("levels", ())])
        case list() | tuple():
            for each in value:
                yield from _in(each)
        case bytes() if len(value) == _ID_BYTES:
            yield value
        case str() if len(value) <= _NAME_CHARACTERS and " " not in value:
            yield value
