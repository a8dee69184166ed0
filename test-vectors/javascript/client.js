// A Tidings client: node client.js STATEFILE COMMAND ... Each command prints one JSON object.

import { receive, send } from './client/mail.js';
import { join } from './client/principal.js';
import { State } from './client/state.js';
import { parseDomain } from './lib/addresses.js';
import { isUrl } from './lib/names.js';
import { check, codeOf } from './lib/refusal.js';

const COMMANDS = 'peer DOMAIN URL | join INVITE | send ADDRESS SUBJECT BODY | receive [SECONDS]';

function peer(state, typed, typedUrl) {
  const domain = parseDomain(typed);
  const url = typedUrl.replace(/\/$/, '');
  check(isUrl(url) && URL.canParse(url), 'name_invalid');
  state.peers[domain] = url;
  return { domain, url };
}

function commandOf(name, words) {
  if (name === 'peer' && words.length === 2) return peer;
  if (name === 'join' && words.length === 1) return join;
  if (name === 'send' && words.length === 3) return send;
  if (name === 'receive' && words.length <= 1 && words.every((word) => /^[0-9]+$/.test(word))) {
    return (state, seconds = 5) => receive(state, Number(seconds));
  }
  return undefined;
}

async function run([path, name, ...words]) {
  const command = commandOf(name, words);
  if (!command) {
    console.error(`Usage: node client.js STATEFILE (${COMMANDS})`);
    return [2, { error: 'usage' }];
  }
  let state;
  try {
    state = new State(path);
    state.save();
  } catch (error) {
    console.error(`${path} cannot be used as a state file: ${error.message}`);
    return [1, { error: 'state_unusable' }];
  }
  let outcome;
  try {
    outcome = [0, await command(state, ...words)];
  } catch (error) {
    outcome = [1, { error: codeOf(error) }];
    if (error.message !== error.code) console.error(JSON.stringify(error.message));
  }
  state.save(); // pins stand, even after a refusal
  return outcome;
}

const [status, output] = await run(process.argv.slice(2));
process.stdout.write(`${JSON.stringify(output)}\n`, () => process.exit(status));
