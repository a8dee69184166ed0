// Discovery, and calls to a domain's servers: specs/domains.md#discovery.

import { hex, unhex } from '../lib/bytes.js';
import { judgeDescriptor } from '../lib/descriptors.js';
import { DESCRIPTOR_BYTES, HISTORY_BYTES, REQUEST_BYTES } from '../lib/limits.js';
import { isUrl } from '../lib/names.js';
import { check, refusingAs } from '../lib/refusal.js';
import { read } from '../lib/schema.js';
import { parseJson, request } from './http.js';

const WELL_KNOWN_BYTES = 4_096;
const FRAMING_BYTES = 262_144;
const ANSWER_BYTES = { directory: HISTORY_BYTES + FRAMING_BYTES, relay: REQUEST_BYTES + FRAMING_BYTES };

export const now = () => Math.floor(Date.now() / 1000);

/** Fetches, judges and pins a domain's descriptor. Nothing is cached, so it is never out of date. */
export async function discover(state, domain) {
  const peer = state.peers[domain];
  const start = `${peer ?? `https://${domain}`}/.well-known/tidings`;
  const { authority, descriptor: url } = parseJson(await request(start, { peer, maxBytes: WELL_KNOWN_BYTES })) ?? {};
  check(typeof authority === 'string' && /^[0-9a-f]{64}$/.test(authority), 'response_invalid');
  check(typeof url === 'string' && isUrl(url), 'response_invalid');
  const data = await request(url, { peer, maxBytes: DESCRIPTOR_BYTES });
  const pinned = state.descriptors[domain] && judgeDescriptor(unhex(state.descriptors[domain]), domain);
  const descriptor = judgeDescriptor(data, domain, { fingerprint: unhex(authority), pinned });
  state.descriptors[domain] = hex(data);
  return descriptor;
}

/** Calls an operation of a domain's `directory` or `relay` with an encoded body, and reads the answer as `type`. */
export async function call(state, descriptor, role, operation, body, type, seconds) {
  check(descriptor[role], 'request_unknown');
  const options = { body, peer: state.peers[descriptor.domain], maxBytes: ANSWER_BYTES[role], seconds };
  const data = await request(`${descriptor[role]}/v1/${role}/${operation}`, options);
  return refusingAs('response_invalid', () => read(type, data));
}
