// Signed requests to a relay: specs/relay.md#proofs.

import { randomBytes } from 'node:crypto';
import { checkFresh } from './attestations.js';
import { encode } from './cbor.js';
import { verifyByPrincipal } from './histories.js';
import { CLOCK_SKEW, PROOF_BYTES } from './limits.js';
import { check } from './refusal.js';
import { bytes, domain, hash, map, oneOf, optional, random, read, time } from './schema.js';
import { parseSigned, sign } from './signatures.js';

export const SIGNERS = {
  collect: 'installation', acknowledge: 'installation', attach: 'installation', status: 'signing', room: 'signing',
};
const PROOF = map({
  operation: oneOf(...Object.keys(SIGNERS)),
  relay: domain,
  principal: hash,
  home: domain,
  head: optional(hash),
  arguments: bytes,
  time,
  nonce: random,
});

/** `prover` is `{principal, home, head, relay}`, with its private keys under their purposes. */
export function writeProof(operation, request, prover, now) {
  const { principal, home, head, relay } = prover;
  const proof = { operation, relay, principal, home, head, arguments: encode(request), time: now };
  return sign('proof', encode({ ...proof, nonce: randomBytes(16) }), prover[SIGNERS[operation]]);
}

/** Checks 1 to 3. The result adds `signed` to the proof's fields. */
export function readProof(data, operation, relay, now) {
  check(data.length <= PROOF_BYTES, 'object_too_large'); // 1
  const signed = parseSigned('proof', data);
  const proof = read(PROOF, signed.payload);
  check(proof.operation === operation && proof.relay === relay, 'proof_scope'); // 2
  check(Math.abs(proof.time - now) <= CLOCK_SKEW, 'clock_skew'); // 3
  return { ...proof, signed };
}

/** Check 4; `prover` is an identity. Check 5 belongs to the relay's transaction. */
export function judgeProof(proof, prover, now) {
  check(proof.principal.equals(prover.principal), 'attestation_mismatch'); // 4
  checkFresh(prover.attestation, prover.history, now);
  verifyByPrincipal(proof.signed, prover.history, SIGNERS[proof.operation]);
  return proof;
}
