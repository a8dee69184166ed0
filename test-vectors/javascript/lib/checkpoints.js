// Checkpoints, as C2SP signed notes: specs/transparency.md#checkpoints.

import { unbase64 } from './bytes.js';
import { isGoodAt } from './descriptors.js';
import * as ed25519 from './ed25519.js';
import { ED25519, names, readNote, verifierKey } from './notes.js';
import { check, refusingAs } from './refusal.js';
import { domain, hash } from './schema.js';

const NUMBER = '(0|[1-9][0-9]{0,14})';
const TEXT = new RegExp(`^(([^/\n]+)/tidings/${NUMBER})\n${NUMBER}\n([^\n]+)\ntime ${NUMBER}\n$`);

/** Reads a checkpoint, without verifying it. */
export function readCheckpoint(data) {
  const { text, signatures } = readNote(data);
  const [, origin, originDomain, generation, size, root, signedAt] = TEXT.exec(text) ?? [];
  check(origin, 'checkpoint_invalid');
  return refusingAs('checkpoint_invalid', () => ({
    origin,
    domain: domain(originDomain),
    generation: Number(generation),
    size: Number(size),
    root: hash(unbase64(root)),
    time: Number(signedAt),
    text: Buffer.from(text),
    signatures,
    data,
  }));
}

/** The keys with which a domain may sign its log at a time. */
export function logKeys(descriptor, origin, time) {
  const good = descriptor.keys.filter((listed) => listed.key.purpose === 'attestation' && isGoodAt(listed, time));
  return good.map(({ key }) => verifierKey(origin, ED25519, key.key));
}

export const judgeCheckpoint = (data, descriptor) => verifyCheckpoint(readCheckpoint(data), descriptor);

export function verifyCheckpoint(checkpoint, descriptor) {
  const keys = checkpoint.domain === descriptor.domain ? logKeys(descriptor, checkpoint.origin, checkpoint.time) : [];
  const signerOf = (line) => keys.find((key) => names(line, key));
  const line = checkpoint.signatures.find(signerOf);
  check(line, 'key_unknown'); // 1
  check(ed25519.verifies(signerOf(line).key, checkpoint.text, line.signature), 'signature_invalid'); // 2
  return checkpoint;
}
