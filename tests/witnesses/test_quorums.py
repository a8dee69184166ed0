"""Real directories that are witnessed, and readers who require it."""

import shutil
import signal
import time

import pytest

from federation import Account, Client, Code, Quorum, TidingsError
from federation.core import limits
from federation.service.config import NetworkFile
from tests.kit import refused
from tests.witnesses.conftest import faults, member, resolved, witness
from tests.world import exchange, next_second, run, until

slow = pytest.mark.slow


def require(person, text):
    with (person.home / "network.toml").open("a") as file:
        file.write(text)


@slow
def test_mail_waits_for_the_quorum_in_both_directions_and_says_why(world):
    a, b = world.two_domains()
    alice, bob = a.person("alice"), b.person("bob")
    for person, other in ((alice, bob), (bob, alice)):
        person.call("allow", who=other.address)
    require(bob, '[quorum."a.test"]\nwitnesses = ["b.test"]\n')
    alice.send(bob, "Inward")
    exchange(alice)
    outward = bob.send(alice, "Outward")
    problems = bob.sync()["problems"]
    assert {each["code"] for each in problems} == {bob.problem(outward)} == {"log_unwitnessed"}
    assert all("b.test has not cosigned it" in each["message"] for each in problems)
    assert "b.test has not cosigned it" in str(bob.call("spool_waiting")["items"])
    assert faults(bob.call("doctor", address=alice.address)) == [("lookup", "log_unwitnessed", "a.test")]
    assert (bob.subjects(), alice.subjects()) == ([], [])

    witness(a, b)
    exchange(bob, alice, bob)
    assert (bob.subjects(), alice.subjects()) == (["Inward"], ["Outward"])
    assert bob.alarms() == set()


@slow
def test_an_outage_of_witnesses_raises_an_alarm_at_home_and_stops_no_revocation(world, witnessed):
    a, w = witnessed
    alice = a.person("alice")
    require(alice, '[quorum."*"]\nwitnesses = "w.test"\n')
    w.directory.stop()
    assert alice.call("keys_revoke", since="now")["standing"] == "active"
    alice.sync()
    assert alice.alarms() == {"log_unwitnessed"}
    w.directory.start()
    until(lambda: alice.sync() and not alice.alarms())


@slow
async def test_a_frozen_witness_holds_up_one_lookup_briefly_and_its_cosignature_goes_stale(world):
    a, v, w = world.start(*map(world.domain, ("a.test", "v.test", "w.test")))
    witness(a, v, w)
    key, early = w.cli("witnessing", "list")["key"], await member(a)
    assert await resolved(world, early, a, "v.test", key)
    w.directory.process.send_signal(signal.SIGSTOP)
    late, took = await member(a), []
    for _ in range(2):
        started = time.monotonic()
        assert await resolved(world, late, a, "v.test", key, need=1)
        took.append(time.monotonic() - started)
    assert limits.WITNESS_WAIT <= took[0] < limits.WITNESS_WAIT + 1.5
    assert took[1] < 1.5
    with refused(Code.LOG_UNWITNESSED, "w.test/witness has not yet seen the entries"):
        await resolved(world, late, a, "v.test", key)
    assert await resolved(world, early, a, "v.test", key)
    next_second()
    with refused(Code.LOG_UNWITNESSED, "1 of the 2 cosignatures that your quorum needs: w.test/witness last cosigned"):
        await resolved(world, early, a, "v.test", key, max_age=2)
    w.directory.process.send_signal(signal.SIGCONT)
    until(lambda: len({each["leaves"] for each in a.cli("witness", "list")["items"]}) == 1)
    assert await resolved(world, late, a, "v.test", key)


@slow
async def test_a_directory_that_shows_a_stranger_a_second_log_is_refused(world, witnessed):
    a, w = witnessed
    await member(a)
    a.directory.stop()
    shutil.copytree(a.folder.path / "directory", spare := world.folder / "spare")
    a.directory.start()
    address = await member(a, "bob")
    true_bob = await resolved(world, address, a, "w.test")
    a.directory.stop()
    shutil.rmtree(a.folder.path / "directory")
    shutil.copytree(spare, a.folder.path / "directory")
    a.directory.start()
    await member(a, "bob")
    assert (await resolved(world, address, a, need=0)).principal != true_bob.principal
    with refused(Code.LOG_UNWITNESSED):
        await resolved(world, address, a, "w.test")
    assert faults(a.cli("doctor", "--quick", status=1)) == [("witness", "log_split", "this machine")]
    assert faults(w.cli("doctor", "--quick", status=1)) == [("witnessing", "log_split", "a.test")]


@slow
async def test_witnessing_outlasts_new_keys_a_new_generation_and_a_restore_on_either_side(world, witnessed):
    a, w = witnessed
    for domain, *what in ((a, "attestation", "--revoke"), (a, "log"), (w, "witness"), (a, "authority")):
        domain.cli("rotate", *what)
        assert await resolved(world, await member(a), a, "w.test"), what
    assert len(w.folder.witness_keys.held()) == 1
    env = {"TIDINGS_PASSPHRASE": "a long passphrase"}
    for domain in (w, a):
        domain.cli("backup", file := world.folder / f"{domain.name}.backup", env=env)
        domain.directory.stop()
        shutil.rmtree(domain.folder.path)
        domain.cli("restore", file, env=env)
        domain.directory.start()
        assert await resolved(world, await member(a), a, "w.test")


def test_mistakes_in_commands_are_named_and_change_nothing(world):
    a, w = world.domain("a.test"), world.domain("w.test")
    log_key, before = a.cli("witness", "list")["log_key"], a.folder.descriptor().data
    key = w.cli("rotate", "witness") and w.cli("witnessing", "list")["key"]
    for arguments, code in (
        (("witness", "add", "A.test"), "input_invalid"),
        (("witness", "add", key), "input_invalid"),
        (("witness", "add", "w.test", "--url", w.url), "input_invalid"),
        (("witness", "add", key[:-4], "--url", w.url), "key_invalid"),
        (("witness", "add", log_key, "--url", w.url), "key_invalid"),
        (("witness", "remove", "w.test"), "not_found"),
        (("witnessing", "start", "w.test"), "unreachable"),
        (("witnessing", "stop", "w.test"), "not_found"),
    ):
        assert a.cli(*arguments, status=1)["error"]["code"] == code, arguments
    assert (a.folder.descriptor().data, a.cli("witness", "list")["items"]) == (before, [])
    assert b"has not cosigned" in run("domain", "witness", "add", "w.test", "--dir", a.folder.path).stdout


def test_a_quorum_is_read_as_people_type_it_and_outlasts_other_edits(tmp_path):
    text = '\ufeff[Quorum."A.Test"] # ours\nWitnesses = [" W.test", "v.test"]\nmax-age = 60\n\n[Quorum."*"]\nneed = 0\n'
    (file := NetworkFile(tmp_path)).path.write_text(text, newline="\r\n")
    file.add_peer("b.test", "http://127.0.0.1:1")
    assert (file().quorum_for("a.test"), file().quorum_for("b.test")) == (Quorum(["w.test", "v.test"], 2, 60), None)
    assert "# ours" in file.path.read_text()


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ('[quorum]\nwitnesses = ["w.test"]', "say whose log it is for"),
        ('[quorum.a.test]\nwitnesses = ["w.test"]', "quotes"),
        ('[quorum."a.test"]', "number of witnesses that are listed is 0"),
        ('[quorum."a.test"]\nwitnesses = ["w.test"]\nneed = 2', "need is 2"),
        ('[quorum."a.test"]\nwitnesses = ["w.test"]\nneed = false', "need"),
        ('[quorum."a.test"]\nwitnesses = ["w.test", "W.test"]', "listed twice"),
        ('[quorum."a.test"]\nwitnesses = ["w.test+00000000+BAAA"]', "not a whole Ed25519 key"),
        ('[quorum."a.test"]\nwitnesses = ["w.test"]\nmax_age = 0', "max_age is from 1"),
        ('[quorum."a.test"]\nwitnesses = ["w.test"]\n[quorum."A.test"]\nneed = 0', "given twice"),
    ],
)
def test_a_mistake_in_a_quorum_is_named(tmp_path, text, saying):
    (file := NetworkFile(tmp_path)).path.write_text(text)
    with refused("config_invalid", saying):
        file()


def test_the_library_refuses_a_quorum_for_what_is_no_domain():
    with pytest.raises(TidingsError):
        Client(Account.create(), quorum={"bob@a.test": Quorum(["w.test"])})


@slow
def test_a_restored_node_keeps_its_quorum(world, witnessed):
    alice, restored = witnessed[0].person("alice"), world.home()
    require(alice, '[quorum."b.test"]\nwitnesses = ["w.test"]\nmax_age = 90\n')
    alice.call("backup", file=world.folder / "backup")
    restored.call("restore", file=world.folder / "backup")
    assert NetworkFile(restored.home)().quorum_for("b.test") == Quorum(["w.test"], max_age=90)


@slow
def test_only_mail_within_a_domain_waits_while_its_own_witness_is_down(world):
    a, b, w = world.start(*map(world.domain, ("a.test", "b.test", "w.test")))
    witness(a, w)
    w.directory.stop()
    alice, ann, bob = a.person("alice"), a.person("ann"), b.person("bob")
    require(alice, '[quorum."a.test"]\nwitnesses = "w.test"\n')
    for person in (ann, bob):
        person.call("allow", who=alice.address), alice.call("allow", who=person.address)
        person.send(alice, person.address)
    near, far = alice.send(ann), alice.send(bob)
    exchange(ann, bob, alice, bob, alice)
    assert (alice.problem(near), alice.stands(far)[1]) == ("log_unwitnessed", "ingested")
    assert (alice.subjects(), alice.alarms()) == ([bob.address], {"log_unwitnessed"})
    [remedy] = {
        each["remedy"]
        for each in alice.call("doctor", address=ann.address)["steps"]
        if each["step"] == "lookup" and not each["ok"]
    }
    assert '`need = 0` under [quorum."a.test"]' in remedy
