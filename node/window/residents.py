"""Finds which records are resident for one caller at one moment, without reading more roots than are wanted.

A resident is a root, such as an open task, or an admitted record that a root reaches by links within their leases.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from heapq import nsmallest
from typing import Final

from federation import clock
from federation.core import limits
from node.mail import open_counts, progress
from node.records import candidates, terms
from node.records.candidates import Source
from node.records.reader import COLUMNS, REVISION, STANDS, Reader, visible
from node.records.record import Record
from node.records.vocabulary import RULE
from node.window import places
from node.window.places import FOR, OBLIGATION

COUNTED: Final = 1000
"""Roots other than requests are counted up to this many."""

_TASK = "task"
_NEAREST = 20
_LINKS_PER_PLACE = 3
"""Links that lead to the same record, or to a root, fill no place."""
_IS_ROOT = "EXISTS (SELECT 1 FROM placements WHERE id = r.id AND state = 'admitted' AND root NOT NULL)"
_SINCE = "(SELECT time FROM changes WHERE seq = added)"
_LEASE_END = "iif(lease.value, max(since, coalesce(kept.proposed, 0)) + lease.value, NULL)"
_ONWARD = (
    f"SELECT value AS near, relation, target_id AS id, target_id AS kept, {_SINCE} AS since "
    f"FROM json_each(:near) CROSS JOIN links ON source = value WHERE {STANDS} UNION ALL "
    f"SELECT value, '{FOR}', placements.id, placements.id, 0 FROM json_each(:near) CROSS JOIN records ON num = value "
    "CROSS JOIN placements ON kept_by = records.id"
)
_BACK = (
    f"SELECT value AS near, relation, source_id AS id, target_id AS kept, {_SINCE} AS since FROM json_each(:near) "
    f"CROSS JOIN records AS it ON it.num = value CROSS JOIN links ON target_id = it.id WHERE {STANDS} UNION ALL "
    f"SELECT value, '{FOR}', kept_by, records.id, 0 FROM json_each(:near) CROSS JOIN records ON num = value "
    "CROSS JOIN placements ON placements.id = records.id"
)


@dataclass(frozen=True)
class Resident:
    record: Record
    kept_by: Record | None = None
    relation: str | None = None
    until: int | None = None
    """When the first lease on its way from a root ends."""


@dataclass(frozen=True)
class Keeping:
    """A link by which one admitted record keeps another, as seen from one end."""

    near: int
    other: Record
    relation: str
    until: int | None
    role: str | None
    """What the other is a root as, if it is one."""


class Residents:
    def __init__(self, reader: Reader) -> None:
        self._reader, self._rules, self._now = reader, places.constitution(reader.db)[1], clock.now()

    def first(self, wanted: int) -> tuple[list[Resident], int]:
        """List at least that many residents in order, each root followed by what it keeps. Count the other roots."""
        found: dict[int, Resident] = {}
        for rank in self._ranks():
            if len(found) < wanted:
                found |= {each.num: Resident(each) for each in rank(wanted - len(found)) if each.num not in found}
        further = max(0, self._count() - len(found)) if len(found) >= wanted else 0
        order, near = {num: (place, 0) for place, num in enumerate(found)}, list(found)
        while near:
            leases, near = (
                sorted(self._leases(_ONWARD, near, _LINKS_PER_PLACE * wanted), key=lambda each: order[each.near]),
                [],
            )
            for lease in leases:
                if (num := lease.other.num) not in found and not self._is_root(lease.other, lease.role):
                    keeper = found[lease.near]
                    order[num] = order[lease.near][0], len(found)
                    found[num] = Resident(lease.other, keeper.record, lease.relation, _first(keeper.until, lease.until))
                    near.append(num)
            in_reach = set(nsmallest(wanted, found, key=order.__getitem__))
            near = sorted(in_reach.intersection(near), key=order.__getitem__)
        return [found[num] for num in sorted(found, key=order.__getitem__)], further

    def find(self, record: Record) -> Resident | None:
        """Say how one record is resident, by walking back from it to a nearest root."""
        if (place := places.place(self._reader.db, record.id)) is None or place.state != "admitted":
            return None
        if self._is_root(record, place.root):
            return Resident(record)
        ways, near = {record.num: Resident(record)}, [record.num]
        while near:
            # A root among the first few ends the walk, however many more there are.
            for limit in (_NEAREST, -1):
                leases = self._leases(_BACK, near, limit)
                for lease in leases:
                    way = ways[lease.near]
                    keeper, relation = way.kept_by or lease.other, way.relation or lease.relation
                    way = Resident(record, keeper, relation, _first(way.until, lease.until))
                    if self._is_root(lease.other, lease.role):
                        return way
                    if limit < 0 and lease.other.num not in ways:
                        ways[lease.other.num] = way
            near = list(ways)[list(ways).index(near[-1]) + 1 :]
        return None

    def _ranks(self) -> Iterator[Callable[[int], list[Record]]]:
        """Yield the window's order: rules, what the caller owes, its work, goals and decisions, what others do."""
        reader, roles = self._reader, self._rules.roots
        others = [each for each in roles if each not in (RULE, _TASK, OBLIGATION)]
        mine = candidates.in_order(reader, candidates.with_term(reader, terms.unfinished(reader.access.caller.name)))
        yield partial(self._roots, [RULE], "1", [])
        yield lambda limit: progress.open_requests(reader, "owed", limit=limit, where=_IS_ROOT)
        yield partial(self._roots, [_TASK], "v.owner = :me", [mine])
        yield partial(self._roots, others, "1", [])
        yield lambda limit: progress.open_requests(reader, "awaited", limit=limit, where=_IS_ROOT)
        yield partial(self._roots, [_TASK], "v.owner IS NOT :me", [])

    def _roots(self, roles: list[str], where: str, sources: list[Source], limit: int) -> list[Record]:
        reader, runs = self._reader, [("SELECT num FROM admitted_roots WHERE role = ?", (each,)) for each in roles]
        has_role = "(SELECT role FROM admitted_roots WHERE num = r.num) IN (SELECT value FROM json_each(:roles))"
        values = {"me": reader.access.caller.name, "roles": json.dumps(roles)}
        sources = [candidates.in_order(reader, runs), *sources]
        return candidates.newest(reader, sources, f"{has_role} AND {where}", limits.INTEGER, limit, **values)

    def _count(self) -> int:
        seen = f"SELECT 1 FROM admitted_roots CROSS JOIN records AS r USING (num) WHERE {visible('r')} LIMIT {COUNTED}"
        [(count,)] = self._reader.query(f"SELECT count(*) FROM ({seen})")
        sides = progress.SIDES if OBLIGATION in self._rules.roots else ()
        return int(count) + sum(open_counts.count(self._reader, side) for side in sides)

    def _is_root(self, record: Record, role: str | None) -> bool:
        """Say whether an admitted record is a root for this caller. A request is one only for its parties."""
        return progress.is_open_for(self._reader, record) if role == OBLIGATION else role is not None

    def _leases(self, edges: str, near: list[int], limit: int = -1) -> list[Keeping]:
        """List the running leases between those records and other admitted ones, the oldest of the others first."""
        rows = self._reader.query(
            f"SELECT near, relation, {_LEASE_END} AS until, other.root, {COLUMNS} "
            f"FROM ({edges}) AS edge CROSS JOIN placements AS other ON other.id = edge.id "
            "CROSS JOIN placements AS kept ON kept.id = edge.kept CROSS JOIN json_each(:leases) AS lease "
            f"CROSS JOIN records AS r ON r.id = edge.id {REVISION} WHERE other.state = 'admitted' "
            f"AND lease.key = relation AND coalesce(until > :now, 1) AND {visible('r')} LIMIT :limit",
            near=json.dumps(near),
            leases=json.dumps(self._rules.keep),
            now=self._now,
            limit=limit,
        )
        found = (Keeping(row[0], self._reader.record(row[4:]), *row[1:4]) for row in rows)
        return sorted(found, key=lambda each: (each.other.num, each.relation))


def _first(*ends: int | None) -> int | None:
    return min(filter(None, ends), default=None)
