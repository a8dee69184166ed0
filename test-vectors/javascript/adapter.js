// The adapter of specs/conformance.md: one JSON request a line in, one JSON answer a line out.

import { randomBytes } from 'node:crypto';
import { createInterface } from 'node:readline';
import { parseAddress } from './lib/addresses.js';
import { checkFresh, judgeAttestation, takenFromPointer, verifyAttestation } from './lib/attestations.js';
import { hex, sha256, unhex } from './lib/bytes.js';
import { countItems, decode, encode } from './lib/cbor.js';
import { judgeCheckpoint } from './lib/checkpoints.js';
import { judgeDescriptor } from './lib/descriptors.js';
import { authenticateEnvelope, openEnvelope, readEnvelope, sealEnvelope } from './lib/envelopes.js';
import { headOf, judgeHistory, principalOf, readHistory } from './lib/histories.js';
import { parseInvite } from './lib/invites.js';
import { KEY, secretKey } from './lib/keys.js';
import { ATTACHMENT } from './lib/kinds.js';
import { ATTESTED, checkGrowth, checkIncluded, INCLUSION, judgeAnswer, PREFIX } from './lib/log.js';
import { judgeMisconduct } from './lib/misconduct.js';
import { judgeProof } from './lib/proofs.js';
import { judgeReceipt } from './lib/receipts.js';
import { attachmentId, causeOf, checkChunk } from './lib/records.js';
import { codeOf } from './lib/refusal.js';
import { read } from './lib/schema.js';
import { cidOf, parseSigned, verify } from './lib/signatures.js';
import { judgeUnit } from './lib/units.js';

const descriptorOf = ({ descriptor, domain }) => judgeDescriptor(unhex(descriptor), domain);
const partOf = (type, data) => type(decode(unhex(data)));
const historyOf = (bundles) => readHistory(bundles.map(unhex));

function partsOf(identity) {
  const descriptor = descriptorOf(identity);
  const history = historyOf(identity.history);
  return { descriptor, history, attestation: verifyAttestation(unhex(identity.attestation), descriptor) };
}

function identityOf(identity, now) {
  const { descriptor, history, attestation } = partsOf(identity);
  return judgeAttestation(attestation, descriptor, history, identity.judged ?? now);
}

const OPERATIONS = {
  cbor: ({ data }) => ({ items: countItems(decode(unhex(data))) }),

  signature({ data, kind, key }) {
    const signer = read(KEY, encode({ purpose: key.purpose, key: unhex(key.key) }));
    const signed = parseSigned(kind, unhex(data));
    verify(signed, signer);
    return { name: signed.name, cid: cidOf(signed.name), kid: signed.kid };
  },

  address: ({ text }) => ({ address: parseAddress(text) }),

  invite: ({ text }) => parseInvite(text),

  descriptor({ data, domain, fingerprint, pinned }) {
    const { serial, lineage } = judgeDescriptor(unhex(data), domain, {
      fingerprint: fingerprint && unhex(fingerprint),
      pinned: pinned && descriptorOf({ descriptor: pinned, domain }),
    });
    return { serial, lineage };
  },

  history({ now, offered, pinned, limit }) {
    const history = judgeHistory(pinned.length > 0 ? historyOf(pinned) : [], offered.map(unhex), now, limit);
    return { principal: principalOf(history), head: headOf(history).name, position: headOf(history).position };
  },

  attestation({ now, identity }) {
    const { principal, relay, suspended, address } = identityOf(identity, now);
    return { principal, relay, suspended, address };
  },

  pointer({ now, identity }) {
    const { history, attestation } = partsOf(identity);
    checkFresh(attestation, history, now);
    return { head: headOf(takenFromPointer(history)).name };
  },

  checkpoint(input) {
    const { generation, size, root, time } = judgeCheckpoint(unhex(input.data), descriptorOf(input));
    return { generation, size, root, time };
  },

  inclusion({ leaf, size, root, proof }) {
    const inclusion = partOf(INCLUSION, proof);
    checkIncluded(unhex(leaf), inclusion, { size, root: unhex(root) });
    return { index: inclusion.index };
  },

  growth(input) {
    const descriptor = descriptorOf(input);
    const [seen, shown] = [input.seen, input.shown].map((data) => judgeCheckpoint(unhex(data), descriptor));
    checkGrowth(seen, shown, input.prefixes.map((data) => partOf(PREFIX, data)));
    return { size: shown.size };
  },

  answer(input) {
    const descriptor = descriptorOf(input);
    const { checkpoint, principal } = judgeAnswer(read(ATTESTED, unhex(input.data)), descriptor, undefined, input.now);
    return { size: checkpoint.size, principal };
  },

  misconduct: ({ data }) => judgeMisconduct(unhex(data)),

  async seal({ now, recipient }) {
    const signing = secretKey('signing', randomBytes(32));
    const sender = { principal: randomBytes(32), home: 'sender.example', head: randomBytes(32), signing };
    const identity = identityOf(recipient, now);
    const { header } = await sealEnvelope({ sender, recipient: identity, payloads: [encode({})], now });
    return { recipient_key: header.recipient_key };
  },

  async envelope({ now, data, sender, recipient, seed }) {
    const identity = identityOf(sender, now);
    const envelope = readEnvelope(unhex(data));
    await authenticateEnvelope(envelope, () => identity, now);
    const { units } = await openEnvelope(envelope, unhex(recipient), [secretKey('encryption', unhex(seed))]);
    return { name: envelope.name, units: units.map((unit) => sha256(unit)) };
  },

  unit({ data, history, receiver, addresses }) {
    const { name, kind, id } = judgeUnit(unhex(data), historyOf(history), unhex(receiver), addresses);
    return { name, kind, id };
  },

  chunk(input) {
    const attachment = partOf(ATTACHMENT, input.attachment);
    checkChunk(attachment, input.index, unhex(input.data));
    return { id: attachmentId(unhex(input.author), attachment) };
  },

  cause: ({ version, what, basis }) => ({ cause: causeOf(unhex(version), what, basis && unhex(basis)) }),

  receipt(input) {
    const { state, time } = judgeReceipt(unhex(input.data), descriptorOf(input), unhex(input.envelope));
    return { state, time };
  },

  proof({ now, data, operation, relay, prover }) {
    const { principal, nonce } = judgeProof(unhex(data), operation, relay, identityOf(prover, now), now);
    return { principal, nonce };
  },
};

/** For JSON.stringify: bytes as hex, and an absent value as null. */
function spelling(field, value) {
  return Buffer.isBuffer(this[field]) ? hex(this[field]) : (value ?? null);
}

async function answer({ id, operation, input }) {
  try {
    return { id, result: await OPERATIONS[operation](input) };
  } catch (error) {
    return { id, error: codeOf(error) };
  }
}

for await (const line of createInterface({ input: process.stdin, crlfDelay: Infinity })) {
  console.log(JSON.stringify(await answer(JSON.parse(line)), spelling));
}
