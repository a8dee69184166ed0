// One entry of a key history, and whether it may follow its parent: specs/principals.md#entries.

import { hex, same, sha256 } from './bytes.js';
import { encode } from './cbor.js';
import { inLineage, judgeDescriptor, verifyByDomain } from './descriptors.js';
import { KEY, kidOf, sameKey } from './keys.js';
import { CLOCK_SKEW, ENTRY_BYTES } from './limits.js';
import { check, codeOf, refusingAs } from './refusal.js';
import {
  bool, bytes, code, domain, hash, list, map, oneOf, optional, read, time, together, uint, where,
} from './schema.js';
import { parseSigned, sign, verify } from './signatures.js';

const RESETS = ['revoke', 'restore', 'recover'];
const SINGLE_KEYS = ['recovery', 'root', 'signing', 'encryption'];

const DOMICILE = map({ domain, authority: hash });
const MEMBERSHIP = map({
  owner: hash,
  personal: optional(bool),
  succeeds: optional(hash),
  shared: optional(bool),
  assent: optional(bytes),
});
const ENTRY = where(
  map({
    action: oneOf('create', 'update', ...RESETS),
    position: uint,
    previous: optional(hash),
    time,
    since: optional(time),
    home: optional(DOMICILE),
    relay: optional(domain),
    versions: list(uint, 1, 16),
    capabilities: optional(list(code, 0, 64)),
    removed: optional(list(hash, 1, 256)),
    workspace: optional(MEMBERSHIP),
    keys: list(KEY, 4, 20),
  }),
  (entry) =>
    (entry.action === 'create'
      ? entry.position === 0 && !entry.previous && !entry.home
      : entry.position > 0 && entry.previous) &&
    together(entry.home, entry.relay) &&
    (RESETS.includes(entry.action) ? entry.since <= entry.time : entry.since === undefined),
);
const BUNDLE = map({
  entry: bytes,
  consent: optional(bytes),
  acceptance: optional(bytes),
  descriptor: optional(bytes),
});
const CONSENT = map({ entry: hash });
const ACCEPTANCE = map({ entry: hash, time, overrides: optional(DOMICILE) });

/** Reads a bundle, without judging it. The result adds `name`, `signed`, `bundle` and `data` to the entry's fields. */
export function readEntry(data) {
  check(data.length <= ENTRY_BYTES, 'object_too_large');
  const bundle = read(BUNDLE, data);
  const signed = parseSigned('entry', bundle.entry);
  return { ...read(ENTRY, signed.payload), name: signed.name, signed, bundle, data };
}

/** Writes a bundle. `newRoot` consents, if the entry brings one. */
export function writeEntry(fields, signer, newRoot) {
  const payload = encode(fields);
  const consent = newRoot && sign('consent', encode({ entry: sha256(payload) }), newRoot);
  return encode({ entry: sign('entry', payload, signer), consent });
}

export const keyOf = (entry, purpose) => entry.keys.find((key) => key.purpose === purpose);
export const lists = (entry, key) => entry.keys.some((listed) => sameKey(listed, key));

/** Whether an entry changes `home`, other than from none. A new fingerprint of the same domain counts. */
export function isMove({ home }, parent) {
  const before = parent?.home;
  return before !== undefined && !(home.domain === before.domain && home.authority.equals(before.authority));
}

/** Checks that a key for `purpose` which `entry` lists signed an object. `everListed` tells old keys from others. */
export function verifyByEntry(signed, entry, purpose, everListed) {
  const isSigner = (listed) => kidOf(listed).equals(signed.kid);
  const key = entry.keys.find(isSigner) ?? [...everListed].find(isSigner);
  check(key, 'key_unknown');
  verify(signed, key, [purpose]);
  check(lists(entry, key), 'key_inactive');
}

/** `parent` is undefined for the first entry. `earlierKeys` maps the hex of each earlier entry's keys to the key. */
export function checkFollows(entry, parent, earlierKeys, now) {
  const follows = parent && entry.position === parent.position + 1 && same(entry.previous, parent.name);
  check(parent ? follows : entry.position === 0, 'history_broken'); // 1
  check(entry.time <= now + CLOCK_SKEW, 'clock_skew'); // 2
  check(hasProperKeys(entry), 'entry_keys'); // 3
  if (!parent) return verify(entry.signed, keyOf(entry, 'root')); // 4, and the rest need a parent

  const recovers = entry.action === 'recover';
  verify(entry.signed, keyOf(parent, recovers ? 'recovery' : 'root')); // 4
  check(recovers || lists(parent, keyOf(entry, 'recovery')), 'entry_recovery_key'); // 5
  for (const key of entry.keys) { // 6
    const mayStay = lists(parent, key) && (key.purpose === 'recovery' || !RESETS.includes(entry.action));
    check(mayStay || !earlierKeys.has(hex(key.key)), 'entry_key_reused');
  }
  if (!lists(parent, keyOf(entry, 'root'))) refusingAs('entry_consent', () => checkConsent(entry)); // 7
  if (parent.home) { // 8
    check(entry.home, 'move_unaccepted');
    if (isMove(entry, parent) && !recovers) check(isStampedBy(entry, parent.home), 'move_unaccepted');
  }
}

function hasProperKeys({ keys }) {
  const others = keys.map(({ purpose }) => purpose).filter((purpose) => purpose !== 'installation');
  const distinct = new Set(keys.map(({ key }) => hex(key))).size === keys.length;
  return distinct && others.length === SINGLE_KEYS.length && SINGLE_KEYS.every((purpose) => others.includes(purpose));
}

function checkConsent(entry) {
  check(entry.bundle.consent, 'entry_consent');
  const signed = parseSigned('consent', entry.bundle.consent);
  verify(signed, keyOf(entry, 'root'));
  check(read(CONSENT, signed.payload).entry.equals(entry.name), 'entry_consent');
}

/** The stamp in an entry's bundle, with the `descriptor` of whoever made it. A faulty one counts as none. */
export function stampOf({ bundle, name }) {
  if (!bundle.acceptance || !bundle.descriptor) return undefined;
  try {
    const descriptor = judgeDescriptor(bundle.descriptor);
    const signed = parseSigned('acceptance', bundle.acceptance);
    const acceptance = read(ACCEPTANCE, signed.payload);
    verifyByDomain(signed, descriptor, acceptance.time);
    return acceptance.entry.equals(name) ? { ...acceptance, descriptor } : undefined;
  } catch (error) {
    return void codeOf(error);
  }
}

export const speaksFor = (descriptor, home) =>
  descriptor.domain === home?.domain && inLineage(descriptor, home.authority);

export function isStampedBy(entry, home) {
  const stamp = stampOf(entry);
  return stamp !== undefined && speaksFor(stamp.descriptor, home);
}

/** Gives the pinned bundle, or the offered one if that is sound, and alone is a recovery that has been accepted. */
export function withStampFrom(offered, known, parent) {
  if (known.action !== 'recover' || isStampedBy(known, parent.home) || !isStampedBy(offered, parent.home)) return known;
  try {
    checkFollows(offered, parent, new Map(), Infinity);
    return offered;
  } catch (error) {
    return codeOf(error) && known;
  }
}
