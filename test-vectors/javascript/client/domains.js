// Discovery, and calls to a domain's servers: specs/domains.md#discovery.

import { readAnswer } from '../lib/bodies.js';
import { hex, unhex } from '../lib/bytes.js';
import { judgeDescriptor } from '../lib/descriptors.js';
import { readWellKnown } from '../lib/json.js';
import { DESCRIPTOR_BYTES, HISTORY_BYTES, REQUEST_BYTES } from '../lib/limits.js';
import { check } from '../lib/refusal.js';

const WELL_KNOWN_BYTES = 4_096;
const FRAMING_BYTES = 262_144;

/** Fetches, judges and pins a domain's descriptor. Nothing is cached, so it is never out of date. */
export async function discover(state, domain) {
  const peer = state.peers[domain];
  const start = `${peer ?? `https://${domain}`}/.well-known/tidings`;
  const wellKnown = readWellKnown(await state.request(start, { domain, peer, maxBytes: WELL_KNOWN_BYTES }));
  const data = await state.request(wellKnown.descriptor, { domain, peer, maxBytes: DESCRIPTOR_BYTES });
  const pinned = state.descriptors[domain] && judgeDescriptor(unhex(state.descriptors[domain]), domain);
  const descriptor = judgeDescriptor(data, domain, { fingerprint: wellKnown.authority, pinned });
  state.descriptors[domain] = hex(data);
  return descriptor;
}

/** Calls an operation of a domain's `directory`, `witness` or `relay` with an encoded body, and reads the answer. */
export async function call(state, descriptor, role, operation, body, seconds) {
  const url = role === 'relay' ? descriptor.relay : descriptor.directory;
  check(url, 'request_unknown');
  const maxBytes = (role === 'relay' ? REQUEST_BYTES : HISTORY_BYTES) + FRAMING_BYTES;
  const { domain } = descriptor;
  const options = { domain, body, peer: state.peers[domain], maxBytes, seconds };
  return readAnswer(operation, await state.request(`${url}/v1/${role}/${operation}`, options));
}
