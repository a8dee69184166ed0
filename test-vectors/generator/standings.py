"""Vectors of where a record stands, and of asking its author, in `specs/records.md`."""

from typing import Any

from generator.cast import ALICE, BOB, MALLORY
from generator.units import message, unit, unit_vector
from generator.vector import Vector, Vectors
from generator.wire import Key, Map, encode, flipped, name_of, noise, sha256, sign

_STANDING = {"version": noise("version"), "basis": noise("version")}


def reinstatements() -> Vectors:
    def reinstating(kind: str, *order: int) -> Map:
        return unit(kind, order=[0, 1, 5], standing=_STANDING | {"reinstated": list(order)})

    yield unit_vector("reinstates from its own order", reinstating("correction", 0, 1, 5))
    yield unit_vector("reinstated earlier", reinstating("record", 0, 0, 9))
    for kind in ("record", "correction"):
        yield unit_vector(f"{kind} reinstates from a later order", reinstating(kind, 0, 1, 6), "object_invalid")
    yield unit_vector("reinstates from two numbers", reinstating("correction", 0, 1), "object_invalid")
    order, version, basis = [1, 2, 300], _STANDING["version"], noise("basis")
    spelled = b"".join(number.to_bytes(8) for number in order)
    for what, occasion in {"retracted": spelled, "superseded": spelled, "revised": basis, "suspect": b""}.items():
        given = {"version": version, "what": what, "basis": basis, "reinstated": order}
        cause = sha256(encode(["tidings/1 cause", version, what, occasion]))
        yield Vector("cause", f"{what} after a reinstatement", given, {"cause": cause})


def reminders() -> Vectors:
    def vector(what: str, fields: Map, error: str | None = None, key: Key | None = None, **changes: Any) -> Vector:
        data = sign("unit", fields, key or ALICE.keys["signing"])
        given = {"data": data, "history": ALICE.bundles, "asker": BOB.principal, "address": "bob@b.example"}
        return Vector("reminder", what, given | changes, error or {"name": name_of(data), "kind": fields["kind"]})

    later = ALICE.then("signing")
    for kind in ("message", "record", "correction"):
        yield vector(kind, unit(kind))
    yield vector("under a replaced key", message(), history=later.bundles)
    yield vector("under the newest key", message(), key=later.keys["signing"], history=later.bundles)
    yield vector("addressed by address", message(audience=[{"address": "bob@b.example"}]))
    yield vector("a stranger's key", message(), "key_unknown", MALLORY.keys["signing"])
    forged = flipped(sign("unit", message(), ALICE.keys["signing"]), -40)
    yield vector("forged", message(), "signature_invalid", data=forged)
    yield vector("a closure", unit("closure"), "object_invalid")
    yield vector("another's words", message(author=MALLORY.principal), "unit_wrong_author")
    yield vector("sent to another", message(), "unit_wrong_audience", asker=MALLORY.principal)
