"""Two replicas of each daemon, on PostgreSQL, behind nginx with TLS."""

import asyncio
import signal
import time
from collections import Counter
from contextlib import suppress

import psycopg
import pytest
from aiohttp import ClientSession

from federation import Account, Client, TidingsError, clock
from federation.core.checkpoints import Checkpoint
from federation.core.proofs import Prover
from federation.core.requests import Collect, Collected, LogPage, ReadLog, Submit
from tests.daemons.test_connections import begin_to_wait, names
from tests.daemons.test_relay import Post
from tests.kit import append, rotated
from tests.servers import Authority, Nginx, Postgres
from tests.world import PASSPHRASE, World, get, run_json, until


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    with Postgres() as postgres, World(folder) as world, Nginx(folder) as nginx:
        authority, a = Authority(folder), world.domain("a.test")
        settings = {"database": postgres.database(), "http": {"trusted_proxies": "127.0.0.1"}}
        quotas = {"lease_seconds": 30, "sender": {"envelopes": 150}}
        b = world.domain("b.test", apart=True, url=nginx.url, relay_url=nginx.url, relay=quotas, **settings)
        b.directories, b.relays = [b.directory, b.replica("directory")], [b.relay, b.replica("relay")]
        b.postgres, b.authority = postgres, authority
        for domain in (a, b):
            authority.trust(domain.folder.path)
        world.start(a, b)
        nginx.start(*([each.ports[0] for each in role] for role in (b.directories, b.relays)))
        yield a, b


def person(domain, authority):
    found = domain.world.home()
    for each in domain.world.domains:
        found.call("peer_add", domain=each.name, url=each.url)
    authority.trust(found.home)
    found.address = found.call("join", invite=domain.invite())["address"]
    return found


@pytest.fixture
async def post(site):
    peers = {each.name: each.url for each in site}
    async with (
        Client(Account.create(), peers=peers, ca_file=site[1].authority.file) as alice,
        Client(Account.create(), peers=peers, ca_file=site[1].authority.file) as bob,
    ):
        await alice.join(site[0].invite()), await bob.join(site[1].invite())
        yield Post(alice, bob, await alice.resolve(bob.account.address))


async def at(replica, operation, body):
    """Past the proxy, to one replica."""

    async with (
        ClientSession() as session,
        session.post(f"http://127.0.0.1:{replica.ports[0]}/v1/{operation}", data=body) as answer,
    ):
        return await answer.read()


def proof(prover: Prover, **how):
    return prover.prove(
        "collect", "b.test", Collect(**{"limit": 3, "wait": 0, "reclaim": False, "skip": [], **how}), clock.now()
    )


async def test_a_stream_through_the_proxy_is_pushed_what_either_replica_takes(site, post):
    parts, nonces = asyncio.Queue(), set(site[1].relay_state()["nonces"])
    waiting = await begin_to_wait(post, parts.put, limit=3)
    for replica in site[1].relays:
        await at(replica, "relay/submit", Submit(envelopes=[(envelope := post.seal()).data]).encode())
        assert names(await asyncio.wait_for(parts.get(), 5)) == [envelope.name]
    await post.submit(last := post.seal())
    assert (await waiting, set(site[1].relay_state()["nonces"]) - nonces) == ([last.name], set())


async def test_a_submission_to_one_replica_wakes_a_collector_on_the_other_and_they_share_nonces(site, post):
    first, second = site[1].relays
    waiting = asyncio.create_task(at(first, "relay/collect", used := proof(post.installation, wait=30)))
    await asyncio.sleep(0.5)
    envelope, started = post.seal(), time.monotonic()
    await at(second, "relay/submit", Submit(envelopes=[envelope.data]).encode())
    assert [each.envelope for each in Collected.decode(await waiting).envelopes] == [envelope.name]
    assert time.monotonic() - started < 2
    assert b"proof_replayed" in await at(second, "relay/collect", used)


async def test_the_quota_is_exact_and_no_leases_overlap_although_a_replica_dies(site, post):
    envelopes = [post.seal() for _ in range(160)]
    answers = await asyncio.gather(*(post.submit(*envelopes[start::16]) for start in range(16)))
    assert Counter(each for answer in answers for each in answer) == {"queued": 150, "quota_exceeded": 10}
    leased = []

    async def collector():
        for _ in range(12):
            with suppress(TidingsError):
                leased.extend(await post.collect(limit=2))
            if len(leased) >= 40:
                site[1].relay.process.send_signal(signal.SIGKILL)

    await asyncio.gather(*(collector() for _ in range(10)))
    site[1].relay.kill(), site[1].relay.start()
    assert len(leased) == len(set(leased)) >= 150 - 10 * 2, "only the answers that were under way are lost"
    assert len(set(await post.collect(reclaim=True))) == 150


async def test_racing_appends_have_one_winner(site, post):
    for _ in range(5):
        rivals = [rotated(post.bob.account.principal, ["signing"], clock.now()) for _ in range(8)]
        outcomes = await asyncio.gather(*(append(post.bob, each.history) for each in rivals), return_exceptions=True)
        assert Counter(getattr(each, "code", "won") for each in outcomes) == {"won": 1, "head_conflict": 7}
        [post.bob.account.principal] = (
            one for one, its in zip(rivals, outcomes, strict=True) if not hasattr(its, "code")
        )
    assert (await asyncio.to_thread(site[1].cli, "audit"))["ok"]


async def test_replicas_sign_by_one_clock(site, post):
    ahead = site[1].directories[1]
    ahead.stop(), ahead.start(clock=60)
    body = ReadLog(seen=[]).encode()
    page = LogPage.decode(await at(ahead, "directory/log", body))
    ahead.stop(), ahead.start()
    assert abs(Checkpoint.parse(page.checkpoint).time - clock.now()) < 30


@pytest.mark.slow
def test_mail_crosses_once_while_replicas_are_killed_and_postgresql_restarts(site):
    a, b = site
    alice, bob = person(a, b.authority), person(b, b.authority)
    bob.call("allow", who="a.test")
    alice.node.start(), bob.node.start()
    subjects, health = [], [f"http://127.0.0.1:{each.ports[0]}/healthz" for each in b.daemons]

    def load():
        subjects.extend(batch := [f"Message {len(subjects) + number}" for number in range(500)])
        alice.call("send_batch", messages=[{"to": bob.address, "subject": each, "body": "x" * 1000} for each in batch])

    for victim in b.daemons:
        load()
        time.sleep(0.1)
        victim.kill()
        load()
        until(lambda: bob.rows("SELECT count(*) FROM inbox") >= [(len(subjects) - 500,)], 120)
        victim.start()
    pids = [each.process.pid for each in b.daemons]
    load()
    b.postgres.crash()
    until(lambda: [get(url)[0] for url in health] == [503] * 4)
    load()
    b.postgres.start()
    until(lambda: [get(url)[0] for url in health] == [200] * 4)
    until(lambda: alice.sync() and bob.rows("SELECT count(*) FROM inbox") == [(len(subjects),)], 120)
    assert sorted(bob.subjects()) == sorted(subjects)
    assert [each.process.pid for each in b.daemons if each.process.poll() is None] == pids
    time.sleep(3)
    alice.send(bob, "after")
    until(lambda: bob.call("inbox", limit=1)["items"][0]["subject"] == "after", 10)
    assert "xqpassword" not in "".join(each.log.read_text() for each in b.daemons)


def test_a_restore_is_refused_while_another_host_serves(site, tmp_path):
    b, secret = site[1], {"TIDINGS_PASSPHRASE": PASSPHRASE}
    b.cli("backup", file := tmp_path / "backup", env=secret)
    line = ["domain", "restore", file, "--replace", "--dir", tmp_path / "drill", "--database"]
    assert run_json(*line, b.folder.config().database, env=secret, status=1)["error"]["code"] == "domain_in_use"
    assert run_json(*line, "sqlite", env=secret)["database"] == "sqlite"
    assert get(f"http://127.0.0.1:{b.port}/healthz")[0] == 200


@pytest.mark.slow
def test_without_its_synchronous_standby_a_relay_refuses_and_still_stops(tmp_path):
    with Postgres() as server, World(tmp_path, url := server.database()) as world:
        [b] = world.start(world.domain("b.test"))
        alice, bob = b.person(), b.person()
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
            connection.execute("SELECT pg_reload_conf()")
        until(lambda: get(f"{b.url}/healthz")[0] == 503)
        assert alice.stands(alice.send(bob))[0] == "outbox"
        assert b.relay.stop() == 0
