// Keys and their ids: specs/encoding.md#keys.

import { sha256 } from './bytes.js';
import { encode } from './cbor.js';
import * as ed25519 from './ed25519.js';
import { bytes, map, oneOf, where } from './schema.js';
import * as xwing from './xwing.js';

const PURPOSE = oneOf(
  'recovery', 'root', 'signing', 'encryption', 'installation', 'authority', 'attestation', 'receipt',
);

export const KEY = where(
  map({ purpose: PURPOSE, key: bytes }),
  ({ purpose, key }) => key.length === (purpose === 'encryption' ? 1_216 : 32),
);

export const kidOf = ({ purpose, key }) => sha256(encode(['tidings/1 key', purpose, key]));
export const sameKey = (a, b) => a.purpose === b.purpose && a.key.equals(b.key);

/** A private key: its 32-byte seed, and its public `key`. */
export function secretKey(purpose, seed) {
  return { seed, key: { purpose, key: (purpose === 'encryption' ? xwing : ed25519).publicKeyOf(seed) } };
}
