"""The second implementation, which needs Node.js and `npm ci` in its folder."""

import json
import os
import random
import re
import subprocess
from collections import Counter

import pytest

from tests.conformance.layers import ROOT, lines
from tests.conformance.mutating import Mutator, has_bytes
from tests.servers import program
from tests.world import run_json, until
from tidings.conformance.adapter import Adapter
from tidings.conformance.library import answer

pytestmark = pytest.mark.slow
FOLDER = ROOT / "test-vectors/javascript"


@pytest.fixture(scope="module")
def node():
    found = program("node")
    if not (FOLDER / "node_modules").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run `npm ci` in test-vectors/javascript")
    return found


def test_it_passes_every_vector(node):
    result = run_json("conformance", "vectors", "--adapter", f"'{node}' '{FOLDER}/adapter.js'")
    assert (result["passed"], result["failed"]) == (len(lines()), 0)


def test_its_client_and_a_python_node_exchange_messages(node, world):
    def carol(*arguments):
        line = [node, FOLDER / "client.js", world.folder / "carol.json", *arguments]
        return json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=True, timeout=60).stdout)

    a, b = world.two_domains()
    bob = b.person("bob")
    bob.call("allow", who="a.test")
    bob.node.start()
    carol("peer", "b.test", b.url)
    assert carol("join", a.invite("carol"))["address"] == "carol@a.test"
    sent = carol("send", bob.address, "Grüße", "From JavaScript")
    assert carol("receive", "20")["outcomes"] == [{"unit": sent["unit"], "admission": "ingested"}]
    assert bob.subjects() == ["Grüße"]
    reply = bob.call("send", to="carol@a.test", subject="Danke", body="From Python")["id"]
    assert carol("receive", "20")["messages"] == [{"from": bob.address, "subject": "Danke", "body": "From Python"}]
    until(lambda: bob.stands(reply)[1] == "ingested")


def test_both_agree_on_ten_thousand_mutated_objects(node, tmp_path):
    def outcome(given):
        """Bytes with several faults of encoding may get the code of any."""
        return json.loads(re.sub(r'"cbor_\w+"', '"cbor"', json.dumps(given)))

    chance, seen, differences = random.Random(int(os.environ.get("SEED", "1"))), Counter(), {}
    vectors = [each for each in lines() if has_bytes(each) and len(str(each["input"])) < 100_000]
    weights = [(4 if "result" in each else 1) / (4 if "steps" in each["input"] else 1) for each in vectors]
    with Adapter([node, str(FOLDER / "adapter.js")]) as adapter:
        while seen.total() < 10_000:
            [vector] = chance.choices(vectors, weights)
            if (given := Mutator(chance, vector).input()) != vector["input"]:
                ours, theirs = (outcome(ask(vector["operation"], given)) for ask in (answer, adapter.ask))
                seen[ours.get("error", "accepted")] += 1
                if ours != theirs:
                    differences[vector["name"], str(ours)[:60], str(theirs)[:60]] = given
    print(f"{len(seen)} outcomes: {dict(seen.most_common())}")
    if differences:
        (tmp_path / "differences.json").write_text(json.dumps([[*key, given] for key, given in differences.items()]))
    assert list(differences) == []
    assert (len(seen) > 40, seen["accepted"] > 500) == (True, True)
