"""What one message costs running nodes, and that nothing is lost by what they leave for later."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import apsw
import pytest

from federation.core import cbor
from federation.core.envelope import parse_envelope
from federation.core.ids import digest
from federation.core.requests import Submit
from federation.core.turns import turn_of
from node import Workspace
from tests.proxy import Proxy
from tests.world import exchange, settle, until


@pytest.fixture
def talkers(world):
    """Alice and Bob know each other, her node is running, and all that goes to his domain passes the proxy."""
    with Proxy() as proxy:
        a, b = world.start(world.domain("a.test"), world.domain("b.test", url=proxy.url, port=proxy.target))
        alice, bob = a.person(), b.person()
        bob.call("allow", who="a.test")
        alice.send(bob, "Hello")
        exchange(bob, alice)
        alice.node.start()
        yield alice, bob, proxy


@contextmanager
def counting_commits(person):
    """Give a function that counts the commits since, by their marks in the write-ahead log."""
    path = person.home / "workspace.db"

    def marks():
        log = path.with_name("workspace.db-wal").read_bytes()
        heads = (log[start : start + 24] for start in range(32, len(log), 24 + int.from_bytes(log[8:12])))
        return sum(head[4:8] != bytes(4) and head[8:16] == log[16:24] for head in heads)

    with closing(apsw.Connection(str(path))) as reader:
        person.new()
        reader.execute("BEGIN; SELECT 1 FROM sqlite_schema").fetchall()  # so that the log is not begun afresh
        before = marks()
        yield lambda: marks() - before


def envelopes(proxy):
    requests = (Submit.decode(body) for path, body in proxy.seen if path.endswith("submit"))
    return [each for request in requests for data in request.envelopes if not turn_of(each := parse_envelope(data))]


def test_a_message_costs_one_commit_in_each_workspace_and_no_question_to_the_relay(talkers):
    alice, bob, proxy = talkers
    bob.node.start()
    questions, ids = proxy.count("status"), []
    with counting_commits(alice) as hers, counting_commits(bob) as his:
        start = time.monotonic()
        for number in range(60):
            ids.append(alice.send(bob, str(number)))
            until(lambda number=number: bob.subjects()[-1] == str(number))
        until(lambda: alice.stands(ids[-1]) == ("acknowledged", "ingested"))
        shared = 6 * (time.monotonic() - start) + 6  # notes, answers and turns, which come by the second
        assert 60 <= hers() <= 60 + shared
        assert 60 <= his() <= 60 + shared
    assert bob.subjects() == ["Hello", *map(str, range(60))]
    assert {alice.stands(id_) for id_ in ids} == {("acknowledged", "ingested")}
    assert proxy.count("status") - questions <= 2  # only if an answer has taken over two seconds


def test_what_is_erased_while_the_relay_is_taking_it_is_retracted_all_the_same(talkers):
    alice, bob, proxy = talkers
    price, erased, before = alice.new("decision", "Ten euros"), [], len(envelopes(proxy))

    def erase(path, answer):
        if len(envelopes(proxy)) > before and not erased:
            with Workspace(alice.home) as workspace:
                erased.append(workspace.call("erase", id=price, yes=True))
        return answer

    proxy.rewrite = erase
    alice.call("share", ids=[price], to=bob.address)
    until(lambda: erased)
    until(lambda: bob.sync() and bob.show(price)["freshness"] == "retracted")


@pytest.mark.parametrize("answer", ["ingested", "held"])
def test_what_had_left_unnoted_when_a_node_was_killed_is_retracted_once_its_reader_answers(talkers, answer):
    alice, bob, proxy = talkers
    bob = bob if answer == "ingested" else bob.world.domains[1].person()
    price, before, killed = alice.new("decision", "Ten euros"), len(envelopes(proxy)), []

    def kill(path, body):
        if len(envelopes(proxy)) > before and not killed:
            alice.node.kill(), killed.append(True)
        return body

    proxy.rewrite = kill
    alice.call("share", ids=[price], to=bob.address)
    until(lambda: killed)
    alice.call("erase", id=price, yes=True)
    settle(bob, alice)
    bob.call("allow", who=alice.address)
    assert bob.show(price)["freshness"] == "retracted"


@pytest.mark.parametrize("node", ["goes on", "stops"])
@pytest.mark.slow
def test_the_last_envelope_of_a_burst_is_followed_by_one_with_a_bookmark(talkers, node):
    alice, bob, proxy = talkers
    while True:  # on a busy machine, the two may be over a second apart
        before, start = len(envelopes(proxy)), time.monotonic()
        for count in (1, 2):
            last = alice.send(bob)
            until(lambda count=count, before=before: len(envelopes(proxy)) >= before + count)
        if time.monotonic() - start < 0.9:
            break
    if node == "stops":
        until(lambda: alice.stands(last)[0] == "queued")
        alice.node.stop()
    until(lambda: len(envelopes(proxy)) > before + 2)
    assert bob.sync()["ingested"] >= 2
    [(held,)] = bob.rows("SELECT held FROM bookmarks")
    until(lambda: alice.rows("SELECT given FROM bookmarks") == [(digest(*cbor.decode(held)),)])
    assert alice.alarms() == bob.alarms() == set()


@pytest.mark.slow
def test_a_bookmark_follows_even_a_message_that_is_answered_before_its_receipt_comes(talkers):
    alice, bob, proxy = talkers
    bob.node.start()
    is_open, delayed = "SELECT 1 FROM deliveries WHERE open AND kind = 'message'", []

    def delay_the_second(path, body):
        if path.endswith("submit") and len(envelopes(proxy)) == before + 2 and not delayed:
            delayed.append(time.monotonic() - start)
            until(lambda: not alice.rows(is_open))
        return body

    while not delayed or delayed[0] > 0.9:  # on a busy machine, the two may be over a second apart
        time.sleep(1.1)
        before, start, proxy.rewrite = len(envelopes(proxy)), time.monotonic(), delay_the_second
        delayed.clear()
        for count in (1, 2):
            alice.send(bob)
            until(lambda count=count, before=before: len(envelopes(proxy)) >= before + count)
        until(lambda: delayed and not alice.rows(is_open))
    until(lambda: len(envelopes(proxy)) > before + 2, 15)


@pytest.mark.slow
def test_sync_ends_though_its_node_is_never_idle(talkers):
    alice, bob, _ = talkers
    alice.call("allow", who="b.test")
    bob.node.start()
    over, deadline = threading.Event(), time.monotonic() + 20

    def talk(speaker, listener):
        with Workspace(speaker.home) as workspace:
            while not over.wait(0.02) and time.monotonic() < deadline:
                workspace.call("send", to=listener.address, subject="Chatter")

    with ThreadPoolExecutor(2) as threads:
        talking = [threads.submit(talk, *each) for each in ((alice, bob), (bob, alice))]
        until(lambda: len(alice.subjects()) > 20)
        sent = alice.send(bob)
        synced, in_time = alice.sync(), time.monotonic() < deadline
        over.set()
    assert [each.result() for each in talking] == [None, None]
    assert in_time and "error" not in synced
    assert alice.stands(sent)[0] in ("queued", "collected", "acknowledged")


@pytest.mark.parametrize("then", ["serves", "syncs"])
@pytest.mark.slow
def test_answers_that_were_waiting_when_a_node_was_killed_leave_when_it_is_back(talkers, then):
    alice, bob, _ = talkers
    bob.node.start()
    ids = []
    while not bob.rows("SELECT 1 FROM owed_answers"):
        bob.node.kill(), bob.node.start()
        for _ in range(3):
            ids.append(alice.send(bob))
            until(lambda: len(bob.subjects()) == len(ids) + 1)
        bob.node.kill()
    bob.node.start() if then == "serves" else bob.sync()
    until(lambda: {alice.stands(id_) for id_ in ids} == {("acknowledged", "ingested")})
    assert len(bob.subjects()) == len(ids) + 1


def test_calls_in_many_threads_share_connections_and_each_keeps_its_own_rights(pair):
    alice, _ = pair
    private = alice.new("folder", "Private")
    secret, bot = alice.new(folder=private), alice.agent(folders=[alice.new("folder", "Open")])

    def work(number):
        with Workspace(alice.home, token=bot.workspace.token if number % 2 else None) as workspace:
            for _ in range(5):
                workspace.call("new", kind="note", title=f"By {number}")
            return secret in [item["id"] for item in workspace.call("list", limit=1000)["items"]]

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(work, range(12))) == [True, False] * 6
    assert alice.call("verify")["problems"] == []


def test_a_workspace_that_is_dropped_without_being_closed_leaves_no_file_open(pair):
    alice, _ = pair
    alice.workspace.close()
    Workspace(alice.home).call("new", kind="note", title="Once")
    open_files = [os.path.realpath(each) for each in Path("/proc/self/fd").iterdir()]
    assert [each for each in open_files if each.startswith(f"{alice.home}/")] == []


def test_a_workspace_that_is_replaced_between_two_calls_is_read_afresh(pair):
    alice, _ = pair
    twin = alice.twin()
    mine = twin.new(title="Only in the twin")
    twin.workspace.close()
    alice.new(title="Only here")
    alice.home.rename(alice.home.with_suffix(".old"))
    twin.home.rename(alice.home)
    assert [item["id"] for item in alice.call("list")["items"]] == [mine]
