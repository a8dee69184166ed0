"""What is to become of one message: by the company's rules, then the member's `block`, rule file and `allow`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from federation.core import cbor
from federation.core.ids import cid
from federation.core.units import Expectation, Message, Revision
from federation.core.wire import Part
from federation.service.transactions import Connection
from node.access import company_rules, contacts
from node.access.contacts import RuleSet, Sender
from node.mail.mail_events import Admitted
from node.records.reader import Reader
from node.store import events
from node.store.events import PolicyEvent

ANYONE = "*"


class Clause(Part):
    """One rule of a member's file. It matches mail that meets each condition which it has."""

    senders: list[str] | None = None
    kinds: list[str] | None = None
    expects: list[Expectation] | None = None
    min_bytes: int | None = None
    max_bytes: int | None = None
    action: Literal["accept", "hold", "refuse"]
    folder: bytes | None = None
    audience: list[str] = []


class RulesApplied(PolicyEvent):
    type: Literal["rules.applied"] = "rules.applied"
    clauses: list[Clause]
    text: bytes
    """The file as it was written, with its comments."""

    def project(self, db: Connection, seq: int) -> None:
        db.execute("INSERT INTO rule_files VALUES (?, ?)", (self.cause.actor, seq))


@dataclass(frozen=True)
class Facts:
    expect: Expectation
    size: int
    """Of its body and its attachments, in bytes."""
    kind: str = "message"

    @classmethod
    def of(cls, unit: Message | Revision) -> Self:
        if isinstance(unit, Revision):
            return cls("none", len(unit.body.encode()), unit.kind)
        return cls(unit.expect, len(unit.body.encode()) + sum(each.size for each in unit.attachments or ()), unit.kind)


@dataclass(frozen=True)
class Decision:
    action: Literal["accept", "hold", "refuse"]
    rule: int | None = None
    """The policy event that decided."""
    clause: int | None = None
    folder: bytes | None = None
    audience: tuple[str, ...] = ()
    names_address: bool = False
    ground: Literal["enclosed", "revision"] | None = None


@dataclass(frozen=True)
class RuleFile:
    seq: int
    clauses: list[Clause]
    text: bytes | None = None


def rule_file(db: Connection, member: bytes, version: int | None = None) -> RuleFile | None:
    """Return the member's latest file, or that of one version. Versions count from 1."""
    order = "seq DESC LIMIT 1" if version is None else f"seq LIMIT 1 OFFSET {version - 1:d}"
    sql = f"SELECT seq, data FROM rule_files JOIN policy_events USING (seq) WHERE member = ? ORDER BY {order}"
    if (row := db.execute(sql, (member,)).fetchone()) is None:
        return None
    event = RulesApplied.model_validate(cbor.decode(row[1]))
    return RuleFile(row[0], event.clauses, event.text)


def versions(db: Connection, member: bytes) -> int:
    return int(db.execute("SELECT count(*) FROM rule_files WHERE member = ?", (member,)).get)


def describe(reader: Reader, seq: int) -> str | None:
    """Say what admitted the arrival `seq`. A member's rules are shown only to those who may change them."""
    db, arrival = reader.db, events.read(reader.db, seq, Admitted)
    if arrival.ground:
        return "it came with a message" if arrival.ground == "enclosed" else "an earlier revision was admitted"
    if db.rows("SELECT 1 FROM company_rules WHERE seq = ?", (arrival.rule,)):
        return "the company allows its domain"
    desk = reader.access.desks.get(arrival.member)
    if arrival.member != reader.access.caller.person.principal and not (desk and desk.is_whole):
        return None
    if arrival.rule is None:
        return "accepted by hand"
    if arrival.clause:
        sql = "SELECT count(*) FROM rule_files WHERE member = ? AND seq <= ?"
        version = db.execute(sql, (arrival.member, arrival.rule)).get
        return f"rule {arrival.clause} of version {version} of the rule file"
    rule = events.read(db, arrival.rule, RuleSet)
    return f"{rule.who} was {'allowed' if rule.source == 'explicit' else 'written to'}"


class SenderRules:
    """For one sender's mail to one member."""

    def __init__(self, db: Connection, member: bytes, sender: Sender, file: RuleFile | None) -> None:
        self._db, self._member, self._sender, self._file = db, member, sender, file
        self._company = company = company_rules.in_force(db)
        self._is_barred = company.blocks(sender.home)
        self._is_welcome = sender.address is not None and company.allows(sender.home)

    def decide(self, facts: Facts) -> Decision:
        if self._is_barred:
            return Decision("refuse", self._company.seq)
        decision = self._by_the_member(facts)
        is_overruled = self._is_welcome and decision.action != "accept" and not self.is_blocked
        return Decision("accept", self._company.seq) if is_overruled else decision

    def _by_the_member(self, facts: Facts) -> Decision:
        rule = self._rule
        if self._file and not self.is_blocked:
            for number, clause in self._clauses:
                if _fits(clause, facts):
                    named = self._sender.address in (clause.senders or ())
                    return Decision(clause.action, self._file.seq, number, clause.folder, tuple(clause.audience), named)
        return (
            Decision(rule.action, rule.seq, names_address=rule.who == self._sender.address)
            if rule
            else Decision("hold")
        )

    @property
    def is_blocked(self) -> bool:
        """Of a domain that the company allows, a member can block only single senders."""
        rule = self._rule
        is_refused = rule is not None and rule.action == "refuse"
        return self._is_barred or (is_refused and not (self._is_welcome and rule and rule.who == self._sender.home))

    @property
    def has_a_say(self) -> bool:
        """False if all of the sender's mail is held, whatever it is."""
        return bool(self._is_barred or self._is_welcome or self._rule or self._clauses)

    @cached_property
    def _rule(self) -> contacts.ContactRule | None:
        return contacts.rule_for(self._db, self._member, self._sender)

    @cached_property
    def _clauses(self) -> list[tuple[int, Clause]]:
        """The clauses that are about this sender, with their numbers."""
        numbered = enumerate(self._file.clauses if self._file else (), start=1)
        return [
            (number, each) for number, each in numbered if any(self._is(who, each) for who in each.senders or [ANYONE])
        ]

    def _is(self, who: str, clause: Clause) -> bool:
        sender = self._sender
        if "@" in who:
            meant = contacts.meant(self._db, who, self._file.seq if self._file else 0)
            return meant == sender.principal if meant else who == sender.address
        if who == sender.home:
            return sender.address is not None or clause.action != "accept"
        return who in (ANYONE, cid(sender.principal))


def _fits(clause: Clause, facts: Facts) -> bool:
    return (
        (clause.kinds is None or facts.kind in clause.kinds)
        and (clause.expects is None or facts.expect in clause.expects)
        and (clause.min_bytes or 0) <= facts.size
        and (clause.max_bytes is None or facts.size <= clause.max_bytes)
    )
