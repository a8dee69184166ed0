"""The members of a workspace and their agents. No name is ever used twice, even after a removal."""

from dataclasses import dataclass
from typing import Literal

from federation.service.transactions import Connection
from node.access.administrators import ADMINISTERS
from node.errors import not_found
from node.store.events import PolicyEvent


class MemberAdded(PolicyEvent):
    type: Literal["member.added"] = "member.added"
    principal: bytes
    name: str

    def project(self, db: Connection, seq: int) -> None:
        db.execute("INSERT INTO members VALUES (?, ?, ?, NULL, 0)", (self.principal, seq, self.name))


class MemberRemoved(PolicyEvent):
    type: Literal["member.removed"] = "member.removed"
    principal: bytes

    def project(self, db: Connection, seq: int) -> None:
        db.execute("UPDATE members SET removed = 1 WHERE principal = ?", (self.principal,))


class MemberAddressed(PolicyEvent):
    type: Literal["member.addressed"] = "member.addressed"
    principal: bytes
    address: str

    def project(self, db: Connection, seq: int) -> None:
        db.execute("UPDATE members SET address = ? WHERE principal = ?", (self.address, self.principal))
        db.execute("REPLACE INTO addresses VALUES (?, ?, ?)", (self.principal, self.address, seq))


class AgentAdded(PolicyEvent):
    type: Literal["agent.added"] = "agent.added"
    name: str
    folder: bytes

    def project(self, db: Connection, seq: int) -> None:
        db.execute("INSERT INTO agents VALUES (?, ?, ?)", (self.name, self.cause.actor, self.folder))


@dataclass(frozen=True)
class Member:
    principal: bytes
    name: str
    address: str | None


def present(db: Connection) -> list[Member]:
    """List those who have not been removed, the owner first."""
    sql = "SELECT principal, name, address FROM members WHERE NOT removed ORDER BY seq"
    return [Member(*row) for row in db.rows(sql)]


def everyone(db: Connection) -> list[Member]:
    """List every principal of the workspace, the owner first, and those who have been removed too."""
    return [Member(*row) for row in db.rows("SELECT principal, name, address FROM members ORDER BY seq")]


def removed(db: Connection) -> list[Member]:
    sql = "SELECT principal, name, address FROM members WHERE removed AND principal NOT IN (SELECT heir FROM heirs)"
    return [Member(*row) for row in db.rows(f"{sql} ORDER BY seq")]


def owner(db: Connection) -> Member:
    return Member(*db.execute("SELECT principal, name, address FROM members ORDER BY seq LIMIT 1").get)


def administrators(db: Connection) -> list[Member]:
    """List the present members who administer the workspace. The owner is first, and is always one."""
    sql = f"SELECT principal, name, address FROM members WHERE {ADMINISTERS} ORDER BY seq"
    return [Member(*row) for row in db.rows(sql)]


def named(db: Connection, name: str) -> tuple[bytes, bool] | None:
    """Find the member who has the name, or whose agent has, and say whether it is an agent's."""
    sql = "SELECT principal, 0 FROM members WHERE name = ?1 UNION ALL SELECT member, 1 FROM agents WHERE name = ?1"
    row = db.execute(sql, (name,)).fetchone()
    return (row[0], bool(row[1])) if row else None


def by_principal(db: Connection, principal: bytes) -> Member:
    return Member(*db.execute("SELECT principal, name, address FROM members WHERE principal = ?", (principal,)).get)


def addresses(db: Connection, member: bytes) -> list[str]:
    """List all that the member has had, the present one last."""
    sql = "SELECT address FROM addresses WHERE member = ? ORDER BY seq"
    return [address for (address,) in db.rows(sql, (member,))]


def by_name(db: Connection, name: str) -> Member:
    if (member := with_name(db, name)) and is_present(db, member.principal):
        return member
    raise not_found(f"No member is named {name}. See `tidings member list`.")


def with_name(db: Connection, name: str) -> Member | None:
    """Find the member who has that name, present or not."""
    row = db.execute("SELECT principal, name, address FROM members WHERE name = ?", (name,)).get
    return Member(*row) if row else None


def with_principal(db: Connection, principal: bytes | None) -> Member | None:
    row = db.execute("SELECT principal, name, address FROM members WHERE principal = ?", (principal,)).get
    return Member(*row) if row else None


def is_present(db: Connection, principal: bytes) -> bool:
    return bool(db.rows("SELECT 1 FROM members WHERE principal = ? AND NOT removed", (principal,)))


def find_named(db: Connection, name: str) -> tuple[bytes, bool]:
    """Do as `named` does, and raise if nobody has the name."""
    if (found := named(db, name)) is None:
        raise not_found(f"No member or agent is named {name}. See `tidings member list`.")
    return found


def require_named(db: Connection, name: str) -> str:
    find_named(db, name)
    return name


def is_agent(db: Connection, name: str) -> bool:
    found = named(db, name)
    return found is not None and found[1]


def agents(db: Connection, member: bytes) -> dict[str, bytes]:
    """Return the member's agents, each with its private folder."""
    return dict(db.rows("SELECT name, folder FROM agents WHERE member = ? ORDER BY name", (member,)))
