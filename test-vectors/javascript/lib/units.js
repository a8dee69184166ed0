// Writing and judging units: specs/envelopes.md#units.

import { randomBytes } from 'node:crypto';
import { same, sha256 } from './bytes.js';
import { encode } from './cbor.js';
import { keyOf } from './entries.js';
import { epochOf, headOf, principalOf, succeededBy } from './histories.js';
import { kidOf, sameKey } from './keys.js';
import { KINDS } from './kinds.js';
import { check } from './refusal.js';
import { read, text } from './schema.js';
import { parseSigned, verify } from './signatures.js';
import { versionOf } from './versions.js';

function UNIT(value) {
  const type = KINDS.get(text(value.get('kind')));
  check(type, 'unit_unsupported');
  return type(value);
}

/** Freezes a unit's payload, and refuses one that a receiver would find ill-formed. */
export function writeUnit(fields) {
  const payload = encode({ ...fields, salt: randomBytes(16) });
  read(UNIT, payload);
  return payload;
}

/** Reads the payload of a parsed unit, without judging it. The result adds `name` and `id` to its fields. */
export function readUnit(signed) {
  const unit = read(UNIT, signed.payload);
  return { ...unit, name: signed.name, id: idOf(unit) };
}

/** Judges a unit from an envelope that the active signing key of `history` signed. */
export function judgeUnit(data, history, receiver, addresses, { author = principalOf(history), heirs = [] } = {}) {
  const signed = parseSigned('unit', data);
  verify(signed, keyOf(headOf(history), 'signing')); // 1
  const unit = readUnit(signed); // 2
  // `author` is the member whose accepted heir the sender is, and `heirs` are the receiver's own.
  const isHeirsAnswer = unit.kind === 'disposition' && same(unit.author, succeededBy(history));
  checkParties(unit, isHeirsAnswer ? unit.author : author, [receiver, ...heirs], addresses); // 3 and 4
  const { order, standing, version_salt: salt } = unit;
  check(!order || !isAhead(order, history), 'object_invalid'); // 5
  check(!standing?.reinstated || standing.reinstated <= order[1] || succeededBy(history), 'object_invalid'); // 6
  check(!salt || versionOf(salt, unit).equals(standing.version), 'version_mismatch'); // 7
  return unit;
}

/** Judges the `proof` of an inquiry. `history` is the author's, and `restored` says whether that explains it. */
export function judgeReminder(data, history, asker, address) {
  const signed = parseSigned('unit', data);
  const key = history.map((entry) => keyOf(entry, 'signing')).find((each) => kidOf(each).equals(signed.kid));
  check(key, 'key_unknown');
  verify(signed, key); // 1
  const unit = readUnit(signed);
  check(['message', 'record', 'correction'].includes(unit.kind), 'object_invalid'); // 2
  checkParties(unit, principalOf(history), [asker], [address]); // 3
  const last = history.findLastIndex((entry) => sameKey(keyOf(entry, 'signing'), key));
  const since = history.slice(last + 1).map(({ action }) => action);
  return { ...unit, restored: since.includes('restore') && !since.includes('revoke') && !since.includes('recover') };
}

function checkParties({ author, audience }, speaker, receivers, addresses) {
  check(author.equals(speaker), 'unit_wrong_author');
  const isReceiver = ({ principal, address }) =>
    (principal ? receivers.some((each) => each.equals(principal)) : addresses.includes(address));
  check(audience.some(isReceiver), 'unit_wrong_audience');
}

function isAhead([recoveries, position], history) {
  const [known] = epochOf(history);
  return recoveries > known || (recoveries === known && position > headOf(history).position);
}

export function idOf(unit) {
  const salt = unit.kind === 'message' ? unit.salt : unit.record_salt;
  return salt && sha256(encode(['tidings/1 record', unit.author, salt]));
}

const ADMISSIONS = ['held', 'refused', 'ingested'];

/** Of two answers about one unit, gives the one that stands: specs/delivery.md#dispositions. */
export const standingAnswer = (one, other) => (ADMISSIONS.indexOf(other) > ADMISSIONS.indexOf(one) ? other : one);
