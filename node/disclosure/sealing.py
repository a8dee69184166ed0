"""Begins a disclosure, and makes and seals its parts. The workspace seals only what it has made itself.

Each part is read from one snapshot and nothing is kept between calls, so none holds the write lock or much memory.
"""

import json
from contextlib import suppress
from typing import NamedTuple

from federation import clock
from federation.core import cbor, cose, limits
from federation.core.errors import TidingsError
from federation.core.ids import cid, digest
from federation.core.principal import Principal
from federation.service.sqlite import snapshot
from federation.service.transactions import Connection
from node.access import member_states, members
from node.disclosure import exhibits, planning, rendering
from node.disclosure.compiling import Compiler
from node.disclosure.exhibits import Cover, PartSeal, SealedPiece
from node.disclosure.planning import Disclosed
from node.errors import NodeCode, not_found
from node.legal import rollbacks
from node.legal.selection import Selection, Selector
from node.mail.provenance import Provenance
from node.records.call_context import CallContext
from node.store import attachments, contents, events

READABLE_SECONDS = limits.DAY
"""For how long one entry in the policy log lets its administrator read."""


class SealedPart(NamedTuple):
    files: dict[str, bytes]
    """What to add to each file."""
    enclosed: list[tuple[int, int, SealedPiece]]
    """The attachments, each with its exhibit and its place there."""


def begin(context: CallContext, selection: Selection, reason: str, firm: Principal) -> tuple[int, Disclosed]:
    with snapshot(db := context.db):
        slots, ends, counts = planning.outline(db, selection)
    with db.transaction():
        context.forget_caller()
        about = {"selection": selection, "reason": reason, "counts": counts, "ends": ends, "key": _key_id(firm)}
        event = Disclosed.model_validate({"cause": context.origin(), "plan": contents.put(db, slots), **about})
        return event.write(db), event


def part(context: CallContext, id_: int, number: int, firm: Principal) -> SealedPart:
    db, (event, name) = context.db, _find(context, id_)
    parts, selector, cover, enclosed = len(event.ends), Selector(db, event.selection), None, []
    if number > parts:
        raise not_found(f"That disclosure has {parts} parts.")
    if _key_id(firm) != event.key:
        raise TidingsError(NodeCode.VERSION_CONFLICT, "The owner's keys have changed meanwhile. Run it again.")
    if number == 0:
        cover = _cover(db, id_, event, selector, firm)
        files = rendering.of_cover(cover, parts)
    else:
        start, end = [0, *event.ends][number - 1 : number + 1]
        slots = event.slots(db, start, end)
        continues = start > 0 and event.slots(db, start - 1, start)[0].thread == slots[0].thread
        volume = Compiler(db, selector).volume(slots, start + 1, continues=continues)
        data = volume.model_dump_json(exclude_defaults=True).encode()
        files = {exhibits.data_path(number): data, **rendering.of_volume(volume, number, parts)}
        enclosed = [
            (exhibit.number, place, SealedPiece(path=file.path, size=file.size, digest=file.sha256))
            for exhibit in volume.exhibits
            for place, file in enumerate(exhibit.files)
            if file.path
        ]
    pieces = [SealedPiece(path=path, size=len(data), digest=digest(data)) for path, data in files.items()]
    seal = PartSeal(
        of="disclosure",
        format=exhibits.FORMAT,
        disclosure=name,
        part=number,
        parts=parts,
        pieces=[*pieces, *(piece for _, _, piece in enclosed)],
        cover=cover,
    )
    line = manifest_line(cose.sign("chain", seal.encode(), firm.key("signing")))
    return SealedPart({**files, exhibits.MANIFEST: line}, enclosed)


def chunk(context: CallContext, id_: int, exhibit: int, place: int, index: int) -> bytes:
    """Read one chunk of an exhibit's attachment."""
    db, (event, _) = context.db, _find(context, id_)
    for slot in event.slots(db, exhibit - 1, exhibit):
        for file, _ in Compiler(db, Selector(db, event.selection)).attached(slot.source)[place : place + 1]:
            if data := attachments.read(db, file, index):
                return data
    raise not_found(f"Exhibit {exhibit} has no such attachment. If it has just been erased, run `disclose` again.")


def manifest_line(sealed: bytes) -> bytes:
    return json.dumps({"tidings": "disclosure", "format": exhibits.FORMAT, "seal": sealed.hex()}).encode() + b"\n"


def _find(context: CallContext, id_: int) -> tuple[Disclosed, bytes]:
    """Return the caller's disclosure, and its hash in the log."""
    data, name = context.db.execute("SELECT data, hash FROM policy_events WHERE seq = ?", (id_,)).get or (None, b"")
    if data and cbor.decode(data).get("type") == Disclosed.model_fields["type"].default:
        event = events.read(context.db, id_, Disclosed)
        if event.cause.person == context.caller.person.principal and clock.now() < event.cause.time + READABLE_SECONDS:
            return event, name
    raise not_found("You have begun no such disclosure within the last day. Run `tidings disclose`.")


def _key_id(firm: Principal) -> bytes:
    return firm.history.current.key("signing").kid


def _cover(db: Connection, id_: int, event: Disclosed, selector: Selector, firm: Principal) -> Cover:
    by, provenance = members.by_principal(db, event.cause.person), None
    descriptor = db.execute("SELECT data FROM pinned_descriptors WHERE domain = ?", (firm.history.home,)).get
    if (attestation := member_states.of(db, firm.id).attestation) and descriptor:
        with suppress(TidingsError):  # if the last attestation is not of this head, only the principal is named
            proof = Provenance(
                attestation=attestation, descriptor=descriptor, history=cbor.encode(firm.history.entries)
            )
            proof.identity()
            provenance = proof.encode()
    return Cover(
        time=event.cause.time,
        by=by.address or by.name,
        reason=event.reason,
        selection=event.selection.in_words(db),
        correspondents=[f"{', '.join(names)} ({cid(each)})".strip() for each, names in selector.correspondents.items()],
        counts=event.counts,
        cautions=rollbacks.cautions(db, id_) or None,
        history=firm.history.entries,
        provenance=provenance,
    )
