"""The one way to change a workspace: append an event, and project it, in the caller's transaction."""

from typing import Literal, TypeVar

import apsw

from federation.core import cbor, limits
from federation.core.ids import digest
from federation.core.units import Message
from node.store import policy_projections, projections
from node.records.record_content import Content
from node.records.record_content import Note
from node.records.record_events import Event
from node.records.record_events import RecordEvent
from node.store.policy_events import PolicyEvent

Log = Literal["events", "policy_events"]

E = TypeVar("E", bound=Event)

START = bytes(32)


def record(db: apsw.Connection, event: RecordEvent, said: Message | Content | None = None) -> int:
    """`said` is the event's content, which the caller has stored with `put` and has already decoded."""
    seq = _append(db, "events", event)
    projections.project(db, seq, event, said)
    return seq


def decide(db: apsw.Connection, event: PolicyEvent) -> int:
    seq = _append(db, "policy_events", event)
    policy_projections.project(db, seq, event)
    return seq


def head(db: apsw.Connection) -> int:
    return db.execute("SELECT max(seq) FROM events").get or 0


def event(db: apsw.Connection, seq: int, model: type[E]) -> E:
    return model.model_validate(cbor.decode(db.execute("SELECT data FROM events WHERE seq = ?", (seq,)).get))


def put(db: apsw.Connection, data: bytes) -> bytes:
    name = digest(data)
    db.execute("INSERT INTO contents VALUES (?, ?) ON CONFLICT DO NOTHING", (name, data))
    return name


def get(db: apsw.Connection, name: bytes) -> bytes:
    return bytes(db.execute("SELECT data FROM contents WHERE digest = ?", (name,)).get or b"")


def destroy(db: apsw.Connection, name: bytes) -> None:
    db.execute("DELETE FROM contents WHERE digest = ?", (name,))


def put_note(db: apsw.Connection, reason: str | None, request: bytes | None = None) -> bytes | None:
    return put(db, Note(reason=reason, request=request).encode()) if reason or request else None


def get_note(db: apsw.Connection, name: bytes | None) -> Note | None:
    """None too if it has been erased."""
    return Note.decode(data) if name and (data := get(db, name)) else None


def chain(previous: bytes, data: bytes) -> bytes:
    return digest(previous + data)


def _append(db: apsw.Connection, log: Log, event: RecordEvent | PolicyEvent) -> int:
    last, previous = db.execute(f"SELECT seq, hash FROM {log} ORDER BY seq DESC LIMIT 1").get or (0, START)
    data = cbor.encode(event.model_dump(exclude_none=True))
    if len(data) > limits.CBOR_ITEMS:
        cbor.decode(data)  # what could not be read back must never enter the log
    db.execute(f"INSERT INTO {log} VALUES (?, ?, ?)", (last + 1, data, chain(previous, data)))
    return int(last + 1)
