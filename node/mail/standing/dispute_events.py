"""The events about what a thief may have said of a record, each with its projection."""

from typing import Literal

from federation.core.parts import State
from node.records.projection import Projection
from node.records.record_events import RecordEvent
from node.reliance import reinstatements, risks


class StateDisputed(RecordEvent):
    """A record of this workspace was put in that state since a theft: here, or at the reader `holder`."""

    type: Literal["state.disputed"] = "state.disputed"
    state: State
    holder: str | None = None
    start: int | None = None
    epoch: list[int] | None = None

    def apply(self, change: Projection, content: None) -> None:
        about = (self.holder, self.state, self.start, *(self.epoch or (None, None)))
        change.insert("disputes", change.num, change.seq, self.cause.actor, *about, None)
        change.note("disputed")


class DisputeDecided(RecordEvent):
    """With `position` and `floor`, which name the theft, the record is reinstated. Without, its state is upheld."""

    type: Literal["dispute.decided"] = "dispute.decided"
    position: int | None = None
    floor: bytes = b""

    def apply(self, change: Projection, content: None) -> None:
        db, mine = change.db, (change.seq, change.num, self.cause.actor)
        sql = "UPDATE disputes SET ended = ? WHERE num = ? AND member = ? AND ended IS NULL RETURNING start"
        starts = [start for (start,) in db.rows(sql, mine) if start]
        if self.position is not None:
            reinstatements.add(db, *mine, self.position, self.floor, 0)
            change.unlink_successors(min(starts, default=change.seq))
            risks.resume(db, change.seq, self.record)
        change.note("upheld" if self.position is None else "reinstated")


class StatementsOverruled(RecordEvent):
    """What the actor was told of a foreign record, from the rank `floor` up, was signed under a recovery that lost.

    Its order may be higher than any that the true owner can use, so it is ranked below all.
    """

    type: Literal["statements.overruled"] = "statements.overruled"
    floor: bytes

    def apply(self, change: Projection, content: None) -> None:
        change.db.execute(
            "UPDATE corrections SET rank = unhex(hex(zeroblob(16)) || hex(substr(rank, 17))) WHERE num = ?1 "
            "AND rank >= ?2 AND seq IN (SELECT seq FROM signed WHERE num = ?1 AND member = ?3)",
            (change.num, self.floor, self.cause.actor),
        )
        reinstatements.end(change.db, change.seq, change.num, self.floor)
        risks.reconsider(change.db, change.seq, self.record)
        change.note("overruled")
