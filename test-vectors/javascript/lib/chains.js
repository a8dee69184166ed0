// Checking an exported chain: specs/chain.md.

import { isDeepStrictEqual } from 'node:util';
import { judgeAttestation, readAttestation, verifyAttestation } from './attestations.js';
import { sha256, unhex } from './bytes.js';
import { decode } from './cbor.js';
import { judgeDescriptor } from './descriptors.js';
import { keyOf } from './entries.js';
import { headOf, readHistory } from './histories.js';
import { kidOf } from './keys.js';
import { furthest, isBefore, reinstatementIn } from './reader.js';
import { judgeReceipt, readReceipt } from './receipts.js';
import { check, refusingAs } from './refusal.js';
import { bytes, hash, list, map, optional, read, text, time, uint } from './schema.js';
import { cidOf, parseSigned, verify } from './signatures.js';
import { idOf, readUnit } from './units.js';
import { checkHeir, judgeSuccession } from './workspaces.js';

const SEAL = map({
  format: optional(uint),
  time,
  ids: list(text, 1),
  lines: list(hash, 1),
  history: list(bytes),
  attestation: optional(bytes),
  descriptor: optional(bytes),
});
const HEADING = /^\{"tidings": "chain", "format": ([12]), "of": "([a-z2-7]+)", "seal": "((?:[0-9a-f]{2})+)"\}$/;

/** Gives the id of the first record. A refusal has, in place of a code, the id of the one at fault. */
export function checkChain(file) {
  const [heading, ...lines] = file.replace(/^\ufeff/, '').split(/\r?\n/).filter(Boolean);
  const first = /"id": "([a-z2-7]+)"/.exec(lines[0])?.[1];
  const seal = refusingAs(first, () => openSeal(heading)); // 1
  seal.ids.forEach((id, index) => check(sha256(Buffer.from(lines[index] ?? '')).equals(seal.lines[index]), id)); // 2
  check(lines.length === seal.ids.length, seal.ids[0]);
  const records = lines.map((line) => JSON.parse(line));
  const namesOf = (id) => records.filter((each) => each.id === id).flatMap(({ aliases }) => [id, ...aliases]);
  for (const line of records) refusingAs(line.id, () => checkLine(line, namesOf));
  return seal.ids[0];
}

function openSeal(heading) {
  const [, format, of, data] = HEADING.exec(heading) ?? [];
  check(data);
  const signed = parseSigned('chain', unhex(data));
  const seal = read(SEAL, signed.payload);
  check(Number(format) === (seal.format ?? 1) && of === seal.ids[0] && seal.ids.length === seal.lines.length);
  verify(signed, keyOf(headOf(readHistory(seal.history)), 'signing'));
  if (seal.attestation && seal.descriptor) identityThen(seal.attestation, seal.descriptor, seal.history);
  return seal;
}

function identityThen(data, descriptorData, bundles) {
  const descriptor = judgeDescriptor(descriptorData, readAttestation(data).domain);
  const attestation = verifyAttestation(data, descriptor);
  return judgeAttestation(attestation, descriptor, readHistory(bundles), attestation.time);
}

function checkLine(line, namesOf) {
  const units = [...line.units, ...(line.confirmations ?? [])].map((each) => { // 3
    const bundles = list(bytes)(decode(unhex(each.history)));
    const signer = identityThen(unhex(each.attestation), unhex(each.descriptor), bundles);
    const signed = parseSigned('unit', unhex(each.signed));
    verify(signed, keyOf(headOf(signer.history), 'signing'));
    const unit = readUnit(signed);
    const about = unit.id ?? unit.record ?? unit.request;
    const succession = each.succession && judgeSuccession(unhex(each.succession), Infinity);
    if (succession) checkHeir(succession, signer.history);
    check(unit.author.equals((succession || signer).principal) && about && cidOf(about) === line.id);
    return { ...unit, signer, kid: signed.kid };
  });
  for (const each of line.receipts) { // 4
    const { relay, envelope, sender } = readReceipt(unhex(each.receipt));
    judgeReceipt(unhex(each.receipt), judgeDescriptor(unhex(each.descriptor), relay), envelope);
    check(cidOf(sender) === line.author);
  }
  if (!line.external || line.erased) return;
  const own = units.filter(({ author }) => cidOf(author) === line.author);
  check(own.some(({ signer }) => signer.address === line.by)); // 5
  const [revisions, links] = [own.flatMap(revisionIn), own.flatMap(linksIn)];
  check(line.revisions.length > 0);
  check(line.revisions.every((each) => revisions.some((it) => isDeepStrictEqual(it, each))));
  const isSigned = ({ relation, target, version }) =>
    links.some((it) => it.relation === relation && it.version === version && namesOf(target).includes(it.target));
  check(line.links.every(isSigned));
  checkStanding(line, own);
}

function revisionIn({ kind, name, subject, title, body, facets, lifecycle = null, sources = [], standing }) {
  if (kind === 'message') return { version: cidOf(name), title: subject, body, facets: {}, lifecycle, sources };
  if (kind !== 'record') return [];
  return { version: cidOf(standing.version), title, body, facets: Object.fromEntries(facets), lifecycle, sources };
}

function linksIn({ author, reply_to, supersedes, shares = [], links = [], relies_on = [] }) {
  const link = (relation, target, version) =>
    target ? { relation, target: cidOf(target), version: version ? cidOf(version) : null } : [];
  return [
    link('reply_to', reply_to),
    link('supersedes', supersedes),
    ...shares.map(({ salt, version }) => link('encloses', idOf({ author, record_salt: salt }), version)),
    ...links.map(({ relation, target }) => link(relation, target)),
    ...relies_on.map(({ record, version }) => link('relies_on', record, version)),
  ].flat();
}

function checkStanding({ freshness, confirmed }, own) {
  let lasting = own.filter(({ standing }) => standing); // 6
  for (const unit of [...lasting]) {
    const theft = reinstatementIn(unit, unit.signer.history);
    if (!theft) continue;
    const laterKeys = unit.signer.history.slice(theft.floor[1]).map((entry) => kidOf(keyOf(entry, 'signing')));
    lasting = lasting.filter((each) => !isBefore(each, theft) && laterKeys.some((kid) => kid.equals(each.kid)));
  }
  const worst = furthest(lasting.map(({ standing }) => standing.state));
  check(worst === 'current' || furthest([worst, freshness]) === freshness);
  const dated = own.filter(({ statement }) => !statement || own.some(({ name }) => name.equals(statement))); // 7
  check(!confirmed || Date.parse(confirmed) / 1000 <= Math.max(...dated.map((unit) => unit.time)));
}
