// Deterministic CBOR: specs/encoding.md#cbor. The decoder is written out, because each fault has its own code.

import { isUtf8 } from 'node:buffer';
import * as cborg from 'cborg';
import { CBOR_DEPTH, CBOR_ITEMS } from './limits.js';
import { check, refuse } from './refusal.js';

const [UNSIGNED, NEGATIVE, BYTES, TEXT, ARRAY, MAP, TAG, SIMPLE] = [0, 1, 2, 3, 4, 5, 6, 7];
const SIMPLE_VALUES = new Map([[20, false], [21, true], [22, null]]);
const SMALLEST_ARGUMENT = [24, 2 ** 8, 2 ** 16, 2 ** 32]; // that needs 1, 2, 4 and 8 bytes

/** Encodes a value. A field of a plain object that is undefined is left out. */
export const encode = (value) => Buffer.from(cborg.encode(withoutAbsent(value)));

function withoutAbsent(value) {
  if (Array.isArray(value)) return value.map(withoutAbsent);
  if (value?.constructor !== Object) return value;
  const present = Object.entries(value).filter(([, field]) => field !== undefined);
  return Object.fromEntries(present.map(([key, field]) => [key, withoutAbsent(field)]));
}

/** Decodes a value, with maps as Maps. Of several faults, the first in the bytes gives the code. */
export function decode(data, { integerKeys = false } = {}) {
  let offset = 0;
  let items = 0;

  function take(length) {
    check(length <= data.length - offset, 'cbor_malformed');
    return data.subarray(offset, (offset += length));
  }

  function head() {
    const [first] = take(1);
    const [major, info] = [first >> 5, first & 31];
    if (info < 24) return [major, info];
    check(!(info === 31 && major >= BYTES && major <= MAP), 'cbor_noncanonical');
    check(info < 28, 'cbor_malformed');
    // Rounding starts past 2^53, where every argument is refused anyway.
    const argument = take(2 ** (info - 24)).reduce((sum, byte) => sum * 256 + byte, 0);
    if (major === SIMPLE) refuse(info === 24 && argument < 32 ? 'cbor_malformed' : 'cbor_unsupported');
    check(major === TAG || argument >= SMALLEST_ARGUMENT[info - 24], 'cbor_noncanonical');
    return [major, argument];
  }

  function item(depth) {
    check(++items <= CBOR_ITEMS && depth <= CBOR_DEPTH, 'cbor_too_complex');
    const [major, argument] = head();
    switch (major) {
      case UNSIGNED:
      case NEGATIVE: {
        const value = major === UNSIGNED ? argument : -1 - argument;
        check(Number.isSafeInteger(value), 'cbor_unsupported');
        return value;
      }
      case BYTES:
        return take(argument);
      case TEXT: {
        const text = take(argument);
        check(isUtf8(text), 'cbor_malformed');
        return text.toString();
      }
      case ARRAY:
        return array(argument, depth + 1);
      case MAP:
        return map(argument, depth + 1);
      default:
        check(major === SIMPLE && SIMPLE_VALUES.has(argument), 'cbor_unsupported');
        return SIMPLE_VALUES.get(argument);
    }
  }

  function array(length, depth) {
    const values = [];
    while (values.length < length) values.push(item(depth));
    return values;
  }

  function map(length, depth) {
    const fields = new Map();
    let previous = Buffer.alloc(0);
    while (fields.size < length) {
      const start = offset;
      const key = item(depth);
      check(typeof key === 'string' || (integerKeys && typeof key === 'number'), 'cbor_unsupported');
      const spelling = data.subarray(start, offset);
      check(Buffer.compare(previous, spelling) < 0, 'cbor_noncanonical');
      previous = spelling;
      fields.set(key, item(depth));
    }
    return fields;
  }

  const value = item(0);
  check(offset === data.length, 'cbor_noncanonical');
  return value;
}

/** How many data items a decoded value has, with map keys. */
export function countItems(value) {
  const parts = value instanceof Map ? [...value.keys(), ...value.values()] : Array.isArray(value) ? value : [];
  return parts.reduce((sum, part) => sum + countItems(part), 1);
}
