"""Faults of the network. Those about private addresses and redirects are in `tests/client/test_guard.py`."""

from federation import Account, Client
from federation.core.limits import DAY
from federation.core.requests import Collected
from tests.kit import refused
from tests.node.mail.outbound.test_delivery_faults import correspondents
from tests.proxy import Proxy
from tests.world import Daemon, free_port, run_json, until


async def test_requests_verify_through_a_proxy_and_not_at_another_relay(world):
    with Proxy("/mail/tidings") as proxy:
        a, b = world.start(world.domain("a.test"), world.domain("b.test", url=proxy.url, port=proxy.target))
        async with await a.client() as alice, await b.client() as bob:
            await alice.send(bob.account.address, subject="Hello", body="")
            [mail] = await bob.open((await bob.collect())[0])
        assert mail.content.subject == "Hello"
        [proof] = [body for path, body in proxy.seen if path == "/v1/relay/collect"]
        async with Client(Account.create(), peers={"a.test": a.url, "b.test": b.url}) as eve:
            for domain, code in (("a.test", "proof_scope"), ("b.test", "proof_replayed")):
                with refused(code):
                    await eve.resolver.domains.call(domain, "relay", "collect", proof, Collected)


def test_a_clock_ten_minutes_off_is_named_and_loses_nothing(domains):
    alice, bob = correspondents(*domains)
    for error in (600, -600):
        sent = alice.cli("send", bob.address, "--subject", "Hello", "--body", "", clock=error)
        for problem in (sent["recipients"][0]["problem"], bob.cli("sync", clock=error, status=1)["error"]):
            assert (problem["code"], "clock" in problem["message"]) == ("clock_skew", True)
    alice.sync()
    assert bob.sync()["ingested"] == 2


def test_mail_queued_days_ago_still_opens_and_what_outlived_its_expiry_is_dropped_in_sight(world):
    a, b = world.two_domains()
    alice, bob, absent = *correspondents(a, b), b.person()
    alice.send(bob), alice.send(absent)
    absent.installation.start()
    until(lambda: b.relay_rows("SELECT count(*) FROM ciphertexts") == [(1,)])
    for daemon in (absent.installation, a.relay, b.relay):
        daemon.stop()
    world.start(a, b, clock=20 * DAY)
    assert bob.cli("sync", clock=20 * DAY)["ingested"] == 1
    absent.cli("sync", clock=31 * DAY, status=1)
    assert absent.call("spool_dropped")["items"] == [], "only this machine says that it has expired"
    a.relay.stop(), b.relay.stop()
    world.start(a, b, clock=31 * DAY)
    absent.cli("sync", clock=31 * DAY)
    assert [item["problem"]["code"] for item in absent.call("spool_dropped")["items"]] == ["envelope_expired"]


def test_a_corrected_relay_url_is_picked_up_at_the_next_failure(world):
    a, b = world.start(world.domain("a.test"), world.domain("b.test", apart=True))
    alice, bob = correspondents(a, b)
    alice.node.start(), bob.node.start()
    first = alice.send(bob)
    until(lambda: alice.stands(first) == ("acknowledged", "ingested"))
    b.relay.stop()
    second, port = alice.send(bob), free_port()
    until(lambda: alice.problem(second) == "unreachable")
    run_json("domain", "publish", "--dir", b.folder.path, "--relay-url", f"http://127.0.0.1:{port}")
    Daemon(world, world.folder / "moved.log", ["relay", "serve", "--dir", b.folder.path], [port]).start()
    until(lambda: alice.stands(second) == ("acknowledged", "ingested"))


def test_a_relay_that_cannot_look_the_sender_up_says_what_its_operator_must_do(world):
    a, b = world.two_domains()
    alice, bob = correspondents(a, b)
    b.folder.network.add_peer("a.test", a.url + "/private-path")
    id_ = alice.send(bob)
    problem = alice.status(id_)["problem"]
    assert (problem["code"], "domain peer add" in problem["message"]) == ("lookup_failed", True)
    assert "private-path" not in problem["message"]
    run_json("domain", "peer", "add", "A.test", a.url, "--dir", b.folder.path)
    assert alice.sync()["sent"] == 1, "with no restart of the relay"
