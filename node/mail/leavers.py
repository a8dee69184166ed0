"""Whether a removed member's address still takes new mail. It does once someone has been named to succeed them."""

from typing import Literal

from federation.service.transactions import Connection
from node.store.events import Origin, PolicyEvent


class SuccessorNamed(PolicyEvent):
    type: Literal["member.succeeded"] = "member.succeeded"
    leaver: bytes
    successor: bytes

    def project(self, db: Connection, seq: int) -> None:
        db.execute("REPLACE INTO successions VALUES (?, ?)", (self.leaver, self.successor))


class AddressReopened(PolicyEvent):
    """It takes new mail though nobody has been named, since a restore cannot know whether anyone was."""

    type: Literal["member.address_reopened"] = "member.address_reopened"
    leaver: bytes

    def project(self, db: Connection, seq: int) -> None:
        db.execute("REPLACE INTO successions VALUES (?, NULL)", (self.leaver,))


class AddressClosed(PolicyEvent):
    type: Literal["member.address_closed"] = "member.address_closed"
    leaver: bytes

    def project(self, db: Connection, seq: int) -> None:
        db.execute("DELETE FROM successions WHERE leaver = ?", (self.leaver,))


def close(db: Connection, origin: Origin, leaver: bytes) -> None:
    if not is_closed(db, leaver):
        AddressClosed(cause=origin, leaver=leaver).write(db)


def named_successor(db: Connection, leaver: bytes) -> bytes | None:
    successor: bytes | None = db.execute("SELECT successor FROM successions WHERE leaver = ?", (leaver,)).get
    return successor


def is_closed(db: Connection, member: bytes) -> bool:
    """Say whether the member has left, and nobody takes their new mail. What was under way goes on."""
    sql = "SELECT removed AND principal NOT IN (SELECT leaver FROM successions) FROM members WHERE principal = ?"
    return bool(db.execute(sql, (member,)).get)
