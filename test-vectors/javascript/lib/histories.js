// Key histories: specs/principals.md#judging-a-history. A history is an array of entries, oldest first.

import { hex, same } from './bytes.js';
import { checkFollows, readEntry, verifyByEntry, withStampFrom } from './entries.js';
import { HISTORY_ENTRIES } from './limits.js';
import { check } from './refusal.js';

export const principalOf = (history) => history[0].name;
export const headOf = (history) => history.at(-1);
export const hasEntry = (history, name) => history.some((entry) => entry.name.equals(name));
export const isRecovery = (entry) => entry.action === 'recover';
export const keysEverListed = (history) => history.flatMap((entry) => entry.keys);
export const succeededBy = (history) => history[0].workspace?.succeeds;

/** Its number of recoveries, and its position. An heir's number starts at its date: specs/workspaces.md#mail. */
export const epochOf = (history) =>
  [(succeededBy(history) ? history[0].time : 0) + history.filter(isRecovery).length, history.length - 1];

/** Judges a whole history, with no regard to its times. */
export const readHistory = (bundles) => followRun([], bundles, Infinity);

/** Checks 1 to 3. Gives the branch that the run ends. `recoveries.js` weighs that against the pin. */
export function followRun(pinned, run, now, limit = HISTORY_ENTRIES) {
  const start = run.length > 0 ? readEntry(run[0]).position : pinned.length;
  check(start <= pinned.length && start + run.length > 0, 'history_broken'); // 1

  const history = [];
  const earlierKeys = new Map();
  const append = (entry) => {
    history.push(entry);
    for (const key of entry.keys) earlierKeys.set(hex(key.key), key);
  };
  pinned.slice(0, start).forEach(append);
  let isShared = true;
  for (const data of run) {
    const entry = readEntry(data);
    const known = pinned[history.length];
    if (same(known?.name, entry.name) && isShared) {
      append({ ...withStampFrom(entry, known, history.at(-1)), offered: entry }); // 2
    } else {
      isShared = false;
      check(isRecovery(entry) || history.length < limit, 'history_too_long');
      checkFollows(entry, history.at(-1), earlierKeys, now); // 3
      append(entry);
    }
  }
  return history;
}

/** The number of entries before two histories diverge, or one ends. */
export function sharedBy(history, other) {
  const parting = other.findIndex((entry, position) => !same(entry.name, history[position]?.name));
  return parting === -1 ? other.length : parting;
}

/** How a history stands to another: `contains`, `shorter`, `overrides`, `overridden`, `rival` or `fork`. */
export function compare(history, other) {
  const shared = sharedBy(history, other);
  if (shared === other.length) return 'contains';
  if (shared === history.length) return 'shorter';
  const [ours, theirs] = [history, other].map((entries) => entries.slice(shared).some(isRecovery));
  if (shared === 0 || !(ours || theirs)) return 'fork'; // another first entry is another principal
  return ours && theirs ? 'rival' : ours ? 'overrides' : 'overridden';
}

/** Checks that a key which is active now, and is for this purpose, signed an object. */
export function verifyByPrincipal(signed, history, purpose) {
  verifyByEntry(signed, headOf(history), purpose, keysEverListed(history));
}
