"""Vectors of "Sealing" and "Opening" in `specs/envelopes.md`."""

from collections.abc import Callable
from functools import cache
from typing import Any

from generator.cast import ALICE, BOB, MALLORY, A, B
from generator.logs import LOG
from generator.sealing import padded, seal
from generator.tree import checkpoint
from generator.units import message
from generator.vector import Vector, Vectors
from generator.wire import ABSENT, DAY, NOW, WORKINGS, Key, Map, changed, encode, flipped, name_of, noise, sha256, sign

_SIGNING, _ENCRYPTION = ALICE.keys["signing"], BOB.keys["encryption"]
_UNIT = sign("unit", message(), _SIGNING)


def _vector(
    what: str,
    error: str | None = None,
    *,
    now: int = NOW,
    sender: Map | None = None,
    signer: Key = _SIGNING,
    header: Map | None = None,
    relabelled: Map | None = None,
    sealed_for: Key = _ENCRYPTION,
    pad: Callable[[bytes], bytes] = padded,
    sealed: Callable[[Map], Map] = dict,
    sent: Callable[[bytes], bytes] = bytes,
    **changes: Any,
) -> Vector:
    """`changes` are to the contents, and `relabelled` to the header after sealing. The functions alter each stage."""
    fields = {"version": 1, "id": noise(what, 16), "created": NOW - 10, "expires": NOW + DAY}
    fields |= {"sender": ALICE.principal, "sender_home": A.name, "sender_head": ALICE.head}
    fields |= {"recipient": BOB.principal, "recipient_home": B.name, "recipient_key": _ENCRYPTION.kid}
    fields, contents = changed(fields, header or {}), changed({"units": [_UNIT]}, changes)
    info, plaintext = b"tidings/1 envelope\0" + sha256(encode(fields)), pad(encode(contents))
    parts = {"header": encode(fields | (relabelled or {})), "ciphertext": seal(plaintext, sealed_for, info)}
    signed = sign("envelope", sealed(parts), signer)
    WORKINGS[data := sent(signed)] = WORKINGS[signed] | parts | {"info": info, "plaintext": plaintext}
    given = {"now": now, "data": data, "sender": sender or A.identity(ALICE), "recipient": BOB.principal}
    outcome = error or {"name": name_of(data), "units": [sha256(unit) for unit in contents["units"]]}
    return Vector("envelope", what, given | {"seed": _ENCRYPTION.seed}, outcome)


def sound_envelope() -> bytes:
    """It is sealed once, so that every vector that has it has the same bytes."""
    return bytes(_sound().input["data"])


@cache
def _sound() -> Vector:
    return _vector("sound")


def seals() -> Vectors:
    def vector(what: str, recipient: Map, error: str | None = None) -> Vector:
        return Vector("seal", what, {"now": NOW, "recipient": recipient}, error or {"recipient_key": _ENCRYPTION.kid})

    def with_key(key: bytes) -> Map:
        return B.identity(BOB.then(keys=[*BOB.listed()[:3], {"purpose": "encryption", "key": key}]))

    yield vector("sound", B.identity(BOB))
    yield vector("kept too long", B.kept_too_long(BOB), "attestation_stale")
    yield vector("suspended", B.identity(BOB, suspended=True), "name_suspended")
    yield vector("no common version", B.identity(BOB.then(versions=[2])), "version_unsupported")
    yield vector("coefficient not reduced", with_key(b"\xff\xff" + _ENCRYPTION.public[2:]), "key_invalid")
    yield vector("x25519 key of small order", with_key(_ENCRYPTION.public[:-32] + bytes(32)), "key_invalid")


def headers() -> Vectors:
    yield _sound()
    yield _vector("unknown field in the header", header={"priority": 1})
    yield _vector("longest life, in its last second", header={"created": NOW + 1 - 30 * DAY, "expires": NOW + 1})
    yield _vector("sender kept too long", "attestation_stale", sender=A.kept_too_long(ALICE))
    yield _vector("ahead by the skew", header={"created": NOW + 120})
    yield _vector("too large", "envelope_too_large", sealed=lambda parts: parts | {"padding": bytes(2**20)})
    yield _vector("no ciphertext", "object_invalid", sealed=lambda parts: {"header": parts["header"]})
    yield _vector("header is no map", "object_invalid", sealed=lambda parts: parts | {"header": encode([1])})
    yield _vector("version 2", "version_unsupported", header={"version": 2})
    yield _vector("version 2 with other fields", "version_unsupported", header={"version": 2, "sender": ABSENT})
    yield _vector("version is text", "object_invalid", header={"version": "1"})
    yield _vector("short id", "object_invalid", header={"id": noise("id", 15)})
    yield _vector("long id", "object_invalid", header={"id": noise("id", 17)})
    yield _vector("header requires a capability", "capability_unsupported", header={"requires": ["groups"]})
    yield _vector("life too long", "envelope_lifetime", header={"created": NOW, "expires": NOW + 30 * DAY + 1})
    yield _vector("no life", "envelope_lifetime", header={"created": NOW + 5, "expires": NOW + 5})
    yield _vector("from the future", "clock_skew", header={"created": NOW + 121})
    yield _vector("expired", "envelope_expired", header={"expires": NOW})


def senders() -> Vectors:
    rotated = ALICE.then("signing")
    newer, later_head = rotated.keys["signing"], {"sender_head": rotated.head}
    yield _vector("earlier head", sender=A.identity(ALICE.then("encryption")))
    yield _vector("later head and the same key", header=later_head)
    yield _vector("another sender", "attestation_mismatch", sender=A.identity(MALLORY), signer=MALLORY.keys["signing"])
    yield _vector("sender stale", "attestation_stale", now=NOW + 301)
    yield _vector("sender suspended", "name_suspended", sender=A.identity(ALICE, suspended=True))
    yield _vector("directory behind", "head_unknown", signer=newer, header=later_head)
    yield _vector("a stranger's key", "key_unknown", signer=MALLORY.keys["signing"])
    yield _vector("signed by the installation", "key_wrong_purpose", signer=ALICE.keys["installation"])
    yield _vector("replaced key", "key_inactive", sender=A.identity(rotated))
    yield _vector("forged", "signature_invalid", sent=lambda data: flipped(data, -40))


def contents() -> Vectors:
    unopenable, mallory = "envelope_unopenable", MALLORY.keys
    yield _vector("two units and a checkpoint", units=[_UNIT, _UNIT], checkpoints=[checkpoint(LOG)])
    yield _vector("null for absent", checkpoints=None)
    yield _vector("padded to 3072", units=[sign("unit", message(body="a" * 2600), _SIGNING)])
    yield _vector("another recipient", "envelope_misaddressed", header={"recipient": MALLORY.principal})
    yield _vector("names another key", unopenable, header={"recipient_key": mallory["encryption"].kid})
    yield _vector("sealed for another key", unopenable, sealed_for=mallory["encryption"])
    yield _vector("header changed after sealing", unopenable, relabelled={"expires": NOW + 2 * DAY})
    stolen = {"sender": MALLORY.principal, "sender_head": MALLORY.head}
    yield _vector(
        "signed again by another", unopenable, sender=A.identity(MALLORY), signer=mallory["signing"], relabelled=stolen
    )
    for what, alter in {
        "encapsulation altered": lambda data: flipped(data, 0),
        "tag altered": flipped,
        "ciphertext cut short": lambda data: data[:100],
    }.items():
        yield _vector(what, unopenable, sealed=_with_ciphertext(alter))
    for what, pad in {
        "no padding": lambda data: len(data).to_bytes(4) + data,
        "too much padding": lambda data: padded(data) + bytes(64),
        "padding is not zero": lambda data: flipped(padded(data)),
        "length past the end": lambda data: flipped(padded(data), 0),
    }.items():
        yield _vector(what, "envelope_padding", pad=pad)
    yield _vector("no units", "object_invalid", units=[])
    yield _vector("too many units", "object_invalid", units=[b""] * 257)
    yield _vector("three checkpoints", "object_invalid", checkpoints=[checkpoint(LOG)] * 3)
    yield _vector("checkpoint too large", "object_invalid", checkpoints=[bytes(1025)])


def bookmarks() -> Vectors:
    old, new = [noise(f"bookmark {number}", 16) for number in range(8)], noise("a new bookmark", 16)
    fullest = {"new": bytes(320), "vouched": [bytes(32)] * 9, "shown": [bytes(320)] * 8}
    yield _vector("as many bookmarks as may be", bookmarks=fullest)
    yield _vector("bookmark too large", "object_invalid", bookmarks=fullest | {"new": bytes(321)})
    yield _vector("too many bookmarks vouched for", "object_invalid", bookmarks=fullest | {"vouched": [bytes(32)] * 10})
    yield _vector("too many bookmarks shown", "object_invalid", bookmarks=fullest | {"shown": [b""] * 9})

    def vector(what: str, held: list[bytes], vouched: list[bytes], then: list[bytes], *, show: bool) -> Vector:
        data = encode({"new": new, "vouched": list(map(sha256, vouched)), "shown": []})
        return Vector("bookmarks", what, {"held": held, "data": data}, {"held": then, "show": show})

    yield vector("the first", [], [], [new], show=False)
    yield vector("follows the last", old[:1], old[:1], [new], show=False)
    yield vector("does not follow the last", old[:1], old[1:2], [old[0], new], show=True)
    yield vector("an older one stays", old[:2], old[1:2], [old[0], new], show=False)
    yield vector("all are vouched for", old, old, [new], show=False)
    yield vector("again", [old[0], new], old[:1], [old[0], new], show=False)
    yield vector("no room", old, [], [*old[:7], new], show=True)


def _with_ciphertext(alter: Callable[..., bytes]) -> Callable[[Map], Map]:
    return lambda parts: parts | {"ciphertext": alter(parts["ciphertext"])}
