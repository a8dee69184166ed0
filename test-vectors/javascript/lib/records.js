// Causes and attachments: specs/records.md#at-risk and specs/records.md#attachments.

import { sha256 } from './bytes.js';
import { encode } from './cbor.js';
import { CHUNK_BYTES } from './limits.js';
import { check } from './refusal.js';

/** `what` is `retracted`, `superseded` or `revised`, and only the last has a basis. */
export function causeOf(version, what, basis) {
  return sha256(encode(['tidings/1 cause', version, what, what === 'revised' ? basis : Buffer.alloc(0)]));
}

export function attachmentId(author, { salt, size, digest, chunks }) {
  return sha256(encode(['tidings/1 attachment', author, salt, size, digest, chunks]));
}

export function checkChunk({ size, chunks }, index, data) {
  const length = Math.min(CHUNK_BYTES, size - index * CHUNK_BYTES);
  check(data.length === length && chunks[index]?.equals(sha256(data)), 'chunk_mismatch');
}
