"""A change of history is killed at each of its steps. Nothing forks, no key is lost, and mail arrives once."""

import pytest

from tests.node.mail.outbound.test_delivery_faults import DIE_AT
from tests.world import PASSPHRASE, exchange, run

STEPS = [
    ("node.identity.key_changes", "KeyChanger._offer"),
    ("node.identity.key_changes", "KeyChanger._take_effect"),
    ("node.identity.installations", "follow"),
    ("node.mail.correspondents", "notify"),
    ("node.identity.key_changes", "KeyChanger._wake_relays"),
]


@pytest.mark.parametrize(("module", "function"), STEPS, ids=[function for _, function in STEPS])
@pytest.mark.parametrize("command", ["move", "recover", "adopt"])
@pytest.mark.slow
def test_sync_finishes_what_was_killed(domains, friends, tmp_path, command, module, function):
    alice, bob = friends
    waiting, home = bob.send(alice, "Waiting"), alice
    if command == "adopt":
        alice.call("eject", file=tmp_path / "package")
        home = alice.world.home()
    line = {
        "move": ["move", domains[2].invite()],
        "recover": ["keys", "recover", "--recovery-file", alice.recovery_file, "--since", "now"],
        "adopt": ["adopt", tmp_path / "package"],
    }[command]
    how = {"prelude": DIE_AT.format(module=module, function=function), "env": {"TIDINGS_PASSPHRASE": PASSPHRASE}}
    assert run(*line, "--home", home.home, **how).returncode == -9
    exchange(home, bob, home, bob)
    assert (home.subjects(), bob.stands(waiting)[1]) == (["Hello back", "Waiting"], "ingested")
    assert (home.call("keys_list")["unfinished"], home.alarms(), bob.alarms()) == (False, set(), set())
    assert home.call("whoami")["address"].endswith("c.test" if command == "move" else "a.test")
