"""The heirs: held principals whose keys sign for a member who has taken their own keys away.

An heir has no mail, records or address in the workspace. All that stays the member's.
"""

from typing import Literal

from federation.service.transactions import Connection
from node.store.events import PolicyEvent


class HeirMade(PolicyEvent):
    """It replaces any earlier heir of that member."""

    type: Literal["heir.made"] = "heir.made"
    principal: bytes
    member: bytes

    def project(self, db: Connection, seq: int) -> None:
        db.execute("INSERT INTO heirs VALUES (?, ?, ?)", (self.principal, self.member, seq))
        # Nobody can name it or act as it, and it is in no list of those present.
        sql = "INSERT INTO members (principal, seq, name, removed) SELECT ?1, ?2, name || ' (heir ' || ?2 || ')', 1"
        db.execute(f"{sql} FROM members WHERE principal = ?3", (self.principal, seq, self.member))


def of(db: Connection, member: bytes) -> bytes | None:
    heir: bytes | None = db.execute("SELECT heir FROM heirs WHERE member = ? ORDER BY seq DESC LIMIT 1", (member,)).get
    return heir


def past_and_present(db: Connection, member: bytes) -> list[bytes]:
    return [heir for (heir,) in db.rows("SELECT heir FROM heirs WHERE member = ?", (member,))]


def signer(db: Connection, member: bytes) -> bytes:
    """Return the principal whose keys sign for the member."""
    return of(db, member) or member


def author(db: Connection, principal: bytes) -> bytes:
    """Return the member for whom the principal's keys sign."""
    return db.execute("SELECT member FROM heirs WHERE heir = ?", (principal,)).get or principal


def is_latest(db: Connection, principal: bytes) -> bool:
    """Say whether the principal is the heir that signs for some member now."""
    return of(db, author(db, principal)) == principal
