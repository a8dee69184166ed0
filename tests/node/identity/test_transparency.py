"""A dishonest directory is the real one, run on a database that its operator has copied or tampered with."""

import asyncio
import shutil
from contextlib import closing

import apsw
import pytest

from directory.transparency_log import Log
from federation import clock
from federation.core import limits
from federation.core.log import Leaf
from federation.core.requests import Attested, LogPage, Lookup
from tests.kit import append, refused, rotated
from tests.node.identity.conftest import acquaint
from tests.proxy import Proxy
from tests.world import exchange, next_second, query, run, run_json


@pytest.fixture
def setting(world):
    with Proxy() as proxy:
        a, b = world.start(world.domain("a.test", url=proxy.url, port=proxy.target, apart=True), world.domain("b.test"))
        yield a, b, proxy


def save(domain, name):
    with closing(apsw.Connection(str(domain.folder.directory_database))) as db:
        db.execute("VACUUM INTO ?", (str(domain.world.folder / name),))


def put_back(domain, name, *, start=True):
    domain.directory.stop()
    for file in domain.folder.directory_database.parent.glob("directory.db*"):
        file.unlink()
    shutil.copy(domain.world.folder / name, domain.folder.directory_database)
    if start:
        domain.directory.start()


def proof_of(person, code, domain):
    """The statement of the alarm's proof, saved and then checked as an outsider would."""
    [alarm] = [each for each in person.cli("alarms", "list")["items"] if each["code"] == code]
    file = person.world.folder / f"{code}.proof"
    person.cli("alarms", "save", alarm["id"], file)
    checked = run_json("alarms", "check", file, "--authority", domain.folder.descriptor().authority.hex())
    assert (
        run_json("alarms", "check", file, "--authority", "0" * 64, status=1)["error"]["code"] == "misconduct_unproven"
    )
    file.write_bytes(file.read_bytes().replace(b"time 1", b"time 2").replace(b"position", b"positiom"))
    assert run_json("alarms", "check", file, status=1)["error"]["code"] == "misconduct_unproven"
    return checked["statement"]


def test_two_views_are_caught_by_the_checkpoints_in_envelopes(setting):
    a, b, _ = setting
    alice, bob = a.person("alice"), b.person()
    save(a, "fork")
    a.person("one")
    alice.sync()
    save(a, "honest")

    put_back(a, "fork")
    a.person("another"), a.person("a-third")
    a.relay.stop(), query(a.folder.relay_database, "DELETE FROM pinned_checkpoints"), a.relay.start()
    bob.send(alice)
    assert bob.alarms() == set()

    put_back(a, "honest")
    a.person("four"), a.person("five")
    a.relay.stop(), query(a.folder.relay_database, "DELETE FROM pinned_checkpoints"), a.relay.start()
    assert (alice.sync()["held"], alice.alarms()) == (1, {"log_split"})
    assert "signed two logs" in proof_of(alice, "log_split", a)

    assert (bob.problem(bob.send(alice)), bob.alarms()) == ("log_split", {"log_split"}), "and by whoever is shown both"


def test_a_rollback_is_caught_and_a_new_generation_is_reported_and_repaired(setting, tmp_path):
    a, b, _ = setting
    alice, bob = acquaint(a.person(), b.person())
    gone = a.person("passed-on")
    save(a, "yesterday")
    alice.call("keys_rotate")
    next_second()
    a.cli("release", "passed-on")
    late = a.person("passed-on")
    next_second()
    exchange(alice, bob, late)
    assert run_json("domain", "audit", a.url, "--state", tmp_path / "state")["principals"] == 3

    next_second()
    put_back(a, "yesterday")
    id_ = bob.send(alice)
    assert (bob.problem(id_), bob.stands(id_)[0]) == ("log_rollback", "outbox")
    assert "later one of only" in proof_of(bob, "log_rollback", a)
    audit = run_json("domain", "audit", a.url, "--state", tmp_path / "state", "--proof", tmp_path / "proof", status=1)
    assert (audit["ok"], run_json("alarms", "check", audit["proof"])["kind"]) == (False, "rollback")

    a.cli("rotate", "log")
    bob.sync()
    assert bob.problem(id_) == "history_rollback", "pinned heads still hold"
    exchange(alice, late, bob, alice, bob)
    assert (bob.stands(id_)[1], bob.alarms()) == ("ingested", {"log_rollback", "log_generation"})
    assert alice.alarms() == late.alarms() == {"log_generation"}
    gone.sync()
    assert "name_lost" in gone.alarms()
    holders = {item["name"]: item["principal"] for item in a.cli("names")["items"]}
    audit = run_json("domain", "audit", a.url, "--state", tmp_path / "state")
    assert (holders["passed-on"], audit["ok"], len(audit["notes"])) == (late.principal, True, 1)

    for alarm in bob.call("alarms_list")["items"]:
        bob.cli("alarms", "clear", alarm["id"])
    assert run("sync", "--home", bob.home).stderr == b""


def test_a_database_from_an_earlier_generation_is_not_served(setting):
    a, *_ = setting
    save(a, "old")
    a.cli("rotate", "log")
    put_back(a, "old", start=False)
    assert "rotate log" in run_json(*a.directory.arguments, status=1)["error"]["message"]


def test_an_old_head_under_an_honest_log_is_caught(setting):
    a, b, _ = setting
    alice, bob = acquaint(a.person(), b.person())
    [before] = query(a.folder.directory_database, "SELECT head, position, leaf FROM principals")
    alice.call("keys_revoke")
    bob.sync()
    next_second()
    query(a.folder.directory_database, "UPDATE principals SET head = ?, position = ?, leaf = ?", before)
    query(a.folder.directory_database, "DELETE FROM entries WHERE position > ?", before[1:2])
    assert bob.problem(bob.send(alice)) == "history_rollback"
    assert "later a history without it" in proof_of(bob, "history_rollback", a)
    assert "not the last entry in the log" in run_json("domain", "audit", a.url, status=1)["problems"][0]


def test_an_impostor_is_refused_unless_it_is_logged_and_then_its_victim_sees_it(setting):
    a, b, _ = setting
    alice, impostor, stranger = a.person("alice"), a.person("mallory"), b.person()
    real, false = (person.rows("SELECT principal FROM members")[0][0] for person in (alice, impostor))
    database = a.folder.directory_database
    query(database, "DELETE FROM names WHERE name = 'mallory'; UPDATE names SET principal = ?", (false,))
    id_ = stranger.send("alice@a.test")
    assert stranger.problem(id_) == "log_proof_invalid"

    def bind(principal):
        with a.folder.directory() as db:
            leaf = Log(db).append([Leaf.of_name("bind", "a.test", "alice", principal)])
            db.execute("UPDATE names SET principal = ?, leaf = ?", (principal, leaf))

    bind(false)
    assert stranger.sync()["sent"] == 1
    bind(real)  # and covers its tracks before she looks
    alice.sync()
    assert alice.alarms() == {"name_rebound"}
    assert f"alice to {alice.principal}, and later to {impostor.principal}" in proof_of(alice, "name_rebound", a)
    assert f"a name that {alice.principal} holds" in run_json("domain", "audit", a.url, status=1)["problems"][0]


def test_a_node_reads_a_long_log_once_and_notices_a_leaf_that_is_hidden_from_it(setting):
    a, _, proxy = setting
    alice = a.person()

    def grow():
        with a.folder.directory() as db:
            Log(db).append(
                Leaf(kind="entry", principal=bytes(32), subject=bytes(32)) for _ in range(2 * limits.LOG_PAGE)
            )

    grow()
    for pages in (3, 0):
        proxy.seen.clear()
        alice.sync()
        assert (proxy.count("/log"), alice.alarms()) == (pages, set())

    def hide(path, answer):
        page = LogPage.decode(answer) if path.endswith("/log") else None
        return page.model_copy(update={"leaves": [b"\xa0", *page.leaves[1:]]}).encode() if page else answer

    grow()
    proxy.rewrite = hide
    alice.sync()
    assert alice.alarms() == {"log_withheld"}


async def test_lookups_race_with_appends_and_each_proof_fits_its_checkpoint(world):
    [a] = world.start(world.domain("a.test", directory={"appends_per_second": 1000}))
    reader, *writers = [await a.client() for _ in range(5)]
    sizes = set()

    async def write(client):
        for _ in range(25):
            client.account.principal = rotated(client.account.principal, ["signing"], clock.now())
            await append(client, client.account.principal.history)

    async def read(client):
        while not writing.done():
            await reader.resolver.directories.lookup("a.test", client.account.principal.id)
            sizes.update(each.size for each in await reader.resolver.logs.pinned("a.test"))

    writing = asyncio.gather(*map(write, writers))
    audit = asyncio.to_thread(run_json, "domain", "audit", a.url)
    *_, audited = await asyncio.gather(writing, *map(read, writers), audit)
    assert (len(sizes) > 5, audited["ok"]) == (True, True)
    for client in (reader, *writers):
        await client.resolver.close()


async def test_racing_requests_cannot_be_shown_two_logs(setting):
    a, _, proxy = setting
    async with await a.client() as alice:
        me, resolver = alice.account.principal.id, alice.resolver
        save(a, "fork")
        answers = []
        proxy.rewrite = lambda path, answer: answers.append(answer) or answer
        for count in (1, 2):
            put_back(a, "fork")
            with a.folder.directory() as db:
                Log(db).append([Leaf(kind="entry", principal=bytes([count]) * 32, subject=bytes(32))] * count)
            seen = await resolver.logs.pinned("a.test")
            await resolver.domains.call(
                "a.test", "directory", "lookup", Lookup(principal=me, seen=[seen[0].size]).encode(), Attested
            )
        first, second = map(Attested.decode, answers[-2:])
        await resolver.logs.accept("a.test", first, seen)
        with refused("log_split") as caught:
            await resolver.logs.accept("a.test", second, seen)
        assert caught.value.proof


def test_a_restored_directory_is_reminded_of_a_move_since_its_backup(setting, tmp_path):
    a, b, _ = setting
    alice, stranger = a.person(), b.person()
    save(a, "yesterday")
    alice.call("keys_rotate")
    alice.call("move", invite=b.invite())
    run_json("domain", "audit", a.url, "--state", tmp_path / "state")
    put_back(a, "yesterday")
    a.cli("rotate", "log")
    assert run_json("domain", "audit", a.url, "--state", tmp_path / "state")["ok"]
    alice.sync()
    stranger.send(alice.address)
    assert (alice.sync()["held"], [item["state"] for item in a.cli("names")["items"]]) == (1, ["moved"])
