"""What the log of policy has: members, grants, approvals, pins, rules, and all that the gate decides."""

from typing import Annotated, Literal, get_args

from pydantic import ConfigDict, Field, TypeAdapter

from federation.core.limits import DAY
from federation.core.units import Expectation
from federation.core.wire import Part
from node.records.record_events import Event
from node.records.vocabulary import Level
from node.records.vocabulary import Risk

Action = Literal["accept", "refuse"]


class MemberAdded(Event):
    type: Literal["member.added"] = "member.added"
    principal: bytes
    name: str


class MemberRemoved(Event):
    type: Literal["member.removed"] = "member.removed"
    principal: bytes


class MemberAddressed(Event):
    type: Literal["member.addressed"] = "member.addressed"
    principal: bytes
    address: str


class AgentAdded(Event):
    type: Literal["agent.added"] = "agent.added"
    name: str
    folder: bytes


class Terms(Part):
    """What a grant allows. An absent list is no restriction."""

    operations: list[str] | None = None
    folders: list[bytes] | None = None
    fields: list[str] | None = None
    recipients: list[str] = []
    members: list[str] = []
    """Apart from `recipients`, since a name can look like a domain."""
    risk: Risk = "outward"
    budget: int = 100
    chain: int = 20
    expires: int | None = None


class GrantIssued(Event):
    type: Literal["grant.issued"] = "grant.issued"
    id: bytes
    """The digest of its token."""
    parent: bytes | None = None
    member: bytes
    agent: str | None = None
    terms: Terms


class GrantRevoked(Event):
    type: Literal["grant.revoked"] = "grant.revoked"
    id: bytes
    note: bytes | None = None


class PolicySet(Event):
    type: Literal["policy.set"] = "policy.set"
    folder: bytes | None = None
    levels: dict[str, Level] | None = None
    """By member's name, or `*` for every member. Absent, the folder has no policy of its own."""


class ApprovalAsked(Event):
    type: Literal["approval.asked"] = "approval.asked"
    id: bytes
    """The digest of the action, which is kept only until it is decided."""
    why: list[str]
    head: int
    """The last change to any record, when it was asked."""


class ApprovalDecided(Event):
    type: Literal["approval.decided"] = "approval.decided"
    id: bytes
    outcome: Literal["approved", "declined", "void"]
    records: list[bytes] = []
    note: bytes | None = None


class NamePinned(Event):
    """If the address meant another principal until now, all that was said of it stays with that one."""

    type: Literal["name.pinned"] = "name.pinned"
    address: str
    principal: bytes
    through: int | None = None
    """The last event of the other log in which the address has its earlier meaning."""


class RuleSet(Event):
    type: Literal["rule.set"] = "rule.set"
    member: bytes
    who: str
    action: Action
    source: Literal["explicit", "wrote_to"]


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


class RulesApplied(Event):
    type: Literal["rules.applied"] = "rules.applied"
    clauses: list[Clause]
    text: bytes
    """The file as it was written, with its comments."""


HaltCause = Literal["two_successors", "same_subject", "stale_ground", "returning"]
HaltOutcome = Literal["approved", "declined", "void"]
_WORK = ["task", "obligation", "decision", "rule", "goal"]


class Constitution(Part):
    budget: int = 24_000
    roots: list[str] = _WORK
    propose: list[str] = _WORK
    unsettled: list[str] = [
        "draft",
        "proposed",
        "rejected",
        "withdrawn",
        "abandoned",
        "deprecated",
        "obsolete",
        "superseded",
    ]
    halt: list[HaltCause] = list(get_args(HaltCause))
    keep: dict[str, int] = {
        **dict.fromkeys(("relies_on", "depends_on", "implements", "part_of", "encloses"), 0),
        "proposed_for": 30 * DAY,
        "derived_from": 14 * DAY,
        "cites": 7 * DAY,
        "relates_to": 7 * DAY,
    }
    """Each relation's lease in seconds, or 0 for no end."""


class ConstitutionApplied(Event):
    type: Literal["constitution.applied"] = "constitution.applied"
    constitution: Constitution
    text: bytes


class Place(Part):
    """Where a record stands with the gate."""

    state: Literal["admitted", "halted", "declined", "dead_end"]
    version: bytes
    root: str | None = None
    """What the constitution calls it, if it is a root."""
    proposed: int | None = None
    """When someone last proposed it, if the constitution did not do that by itself."""
    kept_by: bytes | None = None
    halt: bytes | None = None
    """The one that it waits in, or that a person decided it in."""
    is_returning: bool = False
    note: bytes | None = None


class Gated(Event):
    type: Literal["gate.placed"] = "gate.placed"
    record: bytes
    place: Place | None = None
    """Absent, it has retired."""
    constitution: int
    head: int
    """The last change to any record, when it was decided."""


class Halted(Event):
    type: Literal["gate.halted"] = "gate.halted"
    id: bytes
    causes: list[HaltCause]


class HaltEnded(Event):
    type: Literal["gate.resumed"] = "gate.resumed"
    id: bytes
    outcome: HaltOutcome
    note: bytes | None = None


_GateEvent = ConstitutionApplied | Gated | Halted | HaltEnded
_MemberEvent = MemberAdded | MemberRemoved | MemberAddressed | AgentAdded | GrantIssued | GrantRevoked | PolicySet
PolicyEvent = _MemberEvent | _GateEvent | ApprovalAsked | ApprovalDecided | NamePinned | RuleSet | RulesApplied

POLICY_EVENT: TypeAdapter[PolicyEvent] = TypeAdapter(
    Annotated[PolicyEvent, Field(discriminator="type")], config=ConfigDict(defer_build=True)
)
