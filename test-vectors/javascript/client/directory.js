// Asking directories, with every check of specs/directory.md#lookups-and-attestations.

import { takeAnswer } from '../lib/answers.js';
import { verifyAttestation } from '../lib/attestations.js';
import { hex, unhex } from '../lib/bytes.js';
import { encode } from '../lib/cbor.js';
import { readCheckpoint, verifyCheckpoint } from '../lib/checkpoints.js';
import { isMove, readEntry } from '../lib/entries.js';
import { followRun, headOf, isRecovery, principalOf } from '../lib/histories.js';
import { FORMER_HOMES, FORWARDS } from '../lib/limits.js';
import { judgeAnswer } from '../lib/log.js';
import { weighMirrored } from '../lib/recoveries.js';
import { check, codeOf, refuse } from '../lib/refusal.js';
import { call, discover } from './domains.js';

const FORMER_HOME_SECONDS = 3;

const withAuthorities = (spell) => (hearing) =>
  ({ ...hearing, homes: hearing.homes.map(({ domain, authority }) => ({ domain, authority: spell(authority) })) });

function pinOf(state, principal) {
  const { history = [], hearings = [], givenUp = [] } = state.pins[hex(principal)] ?? {};
  return { history: history.map(unhex).map(readEntry), hearings: hearings.map(withAuthorities(unhex)), givenUp };
}

function keepPin(state, { history, hearings, givenUp }) {
  const bundles = history.map(({ data }) => hex(data));
  state.pins[hex(principalOf(history))] = { history: bundles, hearings: hearings.map(withAuthorities(hex)), givenUp };
}

const pinnedHead = (state, principal) => headOf(pinOf(state, principal).history);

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

/** Asks one directory, and pins what passes. Gives the identity if it is the home, and otherwise only the principal. */
export async function ask(state, descriptor, operation, fields) {
  const seen = pinnedCheckpoint(state, descriptor);
  const known = fields.principal && pinOf(state, fields.principal);
  const head = known?.hearings.length === 0 ? headOf(known.history)?.name : undefined; // a stamp may have come since
  const body = encode({ ...fields, head, seen: seen && [seen.size] });
  const answer = await call(state, descriptor, 'directory', operation, body);

  const { checkpoint, principal } = judgeAnswer(answer, descriptor, seen, state.now());
  state.checkpoints[descriptor.domain] = hex(checkpoint.data);

  const attestation = verifyAttestation(answer.attestation, descriptor);
  check(!fields.principal || fields.principal.equals(principal), 'attestation_mismatch');
  check(!fields.name || fields.name === attestation.name, 'attestation_mismatch');
  const taken = takeAnswer(pinOf(state, principal), answer.entries, attestation, descriptor, state.now());
  if (taken.isVoid) console.error(`${descriptor.domain} shows a void recovery of ${hex(principal)}.`);
  keepPin(state, taken.pin);
  return taken.identity ?? { principal };
}

const askOne = async (state, domain, query) => ask(state, await discover(state, domain), 'lookup', query);

async function askWitness(state, witness, domain, principal) {
  const body = encode({ domain, principal });
  const { entries } = await call(state, await discover(state, witness), 'witness', 'recoveries', body);
  const pin = pinOf(state, principal);
  keepPin(state, weighMirrored(pin, followRun(pin.history, entries, state.now()), witness, state.now()));
}

function formerHomes(history) {
  const recovery = history.findLastIndex(isRecovery);
  const moves = history.filter((entry, position) => position > recovery && isMove(entry, history[position - 1]));
  const left = new Set(moves.map(({ position }) => history[position - 1].home.domain));
  left.delete(headOf(history).home.domain);
  return [...left].slice(0, FORMER_HOMES);
}

/** Asks former homes and arbiters, who may know of a recovery. One that fails or is slow is passed over. */
async function askAround(state, principal) {
  const { history, hearings } = pinOf(state, principal);
  const arbiters = hearings.flatMap((hearing) => hearing.homes.map(({ domain }) => domain));
  const homes = new Set([...formerHomes(history), ...arbiters]);
  const asking = [
    ...[...homes].map((domain) => askOne(state, domain, { principal })),
    ...hearings.flatMap(({ position, witnesses }) =>
      witnesses.map((witness) => askWitness(state, witness, history[position - 1].home.domain, principal))),
  ];
  const passOver = (error) => console.error(`A former home or a witness gave no answer (${codeOf(error)}).`);
  const patience = new Promise((resolve) => setTimeout(resolve, FORMER_HOME_SECONDS * 1000).unref());
  await Promise.race([Promise.all(asking.map((each) => each.catch(passOver))), patience]);
}

/** Whether asking around leaves the pinned head as it was. */
async function stands(state, principal) {
  const { name } = pinnedHead(state, principal);
  await askAround(state, principal);
  return pinnedHead(state, principal).name.equals(name);
}

/** Gives a principal's identity, on a fresh attestation. `home` is where to start if nothing is pinned. */
export async function lookUpPrincipal(state, principal, home) {
  for (let lookups = 0; lookups < FORWARDS; lookups++) {
    const pinned = pinnedHead(state, principal)?.home?.domain;
    try {
      const identity = await askOne(state, pinned ?? home, { principal });
      if (identity.history && (await stands(state, principal))) return identity;
    } catch (error) {
      if (!pinned || (await stands(state, principal))) throw error;
    }
  }
  return refuse('moved');
}

/** Gives the identity of whoever holds an address now, wherever they live. */
export async function lookUpHolder(state, address) {
  const [name, domain] = address.split('@');
  const { principal, ...identity } = await askOne(state, domain, { name });
  const isFinal = identity.history && (await stands(state, principal));
  return isFinal ? { principal, ...identity } : lookUpPrincipal(state, principal, domain);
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
