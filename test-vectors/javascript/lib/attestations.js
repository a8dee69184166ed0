// Attestations and pointers: specs/directory.md#lookups-and-attestations.

import { inLineage, verifyByDomain } from './descriptors.js';
import { isMove } from './entries.js';
import { hasEntry, headOf, isRecovery, principalOf } from './histories.js';
import { ATTESTATION_BYTES, CLOCK_SKEW, FRESHNESS } from './limits.js';
import { check } from './refusal.js';
import { bool, domain, hash, map, name, optional, read, time, together, uint, where } from './schema.js';
import { parseSigned } from './signatures.js';

const ATTESTATION = where(
  map({
    domain,
    generation: uint,
    principal: hash,
    position: uint,
    head: hash,
    name: optional(name),
    binding: optional(uint),
    suspended: optional(bool),
    time,
    expires: time,
  }),
  (attestation) => together(attestation.name, attestation.binding),
);

/** Reads an attestation, without judging it. The result adds `signed` to its fields. */
export function readAttestation(data) {
  check(data.length <= ATTESTATION_BYTES, 'object_too_large');
  const signed = parseSigned('attestation', data);
  return { ...read(ATTESTATION, signed.payload), signed };
}

/** Check 1. Gives the attestation, for the other checks. */
export function verifyAttestation(data, descriptor) {
  const attestation = readAttestation(data);
  verifyByDomain(attestation.signed, descriptor, attestation.time);
  check(attestation.domain === descriptor.domain, 'attestation_mismatch');
  return attestation;
}

/** Checks 2 and 3. */
export function checkFresh(attestation, history, now) {
  check(attestation.principal.equals(principalOf(history)), 'attestation_mismatch'); // 2
  const lifetime = attestation.expires - attestation.time;
  check(lifetime >= 0 && lifetime <= FRESHNESS, 'attestation_too_long'); // 3
  check(attestation.time <= now + CLOCK_SKEW, 'clock_skew');
  check(now <= attestation.expires, 'attestation_stale');
}

export function attestsHead(attestation, history) {
  const head = headOf(history);
  return attestation.head.equals(head.name) && attestation.position === head.position;
}

/** Checks 2 to 5. Gives an identity: what a reader needs in order to seal for a principal, or to accept from one. */
export function judgeAttestation(attestation, descriptor, history, now) {
  checkFresh(attestation, history, now);
  check(!hasEntry(history.slice(0, -1), attestation.head), 'history_rollback'); // 4
  check(attestsHead(attestation, history), 'attestation_mismatch');
  const { home, relay } = headOf(history);
  check(home?.domain === descriptor.domain && inLineage(descriptor, home.authority), 'attestation_not_home'); // 5
  return {
    principal: principalOf(history),
    address: attestation.name && `${attestation.name}@${home.domain}`,
    home: home.domain,
    relay,
    suspended: attestation.suspended ?? false,
    history,
    attestation,
  };
}

/** What a reader takes of a history that a former home offers: nothing past the last move or recovery. */
export function takenFromPointer(history) {
  const last = history.findLastIndex((entry, position) => isRecovery(entry) || isMove(entry, history[position - 1]));
  check(last !== -1, 'attestation_not_home');
  return history.slice(0, last + 1);
}
