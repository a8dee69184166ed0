"""One thread that does only what the design cannot avoid, with no network and none of the node's code."""

import hashlib
import os
import time
from contextlib import closing
from typing import Literal

import apsw
import cbor2
from nacl import bindings as sodium
from pydantic import BaseModel

from benchmarks.rig import body, require_once
from federation.core import xwing

_UNITS = 128
_TABLES = """
    PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    CREATE TABLE events (seq INTEGER PRIMARY KEY, data BLOB, hash BLOB);
    CREATE TABLE revisions (seq INTEGER PRIMARY KEY, id BLOB UNIQUE, title TEXT, content BLOB);
    CREATE VIRTUAL TABLE search USING fts5 (title, body, content = '', tokenize = 'porter unicode61');
"""


class Message(BaseModel, strict=True):
    kind: Literal["message"]
    author: bytes
    audience: list[bytes]
    salt: bytes
    time: int
    subject: str
    body: str


class Store:
    def __init__(self, path):
        self.db, self._hash = apsw.Connection(str(path)), b""
        self.db.execute(_TABLES).fetchall()

    def commit(self, messages):
        with self.db:
            for subject, words, payload in messages:
                event = cbor2.dumps({"type": "message", "content": (name := hashlib.sha256(payload).digest())})
                self._hash = hashlib.sha256(self._hash + event).digest()
                self.db.execute("INSERT INTO events VALUES (NULL, ?, ?)", (event, self._hash))
                seq = self.db.last_insert_rowid()
                self.db.execute("INSERT INTO revisions VALUES (?, ?, ?, ?)", (seq, name, subject, payload))
                self.db.execute("INSERT INTO search (rowid, title, body) VALUES (?, ?, ?)", (seq, subject, words))

    def close(self):
        self.db.close()


def floor(rig, count):
    """CPU microseconds a message."""
    (public, secret), seed = sodium.crypto_sign_keypair(), os.urandom(32)
    key, opener = xwing.public_key(seed), xwing.private_key(seed)
    drafts = [(f"Message {number}", body()) for number in range(count)]
    sender, recipient = (rig.enter_context(closing(Store(rig.folder / name))) for name in ("sender", "recipient"))
    start = time.process_time()
    for first in range(0, count, _UNITS):
        sent, received = [], []
        for subject, words in drafts[first : first + _UNITS]:
            fields = {"kind": "message", "author": public, "audience": [public], "salt": os.urandom(16), "time": first}
            sent.append((subject, words, cbor2.dumps(fields | {"subject": subject, "body": words}, canonical=True)))
        sender.commit(sent)
        units = cbor2.dumps([sodium.crypto_sign(payload, secret) for *_, payload in sent])
        envelope = sodium.crypto_sign(xwing.seal(units, key, b""), secret)
        for unit in cbor2.loads(xwing.unseal(sodium.crypto_sign_open(envelope, public), opener, b"")):
            message = Message.model_validate(cbor2.loads(payload := sodium.crypto_sign_open(unit, public)))
            received.append((message.subject, message.body, payload))
        recipient.commit(received)
    spent = time.process_time() - start
    require_once(
        (subject for subject, _ in drafts), (row[0] for row in recipient.db.execute("SELECT title FROM revisions"))
    )
    return spent / count * 1e6
