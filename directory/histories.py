"""The histories that a directory keeps. Each function runs inside one transaction."""

from dataclasses import dataclass
from pathlib import Path

from directory.transparency_log import Log
from federation.core import limits
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory
from federation.core.log import Leaf
from federation.service import rates
from federation.service.sql import Schema, Sql, rows

_HERE = Path(__file__).parent
_BEARING = _HERE / "bearing.sql"
_TO_FORMAT_2 = (*sorted((_HERE / "migrations/0002").glob("*.sql")), _BEARING)
SCHEMA = Schema("directory's database", b"TdDi", (_HERE / "tables.sql", _BEARING, rates.TABLES), (_TO_FORMAT_2,))


@dataclass(frozen=True)
class Listing:
    head: bytes
    position: int
    leaf: int
    suspended: bool
    name: str | None
    binding: int | None


def find(db: Sql, principal: bytes) -> Listing:
    row = db.execute(
        "SELECT head, position, principals.leaf, suspended, name, names.leaf "
        "FROM principals LEFT JOIN names USING (principal) WHERE principal = ?",
        (principal,),
    ).fetchone()
    if row is None:
        raise TidingsError(Code.PRINCIPAL_UNKNOWN, "No such principal is registered here.")
    return Listing(*row)


def entries_after(db: Sql, principal: bytes, head: bytes | None) -> list[bytes]:
    """All of them, if the history has no such entry."""
    lacking = rows(
        db,
        "SELECT data FROM entries WHERE principal = :principal AND position > coalesce("
        "(SELECT position FROM entries WHERE principal = :principal AND name = :head "
        "ORDER BY position DESC LIMIT 1), -1) "
        "ORDER BY position",
        {"principal": principal, "head": head},
    )
    return [data for (data,) in lacking]


def swap(db: Sql, standing: TrustedHistory | None, history: TrustedHistory) -> bool:
    """Store the history and log its new entries, unless the head has moved since it was judged against `standing`."""
    principal = history.principal
    head = db.execute("SELECT head FROM principals WHERE principal = ?", (principal,)).get
    if head != (standing and standing.head):
        return False
    if standing:  # a recovery that is here already may have gained its previous home's acceptance
        pairs = zip(standing.links, history.links, strict=False)
        db.executemany(
            "UPDATE entries SET data = ? WHERE principal = ? AND position = ?",
            [
                (link.data, principal, link.entry.position)
                for old, link in pairs
                if old.name == link.name and old.data != link.data
            ],
        )
    new = [link for link in history.links if not (standing and standing.has(link.name))]
    if not new:
        return True
    if history.size > limits.HISTORY_BYTES and history.current.action != "recover":
        raise TidingsError(Code.HISTORY_TOO_LONG, f"A history has at most {limits.HISTORY_BYTES:,} bytes.")
    branch = (principal, new[0].entry.position)
    db.execute(
        "INSERT INTO overridden SELECT name, principal, data FROM entries WHERE principal = ? AND position >= ? "
        "ON CONFLICT DO NOTHING",
        branch,
    )
    db.execute("DELETE FROM entries WHERE principal = ? AND position >= ?", branch)
    db.executemany(
        "INSERT INTO entries VALUES (?, ?, ?, ?)",
        [(principal, link.entry.position, link.name, link.data) for link in new],
    )
    leaf = Log(db).append(Leaf(kind="entry", principal=principal, subject=link.name) for link in new)
    db.execute(
        "INSERT INTO principals VALUES (?, ?, ?, ?, ?, 0) ON CONFLICT (principal) DO UPDATE "
        "SET head = excluded.head, position = excluded.position, leaf = excluded.leaf, home = excluded.home",
        (principal, history.head, history.current.position, leaf, history.home),
    )
    return True
