// A relay's receipts: specs/relay.md#states-and-receipts.

import { verifyByDomain } from './descriptors.js';
import { check } from './refusal.js';
import { code, domain, hash, map, oneOf, optional, read, time } from './schema.js';
import { parseSigned } from './signatures.js';

const RECEIPT = map({
  relay: domain,
  envelope: hash,
  sender: hash,
  recipient: hash,
  state: oneOf('queued', 'collected', 'acknowledged', 'rejected', 'expired'),
  time,
  code: optional(code),
});

/** Reads a receipt, without judging it. */
export const readReceipt = (data) => read(RECEIPT, parseSigned('receipt', data).payload);

/** `descriptor` is that of the relay's domain, and `envelope` is a name. */
export function judgeReceipt(data, descriptor, envelope) {
  const signed = parseSigned('receipt', data);
  const receipt = read(RECEIPT, signed.payload);
  verifyByDomain(signed, descriptor, receipt.time); // 1
  check(receipt.envelope.equals(envelope) && receipt.relay === descriptor.domain, 'receipt_mismatch'); // 2
  return receipt;
}
