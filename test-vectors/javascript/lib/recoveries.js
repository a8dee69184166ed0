// Rival recoveries: specs/principals.md#rival-recoveries.
//
// A pin is `{history, hearings, givenUp}`, and may have `chosen`: the reader's own witnesses, by domain.
// A hearing is `{position, opened, replaced, homes, witnesses, heard}`.
// A speaker is `{descriptor}`, for a directory that attests the last entry that it shows, or `{witness}`, a domain.

import { hex } from './bytes.js';
import { isMove, isStampedBy, keyOf, speaksFor, stampOf } from './entries.js';
import { compare, followRun, headOf, isRecovery, sharedBy } from './histories.js';
import { sameKey } from './keys.js';
import { ARBITRATION, FORMER_HOMES } from './limits.js';
import { check, codeOf, refuse } from './refusal.js';

export const NO_PIN = { history: [], hearings: [], givenUp: [] };

const sameHome = (one, other) => one?.domain === other.domain && one.authority.equals(other.authority);
const among = (homes, home) => homes.some((each) => sameHome(home, each));
const distinct = (homes) => homes.filter((home, index) => home && !among(homes.slice(0, index).filter(Boolean), home));
const homesOf = (entries) => distinct(entries.map(({ home }) => home));
const previousHome = (history, { position }) => history[position - 1].home;
const isAccepted = (history, { position }) => isStampedBy(history[position], history[position - 1].home);

/** Whether a history has replaced the key that signed its recovery at that position. */
const hasReplaced = (history, { position }) =>
  !sameKey(keyOf(history[position - 1], 'recovery'), keyOf(headOf(history), 'recovery'));

export const isProvisional = (history, hearing) =>
  !isAccepted(history, hearing) && among(hearing.homes, previousHome(history, hearing));

/** Checks 4 and 5 of "Judging a history". Gives the new pin. */
export function weigh(pin, branch, now, speaker = {}) {
  const relation = compare(branch, pin.history);
  check(relation !== 'shorter', 'history_rollback');
  check(relation !== 'fork' && relation !== 'overridden', 'history_fork');
  const shared = sharedBy(branch, pin.history);
  const lost = pin.history.slice(shared);
  const open = withoutLapsed(pin, now).hearings;
  const heard = relation === 'rival' ? decide({ ...pin, hearings: open }, branch, shared, speaker) : [];
  const opened = branch.slice(shared).filter(isRecovery).map((recovery, index) => {
    const overridden = index === 0 && relation === 'overrides' ? lost : [];
    return { ...openHearing(branch, recovery, overridden, pin, now), heard: index === 0 ? heard : [] };
  });
  const kept = open.filter(({ position }) => position < shared);
  const hearings = [...kept, ...opened].map((hearing) => {
    const gainsStamp = !kept.includes(hearing) || !isAccepted(pin.history, hearing);
    const replaced = hearing.replaced ?? (hasReplaced(branch, hearing) ? now : undefined);
    return withHomes({ ...(gainsStamp ? withStampsArbiters(hearing, branch) : hearing), replaced });
  });
  const givenUp = relation === 'rival' ? [...pin.givenUp, hex(lost.find(isRecovery).name)] : pin.givenUp;
  return hear({ ...pin, history: branch, hearings, givenUp }, branch, now, speaker);
}

/** Judges a run of bundles against a history, which may be empty, and whose recoveries are all final. */
export const judgeHistory = (history, run, now, limit) =>
  weigh({ ...NO_PIN, history }, followRun(history, run, now, limit), now).history;

/** Takes what a witness has mirrored, as a branch. With no entries, that is the pinned history. */
export function weighMirrored(pin, branch, witness, now) {
  const taken = branch.slice(0, Math.max(0, branch.findLastIndex(isRecovery)) + 1);
  const offered = compare(taken, pin.history) === 'shorter' ? [...taken, ...pin.history.slice(taken.length)] : taken;
  try {
    return weigh(pin, offered, now, { witness });
  } catch (error) {
    return codeOf(error) && hear(pin, [], now, { witness });
  }
}

/** Notes that a speaker has shown a branch, which has not changed the pinned history. */
export function hear(pin, branch, now, { descriptor, witness }) {
  const shared = sharedBy(branch, pin.history);
  const shownAs = (position) => branch[position].offered ?? branch[position];
  const hearings = pin.hearings.map((hearing) => {
    const arbiter = descriptor && hearing.homes.find((home) => speaksFor(descriptor, home));
    if (!arbiter) return { ...hearing, witnesses: hearing.witnesses.filter((each) => each !== witness) };
    const answered = { ...hearing, heard: [...hearing.heard, arbiter.domain] };
    if (shared > hearing.position) {
      const witnesses = sameHome(previousHome(branch, hearing), arbiter) ? descriptor.witnesses : [];
      return withHomes(withWitnesses(answered, witnesses), stampOf(shownAs(hearing.position))?.overrides);
    }
    if (branch.slice(shared).some(isRecovery)) return withHomes(answered);
    const { home } = headOf(branch);
    if (!home || home.domain === arbiter.domain) return hearing;
    return withHomes(answered, shared < branch.length ? home : undefined);
  });
  return withoutLapsed({ ...pin, hearings }, now);
}

const withWitnesses = (hearing, more = []) =>
  ({ ...hearing, witnesses: [...new Set([...hearing.witnesses, ...more])] });

function withHomes(hearing, ...more) {
  const homes = distinct([...hearing.homes, ...more]).filter(({ domain }) => !hearing.heard.includes(domain));
  return { ...hearing, homes };
}

function openHearing(branch, recovery, overridden, { chosen }, now) {
  const previous = previousHome(branch, recovery);
  const before = branch.slice(0, recovery.position);
  const oldest = isAccepted(branch, recovery) ? Math.min(stampOf(recovery).time, now) - ARBITRATION : 0;
  const moves = before
    .slice(Math.max(0, before.findLastIndex(isRecovery)) + 1)
    .filter((entry) => isMove(entry, branch[entry.position - 1]) && stampOf(entry).time >= oldest);
  const left = distinct(moves.map((move) => previousHome(branch, move))).filter((home) => !sameHome(previous, home));
  const homes = [previous, ...left.slice(0, FORMER_HOMES), ...homesOf(overridden).slice(0, FORMER_HOMES)];
  return { position: recovery.position, opened: now, homes, witnesses: chosen?.[previous?.domain] ?? [] };
}

function withStampsArbiters(hearing, branch) {
  if (!isAccepted(branch, hearing)) return hearing;
  const { overrides, descriptor } = stampOf(branch[hearing.position]);
  return withHomes(withWitnesses(hearing, descriptor.witnesses), overrides);
}

function withoutLapsed(pin, now) {
  const { history, hearings } = pin;
  const open = hearings.flatMap((hearing) => {
    const previous = previousHome(history, hearing);
    if (now - hearing.opened > ARBITRATION) {
      return isProvisional(history, hearing) ? { ...hearing, homes: [previous], witnesses: [] } : [];
    }
    return !previous || hearing.homes.length + hearing.witnesses.length > 0 ? hearing : [];
  });
  return { ...pin, hearings: open };
}

/** A home that was restored from a backup may have accepted both. */
function reopened(history, ours, rival) {
  const home = previousHome(history, ours);
  const hasStampedBoth = isStampedBy(ours, home) && isStampedBy(rival, home);
  if (!hasStampedBoth || hasReplaced(history, ours)) return undefined;
  return { position: ours.position, homes: [home], witnesses: [], heard: [] };
}

/** Refuses unless the branch's rival displaces the pinned recovery. Gives the homes that have had their say. */
function decide({ history, hearings, givenUp }, branch, shared, { descriptor, witness }) {
  const [ours, rival] = [history, branch].map((entries) => entries.slice(shared).find(isRecovery));
  const mayReturn = !givenUp.includes(hex(rival.name)) || isAccepted(branch, rival);
  const open = mayReturn && hearings.find(({ position }) => position === ours.position);
  const hearing = open || reopened(history, ours, rival);
  const keep = (isVoid) => refuse(isVoid && hasReplaced(history, ours) ? 'recovery_void' : 'history_fork');
  if (!hearing) keep(true); // 1

  const previous = previousHome(history, ours);
  const route = homesOf(branch.slice(shared - 1, rival.position)); // 2
  const first = previous ? route.findIndex((home) => among(hearing.homes, home)) : 0;
  const vouchers = [...hearing.homes, ...(first === -1 ? [] : route.slice(first))];
  const isVouched = vouchers.some((home) => isStampedBy(rival, home) || (descriptor && speaksFor(descriptor, home)));

  const timekeepers = [...hearing.homes, ...homesOf(branch.slice(0, rival.position))]; // 3
  const time = timekeepers.some((home) => isStampedBy(rival, home)) ? stampOf(rival).time : undefined;
  if (time > hearing.replaced) keep(true); // not if either is unknown
  const accepted = isAccepted(history, ours);
  if (!isProvisional(history, hearing) && isStampedBy(rival, previous) && hearing.witnesses.length > 0) {
    if (hearing.witnesses.includes(witness)) return [...hearing.heard, previous.domain];
  } else if (isVouched && (!accepted || time < stampOf(ours).time)) {
    return hearing.heard;
  }
  return keep(accepted);
}
