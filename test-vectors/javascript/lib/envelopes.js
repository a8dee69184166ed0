// Sealing and opening: specs/envelopes.md. Opening is in three steps: an installation's, a relay's and a node's.

import { randomBytes } from 'node:crypto';
import { checkFresh } from './attestations.js';
import { ENCLOSED_BOOKMARKS } from './bookmarks.js';
import { sha256 } from './bytes.js';
import { decode, encode } from './cbor.js';
import { keyOf } from './entries.js';
import { hasEntry, headOf, keysEverListed, principalOf, verifyByPrincipal } from './histories.js';
import { kidOf } from './keys.js';
import { CLOCK_SKEW, ENCLOSED_CHECKPOINT_BYTES, ENVELOPE_BYTES, ENVELOPE_LIFETIME, VERSION } from './limits.js';
import { check } from './refusal.js';
import { bytes, bytesUpTo, domain, hash, list, map, oneOf, optional, random, read, time } from './schema.js';
import { parseSigned, sign } from './signatures.js';
import * as xwing from './xwing.js';

const ENVELOPE = map({ header: bytes, ciphertext: bytes });
const HEADER = map({
  version: oneOf(VERSION),
  id: random,
  sender: hash,
  sender_home: domain,
  sender_head: hash,
  recipient: hash,
  recipient_home: domain,
  recipient_key: hash,
  created: time,
  expires: time,
});
const CONTENTS = map({
  units: list(bytes, 1, 256),
  checkpoints: optional(list(bytesUpTo(ENCLOSED_CHECKPOINT_BYTES), 0, 2)),
  bookmarks: optional(ENCLOSED_BOOKMARKS),
});
const LENGTH_BYTES = 4;

const infoOf = (encodedHeader) => Buffer.concat([Buffer.from('tidings/1 envelope\0'), sha256(encodedHeader)]);
const floorLog2 = (number) => 31 - Math.clz32(number);

function padmeSize(unpadded) {
  const n = Math.max(1_024, unpadded);
  const e = floorLog2(n);
  const step = 2 ** (e - floorLog2(e) - 1);
  return Math.ceil(n / step) * step;
}

function pad(contents) {
  const plaintext = Buffer.alloc(padmeSize(LENGTH_BYTES + contents.length));
  plaintext.writeUInt32BE(contents.length);
  contents.copy(plaintext, LENGTH_BYTES);
  return plaintext;
}

function unpad(plaintext) {
  check(plaintext.length >= LENGTH_BYTES, 'envelope_padding');
  const contents = plaintext.subarray(LENGTH_BYTES, LENGTH_BYTES + plaintext.readUInt32BE());
  check(pad(contents).equals(plaintext), 'envelope_padding');
  return contents;
}

/** Seals encoded units for an identity. `sender` is `{principal, home, head, signing}`; `signing` is a private key. */
export async function sealEnvelope({ sender, recipient, payloads, checkpoints, now }) {
  const head = headOf(recipient.history);
  checkFresh(recipient.attestation, recipient.history, now);
  check(!recipient.suspended, 'name_suspended');
  check(head.versions.includes(VERSION), 'version_unsupported');
  const key = keyOf(head, 'encryption');
  const header = encode({
    version: VERSION,
    id: randomBytes(16),
    sender: sender.principal,
    sender_home: sender.home,
    sender_head: sender.head,
    recipient: recipient.principal,
    recipient_home: recipient.home,
    recipient_key: kidOf(key),
    created: now,
    expires: now + ENVELOPE_LIFETIME,
  });
  const units = payloads.map((payload) => sign('unit', payload, sender.signing));
  const ciphertext = await xwing.seal(key.key, infoOf(header), pad(encode({ units, checkpoints })));
  return readEnvelope(sign('envelope', encode({ header, ciphertext }), sender.signing));
}

/** Checks 1 to 3. */
export function readEnvelope(data) {
  check(data.length <= ENVELOPE_BYTES, 'envelope_too_large'); // 1
  const signed = parseSigned('envelope', data);
  const { header: encodedHeader, ciphertext } = read(ENVELOPE, signed.payload);
  const fields = decode(encodedHeader); // 2
  const version = fields instanceof Map ? fields.get('version') : undefined;
  check(!Number.isInteger(version) || version === VERSION, 'version_unsupported');
  const header = read(HEADER, encodedHeader);
  const lifetime = header.expires - header.created;
  check(lifetime > 0 && lifetime <= ENVELOPE_LIFETIME, 'envelope_lifetime'); // 3
  return { name: signed.name, signed, header, encodedHeader, ciphertext, data };
}

/** Check 4. */
export function checkTimes(envelope, now) {
  check(envelope.header.created <= now + CLOCK_SKEW, 'clock_skew');
  check(now < envelope.header.expires, 'envelope_expired');
  return envelope;
}

/** Checks 4 to 6. `identify` gives the sender's identity, on a fresh attestation; so does this. */
export async function authenticateEnvelope({ signed, header }, identify, now) {
  checkTimes({ header }, now);
  const sender = await identify(header); // 5
  check(principalOf(sender.history).equals(header.sender), 'attestation_mismatch');
  checkFresh(sender.attestation, sender.history, now);
  check(!sender.suspended, 'name_suspended');
  const keyIsKnown = keysEverListed(sender.history).some((key) => kidOf(key).equals(signed.kid)); // 6
  check(keyIsKnown || hasEntry(sender.history, header.sender_head), 'head_unknown');
  verifyByPrincipal(signed, sender.history, 'signing');
  return sender;
}

/** Checks 7 to 9. `secrets` are the recipient's private encryption keys. Gives the contents. */
export async function openEnvelope({ header, encodedHeader, ciphertext }, recipient, secrets) {
  check(header.recipient.equals(recipient), 'envelope_misaddressed'); // 7
  const secret = secrets.find(({ key }) => kidOf(key).equals(header.recipient_key)); // 8
  check(secret, 'envelope_unopenable');
  const plaintext = await xwing.open(secret.seed, infoOf(encodedHeader), ciphertext);
  return read(CONTENTS, unpad(plaintext)); // 9
}
