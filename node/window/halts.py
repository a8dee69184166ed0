"""Halts: sets of proposals that wait for a person, and how often that happens.

A caller sees a halt only if they see a record in it, and decides it only if they can edit every one.
"""

from collections import Counter
from statistics import median
from typing import Any

from pydantic import Field

from federation.core import cbor
from federation.core.ids import cid, digest
from node.access.folder_policies import at_least
from node.errors import denied, invalid
from node.fields import Id, Input, Output, Past
from node.records.call_context import CallContext
from node.records.items import Item
from node.records.reader import Reader, visible
from node.store import contents
from node.window import places
from node.window.gate import Gate
from node.window.gate_events import HaltCause

_WHY: dict[HaltCause, str] = {
    "two_successors": "more than one of them replaces the same record",
    "same_subject": "more than one of them is a standing decision on the same subject",
    "stale_ground": "one of them relies on something that is retired or at risk",
    "returning": "an agent proposes again what was declined, or was a dead end",
}
_ITS = "SELECT id FROM placement_history WHERE halt = halts.id"
_SEEN = f"EXISTS (SELECT 1 FROM records AS r WHERE r.id IN ({_ITS}) AND {visible('r')})"


class Proposed(Item):
    body: str
    subjects: list[str]
    supersedes: list[Id]
    place: str | None = Field(description="`halted`, `admitted`, `declined` or `dead_end`; null once it has retired.")


class HaltsSince(Input):
    since: Past | None = Field(default=None, description="A time, or an age such as 30d.")


class Figures(Output):
    proposed: int = Field(description="Records that came to the gate.")
    halted: int = Field(description="Those of them that were halted at least once.")
    rate: float
    halts: int
    pending: int
    causes: dict[str, int]
    median_seconds: int | None = Field(description="From a halt to its end, among those that have ended.")
    longest_seconds: int | None


def select(reader: Reader, where: str, **values: object) -> list[tuple[int, dict[str, Any]]]:
    """List halts as the fields of approvals, each with its place in the policy log."""
    found = []
    sql = f"SELECT seq, id, state, time, causes, note FROM halts WHERE {_SEEN} AND {where}"
    for seq, id_, state, time, causes, name in reader.query(sql, **values):
        table = "placements WHERE state = 'halted' AND" if state == "pending" else "placement_history WHERE"
        proposals = [
            Proposed.of(
                each,
                body=reader.said(each).body,
                subjects=places.facet(reader, each, "subject"),
                supersedes=[link.other.id for link in reader.linked_from(each, ("supersedes",))],
                place=places.state(reader.db, each.id),
            )
            for each in reader.select(f"r.id IN (SELECT id FROM {table} halt = :halt) ORDER BY r.num", halt=id_)
        ]
        note, why = contents.get_note(reader.db, name), [_WHY[each] for each in cbor.decode(causes)]
        fields = {"id": id_, "kind": "halt", "state": state, "time": time, "why": why, "proposals": proposals}
        version = digest(cbor.encode([id_, *([each.id, each.version, each.at_risk] for each in proposals)]))
        found.append((seq, fields | {"version": version, "reason": note and note.reason}))
    return found


def decide(context: CallContext, halt: bytes, keep: list[str] | None, reason: str | None) -> None:
    """Admit the proposals in `keep`, or all if it is None, and decline the rest."""
    reader = context.reader()
    waiting = {id_: reader.by_id(id_) for id_ in places.halted(context.db, halt)}
    kept = set(waiting) if keep is None else {reader.find(each).id for each in keep}
    if not all(each and at_least(reader.level(each), "edit") for each in waiting.values()):
        raise denied("A halt is decided by someone who can edit all that is in it.")
    if strangers := kept - set(waiting):
        raise invalid(f"{cid(min(strangers))} does not wait in that halt.")
    Gate(reader, context.origin()).decide(halt, kept, contents.put_note(context.db, reason))


def figures(context: CallContext, request: HaltsSince) -> Figures:
    reader, since = context.reader(), request.since or 0
    [(proposed, halted)] = reader.query(
        "SELECT count(DISTINCT id), count(DISTINCT iif(state = 'halted', id, NULL)) FROM placement_history "
        f"CROSS JOIN records AS r USING (id) WHERE placement_history.time >= :since "
        f"AND state IN ('admitted', 'halted') AND {visible('r')}",
        since=since,
    )
    found = reader.query(f"SELECT causes, ended - time FROM halts WHERE time >= :since AND {_SEEN}", since=since)
    waits = [seconds for _, seconds in found if seconds is not None]
    return Figures(
        proposed=proposed,
        halted=halted,
        rate=round(halted / (proposed or 1), 4),
        halts=len(found),
        pending=len(found) - len(waits),
        causes=Counter(cause for causes, _ in found for cause in cbor.decode(causes)),
        median_seconds=round(median(waits)) if waits else None,
        longest_seconds=max(waits, default=None),
    )
