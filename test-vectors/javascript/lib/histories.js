// Key histories: specs/principals.md#judging-a-history. A history is an array of entries, oldest first.

import { hex, same } from './bytes.js';
import { checkFollows, readEntry, verifyByEntry } from './entries.js';
import { HISTORY_ENTRIES } from './limits.js';
import { check } from './refusal.js';

export const principalOf = (history) => history[0].name;
export const headOf = (history) => history.at(-1);
export const hasEntry = (history, name) => history.some((entry) => entry.name.equals(name));
export const isRecovery = (entry) => entry.action === 'recover';
export const keysEverListed = (history) => history.flatMap((entry) => entry.keys);

/** Judges a run of bundles against a pin, which may be empty, and gives the new pin. */
export function judgeHistory(pinned, run, now, limit = HISTORY_ENTRIES) {
  const history = followRun(pinned, run, now, limit);
  checkContainsPin(pinned, history);
  return history;
}

/** Judges a whole history, with no regard to its times. */
export const readHistory = (bundles) => judgeHistory([], bundles, Infinity);

/** Checks 1 to 3. Gives the history that the run ends, which may still contradict the pin. */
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
  for (const data of run) {
    const entry = readEntry(data);
    const known = pinned[history.length];
    if (same(known?.name, entry.name) && history.at(-1) === pinned[history.length - 1]) {
      append(known); // 2
    } else {
      check(isRecovery(entry) || history.length < limit, 'history_too_long');
      checkFollows(entry, history.at(-1), earlierKeys, now); // 3
      append(entry);
    }
  }
  return history;
}

/** Check 4. */
export function checkContainsPin(pinned, history) {
  const relation = compare(history, pinned);
  check(relation !== 'shorter', 'history_rollback');
  check(relation === 'contains' || relation === 'overrides', 'history_fork');
}

/** How a history stands to another: it `contains` it, is `shorter`, `overrides` it, is `overridden`, or is a `fork`. */
export function compare(history, other) {
  const parting = other.findIndex((entry, position) => !same(entry.name, history[position]?.name));
  if (parting === -1) return 'contains';
  if (parting === history.length) return 'shorter';
  const [ours, theirs] = [history, other].map((entries) => entries.slice(parting).some(isRecovery));
  if (parting === 0 || ours === theirs) return 'fork'; // another first entry is another principal
  return ours ? 'overrides' : 'overridden';
}

/** Checks that a key which is active now, and is for this purpose, signed an object. */
export function verifyByPrincipal(signed, history, purpose) {
  verifyByEntry(signed, headOf(history), purpose, keysEverListed(history));
}
