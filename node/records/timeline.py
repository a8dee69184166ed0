"""What happened, in order: to one record, in one run, or since some moment.

A change shows only to someone who can see its record, and a link only to someone who can see both its ends. What an
outsider sent to one member shows only to those who see that member's line, and what was done in a folder only
to those who may view that folder.
"""

import json
from dataclasses import dataclass
from typing import Any, Literal

from federation.core import limits
from federation.service.transactions import Connection
from node.records import candidates, former_places, lines
from node.records.reader import COLUMNS, REVISION, Reader, stand_in, visible
from node.records.record import Record
from node.store import contents, events
from node.store.short_ids import id_range

_OF_RECORDS = "SELECT seq FROM json_each(:nums) CROSS JOIN changes ON num = value WHERE seq BETWEEN :low AND :high"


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
    acted_by: str | None
    record: Record

    @property
    def doer(self) -> str:
        return self.agent or self.acted_by or self.actor


def seq_at(db: Connection, time: int) -> int:
    """Return the last event that was written by then. A risk that was found has the time of the change before it."""
    last = "SELECT seq FROM changes WHERE time <= ? ORDER BY time DESC, seq DESC LIMIT 1"
    following = db.execute(f"SELECT min(seq) FROM changes WHERE seq > coalesce(({last}), 0)", (time,)).get
    return following - 1 if following else events.head(db)


def revision(reader: Reader, record: Record, version: str) -> Record | None:
    """Return the record as it was at the one version that starts with that text."""
    found = reader.revisions(record, *id_range(version))
    return found[0] if len(found) == 1 else None


def of_record(
    reader: Reader,
    record: Record,
    before: int = limits.INTEGER,
    limit: int = -1,
    action: Literal["reaffirmed"] | None = None,
) -> list[Happening]:
    """List the changes to a record, the newest first."""
    only = f"AND c.action = '{action}'" if action else ""  # spelled out, so that SQLite can use its index
    where = f"c.num = :num AND c.seq < :before {only} ORDER BY c.seq DESC LIMIT :n"
    return _select(reader, where, num=record.num, before=before, n=limit)


def since(reader: Reader, start: int, limit: int) -> list[Happening]:
    return _in_sight(reader, range(start + 1, reader.at + 1), limit)


def latest(reader: Reader, limit: int, run: str | None = None) -> list[Happening]:
    """List the last changes, or the last that the caller's member made in a run."""
    if not run:
        return _in_sight(reader, range(reader.at, 0, -1), limit)
    person = "coalesce((SELECT member FROM stand_ins WHERE stand_ins.seq = c.seq), c.actor)"
    where = f"c.actor = :actor AND c.run = :run AND {person} = :me ORDER BY c.seq DESC LIMIT :limit"
    me, *_ = mailboxes = reader.access.mailboxes
    found = [each for actor in mailboxes for each in _select(reader, where, actor=actor, me=me, run=run, limit=limit)]
    return sorted(found, key=lambda each: -each.seq)[:limit]


def at(reader: Reader, seq: int) -> Happening | None:
    return next(iter(_select(reader, "c.seq = :seq", seq=seq)), None)


def _in_sight(reader: Reader, seqs: range, limit: int) -> list[Happening]:
    """List the first of those changes that the caller may see.

    It reads the log in stretches that double, and turns to the caller's own records once those are the fewer.
    """
    found: list[Happening] = []
    count, order = limit, f"ORDER BY c.seq {'DESC' if seqs.step < 0 else 'ASC'} LIMIT :limit"
    while seqs and len(found) < limit:
        nums = candidates.all_in_sight(reader, count) if count > limit else None
        stretch, seqs = (seqs[:count], seqs[count:]) if nums is None else (seqs, range(0))
        low, high = sorted((stretch[0], stretch[-1]))
        where = f"c.seq BETWEEN :low AND :high {order}" if nums is None else f"c.seq IN ({_OF_RECORDS}) {order}"
        found += _select(reader, where, low=low, high=high, nums=json.dumps(nums), limit=limit - len(found))
        count *= 2
    return found


def _select(reader: Reader, where: str, **values: object) -> list[Happening]:
    """List the changes `c` that match."""
    found = reader.query(
        "SELECT c.seq, action, (SELECT name FROM members WHERE principal = actor), c.agent, run, channel, c.time, "
        "note, relation, t.id, was.version, was.title, was.lifecycle, "
        f"{stand_in('c.seq')}, {COLUMNS} FROM changes AS c CROSS JOIN records AS r ON r.num = c.num {REVISION} "
        f"CROSS JOIN revisions AS was ON (was.num, was.seq) = {lines.revision('r', 'c.seq')} "
        f"LEFT JOIN records AS t ON t.num = c.target WHERE c.seq <= :at AND {visible('r')} "
        f"AND {former_places.was_open('r', 'c.seq')} "
        f"AND (c.target IS NULL OR {visible('t')} AND {former_places.was_open('t', 'c.seq')}) "
        f"AND {lines.reached('c.num', 'c.seq')} AND {where}",
        **values,
    )
    happened = []
    for row in found:
        note = contents.get_note(reader.db, row[7])
        fields: list[Any] = [*row[:7], note.reason if note else None, *row[8:14], reader.record(row[14:])]
        happened.append(Happening(*fields))
    return happened
