// Asking directories, with every check of specs/directory.md#lookups-and-attestations.

import { takeAnswer } from '../lib/answers.js';
import { verifyAttestation } from '../lib/attestations.js';
import { hex, unhex } from '../lib/bytes.js';
import { encode } from '../lib/cbor.js';
import { readCheckpoint, verifyCheckpoint } from '../lib/checkpoints.js';
import { readEntry } from '../lib/entries.js';
import { followRun, headOf, isRecovery, principalOf } from '../lib/histories.js';
import { FORMER_HOMES, FORWARDS } from '../lib/limits.js';
import { judgeAnswer } from '../lib/log.js';
import { weighMirrored } from '../lib/recoveries.js';
import { check, codeOf, refuse } from '../lib/refusal.js';
import { call, discover, discoverWith } from './domains.js';

const FORMER_HOME_SECONDS = 3;
const MOST_ASKED = 32;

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

/** Encodes a request about a principal, with what is pinned of it and of the domain's log. */
function bodyOf(state, domain, fields) {
  const seen = state.checkpoints[domain] && readCheckpoint(unhex(state.checkpoints[domain]));
  const known = fields.principal && pinOf(state, fields.principal);
  const head = known && headOf(known.history.slice(0, known.hearings[0]?.position))?.name;
  return encode({ ...fields, head, seen: seen && [seen.size] });
}

/** Asks one directory, and pins what passes. Gives the identity if it is the home, and otherwise only the principal. */
export async function ask(state, descriptor, operation, fields) {
  const [seen, body] = [pinnedCheckpoint(state, descriptor), bodyOf(state, descriptor.domain, fields)];
  return take(state, descriptor, fields, seen, await call(state, descriptor, 'directory', operation, body));
}

function take(state, descriptor, fields, seen, answer) {
  const { checkpoint, principal } = judgeAnswer(answer, descriptor, seen, state.now());
  state.checkpoints[descriptor.domain] = hex(checkpoint.data);

  const attestation = verifyAttestation(answer.attestation, descriptor);
  check(!fields.principal || fields.principal.equals(principal), 'attestation_mismatch');
  const taken = takeAnswer(pinOf(state, principal), answer.entries, attestation, descriptor, state.now());
  if (taken.isVoid) console.error(`${descriptor.domain} shows a void recovery of ${hex(principal)}.`);
  keepPin(state, taken.pin);
  check(!fields.name || fields.name === attestation.name, 'attestation_mismatch');
  return taken.identity ?? { principal };
}

/** Discovers a domain and looks a principal up there, in one request if its directory introduces itself. */
async function askOne(state, domain, query) {
  const before = state.checkpoints[domain];
  const { descriptor, answer } = await discoverWith(state, domain, bodyOf(state, domain, query));
  // An answer proves growth only from the checkpoint that was pinned when it was asked for.
  if (!answer || state.checkpoints[domain] !== before) return ask(state, descriptor, 'lookup', query);
  return take(state, descriptor, query, pinnedCheckpoint(state, descriptor), answer);
}

async function askWitness(state, witness, domain, principal) {
  const body = encode({ domain, principal });
  const { entries } = await call(state, await discover(state, witness), 'witness', 'recoveries', body);
  const pin = pinOf(state, principal);
  keepPin(state, weighMirrored(pin, followRun(pin.history, entries, state.now()), witness, state.now()));
}

function formerHomes(history) {
  const since = history.slice(Math.max(0, history.findLastIndex(isRecovery)));
  const left = new Set(since.flatMap(({ home }) => home?.domain ?? []));
  left.delete(headOf(history).home?.domain);
  return [...left].slice(0, FORMER_HOMES);
}

/** Whom to ask about a pin, each under a label: its former homes, and the arbiters that have not been heard. */
function questions(state, principal) {
  const { history, hearings } = pinOf(state, principal);
  const homes = [...formerHomes(history), ...hearings.flatMap((hearing) => hearing.homes.map(({ domain }) => domain))];
  const ofWitnesses = hearings.flatMap(({ position, witnesses }) => {
    const home = history[position - 1].home?.domain;
    return witnesses.map((witness) => [`${witness} on ${home}`, () => askWitness(state, witness, home, principal)]);
  });
  return new Map([...homes.map((domain) => [domain, () => askOne(state, domain, { principal })]), ...ofWitnesses]);
}

/** Asks those, and then any whom their answers add. One that fails or is slow is passed over. */
async function askAround(state, principal) {
  const asked = new Set();
  const passOver = (error) => console.error(`A former home or a witness gave no answer (${codeOf(error)}).`);
  for (;;) {
    const round = [...questions(state, principal)].filter(([label]) => !asked.has(label));
    if (round.length === 0 || asked.size >= MOST_ASKED) return;
    for (const [label] of round) asked.add(label);
    const patience = new Promise((resolve) => setTimeout(resolve, FORMER_HOME_SECONDS * 1000).unref());
    await Promise.race([Promise.all(round.map(([, asking]) => asking().catch(passOver))), patience]);
  }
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
