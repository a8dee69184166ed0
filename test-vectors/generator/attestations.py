"""Vectors of `specs/directory.md`."""

from generator.cast import ALICE, MALLORY, A, B, History, created
from generator.vector import Outcome, Vector, Vectors
from generator.wire import ABSENT, NOW, Key, Map, flipped, noise


def _vector(what: str, identity: Map, outcome: Outcome, now: int = NOW, operation: str = "attestation") -> Vector:
    return Vector(operation, what, {"now": now, "identity": identity}, outcome, identity["attestation"])


def attestations() -> Vectors:
    taken = {"principal": ALICE.principal, "address": "alice@a.example", "relay": A.name, "suspended": False}
    sound, heir, rotated = A.identity(ALICE), Key("a.example authority 2", "authority"), ALICE.then("signing")

    def under(keys: list[Map]) -> Map:
        return sound | {"descriptor": A.descriptor(keys=keys)}

    yield _vector("sound", sound, taken)
    yield _vector("no name", A.identity(ALICE, name=ABSENT, binding=ABSENT), taken | {"address": None})
    yield _vector("suspended", A.identity(ALICE, suspended=True), taken | {"suspended": True})
    yield _vector("null for absent", A.identity(ALICE, suspended=None), taken)
    yield _vector("relay elsewhere", A.identity(ALICE.then(relay=B.name)), taken | {"relay": B.name})
    yield _vector(
        "after a move",
        B.identity(ALICE.then(to=B, accepted_by=A)),
        taken | {"address": "alice@b.example", "relay": B.name},
    )
    yield _vector(
        "after a handover", sound | {"descriptor": A.descriptor(heir, handovers=[A.handover(A.authority, heir)])}, taken
    )
    yield _vector("longest, in its last second", A.identity(ALICE, expires=NOW + 900), taken, NOW + 900)
    yield _vector("ahead by the skew", sound, taken, NOW - 120)
    yield _vector("key good for that second", under(A.keys(not_before=NOW, not_after=NOW)), taken, NOW + 5)
    yield _vector("too large", A.identity(ALICE, padding=bytes(4096)), "object_too_large")
    yield _vector("name without binding", A.identity(ALICE, binding=ABSENT), "object_invalid")
    yield _vector("name in upper case", A.identity(ALICE, name="Alice"), "object_invalid")
    yield _vector("another domain's key", A.identity(ALICE, B.attester), "key_unknown")
    yield _vector("signed by the receipt key", A.identity(ALICE, A.receipter), "key_wrong_purpose")
    yield _vector("forged", sound | {"attestation": flipped(sound["attestation"], -40)}, "signature_invalid")
    yield _vector("key revoked", under(A.keys(revoked=True)), "key_inactive")
    yield _vector("key revoked in its first listing", under(A.keys(revoked=True) + A.keys()), "key_inactive")
    yield _vector("key not yet good", under(A.keys(not_before=NOW + 1)), "key_inactive")
    yield _vector("key no longer good", under(A.keys(not_after=NOW - 1)), "key_inactive")
    yield _vector("another domain", A.identity(ALICE, domain=B.name), "attestation_mismatch")
    yield _vector("another principal", A.identity(ALICE, principal=MALLORY.principal), "attestation_mismatch")
    yield _vector("too long", A.identity(ALICE, expires=NOW + 901), "attestation_too_long")
    yield _vector("expires before it starts", A.identity(ALICE, time=NOW + 2, expires=NOW + 1), "attestation_too_long")
    yield _vector("from the future", sound, "clock_skew", NOW - 121)
    yield _vector("stale", sound, "attestation_stale", NOW + 301)
    yield _vector("another head", A.identity(ALICE, head=noise("head")), "attestation_mismatch")
    yield _vector("another position", A.identity(ALICE, position=2), "attestation_mismatch")
    yield _vector("earlier head", sound | {"history": rotated.bundles}, "history_rollback")
    yield _vector("no home", A.identity(created("alice")), "attestation_not_home")
    elsewhere = created("alice").then(to=A, home=A.home | {"domain": B.name})
    yield _vector("another home under one authority", A.identity(elsewhere), "attestation_not_home")
    yield _vector("authority not accepted", sound | {"descriptor": A.descriptor(heir)}, "attestation_not_home")


def pointers() -> Vectors:
    moved, recovered = ALICE.then(to=B, accepted_by=A), ALICE.reset("recover", to=B)

    def pointer(what: str, history: History, outcome: Outcome, now: int = NOW) -> Vector:
        return _vector(what, A.identity(history), outcome, now, "pointer")

    yield pointer("move", moved, {"head": moved.head})
    yield pointer("nothing past the move", moved.then("signing"), {"head": moved.head})
    yield pointer("nothing past the recovery", recovered.then("signing"), {"head": recovered.head})
    yield pointer("recovery after the move", later := moved.reset("recover"), {"head": later.head})
    yield pointer("never its home", created("alice").then("root", to=B), "attestation_not_home")
    yield pointer("stale", moved, "attestation_stale", NOW + 301)
