// Requests, and where they may go: specs/encoding.md#http and specs/domains.md#where-requests-may-go.

import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { BlockList } from 'node:net';
import { check, Refusal, refuse } from '../lib/refusal.js';

function subnets(...ranges) {
  const list = new BlockList();
  for (const [address, bits] of ranges.map((range) => range.split('/'))) {
    list.addSubnet(address, Number(bits), address.includes(':') ? 'ipv6' : 'ipv4');
  }
  return ({ address, family }) => list.check(address, `ipv${family}`);
}

const isLocal = subnets(
  '10.0.0.0/8', '100.64.0.0/10', '127.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '::1/128', 'fc00::/7',
);
const isReserved = subnets(
  '0.0.0.0/8', '169.254.0.0/16', '192.0.0.0/24', '192.0.2.0/24', '192.88.99.0/24', '198.18.0.0/15', '198.51.100.0/24',
  '203.0.113.0/24', '224.0.0.0/3', '2001::/23', '2001:db8::/32', '2002::/16', '3fff::/20',
);
const isGlobalIpv6 = subnets('2000::/3');
const isPublic = (ip) => (ip.family === 4 || isGlobalIpv6(ip)) && !isLocal(ip) && !isReserved(ip);

/** GETs a URL, or POSTs `body` to it. `peer` is the URL that was configured for the domain, if any. */
export async function request(target, { body, peer, maxBytes, seconds = 20 }) {
  check(URL.canParse(target), 'address_refused');
  const url = new URL(target);
  const signal = AbortSignal.timeout(seconds * 1000);
  try {
    const addresses = await vettedAddresses(url, peer, signal);
    const response = await exchange(url, addresses, body, signal);
    const data = await readAtMost(response, maxBytes);
    if (response.statusCode !== 200) refuseAsAnswered(response.statusCode, data);
    return data;
  } catch (error) {
    if (error instanceof Refusal) throw error;
    if (signal.aborted) refuse('timeout');
    if (/CERT|TLS|SSL|SIGNATURE|^EPROTO$/.test(error.code)) refuse('tls_failed', error.message);
    if (/^HPE_/.test(error.code)) refuse('response_invalid', error.message);
    if (error.syscall || error.code === 'ECONNRESET' || error instanceof AggregateError) refuse('unreachable');
    throw error;
  }
}

async function vettedAddresses(url, peer, signal) {
  const onPeerHost = peer !== undefined && new URL(peer).hostname === url.hostname;
  const secure = url.protocol === 'https:';
  check(secure || onPeerHost, 'address_refused');
  const resolving = lookup(url.hostname.replace(/^\[|\]$/g, ''), { all: true });
  const addresses = await Promise.race([resolving, once(signal, 'abort')]);
  signal.throwIfAborted();
  check(addresses.every((ip) => (secure && isPublic(ip)) || (onPeerHost && isLocal(ip))), 'address_refused');
  return addresses;
}

/** Connects to exactly the addresses that were vetted. */
function exchange(url, addresses, body, signal) {
  const options = {
    method: body ? 'POST' : 'GET',
    headers: body ? { 'content-type': 'application/cbor', 'content-length': body.length } : {},
    lookup: (host, hints, done) => done(null, addresses),
    autoSelectFamily: true,
    agent: false,
    signal,
  };
  return new Promise((resolve, reject) => {
    (url.protocol === 'https:' ? https : http).request(url, options, resolve).on('error', reject).end(body);
  });
}

async function readAtMost(response, maxBytes) {
  const parts = [];
  let size = 0;
  for await (const part of response) {
    size += part.length;
    check(size <= maxBytes, 'response_invalid');
    parts.push(part);
  }
  return Buffer.concat(parts);
}

function refuseAsAnswered(status, data) {
  check(status < 300 || status >= 400, 'redirect_refused');
  const { code, detail } = parseJson(data) ?? {};
  if (typeof code === 'string' && /^[a-z0-9_]{1,64}$/.test(code)) refuse(code, String(detail));
  refuse(status === 413 ? 'request_too_large' : 'response_invalid');
}

/** Gives undefined for what is not JSON. */
export function parseJson(data) {
  try {
    return JSON.parse(data.toString());
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}
