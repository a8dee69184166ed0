// Which addresses a request may reach: specs/domains.md#where-requests-may-go.

import { BlockList, isIPv6 } from 'node:net';
import { isUrl } from './names.js';
import { check } from './refusal.js';

const familyOf = (address) => (isIPv6(address) ? 'ipv6' : 'ipv4');

function subnets(...ranges) {
  const list = new BlockList();
  for (const [address, bits] of ranges.map((range) => range.split('/'))) {
    list.addSubnet(address, Number(bits), familyOf(address));
  }
  return (address) => list.check(address, familyOf(address));
}

const SPECIAL_IPV4 = [
  '0.0.0.0/8', '10.0.0.0/8', '100.64.0.0/10', '127.0.0.0/8', '169.254.0.0/16', '172.16.0.0/12', '192.0.0.0/24',
  '192.0.2.0/24', '192.88.99.0/24', '192.168.0.0/16', '198.18.0.0/15', '198.51.100.0/24', '203.0.113.0/24',
  '224.0.0.0/3',
];
const translated = (range) => `64:ff9b::${range.replace(/\d+$/, (bits) => 96 + Number(bits))}`;
const isSpecial = subnets(
  ...SPECIAL_IPV4, ...SPECIAL_IPV4.map(translated), '2001::/23', '2001:db8::/32', '2002::/16', '3fff::/20',
);
const isGlobalIpv6 = subnets('2000::/3', '64:ff9b::/96');
const isPublic = (address) => (!isIPv6(address) || isGlobalIpv6(address)) && !isSpecial(address);

/** Judges a URL before its host is resolved. `peer` is the URL that was configured for its domain, if any. */
export function checkUrl(target, peer, listedOnly = false) {
  check(peer || !listedOnly, 'domain_unlisted');
  check(isUrl(target) && URL.canParse(target), 'address_refused');
  check(target.startsWith('https:') || isOnPeersHost(target, peer), 'address_refused');
}

/** Judges every address that the URL's host resolves to. */
export function checkAddresses(target, peer, addresses) {
  const allows = (address) => (isPublic(address) ? target.startsWith('https:') : isOnPeersHost(target, peer));
  check(addresses.every(allows), 'address_refused');
}

const isOnPeersHost = (target, peer) => Boolean(peer) && new URL(peer).hostname === new URL(target).hostname;
