// Descriptors, and the keys that they list: specs/domains.md.

import { hex } from './bytes.js';
import { KEY, kidOf, sameKey } from './keys.js';
import { DESCRIPTOR_BYTES, VERSION } from './limits.js';
import { check, refusingAs } from './refusal.js';
import { bool, bytes, domain, hash, list, map, optional, read, time, uint, url } from './schema.js';
import { parseSigned, verify } from './signatures.js';

const LISTED_KEY = map({
  key: KEY,
  not_before: time,
  not_after: optional(time),
  revoked: bool,
});
const DESCRIPTOR = map({
  domain,
  serial: uint,
  versions: list(uint, 1, 16),
  authority: KEY,
  handovers: list(bytes, 0, 64),
  directory: url,
  relay: optional(url),
  relay_domain: optional(domain),
  keys: list(LISTED_KEY, 0, 256),
  generation: uint,
  limits: map({ envelope_bytes: uint, request_bytes: uint }),
  witnesses: optional(list(domain, 0, 16)),
  witness_key: optional(hash),
});
const HANDOVER = map({ domain, previous: KEY, next: KEY });

/** Judges a descriptor. `pinned` is an earlier result. The result adds `name`, `lineage` and `data` to the fields. */
export function judgeDescriptor(data, expectedDomain, { fingerprint, pinned } = {}) {
  check(data.length <= DESCRIPTOR_BYTES, 'object_too_large'); // 1
  const signed = parseSigned('descriptor', data);
  const fields = read(DESCRIPTOR, signed.payload);
  check(fields.domain === (expectedDomain ?? fields.domain), 'descriptor_wrong_domain');
  verify(signed, fields.authority); // 2
  const lineage = refusingAs('handover_invalid', () => lineageOf(fields)); // 3
  const keys = fields.keys.filter((listed) => fields.keys.find(({ key }) => sameKey(key, listed.key)) === listed);
  const descriptor = { ...fields, keys, name: signed.name, lineage, data };
  check(!fingerprint || inLineage(descriptor, fingerprint), 'authority_changed'); // 4
  check(!pinned || inLineage(descriptor, kidOf(pinned.authority)), 'authority_changed');
  check(!pinned || pinned.name.equals(signed.name) || fields.serial > pinned.serial, 'descriptor_rollback'); // 5
  check(fields.versions.includes(VERSION), 'version_unsupported'); // 6
  return descriptor;
}

function lineageOf(descriptor) {
  const handovers = descriptor.handovers.map((data) => {
    const signed = parseSigned('handover', data);
    const handover = read(HANDOVER, signed.payload);
    check(handover.domain === descriptor.domain, 'handover_invalid');
    verify(signed, handover.previous);
    return handover;
  });
  const keys = [...handovers.map(({ previous }) => previous), descriptor.authority];
  check(handovers.every(({ next }, index) => sameKey(next, keys[index + 1])), 'handover_invalid');
  const lineage = keys.map(kidOf);
  check(new Set(lineage.map(hex)).size === lineage.length, 'handover_invalid');
  return lineage;
}

export const inLineage = (descriptor, fingerprint) => descriptor.lineage.some((kid) => kid.equals(fingerprint));

export function isGoodAt(listed, when) {
  return !listed.revoked && when >= listed.not_before && when <= (listed.not_after ?? Infinity);
}

/** Checks that a key of the domain, good at the object's own time, signed it: specs/encoding.md#signatures. */
export function verifyByDomain(signed, descriptor, when) {
  const listed = descriptor.keys.find(({ key }) => kidOf(key).equals(signed.kid));
  check(listed, 'key_unknown'); // 3
  verify(signed, listed.key); // 4 and 5
  check(isGoodAt(listed, when), 'key_inactive'); // 6
}
