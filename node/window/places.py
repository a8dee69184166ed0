"""Reads what the gate has decided, and finds which records are resident for one caller at one moment.

A resident is a root, such as an open task, or an admitted record that a root reaches by links within their leases.
"""

import json
from dataclasses import dataclass
from typing import Final
from unicodedata import normalize

from federation.core import cbor
from federation.service.transactions import Connection
from node.records.reader import COLUMNS, REVISION, STANDS, Reader, visible
from node.records.record import Record
from node.window.gate_events import Constitution, ConstitutionApplied, Placement

OBLIGATION: Final = "obligation"
FOR: Final = "proposed_for"
"""In place of a relation: the record was proposed for another."""

_SUCCESSIONS = 100
_SUPERSEDES = "relation = 'supersedes' AND removed IS NULL"


@dataclass(frozen=True)
class Resident:
    record: Record
    order: tuple[int, ...]
    """It sorts after what keeps it, and before the next root."""
    kept_by: Record | None = None
    relation: str | None = None
    until: int | None = None
    """When the first lease on its way from a root ends."""


def constitution(db: Connection, version: int | None = None) -> tuple[int, Constitution, bytes | None]:
    """Return its version, what it says, and the digest of its text. Version 0 is the default."""
    sql = "SELECT version, data FROM constitutions JOIN policy_events USING (seq) WHERE version = coalesce(?, version)"
    for number, data in db.rows(f"{sql} ORDER BY version DESC LIMIT 1", (version,)):
        event = ConstitutionApplied.model_validate(cbor.decode(data))
        return number, event.constitution, event.text
    return 0, Constitution(), None


def place(db: Connection, id_: bytes) -> Placement | None:
    row = db.execute(f"SELECT {', '.join(Placement.model_fields)} FROM placements WHERE id = ?", (id_,)).get
    return Placement.model_validate(dict(zip(Placement.model_fields, row, strict=True)), strict=False) if row else None


def state(db: Connection, id_: bytes) -> str | None:
    found: str | None = db.execute("SELECT state FROM placements WHERE id = ?", (id_,)).get
    return found


def halted(db: Connection, halt: bytes) -> list[bytes]:
    return [id_ for (id_,) in db.rows("SELECT id FROM placements WHERE halt = ? AND state = 'halted'", (halt,))]


def waiting_in(reader: Reader, halt: bytes) -> list[Record]:
    return reader.select("r.id IN (SELECT id FROM placements WHERE halt = :halt AND state = 'halted')", halt=halt)


def fellow_successors(reader: Reader, record: Record) -> list[Record]:
    """List the other proposals that replace something which it replaces, however many steps ago."""
    if not reader.query(f"SELECT 1 FROM claimed_links WHERE source = :num AND {_SUPERSEDES}", num=record.num):
        return []
    family = (
        "WITH RECURSIVE up (num) AS (SELECT :num UNION "
        f"SELECT target FROM up CROSS JOIN links ON source = up.num WHERE {_SUPERSEDES} LIMIT {_SUCCESSIONS}), "
        "down (id) AS (SELECT id FROM up CROSS JOIN records USING (num) UNION "
        f"SELECT source_id FROM down CROSS JOIN links ON target_id = down.id WHERE {_SUPERSEDES}) "
        "SELECT id FROM down CROSS JOIN placements USING (id) WHERE state IN ('admitted', 'halted')"
    )
    return reader.select(f"r.id IN ({family}) AND r.num != :num AND NOT r.external", num=record.num)


def facet(reader: Reader, record: Record, name: str) -> list[str]:
    sql = "SELECT value FROM facets WHERE words = ? AND name = ?"
    return [folded(value) for (value,) in reader.db.rows(sql, (record.words, name))]


def folded(text: str) -> str:
    return " ".join(normalize("NFKC", text).casefold().split())


def residents(reader: Reader, roots: list[Record], leases: dict[str, int], now: int) -> list[Resident]:
    """List the roots, and each admitted record that they reach by links whose leases still run, in that order."""
    found = {each.num: Resident(each, (rank,)) for rank, each in enumerate(roots)}
    edges = (
        "SELECT source, relation, target_id AS id, (SELECT time FROM changes WHERE seq = added) AS since "
        f"FROM json_each(:near) CROSS JOIN links ON source = value WHERE {STANDS} UNION ALL "
        f"SELECT num, '{FOR}', placements.id, 0 FROM json_each(:near) CROSS JOIN records ON num = value "
        "CROSS JOIN placements ON kept_by = records.id"
    )
    near = list(found)
    while near:
        reached = reader.query(
            f"SELECT source, relation, max(since, coalesce(proposed, 0)), {COLUMNS} FROM ({edges}) AS edge "
            f"CROSS JOIN placements USING (id) CROSS JOIN records AS r ON r.id = edge.id {REVISION} "
            "WHERE state = 'admitted' AND relation IN (SELECT key FROM json_each(:leases)) "
            f"AND {visible('r')}",
            near=json.dumps(near),
            leases=json.dumps(leases),
        )
        near = []
        for source, relation, since, *row in sorted(reached, key=lambda row: (found[row[0]].order, row[3], row[1])):
            keeper, record = found[source], reader.record(row)
            until = min(filter(None, (keeper.until, leases[relation] and since + leases[relation])), default=None)
            if record.num not in found and (until is None or now < until):
                order = (keeper.order[0], len(found))
                found[record.num] = Resident(record, order, keeper.record, relation, until)
                near.append(record.num)
    return sorted(found.values(), key=lambda each: each.order)


def kept_out(reader: Reader, record: Record) -> str | None:
    """Say why the gate keeps the record out, as of the reader's moment."""
    sql = "SELECT nullif(state, 'admitted') FROM placement_history WHERE id = :id AND head <= :at ORDER BY seq DESC"
    return next((state for (state,) in reader.query(f"{sql} LIMIT 1", id=record.id)), None)
