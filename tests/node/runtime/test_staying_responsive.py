"""A running node answers while another process has the write lock, and while one of its own jobs is long."""

import json
import threading
import time
from contextlib import closing, contextmanager

import apsw
import pytest

from node import Workspace
from tests.node.api.clients import listen
from tests.world import get, until


@contextmanager
def locked(path):
    with closing(apsw.Connection(str(path))) as db:
        db.set_busy_timeout(30_000)
        db.execute("BEGIN IMMEDIATE")
        yield


def slowest(look, seconds):
    times, end = [], time.monotonic() + seconds
    while (start := time.monotonic()) < end:
        look()
        times.append(time.monotonic() - start)
    return max(times)


@pytest.mark.parametrize("file", ["workspace.db", "installation/spool.db"])
def test_reads_are_answered_while_mail_and_many_writers_wait_for_the_lock(shared_world, pair, file):
    alice, bob = pair
    bob.call("allow", who="a.test")
    token, node = bob.call("member_token")["token"], listen(shared_world, bob.home)
    remote = Workspace(url=node.url, token=token)
    writers = [
        threading.Thread(target=remote.call, args=["new"], kwargs={"kind": "note", "title": "N"}) for _ in range(12)
    ]
    with locked(bob.home / file):
        alice.send(bob, "Meanwhile")
        for writer in writers:
            writer.start()
        assert slowest(lambda: (get(f"{node.url}/healthz"), remote.call("inbox")), 2) < 1.5
        assert bob.subjects() == []
    until(lambda: bob.subjects() == ["Meanwhile"])
    for writer in writers:
        writer.join()
    assert len(bob.call("list", kind="note")["items"]) == 12
    node.stop()


def test_a_node_starts_and_stops_while_another_process_has_the_lock(shared_world, pair):
    with locked(pair[0].home / "workspace.db"):
        node = listen(shared_world, pair[0].home)
        assert json.loads(get(f"{node.url}/healthz")[1]) == {"ok": True}
        start = time.monotonic()
        assert node.stop() == 0
        assert time.monotonic() - start < 10
