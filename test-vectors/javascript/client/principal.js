// The client's own principal: making it, and registering it. See specs/directory.md#invites-and-registration.

import { randomBytes } from 'node:crypto';
import { hex, unhex } from '../lib/bytes.js';
import { encode } from '../lib/cbor.js';
import { inLineage } from '../lib/descriptors.js';
import { readEntry, writeEntry } from '../lib/entries.js';
import { headOf, principalOf, readHistory } from '../lib/histories.js';
import { parseInvite } from '../lib/invites.js';
import { kidOf, secretKey } from '../lib/keys.js';
import { VERSION } from '../lib/limits.js';
import { check } from '../lib/refusal.js';
import { sign } from '../lib/signatures.js';
import { ask } from './directory.js';
import { call, discover } from './domains.js';

const PURPOSES = ['recovery', 'root', 'signing', 'encryption', 'installation'];

/** The principal, its place, and its private keys under their purposes. */
export function selfOf({ seeds, bundles, address }) {
  const history = readHistory(bundles.map(unhex));
  const { name, home, relay } = headOf(history);
  const secrets = Object.fromEntries(PURPOSES.map((purpose) => [purpose, secretKey(purpose, unhex(seeds[purpose]))]));
  return { principal: principalOf(history), head: name, home: home.domain, relay, address, ...secrets };
}

/** A `create`, and an `update` that takes a home and replaces the first root, which is then forgotten. */
function makePrincipal(descriptor, now) {
  const secrets = PURPOSES.map((purpose) => secretKey(purpose, randomBytes(32)));
  const keys = secrets.map(({ key }) => key);
  const firstRoot = secretKey('root', randomBytes(32));
  const common = { time: now, versions: [VERSION] };
  const firstKeys = keys.map((key) => (key.purpose === 'root' ? firstRoot.key : key));
  const create = writeEntry({ ...common, action: 'create', position: 0, keys: firstKeys }, firstRoot);
  const update = writeEntry(
    {
      ...common,
      action: 'update',
      position: 1,
      previous: readEntry(create).name,
      home: { domain: descriptor.domain, authority: kidOf(descriptor.authority) },
      relay: descriptor.relay_domain ?? descriptor.domain,
      keys,
    },
    firstRoot,
    secrets[PURPOSES.indexOf('root')],
  );
  const seeds = Object.fromEntries(secrets.map(({ key, seed }) => [key.purpose, hex(seed)]));
  return { seeds, bundles: [hex(create), hex(update)] };
}

export async function join(state, text) {
  const { domain, url, authority, name, secret } = parseInvite(text);
  check(!state.self || selfOf(state.self).home === domain, 'already_joined');
  check(!state.self?.address || state.self.address === `${name}@${domain}`, 'already_joined');
  const unproven = { request: state.request, peers: { [domain]: url }, descriptors: { ...state.descriptors } };
  const descriptor = await discover(unproven, domain);
  check(inLineage(descriptor, authority), 'authority_changed');
  state.peers[domain] = url;
  state.descriptors[domain] = hex(descriptor.data);

  const made = state.self ?? makePrincipal(descriptor, state.now());
  const { principal, head, root } = selfOf(made);
  await call(state, descriptor, 'directory', 'vet', encode({ name, secret, principal }));
  state.self = made;
  state.save(); // before it is offered, so that a second try offers the same bytes

  const claim = sign('claim', encode({ domain, name, head }), root);
  const registration = { name, secret, entries: made.bundles.map(unhex), claim };
  const identity = await ask(state, descriptor, 'register', registration);
  check(identity.history && identity.principal.equals(principal), 'attestation_mismatch');
  state.self.address = identity.address;
  return { address: identity.address, principal: hex(principal) };
}
