"""Vectors of where a record stands, and of asking its author, in `specs/records.md`."""

from typing import Any

from generator.cast import ALICE, BOB, MALLORY
from generator.units import message, unit, unit_vector
from generator.vector import Vector, Vectors
from generator.wire import ABSENT, Key, Map, encode, flipped, name_of, noise, sha256, sign

_STANDING = {"version": noise("version"), "basis": noise("version")}


def reinstatements() -> Vectors:
    def reinstating(kind: str, position: object) -> Map:
        return unit(kind, order=[0, 2, 5], standing=_STANDING | {"reinstated": position})

    revoked = ALICE.reset("revoke")
    for kind in ("record", "correction"):
        yield unit_vector(f"{kind} reinstates", reinstating(kind, 2), by=revoked)
        later = revoked.reset("revoke")
        yield unit_vector(f"{kind} reinstates past its own order", reinstating(kind, 3), "object_invalid", later)
    yield unit_vector("reinstates from no theft", reinstating("correction", 1), by=revoked)
    yield unit_vector("reinstates from an order", reinstating("correction", [0, 2, 0]), "object_invalid", revoked)
    version, basis, spelled = _STANDING["version"], noise("basis"), (1).to_bytes(8) + (300).to_bytes(8)
    for what, occasion in {"retracted": spelled, "superseded": spelled, "revised": basis, "suspect": b""}.items():
        given = {"version": version, "what": what, "basis": basis, "reinstated": [1, 300]}
        cause = sha256(encode(["tidings/1 cause", version, what, occasion]))
        yield Vector("cause", f"{what} after a reinstatement", given, {"cause": cause})


def inquiries() -> Vectors:
    question, filler = {"record": bytes(32), "statement": bytes(32)}, bytes(32)
    proof = sign("unit", message(author=BOB.principal, audience=[{"principal": ALICE.principal}]), BOB.keys["signing"])
    yield unit_vector(
        "inquiry with every field", unit("inquiry", questions=[question | {"state": "retracted"}], proof=proof)
    )
    yield unit_vector("most questions", unit("inquiry", questions=[question] * 256))
    yield unit_vector("most disclaimed", unit("disclaimer", records=[filler] * 256))
    for what, fields in {
        "no questions": unit("inquiry", questions=[]),
        "too many questions": unit("inquiry", questions=[question] * 257),
        "question without a statement": unit("inquiry", questions=[{"record": filler}]),
        "question of an unknown state": unit("inquiry", questions=[question | {"state": "lost"}]),
        "confirmation without a statement": unit("confirmation", statement=ABSENT),
        "nothing disclaimed": unit("disclaimer", records=[]),
        "too many disclaimed": unit("disclaimer", records=[filler] * 257),
    }.items():
        yield unit_vector(what, fields, "object_invalid")


def reminders() -> Vectors:
    def vector(what: str, fields: Map, error: str | None = None, key: Key | None = None, **changes: Any) -> Vector:
        data = sign("unit", fields, key or ALICE.keys["signing"])
        result = {"name": name_of(data), "kind": fields["kind"], "restored": changes.pop("restored", False)}
        given = {"data": data, "history": ALICE.bundles, "asker": BOB.principal, "address": "bob@b.example"}
        return Vector("reminder", what, given | changes, error or result)

    later = ALICE.then("signing")
    for kind in ("message", "record", "correction"):
        yield vector(kind, unit(kind))
    yield vector("under a replaced key", message(), history=later.bundles)
    yield vector("under the newest key", message(), key=later.keys["signing"], history=later.bundles)
    restored = ALICE.reset("restore")
    yield vector("from before a restore", message(), history=restored.bundles, restored=True)
    yield vector("from after a restore", message(), key=restored.keys["signing"], history=restored.bundles)
    for theft in ("revoke", "recover"):
        yield vector(f"from before a restore and a {theft}", message(), history=restored.reset(theft).bundles)
    yield vector("addressed by address", message(audience=[{"address": "bob@b.example"}]))
    yield vector("a stranger's key", message(), "key_unknown", MALLORY.keys["signing"])
    forged = flipped(sign("unit", message(), ALICE.keys["signing"]), -40)
    yield vector("forged", message(), "signature_invalid", data=forged)
    yield vector("a closure", unit("closure"), "object_invalid")
    yield vector("another's words", message(author=MALLORY.principal), "unit_wrong_author")
    yield vector("sent to another", message(), "unit_wrong_audience", asker=MALLORY.principal)
