"""Exactly once, while everything that carries mail is being killed."""

import json
import os
import random
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.world import until

MESSAGES, ROUNDS = 2000, 40


@pytest.mark.slow
def test_2000_messages_each_arrive_once_and_no_server_or_workspace_keeps_a_secret(world):
    chance = random.Random(int(os.environ.get("KILL_SEED", 1)))
    a, b = world.two_domains(apart=True, relay={"lease_seconds": 2})
    alice, bob = a.person(), b.person()
    bob.call("allow", who=alice.address)
    for daemon in [daemon.start(wait=False) for daemon in (alice.node, bob.node, alice.installation, bob.installation)]:
        daemon.ready()
    victims = [a.relay, b.relay, alice.node, bob.node, alice.installation, bob.installation]
    schedule = (victims * ROUNDS)[:ROUNDS]
    chance.shuffle(schedule)

    ids, arrived_by_round = [], []
    for victim in schedule:
        numbers = range(len(ids), len(ids) + MESSAGES // ROUNDS)
        batch = [{"to": bob.address, "subject": f"confidential {n}", "body": f"marmalade {n} " * 70} for n in numbers]
        ids += alice.call("send_batch", messages=batch)["ids"]
        time.sleep(chance.uniform(0, 0.15))  # about as long as a round's mail is in flight
        victim.kill()
        victim.start()
        arrived_by_round.append(bob.rows("SELECT count(*) FROM inbox")[0][0])
    until(lambda: not alice.call("outbox", limit=1)["items"], seconds=100)

    assert len(set(arrived_by_round)) > 5, "mail was moving while the kills fell"
    inbox = bob.call("inbox", limit=2 * MESSAGES)["items"]
    assert Counter(item["id"] for item in inbox) == Counter(ids)
    assert {item["subject"] for item in inbox} == {f"confidential {n}" for n in range(MESSAGES)}
    assert {alice.status(id_)["admission"] for id_ in ids} == {"ingested"}
    assert alice.cli("verify")["ok"]
    assert bob.cli("verify") | {"events": 0} == {"ok": True, "events": 0, "signatures": MESSAGES, "problems": []}

    for file in files(*world.folder.glob("?.test*"), *world.folder.glob("*.log"), bob.home / "installation"):
        assert not any(word in file.read_bytes() for word in (b"confidential", b"marmalade")), file
    assert any(b"marmalade" in file.read_bytes() for file in bob.home.glob("workspace.db*")), "the search can find"

    for person in (alice, bob):
        [custody] = (json.loads(file.read_text()) for file in (person.home / "custody").iterdir())
        [installation] = (json.loads(file.read_text()) for file in (person.home / "installation").glob("*.json"))
        recovery = json.loads(Path(custody["recovery_file"]).read_text())
        for key in (*custody["secrets"]["keys"], installation["key"], recovery["key"]):
            spellings = (key["seed"].encode(), bytes.fromhex(key["seed"]))
            holders = {
                file.parent.name for file in files(person.home) if any(s in file.read_bytes() for s in spellings)
            }
            assert holders == {"recovery": set(), "installation": {"installation"}}.get(key["purpose"], {"custody"})


def files(*paths):
    return [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]


@pytest.mark.slow
def test_a_conversation_on_open_connections_loses_and_doubles_nothing(world):
    """Lone messages travel as calls, and with the usual lease the kills fall while acknowledgements are owed."""
    chance = random.Random(int(os.environ.get("KILL_SEED", 1)))
    a, b = world.two_domains(apart=True)
    alice, bob = a.person(), b.person()
    bob.call("allow", who=alice.address)
    for daemon in [daemon.start(wait=False) for daemon in (alice.node, bob.node, alice.installation, bob.installation)]:
        daemon.ready()
    ids = []
    for victim in chance.sample([a.relay, b.relay, alice.node, bob.node, alice.installation, bob.installation] * 2, 12):
        for _ in range(15):
            ids.append(alice.send(bob))
            time.sleep(chance.uniform(0, 0.02))
        victim.kill()
        victim.start()
        until(lambda: len(bob.subjects()) >= len(ids), seconds=30)  # which is less than a lease
    until(lambda: not alice.call("outbox", limit=1)["items"])
    assert Counter(item["id"] for item in bob.call("inbox", limit=1000)["items"]) == Counter(ids)
    assert b.relay_rows("SELECT count(*) FROM nonces")[0][0] < len(ids), "it was not collected by requests"
