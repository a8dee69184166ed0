// Proof that a directory contradicted itself: specs/transparency.md#proof-of-misconduct.

import { attestsHead, verifyAttestation } from './attestations.js';
import { judgeCheckpoint } from './checkpoints.js';
import { judgeDescriptor } from './descriptors.js';
import { isStampedBy, stampOf } from './entries.js';
import { compare, isRecovery, principalOf, readHistory, sharedBy } from './histories.js';
import { kidOf } from './keys.js';
import { checkIncluded, checkPrefix, INCLUSION, LEAF, PREFIX, subjectOfName } from './log.js';
import { NO_PIN, weigh } from './recoveries.js';
import { check, codeOf } from './refusal.js';
import { bytes, domain, list, map, oneOf, optional, read } from './schema.js';

const KINDS = {
  split: { checkpoints: 2, attestations: 0, holds: split },
  rollback: { checkpoints: 2, attestations: 0, holds: rollback },
  history: { checkpoints: 0, attestations: 2, holds: history },
  rebinding: { checkpoints: 1, attestations: 1, holds: rebinding },
};
const MISCONDUCT = map({
  kind: oneOf(...Object.keys(KINDS)),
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
  const kind = KINDS[proof.kind];
  check(checkpoints.length === kind.checkpoints && attestations.length === kind.attestations, 'misconduct_unproven');
  check(generations.size === 1 && kind.holds({ ...proof, checkpoints, attestations }), 'misconduct_unproven');
  return { kind: proof.kind, domain: proof.domain, authority: kidOf(descriptor.authority) };
}

function split({ checkpoints: [first, second], prefix }) {
  if (prefix?.size !== first.size || prefix.root.equals(first.root)) return false;
  checkPrefix(prefix, second);
  return true;
}

function rollback({ checkpoints: [first, second] }) {
  return second.time > first.time && second.size < first.size;
}

function history({ attestations, histories: bundles }) {
  if (bundles?.length !== 2) return false;
  const histories = bundles.map(readHistory);
  const [first, second] = attestations;
  const isAttested = (entries, index) =>
    principalOf(entries).equals(attestations[index].principal) && attestsHead(attestations[index], entries);
  return (
    histories.every(isAttested) &&
    first.principal.equals(second.principal) &&
    second.time > first.time &&
    contradicts(histories, first.domain)
  );
}

/** Between rivals only the previous home is bound, and only by stamps of its own that put the first before the second. */
function stampedInOrder(histories, domain) {
  const [kept, rival] = histories.map((history) => history.slice(sharedBy(...histories)).find(isRecovery));
  const { home } = histories[0][kept.position - 1];
  const hasStampedBoth = home?.domain === domain && isStampedBy(kept, home) && isStampedBy(rival, home);
  return hasStampedBoth && stampOf(kept).time <= stampOf(rival).time;
}

function contradicts([before, after], domain) {
  if (compare(after, before) === 'rival' && !stampedInOrder([before, after], domain)) return false;
  try {
    return !weigh({ ...NO_PIN, history: before }, after, Number.MAX_SAFE_INTEGER);
  } catch (error) {
    return Boolean(codeOf(error));
  }
}

function rebinding({ checkpoints: [checkpoint], attestations: [attestation], leaf, prefix, inclusion }) {
  if (!leaf || !prefix || !inclusion || attestation.name === undefined) return false;
  checkPrefix(prefix, checkpoint);
  checkIncluded(leaf, inclusion, prefix);
  const { kind, principal, subject } = read(LEAF, leaf);
  return (
    inclusion.index > attestation.binding &&
    kind === 'bind' &&
    subject.equals(subjectOfName(attestation.domain, attestation.name)) &&
    !principal.equals(attestation.principal)
  );
}
