// Checkpoints, as C2SP signed notes: specs/transparency.md#checkpoints.

import { isUtf8 } from 'node:buffer';
import { sha256, unbase64 } from './bytes.js';
import { isGoodAt } from './descriptors.js';
import * as ed25519 from './ed25519.js';
import { CHECKPOINT_BYTES } from './limits.js';
import { check, refusingAs } from './refusal.js';
import { domain, hash } from './schema.js';

const NUMBER = '(0|[1-9][0-9]{0,14})';
const TEXT = new RegExp(`^(([^/\n]+)/tidings/${NUMBER})\n${NUMBER}\n([^\n]+)\ntime ${NUMBER}\n(?=\n)`);
const SIGNATURE_LINE = /^— ([^\p{White_Space}+\0-\x1f]+) (\S+)$/u;
const ED25519_TYPE = 0x01;

const noteKeyId = (origin, { key }) => sha256(Buffer.from(`${origin}\n`), Buffer.of(ED25519_TYPE), key).subarray(0, 4);

/** Reads a checkpoint, without verifying it. */
export function readCheckpoint(data) {
  check(data.length <= CHECKPOINT_BYTES, 'object_too_large');
  const note = data.toString();
  const [text, origin, originDomain, generation, size, root, signedAt] = TEXT.exec(note) ?? [];
  check(isUtf8(data) && text && note.endsWith('\n'), 'checkpoint_invalid');
  return refusingAs('checkpoint_invalid', () => ({
    origin,
    domain: domain(originDomain),
    generation: Number(generation),
    size: Number(size),
    root: hash(unbase64(root)),
    time: Number(signedAt),
    text: Buffer.from(text),
    signatures: note.slice(text.length + 1, -1).split('\n').map(readSignatureLine),
    data,
  }));
}

function readSignatureLine(line) {
  const [, name, encoded = ''] = SIGNATURE_LINE.exec(line) ?? [];
  const bytes = unbase64(encoded);
  check(bytes?.length > 4, 'checkpoint_invalid');
  return { name, id: bytes.subarray(0, 4), signature: bytes.subarray(4) };
}

export const judgeCheckpoint = (data, descriptor) => verifyCheckpoint(readCheckpoint(data), descriptor);

export function verifyCheckpoint(checkpoint, descriptor) {
  const keys = (checkpoint.domain === descriptor.domain ? descriptor.keys : [])
    .filter((listed) => listed.key.purpose === 'attestation' && isGoodAt(listed, checkpoint.time))
    .map(({ key }) => ({ key: key.key, id: noteKeyId(checkpoint.origin, key) }));
  const signerOf = (line) => line.name === checkpoint.origin && keys.find(({ id }) => id.equals(line.id));
  const line = checkpoint.signatures.find(signerOf);
  check(line, 'key_unknown'); // 1
  check(ed25519.verifies(signerOf(line).key, checkpoint.text, line.signature), 'signature_invalid'); // 2
  return checkpoint;
}
