"""The operations of `specs/conformance.md` that concern witnesses."""

from federation.core.checkpoints import Checkpoint
from federation.core.cosignatures import (
    AddCheckpoint,
    NotCosigned,
    TreeHead,
    claimed_time,
    judge_cosignature,
    log_keys,
    witness_key,
)
from federation.core.cosignatures import cosign as cosign_note
from federation.core.descriptor import judge_descriptor
from federation.core.keys import PrivateKey
from federation.core.notes import SignedNote, VerifierKey
from federation.core.quorums import Quorum, check_quorum
from federation.core.requests import Attested
from tidings.conformance.given import Given, Json

_CONFLICT = 409


def vkey(given: Given) -> Json:
    key = VerifierKey.parse(given["text"])
    return {"name": key.name, "type": key.type, "key": key.key}


def cosignature(given: Given) -> Json:
    return {"time": claimed_time(judge_cosignature(SignedNote.parse(given.data()), VerifierKey.parse(given["vkey"])))}


def cosign(given: Given) -> Json:
    descriptor, latest = given.descriptor(), given["latest"]
    try:
        request = AddCheckpoint.parse(given.data())
        note = request.authenticate(log_keys(descriptor, given["now"]))
        request.check_follows(latest and TreeHead(descriptor.origin, latest["size"], Given(latest).data("root")))
    except NotCosigned as refusal:
        return {"status": refusal.status} | ({"body": f"{refusal.text}\n"} if refusal.status == _CONFLICT else {})
    line = cosign_note(note, given["name"], PrivateKey("attestation", given.data("seed")), given["now"])
    return {"status": 200, "body": line.encode().decode()}


def quorum(given: Given) -> Json:
    described = Given(given["descriptors"])
    keys = {domain: witness_key(judge_descriptor(described.data(domain), domain)) for domain in described.fields}
    answer, wanted = Attested.decode(given.data()), Quorum(given["witnesses"], given["need"], given["max_age"])
    check_quorum(wanted, keys, Checkpoint.parse(answer.checkpoint), answer.cosigned or [], answer.leaves, given["now"])
    return {}
