"""Vectors of "Proof of misconduct" in `specs/transparency.md`."""

from typing import Any

from generator.cast import ALICE, BOB, MALLORY, A, B, History, created
from generator.logs import LOG, NEXT_ORIGIN, OTHER_LOG
from generator.recoveries import owners, stamped, thiefs
from generator.tree import body, checkpoint, inclusion, leaf, note, prefix, signature_line
from generator.vector import Vector, Vectors
from generator.wire import ABSENT, NOW, Map, changed, encode, noise

_UNPROVEN = "misconduct_unproven"


def _vector(what: str, fields: Map, error: str | None = None, **changes: Any) -> Vector:
    data = encode(changed({"domain": A.name, "descriptor": A.descriptor()} | fields, changes))
    result = {"kind": fields["kind"], "domain": A.name, "authority": A.authority.kid}
    return Vector("misconduct", what, {"data": data}, error or result)


def of_logs() -> Vectors:
    first, second, proof = checkpoint(OTHER_LOG[:3]), checkpoint(LOG), prefix(3, LOG)
    split = {"kind": "split", "checkpoints": [first, second], "prefix": proof}
    yield _vector("split", split)
    yield _vector("null for absent", split, attestations=None, histories=None)
    yield _vector("three checkpoints", split, "object_invalid", checkpoints=[first, second, second])
    yield _vector("another domain's descriptor", split, "descriptor_wrong_domain", descriptor=B.descriptor())
    forged = note(body(OTHER_LOG[:3]), signature_line(body(LOG[:3])))
    yield _vector("forged checkpoint", split, "signature_invalid", checkpoints=[forged, second])
    yield _vector("no split", split, _UNPROVEN, checkpoints=[checkpoint(LOG[:3]), second])
    yield _vector("split without a prefix", split, _UNPROVEN, prefix=ABSENT)
    yield _vector("prefix of another size", split, _UNPROVEN, prefix=prefix(4, LOG))
    yield _vector("false prefix", split, "log_proof_invalid", prefix=proof | {"root": noise("root")})
    yield _vector("two generations", split, _UNPROVEN, checkpoints=[first, checkpoint(LOG, origin=NEXT_ORIGIN)])
    rollback = {"kind": "rollback", "checkpoints": [second, checkpoint(LOG[:6], NOW + 1)]}
    yield _vector("rollback", rollback)
    yield _vector("shorter in the same second", rollback, _UNPROVEN, checkpoints=[second, checkpoint(LOG[:6])])
    yield _vector("later and no shorter", rollback, _UNPROVEN, checkpoints=[second, checkpoint(LOG, NOW + 1)])


def of_histories() -> Vectors:
    def shown(first: History, second: History, time: int = NOW + 1) -> Map:
        attestations = [A.attestation(first), A.attestation(second, time=time)]
        return {"kind": "history", "attestations": attestations, "histories": [first.bundles, second.bundles]}

    one, other = ALICE.then("signing"), ALICE.then("installation")
    yield _vector("fork", fork := shown(one, other))
    yield _vector("history rolled back", shown(one, ALICE))
    yield _vector("history grew", shown(ALICE, one), _UNPROVEN)
    yield _vector("history recovered", shown(one, ALICE.reset("recover")), _UNPROVEN)
    yield _vector("histories in the same second", shown(one, ALICE, NOW), _UNPROVEN)
    yield _vector("two principals", shown(ALICE, MALLORY), _UNPROVEN)
    yield _vector("history not attested", shown(one, one), _UNPROVEN, histories=[one.bundles, other.bundles])
    misplaced = [A.attestation(one), A.attestation(other, time=NOW + 1, position=other.position + 7)]
    yield _vector("head at another position", fork, _UNPROVEN, attestations=misplaced)
    yield _vector("one history", fork, _UNPROVEN, histories=[one.bundles])
    yield _vector(
        "another domain's attestation", fork, "key_unknown", attestations=[A.attestation(one), B.attestation(other)]
    )


def of_names() -> Vectors:
    def shown(log: list[bytes], index: int = 6, **attested: Any) -> Map:
        longer = [*log, LOG[0]]
        fields = {"checkpoints": [checkpoint(longer)], "attestations": [A.attestation(ALICE, **attested)]}
        proof = {"leaf": log[index], "prefix": prefix(len(log), longer), "inclusion": inclusion(index, log)}
        return {"kind": "rebinding"} | fields | proof

    sound = shown(LOG)
    yield _vector("rebinding", sound)
    for missing in ("leaf", "prefix", "inclusion"):
        yield _vector(f"rebinding without its {missing}", changed(sound, {missing: ABSENT}), _UNPROVEN)
    yield _vector("no name attested", shown(LOG, name=ABSENT, binding=ABSENT), _UNPROVEN)
    yield _vector("leaf not in the prefix", sound, "log_proof_invalid", inclusion=inclusion(5, LOG))
    yield _vector(
        "prefix not in the checkpoint", sound, "log_proof_invalid", checkpoints=[checkpoint([*OTHER_LOG, LOG[0]])]
    )
    yield _vector("bound earlier", shown(LOG, binding=6), _UNPROVEN)
    for what, last in {
        "bound again to its holder": leaf("bind", ALICE.principal, "alice"),
        "another name bound": leaf("bind", MALLORY.principal, "mallory"),
        "only released": leaf("release", MALLORY.principal, "alice"),
    }.items():
        yield _vector(what, shown([*LOG[:6], last]), _UNPROVEN)


def of_rivals() -> Vectors:
    def attested(first: History, second: History) -> Map:
        attestations = [A.attestation(first), A.attestation(second, time=NOW + 1)]
        return {"kind": "history", "attestations": attestations, "histories": [first.bundles, second.bundles]}

    def shown(parent: History, time: int = NOW - 50) -> Map:
        return attested(stamped(owners(parent, to=A), A, NOW - 100), stamped(thiefs(parent, to=A), A, time))

    yield _vector("rivals at their previous home", shown(ALICE))
    yield _vector("rivals that were stamped in one second", shown(ALICE, NOW - 100))
    yield _vector("a rival that a restored home had stamped first", shown(ALICE, NOW - 200), _UNPROVEN)
    yield _vector("a rival whose stamp is left out", attested(stamped(owners(), A), thiefs()), _UNPROVEN)
    yield _vector("a first rival whose stamp is left out", attested(owners(), stamped(thiefs(), A)), _UNPROVEN)
    yield _vector("rivals at a later home", shown(BOB), _UNPROVEN)
    yield _vector("rivals with no previous home", shown(created("alice")), _UNPROVEN)
