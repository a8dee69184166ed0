// What a relay does with requests: specs/relay.md. It keeps all in memory, never waits, and has no quotas.

import { readRequest } from './bodies.js';
import { hex, sha256 } from './bytes.js';
import { authenticateEnvelope, checkTimes, readEnvelope } from './envelopes.js';
import { headOf } from './histories.js';
import { kidOf } from './keys.js';
import { CLOCK_SKEW, REQUEST_BYTES, REQUEST_DOMAINS, REQUEST_ENVELOPES, SMALL_ENVELOPE } from './limits.js';
import { judgeProof, readProof, SIGNERS } from './proofs.js';
import { check, codeOf, refuse } from './refusal.js';

const WAITING = ['queued', 'collected'];
const CALLS = ['submit', 'upload', ...Object.keys(SIGNERS)];

const isActive = (history, kid) => headOf(history).keys.some((key) => kidOf(key).equals(kid));
const seriesOf = (bytes) => bytes.subarray(0, 8);
const isBeacon = ({ header, ciphertext, signed }) =>
  header.sender.equals(header.recipient) && ciphertext.length === 16 &&
  seriesOf(header.id).equals(seriesOf(signed.kid));

/** Gives an item's result, or the problem that it met. */
const resultOf = (work) => (async () => work())().catch((error) => ({ problem: codeOf(error) }));

/** Chooses what one answer carries: specs/relay.md#collecting-within-a-budget. */
function portion({ limit, budget, small_first: smallFirst, resume }, free, resumed) {
  const all = budget ?? REQUEST_BYTES;
  const handed = [];
  let [left, piece] = [all];
  const take = (row) => {
    handed.push(row);
    left -= row.data.length;
  };
  const cut = (row, offset) => {
    piece = { row, offset, data: row.data.subarray(offset, offset + left) };
    left -= piece.data.length;
  };
  for (const row of smallFirst ? free : []) { // 1
    const size = row.data.length;
    if (size <= SMALL_ENVELOPE && handed.length < limit && 2 * (left - size) >= all) take(row);
  }
  if (resumed) cut(resumed, resume.offset); // 2
  for (const row of free.filter((each) => !handed.includes(each))) {
    if (handed.length === limit) break;
    if (row.data.length > left) {
      if (budget && !piece && 2 * left >= all) cut(row, 0); // 4
      break;
    }
    take(row); // 3
  }
  return { handed, piece };
}

export class Relay {
  #rows = []; // {name, data, header, home, queued, receipt: {state, time, code}, lease: {kid, ends}}, oldest first
  #uploads = new Map(); // a body's hash and size: what has come of it
  #nonces = new Set();
  #beacons = new Map(); // principal: {name, turn, queued}, of the last that it took
  #connection; // {challenge, attached: principal to proof}, of the one that is open

  /** `identify(principal, home)` gives an identity on a fresh attestation. */
  constructor(domain, leaseSeconds, identify) {
    Object.assign(this, { domain, leaseSeconds, identify });
  }

  /** Gives what the answer would say, without its signatures. */
  async answer(operation, data, now) {
    for (const row of this.#rows) if (now >= row.header.expires) this.#end(row, 'expired', row.header.expires);
    if (operation === 'submit') return this.submit(readRequest(operation, data), now);
    if (operation === 'upload') return this.#upload(readRequest(operation, data), now);
    if (operation === 'connect') return this.#connect(readRequest('attach', data));
    if (operation === 'call') return this.#call(readRequest(operation, data), now);
    const { proof, prover, request } = await this.#prove(operation, data, now);
    const nonce = hex(proof.principal) + hex(proof.nonce);
    check(!this.#nonces.has(nonce), 'proof_replayed'); // 5
    this.#nonces.add(nonce);
    return this[operation](request, { ...prover, proof }, now);
  }

  async #prove(operation, data, now) {
    const proof = readProof(data, operation, this.domain, now); // 1 to 3
    const prover = await this.#lookUp(proof.principal, proof.home);
    judgeProof(proof, prover, now); // 4
    if (SIGNERS[operation] === 'installation') check(this.#hasNamedUs(prover), 'mailbox_unknown');
    return { proof, prover, request: readRequest(operation, proof.arguments) };
  }

  #connect({ challenge }) {
    this.#connection = { challenge, attached: new Map() };
    return {};
  }

  async #call({ operation, body, mailbox, time }, now) {
    check(CALLS.includes(operation), 'request_unknown');
    if (!mailbox) return operation === 'attach' ? this.#attach(body, now) : this.answer(operation, body, now);
    const proof = this.#connection.attached.get(hex(mailbox));
    check(proof && ['collect', 'acknowledge'].includes(operation), 'proof_scope'); // 1
    check(Math.abs(time - now) <= CLOCK_SKEW, 'clock_skew'); // 2
    const prover = await this.#lookUp(proof.principal, proof.home);
    check(isActive(prover.history, proof.signed.kid), 'key_inactive'); // 3
    return this[operation](readRequest(operation, body), { ...prover, proof }, now);
  }

  async #attach(data, now) {
    const { proof, request } = await this.#prove('attach', data, now);
    check(request.challenge.equals(this.#connection.challenge), 'proof_scope');
    this.#connection.attached.set(hex(proof.principal), proof);
    return { results: [{}] };
  }

  async submit({ envelopes }, now) {
    const readOne = (data) => resultOf(() => checkTimes(readEnvelope(data), now));
    const read = await Promise.all(envelopes.map(readOne));
    const homes = new Set(read.flatMap(({ header }) => header?.sender_home ?? []));
    check(homes.size <= REQUEST_DOMAINS, 'request_too_large');
    const results = [];
    for (const [index, each] of read.entries()) {
      results.push(each.problem ? each : await resultOf(() => this.#queue(each, envelopes[index], now)));
    }
    return { results };
  }

  #upload({ body, size, offset, data }, now) {
    const key = `${hex(body)} ${size}`;
    let kept = this.#uploads.get(key) ?? Buffer.alloc(0);
    if (offset === kept.length) this.#uploads.set(key, (kept = Buffer.concat([kept, data])));
    if (kept.length < size) return { have: kept.length };
    this.#uploads.delete(key);
    check(sha256(kept).equals(body), 'object_invalid');
    return this.submit(readRequest('submit', kept), now);
  }

  collect(request, { principal, history, proof: { signed: { kid } } }, now) {
    const { reclaim, skip, resume, turn: known } = request;
    const turn = this.#beacons.get(hex(principal))?.turn;
    if (known && turn && !known.equals(turn)) return { envelopes: [], empty: false, turn };
    const mailbox = this.#rows.filter(({ header }) => header.recipient.equals(principal));
    const waiting = mailbox.filter(({ receipt }) => WAITING.includes(receipt.state));
    const isHeld = ({ lease }) =>
      now < lease?.ends &&
      isActive(history, lease.kid) &&
      !(reclaim && kid.equals(lease.kid));
    const wanted = waiting.filter((row) => !skip.includes(row.home));
    const resumed = resume && wanted.find((row) =>
      row.name.equals(resume.envelope) && resume.offset < row.data.length && (!isHeld(row) || kid.equals(row.lease.kid)));
    const free = wanted.filter((row) => !isHeld(row)).slice(0, REQUEST_ENVELOPES).filter((row) => row !== resumed);
    const { handed, piece } = portion(request, free, resumed);
    for (const row of piece ? [...handed, piece.row] : handed) {
      if (!row.lease) row.receipt = { state: 'collected', time: now };
      row.lease = { kid, ends: now + this.leaseSeconds };
    }
    const answer = { envelopes: handed.map(({ name }) => name), empty: waiting.length + skip.length === 0, turn };
    return piece ? { ...answer, piece: { envelope: piece.row.name, offset: piece.offset, data: piece.data } } : answer;
  }

  acknowledge({ envelopes }, { principal }, now) {
    const results = envelopes.map(({ envelope, reject }) => {
      const row = this.#find(envelope, 'recipient', principal);
      if (!row?.lease) return { problem: 'envelope_unknown' };
      this.#end(row, reject ? 'rejected' : 'acknowledged', now, reject);
      return {};
    });
    return { results };
  }

  status({ envelopes }, { principal }) {
    const receiptOf = (name) => this.#find(name, 'sender', principal)?.receipt ?? { problem: 'envelope_unknown' };
    return { results: envelopes.map(receiptOf) };
  }

  async room({ recipient, home }) {
    await this.#checkMailbox(recipient, home);
    return { results: [{}] };
  }

  async #queue(envelope, data, now) {
    const { name, header } = envelope;
    check(header.recipient_home === this.domain, 'envelope_misaddressed');
    const { home } = await authenticateEnvelope(envelope, () => this.#lookUp(header.sender, header.sender_home), now);
    await this.#checkMailbox(header.recipient, header.recipient_home);
    if (isBeacon(envelope)) return this.#takeTurn(envelope, now);
    let row = this.#rows.find((each) => each.header.sender.equals(header.sender) && each.header.id.equals(header.id));
    const queued = { state: 'queued', time: now };
    if (!row) this.#rows.push((row = { name, data, header, home, queued, receipt: queued }));
    check(row.name.equals(name), 'envelope_conflict');
    return row.queued;
  }

  #takeTurn({ name, header: { sender, id: turn } }, now) {
    const last = this.#beacons.get(hex(sender));
    if (last?.name.equals(name)) return last.queued; // 1
    const isOfItsSeries = last && seriesOf(last.turn).equals(seriesOf(turn));
    check(!isOfItsSeries || turn.compare(last.turn) > 0, 'envelope_conflict'); // 2
    const queued = { state: 'queued', time: now };
    this.#beacons.set(hex(sender), { name, turn, queued }); // 3
    return queued;
  }

  async #checkMailbox(principal, home) {
    check(home === this.domain, 'envelope_misaddressed');
    const recipient = await this.#lookUp(principal, home);
    check(this.#hasNamedUs(recipient), 'envelope_misaddressed');
    check(recipient.relay === this.domain && recipient.home === this.domain, 'moved');
    check(!recipient.suspended, 'name_suspended');
  }

  #lookUp(principal, home) {
    return this.identify(principal, home).catch((error) => refuse('lookup_failed', codeOf(error)));
  }

  #hasNamedUs = ({ history }) => history.some(({ relay }) => relay === this.domain);

  #find(name, party, principal) {
    return this.#rows.find((row) => row.name.equals(name) && row.header[party].equals(principal));
  }

  #end(row, state, time, code) {
    if (WAITING.includes(row.receipt.state)) row.receipt = { state, time, ...(code && { code }) };
  }
}
