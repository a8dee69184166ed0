"""Whom each address means here, and whom a member has allowed, blocked or written to.

An address is pinned to the first principal that was seen to hold it, so a name's next holder inherits nothing.
What a grant allows, and whom an agent writes to, is kept apart from the member's own rules, and ends with the grant.
"""

from dataclasses import dataclass
from typing import Literal

from federation import clock
from federation.core import cbor
from federation.core.ids import cid, cid_range
from federation.service.transactions import Connection
from node.store import events
from node.store.events import Origin, PolicyEvent

RuleAction = Literal["accept", "refuse"]
RuleSource = Literal["explicit", "wrote_to"]
_OWN_RULES = "SELECT who, principal, action, source, seq, NULL FROM rules WHERE member = :member"
_GRANTS_RULES = """
    SELECT who, principal, 'accept', source, seq, grant FROM grant_rules WHERE member = :member
    AND coalesce(expires > :now, 1) AND EXISTS (SELECT 1 FROM grants WHERE id = grant AND revoked IS NULL)"""


class NamePinned(PolicyEvent):
    """An address is given a meaning. All that was said of it until now stays with its earlier holder."""

    type: Literal["name.pinned"] = "name.pinned"
    address: str
    principal: bytes
    through: int | None = None
    """The last event of the other log in which the address has its earlier meaning."""

    def project(self, db: Connection, seq: int) -> None:
        if earlier := pinned(db, self.address):
            for table in ("rules", "grant_rules"):
                db.execute(f"UPDATE OR REPLACE {table} SET who = ? WHERE who = ?", (cid(earlier), self.address))
            db.execute("INSERT INTO former_contacts VALUES (?, ?, ?, ?)", (self.address, seq, self.through, earlier))
        db.execute("REPLACE INTO contacts VALUES (?, ?)", (self.address, self.principal))
        for table in ("rules", "grant_rules"):
            sql = f"UPDATE {table} SET principal = ? WHERE who = ? AND principal IS NULL"
            db.execute(sql, (self.principal, self.address))


class RuleSet(PolicyEvent):
    type: Literal["rule.set"] = "rule.set"
    member: bytes
    who: str
    action: RuleAction
    source: RuleSource
    grant: bytes | None = None
    """It lasts as long as this does."""

    def project(self, db: Connection, seq: int) -> None:
        principal = bounds[0] if (bounds := cid_range(self.who)) else pinned(db, self.who)
        if grant := self.grant or self._implied_grant(db, seq):
            terms = cbor.decode(db.execute("SELECT terms FROM grants WHERE id = ?", (grant,)).get)
            granted = (self.member, self.who, principal, self.source, grant, seq, terms.get("expires"))
            db.execute("REPLACE INTO grant_rules VALUES (?, ?, ?, ?, ?, ?, ?)", granted)
        else:
            rule = (self.member, self.who, principal, self.action, self.source, seq)
            db.execute("REPLACE INTO rules VALUES (?, ?, ?, ?, ?, ?)", rule)

    def _implied_grant(self, db: Connection, seq: int) -> bytes | None:
        """Find the grant of a rule that names none. In format 1, one for each recipient followed it directly."""
        if self.source == "wrote_to":
            return self.cause.grant if self.cause.agent else None
        is_persons = "NOT EXISTS (SELECT 1 FROM grants AS above WHERE above.id = grants.parent AND agent NOT NULL)"
        sql = f"SELECT id, seq, terms FROM grants WHERE member = ? AND agent NOT NULL AND {is_persons}"
        for id_, issued, terms in db.rows(f"{sql} ORDER BY seq DESC LIMIT 1", (self.member,)):
            if self.action == "accept" and cbor.decode(terms)["recipients"][seq - issued - 1 :][:1] == [self.who]:
                return bytes(id_)
        return None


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
    source: RuleSource
    seq: int
    grant: bytes | None

    @property
    def is_the_members_word(self) -> bool:
        return self.source == "explicit" and not self.grant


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


def accept_under(db: Connection, origin: Origin, who: str, grant: bytes) -> None:
    """Accept their mail while the grant holds, unless the member has blocked it."""
    RuleSet(cause=origin, member=origin.actor, who=who, action="accept", source="explicit", grant=grant).write(db)


def note_written_to(db: Connection, origin: Origin, address: str) -> bool:
    """Let someone whom a member deliberately writes to answer. True if that is a new rule.

    The address must be pinned. Otherwise a mistyped one would let in whoever takes that name later.
    """
    sql = (
        "SELECT 1 FROM rules WHERE member = ?1 AND who = ?2 "
        "UNION ALL SELECT 1 FROM grant_rules WHERE member = ?1 AND who = ?2 AND grant = ?3"
    )
    if db.rows(sql, (origin.actor, address, origin.grant if origin.agent else None)):
        return False
    RuleSet(cause=origin, member=origin.actor, who=address, action="accept", source="wrote_to").write(db)
    return True


def rules(db: Connection, member: bytes, before: int, limit: int) -> list[ContactRule]:
    values = {"member": member, "before": before, "limit": limit, "now": clock.now()}
    found = db.rows(f"{_in_force('seq < :before')} ORDER BY seq DESC LIMIT :limit", values)
    return [ContactRule(*row) for row in found]


def _in_force(*conditions: str) -> str:
    """Select a member's own rules, and those of their grants, that meet any of the conditions."""
    return " UNION ALL ".join(f"{rules} AND {each}" for each in conditions for rules in (_OWN_RULES, _GRANTS_RULES))


def rule_for(db: Connection, member: bytes, sender: Sender) -> ContactRule | None:
    """Find the rule that decides, or None to hold.

    What a person said outranks what a grant allows, and having written to someone; then a person outranks a domain;
    then the latest wins.
    Allowing a domain allows those who have a name there.
    """
    values = {"member": member, "principal": sender.principal, "address": sender.address, "home": sender.home}
    found = db.rows(
        _in_force("principal = :principal", "who IN (:address, :home) AND +principal IS NULL"),
        values | {"now": clock.now()},
    )
    rules = (ContactRule(*row) for row in found)
    matching = (rule for rule in rules if sender.address or rule.who != sender.home or rule.action == "refuse")
    return max(matching, key=lambda rule: (rule.is_the_members_word, rule.who != sender.home, rule.seq), default=None)
