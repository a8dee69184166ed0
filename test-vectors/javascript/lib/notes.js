// C2SP's signed notes and verifier keys: specs/witnesses.md.

import { isUtf8 } from 'node:buffer';
import { hex, sha256, unbase64 } from './bytes.js';
import { CHECKPOINT_BYTES } from './limits.js';
import { check } from './refusal.js';

export const [ED25519, COSIGNATURE] = [0x01, 0x04];

const NAME = '([^\\p{White_Space}+\\0-\\x1f]+)';
const SIGNATURE_LINE = new RegExp(`^— ${NAME} (\\S+)$`, 'u');
const VKEY = new RegExp(`^${NAME}\\+([0-9a-fA-F]{8})\\+(\\S+)$`, 'u');

/** Gives the text, with its last line feed, and the signature lines. Nothing is verified. */
export function readNote(data) {
  check(data.length <= CHECKPOINT_BYTES, 'object_too_large');
  const note = data.toString();
  const blank = note.lastIndexOf('\n\n');
  check(isUtf8(data) && blank !== -1 && note.endsWith('\n') && !/[\0-\t\v-\x1f]/.test(note), 'checkpoint_invalid');
  return { text: note.slice(0, blank + 1), signatures: note.slice(blank + 2, -1).split('\n').map(readSignatureLine) };
}

function readSignatureLine(line) {
  const [, name, encoded = ''] = SIGNATURE_LINE.exec(line) ?? [];
  const bytes = unbase64(encoded);
  check(bytes?.length > 4, 'checkpoint_invalid');
  return { name, id: bytes.subarray(0, 4), signature: bytes.subarray(4) };
}

export const writeSignatureLine = ({ name, id }, signature) =>
  `— ${name} ${Buffer.concat([id, signature]).toString('base64')}\n`;

export const verifierKey = (name, type, key) =>
  ({ name, type, key, id: sha256(Buffer.from(`${name}\n`), Buffer.of(type), key).subarray(0, 4) });

export function parseVerifierKey(text) {
  const [, name, id, encoded = ''] = VKEY.exec(text) ?? [];
  const material = unbase64(encoded);
  check(material?.length === 33 && [ED25519, COSIGNATURE].includes(material[0]), 'key_invalid');
  const key = verifierKey(name, material[0], material.subarray(1));
  check(hex(key.id) === id.toLowerCase(), 'key_invalid');
  return key;
}

export const names = (line, key) => line.name === key.name && line.id.equals(key.id);
