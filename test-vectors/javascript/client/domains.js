// Discovery, and calls to a domain's servers: specs/domains.md#discovery.

import { readAnswer } from '../lib/bodies.js';
import { hex, unhex } from '../lib/bytes.js';
import { encode } from '../lib/cbor.js';
import { judgeDescriptor } from '../lib/descriptors.js';
import { readIntroduction, replyOf } from '../lib/introductions.js';
import { readWellKnown } from '../lib/json.js';
import { DESCRIPTOR_BYTES, HISTORY_BYTES, INTRODUCTION_BYTES, REQUEST_BYTES } from '../lib/limits.js';
import { check, refuse } from '../lib/refusal.js';

const WELL_KNOWN_PATH = '/.well-known/tidings';
const WELL_KNOWN_BYTES = 4_096;
const FRAMING_BYTES = 262_144;

function pinnedDescriptor(state, domain) {
  return state.descriptors[domain] && judgeDescriptor(unhex(state.descriptors[domain]), domain);
}

/** Fetches, judges and pins a domain's descriptor. Nothing is cached, so it is never out of date. */
export const discover = async (state, domain) => (await discoverWith(state, domain)).descriptor;

/** The same, and sends an encoded lookup along. Gives the `descriptor`, and the `answer` if the directory gave one. */
export async function discoverWith(state, domain, lookup) {
  const [peer, pinned] = [state.peers[domain], pinnedDescriptor(state, domain)];

  async function get(url, path, maxBytes) {
    const directory = url.endsWith(path) && url.slice(0, -path.length);
    if (!directory || (pinned && pinned.directory !== directory)) {
      return { data: await state.request(url, { domain, peer, maxBytes }) };
    }
    const opening = encode({ directory, lookup });
    const headers = { 'tidings-opening': hex(opening) };
    const data = await state.request(url, { domain, peer, headers, maxBytes: INTRODUCTION_BYTES });
    const introduction = readIntroduction(data);
    check(introduction || data.length <= maxBytes, 'response_invalid');
    return { data: introduction?.descriptor ?? data, introduction, opening };
  }

  const first = await get(`${peer ?? `https://${domain}`}${WELL_KNOWN_PATH}`, WELL_KNOWN_PATH, WELL_KNOWN_BYTES);
  const wellKnown = first.introduction ? undefined : readWellKnown(first.data);
  const last = wellKnown ? await get(wellKnown.descriptor, '/v1/descriptor', DESCRIPTOR_BYTES) : first;
  const fingerprint = wellKnown?.authority;
  const descriptor = judgeDescriptor(last.data, domain, { fingerprint, pinned: pinnedDescriptor(state, domain) });
  state.descriptors[domain] = hex(last.data);
  const { answer, problem } = last.introduction ? replyOf(last.introduction, last.opening, descriptor) : {};
  if (problem) refuse(problem.code, problem.detail);
  return { descriptor, answer: answer && readAnswer('lookup', answer) };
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
