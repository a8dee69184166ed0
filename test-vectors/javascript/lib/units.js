// Writing and judging units: specs/envelopes.md#units.

import { randomBytes } from 'node:crypto';
import { sha256 } from './bytes.js';
import { encode } from './cbor.js';
import { keyOf } from './entries.js';
import { headOf, isRecovery, principalOf } from './histories.js';
import { KINDS } from './kinds.js';
import { check } from './refusal.js';
import { read, text } from './schema.js';
import { parseSigned, verify } from './signatures.js';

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

/** Judges a unit from an envelope that the active signing key of `history` signed. Adds `name` and `id`. */
export function judgeUnit(data, history, receiver, addresses) {
  const signed = parseSigned('unit', data);
  verify(signed, keyOf(headOf(history), 'signing')); // 1
  const unit = read(UNIT, signed.payload); // 2
  check(unit.author.equals(principalOf(history)), 'unit_wrong_author'); // 3
  const isReceiver = ({ principal, address }) => (principal ? principal.equals(receiver) : addresses.includes(address));
  check(unit.audience.some(isReceiver), 'unit_wrong_audience'); // 4
  check(!unit.order || !isAhead(unit.order, history), 'object_invalid'); // 5
  return { ...unit, name: signed.name, id: idOf(unit) };
}

function isAhead([recoveries, position], history) {
  const known = history.filter(isRecovery).length;
  return recoveries > known || (recoveries === known && position > headOf(history).position);
}

function idOf(unit) {
  const salt = unit.kind === 'message' ? unit.salt : unit.record_salt;
  return salt && sha256(encode(['tidings/1 record', unit.author, salt]));
}

const ADMISSIONS = ['held', 'refused', 'ingested'];

/** Of two answers about one unit, gives the one that stands: specs/delivery.md#dispositions. */
export const standingAnswer = (one, other) => (ADMISSIONS.indexOf(other) > ADMISSIONS.indexOf(one) ? other : one);
