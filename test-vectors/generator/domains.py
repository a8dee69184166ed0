"""Vectors of `specs/domains.md`."""

from typing import Any

from generator.cast import A, B
from generator.vector import Outcome, Vector, Vectors
from generator.wire import ABSENT, Key, Map, encode, flipped, noise, sign, signed_again

_FIRST, _SECOND, _THIRD = (
    A.authority,
    Key("a.example authority 2", "authority"),
    Key("a.example authority 3", "authority"),
)


def _vector(what: str, data: bytes, outcome: Outcome, **known: Any) -> Vector:
    return Vector(
        "descriptor", what, {"data": data, "domain": A.name, "fingerprint": None, "pinned": None} | known, outcome
    )


def _taken(*lineage: Key, serial: int = 5) -> Map:
    return {"serial": serial, "lineage": [key.kid for key in lineage or [_FIRST]]}


def descriptors() -> Vectors:
    sound = A.descriptor()
    yield _vector("sound", sound, _taken(), fingerprint=_FIRST.kid)
    yield _vector("relay elsewhere", A.descriptor(relay=ABSENT, relay_domain=B.name), _taken())
    yield _vector("null for absent", A.descriptor(relay=None, keys=A.keys(not_after=None), requires=None), _taken())
    yield _vector("unknown field", A.descriptor(motto="Ask."), _taken())
    yield _vector("requires nothing", A.descriptor(requires=[]), _taken())
    yield _vector("several versions", A.descriptor(versions=[2, 1]), _taken())
    yield _vector("lists a key of another purpose", A.descriptor(keys=A.keys(key=_SECOND.listed)), _taken())
    yield _vector("pinned again", sound, _taken(), pinned=sound)
    yield _vector("pinned under another signature", signed_again(sound, _FIRST), _taken(), pinned=sound)
    yield _vector("later serial", A.descriptor(serial=6), _taken(serial=6), pinned=sound)
    yield _vector("too large", A.descriptor(padding=bytes(65_536)), "object_too_large")
    yield _vector("requires a capability", A.descriptor(requires=["witnesses"]), "capability_unsupported")
    yield _vector("payload is no map", sign("descriptor", [], _FIRST), "object_invalid")
    yield _vector("payload has a trailing byte", sign("descriptor", encode({}) + b"\0", _FIRST), "cbor_noncanonical")
    faults: dict[str, Map] = {
        "requires a number": {"requires": [1]},
        "no serial": {"serial": ABSENT},
        "null serial": {"serial": None},
        "serial is text": {"serial": "5"},
        "serial is true": {"serial": True},
        "serial is negative": {"serial": -1},
        "no versions": {"versions": []},
        "too many versions": {"versions": [1] * 17},
        "too many handovers": {"handovers": [b""] * 65},
        "too many keys": {"keys": (A.keys() * 129)[:257]},
        "url is not http": {"directory": "ftp://a.example"},
        "domain in upper case": {"relay_domain": "B.example"},
        "domain ends in a line feed": {"relay_domain": "b.example\n"},
        "domain too long": {"relay_domain": ".".join(["a" * 63] * 3 + ["b" * 62])},
        "key does not say if revoked": {"keys": A.keys(revoked=ABSENT)},
        "time is negative": {"keys": A.keys(not_before=-1)},
        "time past the year 9999": {"keys": A.keys(not_after=253_402_300_800)},
        "short key": {"keys": A.keys(key={"purpose": "receipt", "key": noise("short", 31)})},
        "unknown purpose": {"keys": A.keys(key={"purpose": "witness", "key": noise("witness")})},
    }
    for what, changes in faults.items():
        yield _vector(what, A.descriptor(**changes), "object_invalid")
    yield _vector("another domain", B.descriptor(), "descriptor_wrong_domain")
    yield _vector("signed by another", A.descriptor(_SECOND, authority=_FIRST.listed), "key_unknown")
    yield _vector("authority of another purpose", A.descriptor(A.attester), "key_wrong_purpose")
    yield _vector("forged", flipped(sound, -40), "signature_invalid")
    yield _vector("another fingerprint", sound, "authority_changed", fingerprint=_SECOND.kid)
    yield _vector("new authority unannounced", A.descriptor(_SECOND, serial=6), "authority_changed", pinned=sound)
    yield _vector("earlier serial", A.descriptor(serial=4), "descriptor_rollback", pinned=sound)
    yield _vector("same serial", A.descriptor(generation=8), "descriptor_rollback", pinned=sound)
    yield _vector("short witness key", A.descriptor(witness_key=bytes(31)), "object_invalid")
    yield _vector("no common version", A.descriptor(versions=[2]), "version_unsupported")


def witnesses() -> Vectors:
    def vector(what: str, listed: object, outcome: Outcome = "object_invalid") -> Vector:
        data = A.descriptor(witnesses=listed)
        return Vector("witnesses", what, {"domain": A.name, "descriptor": data}, outcome, data)

    most = [f"w{number}.example" for number in range(16)]
    yield vector("none", ABSENT, {"witnesses": []})
    yield vector("null for absent", None, {"witnesses": []})
    yield vector("one", [B.name], {"witnesses": [B.name]})
    yield vector("most", most, {"witnesses": most})
    yield vector("too many", [*most, B.name])
    yield vector("a url", ["https://b.example"])


def handovers() -> Vectors:
    one, two = A.handover(_FIRST, _SECOND), A.handover(_SECOND, _THIRD)
    twice = A.descriptor(_THIRD, serial=6, handovers=[one, two])
    taken = _taken(_FIRST, _SECOND, _THIRD, serial=6)
    yield _vector("two handovers", twice, taken, fingerprint=_SECOND.kid, pinned=A.descriptor())
    yield _vector("former authority again", A.descriptor(serial=7), "authority_changed", pinned=twice)
    for what, chain in {
        "handovers out of order": [two, one],
        "handover leads elsewhere": [one],
        "handover for another domain": [B.handover(_FIRST, _THIRD)],
        "handover signed by the next key": [A.handover(_FIRST, _THIRD, _THIRD)],
        "handover forged": [flipped(two, -40)],
        "handover without a next key": [A.handover(_FIRST, _THIRD, next=ABSENT)],
        "key comes twice": [A.handover(_THIRD, _SECOND), two],
    }.items():
        yield _vector(what, A.descriptor(_THIRD, handovers=chain), "handover_invalid")
