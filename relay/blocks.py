"""Whose mail the operator refuses: a domain with all beneath it, an address, or a principal."""

from federation import clock
from federation.core.errors import Code, TidingsError
from federation.core.ids import cid
from federation.service.database import Database
from federation.service.sql import Sql, rows

_KEPT_SECONDS = 1


def add(db: Sql, who: str, now: int) -> None:
    db.execute("INSERT INTO blocks VALUES (?, ?) ON CONFLICT DO NOTHING", (who, now))


def remove(db: Sql, who: str) -> bool:
    db.execute("DELETE FROM blocks WHERE who = ?", (who,))
    return bool(db.changes())


def listing(db: Sql) -> list[str]:
    return [who for (who,) in rows(db, "SELECT who FROM blocks ORDER BY who")]


class Blocks:
    """As the database had them a moment ago."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._blocked: frozenset[str] = frozenset()
        self._read = float("-inf")

    async def refresh(self) -> None:
        if clock.elapsed() - self._read > _KEPT_SECONDS:
            self._blocked, self._read = frozenset(await self._database.read(listing)), clock.elapsed()

    def require_unblocked(self, principal: bytes, home: str, address: str | None = None) -> None:
        if self._blocked:
            labels = home.split(".")
            if not self._blocked.isdisjoint(
                [cid(principal), address, *(".".join(labels[n:]) for n in range(len(labels)))]
            ):
                raise TidingsError(Code.SENDER_BLOCKED, "Its operator has blocked this sender, or their domain.")
