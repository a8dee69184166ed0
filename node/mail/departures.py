"""What a correspondent's recovery has turned out to be. Each function runs inside the caller's transaction.

| Verdict | Means | Mail for that principal goes to |
|---|---|---|
| open | a former home that might know of a claim has not answered | the principal |
| own | it was no departure | the principal |
| stranger | a departure, but nobody here knew the principal under the workspace's name | the principal |
| withheld | a departure, and the principal was known here under that name | the heir, or waits for one |
"""

from dataclasses import astuple, dataclass
from typing import Literal

from federation.core import cbor
from federation.core.history import TrustedHistory, reread_history
from federation.core.ids import digest
from federation.core.names import domain_of
from federation.service.transactions import Connection

Ruling = Literal["open", "own", "stranger", "withheld"]


@dataclass(frozen=True)
class Departure:
    principal: bytes
    verdict: Ruling
    recovery: bytes
    """The last recovery that was judged."""
    seen: int
    """When the first was."""
    home: str | None = None
    """Where the heir is to be looked up."""
    branch: bytes | None = None
    succession: bytes | None = None

    def claimed(self) -> TrustedHistory | None:
        """Return the workspace's branch of the history."""
        return reread_history(cbor.decode(self.branch)) if self.branch else None


def alias(principal: bytes) -> bytes:
    """Make the id under which a leaver is told why they are refused. Their own leads to the heir."""
    return digest(cbor.encode(["tidings/1 leaver", principal]))


def find(db: Connection, principal: bytes) -> Departure | None:
    """Find the verdict on a principal, or on the leaver who has that alias."""
    sql = "SELECT principal, verdict, recovery, seen, home, branch, succession FROM departures WHERE principal = ?1"
    row = db.execute(f"{sql} OR alias = ?1", (principal,)).fetchone()
    return Departure(*row) if row else None


def store(db: Connection, departure: Departure) -> None:
    db.execute(
        "REPLACE INTO departures VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (alias(departure.principal), *astuple(departure))
    )


def how_known(db: Connection, branch: TrustedHistory) -> Literal["as a member", "as a person"] | None:
    """Say how this workspace has known the principal, whose workspace's branch that is."""
    sql = (
        "SELECT address, head FROM correspondents WHERE principal = ?1 "
        "UNION ALL SELECT address, x'' FROM contacts WHERE principal = ?1 "
        "UNION ALL SELECT address, x'' FROM former_contacts WHERE principal = ?1"
    )
    found, homes = db.rows(sql, (branch.principal,)), branch.homes()
    if any(branch.has(head) or domain_of(address or "") in homes for address, head in found):
        return "as a member"
    return "as a person" if found else None


def is_pinned(db: Connection, principal: bytes) -> bool:
    return bool(db.rows("SELECT 1 FROM contacts WHERE principal = ? LIMIT 1", (principal,)))
