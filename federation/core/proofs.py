"""A proof is a whole request to a relay, signed. No host, path or header is in it, so no proxy can break one."""

import os
from dataclasses import dataclass
from typing import Final, Literal

from federation.core import cose, limits
from federation.core.attestation import TrustedIdentity
from federation.core.errors import Code, TidingsError, clock_skew
from federation.core.keys import PrivateKey, Purpose
from federation.core.wire import Domain, Hash, Random, Time, Wire, check_size

Operation = Literal["collect", "acknowledge", "status", "room", "attach"]

SIGNER: Final[dict[Operation, Purpose]] = {
    "collect": "installation",
    "acknowledge": "installation",
    "attach": "installation",
    "status": "signing",
    "room": "signing",
}


class Proof(Wire):
    operation: Operation
    relay: Domain
    principal: Hash
    home: Domain
    head: Hash | None = None
    arguments: bytes
    time: Time
    nonce: Random


@dataclass(frozen=True)
class Prover:
    """Whoever holds one of a principal's keys."""

    principal: bytes
    home: str
    key: PrivateKey
    head: bytes | None = None

    def prove(self, operation: Operation, relay: str, arguments: Wire, now: int) -> bytes:
        proof = Proof(
            operation=operation,
            relay=relay,
            principal=self.principal,
            home=self.home,
            head=self.head,
            arguments=arguments.encode(),
            time=now,
            nonce=os.urandom(16),
        )
        return cose.sign("proof", proof.encode(), self.key)


@dataclass(frozen=True)
class TrustedProof:
    """Made only by `judge_proof`. The relay must still spend its nonce (step 5)."""

    fields: Proof
    kid: bytes
    prover: TrustedIdentity


def parse_proof(data: bytes, operation: Operation, relay: str, now: int) -> tuple[cose.Signed, Proof]:
    # 1. It is small, and well-formed.
    check_size(data, limits.PROOF_BYTES, "The proof")
    signed = cose.parse("proof", data)
    proof = Proof.decode(signed.payload)
    # 2. It was made for this operation at this relay.
    if (proof.operation, proof.relay) != (operation, relay):
        raise TidingsError(
            Code.PROOF_SCOPE, f"The proof is for {proof.operation} at {proof.relay}, not for {operation} at {relay}."
        )
    # 3. It was made just now.
    check_date("The proof", proof.time, now)
    return signed, proof


def check_date(what: str, time: int, now: int) -> None:
    if abs(time - now) > limits.CLOCK_SKEW:
        raise clock_skew(what, time, now)


def judge_proof(signed: cose.Signed, proof: Proof, prover: TrustedIdentity, now: int) -> TrustedProof:
    # 4. The principal's active key for this operation signed it, on a fresh attestation.
    if prover.principal != proof.principal:
        raise TidingsError(Code.ATTESTATION_MISMATCH, "The identity is not that of the proof's principal.")
    prover.require_fresh(now)
    prover.history.authenticate(signed, SIGNER[proof.operation])
    return TrustedProof(proof, signed.kid, prover)
