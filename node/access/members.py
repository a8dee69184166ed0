"""Members, pinned names, and the rules that decide what may enter."""

from dataclasses import dataclass
from typing import Literal

import apsw

from federation.service.sql import rows
from node.store import events
from node.records.record_events import Cause
from node.store.policy_events import Action, NamePinned, RuleSet


@dataclass(frozen=True)
class Member:
    principal: bytes
    name: str
    address: str | None


@dataclass(frozen=True)
class Sender:
    """As attested when the mail was verified."""

    principal: bytes
    address: str | None
    home: str


@dataclass(frozen=True)
class Rule:
    who: str
    principal: bytes | None
    action: Action
    source: Literal["explicit", "wrote_to"]
    seq: int


_RULES = "SELECT who, principal, action, source, seq FROM rules WHERE member = :member"


def members(db: apsw.Connection) -> list[Member]:
    """The owner comes first."""
    sql = "SELECT principal, name, address FROM members WHERE NOT removed ORDER BY seq"
    return [Member(*row) for row in rows(db, sql)]


def owner(db: apsw.Connection) -> Member:
    return Member(*db.execute("SELECT principal, name, address FROM members ORDER BY seq LIMIT 1").get)


def named(db: apsw.Connection, name: str) -> tuple[bytes, bool] | None:
    """The member who has the name, or whose agent has, and whether it is an agent's. No name is used twice."""
    sql = "SELECT principal, 0 FROM members WHERE name = ?1 UNION ALL SELECT member, 1 FROM agents WHERE name = ?1"
    row = db.execute(sql, (name,)).fetchone()
    return (row[0], bool(row[1])) if row else None


def member(db: apsw.Connection, principal: bytes) -> Member:
    return Member(*db.execute("SELECT principal, name, address FROM members WHERE principal = ?", (principal,)).get)


def addresses(db: apsw.Connection, member: bytes) -> list[str]:
    """All that the member has had, the present one last."""
    return [
        address for (address,) in rows(db, "SELECT address FROM addresses WHERE member = ? ORDER BY seq", (member,))
    ]


def pinned(db: apsw.Connection, address: str) -> bytes | None:
    principal: bytes | None = db.execute("SELECT principal FROM contacts WHERE address = ?", (address,)).get
    return principal


def meant(db: apsw.Connection, address: str, seq: int) -> bytes | None:
    """Whom the address means in the policy event `seq`, which a later repin does not change."""
    sql = "SELECT principal FROM former_contacts WHERE address = ? AND seq > ? ORDER BY seq LIMIT 1"
    return db.execute(sql, (address, seq)).get or pinned(db, address)


def pin(db: apsw.Connection, cause: Cause, address: str, principal: bytes) -> bytes:
    """Whom the address means here: the first principal that was seen to hold it."""
    if (earlier := pinned(db, address)) is not None:
        return earlier
    events.decide(db, NamePinned(cause=cause, address=address, principal=principal))
    return principal


def repin(db: apsw.Connection, cause: Cause, address: str, principal: bytes) -> None:
    """From now on the address means this principal, who inherits nothing from the one that it meant before."""
    if pin(db, cause, address, principal) != principal:
        through = events.head(db)
        events.decide(db, NamePinned(cause=cause, address=address, principal=principal, through=through))


def set_rule(db: apsw.Connection, cause: Cause, who: str, action: Action) -> None:
    events.decide(db, RuleSet(cause=cause, member=cause.actor, who=who, action=action, source="explicit"))


def note_written_to(db: apsw.Connection, cause: Cause, address: str) -> bool:
    """Someone whom a member deliberately writes to may answer. True if that is a new rule.

    The address must be pinned. Otherwise a mistyped one would let in whoever takes that name later.
    """
    if db.execute("SELECT 1 FROM rules WHERE member = ? AND who = ?", (cause.actor, address)).get:
        return False
    events.decide(db, RuleSet(cause=cause, member=cause.actor, who=address, action="accept", source="wrote_to"))
    return True


def rules(db: apsw.Connection, member: bytes, before: int, limit: int) -> list[Rule]:
    values = {"member": member, "before": before, "limit": limit}
    return [Rule(*row) for row in rows(db, f"{_RULES} AND seq < :before ORDER BY seq DESC LIMIT :limit", values)]


def rule_for(db: apsw.Connection, member: bytes, sender: Sender) -> Rule | None:
    """The rule that decides, or None to hold.

    A rule on an address binds the principal that held it at first use, so a name's next holder inherits nothing.
    What a person said outranks having written to someone; then a person outranks a domain; then the latest wins.
    Allowing a domain allows those who have a name there.
    """
    found = rows(
        db,
        f"{_RULES} AND principal = :principal UNION ALL {_RULES} AND who IN (:address, :home) AND principal IS NULL",
        {"member": member, "principal": sender.principal, "address": sender.address, "home": sender.home},
    )
    rules = (Rule(*row) for row in found)
    matching = (rule for rule in rules if sender.address or rule.who != sender.home or rule.action == "refuse")
    return max(matching, key=lambda rule: (rule.source == "explicit", rule.who != sender.home, rule.seq), default=None)
