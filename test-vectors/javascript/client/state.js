// The state file: keys, pins and mail, as JSON with bytes in hex. Only its owner can read it.

import { closeSync, existsSync, fsyncSync, openSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { request } from './http.js';

export class State {
  #path;

  self = undefined; // seeds, the bundles of its own history, and its address once it is registered
  peers = {}; // domain: URL
  descriptors = {}; // domain: pinned descriptor
  checkpoints = {}; // domain: pinned checkpoint
  pins = {}; // principal: {history, hearings, givenUp}
  holders = {}; // address: the principal that held it at first use
  sent = {}; // unit: {recipient, admission}
  spool = {}; // envelope: {home, data}, collected and not yet opened
  dropped = {}; // envelope: why it was thrown away unread
  inbox = {}; // message id: {unit, from, signed}
  answers = []; // {recipient, home, payload}: dispositions that no relay has yet
  news = { messages: [], outcomes: [] }; // what `receive` has yet to print

  constructor(path) {
    this.#path = path;
    if (path && existsSync(path)) Object.assign(this, JSON.parse(readFileSync(path, 'utf8')));
  }

  /** The clock and the network. The adapter puts a vector's in their place. */
  now() {
    return Math.floor(Date.now() / 1000);
  }

  request(url, options) {
    return request(url, options);
  }

  /** Replaces the file whole, and returns once that is on disk. */
  save() {
    const draft = `${this.#path}.${process.pid}.new`;
    const file = openSync(draft, 'wx', 0o600);
    writeFileSync(file, JSON.stringify(this));
    syncAndClose(file);
    renameSync(draft, this.#path);
    if (process.platform !== 'win32') syncAndClose(openSync(dirname(this.#path), 'r'));
  }
}

function syncAndClose(file) {
  fsyncSync(file);
  closeSync(file);
}
