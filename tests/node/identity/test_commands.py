"""Each command about identity, as a person sees it."""

import time
from pathlib import Path

import pytest

from node.operations.keys import RevokeKeys
from tests.world import PASSPHRASE, run


@pytest.mark.slow
def test_every_view_prints(domains, friends, tmp_path):
    alice, bob = friends
    adopted, restored, a = alice.world.home(), alice.world.home(), f"--dir {domains[0].folder.path}"
    name = bob.address.partition("@")[0]
    for where, line, expected in [
        (alice, "keys rotate --only encryption", "replaced"),
        (alice, "keys list", "destroyed by"),
        (alice, "keys protect", "encrypted under a passphrase"),
        (alice, f"installation add {tmp_path}/other", "installation serve"),
        (alice, f"installation revoke {tmp_path}/other", "is revoked"),
        (alice, "keys revoke --since 2h", "suspect"),
        (bob, "sync", "Sent"),
        (bob, "inbox", "SUSPECT"),
        (alice, f"keys recover --recovery-file {alice.recovery_file}", alice.principal),
        (alice, f"move {domains[2].invite('alice')} --recovery-file {alice.recovery_file}", "alice@c.test"),
        (alice, f"eject {tmp_path}/void", "has stopped"),
        (alice, "whoami", "ejected"),
        (alice, "eject --cancel", "void"),
        (alice, f"eject {tmp_path}/package", "adopt"),
        (adopted, f"adopt {tmp_path}/package", "alice@c.test"),
        (adopted, f"backup {tmp_path}/backup", "bytes"),
        (restored, f"restore {tmp_path}/backup", "restored"),
        (restored, "peer list", "c.test"),
        (restored, "peer repin b.test", domains[1].folder.descriptor().authority.hex()),
        (restored, f"contact repin {bob.address}", bob.principal),
        (restored, "alarms list", "no alarms"),
        (None, f"domain names {a}", "moved"),
        (None, f"domain rotate {a}", "attestation, receipt"),
        (None, f"domain peer list {a}", "b.test"),
        (None, f"domain audit {a}", "agree"),
        (None, f"domain suspend {name} --dir {domains[1].folder.path}", "suspended"),
    ]:
        done = run(*line.split(), *(["--home", where.home] if where else []), env={"TIDINGS_PASSPHRASE": PASSPHRASE})
        assert (done.returncode, done.stderr, expected in done.stdout.decode()) == (0, b"", True), (line, done)
    assert "alice@c.test" in Path(alice.recovery_file).read_text()
    bob.sync()
    failed = run("show", "nothing", "--home", bob.home)
    assert (failed.returncode, b"ALARM 1" in failed.stderr) == (1, True)


@pytest.mark.parametrize(
    ("text", "age"),
    [("now", 0), (" 3D ", 3 * 86_400), ("90 m", 5400), ("2020-01-01t00:00z", None), ("2020-01-01 01:00+01:00", None)],
)
def test_since_is_taken_as_people_type_it(text, age):
    assert RevokeKeys(since=text).since == (1_577_836_800 if age is None else pytest.approx(time.time() - age, abs=5))


@pytest.mark.parametrize("text", ["yesterday", "01/02/2020", "2999-01-01", "-3d", "30", ""])
def test_an_unclear_since_is_refused(text):
    with pytest.raises(ValueError, match="since"):
        RevokeKeys(since=text)
