// The wire forms of names, domains, addresses and URLs: specs/encoding.md#objects.

import { isIPv6 } from 'node:net';

const NAME = /^[a-z0-9]([a-z0-9._-]{0,62}[a-z0-9])?$/;
const LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;
const URL_PARTS = /^https?:\/\/(?:\[([0-9a-f:.]+)\]|([a-z0-9.-]+))(?::([0-9]{1,5}))?(?:\/[\w.~%!$&'()*+,;=:@/-]*)?$/;

const isHost = (text) => text.length <= 253 && text.split('.').every((label) => LABEL.test(label));

export const isName = (text) => NAME.test(text);
export const isDomain = (text) => isHost(text) && /\.[a-z][^.]*$/.test(text);

export function isAddress(text) {
  const parts = text.split('@');
  return parts.length === 2 && isName(parts[0]) && isDomain(parts[1]);
}

export function isUrl(text) {
  const [matched, ipv6, host, port] = URL_PARTS.exec(text) ?? [];
  if (!matched || text.endsWith('/')) return false;
  if (port !== undefined && (Number(port) < 1 || Number(port) > 65_535)) return false;
  return ipv6 === undefined ? isHost(host) : isIPv6(ipv6);
}
