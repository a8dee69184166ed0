// A directory's answer, checked against its log: specs/transparency.md#checking-an-answer.

import { readAttestation } from './attestations.js';
import { sha256 } from './bytes.js';
import { encode } from './cbor.js';
import { readCheckpoint, verifyCheckpoint } from './checkpoints.js';
import { CLOCK_SKEW } from './limits.js';
import { isIncluded, isPrefix } from './merkle.js';
import { check } from './refusal.js';
import { bytes, hash, list, map, oneOf, optional, uint } from './schema.js';

export const LEAF = map({ kind: oneOf('entry', 'bind', 'release'), principal: hash, subject: hash });
export const INCLUSION = map({ index: uint, path: list(hash, 0, 64) });
export const PREFIX = map({ size: uint, root: hash, path: list(hash, 0, 64) });
export const ATTESTED = map({
  entries: list(bytes),
  attestation: bytes,
  checkpoint: bytes,
  prefixes: list(PREFIX, 0, 3),
  head: INCLUSION,
  name: optional(INCLUSION),
  cosigned: optional(list(map({ note: bytes, path: list(hash, 0, 64) }), 0, 16)),
});

export const subjectOfName = (domain, name) => sha256(encode(['tidings/1 name', domain, name]));

/** Checks an `attested` against the log, and against `seen`, the pinned checkpoint, if there is one. */
export function judgeAnswer(answer, descriptor, seen, now) {
  const checkpoint = readCheckpoint(answer.checkpoint); // 1
  check(checkpoint.domain === descriptor.domain, 'checkpoint_invalid');
  check(Math.abs(checkpoint.time - now) <= CLOCK_SKEW, 'clock_skew'); // 2
  verifyCheckpoint(checkpoint, descriptor); // 3
  check(checkpoint.generation === descriptor.generation, 'log_generation');
  if (seen) checkGrowth(seen, checkpoint, answer.prefixes); // 4 to 6

  const { generation, time, domain, principal, head, name, binding } = readAttestation(answer.attestation);
  check(generation === checkpoint.generation && time === checkpoint.time, 'attestation_mismatch'); // 7
  checkIncluded(encode({ kind: 'entry', principal, subject: head }), answer.head, checkpoint); // 8
  if (name !== undefined) { // 9
    check(answer.name?.index === binding, 'log_proof_invalid');
    checkIncluded(encode({ kind: 'bind', principal, subject: subjectOfName(domain, name) }), answer.name, checkpoint);
  }
  return { checkpoint, principal };
}

export function checkGrowth(seen, shown, prefixes) {
  check(shown.size >= seen.size, 'log_rollback'); // 4
  if (seen.size === 0) return;
  const prefix = seen.size === shown.size ? { ...shown, path: [] } : prefixes.find(({ size }) => size === seen.size);
  checkPrefix(prefix, shown); // 5
  check(prefix.root.equals(seen.root), 'log_split'); // 6
}

export function checkPrefix(prefix, tree) {
  check(prefix && isPrefix(prefix, tree), 'log_proof_invalid');
}

export function checkIncluded(leaf, inclusion, tree) {
  check(isIncluded(leaf, inclusion, tree), 'log_proof_invalid');
}
