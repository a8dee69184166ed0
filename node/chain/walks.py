"""Walks along links, as one caller sees them: back to what is behind a record, and on to what relies on it."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from node.records import vocabulary
from node.records.reader import Neighbour, Reader
from node.records.record import WITHHELD, Record
from node.reliance import risks
from node.reliance.risks import AT_RISK

RISKS_SHOWN = 10

_Way = tuple[int, str | None]
"""The record by which a cause came, and that record's fault if the cause starts there."""

_OWN_FAULTS = {risks.SOURCE: "source_changed", risks.SUSPECT: "suspect", risks.TWO_TEXTS: "two_texts"}
_ONLY_WAY = """
    SELECT (SELECT min(via) FROM risks WHERE num = ?1)
    WHERE (SELECT min(via) FROM risks WHERE num = ?1) = (SELECT max(via) FROM risks WHERE num = ?1)
    AND NOT EXISTS (SELECT 1 FROM risks INDEXED BY risks_that_start WHERE num = ?1 AND fault NOT NULL)
"""
_MARKS = """
    WITH RECURSIVE ways (way) AS (
        SELECT min(via) FROM risks WHERE num = :num UNION ALL
        SELECT (SELECT min(via) FROM risks WHERE num = :num AND via > way) FROM ways WHERE way NOT NULL
    ) SELECT via, cause, fault FROM ways CROSS JOIN json_each(:causes) AS wanted
    CROSS JOIN risks ON (num, via, cause) = (:num, way, unhex(wanted.value))
    WHERE way NOT NULL AND opened <= :at ORDER BY opened DESC, via = 0 DESC, hops DESC, via DESC
"""


@dataclass(frozen=True)
class Visited:
    record: Record
    relation: str | None
    by: Record | None
    depth: int


@dataclass(frozen=True)
class Walk:
    reached: list[Visited]
    """The nearest first."""
    links: list[tuple[Record, str, Record]]
    """The source, relation and target of every link among those records, and not only the first to each."""
    more: bool


@dataclass(frozen=True)
class RiskPath:
    path: tuple[bytes, ...]
    """From what the record relies on, to where the fault is."""
    cause: str


def behind(reader: Reader, first: Record, limit: int) -> Walk:
    return _walk(first, limit, lambda record: reader.linked_from(record, vocabulary.GROUNDS))


def ahead(reader: Reader, first: Record, limit: int) -> Walk:
    def dependents(record: Record) -> Iterable[Neighbour]:
        found = reader.linked_to(record, "relies_on", limit=limit + 1)
        return (Neighbour("relies_on", False, each) for each in found)

    return _walk(first, limit, dependents)


def risk_paths(reader: Reader, record: Record) -> list[RiskPath]:
    """List why a record is at risk. However many causes are hidden, they show as one."""
    sql = f"SELECT via, cause, fault FROM risks WHERE num = :num AND {AT_RISK} ORDER BY via <= 0, opened DESC LIMIT 100"
    marks = reader.query(sql, num=record.num) if record.at_risk else []
    known = {cause for via, cause, _ in marks if via != risks.REPORTED}
    own = (mark for mark in marks if mark[0] != risks.REPORTED or mark[1] not in known)
    found = [each for way, causes in _by_way(own).items() for each in _trace(reader, record, way, causes)]
    return sorted(dict.fromkeys(found), key=lambda risk: risk.cause == "withheld")[:RISKS_SHOWN]


def has_changed_source(reader: Reader, record: Record) -> bool:
    """Say whether a record is at risk by a file or a commit that it relies on itself."""
    sql = f"SELECT 1 FROM risks WHERE num = :num AND via = {risks.SOURCE} AND {AT_RISK} LIMIT 1"
    return record.at_risk and bool(reader.query(sql, num=record.num))


def sealed_versions(reader: Reader, source: Record, relation: str, target: Record) -> list[bytes]:
    return [version for name, id_, version in reader.reliances(source) if (name, id_) == (relation, target.id)]


def _trace(reader: Reader, record: Record, way: _Way, causes: list[bytes]) -> Iterator[RiskPath]:
    """Follow causes back to their faults. Those that came the same way are followed together, as far as they did."""
    waiting: list[tuple[Record, tuple[bytes, ...], _Way, list[bytes]]] = [(record, (), way, causes)]
    while waiting:
        record, path, (via, fault), causes = waiting.pop()
        if via <= 0:
            yield RiskPath(path, _OWN_FAULTS.get(via, "reported"))
        elif (ground := reader.by_num(via)) is None or not _is_told(reader, record, ground):
            yield RiskPath((*path, WITHHELD), "withheld")
        elif ground.id in path:
            yield RiskPath(path, "reported")
        elif fault:
            yield RiskPath((*path, ground.id), fault)
        else:
            waiting += [(ground, (*path, ground.id), *each) for each in reversed(_ways_in(reader, via, causes).items())]


def _ways_in(reader: Reader, num: int, causes: list[bytes]) -> dict[_Way, list[bytes]]:
    """Sort causes by how each first reached a record. Most records have only ever been reached one way."""
    if (only := reader.db.execute(_ONLY_WAY, (num,)).get) is not None:
        return {(only, None): causes}
    marks = reader.query(_MARKS, num=num, causes=json.dumps(list(map(bytes.hex, causes))))
    first = {mark[1]: mark for mark in marks}
    return _by_way(map(first.__getitem__, causes))


def _by_way(marks: Iterable[tuple[int, bytes, str | None]]) -> dict[_Way, list[bytes]]:
    found: dict[_Way, list[bytes]] = {}
    for via, cause, fault in marks:
        found.setdefault((via, fault), []).append(cause)
    return found


def _is_told(reader: Reader, source: Record, target: Record) -> bool:
    """Say whether the caller may know of a reliance. A foreign record's may be in another member's revision alone."""
    return not source.external or any(id_ == target.id for _, id_, _ in reader.reliances(source))


def _walk(first: Record, limit: int, onward: Callable[[Record], Iterable[Neighbour]]) -> Walk:
    reached, seen, links, more = [Visited(first, None, None, 0)], {first.num}, [], False
    for each in reached:
        for link in onward(each.record):
            if link.other.num not in seen:
                if len(reached) >= limit:
                    more = True
                    continue
                seen.add(link.other.num)
                reached.append(Visited(link.other, link.relation, each.record, each.depth + 1))
            source, target = (each.record, link.other) if link.outward else (link.other, each.record)
            links.append((source, link.relation, target))
    return Walk(reached, links, more)
