"""Who administers the workspace. The owner always does, so it is never left with nobody.

An administrator is a person, and acts with a personal token: no agent has the right, whoever its member is.
"""

from typing import Literal

from federation.service.transactions import Connection
from node.store.events import PolicyEvent

ADMINISTERS = (
    "NOT removed AND (principal IN (SELECT member FROM administrators) OR seq = (SELECT min(seq) FROM members))"
)
"""A condition on a row of `members`."""


class AdministratorAdded(PolicyEvent):
    type: Literal["administrator.added"] = "administrator.added"
    member: bytes

    def project(self, db: Connection, seq: int) -> None:
        db.execute("INSERT INTO administrators VALUES (?, ?)", (self.member, seq))


class AdministratorRemoved(PolicyEvent):
    type: Literal["administrator.removed"] = "administrator.removed"
    member: bytes

    def project(self, db: Connection, seq: int) -> None:
        db.execute("INSERT INTO dismissals SELECT seq FROM administrators WHERE member = ?", (self.member,))
        db.execute("DELETE FROM administrators WHERE member = ?", (self.member,))


def by_mark(db: Connection) -> dict[bytes, bytes]:
    """Return the administrators besides the owner, by the hash of the event that made each one.

    That hash marks their dismissal in the owner's history. It names nobody, and differs for each term of office.
    """
    return dict(db.rows("SELECT hash, member FROM administrators JOIN policy_events USING (seq)"))


def marks_of_dismissed(db: Connection) -> list[bytes]:
    return [mark for (mark,) in db.rows("SELECT hash FROM dismissals JOIN policy_events USING (seq)")]


def includes(db: Connection, member: bytes) -> bool:
    return bool(db.rows(f"SELECT 1 FROM members WHERE principal = ? AND {ADMINISTERS}", (member,)))
