// Calls to relays: specs/relay.md.

import { unhex } from '../lib/bytes.js';
import { encode } from '../lib/cbor.js';
import { sealEnvelope } from '../lib/envelopes.js';
import { ENCLOSED_CHECKPOINT_BYTES } from '../lib/limits.js';
import { writeProof } from '../lib/proofs.js';
import { judgeReceipt } from '../lib/receipts.js';
import { check, refuse } from '../lib/refusal.js';
import { call, discover } from './domains.js';

const SPARE_SECONDS = 20;

/** Seals one unit for an identity, submits it to their relay, and gives the verified receipt. */
export async function submit(state, self, recipient, payload) {
  const descriptor = await discover(state, recipient.relay);
  const checkpoints = [...new Set([self.home, recipient.home])]
    .map((home) => unhex(state.checkpoints[home] ?? ''))
    .filter(({ length }) => length > 0 && length <= ENCLOSED_CHECKPOINT_BYTES);
  const now = state.now();
  const envelope = await sealEnvelope({ sender: self, recipient, payloads: [payload], checkpoints, now });
  check(envelope.data.length <= descriptor.limits.envelope_bytes, 'envelope_too_large');
  const { results } = await call(state, descriptor, 'relay', 'submit', encode({ envelopes: [envelope.data] }));
  const [{ receipt, problem }] = results;
  if (problem) refuse(problem.code, problem.detail);
  check(receipt && results.length === 1, 'response_invalid');
  return judgeReceipt(receipt, descriptor, envelope.name);
}

/** Every run of the client is a restart, so it always reclaims its leases. */
export function collect(state, self, descriptor, wait) {
  const proof = writeProof('collect', { limit: 256, wait, reclaim: true, skip: [] }, self, state.now());
  return call(state, descriptor, 'relay', 'collect', proof, wait + SPARE_SECONDS);
}

export function acknowledge(state, self, descriptor, envelopes) {
  const proof = writeProof('acknowledge', { envelopes }, self, state.now());
  return call(state, descriptor, 'relay', 'acknowledge', proof);
}
