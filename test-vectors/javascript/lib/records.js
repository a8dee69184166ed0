// Causes and attachments: specs/records.md#at-risk and specs/records.md#attachments.

import { sha256 } from './bytes.js';
import { encode } from './cbor.js';
import { CHUNK_BYTES } from './limits.js';
import { check } from './refusal.js';

function spelled(order) {
  const data = Buffer.alloc(8 * order.length);
  order.forEach((number, place) => data.writeBigUInt64BE(BigInt(number), 8 * place));
  return data;
}

/** `what` is `retracted`, `superseded`, `revised` or `suspect`. `reinstated` is the start of an order. */
export function causeOf(version, what, basis, reinstated = []) {
  const occasion = what === 'revised' ? basis : spelled(what === 'suspect' ? [] : reinstated);
  return sha256(encode(['tidings/1 cause', version, what, occasion]));
}

export function attachmentId(author, { salt, size, digest, chunks }) {
  return sha256(encode(['tidings/1 attachment', author, salt, size, digest, chunks]));
}

export function checkChunk({ size, chunks }, index, data) {
  const length = Math.min(CHUNK_BYTES, size - index * CHUNK_BYTES);
  check(data.length === length && chunks[index]?.equals(sha256(data)), 'chunk_mismatch');
}
