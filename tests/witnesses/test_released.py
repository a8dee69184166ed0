"""Witnesses and the released version, which knows nothing of them."""

import subprocess

import pytest

from tests.upgrades.make import check_out
from tests.witnesses.conftest import member, resolved, witness
from tests.world import PASSPHRASE, run_json, until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def as_released(tmp_path_factory):
    try:
        source = check_out("e50a29d", tmp_path_factory.mktemp("source") / "e50a29d")
    except (subprocess.CalledProcessError, FileNotFoundError):
        pytest.skip("this checkout's history does not have the release")
    return {"afresh": True, "prelude": f"import sys; sys.path.insert(0, {str(source)!r})"}


def test_a_released_node_lives_at_a_witnessed_domain_and_mails_a_node_with_a_quorum(world, as_released):
    def old(*arguments):
        env = {"TIDINGS_PASSPHRASE": PASSPHRASE}
        return run_json(*arguments, "--home", world.folder / "old", env=env, **as_released)

    a, b = world.two_domains()
    witness(a, b)
    witness(b, a)
    bob = b.person("bob")
    with (bob.home / "network.toml").open("a") as file:
        file.write('[quorum."a.test"]\nwitnesses = ["b.test"]\n[quorum."b.test"]\nwitnesses = ["a.test"]\n')
    bob.call("allow", who="a.test")
    old("peer", "add", b.name, b.url)
    old("join", a.invite("ann"), "--recovery-file", world.folder / "ann.recovery")
    old("send", bob.address, "--subject", "From the release", "--body", "Hello")
    until(lambda: bob.sync() and bob.subjects() == ["From the release"])
    sent = bob.send("ann@a.test", "From today")
    until(lambda: old("sync") and bob.sync() and bob.stands(sent)[1] == "ingested")
    assert ("alarms" in old("whoami"), bob.alarms()) == (False, set())
    assert run_json("domain", "audit", a.url, "--dir", world.folder / "none", **as_released)["ok"]


@pytest.mark.parametrize("engine_of_the_release", ["sqlite", "postgresql"])
async def test_a_released_directory_is_upgraded_and_then_witnesses_and_is_witnessed(
    world, as_released, engine_of_the_release, request
):
    database = "sqlite" if engine_of_the_release == "sqlite" else request.getfixturevalue("postgres").database()
    a, b = world.domain("a.test"), world.domain("b.test")
    a.folder.path.rename(world.folder / "unused")
    a.cli("init", a.name, "--url", a.url, "--database", database, **as_released)
    a.folder.network.add_peer(b.name, b.url)
    world.start(b)
    a.directory.start(**as_released)
    invite = a.cli("invite", "ann", **as_released)["invite"]
    world.home().call("join", invite=invite)
    assert b.cli("witness", "add", a.name)["problem"]["code"] == "log_unwitnessed"
    a.directory.stop()

    a.directory.start()
    witness(a, b)
    witness(b, a)
    assert await resolved(world, "ann@a.test", a, b.name)
    assert await resolved(world, await member(b), b, a.name)
