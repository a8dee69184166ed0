// A directory's answer, checked against its log: specs/transparency.md#checking-an-answer.

import { sha256 } from './bytes.js';
import { encode } from './cbor.js';
import { judgeCheckpoint } from './checkpoints.js';
import { CLOCK_SKEW } from './limits.js';
import { isIncluded, isPrefix } from './merkle.js';
import { check } from './refusal.js';
import { hash, list, map, oneOf, uint } from './schema.js';

export const LEAF = map({ kind: oneOf('entry', 'bind', 'release'), principal: hash, subject: hash });
export const INCLUSION = map({ index: uint, path: list(hash, 0, 64) });
export const PREFIX = map({ size: uint, root: hash, path: list(hash, 0, 64) });

export const subjectOfName = (domain, name) => sha256(encode(['tidings/1 name', domain, name]));

/** Judges the checkpoint of an answer against the pinned one, if any, and gives the new pin. */
export function judgeAnswer({ checkpoint, prefixes }, descriptor, seen, now) {
  const shown = judgeCheckpoint(checkpoint, descriptor);
  check(Math.abs(shown.time - now) <= CLOCK_SKEW, 'clock_skew');
  check(shown.generation === descriptor.generation, 'log_generation');
  if (seen) checkGrowth(seen, shown, prefixes);
  return shown;
}

export function checkGrowth(seen, shown, prefixes) {
  check(shown.generation === seen.generation, 'log_generation');
  check(shown.size >= seen.size, 'log_rollback'); // 1
  if (seen.size === 0) return; // every log extends the empty one, and no prefix is sent for it
  const prefix = prefixes.find(({ size }) => size === seen.size);
  check(prefix && isPrefix(prefix, shown), 'log_proof_invalid'); // 2
  check(prefix.root.equals(seen.root), 'log_split'); // 3
}

export function checkIncluded(leaf, inclusion, tree) {
  check(inclusion && isIncluded(leaf, inclusion, tree), 'log_proof_invalid');
}

/** Checks that what an attestation says is in the log, by the answer's `head` and `name` proofs. */
export function checkLogged(attestation, answer, checkpoint) {
  const { generation, time, domain, principal, head, name, binding } = attestation;
  check(generation === checkpoint.generation && time === checkpoint.time, 'attestation_mismatch');
  checkIncluded(encode({ kind: 'entry', principal, subject: head }), answer.head, checkpoint);
  if (name === undefined) return;
  check(answer.name?.index === binding, 'log_proof_invalid');
  checkIncluded(encode({ kind: 'bind', principal, subject: subjectOfName(domain, name) }), answer.name, checkpoint);
}
