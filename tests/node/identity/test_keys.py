import json
import os
import pty
import re
import shutil
import subprocess
import unicodedata
from contextlib import suppress

import pytest

from federation.core import xwing
from federation.core.envelope import info, parse_envelope
from federation.core.errors import TidingsError
from federation.core.limits import DAY
from node import Workspace
from node.installation.key_files import STALE_VIEW
from tests.kit import refused
from tests.node.identity.conftest import acquaint
from tests.processes import command_line
from tests.proxy import Proxy
from tests.world import PASSPHRASE, exchange, next_second, run_json, until


def keys(person, state="active"):
    return {(key["purpose"], key["id"]) for key in person.call("keys_list")["items"] if key["state"] == state}


@pytest.mark.parametrize(
    ("operation", "arguments", "replaced"),
    [
        ("keys_rotate", {}, {"root", "signing", "encryption"}),
        ("keys_rotate", {"only": ["Signing"]}, {"signing"}),
        ("keys_revoke", {"since": "now"}, {"root", "signing", "encryption", "installation"}),
    ],
)
def test_mail_queued_both_ways_arrives_once_across_a_change_of_keys(friends, operation, arguments, replaced):
    alice, bob = friends
    before, there, back = keys(bob), alice.send(bob, "There"), bob.send(alice, "Back")
    next_second()
    assert bob.call(operation, **arguments)["principal"] == bob.principal
    assert {purpose for purpose, _ in before - keys(bob)} == replaced
    exchange(alice, bob, alice, bob)
    assert (bob.subjects(), alice.subjects()) == (["Hello", "There"], ["Hello back", "Back"])
    assert (alice.stands(there)[1], bob.stands(back)[1]) == ("ingested", "ingested")
    assert (alice.suspects(), alice.alarms(), bob.alarms()) == ([], set(), set())
    assert alice.call("verify")["ok"]


def test_an_answer_signed_with_a_key_that_is_then_replaced_is_asked_for_again(friends):
    alice, bob = friends
    id_ = alice.send(bob)
    bob.sync()
    bob.call("keys_rotate")
    exchange(alice, bob, alice)
    assert alice.stands(id_)[1] == "ingested"


def test_running_daemons_follow_a_revocation_with_no_restart(friends):
    alice, bob = friends
    for daemon in [daemon.start(wait=False) for daemon in (alice.node, bob.node, bob.installation)]:
        daemon.ready()
    bob.cli("keys", "revoke", "--since", "1h")
    until(lambda: alice.suspects() == ["Hello back"])
    there, back = alice.send(bob), bob.send(alice, "After")
    until(lambda: (alice.stands(there)[1], bob.stands(back)[1]) == ("ingested", "ingested"), seconds=20)
    assert (alice.suspects(), bob.alarms()) == (["Hello back"], set())
    for daemon in (alice.node, bob.node, bob.installation):
        assert daemon.stop() == 0


def test_a_rotation_whose_answer_was_lost_is_finished_and_not_made_twice(world):
    with Proxy() as proxy:
        [a] = world.start(world.domain("a.test", url=proxy.url, port=proxy.target))
        alice = a.person()
        proxy.fault = lambda path: "lose the answer" if path.endswith("append") else None
        with refused("unreachable"):
            alice.call("keys_rotate")
        assert alice.call("keys_list")["unfinished"]
        id_ = a.person().send(alice, "Sealed for the new key")
        proxy.fault = lambda path: None
        alice.call("keys_rotate")
        alice.sync()
        assert (len(keys(alice, "retired")), alice.alarms()) == (1, set())
        assert [item["id"] for item in alice.call("held_list")["items"]] == [id_]


def opens(home, envelope):
    """Whether anything in any file of the home opens it, taking every 64 hex digits for a key."""
    texts = [file.read_bytes() for file in home.rglob("*") if file.is_file()]
    for seed in {bytes.fromhex(found.decode()) for text in texts for found in re.findall(rb'"([0-9a-f]{64})"', text)}:
        with suppress(TidingsError):
            xwing.unseal(envelope.sealed.ciphertext, xwing.private_key(seed), info(envelope.sealed.header))
            return seed
    return None


def test_the_encryption_key_is_replaced_unasked_and_destroyed_once_nothing_needs_it(world):
    a, b = world.two_domains()
    alice, bob = acquaint(a.person(), b.person())

    def on(clock):
        a.relay.stop(), b.relay.stop()
        world.start(a, b, clock=clock)
        return clock

    clock = on(29 * DAY)
    alice.cli("send", bob.address, "--subject", "Recorded", "--body", "", clock=clock)
    recorded = parse_envelope(b.relay_rows("SELECT data FROM ciphertexts ORDER BY seq DESC")[0][0])
    seed, before = opens(bob.home, recorded), keys(bob)
    assert seed

    # It stays in the spool, for its sender cannot be looked up.
    clock = on(30 * DAY + 60)
    bob.call("peer_add", domain="a.test", url=a.url + "/wrong")
    bob.cli("sync", clock=clock)
    assert {purpose for purpose, _ in before - keys(bob)} == {"encryption"}
    clock = on(clock + STALE_VIEW + 100)
    bob.cli("sync", clock=clock)
    assert opens(bob.home, recorded) == seed

    bob.call("peer_add", domain="a.test", url=a.url)
    (bob.home / "custody/.draft-of-a-crash").write_text(json.dumps(seed.hex()))
    assert bob.cli("sync", clock=clock)["ingested"] == 1
    assert (keys(bob, "retired"), opens(bob.home, recorded)) == (set(), None)
    assert not any(seed in file.read_bytes() for file in bob.home.rglob("*") if file.is_file())


@pytest.mark.slow
def test_with_no_relay_a_retired_key_is_kept_until_its_last_envelope_has_expired_by_a_confirmed_date(world):
    [a] = world.start(world.domain("a.test", apart=True))
    alice = a.person()
    alice.call("keys_rotate", only=["encryption"])
    retired = keys(alice, "retired")
    a.relay.stop()
    alice.cli("sync", clock=31 * DAY, status=1)
    assert len(keys(alice, "retired")) == 1, "her directory says that it is a month earlier"
    a.directory.stop()
    alice.cli("sync", clock=31 * DAY, status=1)
    assert len(keys(alice, "retired")) == 1, "nobody confirms the date"
    for days, kept in ((29, 1), (31, 0)):
        a.directory.start(clock=days * DAY)
        alice.cli("sync", clock=days * DAY, status=1)
        assert len([each for each in keys(alice, "retired") if each in retired]) == kept
        a.directory.stop()


def test_another_installation_collects_for_the_node_until_it_is_revoked(friends):
    alice, bob = friends
    other = bob.world.home()
    added = bob.cli("installation", "add", other.home)
    assert sorted(path.name for path in other.home.iterdir()) == ["installation", "network.toml", "run"]
    other.installation.start()
    id_ = alice.send(bob, "By the other")
    until(lambda: alice.sync() and alice.stands(id_)[0] == "acknowledged")
    assert bob.sync()["ingested"] == 1

    other.installation.stop()
    stolen = other.copy()
    bob.cli("installation", "revoke", added["id"][:16])
    stolen.installation.start()
    until(lambda: "has been replaced" in stolen.installation.log.read_text())
    stolen.installation.stop()
    own = keys(bob)
    bob.call("installation_revoke", id=str(bob.home))
    assert {purpose for purpose, _ in own ^ keys(bob)} == {"installation"}
    alice.send(bob, "By its own")
    assert (bob.sync()["ingested"], bob.alarms()) == (1, set())


def test_protected_custody_needs_its_passphrase_only_to_sign_and_open(friends, tmp_path):
    alice, bob = friends
    [custody] = (bob.home / "custody").iterdir()
    seeds = [key["seed"] for key in json.loads(custody.read_text())["secrets"]["keys"]]
    bob.call("keys_protect")
    bob.call("keys_rotate", only=["signing"])
    assert not any(seed in custody.read_text() for seed in seeds)
    assert "seed" not in custody.read_text()

    with Workspace(bob.home) as locked, Workspace(bob.home, passphrase="creme brulee") as wrong:
        assert locked.call("keys_list")["protected"]
        sent = locked.call("send", to=alice.address, subject="While locked")
        assert ("error" in sent, sent["recipients"][0]["problem"]["code"]) == (False, "passphrase_needed")
        for workspace, code in ((locked, "passphrase_needed"), (wrong, "passphrase_wrong")):
            with refused(code):
                workspace.call("sync")
    assert run_json("node", "serve", "--home", bob.home, status=1)["error"]["code"] == "passphrase_needed"

    file = tmp_path / "passphrase.txt"
    file.write_text(f"\n{unicodedata.normalize('NFD', PASSPHRASE)} \n\n", encoding="utf-8-sig", newline="\r\n")
    bob.node.arguments += ["--passphrase-file", file]
    bob.node.start()
    until(lambda: alice.sync() and "While locked" in alice.subjects())
    bob.node.stop()

    file.write_text("another")
    bob.call("keys_protect", new_passphrase_file=file)
    assert not run_json("keys", "unprotect", "--home", bob.home, "--passphrase-file", file)["protected"]
    assert "error" not in run_json("sync", "--home", bob.home)


def test_a_terminal_is_asked_twice_for_a_new_passphrase_and_never_shows_it(pair):
    alice, _ = pair
    ours, theirs = pty.openpty()
    line = command_line(["keys", "protect", "--home", alice.home])
    with subprocess.Popen(line, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True) as command:
        shown = b""
        for prompt, answer in (
            (b"New passphrase", "one"),
            (b"Again", "two"),
            (b"differ", PASSPHRASE),
            (b"Again", PASSPHRASE),
        ):
            mark = len(shown)
            while prompt not in shown[mark:]:
                shown += os.read(ours, 1024)
            os.write(ours, f"{answer}\n".encode())
        assert command.wait(30) == 0
    shown += os.read(ours, 1024)
    os.close(ours), os.close(theirs)
    assert PASSPHRASE.encode() not in shown
    assert alice.call("keys_rotate")["standing"] == "active"


def test_a_lost_passphrase_costs_no_more_than_the_keys(friends):
    alice, bob = friends
    bob.call("keys_protect")
    id_ = alice.send(bob, "Sealed for the lost key")
    with Workspace(bob.home) as forgetful:
        with refused("passphrase_needed"):
            forgetful.call("keys_recover", recovery_file=bob.recovery_file)
        forgetful.call("keys_recover", recovery_file=bob.recovery_file, discard_keys=True, since="now")
    assert not bob.call("keys_list")["protected"]
    exchange(bob, alice, bob, alice)
    assert (bob.subjects(), alice.stands(id_)[1]) == (["Hello", "Sealed for the lost key"], "ingested")


def test_mail_that_a_lost_installation_took_comes_again_when_it_is_revoked(friends):
    alice, bob = friends
    other = bob.world.home()
    bob.call("installation_add", folder=other.home)
    other.installation.start()
    id_ = alice.send(bob, "Taken")
    until(lambda: alice.sync() and alice.stands(id_)[0] == "acknowledged")
    other.installation.stop()
    shutil.rmtree(other.home)
    assert str(other.home) in bob.sync()["problems"][0]["message"]
    bob.call("installation_revoke", id=str(other.home))
    alice.sync()
    assert (bob.sync()["ingested"], bob.sync()["problems"]) == (1, [])
