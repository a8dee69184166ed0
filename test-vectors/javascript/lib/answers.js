// What a reader makes of one directory's answer: specs/directory.md#lookups-and-attestations.

import { checkFresh, judgeAttestation, takenFromPointer } from './attestations.js';
import { compare, followRun, hasEntry, headOf } from './histories.js';
import { hear, weigh } from './recoveries.js';
import { check, codeOf } from './refusal.js';

/**
 * Judges the entries against the pin, and then an attestation that has passed its first check. Gives the new `pin`;
 * the `identity`, unless the answer is a pointer; and `isVoid`, if a former home shows a void recovery.
 */
export function takeAnswer(pinned, entries, attestation, descriptor, now) {
  const isHomeOf = (history) => (headOf(history).home?.domain ?? descriptor.domain) === descriptor.domain;
  let branch = followRun(pinned.history, entries, now);
  if (entries.length === 0 && !isHomeOf(branch) && hasEntry(branch, attestation.head)) {
    branch = branch.slice(0, attestation.position + 1);
  }
  const speaker = headOf(branch).name.equals(attestation.head) ? { descriptor } : {};
  let [pin, isVoid] = [undefined, false];
  try {
    pin = weigh(pinned, branch, now, speaker);
  } catch (error) {
    isVoid = codeOf(error) === 'recovery_void';
    const knowsLess = ['shorter', 'overridden'].includes(compare(branch, pinned.history));
    check(headOf(pinned.history).home?.domain !== descriptor.domain && (isVoid || knowsLess), error.code);
    pin = hear(pinned, branch, now, speaker);
  }
  if (isHomeOf(pin.history)) return { pin, identity: judgeAttestation(attestation, descriptor, pin.history, now) };
  checkFresh(attestation, pin.history, now);
  const taken = takenFromPointer(pin.history);
  const isKnown = hasEntry(pinned.history, headOf(taken).name);
  return { pin: { ...pin, history: isKnown ? pin.history.slice(0, pinned.history.length) : taken }, isVoid };
}
