"""Walks along links, as one caller sees them: back to what is behind a record, and on to what relies on it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from node.records import vocabulary
from node.records.reader import Neighbour, Reader
from node.records.record import WITHHELD, Record
from node.reliance import risks
from node.reliance.risks import AT_RISK

RISKS_SHOWN = 10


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
        found = reader.linked_to(record, "relies_on", "1 ORDER BY r.num LIMIT :limit", limit=limit + 1)
        return (Neighbour("relies_on", False, each) for each in found)

    return _walk(first, limit, dependents)


def risk_paths(reader: Reader, record: Record) -> list[RiskPath]:
    """List why a record is at risk. However many causes are hidden, they show as one."""
    sql = f"SELECT via, cause, fault FROM risks WHERE num = :num AND {AT_RISK} ORDER BY via <= 0, opened DESC LIMIT 100"
    marks = reader.query(sql, num=record.num) if record.at_risk else []
    known = {cause for via, cause, _ in marks if via != risks.REPORTED}
    found = (_trace(reader, record, *mark) for mark in marks if mark[0] != risks.REPORTED or mark[1] not in known)
    return sorted(dict.fromkeys(found), key=lambda risk: risk.cause == "withheld")[:RISKS_SHOWN]


def sealed_versions(reader: Reader, source: Record, relation: str, target: Record) -> list[bytes]:
    return [version for name, id_, version in reader.reliances(source) if (name, id_) == (relation, target.id)]


def _trace(reader: Reader, record: Record, via: int, cause: bytes, fault: str | None) -> RiskPath:
    path: dict[bytes, None] = {}
    while via > 0:
        if (ground := reader.by_num(via)) is None or not _is_told(reader, record, ground):
            return RiskPath((*path, WITHHELD), "withheld")
        record = ground
        if record.id in path:
            break
        path[record.id] = None
        if fault:
            return RiskPath(tuple(path), fault)
        first = "opened <= :at ORDER BY opened, via = 0, hops LIMIT 1"
        sql = f"SELECT via, fault FROM risks WHERE num = :num AND cause = :cause AND {first}"
        [(via, fault)] = reader.query(sql, num=via, cause=cause)
    return RiskPath(
        tuple(path),
        {risks.SOURCE: "source_changed", risks.SUSPECT: "suspect", risks.TWO_TEXTS: "two_texts"}.get(via, "reported"),
    )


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
