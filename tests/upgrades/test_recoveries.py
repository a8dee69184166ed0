"""Recoveries between the release, which stamps none and arbitrates nothing, and today."""

import shutil

import pytest

from tests.upgrades.story import DOMAINS
from tests.upgrades.test_releases import as_released  # noqa: F401
from tests.world import until

pytestmark = pytest.mark.slow


@pytest.fixture
def old(stored, as_released):  # noqa: F811
    """Run the release's commands in Eve's home, which is at b.test."""

    def run(*arguments):
        return stored.cli(*arguments, "--home", stored.folder / "eve", **as_released)

    run.how = as_released
    return run


def replace_file(stored, old):
    for name in DOMAINS:
        old("peer", "add", name, stored.urls[name])
    file, new_file = stored.folder / "eve-recovery.json", stored.folder / "new.json"
    stolen = shutil.copy(file, stored.folder / "stolen.json")
    old("keys", "recover", "--recovery-file", file, "--new-recovery-file", new_file, "--since", "now")
    old("allow", "a.test")
    return stolen


def test_a_released_home_arbitrates_for_todays_readers(stored, old):
    stored.serve(released={"b.test": old.how})
    home, ann = stored.world.daemons[DOMAINS.index("b.test")], stored.online("ann")
    stolen, thief = replace_file(stored, old), stored.online("thief")
    for domain in ("a.test", "b.test"):
        ann.call("allow", who=domain)
    home.stop()
    thief.call("keys_recover", recovery_file=stolen, invite=stored.domain("a.test", "invite", "evil")["invite"])
    thief.send("ann@a.test", "false")
    until(lambda: ann.sync() and "false" in ann.subjects())
    home.start(clock=stored.clock, **old.how)
    old("send", "ann@a.test", "--subject", "true", "--body", "x")
    until(lambda: ann.sync() and "true" in ann.subjects())
    assert ("false" in ann.suspects(), "true" in ann.suspects()) == (True, False)
    assert thief.sync()["error"]["code"] == "fenced"


def test_a_released_node_recovers_at_todays_directory_and_reads_stamped_recoveries(stored, old):
    stored.serve()
    replace_file(stored, old)
    ann = stored.online("ann")
    ann.call("allow", who="b.test")
    ann.call("keys_recover", recovery_file=stored.folder / "ann-recovery.json", since="now")
    sent = ann.send("eve@b.test", "From today")
    old("sync")
    old("send", "ann@a.test", "--subject", "From the release", "--body", "x")
    until(lambda: ann.sync() and "From the release" in ann.subjects())
    assert ann.stands(sent)[1] == "ingested"
