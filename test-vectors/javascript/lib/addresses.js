// From what a person typed to an address: specs/encoding.md#what-people-type.

import tr46 from 'tr46';
import { isDomain, isName } from './names.js';
import { check } from './refusal.js';

const UTS46 = { checkBidi: true, checkHyphens: true, checkJoiners: true, useSTD3ASCIIRules: true };

// UTS #46 allows symbols that IDNA2008 does not. These are RFC 5892's rules for what is left after the mapping.
const VALID = /[\p{Ll}\p{Lu}\p{Lo}\p{Lm}\p{Mn}\p{Mc}\p{Nd}\u06fd\u06fe\u0f0b\u3007\u200c\u200d-]/u;
const EXCEPTIONS = /[\u0640\u07fa\u302e\u302f\u3031-\u3035\u303b]/u;
const IGNORED_BLOCKS = /[\u20d0-\u20ff\u{1d100}-\u{1d24f}\u1100-\u11ff\ua960-\ua97f\ud7b0-\ud7ff]/u;
const IN_CONTEXT = /(?<=l)\u00b7(?=l)|\u0375(?=\p{sc=Greek})|(?<=\p{sc=Hebrew})[\u05f3\u05f4]/gu;
const JAPANESE = /[\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Han}]/u;

const isAscii = (text) => /^[\0-\x7f]*$/.test(text);

export function parseAddress(typed) {
  const trimmed = typed.trim(); // 1
  const parts = (/^(?:"[^"]*"|[^<>"])*<([^<>]*)>$/.exec(trimmed)?.[1] ?? trimmed).split('@');
  check(parts.length === 2 && isAscii(parts[0]) && isName(parts[0].toLowerCase()), 'name_invalid'); // 2
  return `${parts[0].toLowerCase()}@${parseDomain(parts[1])}`; // 3
}

export function parseDomain(typed) {
  const domain = (isAscii(typed) ? typed.toLowerCase() : toALabels(typed)).replace(/\.$/, '');
  check(isDomain(domain), 'name_invalid');
  return domain;
}

function toALabels(typed) {
  const { domain, error } = tr46.toUnicode(typed, UTS46);
  check(!error && domain.split('.').every(isIdna2008), 'name_invalid');
  return tr46.toASCII(domain, UTS46) ?? '';
}

function isIdna2008(label) {
  let rest = label.replace(IN_CONTEXT, '');
  if (JAPANESE.test(label)) rest = rest.replaceAll('\u30fb', '');
  return [...rest].every((point) => VALID.test(point) && !EXCEPTIONS.test(point) && !IGNORED_BLOCKS.test(point));
}
