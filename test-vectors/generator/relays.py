"""Vectors of `specs/relay.md`."""

from typing import Any

from generator.cast import ALICE, BOB, MALLORY, A, B
from generator.vector import Outcome, Vector, Vectors
from generator.wire import ABSENT, NOW, Key, Map, changed, encode, flipped, noise, sign

_ENVELOPE = noise("envelope")
ARGUMENTS: dict[str, Map] = {
    "collect": {"limit": 16, "wait": 25, "reclaim": False, "skip": []},
    "acknowledge": {"envelopes": [{"envelope": _ENVELOPE}]},
    "status": {"envelopes": [_ENVELOPE]},
    "room": {"recipient": BOB.principal, "home": B.name},
    "attach": {"challenge": noise("challenge", 16)},
}


def receipt(key: Key = B.receipter, **changes: Any) -> bytes:
    fields = {"relay": B.name, "envelope": _ENVELOPE, "sender": ALICE.principal, "recipient": BOB.principal}
    return sign("receipt", changed(fields | {"state": "queued", "time": NOW}, changes), key)


def receipts() -> Vectors:
    def vector(what: str, data: bytes, outcome: Outcome, **validity: Any) -> Vector:
        descriptor = B.descriptor(keys=B.keys(**validity))
        return Vector(
            "receipt", what, {"data": data, "domain": B.name, "descriptor": descriptor, "envelope": _ENVELOPE}, outcome
        )

    for state in ("queued", "collected", "acknowledged", "expired"):
        yield vector(state, receipt(state=state), {"state": state, "time": NOW})
    yield vector("rejected", receipt(state="rejected", code="cbor_malformed"), {"state": "rejected", "time": NOW})
    yield vector("by a key since replaced", receipt(time=5), {"state": "queued", "time": 5}, not_after=9)
    yield vector("unknown state", receipt(state="read"), "object_invalid")
    yield vector("another relay's key", receipt(A.receipter), "key_unknown")
    yield vector("signed by the attestation key", receipt(B.attester), "key_wrong_purpose")
    yield vector("forged", flipped(receipt(), -40), "signature_invalid")
    yield vector("after its key ended", receipt(), "key_inactive", not_after=NOW - 1)
    yield vector("another envelope", receipt(envelope=noise("another")), "receipt_mismatch")
    yield vector("another relay", receipt(relay=A.name), "receipt_mismatch")


def proofs() -> Vectors:
    installation, signing, nonce = ALICE.keys["installation"], ALICE.keys["signing"], noise("nonce", 16)
    taken = {"principal": ALICE.principal, "nonce": nonce}

    def proof(operation: str = "collect", key: Key = installation, **changes: Any) -> bytes:
        fields: Map = {"operation": operation, "relay": A.name, "principal": ALICE.principal, "home": A.name}
        fields |= {"head": ALICE.head, "arguments": encode(ARGUMENTS[operation]), "time": NOW, "nonce": nonce}
        return sign("proof", changed(fields, changes), key)

    def vector(what: str, data: bytes, outcome: Outcome, **changes: Any) -> Vector:
        given = {"now": NOW, "data": data, "operation": "collect", "relay": A.name, "prover": A.identity(ALICE)}
        return Vector("proof", what, given | changes, outcome)

    for operation, key in {
        "collect": installation,
        "acknowledge": installation,
        "attach": installation,
        "status": signing,
        "room": signing,
    }.items():
        yield vector(operation, proof(operation, key), taken, operation=operation)
    yield vector("no head", proof(head=ABSENT), taken)
    yield vector("behind by the skew", proof(time=NOW - 120), taken)
    yield vector("suspended and still collecting", proof(), taken, prover=A.identity(ALICE, suspended=True))
    yield vector("too large", proof(padding=bytes(65_536)), "object_too_large")
    yield vector("no nonce", proof(nonce=ABSENT), "object_invalid")
    yield vector("another operation", proof("acknowledge"), "proof_scope")
    yield vector("another relay", proof(relay=B.name), "proof_scope")
    yield vector("too old", proof(time=NOW - 121), "clock_skew")
    yield vector("from the future", proof(time=NOW + 121), "clock_skew")
    yield vector(
        "another's mailbox", proof(key=MALLORY.keys["installation"]), "attestation_mismatch", prover=A.identity(MALLORY)
    )
    yield vector("prover kept too long", proof(), "attestation_stale", prover=A.kept_too_long(ALICE))
    yield vector("a stranger's key", proof(key=MALLORY.keys["installation"]), "key_unknown")
    yield vector("collect by the signing key", proof(key=signing), "key_wrong_purpose")
    yield vector("attach by the signing key", proof("attach", signing), "key_wrong_purpose", operation="attach")
    yield vector("status by the installation", proof("status"), "key_wrong_purpose", operation="status")
    yield vector("forged", flipped(proof(), -40), "signature_invalid")
    yield vector("revoked installation", proof(), "key_inactive", prover=A.identity(ALICE.then("installation")))
