// Ed25519 by libsodium's rules: specs/encoding.md#signatures.

import * as crypto from 'node:crypto';
import { ed25519 } from '@noble/curves/ed25519.js';

const { Point } = ed25519;

export const publicKeyOf = (seed) => Buffer.from(ed25519.getPublicKey(seed));
export const sign = (seed, message) => Buffer.from(ed25519.sign(message, seed));

export function verifies(publicKey, message, signature) {
  if (signature.length !== 64) return false;
  const s = BigInt(`0x${Buffer.from(signature.subarray(32)).reverse().toString('hex')}`);
  if (s >= Point.Fn.ORDER || !isSoundPoint(publicKey) || !isSoundPoint(signature.subarray(0, 32))) return false;
  // OpenSSL checks the equation without the cofactor, and compares the bytes of R. @noble/curves uses the cofactor.
  const key = { format: 'jwk', key: { kty: 'OKP', crv: 'Ed25519', x: publicKey.toString('base64url') } };
  return crypto.verify(null, message, key, signature);
}

/** Whether the bytes are the canonical encoding of a point that does not have small order. */
function isSoundPoint(bytes) {
  return ed25519.utils.isValidPublicKey(bytes, false) && !Point.fromBytes(bytes, false).isSmallOrder();
}
