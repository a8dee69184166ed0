// CDDL as functions: specs/encoding.md#objects. A type takes a decoded value, and gives it back or refuses it.

import { decode } from './cbor.js';
import { CAPABILITIES } from './limits.js';
import { isAddress, isDomain, isName, isUrl } from './names.js';
import { check } from './refusal.js';

/** Narrows a type by a rule. */
export const where = (type, rule) => (value) => {
  const result = type(value);
  check(rule(result), 'object_invalid');
  return result;
};

const any = (value) => value;
const decodedMap = where(any, (value) => value instanceof Map);

export const bool = where(any, (value) => typeof value === 'boolean');
export const int = where(any, Number.isSafeInteger);
export const text = where(any, (value) => typeof value === 'string');
export const bytes = where(any, Buffer.isBuffer);
export const oneOf = (...values) => where(any, (value) => values.includes(value));
export const range = (least, most) => where(int, (value) => value >= least && value <= most);
export const bytesUpTo = (most) => where(bytes, (value) => value.length <= most);
export const codePoints = (least, most) => where(text, (value) => value.length >= least && [...value].length <= most);
export const optional = (type) => (value) => (value === undefined || value === null ? undefined : type(value));

export function list(type, least = 0, most = Infinity) {
  const array = where(any, (value) => Array.isArray(value) && value.length >= least && value.length <= most);
  return (value) => array(value).map((item) => type(item));
}

/** A map with fixed fields, as a plain object. Unknown fields are ignored. */
export const map = (fields) => (value) => {
  decodedMap(value);
  return Object.fromEntries(Object.entries(fields).map(([field, type]) => [field, type(value.get(field))]));
};

/** A map whose keys are data. */
export const table = (keyType, valueType, most) => (value) => {
  check(decodedMap(value).size <= most, 'object_invalid');
  return new Map([...value].map(([key, item]) => [keyType(key), valueType(item)]));
};

export const uint = range(0, Infinity);
export const hash = where(bytes, (value) => value.length === 32);
export const random = where(bytes, (value) => value.length === 16);
export const time = range(0, 253_402_300_799);
export const code = where(text, (value) => /^[a-z0-9_]{1,64}$/.test(value));
export const name = where(text, isName);
export const domain = where(text, isDomain);
export const address = where(text, isAddress);
export const url = where(text, isUrl);

/** Whether two optional fields are both present or both absent. */
export const together = (a, b) => (a === undefined) === (b === undefined);

/** Reads a whole object from its encoding. `requires` comes before the other fields. */
export function read(type, data) {
  const value = decodedMap(decode(data));
  const required = optional(list(text))(value.get('requires')) ?? [];
  check(required.every((each) => CAPABILITIES.includes(each)), 'capability_unsupported');
  return type(value);
}
