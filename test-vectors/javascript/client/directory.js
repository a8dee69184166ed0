// Asking directories, with every check of specs/directory.md#lookups-and-attestations.

import { checkFresh, judgeAttestation, takenFromPointer, verifyAttestation } from '../lib/attestations.js';
import { hex, unhex } from '../lib/bytes.js';
import { encode } from '../lib/cbor.js';
import { readCheckpoint, verifyCheckpoint } from '../lib/checkpoints.js';
import { isMove, readEntry } from '../lib/entries.js';
import { checkContainsPin, compare, followRun, headOf, isRecovery, principalOf } from '../lib/histories.js';
import { FORWARDS } from '../lib/limits.js';
import { judgeAnswer } from '../lib/log.js';
import { check, codeOf, refuse } from '../lib/refusal.js';
import { call, discover } from './domains.js';

const FORMER_HOMES = 4;
const FORMER_HOME_SECONDS = 3;

const pinnedHistory = (state, principal) => (state.histories[hex(principal)] ?? []).map(unhex).map(readEntry);

function pinHistory(state, history) {
  state.histories[hex(principalOf(history))] = history.map(({ data }) => hex(data));
}

/** The pinned checkpoint, unless a new generation or a revoked key has ended it: specs/transparency.md#generations. */
function pinnedCheckpoint(state, descriptor) {
  const pinned = state.checkpoints[descriptor.domain];
  if (!pinned) return undefined;
  const checkpoint = readCheckpoint(unhex(pinned));
  const keys = descriptor.keys.map((listed) => ({ ...listed, not_before: 0, not_after: undefined }));
  try {
    check(checkpoint.generation === descriptor.generation, 'log_generation');
    return verifyCheckpoint(checkpoint, { ...descriptor, keys });
  } catch (error) {
    console.error(`The log of ${descriptor.domain} can no longer be compared with its past (${codeOf(error)}).`);
    delete state.checkpoints[descriptor.domain];
    return undefined;
  }
}

/** Asks one directory, and checks its answer against the log. Gives the history that it offers, and the pinned one. */
export async function ask(state, descriptor, operation, fields, expected) {
  const seen = pinnedCheckpoint(state, descriptor);
  const head = expected && headOf(pinnedHistory(state, expected))?.name;
  const body = encode({ ...fields, head, seen: seen && [seen.size] });
  const answer = await call(state, descriptor, 'directory', operation, body);

  const { checkpoint, principal } = judgeAnswer(answer, descriptor, seen, state.now());
  state.checkpoints[descriptor.domain] = hex(checkpoint.data);

  const pinned = pinnedHistory(state, principal);
  const offered = followRun(pinned, answer.entries, state.now());
  const attestation = verifyAttestation(answer.attestation, descriptor);
  check(!fields.principal || fields.principal.equals(principal), 'attestation_mismatch');
  check(!fields.name || fields.name === attestation.name, 'attestation_mismatch');
  checkFresh(attestation, offered, state.now());
  return { descriptor, attestation, pinned, offered };
}

/** Takes an answer from the principal's home, and gives the identity. */
export function takeFromHome(state, { descriptor, attestation, pinned, offered }) {
  checkContainsPin(pinned, offered);
  const identity = judgeAttestation(attestation, descriptor, offered, state.now());
  pinHistory(state, offered);
  return identity;
}

/** Takes an answer from a former home, and gives the history that is pinned afterwards. */
function takeFromPointer(state, { pinned, offered }) {
  const relation = compare(offered, pinned);
  check(relation !== 'fork', 'history_fork');
  if (relation === 'shorter' || relation === 'overridden') return pinned;
  const taken = takenFromPointer(offered);
  if (compare(taken, pinned) === 'shorter') return pinned;
  pinHistory(state, taken);
  return taken;
}

/** Asks one domain. Gives the identity if it is the principal's home, and otherwise only the principal. */
async function askOne(state, domain, query) {
  const answer = await ask(state, await discover(state, domain), 'lookup', query, query.principal);
  const behind = ['shorter', 'overridden'].includes(compare(answer.offered, answer.pinned));
  const home = headOf(behind ? answer.pinned : answer.offered).home?.domain ?? domain;
  return home === domain ? takeFromHome(state, answer) : { principal: principalOf(takeFromPointer(state, answer)) };
}

function formerHomes(history) {
  const recovery = history.findLastIndex(isRecovery);
  const moves = history.filter((entry, position) => position > recovery && isMove(entry, history[position - 1]));
  const left = new Set(moves.map(({ position }) => history[position - 1].home.domain));
  left.delete(headOf(history).home.domain);
  return [...left].slice(0, FORMER_HOMES);
}

/** A former home may know of a recovery that a thief's home withholds. One that fails or is slow is passed over. */
async function askFormerHomes(state, history) {
  const principal = principalOf(history);
  const answers = [];
  const asking = formerHomes(history).map(async (domain) => {
    try {
      answers.push(await ask(state, await discover(state, domain), 'lookup', { principal }, principal));
    } catch (error) {
      console.error(`The former home ${domain} gave no answer (${codeOf(error)}).`);
    }
  });
  const patience = new Promise((resolve) => setTimeout(resolve, FORMER_HOME_SECONDS * 1000).unref());
  await Promise.race([Promise.all(asking), patience]);
  for (const { offered } of answers) takeFromPointer(state, { pinned: pinnedHistory(state, principal), offered });
}

/** Gives a principal's identity, on a fresh attestation. `home` is where to start if nothing is pinned. */
export async function lookUpPrincipal(state, principal, home) {
  for (let lookups = 0; lookups < FORWARDS; lookups++) {
    const domain = headOf(pinnedHistory(state, principal))?.home?.domain ?? home;
    const identity = await askOne(state, domain, { principal });
    if (await stands(state, identity)) return identity;
  }
  return refuse('moved');
}

/** Gives the identity of whoever holds an address now, wherever they live. */
export async function lookUpHolder(state, address) {
  const [name, domain] = address.split('@');
  const identity = await askOne(state, domain, { name });
  return (await stands(state, identity)) ? identity : lookUpPrincipal(state, identity.principal, domain);
}

/** Whether an answer came from the principal's home, and no former home shows more. */
async function stands(state, { principal, history }) {
  if (!history) return false;
  await askFormerHomes(state, history);
  return headOf(pinnedHistory(state, principal)).name.equals(headOf(history).name);
}

/** Gives the identity of the principal that held an address at first use: specs/directory.md#names. */
export async function lookUpAddress(state, address) {
  const [, domain] = address.split('@');
  const holder = state.holders[address] && unhex(state.holders[address]);
  const identity = await (holder ? lookUpPrincipal(state, holder, domain) : lookUpHolder(state, address));
  check(identity.address && (identity.home !== domain || identity.address === address), 'name_unknown');
  state.holders[address] = hex(identity.principal);
  return identity;
}
