"""Faults of delivery that users of comparable systems have met."""

import asyncio
import signal

import pytest

from federation import clock
from federation.core.envelope import parse_envelope
from federation.core.limits import DAY
from federation.service.config import NetworkConfig, NetworkFile
from node.mail.outbound.outbox import PATIENCE
from tests.kit import message, wrap
from tests.proxy import Proxy
from tests.world import until

DIE_AT = "import os, {module}\n{module}.{function} = lambda *_, **__: os.kill(os.getpid(), 9)"


def correspondents(a, b):
    alice, bob = a.person(), b.person()
    bob.call("allow", who="a.test")
    return alice, bob


def test_with_the_network_down_send_succeeds_says_why_and_arrives_later_unaided(world):
    a, b = world.two_domains()
    alice, bob = correspondents(a, b)
    a.relay.stop(), b.relay.stop()
    id_ = alice.cli("send", bob.address, "--subject", "Offline", "--body", "Words")["id"]
    [status] = alice.cli("status", id_)["recipients"]
    assert (status["delivery"], status["waiting_for"]) == ("outbox", "the directory of b.test")
    assert (status["problem"]["code"], b.url in status["problem"]["message"]) == ("unreachable", True)
    assert alice.call("verify")["ok"]
    assert alice.cli("sync", status=1)["error"]["code"] == "unreachable"
    alice.node.start(), bob.node.start()
    world.start(a, b)
    until(lambda: alice.stands(id_) == ("acknowledged", "ingested"))
    assert (bob.subjects(), alice.problem(id_)) == (["Offline"], None)


def test_a_relay_is_down_for_a_week_and_the_sender_restarts_meanwhile(world):
    a, b = world.start(world.domain("a.test"), world.domain("b.test", apart=True))
    alice, bob = correspondents(a, b)
    b.relay.stop()
    id_ = alice.send(bob)
    for _ in range(9):
        alice.sync()
    [(failures, due)] = alice.rows("SELECT failures, due FROM routes")
    assert (failures, 80 < due - clock.now() <= 121) == (10, True), (
        "backoff survives restarts, and stops at two minutes"
    )
    a.directory.stop(), b.directory.stop()
    world.start(a, b, clock=7 * DAY)
    alice.node.start(clock=7 * DAY), bob.node.start(clock=7 * DAY)
    until(lambda: alice.stands(id_) == ("acknowledged", "ingested"))
    assert bob.subjects() == ["Hello"]


async def test_one_envelope_of_a_hundred_cannot_be_opened(domains):
    bob = await asyncio.to_thread(domains[1].person)
    bob.call("allow", who="a.test")
    async with await domains[0].client() as alice:
        me, to = alice.account.principal, await alice.resolve(bob.address)
        envelopes = [alice.seal([message(me, to, subject=str(n))], to) for n in range(100)]
        bad = envelopes[50] = parse_envelope(wrap(envelopes[50].sealed.header, bytes(2000), me.key("signing")))
        await alice.relays.submit("b.test", envelopes)
        assert (await bob.sync_in_thread())["ingested"] == 99
        answers = [mail.content for leased in await alice.collect() for mail in await alice.open(leased)]
    assert [(each.envelope, each.code) for answer in answers for each in answer.resend] == [
        (bad.name, "envelope_unopenable")
    ]
    assert [item["problem"]["code"] for item in bob.call("spool_dropped")["items"]] == ["envelope_unopenable"]


def test_a_sender_that_is_told_seals_afresh(domains, monkeypatch):
    alice, bob = correspondents(*domains)
    with monkeypatch.context() as patch:
        patch.setattr("federation.core.xwing.seal", lambda *_: bytes(2000))
        id_ = alice.send(bob)
    assert bob.sync()["ingested"] == 0
    assert alice.sync()["sent"] == 1
    bob.sync(), alice.sync()
    assert (bob.subjects(), alice.stands(id_), alice.problem(id_)) == (["Hello"], ("acknowledged", "ingested"), None)


@pytest.mark.parametrize(
    ("victim", "module", "function"),
    [
        ("alice", "node.mail.outbound.outbox", "submitted"),
        ("bob", "node.installation.spool", "Spool.add"),
        ("bob", "federation.client.relays", "Relays.acknowledge"),
        ("bob", "node.mail.outbound.dispositions", "enqueue"),
        ("bob", "node.installation.spool", "Spool.remove"),
        ("bob", "federation.client.relays", "Relays.submit"),
    ],
)
def test_a_node_killed_on_either_side_of_a_commit_loses_nothing_and_doubles_nothing(domains, victim, module, function):
    people = dict(zip(("alice", "bob"), correspondents(*domains), strict=True))
    alice, bob = people.values()
    doomed = people[victim].node.start(prelude=DIE_AT.format(module=module, function=function))
    id_ = alice.send(bob)
    assert doomed.process.wait(30) == -signal.SIGKILL
    for person in (alice, bob, alice):
        person.sync()
    assert (bob.subjects(), alice.stands(id_)) == (["Hello"], ("acknowledged", "ingested"))
    assert bob.call("verify")["ok"]


def test_a_relay_killed_just_after_a_receipt_has_the_envelope(world):
    a, b = world.two_domains()
    alice, bob = correspondents(a, b)
    id_ = alice.send(bob)
    b.relay.kill()
    assert alice.stands(id_) == ("queued", "unknown")
    b.relay.start()
    assert bob.sync()["ingested"] == 1


def test_a_lost_receipt_takes_no_second_place_in_the_mailbox(world):
    with Proxy() as proxy:
        b = world.domain("b.test", url=proxy.url, port=proxy.target)
        alice, bob = correspondents(*world.start(world.domain("a.test"), b))
        proxy.fault = lambda path: "lose the answer" if path.endswith("submit") and proxy.count("submit") < 3 else None
        alice.node.start()
        id_ = alice.send(bob)
        until(lambda: alice.stands(id_) == ("queued", "unknown"))
        assert (proxy.count("submit"), b.relay_rows("SELECT count(*) FROM envelopes")) == (3, [(1,)])


def test_a_relay_that_has_lost_an_envelope_is_given_it_again(world):
    a, b = world.two_domains()
    alice, bob = correspondents(a, b)
    id_ = alice.send(bob)
    b.relay.stop()
    for file in b.folder.relay_database.parent.glob("relay.db*"):
        file.unlink()
    b.relay.start()
    for person in (alice, bob, alice):
        person.sync()
    assert (bob.subjects(), alice.stands(id_)) == (["Hello"], ("acknowledged", "ingested"))


def test_mail_that_was_handed_over_and_never_answered_is_sent_again(world):
    a, b = world.two_domains()
    alice, bob = correspondents(a, b)
    id_ = alice.send(bob)
    bob.installation.start()
    until(lambda: alice.sync() and alice.stands(id_) == ("acknowledged", "unknown"))
    assert alice.sync()["sent"] == 0, "not at once: the recipient's node may only be off"
    for daemon in (bob.installation, a.relay, b.relay):
        daemon.stop()
    for file in (bob.home / "installation").glob("spool.db*"):
        file.unlink()
    world.start(a, b, clock=PATIENCE + 5)
    for person in (alice, bob, alice):
        person.cli("sync", clock=PATIENCE + 5)
    assert (bob.subjects(), alice.stands(id_)) == (["Hello"], ("acknowledged", "ingested"))


def test_a_message_outlives_the_envelope_that_it_shared_with_an_older_one(world):
    a, b = world.two_domains()
    alice, bob = correspondents(a, b)
    a.relay.stop(), b.relay.stop()
    old = alice.send(bob, "Old")
    for day, people in ((29, [alice]), (31, [alice, bob, alice])):
        world.start(a, b, clock=day * DAY)
        if day == 29:
            new = alice.cli("send", bob.address, "--subject", "New", "--body", "", clock=day * DAY)["id"]
            assert b.relay_rows("SELECT count(*) FROM envelopes") == [(1,)]
        for person in people:
            person.cli("sync", clock=day * DAY)
        a.relay.stop(), b.relay.stop()
    assert (bob.subjects(), alice.stands(old)[0], alice.stands(new)[1]) == (["New"], "expired", "ingested")


def test_a_proxy_with_a_small_body_limit_holds_up_only_what_cannot_pass_it(world):
    with Proxy() as proxy:
        b = world.domain("b.test", url=proxy.url, port=proxy.target)
        alice, bob = correspondents(*world.start(world.domain("a.test"), b))
        proxy.fault = lambda path: "too large" if len(proxy.seen[-1][1]) > 100_000 else None
        messages = [{"to": bob.address, "subject": str(n), "body": "x" * (1000 if n else 200_000)} for n in range(300)]
        ids = alice.call("send_batch", messages=messages)["ids"]
        assert bob.sync()["ingested"] == 299
        assert (alice.stands(ids[0])[0], alice.problem(ids[0])) == ("outbox", "request_too_large")


def test_unlisting_a_domain_rejects_only_what_never_left_and_that_never_leaves(domains):
    alice, bob = correspondents(*domains)
    network = NetworkFile(alice.home)
    alice.node.start()
    left = alice.send(bob, "Left")
    until(lambda: alice.stands(left)[0] == "queued")
    NetworkConfig(federation="listed", peers={"a.test": domains[0].url}).save(network.path)
    stopped = alice.send(bob, "Stopped")
    until(lambda: alice.stands(stopped)[0] == "rejected")
    assert alice.stands(left)[0] == "queued"
    alice.call("peer_add", domain="b.test", url=domains[1].url)
    later = alice.send(bob, "Later")
    until(lambda: alice.stands(later)[0] == "queued")
    bob.sync()
    assert bob.subjects() == ["Left", "Later"]


def test_sync_says_that_mail_cannot_be_collected_even_when_a_node_is_running(world):
    [a] = world.start(world.domain("a.test"))
    alice = a.person()
    alice.node.start(), a.relay.stop()
    assert alice.sync()["error"]["code"] == "unreachable"


def test_neither_acknowledged_ciphertext_nor_refused_text_stays_on_disk(world):
    a, b = world.two_domains()
    alice, bob = a.person(), b.person()
    id_ = alice.send(bob, body="rhubarb " * 4000)
    [(envelope,)] = b.relay_rows("SELECT data FROM ciphertexts")
    bob.sync()
    bob.call("held_refuse", id=id_)
    b.relay.stop()
    for folder, trace in ((b.folder.path, envelope[9000:9064]), (bob.home, b"rhubarb rhubarb")):
        assert not [file for file in folder.rglob("*") if file.is_file() and trace in file.read_bytes()]


def test_a_refused_message_frees_its_place_in_the_mailbox(world):
    a, b = world.two_domains(relay={"mailbox": {"envelopes": 1}})
    alice, bob, carol = a.person(), b.person(), a.person()
    bob.call("block", who=alice.address)
    unwanted, wanted = alice.send(bob), carol.send(bob)
    assert (carol.stands(wanted), carol.problem(wanted)) == (("outbox", "unknown"), "quota_exceeded")
    for person in (bob, carol, alice):
        person.sync()
    assert (alice.stands(unwanted), carol.stands(wanted)) == (("acknowledged", "refused"), ("queued", "unknown"))


@pytest.mark.slow
def test_a_directory_that_hangs_holds_up_only_its_own_domains_mail(world):
    with Proxy() as proxy:
        c = world.domain("c.test", url=proxy.url, port=proxy.target)
        a, b, _ = world.start(world.domain("a.test"), world.domain("b.test"), c)
        alice, bob, carol = a.person(), b.person(), c.person()
        bob.call("allow", who="a.test"), bob.call("allow", who="c.test")
        carol.send(bob, "From behind the hang")
        proxy.fault = lambda path: "hang"
        alice.node.start(), bob.node.start()
        stuck, free = alice.send(carol), alice.send(bob, "Unhindered")
        until(lambda: alice.stands(free) == ("acknowledged", "ingested"), seconds=7)
        assert (bob.subjects(), alice.problem(stuck)) == (["Unhindered"], None), "before the hung lookups gave up"

        until(lambda: alice.problem(stuck) == "timeout")
        [item] = alice.call("outbox")["items"]
        assert (item["id"], item["recipients"][0]["delivery"]) == (stuck, "outbox")
        assert proxy.url in item["recipients"][0]["problem"]["message"]
        until(lambda: [item["problem"]["code"] for item in bob.call("spool_waiting")["items"]] == ["timeout"])

        proxy.fault = lambda path: None
        proxy.released.set()
        until(lambda: len(bob.subjects()) == 2 and alice.stands(stuck)[0] == "queued")


def test_after_30_days_a_message_is_shown_as_expired_but_not_by_one_machines_clock(world):
    a, b = world.two_domains()
    alice, bob = correspondents(a, b)
    id_ = alice.send(bob)
    alice.cli("sync", clock=30 * DAY, status=1)
    assert (alice.stands(id_), alice.problem(id_)) == (("queued", "unknown"), "clock_skew")
    a.relay.stop(), b.relay.stop()
    alice.cli("sync", clock=30 * DAY, status=1)
    assert (alice.stands(id_), alice.problem(id_)) == (("queued", "unknown"), "unreachable")
    world.start(b, clock=30 * DAY)
    world.start(a)
    alice.cli("sync", clock=30 * DAY, status=1)
    assert alice.stands(id_) == ("queued", "unknown"), "the recipient's domain cannot outvote her own"
    a.relay.stop()
    world.start(a, clock=30 * DAY)
    alice.cli("sync", clock=30 * DAY)
    assert (alice.stands(id_), alice.problem(id_)) == (("expired", "unknown"), "message_expired")
    assert (alice.subjects("outbox"), alice.rows("SELECT * FROM routes")) == (["Hello"], [])
