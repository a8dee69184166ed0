// Cosignatures, a witness's checks and a reader's quorum: specs/witnesses.md.

import { hex, sha256, unbase64 } from './bytes.js';
import { logKeys, readCheckpoint } from './checkpoints.js';
import * as ed25519 from './ed25519.js';
import { CLOCK_SKEW } from './limits.js';
import { isPrefix } from './merkle.js';
import { COSIGNATURE, names, readNote, verifierKey, writeSignatureLine } from './notes.js';
import { check, codeOf } from './refusal.js';

const NUMBER = '(0|[1-9][0-9]{0,18})';
const TREE = new RegExp(`^([^\n]+)\n${NUMBER}\n([^\n]+)\n([^\n]+\n)*$`);
const OLD = new RegExp(`^old ${NUMBER}$`);
const TOO_LARGE = 2n ** 63n;
const EMPTY = { size: 0, root: sha256() };

const cosigned = (text, time) => Buffer.from(`cosignature/v1\ntime ${time}\n${text}`);

function hashOf(text = '') {
  const hash = unbase64(text);
  check(hash?.length === 32, 'checkpoint_invalid');
  return hash;
}

function treeOf({ text }) {
  const [, origin, size, root] = TREE.exec(text) ?? [];
  check(origin && BigInt(size) < TOO_LARGE, 'checkpoint_invalid');
  return { origin, size: Number(size), root: hashOf(root) };
}

function grewFrom(old, path, tree) {
  if (old.size > 0) return isPrefix({ ...old, path }, tree);
  return path.length === 0 && old.root.equals(EMPTY.root) && (tree.size > 0 || tree.root.equals(EMPTY.root));
}

/** Gives the time of a witness's cosignature on a note. */
export function judgeCosignature(note, key) {
  const { signature } = note.signatures.find((line) => names(line, key)) ?? {};
  check(signature, 'key_unknown'); // 1
  const time = signature.length >= 8 ? signature.readBigUInt64BE() : 0n;
  check(time > 0n && time < TOO_LARGE, 'signature_invalid'); // 2
  check(ed25519.verifies(key.key, cosigned(note.text, time), signature.subarray(8)), 'signature_invalid');
  return Number(time);
}

function readAddition(data) {
  const blank = data.indexOf('\n\n');
  const [first, ...hashes] = data.toString('latin1', 0, Math.max(blank, 0)).split('\n');
  check(OLD.test(first) && hashes.length <= 63, 'checkpoint_invalid');
  const note = readNote(data.subarray(blank + 2));
  return { old: Number(OLD.exec(first)[1]), path: hashes.map(hashOf), note, tree: treeOf(note) };
}

/** Answers `add-checkpoint` for a log that is witnessed, as `witness`: `{name, seed}`. `latest` is its last tree. */
export function addCheckpoint(data, descriptor, latest, witness, now) {
  let request;
  try {
    request = readAddition(data); // 1
  } catch (error) {
    return codeOf(error) && { status: 400 };
  }
  const { old, path, note, tree } = request;
  const keys = logKeys(descriptor, `${descriptor.domain}/tidings/${descriptor.generation}`, now);
  const verdicts = keys.flatMap((key) =>
    note.signatures
      .filter((line) => names(line, key))
      .map(({ signature }) => ed25519.verifies(key.key, Buffer.from(note.text), signature)),
  );
  if (verdicts.length === 0 || verdicts.includes(false)) return { status: 403 }; // 3
  if (old > tree.size) return { status: 400 }; // 4
  if (old !== (latest ?? EMPTY).size) return { status: 409, body: `${(latest ?? EMPTY).size}\n` }; // 5
  if (!grewFrom(latest ?? EMPTY, path, tree)) return { status: 422 }; // 6
  const time = Buffer.alloc(8);
  time.writeBigUInt64BE(BigInt(now));
  const key = verifierKey(witness.name, COSIGNATURE, ed25519.publicKeyOf(witness.seed));
  const signature = Buffer.concat([time, ed25519.sign(witness.seed, cosigned(note.text, now))]);
  return { status: 200, body: writeSignatureLine(key, signature) };
}

/** The key with which a domain cosigns, if it has one. */
export const witnessKeyOf = ({ domain, witness_key: key }) =>
  key && { ...verifierKey(`${domain}/witness`, COSIGNATURE, key), domain };

/** Holds an `attested`, whose proofs have been checked, to a quorum: `{keys, need, maxAge}`. */
export function checkQuorum(answer, { keys, need, maxAge }, now) {
  const checkpoint = readCheckpoint(answer.checkpoint);
  const leaves = 1 + Math.max(answer.head.index, answer.name?.index ?? 0);
  const counts = (key, { note: data, path }) => {
    try {
      const note = readNote(data);
      const [tree, time] = [treeOf(note), judgeCosignature(note, key)]; // 1
      const isRecent = time >= now - maxAge && time <= now + CLOCK_SKEW; // 2
      const isThisLog = tree.origin === checkpoint.origin && grewFrom(tree, path, checkpoint); // 3
      return isRecent && isThisLog && leaves <= tree.size; // 4
    } catch (error) {
      return !codeOf(error);
    }
  };
  const others = keys.filter((key) => key.name !== `${checkpoint.domain}/witness`);
  const counted = others.filter((key) => answer.cosigned?.some((each) => counts(key, each)));
  check(new Set(counted.map(({ key }) => hex(key))).size >= need, 'log_unwitnessed');
}
