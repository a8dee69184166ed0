"""A command about identity that is interrupted has changed everything or nothing."""

import signal
import socket

import pytest

from node import Workspace
from node.custody.passphrase import Passphrases
from node.custody.vault import Vault
from tests import processes
from tests.world import PASSPHRASE, free_port, run

KILL_AT_RENAME = """
import itertools, os, pathlib
count = itertools.count(1)
for name in ("replace", "rename"):
    def dying(*paths, real=getattr(pathlib.Path, name)):
        if next(count) == {step}:
            os.kill(os.getpid(), 9)
        return real(*paths)
    setattr(pathlib.Path, name, dying)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_move_with_a_false_invite_redirects_no_domain(world, pair, tmp_path, number):
    alice, bob = pair
    false = world.domain("b.test", port=free_port())
    before = (alice.home / "network.toml").read_text()
    with socket.create_server(("127.0.0.1", false.port)) as silent:
        files = [tmp_path / name for name in ("in", "out", "err")]
        files[0].touch()
        moving = processes.start(["move", false.invite(), "--home", alice.home], files)
        with silent.accept()[0]:
            moving.send_signal(number), moving.wait(30)
    assert (alice.home / "network.toml").read_text() == before
    assert not alice.call("keys_list")["unfinished"]
    alice.send(bob)
    assert bob.sync()["held"] == 1


@pytest.mark.slow
def test_a_new_passphrase_opens_every_members_keys_or_the_old_one_does(world, tmp_path):
    ann = world.home()
    ann.call("init", name="ann", protect=True), ann.call("member_add", name="ben")
    (tmp_path / "new").write_text("quince and medlar")
    for step in (2, 3, 4, 5):
        home = ann.copy().home
        words = ["keys", "protect", "--new-passphrase-file", tmp_path / "new", "--home", home]
        assert (
            run(*words, env={"TIDINGS_PASSPHRASE": PASSPHRASE}, prelude=KILL_AT_RENAME.format(step=step)).returncode
            == -9
        )
        passphrase = PASSPHRASE if step < 4 else "quince and medlar"
        with Workspace(home, passphrase=passphrase) as workspace:
            assert workspace.call("keys_unprotect")["protected"] is False
        assert len(list((home / "custody").rglob("*.json"))) == 2


def test_a_node_that_saves_keys_does_not_undo_part_of_an_interrupted_change_of_passphrase(pair, monkeypatch):
    folder = pair[0].home / "custody"
    running, command = (Vault(folder, Passphrases("new words")) for _ in range(2))
    [custody] = map(running.load, running.principals())
    with monkeypatch.context() as patch:
        patch.setattr(Vault, "_finish_change", lambda _: None)
        command.change_passphrase([custody], "new words")
    running.save(custody)
    assert command.label(custody.principal.id).protected
