// Invites as text: specs/directory.md#invites-and-registration.

import { unbase32 } from './bytes.js';
import { check, refusingAs } from './refusal.js';
import { domain, hash, map, name, read, url } from './schema.js';

const PREFIX = 'tidings1';
const INVITE = map({ domain, url, authority: hash, name, secret: hash });

export function parseInvite(typed) {
  const text = typed.replace(/\s/g, '').replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  const data = text.startsWith(PREFIX) ? unbase32(text.slice(PREFIX.length)) : undefined;
  check(data !== undefined, 'invite_invalid');
  return refusingAs('invite_invalid', () => read(INVITE, data));
}
