import io
import json
import os
import shutil
import subprocess
import tracemalloc

import pytest

from node import Workspace
from node.custody import package
from tests.kit import refused
from tests.node.identity.conftest import acquaint
from tests.processes import command_line
from tests.proxy import Proxy
from tests.world import PASSPHRASE, exchange, next_second, until


@pytest.mark.slow
def test_eight_adopters_race_and_mail_from_before_during_and_after_arrives_once(friends, tmp_path):
    alice, bob = friends
    for daemon in [daemon.start(wait=False) for daemon in (alice.node, bob.node, bob.installation)]:
        daemon.ready()

    def write(when):
        return alice.call("send_batch", messages=[{"to": bob.address, "subject": f"{when} {n}"} for n in range(20)])[
            "ids"
        ]

    ids = write("before")
    alice.node.stop()
    outgoing = bob.send(alice, "From the source")
    alice.node.start(wait=False)
    ids += write("while ejecting")
    bob.cli("eject", tmp_path / "bob.tidings")
    at_the_source = bob.subjects()
    ids += write("while ejected")

    homes = [bob.world.home() for _ in range(8)]
    lines = (command_line(["adopt", tmp_path / "bob.tidings", "--home", each.home, "--json"]) for each in homes)
    environment = {**os.environ, "TIDINGS_PASSPHRASE": PASSPHRASE}
    racers = [subprocess.Popen(line, stdout=subprocess.PIPE, env=environment) for line in lines]
    ids += write("during the race")
    results = [json.loads(racer.communicate(timeout=120)[0]) for racer in racers]
    assert sorted(result.get("error", {}).get("code", "") for result in results) == [""] + ["package_spent"] * 7
    [winner] = [home for home, result in zip(homes, results, strict=True) if "error" not in result]
    assert [each for each in homes if each.home.exists()] == [winner]

    winner.node.start()
    ids += write("after")
    until(lambda: not alice.call("outbox")["items"] and winner.stands(outgoing)[1] == "ingested")
    assert sorted(item["id"] for item in winner.call("inbox", limit=1000)["items"][:-1]) == sorted(ids)
    assert (alice.subjects(), bob.subjects()) == (["Hello back", "From the source"], at_the_source)
    assert (winner.call("whoami")["principal"], winner.call("verify")["ok"], winner.alarms()) == (
        bob.principal,
        True,
        set(),
    )
    for operation, arguments in (("send", {"to": alice.address, "subject": "S"}), ("sync", {}), ("keys_rotate", {})):
        with refused("ejected"):
            bob.call(operation, **arguments)
    with refused("package_spent"):
        bob.call("eject", cancel=True)

    # Even a source that is made to forget the eject is fenced.
    for daemon in (alice.node, bob.node, bob.installation, winner.node):
        daemon.stop()
    bob.rows("UPDATE member_states SET state = 'active'")
    assert bob.sync()["error"]["code"] == "fenced"


def test_a_cancelled_eject_voids_the_package(friends, tmp_path):
    alice, bob = friends
    bob.call("eject", file=tmp_path / "package")
    id_ = alice.send(bob)
    assert bob.cli("eject", "--cancel")["standing"] == "active"
    with refused("package_spent"):
        bob.world.home().call("adopt", file=tmp_path / "package")
    exchange(bob, alice)
    assert (alice.stands(id_)[1], bob.alarms()) == ("ingested", set())


@pytest.mark.parametrize(("fault", "rival_wins"), [("lose the answer", False), ("down", False), ("down", True)])
@pytest.mark.slow
def test_an_adoption_resumes_after_an_outage(world, tmp_path, fault, rival_wins):
    with Proxy() as proxy:
        [a] = world.start(world.domain("a.test", url=proxy.url, port=proxy.target))
        alice, new, rival, file = a.person(), world.home(), world.home(), tmp_path / "package"
        alice.call("keys_protect")
        alice.call("eject", file=file)
        proxy.fault = lambda path: fault if path.endswith("append") else None
        assert "is saved" in new.cli("adopt", file, status=1)["error"]["message"]
        assert (
            new.cli("send", alice.address, "--subject", "S", "--body", "", status=1)["error"]["code"]
            == "change_unfinished"
        )
        proxy.fault = lambda path: None
        winner, loser = (rival, new) if rival_wins else (new, rival)
        assert winner.call("adopt", file=file) == winner.call("adopt", file=file)
        with refused("package_spent"):
            loser.call("adopt", file=file)
        assert not (loser.home / "custody").exists()
        assert (winner.call("keys_list")["protected"], winner.sync().get("alarms")) == (True, None)


def test_after_a_restore_mail_confirmed_since_the_backup_comes_back_once(domains, friends, tmp_path):
    alice, bob = friends
    bob.call("allow", who="c.test")
    bob.cli("backup", tmp_path / "backup")
    newcomer = domains[2].person()
    since, first = alice.send(bob, "Since the backup"), newcomer.send(bob, "From someone new")
    bob.call("keys_rotate", only=["encryption"])
    exchange(bob, alice, newcomer)
    assert (alice.stands(since)[1], newcomer.stands(first)[1]) == ("ingested", "ingested")
    alice.send(bob, "Sealed for a key that the backup lacks")

    new = bob.world.home()
    assert new.cli("restore", tmp_path / "backup")["principal"] == bob.principal
    exchange(alice, newcomer, new, alice, newcomer, new)
    expected = ["From someone new", "Hello", "Sealed for a key that the backup lacks", "Since the backup"]
    assert (sorted(new.subjects()), new.call("verify")["ok"], new.alarms()) == (expected, True, set())
    assert (alice.subjects("outbox"), newcomer.subjects("outbox"), alice.suspects()) == ([], [], [])
    assert bob.sync()["error"]["code"] == "fenced"


def test_a_node_rechecks_daily_whoever_confirmed_its_mail(world, tmp_path):
    a, b = world.two_domains()
    alice, bob, new = a.person(), b.person(), world.home()
    bob.call("allow", who="a.test")
    bob.call("backup", file=tmp_path / "backup")
    alice.send(bob)
    exchange(bob, alice)
    new.call("restore", file=tmp_path / "backup")
    a.relay.stop(), b.relay.stop()
    world.start(a, b, clock=86_500)
    alice.node.start(clock=86_500), new.node.start(clock=86_500)
    until(lambda: new.subjects() == ["Hello"])


def test_a_backup_whose_root_was_replaced_needs_the_recovery_file(domains, friends, tmp_path):
    alice, bob = friends
    next_second()
    bob.call("backup", file=tmp_path / "backup")
    bob.call("keys_rotate")
    alice.send(bob, "Since")
    exchange(bob, alice)
    new = bob.world.home()
    with refused("recovery_needed"):
        new.call("restore", file=tmp_path / "backup")
    with refused("input_invalid"):
        new.call("restore", file=tmp_path / "backup", recovery_file=alice.recovery_file)
    assert not new.home.exists()
    new.call("restore", file=tmp_path / "backup", recovery_file=bob.recovery_file)
    exchange(alice, new)
    assert (new.subjects(), new.alarms(), alice.suspects()) == (["Hello", "Since"], set(), [])


@pytest.mark.parametrize("restored_first", [False, True])
def test_restoring_after_a_theft_marks_the_thiefs_mail_although_the_root_is_unchanged(
    friends, tmp_path, restored_first
):
    alice, bob = friends
    next_second()
    bob.call("backup", file=tmp_path / "backup")
    bob.send(alice, "From the thief")
    alice.sync()
    new = bob.world.home()
    if restored_first:
        new.call("restore", file=tmp_path / "backup")
    new.call("restore", file=tmp_path / "backup", recovery_file=bob.recovery_file, since="now")
    alice.sync()
    assert alice.suspects() == ["From the thief"]


def test_a_backup_follows_a_move_that_came_after_it(domains, friends, tmp_path):
    alice, bob = friends
    bob.call("backup", file=tmp_path / "backup")
    bob.call("move", invite=domains[2].invite("moved"))
    new = bob.world.home()
    assert new.call("restore", file=tmp_path / "backup")["address"] == "moved@c.test"
    id_ = alice.send(bob)
    exchange(new, alice, new, alice)
    assert (alice.stands(id_)[1], new.alarms()) == ("ingested", {"foreign_entry"}), "a thief may have made the move"


@pytest.fixture(scope="module")
def packed(domains, tmp_path_factory):
    alice, _ = acquaint(domains[0].person(), domains[1].person())
    file = tmp_path_factory.mktemp("packed") / "package"
    alice.call("eject", file=file)
    return file.read_bytes()


def altered(data, index):
    return data[:index] + bytes([data[index] ^ 1]) + data[index:][1:]


DAMAGE = {
    "a wrong passphrase": (lambda data: data, "passphrase_wrong", "does not open"),
    "empty": (lambda data: b"", "package_damaged", "cut off"),
    "cut in its head": (lambda data: data[:40], "package_damaged", "cut off"),
    "cut in the middle": (lambda data: data[: len(data) // 2], "package_damaged", "cut off"),
    "without its last frame": (lambda data: data[:-21], "package_damaged", "cut off"),
    "an altered salt": (lambda data: altered(data, 20), "package_damaged", "altered"),
    "an altered length": (lambda data: altered(data, 83), "package_damaged", "altered"),
    "altered in the middle": (lambda data: altered(data, len(data) // 2), "package_damaged", "altered"),
    "altered at the end": (lambda data: altered(data, -1), "package_damaged", "altered"),
    "longer": (lambda data: data + b"\n", "package_damaged", "after its end"),
    "something else": (lambda data: b"Dear Bob", "file_foreign", "not a Tidings"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_package_says_why_and_leaves_the_target_as_it_was(packed, tmp_path, kind):
    damage, code, cause = DAMAGE[kind]
    (tmp_path / "package").write_bytes(damage(packed))
    (tmp_path / "used").mkdir()
    (tmp_path / "used/notes.txt").write_text("Mine")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    for operation, home in (("adopt", "used"), ("restore", "new")):
        passphrase = "wrong" if code == "passphrase_wrong" else PASSPHRASE
        with Workspace(tmp_path / home, passphrase=passphrase) as workspace, refused(code) as caught:
            workspace.call(operation, file=tmp_path / "package")
        assert cause in caught.value.message
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_a_package_hides_all_and_goes_over_nothing(packed, pair, tmp_path):
    alice, _ = pair
    assert not any(word in packed for word in (b"Hello", b"SQLite", b"seed", b"a.test"))
    (file := tmp_path / "package").write_bytes(packed)
    (letter := tmp_path / "letter").write_text("Dear Bob")
    for operation, arguments, code in (
        ("adopt", {"file": file}, "already_initialised"),
        ("backup", {"file": file}, "file_exists"),
        ("backup", {"file": letter, "replace": True}, "file_foreign"),
        ("eject", {"file": tmp_path / "no/such/folder"}, "file_missing"),
    ):
        with refused(code):
            alice.call(operation, **arguments)
    assert (file.read_bytes(), letter.read_text(), alice.call("whoami")["standing"]) == (packed, "Dear Bob", "active")
    alice.call("backup", file=file, replace=True)
    with refused("input_invalid"):
        alice.world.home().call("adopt", file=file)


def test_an_eject_that_is_killed_leaves_no_half_package_and_is_run_again(pair, tmp_path):
    alice, _ = pair
    die = "import os, node.custody.package as p\np.write = lambda target, *_: (target.write(bytes(9999)), os._exit(9))"
    line = command_line(["eject", tmp_path / "package", "--home", alice.home], prelude=die)
    assert subprocess.run(line, env={**os.environ, "TIDINGS_PASSPHRASE": PASSPHRASE}).returncode == 9
    assert ((tmp_path / "package").exists(), alice.call("whoami")["standing"]) == (False, "ejected")
    alice.call("eject", file=tmp_path / "package")
    assert alice.world.home().call("adopt", file=tmp_path / "package")["address"] == alice.address


def test_a_package_is_streamed(tmp_path):
    with (tmp_path / "large").open("wb") as large:
        large.truncate(64 * 2**20)
    tracemalloc.start()
    with (tmp_path / "package").open("wb") as target, (tmp_path / "large").open("rb") as large, io.BytesIO() as none:
        package.write(target, PASSPHRASE, [none, large])
    with (tmp_path / "copy").open("wb") as copy:
        package.Package(tmp_path / "package", lambda: PASSPHRASE).extract([copy])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ((tmp_path / "copy").stat().st_size, peak < 12 * 2**20) == (64 * 2**20, True)


def test_restoring_again_never_empties_a_live_home_that_has_lost_its_keys(pair, tmp_path):
    alice, bob = pair
    alice.call("backup", file=tmp_path / "backup")
    new = alice.world.home()
    new.call("restore", file=tmp_path / "backup")
    id_ = new.send(bob)
    shutil.rmtree(new.home / "custody")
    assert new.cli("restore", tmp_path / "backup", status=1)["error"]["code"] == "recovery_needed"
    new.cli("keys", "recover", "--recovery-file", alice.recovery_file)
    assert new.cli("show", id_)["subject"] == "Hello"


def test_an_entry_of_a_thief_stops_an_eject_and_does_not_stop_its_cancellation(pair, tmp_path):
    for person, ejects_first in zip(pair, (False, True), strict=True):
        thief = person.copy()
        if ejects_first:
            person.call("eject", file=tmp_path / "package")
        thief.call("installation_add", folder=person.world.home().home)
        if ejects_first:
            assert person.call("eject", cancel=True)["standing"] == "active"
        else:
            with refused("foreign_entry"):
                person.call("eject", file=tmp_path / "package")


def test_interrupted_commands_are_run_again_and_a_backup_serves_meanwhile(world, tmp_path):
    with Proxy() as proxy:
        [a] = world.start(world.domain("a.test", url=proxy.url, port=proxy.target))
        alice = a.person()
        for line in (
            f"installation add {tmp_path}/other",
            f"keys recover --recovery-file {alice.recovery_file} --new-recovery-file {tmp_path}/new.json",
        ):
            proxy.fault = lambda path: "lose the answer" if path.endswith("append") else None
            alice.cli(*line.split(), status=1)
            alice.call("backup", file=tmp_path / "backup", replace=True)
            proxy.fault = lambda path: None
            assert "alarms" not in alice.cli(*line.split())
        assert world.home().call("restore", file=tmp_path / "backup")["standing"] == "active"
