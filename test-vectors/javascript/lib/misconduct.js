// Proof that a directory contradicted itself: specs/transparency.md#proof-of-misconduct.

import { attestsHead, verifyAttestation } from './attestations.js';
import { judgeCheckpoint } from './checkpoints.js';
import { judgeDescriptor } from './descriptors.js';
import { compare, principalOf, readHistory } from './histories.js';
import { kidOf } from './keys.js';
import { INCLUSION, LEAF, PREFIX, subjectOfName } from './log.js';
import { isIncluded, isPrefix } from './merkle.js';
import { check } from './refusal.js';
import { bytes, domain, list, map, oneOf, optional, read } from './schema.js';

const HOLDS = { split, rollback, history, rebinding };
const MISCONDUCT = map({
  kind: oneOf(...Object.keys(HOLDS)),
  domain,
  descriptor: bytes,
  checkpoints: optional(list(bytes, 0, 2)),
  prefix: optional(PREFIX),
  attestations: optional(list(bytes, 0, 2)),
  histories: optional(list(list(bytes), 0, 2)),
  leaf: optional(bytes),
  inclusion: optional(INCLUSION),
});

/** Gives what was proved, and against which authority. The caller must know that key to be the domain's. */
export function judgeMisconduct(data) {
  const proof = read(MISCONDUCT, data);
  const descriptor = judgeDescriptor(proof.descriptor, proof.domain);
  const checkpoints = (proof.checkpoints ?? []).map((checkpoint) => judgeCheckpoint(checkpoint, descriptor));
  const attestations = (proof.attestations ?? []).map((attestation) => verifyAttestation(attestation, descriptor));
  const generations = new Set([...checkpoints, ...attestations].map(({ generation }) => generation));
  check(generations.size === 1 && HOLDS[proof.kind]({ ...proof, checkpoints, attestations }), 'misconduct_unproven');
  return { kind: proof.kind, domain: proof.domain, authority: kidOf(descriptor.authority) };
}

function split({ checkpoints: [first, second], prefix }) {
  return second && prefix?.size === first.size && !prefix.root.equals(first.root) && isPrefix(prefix, second);
}

function rollback({ checkpoints: [first, second] }) {
  return second && second.time > first.time && second.size < first.size;
}

function history({ attestations, histories: bundles }) {
  if (attestations.length !== 2 || bundles?.length !== 2) return false;
  const histories = bundles.map(readHistory);
  const [first, second] = attestations;
  const isAttested = (entries, index) =>
    principalOf(entries).equals(attestations[index].principal) && attestsHead(attestations[index], entries);
  return (
    histories.every(isAttested) &&
    first.principal.equals(second.principal) &&
    second.time > first.time &&
    !['contains', 'overrides'].includes(compare(histories[1], histories[0]))
  );
}

function rebinding({ checkpoints, attestations, leaf, prefix, inclusion }) {
  if (checkpoints.length !== 1 || attestations.length !== 1 || !leaf || !prefix || !inclusion) return false;
  const [attestation] = attestations;
  if (!attestation.name || !isIncluded(leaf, inclusion, prefix) || !isPrefix(prefix, checkpoints[0])) return false;
  const { kind, principal, subject } = read(LEAF, leaf);
  return (
    inclusion.index > attestation.binding &&
    kind === 'bind' &&
    subject.equals(subjectOfName(attestation.domain, attestation.name)) &&
    !principal.equals(attestation.principal)
  );
}
