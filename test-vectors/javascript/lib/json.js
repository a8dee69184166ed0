// The protocol's two JSON texts: specs/domains.md#discovery and specs/encoding.md#http.

import { isUtf8 } from 'node:buffer';
import { PROBLEM } from './bodies.js';
import { unhex } from './bytes.js';
import { codeOf, refuse, refusingAs } from './refusal.js';
import { map, text, url, where } from './schema.js';

const WELL_KNOWN = map({ authority: where(text, (value) => /^[0-9a-f]{64}$/.test(value)), descriptor: url });

function readJson(type, data) {
  let value;
  try {
    value = isUtf8(data) ? JSON.parse(data.toString()) : undefined;
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
  }
  return type(value?.constructor === Object ? new Map(Object.entries(value)) : value);
}

/** Gives the fingerprint, and the descriptor's URL. */
export function readWellKnown(data) {
  const unmarked = data.subarray(data.toString('latin1', 0, 3) === '\xef\xbb\xbf' ? 3 : 0);
  const { authority, descriptor } = refusingAs('response_invalid', () => readJson(WELL_KNOWN, unmarked));
  return { authority: unhex(authority), descriptor };
}

/** Reads an answer whose status is not 200. Gives the server's problem, or refuses an answer that has none. */
export function readProblem(status, data) {
  if (status >= 300 && status < 400) refuse('redirect_refused');
  try {
    return readJson(PROBLEM, data);
  } catch (error) {
    return refuse(status === 413 ? 'request_too_large' : 'response_invalid', codeOf(error));
  }
}
