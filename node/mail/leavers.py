"""Whether a removed member's address still takes new mail. It does once someone has been named to succeed them."""

from typing import Literal

from federation.service.transactions import Connection
from node.store.events import PolicyEvent


class SuccessorNamed(PolicyEvent):
    type: Literal["member.succeeded"] = "member.succeeded"
    leaver: bytes
    successor: bytes

    def project(self, db: Connection, seq: int) -> None:
        db.execute("REPLACE INTO successions VALUES (?, ?)", (self.leaver, self.successor))


def named_successor(db: Connection, leaver: bytes) -> bytes | None:
    successor: bytes | None = db.execute("SELECT successor FROM successions WHERE leaver = ?", (leaver,)).get
    return successor


def is_closed(db: Connection, member: bytes) -> bool:
    """Say whether the member has left, and nobody takes their new mail. What was under way goes on."""
    sql = "SELECT removed AND principal NOT IN (SELECT leaver FROM successions) FROM members WHERE principal = ?"
    return bool(db.execute(sql, (member,)).get)
