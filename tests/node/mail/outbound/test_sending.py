import json
import signal
import time

import pytest

from federation.core import limits
from tests.kit import refused
from tests.world import until

_COUNTS = ("sent", "ingested", "held", "updates_sent", "updates_ingested", "confirmed")
NOTHING_SYNCED = dict.fromkeys(_COUNTS, 0) | {"problems": [], "attachments": None}


def test_a_conversation_with_no_node_running(pair):
    alice, bob = pair
    bob.call("allow", who=alice.address)
    asked = alice.send(f"Bob <{bob.address.upper()}>", "Which?", body="One or two?", expect="reply")
    assert alice.stands(asked) == ("queued", "unknown")
    assert alice.subjects("outbox") == ["Which?"]
    assert bob.sync() == NOTHING_SYNCED | {"ingested": 1}
    shown = bob.call("show", id=asked[:14].upper())
    assert (shown["id"], shown["body"], shown["external"], shown["origin"]) == (
        asked,
        "One or two?",
        True,
        alice.address,
    )
    assert shown["version"] == alice.call("show", id=asked)["version"]
    alice.sync()
    assert alice.stands(asked) == ("acknowledged", "ingested")
    assert (alice.subjects("outbox"), alice.call("status", id=asked)["expectation"]) == ([], "open")

    answer = bob.call("send", reply_to=asked, body="Two.")["id"]
    alice.sync()
    assert alice.subjects() == ["Re: Which?"]
    assert (alice.status(asked)["expectation"], alice.status(asked)["evidence"]) == ("satisfied", answer)
    [link] = alice.call("show", id=asked)["links"]
    assert (link["relation"], link["direction"], link["id"]) == ("reply_to", "in", answer)
    assert bob.status(asked)["expectation"] == "satisfied"


def test_a_reply_does_not_meet_a_decision(pair):
    alice, bob = pair
    bob.call("allow", who="a.test")
    asked = alice.send(bob, expect="decision")
    bob.sync()
    bob.call("send", reply_to=asked, body="Done.")
    assert alice.sync()["ingested"] == 1
    assert alice.call("status", id=asked)["expectation"] == "open"


def test_every_read_says_what_superseded_a_message(pair):
    alice, bob = pair
    bob.call("allow", who="a.test")
    old = alice.send(bob, "Price", body="Ten pounds")
    new = alice.call("send", supersedes=old, body="Twelve")["id"]
    bob.sync()
    for person in pair:
        assert person.call("show", id=old)["freshness"] == "superseded"
        assert [item["superseded_by"] for item in person.call("search", text="pound")["items"]] == [[new]]
    assert [item["superseded_by"] for item in bob.call("inbox")["items"]] == [[], [new]]
    with refused("not_author"):
        bob.send(alice, supersedes=new)


def test_each_recipient_stands_alone_and_no_relay_learns_the_audience(domains, pair):
    alice, bob = pair
    carol = domains[0].person()
    bob.call("allow", who=alice.address)
    sent = alice.call("send", to=[f"{bob.address}, {carol.address}", "nobody@b.test", alice.address], subject="All")
    assert sent["error"]["code"] == "name_unknown"
    assert "nobody@b.test" in sent["error"]["message"]
    assert not any(carol.address.encode() in data for (data,) in domains[1].relay_rows("SELECT data FROM ciphertexts"))
    for person in (bob, carol, alice, alice):
        person.sync()
    recipients = alice.call("status", id=sent["id"])["recipients"]
    assert [(each["delivery"], each["admission"]) for each in recipients] == [
        ("acknowledged", "ingested"),
        ("acknowledged", "held"),
        ("rejected", "unknown"),
        ("acknowledged", "ingested"),
    ]
    assert (alice.subjects(), alice.rows("SELECT count(*) FROM records")) == (["All"], [(1,)])
    assert alice.call("verify")["ok"]


def test_a_permanent_failure_exits_1_and_stays_in_sight_until_dismissed(pair):
    alice, bob = pair
    failed = alice.cli("send", "nobody@b.test", "--subject", "Lost", "--body", "", status=1)
    waiting = alice.send(bob, "Waiting")
    assert (failed["error"]["code"], alice.subjects("outbox")) == ("name_unknown", ["Lost", "Waiting"])
    with refused("input_invalid"):
        alice.call("dismiss", id=waiting)
    alice.call("dismiss", id=failed["id"])
    assert (alice.subjects("outbox"), alice.problem(failed["id"])) == (["Waiting"], "name_unknown")


def test_a_key_sends_once_and_refuses_another_message(pair):
    alice, bob = pair
    assert alice.send(bob, body="Same", key="k") == alice.send(bob.address.upper(), body="Same", key="k")
    with refused("key_conflict"):
        alice.send(bob, body="Other", key="k")
    assert bob.sync()["held"] == 1


def test_a_batch_is_packed_and_pages_in_order(domains, pair):
    alice, bob = pair
    bob.call("allow", who=alice.address)
    messages = [{"to": [bob.address], "subject": f"Number {n}", "key": str(n)} for n in range(300)]
    ids = alice.call("send_batch", messages=messages)["ids"]
    assert alice.call("send_batch", messages=messages)["ids"] == ids
    assert alice.rows("SELECT count(*) FROM envelopes") == [(2,)]
    assert bob.sync()["ingested"] == 300
    pages = [bob.call("inbox", limit=150)]
    pages.append(bob.call("inbox", limit=150, after=pages[0]["next"]))
    assert ([item["id"] for page in pages for item in page["items"]], pages[1]["next"]) == (ids[::-1], None)
    with refused("id_ambiguous"):
        bob.call("show", id="bafyreia")


def test_the_largest_messages_arrive(pair):
    alice, bob = pair
    bob.call("allow", who=alice.address)
    body = "é" * (limits.BODY_BYTES // 2)
    ids = alice.call("send_batch", messages=[{"to": bob.address, "subject": "😀" * 1000, "body": body}] * 6)["ids"]
    bob.sync()
    assert [bob.call("show", id=id_)["body"] for id_ in ids] == [body] * 6


@pytest.mark.parametrize(
    ("fault", "code", "cause"),
    [
        ({"to": ["bob"]}, "not_found", "not an address"),
        ({"to": [f"p{n}@b.test" for n in range(129)]}, "input_invalid", "128 recipients"),
        ({"body": "x" * (limits.BODY_BYTES + 1)}, "input_invalid", "524,288 bytes"),
        ({"body": "\ud800"}, "input_invalid", "body"),
        ({"subject": " "}, "input_invalid", "subject"),
        ({"expect": "miracle"}, "input_invalid", "expect"),
        ({"subjcet": "x"}, "input_invalid", "subjcet"),
        ({"reply_to": "bafyreiaaaaaaaaaaaa"}, "not_found", "No record"),
    ],
    ids=lambda value: json.dumps(value)[:20],
)
def test_one_bad_message_stops_a_whole_batch_and_is_named(pair, fault, code, cause):
    alice, bob = pair
    good = {"to": [bob.address], "subject": "Fine"}
    with refused(code) as caught:
        alice.call("send_batch", messages=[good, good | fault])
    assert caught.value.message.startswith("Message 2: ")
    assert cause in caught.value.message
    assert alice.rows("SELECT count(*) FROM events UNION ALL SELECT count(*) FROM deliveries") == [(0,), (0,)]


def test_a_running_node_is_woken_by_another_process(pair):
    alice, bob = pair
    bob.call("allow", who=alice.address)
    for daemon in [person.node.start(wait=False) for person in pair]:
        daemon.ready()
    for _ in range(3):  # three times within one of the node's own five-second looks
        id_ = alice.send(bob)
        until(lambda id_=id_: alice.stands(id_) == ("acknowledged", "ingested"), seconds=4)
    assert alice.cli("node", "serve", status=1)["error"]["code"] == "already_running"
    assert alice.sync() == NOTHING_SYNCED
    assert [person.node.stop() for person in pair] == [0, 0]


def test_a_node_collects_for_itself_only_while_no_installation_does(pair):
    alice, bob = pair
    bob.call("allow", who=alice.address)
    bob.node.start()
    bob.installation.start()
    assert bob.cli("installation", "serve", status=1)["error"]["code"] == "already_running"
    bob.installation.process.send_signal(signal.SIGSTOP)
    id_ = alice.send(bob)
    time.sleep(1)
    assert bob.subjects() == []
    bob.installation.kill()
    until(lambda: bob.subjects() == ["Hello"])
    until(lambda: alice.sync() and alice.stands(id_) == ("acknowledged", "ingested"))
    bob.node.stop()


def test_a_correction_asks_what_its_original_asked_and_closes_it(pair):
    alice, bob = pair
    old = alice.send(bob, expect="reply")
    new = alice.call("send", supersedes=old, body="Corrected")["id"]
    assert [alice.call("status", id=id_)["expectation"] for id_ in (old, new)] == ["closed", "open"]


def test_dismissing_concerns_only_failures_and_withdrawing_stops_the_rest(domains, pair):
    alice, bob = pair
    alice.call("peer_add", domain="c.test", url=domains[0].url)
    id_ = alice.send([bob.address, "nobody@b.test", "stuck@c.test"])
    assert alice.call("dismiss", id=id_)["recipients"] == 1
    assert [each["address"] for each in alice.call("outbox")["items"][0]["recipients"]] == [bob.address, "stuck@c.test"]
    assert alice.cli("withdraw", id_)["recipients"] == 2
    assert (alice.sync()["problems"], alice.subjects("outbox")) == ([], [])


def test_a_mistake_in_the_network_file_leaves_the_message_waiting_and_peer_add_keeps_comments(domains, pair):
    alice, bob = pair
    path = alice.home / "network.toml"
    text = f'# Ours\n[Peers]\n"A.test" = "{domains[0].url}"  # the first\n'
    path.write_text(text + "oops")
    assert (
        alice.cli("send", bob.address, "--subject", "S", "--body", "")["recipients"][0]["problem"]["code"]
        == "config_invalid"
    )
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    alice.call("peer_add", domain="b.test", url=domains[1].url)
    assert (path.read_text().startswith(text), alice.sync()["sent"]) == (True, 1)
    alice.call("peer_remove", domain="a.test")
    assert [each["domain"] for each in alice.call("peer_list")["items"]] == ["b.test"]


def test_search_finds_part_of_a_run_in_a_script_without_spaces(pair):
    alice, bob = pair
    id_ = alice.send(bob, "日本語の資料")
    assert [[item["id"] for item in alice.call("search", text=text)["items"]] for text in ("日本", "本日")] == [
        [id_],
        [],
    ]
