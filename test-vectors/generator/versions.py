"""Vectors of versions that bind their words, and of proof that one has two texts, in `specs/records.md`."""

from typing import Any

from generator.cast import ALICE, MALLORY, History
from generator.units import message, unit, unit_vector
from generator.vector import Outcome, Vector, Vectors
from generator.wire import ABSENT, Key, Map, encode, flipped, noise, record_id, sha256, sign

_SALT = noise("version salt", 16)
_WORDS: Map = {"type": "Document", "record_kind": "quote", "title": "Valves", "body": "10 EUR each"}
_WORDS |= {"facets": {"quantity": 1, "größe": ["DN50", True]}, "lifecycle": "open", "sources": ["https://a.example"]}
_OTHER_WORDS: Map = {"type": "Outcome", "record_kind": "offer", "title": "valves", "body": "99 EUR each"}
_OTHER_WORDS |= {"facets": _WORDS["facets"] | {"quantity": True}, "lifecycle": None, "sources": []}


def _committed(words: Map) -> bytes:
    return encode(["tidings/1 version", _SALT, *words.values()])


_VERSION = sha256(_committed(_WORDS))


def _record(version: bytes = _VERSION, **changes: Any) -> Map:
    return unit(
        "record", **_WORDS | {"version_salt": _SALT, "standing": {"version": version, "basis": version}} | changes
    )


def versions() -> Vectors:
    bare: Map = _WORDS | {"body": "", "facets": {}, "lifecycle": None, "sources": []}
    for what, words in {"with every part": _WORDS, "with few parts": bare}.items():
        yield Vector("version", what, {"salt": _SALT, **words}, {"version": sha256(_committed(words))})
    yield unit_vector("bound record", _record())
    absent = bare | {"lifecycle": ABSENT, "sources": ABSENT}
    yield unit_vector("bound record without optional parts", _record(sha256(_committed(bare)), **absent))
    yield unit_vector(
        "boundary and links are not bound", _record(boundary="private", links=[{"relation": "a", "target": _VERSION}])
    )
    yield unit_vector("without its salt a version binds nothing", _record(version_salt=ABSENT, body="99 EUR each"))
    for name, value in (_OTHER_WORDS | {"version_salt": bytes(16)}).items():
        yield unit_vector(f"bound record with other {name}", _record(**{name: value}), "version_mismatch")
    yield unit_vector("short salt of a version", _record(version_salt=bytes(15)), "object_invalid")


def equivocations() -> Vectors:
    def exhibit(fields: Map, by: History = ALICE, key: Key | None = None) -> Map:
        return {"unit": sign("unit", fields, key or by.keys["signing"]), "history": by.bundles}

    def unbound(**changes: Any) -> Map:
        usual: Map = {"version_salt": ABSENT, "body": "99 EUR each"}
        return _record(**usual | changes)

    def vector(what: str, outcome: Outcome, *others: Map, kind: str = "equivocation") -> Vector:
        return Vector("equivocation", what, {"data": encode({"kind": kind, "exhibits": [first, *others]})}, outcome)

    first, second, unproven = exhibit(_record()), exhibit(unbound()), "misconduct_unproven"
    proven = {"author": ALICE.principal, "record": record_id(ALICE.principal, _record()["record_salt"])}
    proven |= {"version": _VERSION}
    for name, value in _OTHER_WORDS.items():
        other = exhibit(unbound(**_WORDS | {name: value}))
        yield vector(f"other {name}", unproven if name == "sources" else proven, other)
    rotated = ALICE.then("signing")
    yield vector("under a later key", proven, exhibit(unbound(), rotated))
    yield vector("the same words", unproven, exhibit(unbound(**_WORDS)))
    yield vector("another version", unproven, exhibit(unbound(version=noise("version"))))
    yield vector("another record", unproven, exhibit(unbound(record_salt=bytes(16))))
    yield vector("another author's record", unproven, exhibit(unbound(author=MALLORY.principal), MALLORY))
    yield vector("signed by one who is not its author", unproven, exhibit(unbound(), MALLORY))
    yield vector("a message", unproven, exhibit(message()))
    yield vector("under a replaced key", "key_inactive", exhibit(unbound(), rotated, ALICE.keys["signing"]))
    yield vector("forged", "signature_invalid", second | {"unit": flipped(second["unit"], -40)})
    yield vector("no history", "history_broken", second | {"history": []})
    yield vector("one exhibit", "object_invalid")
    yield vector("three exhibits", "object_invalid", second, second)
    yield vector("another kind", "object_invalid", second, kind="split")
