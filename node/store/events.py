"""The two logs that are the truth of a workspace: one for records, and one for policy.

Each event is chained to the one before by a hash, and is projected into its subject's tables in the transaction that
appends it. A projection reads neither the clock nor the other log's tables, so replaying a log gives the same rows.
"""

from abc import ABC, abstractmethod
from typing import Literal, Self, TypeVar

from federation import clock
from federation.core import cbor, limits
from federation.core.ids import digest
from federation.core.wire import Part
from federation.service.transactions import Connection
from node.store import mentions

Log = Literal["events", "policy_events"]

START = bytes(32)


class Origin(Part):
    """Who made a change, through what, and when. An agent acts for the actor."""

    actor: bytes
    channel: str
    time: int
    agent: str | None = None
    grant: bytes | None = None
    run: str | None = None
    by: bytes | None = None
    """The member who acted, if the actor is a desk. The agent and the grant are then that member's."""

    @property
    def person(self) -> bytes:
        return self.by or self.actor

    @classmethod
    def of_node(cls, member: bytes, channel: str = "exchange") -> Self:
        """Make the origin of what the node does now, by itself, for a member."""
        return cls(actor=member, channel=channel, time=clock.now())


class Event(Part):
    cause: Origin

    def append_to(self, db: Connection, log: Log) -> int:
        last, previous = db.execute(f"SELECT seq, hash FROM {log} ORDER BY seq DESC LIMIT 1").get or (0, START)
        data = cbor.encode(self.model_dump(exclude_none=True))
        if len(data) > limits.CBOR_ITEMS:
            cbor.decode(data)  # what could not be read back must never enter the log
        db.execute(f"INSERT INTO {log} VALUES (?, ?, ?)", (last + 1, data, chain(previous, data)))
        return int(last + 1)


class PolicyEvent(Event, ABC):
    def write(self, db: Connection) -> int:
        """Append it to the policy log and project it. Return its sequence number."""
        seq = self.append_to(db, "policy_events")
        self.enter(db, seq)
        return seq

    def enter(self, db: Connection, seq: int) -> None:
        """Project it, and put it in the log's index."""
        self.project(db, seq)
        if vars(self)["type"] not in mentions.PRIVATE_KINDS:
            mentions.add(db, seq, self.model_dump(exclude_none=True))

    @abstractmethod
    def project(self, db: Connection, seq: int) -> None: ...


E = TypeVar("E", bound=Event)


def head(db: Connection) -> int:
    """Return the sequence number of the last change to any record."""
    return db.execute("SELECT max(seq) FROM events").get or 0


def hash_at(db: Connection, seq: int) -> bytes:
    return bytes(db.execute("SELECT hash FROM events WHERE seq = ?", (seq,)).get)


def read(db: Connection, seq: int, model: type[E]) -> E:
    log: Log = "policy_events" if issubclass(model, PolicyEvent) else "events"
    return model.model_validate(cbor.decode(db.execute(f"SELECT data FROM {log} WHERE seq = ?", (seq,)).get))


def chain(previous: bytes, data: bytes) -> bytes:
    return digest(previous + data)
