"""The events of the gate, each with its projection, so that replay gives the same window without judging again."""

from typing import Literal, get_args

from federation.core import cbor
from federation.core.limits import DAY
from federation.core.wire import Part
from federation.service.transactions import Connection
from node.store.events import PolicyEvent
from node.window import root_index

HaltCause = Literal["two_successors", "same_subject", "stale_ground", "returning"]
HaltOutcome = Literal["approved", "declined", "void"]
_WORK = ["task", "obligation", "decision", "rule", "goal"]
_UNSETTLED = ["draft", "proposed", "rejected", "withdrawn", "abandoned", "deprecated", "obsolete", "superseded"]


class Constitution(Part):
    budget: int = 24_000
    roots: list[str] = _WORK
    propose: list[str] = _WORK
    unsettled: list[str] = _UNSETTLED
    halt: list[HaltCause] = list(get_args(HaltCause))
    keep: dict[str, int] = {
        **dict.fromkeys(("relies_on", "depends_on", "implements", "part_of", "encloses"), 0),
        "proposed_for": 30 * DAY,
        "derived_from": 14 * DAY,
        "cites": 7 * DAY,
        "relates_to": 7 * DAY,
    }
    """Each relation's lease in seconds, or 0 for no end."""


class ConstitutionApplied(PolicyEvent):
    type: Literal["constitution.applied"] = "constitution.applied"
    constitution: Constitution
    text: bytes

    def project(self, db: Connection, seq: int) -> None:
        db.execute("INSERT INTO constitutions (seq) VALUES (?)", (seq,))


class Placement(Part):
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


class Placed(PolicyEvent):
    type: Literal["gate.placed"] = "gate.placed"
    record: bytes
    place: Placement | None = None
    """Absent, it has retired."""
    constitution: int
    head: int
    """The last change to any record, when it was decided."""

    def project(self, db: Connection, seq: int) -> None:
        if place := self.place:
            sql = "REPLACE INTO placements VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
            db.execute(sql, (self.record, *vars(place).values()))
        else:
            db.execute("DELETE FROM placements WHERE id = ?", (self.record,))
        root_index.index(db, self.record)
        where = (place.state, place.halt, place.note) if place else (None, None, None)
        values = (self.record, seq, self.cause.time, self.head, *where)
        db.execute("INSERT INTO placement_history VALUES (?, ?, ?, ?, ?, ?, ?)", values)


class Halted(PolicyEvent):
    type: Literal["gate.halted"] = "gate.halted"
    id: bytes
    causes: list[HaltCause]

    def project(self, db: Connection, seq: int) -> None:
        sql = "INSERT INTO halts VALUES (?1, ?2, ?3, ?4, 'pending', NULL, NULL) ON CONFLICT DO UPDATE SET causes = ?4"
        db.execute(sql, (self.id, seq, self.cause.time, cbor.encode(self.causes)))


class HaltEnded(PolicyEvent):
    type: Literal["gate.resumed"] = "gate.resumed"
    id: bytes
    outcome: HaltOutcome
    note: bytes | None = None

    def project(self, db: Connection, seq: int) -> None:
        sql = "UPDATE halts SET state = ?, ended = ?, note = ? WHERE id = ?"
        db.execute(sql, (self.outcome, self.cause.time, self.note, self.id))
