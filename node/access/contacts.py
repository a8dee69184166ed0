"""Whom each address means here, and whom a member has allowed, blocked or written to.

An address is pinned to the first principal that was seen to hold it, so a name's next holder inherits nothing.
"""

from dataclasses import dataclass
from typing import Literal

from federation.core.ids import cid, cid_range
from federation.service.transactions import Connection
from node.store import events
from node.store.events import Origin, PolicyEvent

RuleAction = Literal["accept", "refuse"]
_RULES = "SELECT who, principal, action, source, seq FROM rules WHERE member = :member"


class NamePinned(PolicyEvent):
    """An address is given a meaning. All that was said of it until now stays with its earlier holder."""

    type: Literal["name.pinned"] = "name.pinned"
    address: str
    principal: bytes
    through: int | None = None
    """The last event of the other log in which the address has its earlier meaning."""

    def project(self, db: Connection, seq: int) -> None:
        if earlier := pinned(db, self.address):
            db.execute("UPDATE OR REPLACE rules SET who = ? WHERE who = ?", (cid(earlier), self.address))
            db.execute("INSERT INTO former_contacts VALUES (?, ?, ?, ?)", (self.address, seq, self.through, earlier))
        db.execute("REPLACE INTO contacts VALUES (?, ?)", (self.address, self.principal))
        db.execute("UPDATE rules SET principal = ? WHERE who = ? AND principal IS NULL", (self.principal, self.address))


class RuleSet(PolicyEvent):
    type: Literal["rule.set"] = "rule.set"
    member: bytes
    who: str
    action: RuleAction
    source: Literal["explicit", "wrote_to"]

    def project(self, db: Connection, seq: int) -> None:
        principal = bounds[0] if (bounds := cid_range(self.who)) else pinned(db, self.who)
        rule = (self.member, self.who, principal, self.action, self.source, seq)
        db.execute("REPLACE INTO rules VALUES (?, ?, ?, ?, ?, ?)", rule)


@dataclass(frozen=True)
class Sender:
    """Who sent some mail, as attested when it was verified."""

    principal: bytes
    address: str | None
    home: str


@dataclass(frozen=True)
class ContactRule:
    who: str
    principal: bytes | None
    action: RuleAction
    source: Literal["explicit", "wrote_to"]
    seq: int


def pinned(db: Connection, address: str) -> bytes | None:
    principal: bytes | None = db.execute("SELECT principal FROM contacts WHERE address = ?", (address,)).get
    return principal


def meant(db: Connection, address: str, seq: int) -> bytes | None:
    """Return whom the address means in the policy event `seq`, which a later repin does not change."""
    sql = "SELECT principal FROM former_contacts WHERE address = ? AND seq > ? ORDER BY seq LIMIT 1"
    return db.execute(sql, (address, seq)).get or pinned(db, address)


def pin(db: Connection, origin: Origin, address: str, principal: bytes) -> bytes:
    """Pin the address, unless it is pinned already. Return whom it means."""
    if (earlier := pinned(db, address)) is not None:
        return earlier
    NamePinned(cause=origin, address=address, principal=principal).write(db)
    return principal


def repin(db: Connection, origin: Origin, address: str, principal: bytes) -> None:
    """Let the address mean this principal, who inherits nothing from the one that it meant before."""
    if pin(db, origin, address, principal) != principal:
        through = events.head(db)
        NamePinned(cause=origin, address=address, principal=principal, through=through).write(db)


def set_rule(db: Connection, origin: Origin, who: str, action: RuleAction) -> None:
    RuleSet(cause=origin, member=origin.actor, who=who, action=action, source="explicit").write(db)


def note_written_to(db: Connection, origin: Origin, address: str) -> bool:
    """Let someone whom a member deliberately writes to answer. True if that is a new rule.

    The address must be pinned. Otherwise a mistyped one would let in whoever takes that name later.
    """
    if db.execute("SELECT 1 FROM rules WHERE member = ? AND who = ?", (origin.actor, address)).get:
        return False
    RuleSet(cause=origin, member=origin.actor, who=address, action="accept", source="wrote_to").write(db)
    return True


def rules(db: Connection, member: bytes, before: int, limit: int) -> list[ContactRule]:
    values = {"member": member, "before": before, "limit": limit}
    return [ContactRule(*row) for row in db.rows(f"{_RULES} AND seq < :before ORDER BY seq DESC LIMIT :limit", values)]


def rule_for(db: Connection, member: bytes, sender: Sender) -> ContactRule | None:
    """Find the rule that decides, or None to hold.

    What a person said outranks having written to someone; then a person outranks a domain; then the latest wins.
    Allowing a domain allows those who have a name there.
    """
    found = db.rows(
        f"{_RULES} AND principal = :principal UNION ALL {_RULES} AND who IN (:address, :home) AND principal IS NULL",
        {"member": member, "principal": sender.principal, "address": sender.address, "home": sender.home},
    )
    rules = (ContactRule(*row) for row in found)
    matching = (rule for rule in rules if sender.address or rule.who != sender.home or rule.action == "refuse")
    return max(matching, key=lambda rule: (rule.source == "explicit", rule.who != sender.home, rule.seq), default=None)
