// Discovery and a lookup in one round trip: specs/domains.md#introductions.

import { PROBLEM } from './bodies.js';
import { refusingAs } from './refusal.js';
import { bytes, map, optional, read, url } from './schema.js';

const CBOR_MAP = 5;
const OPENING = map({ directory: url, lookup: optional(bytes) });
const INTRODUCTION = map({ descriptor: bytes, opening: bytes, answer: optional(bytes), problem: optional(PROBLEM) });

/** Reads what was served for an opening. Gives nothing if it is the plain file. */
export function readIntroduction(data) {
  return data[0] >> 5 === CBOR_MAP ? refusingAs('response_invalid', () => read(INTRODUCTION, data)) : undefined;
}

/** Gives the directory's `problem` or its `answer`, or neither if it must still be asked. */
export function replyOf(introduction, opening, descriptor) {
  if (descriptor.directory !== read(OPENING, opening).directory || !introduction.opening.equals(opening)) return {};
  return introduction.problem ? { problem: introduction.problem } : { answer: introduction.answer };
}
