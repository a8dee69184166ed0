"""What a workspace needs only for a while does not stay on its disk."""

import base64
import os
from contextlib import closing

from federation.core import limits
from federation.service import sqlite
from node.workspace.opening import SCHEMA
from tests.world import settle


def envelopes(person):
    return person.rows("SELECT count(*) FROM envelopes")[0][0]


def test_a_message_that_is_sealed_afresh_leaves_one_envelope_and_its_receipt(three):
    alice, bob = three[0].person(), three[1].person()
    held = alice.send(bob)
    settle(alice, bob)
    sent = alice.send(bob)
    alice.call("keys_rotate")
    alice.sync()
    assert (alice.rows("SELECT seals FROM deliveries WHERE kind = 'message'"), envelopes(alice)) == ([(1,), (2,)], 2)
    assert (alice.stands(held), alice.stands(sent)) == (("acknowledged", "held"), ("queued", "unknown"))


def test_the_envelopes_of_confirmed_chunks_are_forgotten(trio):
    alice, bob, _ = trio
    upload = alice.call("upload", data=base64.b64encode(os.urandom(100)).decode())["upload"]
    sent = alice.send(bob, attach=[{"upload": upload, "name": "small.bin"}])
    settle(alice, bob)
    assert (alice.stands(sent), envelopes(alice)) == (("acknowledged", "ingested"), 1)


def test_a_write_ahead_log_shrinks_again_after_one_large_transaction(tmp_path):
    with closing(sqlite.connect(tmp_path / "workspace.db", SCHEMA)) as db:
        sizes = []
        for size in (24 * limits.MIB, 1):
            db.execute("INSERT INTO contents VALUES (randomblob(32), zeroblob(?))", (size,))
            sizes.append((tmp_path / "workspace.db-wal").stat().st_size // limits.MIB)
    assert sizes[0] >= 24 and sizes[1] == 16
