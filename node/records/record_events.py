"""What the log of records has. An event holds no private content, only the digest of salted content."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from federation.core.parts import Boundary, Reference, Standing
from federation.core.units import Party, Progress, Verdict
from federation.core.wire import Part
from node.records.vocabulary import Lifecycle
from node.records.vocabulary import Status
from node.records.vocabulary import Type


class Cause(Part):
    """Who made a change, through what, and when. An agent acts for the actor."""

    actor: bytes
    channel: str
    time: int
    agent: str | None = None
    grant: bytes | None = None
    run: str | None = None


class Event(Part):
    cause: Cause


class Change(Event):
    record: bytes
    note: bytes | None = None
    key: bytes | None = None
    """The digest of its idempotency key."""


class Shape(Part):
    """All of a revision but its content."""

    type: Type
    kind: str
    lifecycle: Lifecycle | None = None
    owner: str | None = None
    folder: bytes | None = None
    status: Status = "live"
    boundary: Boundary = "shareable"


class Reliance(Part):
    target: bytes
    version: bytes
    counts: bool = True
    """False between two records of one sender, since that sender's word says which of them is at risk."""


class NewLink(Part):
    relation: str
    target: bytes


class MessageSent(Change):
    type: Literal["message.sent"] = "message.sent"
    content: bytes
    address: str | None = None
    folder: bytes | None = None
    members: list[bytes] = []
    """Those of its audience who are in this workspace."""
    readers: list[bytes] = []
    approval: bytes | None = None
    relies_on: list[Reliance] = []
    encloses: list[Reliance] = []
    need: int | None = None
    lead: bytes | None = None
    """The first of the messages that are counted together with it."""
    judges: list[str] = []


class Shared(Change):
    type: Literal["record.shared"] = "record.shared"
    to: Party
    version: bytes
    alias: bytes | None = None
    """The id under which it travelled, if that is not its own."""
    member: bytes | None = None
    widens: bool = False
    """That member could not see it until now."""
    follow: bool = False
    enclosed: bool = False
    approval: bytes | None = None


class Received(Change):
    """With the content, `kid` and `signature` are the signed unit, and `provenance` shows whose key that was."""

    content: bytes
    member: bytes
    origin: str | None = None
    kid: bytes
    signature: bytes
    provenance: bytes


class Admitted(Received):
    rule: int | None = None
    """The policy event of the rule that decided."""
    clause: int | None = None
    """Which rule, if that event is a rule file."""
    ground: Literal["enclosed", "revision"] | None = None
    """Why it needed no rule. With neither, the actor accepted it by hand."""
    folder: bytes | None = None
    readers: list[bytes] = []
    arrived: int | None = None
    """When, if it was held first."""
    relies_on: list[Reliance] = []


class MessageReceived(Admitted):
    type: Literal["message.received"] = "message.received"


class RecordReceived(Admitted):
    """This and the next three repeat what their unit says, but for its words, so that they replay once it is erased."""

    type: Literal["record.received"] = "record.received"
    rank: bytes
    standing: Standing
    shape: Shape
    author: bytes
    creator: str | None = None
    agent: str | None = None
    editor: str | None = None
    chain: int | None = None
    written: int
    revised: int
    links: list[NewLink] = []
    enclosed: bool = False


class CorrectionReceived(Received):
    type: Literal["correction.received"] = "correction.received"
    rank: bytes
    standing: Standing


class EvidenceReceived(Received):
    type: Literal["evidence.received"] = "evidence.received"
    rank: bytes
    author: bytes
    state: Progress
    reference: Reference | None = None


class ClosureReceived(Received):
    type: Literal["closure.received"] = "closure.received"
    rank: bytes
    needed: bool
    verdict: Verdict
    evidence: bytes | None = None


class EvidenceSuspected(Change):
    """What came from that party from the event `start` on may be a thief's."""

    type: Literal["evidence.suspected"] = "evidence.suspected"
    party: bytes
    start: int


class MessageSuspected(Change):
    """Its author has since said, in that entry, that their keys may have been stolen when it arrived."""

    type: Literal["message.suspected"] = "message.suspected"
    entry: bytes


class Created(Change):
    type: Literal["record.created"] = "record.created"
    content: bytes
    salt: bytes
    shape: Shape
    links: list[NewLink] = []
    relies_on: list[Reliance] = []
    readers: list[bytes] | None = None
    """If it is in no folder, as a message may be, and only these members see it."""
    anchor: bytes | None = None
    """If it is in no folder, and is seen by whoever sees that record, wherever that goes."""


class Revised(Change):
    type: Literal["record.revised"] = "record.revised"
    action: Literal["edited", "retyped", "archived", "unarchived", "deleted", "handed_over"]
    content: bytes | None = None
    shape: Shape
    minor: bool = False
    relies_on: list[Reliance] = []


class Erased(Change):
    type: Literal["record.erased"] = "record.erased"
    remains: bytes | None = None
    """Of a message, so that replay can place it."""


class Linked(Change):
    type: Literal["record.linked", "record.unlinked"]
    relation: str
    target: bytes
    version: bytes | None = None
    """The target's, if it is relied on."""


class Claimed(Change):
    type: Literal["record.claimed"] = "record.claimed"
    until: int | None = None
    """Absent, it is released."""


class Shelved(Change):
    """Mail that others have too leaves the actor's inbox alone, or comes back."""

    type: Literal["message.shelved", "message.unshelved"]


class Unchanged(Change):
    """A write that had nothing to change. It keeps its key, so that a late retry undoes no later write."""

    type: Literal["record.unchanged"] = "record.unchanged"


class Reaffirmed(Change):
    type: Literal["record.reaffirmed"] = "record.reaffirmed"
    relies_on: list[Reliance] = []


class SourceChanged(Change):
    type: Literal["source.changed"] = "source.changed"
    fault: bytes


_Arrival = MessageReceived | RecordReceived | CorrectionReceived | EvidenceReceived | ClosureReceived
_MailEvent = _Arrival | MessageSent | Shared | MessageSuspected | EvidenceSuspected | Shelved
RecordEvent = _MailEvent | Created | Revised | Erased | Linked | Claimed | Unchanged | Reaffirmed | SourceChanged

RECORD_EVENT: TypeAdapter[RecordEvent] = TypeAdapter(
    Annotated[RecordEvent, Field(discriminator="type")], config=ConfigDict(defer_build=True)
)
