// What a directory does with requests: specs/directory.md. It keeps all in memory, and has no rates and no operator.

import { verifyAttestation } from './attestations.js';
import { readRequest } from './bodies.js';
import { hex, same } from './bytes.js';
import { encode } from './cbor.js';
import { isGoodAt } from './descriptors.js';
import { isMove, isStampedBy, keyOf, lists, readEntry, speaksFor, stampOf, withStampFrom } from './entries.js';
import {
  compare, followRun, hasEntry, headOf, isRecovery, principalOf, sharedBy, verifyByPrincipal,
} from './histories.js';
import { sameKey } from './keys.js';
import { LOG_PAGE } from './limits.js';
import { subjectOfName } from './log.js';
import { NO_PIN, weigh } from './recoveries.js';
import { check } from './refusal.js';
import { domain, hash, map, name, read } from './schema.js';
import { parseSigned, sign } from './signatures.js';
import {
  checkHeir, checkStands, decidingEntry, departureOf, homesOf, judgeSuccession, SUCCESSION,
} from './workspaces.js';

const CLAIM = map({ domain, name, head: hash });

export class Directory {
  #histories = new Map(); // principal: history
  #names = new Map(); // name: {principal, changed}; a released name has no principal
  #leaves = [];
  #entries = new Set(); // the names of entries
  #tenures = new Map(); // member: {branch, name, succession}

  /** `secret` is the private attestation key, and each invite is `{name, secret, expires}`. */
  constructor(descriptor, secret, invites) {
    Object.assign(this, { descriptor, secret, invites });
  }

  /** Gives what the answer would say, without its signatures and proofs. */
  answer(operation, data, now) {
    const said = this[operation](readRequest(operation, data), now);
    const listed = this.descriptor.keys.find(({ key }) => sameKey(key, this.secret.key));
    check((listed && isGoodAt(listed, now)) || operation === 'vet', 'key_inactive');
    return said;
  }

  vet(request, now) {
    this.#usableInvite(request, request.principal, now);
    return {};
  }

  register(request, now) {
    const principal = readEntry(request.entries[0]).name;
    const invite = this.#usableInvite(request, principal, now); // 1
    const history = this.#judge(this.#historyOf(principal), request.entries, now); // 2
    const signed = parseSigned('claim', request.claim);
    const { home, name: head } = headOf(history);
    check(speaksFor(this.descriptor, home), 'attestation_not_home'); // 3
    verifyByPrincipal(signed, history, 'root'); // 4
    const claim = read(CLAIM, signed.payload);
    check(claim.domain === home.domain && claim.name === request.name && claim.head.equals(head), 'claim_invalid'); // 5
    const losesIt = this.#isNewDeparture(history) && this.#nameOf(principal) === request.name;
    check(!losesIt, invite.usedBy ? 'invite_used' : 'name_taken');
    this.#store(history, now);
    invite.usedBy = principal;
    this.#bind(request.name, principal, now);
    return this.#attested(principal, request);
  }

  append(request, now) {
    const stored = this.#historyOf(request.principal);
    check(stored.length > 0, 'principal_unknown');
    const last = readEntry(request.entries.at(-1));
    if (!hasEntry(stored, last.name)) {
      const run = isRecovery(last) ? request.entries : [this.#swapped(stored, request.entries, now)];
      this.#store(this.#judge(stored, run, now), now);
    } else if (isRecovery(last) && !stampOf(stored[last.position])?.overrides) {
      this.#store(stored.with(last.position, withStampFrom(last, stored[last.position], stored[last.position - 1])));
    }
    return this.#attested(request.principal, request);
  }

  reinstate(request, now) {
    const attestation = verifyAttestation(request.attestation, this.descriptor);
    const { generation, principal, head, name: attested, time } = attestation;
    check(generation < this.descriptor.generation, 'not_restored');
    if (!hasEntry(this.#historyOf(principal), head)) {
      const history = this.#judge(this.#historyOf(principal), request.entries, now);
      check(principalOf(history).equals(principal) && headOf(history).name.equals(head), 'attestation_mismatch');
      this.#store(history, now);
    }
    const isLater = (each) => this.#names.get(each)?.changed >= time;
    const isFree = attested && attested !== this.#tenureOf(principal).name;
    if (isFree && !isLater(attested) && !isLater(this.#nameOf(principal))) this.#bind(attested, principal, time);
    return this.#attested(principal, request);
  }

  lookup(request) {
    const principal = request.principal ?? this.#holderOf(request.name);
    check(principal, this.#isWithheld(request.name) ? 'name_withheld' : 'name_unknown');
    check(this.#historyOf(principal).length > 0, 'principal_unknown');
    return this.#attested(principal, request);
  }

  tenure({ principal }) {
    const [{ branch, succession }, history] = [this.#tenureOf(principal), this.#historyOf(principal)];
    const isClaimed = decidingEntry(history)?.workspace && homesOf(history).includes(this.descriptor.domain);
    return { head: headOf(branch ?? (isClaimed ? history : []))?.name, succession: succession?.data };
  }

  appoint(request, now) {
    const heir = readEntry(request.entries[0]).name;
    const principal = readEntry(read(SUCCESSION, request.succession).member[0]).name;
    const [member, known, kept] = [this.#historyOf(principal), this.#historyOf(heir), this.#tenureOf(principal)];
    check(member.length > 0 || known.length > 0, 'principal_unknown'); // 1
    const succession = judgeSuccession(request.succession, now); // 2
    const [branch, owner] = [kept.branch ?? succession.member, this.#ownerFor(succession.owner)];
    checkStands(succession, { branch, owner, earlier: kept.succession });
    const history = known.length > 0 ? known : this.#judge([], request.entries, now);
    check(speaksFor(this.descriptor, headOf(history).home), 'attestation_not_home'); // 3
    checkHeir(succession, history);
    const isLogged = this.#entries.has(hex(decidingEntry(succession.member).name));
    const isDue = isLogged ? departureOf(member, succession.member) : !kept.branch && this.#nameOf(heir);
    check(isDue, 'succession_invalid'); // 4
    this.#store(history, now);
    if (isLogged) this.#keep(succession.member, now);
    const { name: withheld } = this.#tenureOf(principal);
    const holder = this.#holderOf(withheld);
    if (withheld && !this.#nameOf(heir) && (!holder || same(holder, kept.succession?.heir))) {
      this.#bind(withheld, heir, now);
    }
    this.#tenures.set(hex(principal), { ...this.#tenureOf(principal), succession });
    return this.#attested(heir, request);
  }

  log({ seen = [], start }) {
    const leaves = start === undefined ? [] : this.#leaves.slice(start, start + LOG_PAGE);
    return { ...this.#logged(leaves.length > 0 ? [...seen, start + leaves.length] : seen), leaves };
  }

  #historyOf = (principal) => this.#histories.get(hex(principal)) ?? [];

  #holderOf = (wanted) => this.#names.get(wanted)?.principal;

  #nameOf = (principal) => [...this.#names.keys()].find((each) => same(this.#holderOf(each), principal));

  #tenureOf = (principal) => this.#tenures.get(hex(principal)) ?? {};

  #isWithheld = (wanted) => [...this.#tenures.values()].some((each) => each.name === wanted);

  /** The owner's history here, unless that is only the start of one that has gone on elsewhere. */
  #ownerFor(shown) {
    const stored = this.#historyOf(principalOf(shown));
    const hasMoved = headOf(stored)?.home?.domain !== this.descriptor.domain;
    return hasMoved && ['contains', 'overrides'].includes(compare(shown, stored)) ? shown : stored;
  }

  #isNewDeparture(history) {
    const before = this.#historyOf(principalOf(history));
    return departureOf(history, before) && !departureOf(before, before);
  }

  /** Keeps the workspace's branch, and withholds the leaver's name. */
  #keep(branch, now) {
    const principal = principalOf(branch);
    if (this.#tenureOf(principal).branch) return;
    const withheld = this.#nameOf(principal);
    if (withheld) this.#release(withheld, now);
    this.#tenures.set(hex(principal), { ...this.#tenureOf(principal), branch, name: withheld });
  }

  #usableInvite({ name: wanted, secret }, principal, now) {
    const invite = this.invites.find((each) => each.name === wanted && each.secret.equals(secret));
    check(invite, 'invite_invalid');
    const holder = this.#holderOf(wanted);
    if (invite.usedBy) check(invite.usedBy.equals(principal) && same(holder, principal), 'invite_used');
    else check(now <= invite.expires, 'invite_expired');
    check(holder ? holder.equals(principal) : !this.#isWithheld(wanted), 'name_taken');
    return invite;
  }

  /** The compare-and-swap. Gives the one bundle, with this domain's acceptance if it is a move. */
  #swapped(stored, [data, ...more], now) {
    check(more.length === 0, 'head_conflict');
    const [entry, head] = [readEntry(data), headOf(stored)];
    check(same(entry.previous, head.name), 'head_conflict');
    check(head.home?.domain === this.descriptor.domain, 'moved');
    return entry.home && isMove(entry, head) ? this.#stamped(entry, now).data : data;
  }

  #stamped(entry, time, overrides) {
    const acceptance = sign('acceptance', encode({ entry: entry.name, time, overrides }), this.secret);
    return readEntry(encode({ ...entry.bundle, acceptance, descriptor: this.descriptor.data }));
  }

  /** Judges a run as a reader does, and stamps the recoveries that are new: specs/directory.md#recoveries. */
  #judge(stored, run, now) {
    const pin = { ...NO_PIN, history: stored, hearings: this.#hearings(stored) };
    const { history } = weigh(pin, followRun(stored, run, now), now);
    const shared = sharedBy(history, stored);
    const pointedTo = shared < stored.length ? headOf(stored).home : undefined;
    const overrides = pointedTo?.domain === this.descriptor.domain ? undefined : pointedTo;
    return history.map((entry, position) => {
      const isNew = position >= shared && isRecovery(entry);
      const needsStamp = isNew && (overrides || !isStampedBy(entry, history[position - 1].home));
      return needsStamp ? this.#stamped(entry, now, overrides) : entry;
    });
  }

  #hearings(stored) {
    return stored.filter(isRecovery).flatMap((recovery) => {
      const { position } = recovery;
      const [{ home }, key] = [stored[position - 1], keyOf(stored[position - 1], 'recovery')];
      const hasLeftAnother = home?.domain !== this.descriptor.domain && isMove(recovery, stored[position - 1]);
      if (home && (!hasLeftAnother || isStampedBy(recovery, home))) return [];
      const replacing = stored.slice(position).find((entry) => !lists(entry, key));
      const times = { opened: stampOf(recovery).time, replaced: replacing && stampOf(replacing).time };
      return { position, ...times, homes: home ? [home] : [], witnesses: [], heard: [] };
    });
  }

  #store(history, now) {
    const principal = principalOf(history);
    const [before, departs] = [this.#historyOf(principal), this.#isNewDeparture(history)];
    for (const entry of history) {
      if (!hasEntry(before, entry.name)) this.#write('entry', principal, entry.name);
      this.#entries.add(hex(entry.name));
    }
    this.#histories.set(hex(principal), history);
    if (departs) this.#keep(before, now);
  }

  #bind(wanted, principal, changed) {
    if (same(this.#holderOf(wanted), principal)) return;
    for (const displaced of [this.#nameOf(principal), wanted].filter(this.#holderOf)) this.#release(displaced, changed);
    this.#write('bind', principal, subjectOfName(this.descriptor.domain, wanted));
    this.#names.set(wanted, { principal, changed });
  }

  #release(held, changed) {
    this.#write('release', this.#holderOf(held), subjectOfName(this.descriptor.domain, held));
    this.#names.set(held, { changed });
  }

  #write(kind, principal, subject) {
    this.#leaves.push(encode({ kind, principal, subject }));
  }

  #logged(sizes) {
    const size = this.#leaves.length;
    return { size, prefixes: [...new Set(sizes)].filter((each) => each > 0 && each <= size).sort((a, b) => a - b) };
  }

  #attested(principal, { head, seen = [] }) {
    const history = this.#historyOf(principal);
    const known = history.findIndex((entry) => same(entry.name, head)) + 1;
    const said = { head: headOf(history).name, name: this.#nameOf(principal), entries: history.length - known };
    const { descriptor, time, overrides } = stampOf(headOf(history)) ?? {};
    const stamp = descriptor && said.entries > 0 ? { by: descriptor.domain, time, overrides: overrides?.domain } : null;
    return { ...this.#logged(seen), ...said, stamp };
  }
}
