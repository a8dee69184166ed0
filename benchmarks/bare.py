"""A bare model of one confirmed message: real sockets, the real cryptography and durable commits, and nothing else.

A caller commits a message and wakes the sender, which signs it, seals it and submits it over an open WebSocket. The
relay verifies it, commits, signs a receipt and pushes it to the receiver. That verifies it, opens it, commits it with a
full-text entry and acknowledges, and its answer makes the same trip back. There are no lookups, rules, retries or
installations, and one key of each kind serves everybody. It is a yardstick, and uses none of the node's code.
"""

import asyncio
import hashlib
import os
import sys
import time
from contextlib import closing
from pathlib import Path

import aiohttp
import apsw
import cbor2
import uvloop
from aiohttp import web
from cryptography.hazmat.primitives import hpke
from nacl.signing import SigningKey

from benchmarks.rig import body, require_once
from federation.core import xwing
from tidings.demo.stage import free_ports, is_listening

_START = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r}); import {__name__}; {__name__}.main()"
_WARM_UP = 5
_NAME_BYTES = 32
_SUBMIT, _RECEIPT, _ENVELOPE, _ACKNOWLEDGE = b"s", b"r", b"e", b"a"
_SIGNER = SigningKey(bytes(32))
_OPENER = xwing.private_key(bytes(32))
_SEALED_FOR = hpke.MLKEM768X25519PublicKey(*(part.public_key() for part in xwing.expand(bytes(32))))
_TABLES = """
    PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS objects (num INTEGER PRIMARY KEY, name BLOB UNIQUE, data BLOB);
    CREATE TABLE IF NOT EXISTS events (seq INTEGER PRIMARY KEY, name BLOB);
    CREATE TABLE IF NOT EXISTS states (name BLOB PRIMARY KEY, state TEXT) WITHOUT ROWID;
    CREATE VIRTUAL TABLE IF NOT EXISTS search
        USING fts5 (body, content = '', contentless_delete = 1, tokenize = porter);
"""


class BareModel:
    """The caller. The relay, the sender and the receiver are a process each, and named pipes join it to the sender."""

    def __init__(self, rig):
        self._rig, [port] = rig, free_ports(1)
        self._store = rig.enter_context(closing(_Store(rig.folder / "sender.db")))
        self._wake, self._confirmed = (self._pipe(name) for name in ("wake", "confirmed"))
        for role in ("relay", "receiver", "sender"):
            rig.start(role, sys.executable, "-c", _START, role, str(port))
            rig.until(lambda role=role: is_listening(port) if role == "relay" else "is running" in rig.log(role))
        self.lone(_WARM_UP, 0)

    def lone(self, count, pause):
        """CPU microseconds a message, of all four processes. Each is sent `pause` after the last was confirmed."""
        bodies, sent, confirmed, before = [body() for _ in range(count)], [], [], self._rig.cpu()
        for words in bodies:
            time.sleep(pause)
            sent.append(self._store.keep(cbor2.dumps({"body": words, "salt": os.urandom(16)}), words))
            os.write(self._wake, sent[-1])
            confirmed.append(os.read(self._confirmed, _NAME_BYTES))
        spent = (self._rig.cpu() - before).total()
        require_once(sent, confirmed)
        return spent / count * 1e6

    def _pipe(self, name):
        os.mkfifo(self._rig.folder / name)
        self._rig.callback(os.close, descriptor := os.open(self._rig.folder / name, os.O_RDWR))
        return descriptor


class _Store:
    """Each of `keep` and `mark` is one durable commit."""

    def __init__(self, path):
        self._db = apsw.Connection(str(path))
        self._db.set_busy_timeout(5000)
        self._db.execute(_TABLES).fetchall()

    def keep(self, data, words=None):
        with self._db:
            self._db.execute("INSERT INTO objects VALUES (NULL, ?, ?)", (name := _name(data), data))
            if words:
                self._db.execute("INSERT INTO search (rowid, body) VALUES (last_insert_rowid(), ?)", (words,))
                self._db.execute("INSERT INTO events VALUES (NULL, ?)", (name,))
        return name

    def mark(self, name, state):
        self._db.execute("REPLACE INTO states VALUES (?, ?)", (name, state))

    def read(self, name):
        return self._db.execute("SELECT data FROM objects WHERE name = ?", (name,)).get

    def close(self):
        self._db.close()


def _name(data):
    return hashlib.sha256(data).digest()


def _signed(**fields):
    return bytes(_SIGNER.sign(cbor2.dumps(fields, canonical=True)))


def _verified(data):
    fields = cbor2.loads(payload := _SIGNER.verify_key.verify(data))
    if cbor2.dumps(fields, canonical=True) != payload:
        raise ValueError("The encoding is not canonical.")
    return fields


async def _relay(port):
    store, sockets = _Store("relay.db"), {}

    async def serve(request):
        sockets[request.match_info["who"]] = socket = web.WebSocketResponse()
        await socket.prepare(request)
        async for frame in socket:
            kind, data = frame.data[:1], frame.data[1:]
            if kind == _SUBMIT:
                recipient = _verified(data)["to"]
                await socket.send_bytes(_RECEIPT + _signed(envelope=store.keep(data), state="queued"))
                await sockets[recipient].send_bytes(_ENVELOPE + data)
            else:
                store.mark(data, "acknowledged")
        return socket

    (app := web.Application()).router.add_get("/{who}", serve)
    await (runner := web.AppRunner(app, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    await asyncio.Future()


async def _node(me, port):
    store, other = _Store(f"{me}.db"), "receiver" if me == "sender" else "sender"
    wake, confirmed = (os.open(name, os.O_RDWR) for name in ("wake", "confirmed"))

    async def submit(**unit):
        sealed = xwing.SUITE.encrypt(_signed(**unit), _SEALED_FOR)
        await socket.send_bytes(_SUBMIT + _signed(to=other, sealed=sealed))

    async def receive(envelope):
        unit = _verified(xwing.SUITE.decrypt(_verified(envelope)["sealed"], _OPENER))
        name = store.keep(cbor2.dumps(unit), unit.get("body"))
        if "body" in unit:
            await submit(ingested=name)
        else:
            os.write(confirmed, unit["ingested"])
        await socket.send_bytes(_ACKNOWLEDGE + _name(envelope))

    def woken():
        tasks.create_task(submit(**cbor2.loads(store.read(os.read(wake, _NAME_BYTES)))))

    async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as tasks:
        socket = await session.ws_connect(f"http://127.0.0.1:{port}/{me}")
        if me == "sender":
            asyncio.get_running_loop().add_reader(wake, woken)
        print(f"The {me} is running.", flush=True)
        async for frame in socket:
            if frame.data[:1] == _ENVELOPE:
                await receive(frame.data[1:])
            else:
                store.mark(_verified(frame.data[1:])["envelope"], "queued")


def main():
    role, port = sys.argv[1], int(sys.argv[2])
    uvloop.run(_relay(port) if role == "relay" else _node(role, port))
