"""A real PostgreSQL primary and its standby, with and without a pooler in front."""

import asyncio
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection

import pytest

from directory import name_bindings
from federation import TidingsError, clock
from federation.core.checkpoints import Checkpoint
from federation.core.cosignatures import witness_key
from federation.core.requests import LogPage, Lookup, Problem, ReadLog, ReadTenure
from tests.core.test_cosignatures import tree_of
from tests.servers import Pooler, Postgres, Standby
from tests.witnesses.test_add_checkpoint import PlayedLog
from tests.world import PASSPHRASE, World, exchange, get, run, run_json, until

pytestmark = pytest.mark.slow


class Cluster(ExitStack):
    """A primary and a standby, with a database whose owner is no superuser."""

    def start(self, *, pooled):
        self.primary = self.enter_context(Postgres())
        self.primary.sql("CREATE ROLE plain LOGIN", "CREATE DATABASE domain OWNER plain")
        self.standby = self.enter_context(Standby(self.primary))
        self.pooler = self.enter_context(Pooler(self.primary)) if pooled else None
        servers = [self.pooler] if pooled else [self.primary, self.standby]
        return f"postgresql://plain@{','.join(f'127.0.0.1:{each.port}' for each in servers)}/domain"

    def fall_behind(self):
        self.standby.catch_up()
        self.standby.cut_off()

    def fail_over(self):
        self.primary.crash()
        self.standby.promote()
        if self.pooler:
            self.pooler.point_at(self.standby)


@pytest.fixture
def cluster():
    with Cluster() as cluster:
        yield cluster


def ask(domain, operation, request, seconds=30):
    """Give the directory's bytes, or its problem."""
    connection = HTTPConnection("127.0.0.1", domain.port, timeout=seconds)
    with closing(connection):
        connection.request("POST", f"/v1/directory/{operation}", request.encode())
        answer = connection.getresponse()
        return answer.read() if answer.status == 200 else Problem.model_validate_json(answer.read())


def checkpoint(domain, seconds=30):
    answer = ask(domain, "log", ReadLog(seen=[]), seconds)
    return None if isinstance(answer, Problem) else Checkpoint.parse(LogPage.decode(answer).checkpoint)


def is_healthy(domain):
    return get(f"{domain.url}/healthz")[0] == 200


@contextmanager
def watched(domain):
    """Keep asking for checkpoints, and then hold that no log was ever shown shorter, or with two roots of one size."""
    seen, done = [], threading.Event()

    def watch():
        while not done.wait(0.05):
            seen.extend(filter(None, [checkpoint(domain)]))

    with ThreadPoolExecutor(1) as thread:
        watching = thread.submit(watch)
        try:
            yield
        finally:
            done.set()
        watching.result()
    order = [(each.generation, each.size) for each in seen]
    assert len(set(order)) > 1
    assert order == sorted(order)
    assert len({each.tree for each in seen}) == len(set(order))


def diagnosis(domain):
    """Give what `doctor` finds wrong with the database."""
    steps = domain.cli("doctor", "--quick", status=1)["steps"]
    [step] = (each for each in steps if each["step"] == "database" and not each["ok"])
    assert step["remedy"] == "Do as the message says."
    return step["message"]


def inbox_size(person):
    return person.rows("SELECT count(*) FROM inbox")[0][0]


def test_an_asynchronous_failover_under_load_loses_no_mail_and_shows_no_second_log(cluster, world, tmp_path):
    a, b = world.start(world.domain("a.test"), world.domain("b.test", database=cluster.start(pooled=True)))
    alice, bob, away = a.person(), b.person(), b.person()
    for person in (alice, bob, away):
        person.call("allow", who="b.test" if person is alice else "a.test")
    sent = {alice: [], bob: [], away: []}

    def load(*ways):
        for sender, to in ways or ((alice, bob), (bob, alice)):
            sent[to] += (batch := [f"{sender.address} {len(sent[to]) + number}" for number in range(40)])
            sender.call("send_batch", messages=[{"to": to.address, "subject": each} for each in batch])

    def have_all(*people):
        return all(inbox_size(each) >= len(sent[each]) for each in people)

    def audit():
        return run_json("domain", "audit", b.url, "--state", tmp_path / "audit")

    with watched(b):
        alice.node.start(), bob.node.start()
        load()
        until(lambda: have_all(alice, bob))
        # The standby will have mail that is waiting, and lack its lease and its acknowledgement.
        load((alice, away))
        until(lambda: b.cli("status")["waiting"]["envelopes"])
        cluster.fall_behind()
        until(lambda: exchange(away) or have_all(away))
        # It will lack a member, a change of keys, turns, and mail that the relay has signed for and nobody has seen.
        late = b.person()
        late.call("allow", who="a.test")
        bob.call("keys_rotate")
        sent[late] = []
        load((alice, away), (alice, late), (alice, bob), (bob, alice))
        last = alice.send(away, "last")
        sent[away].append("last")
        until(lambda: alice.stands(last)[0] == "queued" and have_all(alice, bob))
        before = audit()
        load()
        cluster.fail_over()
        load()

        until(lambda: "domain failover" in get(f"{b.url}/healthz")[1])
        requests = {"lookup": Lookup(name=late.address.split("@")[0]), "tenure": ReadTenure(principal=bytes(32))}
        assert {ask(b, *each).code for each in requests.items()} == {"log_generation"}
        assert "domain failover" in diagnosis(b)
        assert b.cli("failover", "--lossless", status=1)["error"]["code"] == "log_rollback"
        assert checkpoint(b) is None
        assert b.cli("failover")["outcome"] == "new_log"
        assert b.cli("failover")["outcome"] == "unchanged"
        assert ask(b, "lookup", requests["lookup"]).retryable
        until(lambda: is_healthy(b))
        load()
        until(lambda: [each.sync() for each in (late, away, bob, alice)] and have_all(*sent))

    for person, subjects in sent.items():
        assert sorted(person.subjects()) == sorted(subjects)
        assert person.alarms() <= {"log_generation", "turn_unchecked"}
        assert person.rows("SELECT state FROM member_states") == [("active",)]
    assert "turn_unchecked" in away.alarms(), "its last turn was lost"
    after = audit()
    assert (after["ok"], after["has_proof"], after["principals"]) == (True, False, 3)
    assert after["generation"] > before["generation"]


async def test_a_crash_needs_nobody_and_a_synchronous_standby_keeps_the_log_and_a_clients_mail(cluster, world):
    [b] = world.start(world.domain("b.test", database=cluster.start(pooled=False)))
    cluster.primary.configure("synchronous_standby_names", "*")
    async with await b.client() as alice, await b.client() as bob:
        with watched(b):
            before = checkpoint(b)
            cluster.primary.crash()
            cluster.primary.start()
            until(lambda: is_healthy(b))
            assert checkpoint(b).tree == before.tree
            b.person()

            taken, failing = [], None
            for number in range(60):
                if number == 30:
                    failing = asyncio.create_task(asyncio.to_thread(cluster.fail_over))
                with suppress(TidingsError):
                    await alice.send(bob.account.address, subject=str(number), body="")
                    taken.append(str(number))
            await failing
            until(lambda: "domain failover" in get(f"{b.url}/healthz")[1])
            b.folder.keys["authority"].path.unlink()
            assert b.cli("failover", "--lossless")["outcome"] == "same_log"
            until(lambda: is_healthy(b))
            assert checkpoint(b).generation == before.generation
        arrived = set()
        while leases := await bob.collect():
            for leased in leases:
                arrived |= {mail.content.subject for mail in await bob.open(leased)}
                await bob.acknowledge(leased)
        assert arrived >= set(taken)
        assert len(taken) >= 30


def test_a_commit_that_a_synchronous_standby_lacks_is_not_signed_even_after_a_restart(cluster, world):
    [b] = world.start(world.domain("b.test", database=cluster.start(pooled=False)))
    b.person("leaver")
    before = checkpoint(b)
    b.directory.stop()
    # This leaves what a restart does of a commit that was waiting: it can be read, and the standby lacks it.
    cluster.fall_behind()
    b.cli("release", "leaver")
    cluster.primary.configure("synchronous_commit", "local")  # other commits need not even wait
    b.directory.start()
    cluster.primary.configure("synchronous_standby_names", "*")
    until(lambda: cluster.primary.sql("SHOW synchronous_standby_names") == [("*",)])
    with pytest.raises(TimeoutError):
        checkpoint(b, seconds=2)
    cluster.fail_over()
    assert b.cli("failover", "--lossless")["outcome"] == "same_log"
    assert until(lambda: checkpoint(b)).tree == before.tree


def test_a_witness_cosigns_no_fork_of_what_its_database_lost(cluster, world):
    a, w = world.start(world.domain("a.test"), world.domain("w.test", database=cluster.start(pooled=False)))
    log, fork = PlayedLog(a, w), tree_of([0, *range(91, 100)])
    assert log.add(0, 1) == 200
    cluster.fall_behind()
    assert log.add(1, 9) == 200
    cluster.fail_over()
    until(lambda: "domain failover" in get(f"{w.url}/healthz")[1])
    assert (log.post(log.body(1, 10, fork))[0], log.add(9, 10)) == (503, 503)
    assert "a.test" in w.cli("failover", "--lossless", status=1)["error"]["message"]

    assert w.cli("failover")["new_witness_key"]
    assert witness_key(w.folder.descriptor()) != log.witness_key
    assert log.post(log.body(1, 10, fork))[:2] == (409, b"9\n")
    assert (log.post(log.body(9, 10, fork))[0], log.add(9, 10)) == (422, 200)


def test_a_host_that_remembers_nothing_signs_nothing_after_a_promotion(cluster, world, tmp_path):
    [b] = world.start(world.domain("b.test", database=cluster.start(pooled=False)))
    cluster.fall_behind()
    b.person()
    b.cli("backup", file := tmp_path / "backup", env=(secret := {"TIDINGS_PASSPHRASE": PASSPHRASE}))
    b.directory.stop()
    shutil.rmtree(b.folder.path / "directory/signed")
    cluster.fail_over()
    for command in (["serve"], ["migrate", "--database", "sqlite"]):
        assert b"domain failover" in run("domain", *command, "--dir", b.folder.path).stderr
    b.cli("restore", file, "--replace", env=secret)
    b.directory.start()
    assert checkpoint(b).size == 3


def test_a_server_that_went_back_with_no_promotion_is_found_out(cluster, world):
    """A standby that is started as a primary keeps its timeline, as a snapshot of a disk does."""
    [b] = world.start(world.domain("b.test", database=cluster.start(pooled=False)))
    cluster.fall_behind()
    b.person()
    b.directory.kill()
    cluster.primary.crash(), cluster.standby.crash()
    (cluster.standby.folder / "data/standby.signal").unlink()
    cluster.standby.start()
    assert "signed a log of 3 entries" in diagnosis(b)
    assert b.cli("failover")["outcome"] == "new_log"
    b.directory.start()
    assert checkpoint(b).size == 0


@pytest.mark.parametrize(
    ("mode", "settings"),
    [("transaction", {}), ("transaction", {"server_round_robin": 1, "min_pool_size": 5}), ("statement", {})],
)
def test_a_pooler_that_shares_sessions_is_refused_before_anything_is_made(postgres, tmp_path, mode, settings):
    with Pooler(postgres, mode, **settings) as pooler:
        line = ["domain", "init", "b.test", "--url", "https://b.test", "--dir", tmp_path / "b", "--database"]
        error = run_json(*line, pooler.url(postgres.database()), status=1)["error"]
    assert (error["code"], "pool_mode = session" in error["message"]) == ("storage_failed", True)
    assert not (tmp_path / "b/domain.toml").exists()


def test_a_pooler_that_is_changed_under_a_daemon_is_found_out_and_can_be_changed_back(postgres, tmp_path):
    with Pooler(postgres) as pooler, World(tmp_path, pooler.url(postgres.database())) as world:
        [b] = world.start(world.domain("b.test"))
        alice, bob = b.person(), b.person()
        pooler.settings["pool_mode"] = "transaction"
        pooler.point_at(postgres)
        id_ = alice.send(bob)
        assert alice.stands(id_)[0] == "outbox"
        assert not is_healthy(b)
        assert "pool_mode = session" in b.directory.log.read_text()
        assert "pool_mode = session" in diagnosis(b)
        pooler.settings["pool_mode"] = "session"
        pooler.point_at(postgres)
        until(lambda: alice.sync() and alice.stands(id_)[0] == "queued")


def test_a_first_message_to_a_lost_name_waits_a_day_for_its_holder(world, tmp_path):
    a, b = world.two_domains()
    b.cli("backup", file := tmp_path / "backup", env=(secret := {"TIDINGS_PASSPHRASE": PASSPHRASE}))
    alice, late = a.person(), b.person()
    late.call("allow", who="a.test")
    b.directory.stop()
    b.cli("restore", file, "--replace", env=secret)
    b.directory.start()
    id_ = alice.send(late)
    assert (alice.stands(id_)[0], alice.problem(id_)) == ("outbox", "name_unknown")
    until(lambda: late.sync() and alice.sync() and late.subjects() == ["Hello"])
    with b.folder.directory() as db:
        name_bindings.await_lost(db, clock.now() - 86_500)
    problem = ask(b, "lookup", Lookup(name="nobody"))
    assert (problem.code, problem.retryable) == ("name_unknown", False)
