// Sending and receiving, by the five steps of specs/delivery.md.

import { parseAddress } from '../lib/addresses.js';
import { hex, sha256, unhex } from '../lib/bytes.js';
import { authenticateEnvelope, openEnvelope, readEnvelope } from '../lib/envelopes.js';
import { COLLECT_WAIT } from '../lib/limits.js';
import { check, codeOf } from '../lib/refusal.js';
import { parseSigned } from '../lib/signatures.js';
import { judgeUnit, standingAnswer, writeUnit } from '../lib/units.js';
import { lookUpAddress, lookUpPrincipal } from './directory.js';
import { discover } from './domains.js';
import { selfOf } from './principal.js';
import { acknowledge, collect, submit } from './relay.js';

const ASK_AGAIN = ['envelope_unopenable', 'key_inactive'];
const MAY_PASS = ['clock_skew', 'head_unknown', 'name_suspended'];

function joined(state) {
  check(state.self?.address, 'not_joined');
  return selfOf(state.self);
}

export async function send(state, typed, subject, body) {
  const self = joined(state);
  const address = parseAddress(typed);
  const recipient = await lookUpAddress(state, address);
  const common = { author: self.principal, audience: [{ address, principal: recipient.principal }], time: state.now() };
  const payload = writeUnit({ kind: 'message', ...common, subject, body, expect: 'none' });
  const unit = hex(sha256(payload));
  state.sent[unit] = { recipient: hex(recipient.principal) };
  state.save(); // 1
  const receipt = await submit(state, self, recipient, payload); // 2
  return { unit, state: receipt.state };
}

export async function receive(state, seconds) {
  const self = joined(state);
  await fillSpool(state, self, seconds); // 3
  for (const name of Object.keys(state.spool)) await ingest(state, self, name); // 4 and 5
  await sendAnswers(state, self);
  const { news } = state;
  state.news = { messages: [], outcomes: [] };
  return news;
}

/** Waits for the first mail or the deadline, and collects until nothing more is handed over. */
async function fillSpool(state, self, seconds) {
  const descriptor = await discover(state, self.relay);
  let deadline = state.now() + seconds;
  for (;;) {
    const wait = Math.max(0, Math.min(deadline - state.now(), COLLECT_WAIT));
    const { envelopes, empty } = await collect(state, self, descriptor, wait);
    const fresh = envelopes.some(({ envelope }) => !state.spool[hex(envelope)] && !state.dropped[hex(envelope)]);
    if (envelopes.length > 0) {
      const acknowledgements = envelopes.map((collected) => spool(state, collected));
      state.save(); // only what is on disk is acknowledged
      await acknowledge(state, self, descriptor, acknowledgements);
      deadline = 0;
    }
    if (state.now() >= deadline && (empty || !fresh)) return;
  }
}

function spool(state, { envelope, home, data }) {
  try {
    state.spool[hex(readEnvelope(data).name)] = { home, data: hex(data) };
    return { envelope };
  } catch (error) {
    state.dropped[hex(envelope)] = codeOf(error);
    return { envelope, reject: error.code };
  }
}

/** Opens one spooled envelope. It stays in the spool while its sender cannot be looked up, until it expires. */
async function ingest(state, self, name) {
  const envelope = readEnvelope(unhex(state.spool[name].data));
  let sender;
  const identify = async (header) => (sender = await lookUpPrincipal(state, header.sender, state.spool[name].home));
  try {
    await authenticateEnvelope(envelope, identify, state.now());
    const { units } = await openEnvelope(envelope, self.principal, [self.encryption]);
    const outcomes = units.flatMap((data) => admit(state, self, sender, data) ?? []);
    if (outcomes.length > 0) queueAnswer(state, self, sender, { outcomes, resend: [] });
  } catch (error) {
    const code = codeOf(error);
    const waits = sender ? MAY_PASS.includes(code) : code !== 'envelope_expired';
    console.error(`Envelope ${name} ${waits ? 'waits' : 'is dropped'} (${code}).`);
    if (waits) return;
    state.dropped[name] = code;
    const resend = [{ envelope: envelope.name, code }];
    if (ASK_AGAIN.includes(code)) queueAnswer(state, self, sender, { outcomes: [], resend });
  }
  delete state.spool[name];
  state.save();
}

/** Judges one unit and acts on it. Gives the outcome to answer with, unless the unit is one that has no answer. */
function admit(state, self, sender, data) {
  let name;
  try {
    name = parseSigned('unit', data).name;
    const unit = judgeUnit(data, sender.history, self.principal, [self.address]);
    if (['notice', 'inquiry', 'confirmation', 'disclaimer'].includes(unit.kind)) return undefined;
    if (unit.kind === 'disposition') return confirm(state, unit);
    check(unit.kind === 'message', 'unit_unsupported');
    keep(state, sender, unit, data);
    return { unit: name, admission: 'ingested' };
  } catch (error) {
    const code = codeOf(error);
    return name && { unit: name, admission: 'refused', code };
  }
}

function keep(state, sender, { id, name, subject, body }, data) {
  const kept = state.inbox[hex(id)];
  check(!kept || kept.unit === hex(name), 'unit_conflict');
  if (kept) return;
  const from = sender.address ?? null;
  state.inbox[hex(id)] = { unit: hex(name), from, signed: hex(data) };
  state.news.messages.push({ from, subject, body });
}

/** Takes answers only about what was sent to their signer. */
function confirm(state, { author, outcomes }) {
  for (const { unit, admission } of outcomes) {
    const sent = state.sent[hex(unit)];
    if (sent?.recipient !== hex(author)) continue;
    if (standingAnswer(sent.admission, admission) === sent.admission) continue;
    sent.admission = admission;
    state.news.outcomes.push({ unit: hex(unit), admission });
  }
}

function queueAnswer(state, self, { principal, home }, fields) {
  const common = { author: self.principal, audience: [{ principal }], time: state.now() };
  const payload = writeUnit({ kind: 'disposition', ...common, ...fields });
  state.answers.push({ recipient: hex(principal), home, payload: hex(payload) });
}

/** A disposition is offered by every `receive` until a relay has it. */
async function sendAnswers(state, self) {
  for (const answer of [...state.answers]) {
    try {
      const recipient = await lookUpPrincipal(state, unhex(answer.recipient), answer.home);
      await submit(state, self, recipient, unhex(answer.payload));
      state.answers = state.answers.filter((other) => other !== answer);
    } catch (error) {
      console.error(`The answer to ${answer.recipient} waits (${codeOf(error)}).`);
    }
  }
}
