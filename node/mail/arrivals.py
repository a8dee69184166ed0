"""What an event takes from a unit that was received. Ingest writes that, and `verify` holds it to the unit."""

from typing import Any

from federation.core.ids import cid
from federation.core.units import Closure, Correction, Evidence, Message, Revision, Statement, Unit
from node.records.record_events import NewLink
from node.records.record_events import Shape
from node.records.vocabulary import FIXED_KINDS


def subject(unit: Unit) -> bytes | None:
    """The id of the record that it is, or is about."""
    match unit:
        case Message() | Revision():
            return unit.id
        case Correction():
            return unit.record
        case Evidence() | Closure():
            return unit.request
    return None


def stated(unit: Statement, name: bytes) -> dict[str, Any]:
    fields: dict[str, Any] = {"rank": unit.rank(name)}
    copied: tuple[str, ...]
    match unit:
        case Revision():
            copied = ("standing", "author", "agent", "editor", "chain", "written", "revised")
            links = [NewLink(**vars(each)) for each in unit.links if each.relation not in ("relies_on", "encloses")]
            creator = unit.creator and (unit.creator.address or cid(unit.creator.principal or b""))
            fields |= {"shape": _shape(unit), "links": links, "creator": creator}
        case Evidence():
            copied = ("author", "state", "reference")
        case Closure():
            copied = ("needed", "verdict", "evidence")
        case _:
            copied = ("standing",)
    return fields | {each: getattr(unit, each) for each in copied}


def _shape(unit: Revision) -> Shape:
    """No outsider can make something that this workspace would take for a folder, a message or a verdict."""
    kind = f"shared_{unit.record_kind}" if unit.record_kind in FIXED_KINDS else unit.record_kind
    type_ = "Document" if unit.type == "Message" else unit.type
    return Shape(type=type_, kind=kind, lifecycle=unit.lifecycle, boundary=unit.boundary)
