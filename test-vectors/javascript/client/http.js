// Requests, and where they may go: specs/encoding.md#http and specs/domains.md#where-requests-may-go.

import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { readProblem } from '../lib/json.js';
import { checkAddresses, checkUrl } from '../lib/reach.js';
import { check, Refusal, refuse } from '../lib/refusal.js';

/** GETs a URL, or POSTs `body` to it. `peer` is the URL that was configured for the domain, if any. */
export async function request(target, { body, headers = {}, peer, maxBytes, seconds = 20 }) {
  checkUrl(target, peer);
  const url = new URL(target);
  const signal = AbortSignal.timeout(seconds * 1000);
  try {
    const addresses = await resolve(url, signal);
    checkAddresses(target, peer, addresses.map(({ address }) => address));
    const response = await exchange(url, addresses, body, headers, signal);
    const data = await readAtMost(response, maxBytes);
    if (response.statusCode === 200) return data;
    const { code, detail } = readProblem(response.statusCode, data);
    return refuse(code, detail);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    if (signal.aborted) refuse('timeout');
    if (/CERT|TLS|SSL|SIGNATURE|^EPROTO$/.test(error.code)) refuse('tls_failed', error.message);
    if (/^HPE_/.test(error.code)) refuse('response_invalid', error.message);
    if (error.syscall || error.code === 'ECONNRESET' || error instanceof AggregateError) refuse('unreachable');
    throw error;
  }
}

async function resolve(url, signal) {
  const resolving = lookup(url.hostname.replace(/^\[|\]$/g, ''), { all: true });
  const addresses = await Promise.race([resolving, once(signal, 'abort')]);
  signal.throwIfAborted();
  return addresses;
}

/** Connects to exactly the addresses that were vetted. */
function exchange(url, addresses, body, headers, signal) {
  const options = {
    method: body ? 'POST' : 'GET',
    headers: body ? { 'content-type': 'application/cbor', 'content-length': body.length } : headers,
    lookup: (host, hints, done) => done(null, addresses),
    autoSelectFamily: true,
    agent: false,
    signal,
  };
  return new Promise((fulfil, reject) => {
    (url.protocol === 'https:' ? https : http).request(url, options, fulfil).on('error', reject).end(body);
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
