// Claims, departures, tenures and successions: specs/workspaces.md. A branch is a history.

import { same } from './bytes.js';
import { verifyByDomain } from './descriptors.js';
import { keyOf, stampOf } from './entries.js';
import { epochOf, followRun, hasEntry, headOf, isRecovery, principalOf, sharedBy } from './histories.js';
import { kidOf, sameKey } from './keys.js';
import { CLOCK_SKEW, FORMER_HOMES } from './limits.js';
import { check, codeOf, refusingAs } from './refusal.js';
import { bool, bytes, domain, hash, list, map, optional, read, time } from './schema.js';
import { parseSigned, verify } from './signatures.js';

const INVALID = 'succession_invalid';
const ASSENT = map({ previous: hash, root: hash });
const TENURE = map({ domain, principal: hash, time, head: optional(hash), void: optional(bool) });
const APPOINTMENT = map({ principal: hash, heir: hash, head: hash, time });
export const SUCCESSION = map({ member: list(bytes, 1), owner: list(bytes, 1), appointment: bytes });
export const TENURE_SHOWN = map({ tenure: bytes, entries: list(bytes), succession: optional(bytes) });

export const decidingEntry = (history) => history.find(({ capabilities }) => capabilities?.includes('workspace'));
export const homesOf = (history) => history.flatMap(({ home }) => home?.domain ?? []);

/** Gives the recovery by which a history has departed from a branch, if it has. */
export function departureOf(history, branch) {
  const claim = decidingEntry(branch);
  if (!claim?.workspace?.personal) return undefined; // 1
  const shared = sharedBy(history, branch.slice(0, claim.position + 1));
  const after = shared === 0 ? [] : history.slice(shared); // 2
  if (shared <= claim.position && after.length > 0 && !isRecovery(after[0])) return undefined; // 3
  for (const recovery of after.filter(isRecovery)) { // 4
    if (!isAssented(recovery, history[recovery.position - 1])) return recovery;
    if (!recovery.workspace.personal) break;
  }
  return undefined;
}

function isAssented(recovery, parent) {
  if (!recovery.workspace?.assent) return false;
  try {
    const signed = parseSigned('assent', recovery.workspace.assent);
    verify(signed, keyOf(parent, 'root'));
    const { previous, root } = read(ASSENT, signed.payload);
    return previous.equals(parent.name) && root.equals(kidOf(keyOf(recovery, 'root')));
  } catch (error) {
    return !codeOf(error);
  }
}

/**
 * Lists the domains to ask. `followed` are the branches that the reader had before a recovery overrode them.
 * `found` has the workspace's if the reader has found that before.
 */
export function keepersOf(history, followed, found) {
  const wasOwn = (branch) => !branch.some(isRecovery) && decidingEntry(branch) && !decidingEntry(branch).workspace;
  const undecided = history.slice(0, (decidingEntry(history)?.position ?? Infinity) + 1);
  const doubtful = [...undecided.filter(isRecovery), ...[departureOf(history, history) ?? []].flat()];
  if (found.length === 0 && (doubtful.length === 0 || followed.some(wasOwn))) return [];
  const homes = doubtful.flatMap((each) => [history[each.position - 1].home, stampOf(each)?.overrides]);
  homes.push(...[...found, ...followed].map((branch) => headOf(branch).home));
  return [...new Set(homes.flatMap((home) => home?.domain ?? []))].slice(0, FORMER_HOMES);
}

/** Judges a keeper's answer. Gives the `branch` that it shows, if it does, and whether its claim `isVoid`. */
export function judgeTenure(shown, descriptor, history, now) {
  const signed = parseSigned('tenure', shown.tenure);
  const tenure = read(TENURE, signed.payload);
  verifyByDomain(signed, descriptor, tenure.time); // 1
  check(tenure.domain === descriptor.domain && tenure.principal.equals(principalOf(history)), 'attestation_mismatch');
  check(Math.abs(tenure.time - now) <= CLOCK_SKEW, 'clock_skew');
  if (!tenure.head) return { domain: tenure.domain };
  const branch = followRun([], shown.entries, now); // 2
  const isTheirs = principalOf(branch).equals(tenure.principal) && headOf(branch).name.equals(tenure.head);
  check(isTheirs && homesOf(branch).includes(tenure.domain), 'attestation_mismatch');
  return { domain: tenure.domain, branch, isVoid: tenure.void && decidingEntry(branch) !== branch[0] }; // 3
}

/** Gives the workspace's `branch`, if the history has departed from one, and whether its claim `isVoid`. */
export function weighBranches(history, followed, found, tenures) {
  const branches = [...found, history, ...followed, ...tenures.map(({ branch }) => branch ?? [])];
  const leftAt = (each) => departureOf(history, each)?.position;
  const [branch] = branches.filter(leftAt).sort((one, other) => leftAt(one) - leftAt(other));
  if (!branch) return { isVoid: false };
  const claim = decidingEntry(branch);
  const homes = homesOf(branch.slice(0, claim.position + 1));
  const voids = (each) => each.isVoid && homes.includes(each.domain) && hasEntry(each.branch, claim.name);
  return { branch, isVoid: tenures.some(voids) };
}

/** Checks 1 to 3. The result adds the two histories and `data` to the appointment's fields. */
export function judgeSuccession(data, now) {
  const succession = refusingAs(INVALID, () => {
    const fields = read(SUCCESSION, data); // 1
    const [member, owner] = [fields.member, fields.owner].map((bundles) => followRun([], bundles, now));
    const signed = parseSigned('appointment', fields.appointment);
    verify(signed, keyOf(headOf(owner), 'root')); // 2
    return { ...read(APPOINTMENT, signed.payload), member, owner, data };
  });
  const { member, owner, principal, head } = succession;
  check(principal.equals(principalOf(member)) && head.equals(headOf(owner).name), INVALID);
  check(succession.time <= now + CLOCK_SKEW, 'clock_skew');
  const claim = decidingEntry(member)?.workspace;
  check(claim?.personal && claim.owner.equals(principalOf(owner)), INVALID); // 3
  return succession;
}

/** Check 4. */
export function checkHeir({ heir, principal, owner }, history) {
  const said = history[0].workspace;
  check(heir.equals(principalOf(history)) && same(said?.owner, principalOf(owner)), INVALID);
  check(same(said.succeeds, principal), INVALID);
}

/** Checks 5 to 7, against what the reader has had from elsewhere. */
export function checkStands(succession, { branch, owner, earlier }) {
  check(same(decidingEntry(branch)?.name, decidingEntry(succession.member).name), INVALID); // 5
  const [root, signer] = [owner, succession.owner].map((history) => keyOf(headOf(history), 'root'));
  check(hasEntry(owner, succession.head) && sameKey(root, signer), INVALID); // 6
  if (!earlier || earlier.data.equals(succession.data)) return;
  const [ours, theirs] = [succession, earlier].map((each) => [...epochOf(each.owner), each.time]);
  check(ours.map((number, place) => number - theirs[place]).find(Boolean) > 0, INVALID); // 7
}
