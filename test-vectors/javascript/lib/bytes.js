// Byte strings are Buffers throughout.

import { createHash } from 'node:crypto';

const BASE32 = 'abcdefghijklmnopqrstuvwxyz234567';

export const hex = (bytes) => bytes.toString('hex');
export const unhex = (text) => Buffer.from(text, 'hex');
export const sha256 = (...parts) => createHash('sha256').update(Buffer.concat(parts)).digest();

/** Whether two byte strings are both present and equal. */
export const same = (a, b) => a !== undefined && b !== undefined && a.equals(b);

/** Lower case and unpadded. */
export function base32(bytes) {
  const bits = [...bytes].map((byte) => byte.toString(2).padStart(8, '0')).join('');
  return (bits.match(/.{1,5}/g) ?? []).map((group) => BASE32[parseInt(group.padEnd(5, '0'), 2)]).join('');
}

/** Gives undefined unless the text is what `base32` writes, but for its spare bits. */
export function unbase32(text) {
  if (!/^[a-z2-7]*$/.test(text)) return undefined;
  const bits = [...text].map((letter) => BASE32.indexOf(letter).toString(2).padStart(5, '0')).join('');
  const bytes = Buffer.from((bits.match(/.{8}/g) ?? []).map((group) => parseInt(group, 2)));
  return base32(bytes).length === text.length ? bytes : undefined;
}

/** Gives undefined unless the text is canonical base64. */
export function unbase64(text) {
  const bytes = Buffer.from(text, 'base64');
  return bytes.toString('base64') === text ? bytes : undefined;
}
