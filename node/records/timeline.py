"""What happened, in order: to one record, in one run, or since some moment."""

from dataclasses import dataclass
from typing import Any

import apsw

from node.store import events
from node.mail.inbound import rule_files
from node.records.record_events import Admitted
from node.records.reader import COLUMNS
from node.records.reader import REVISION
from node.records.reader import Reader
from node.records.reader import Record
from node.records.reader import visible


@dataclass(frozen=True)
class Happening:
    seq: int
    action: str
    actor: str
    agent: str | None
    run: str | None
    channel: str
    time: int
    reason: str | None
    relation: str | None
    target: bytes | None
    version: bytes
    """This and the next two are as that change left them."""
    title: str
    lifecycle: str | None
    record: Record
    rule: str | None
    """What admitted it, if this is its arrival in the caller's own mailbox."""


def happenings(reader: Reader, where: str, **values: object) -> list[Happening]:
    """`where` is about the change `c`. A link shows only to someone who can see both its ends."""
    found = reader.query(
        "SELECT c.seq, action, (SELECT name FROM members WHERE principal = actor), c.agent, run, channel, c.time, "
        "note, relation, t.id, was.version, was.title, was.lifecycle, "
        f"{COLUMNS} FROM changes AS c CROSS JOIN records AS r ON r.num = c.num {REVISION} "
        "CROSS JOIN revisions AS was ON was.num = c.num "
        "AND was.seq = (SELECT max(seq) FROM revisions WHERE num = c.num AND seq <= c.seq) "
        f"LEFT JOIN records AS t ON t.num = c.target WHERE c.seq <= :at AND {visible('r')} "
        f"AND (c.target IS NULL OR {visible('t')}) AND {where}",
        **values,
    )
    happened = []
    for row in found:
        note = events.get_note(reader.db, row[7])
        fields: list[Any] = [*row[:7], note.reason if note else None, *row[8:13], reader.record(row[13:])]
        fields.append(_rule(reader, row[0]) if row[1] == "received" else None)
        happened.append(Happening(*fields))
    return happened


def seq_at(db: apsw.Connection, time: int) -> int:
    """The last event that was written by then."""
    return db.execute("SELECT seq FROM changes WHERE time <= ? ORDER BY time DESC, seq DESC LIMIT 1", (time,)).get or 0


def seq_of_version(reader: Reader, record: Record, low: bytes, high: bytes) -> list[int]:
    versions = "FROM revisions WHERE num = :num AND version BETWEEN :low AND :high AND seq <= :at"
    sql = f"SELECT max(seq) {versions} GROUP BY version LIMIT 2"
    return [seq for (seq,) in reader.query(sql, num=record.num, low=low, high=high)]


def _rule(reader: Reader, seq: int) -> str | None:
    event = events.event(reader.db, seq, Admitted)
    if event.ground:
        return "it came with a message" if event.ground == "enclosed" else "an earlier revision was admitted"
    is_theirs = event.member == reader.access.caller.member.principal
    return rule_files.describe(reader.db, event.member, event.rule, event.clause) if is_theirs else None
