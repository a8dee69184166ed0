// Proof that an author gave one version two texts: specs/records.md.

import { encode } from './cbor.js';
import { principalOf, readHistory, verifyByPrincipal } from './histories.js';
import { check } from './refusal.js';
import { bytes, list, map, oneOf, read } from './schema.js';
import { parseSigned } from './signatures.js';
import { readUnit } from './units.js';
import { wordsOf } from './versions.js';

const EQUIVOCATION = map({
  kind: oneOf('equivocation'),
  exhibits: list(map({ unit: bytes, history: list(bytes) }), 2, 2),
});

export function judgeEquivocation(data) {
  const [one, other] = read(EQUIVOCATION, data).exhibits.map(recordOf);
  const isOneVersion = one.id.equals(other.id) && one.standing.version.equals(other.standing.version);
  check(isOneVersion && !encode(wordsOf(one)).equals(encode(wordsOf(other))), 'misconduct_unproven'); // 4
  return { author: one.author, record: one.id, version: one.standing.version };
}

function recordOf(exhibit) {
  const history = readHistory(exhibit.history); // 1
  const signed = parseSigned('unit', exhibit.unit);
  verifyByPrincipal(signed, history, 'signing'); // 2
  const unit = readUnit(signed);
  check(unit.kind === 'record' && unit.author.equals(principalOf(history)), 'misconduct_unproven'); // 3
  return unit;
}
