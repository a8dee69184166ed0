// A version as a commitment to its words: specs/records.md.

import { sha256 } from './bytes.js';
import { encode } from './cbor.js';

/** All that a version commits to, but its sources. */
export const wordsOf = ({ type, record_kind, title, body, facets, lifecycle }) =>
  [type, record_kind, title, body, facets, lifecycle ?? null];

export const versionOf = (salt, record) =>
  sha256(encode(['tidings/1 version', salt, ...wordsOf(record), record.sources ?? []]));
