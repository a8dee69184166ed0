"""An operator's command is stopped before each of its writes in turn. The domain is then as before, or as after."""

import itertools
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from directory.transparency_log import Log
from tests.world import query, run, run_json
from tidings.domain.folder import DomainFolder

OLD, NEW = "http://127.0.0.1:1", "http://127.0.0.1:2"

STOP = """
import itertools, os, pathlib
steps = itertools.count()
def stopping(function):
    def step(*arguments, **keywords):
        if next(steps) == {step}:
            os.kill(os.getpid(), {number})
        return function(*arguments, **keywords)
    return step
os.fsync, pathlib.Path.unlink = stopping(os.fsync), stopping(pathlib.Path.unlink)
"""


def stopped_at_each_step(template, arguments, number):
    """Yield a copy of the folder for each point at which the command can be stopped."""
    for step in itertools.count():
        path = template.with_name(f"stopped{step}")
        shutil.copytree(template, path)
        done = run("domain", *arguments, "--dir", path, prelude=STOP.format(step=step, number=int(number)))
        if done.returncode == 0:
            assert step > 2
            return
        assert done.returncode in (-signal.SIGKILL, 130), done.stderr
        yield DomainFolder(path)


def require_whole(folder):
    descriptor = folder.descriptor()
    folder.require_published()
    assert folder.network.read().peers == {descriptor.domain: descriptor.fields.directory}
    assert folder.well_known.read_text().strip() == descriptor.well_known().model_dump_json()
    assert not folder.pending.exists()
    assert folder.authority()
    for purpose in ("attestation", "receipt"):
        assert folder.keys[purpose].signer(descriptor, descriptor.fields.serial // 1000 + 1)
    with folder.directory() as db:
        Log(db).require(descriptor.fields.generation)


@pytest.fixture
def made(tmp_path):
    run_json("domain", "init", "a.test", "--url", OLD, "--dir", tmp_path / "made")
    return DomainFolder(tmp_path / "made")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
@pytest.mark.parametrize(
    "line", [f"publish --url {NEW}", "rotate log authority receipt --revoke", "rotate authority --lost"]
)
@pytest.mark.slow
def test_a_change_of_descriptor_is_whole_or_absent(made, line, number):
    outcomes = set()
    for folder in stopped_at_each_step(made.path, line.split(), number):
        if number == signal.SIGKILL:
            run_json("domain", "status", "--dir", folder.path)  # any command finishes it
        require_whole(folder)
        outcomes.add(has_changed := folder.descriptor().data != made.descriptor().data)
        if "authority" in line and has_changed:
            assert len(folder.keys["authority"].held()) == 1
        if "--lost" in line:
            assert [each.data for each in folder.former_descriptors()] == [made.descriptor().data][:has_changed]
    assert outcomes == {False, True}


def test_a_killed_init_leaves_nothing_in_the_way_of_another(tmp_path):
    (tmp_path / "empty").mkdir()
    for folder in stopped_at_each_step(tmp_path / "empty", ["init", "typo.test", "--url", OLD], signal.SIGKILL):
        if not folder.exists:
            run_json("domain", "init", "a.test", "--url", NEW, "--dir", folder.path)
        require_whole(folder)


def test_a_killed_peer_add_leaves_no_lock_and_no_half_file(made):
    for folder in stopped_at_each_step(made.path, ["peer", "add", "b.test", NEW], signal.SIGKILL):
        run_json("domain", "peer", "add", "c.test", NEW, "--dir", folder.path)
        assert folder.network.read().peers.keys() - {"b.test"} == {"a.test", "c.test"}


def test_changes_at_once_all_take_effect(made):
    lines = ["rotate receipt", "rotate attestation", "rotate authority", f"publish --url {NEW}"]
    with ThreadPoolExecutor(len(lines)) as pool:
        list(pool.map(lambda line: run_json("domain", *line.split(), "--dir", made.path), lines))
    require_whole(made)
    fields = made.descriptor().fields
    assert (len(fields.keys), len(fields.handovers), fields.directory) == (4, 1, NEW)


def test_a_killed_migration_is_finished_by_running_it_again(world, postgres):
    [domain] = world.start(world.domain("a.test"))
    domain.person()
    domain.directory.stop()
    for step in itertools.count():
        shutil.copytree(domain.folder.path, path := world.folder / f"stopped{step}")
        folder, line = DomainFolder(path), ("domain", "migrate", "--database", postgres.database(), "--dir", path)
        if run(*line, prelude=STOP.format(step=step, number=int(signal.SIGKILL))).returncode == 0:
            break
        assert run_json(*line)["database"] == "postgresql"
        assert folder.is_in_use("directory", folder.config())
        for database in (folder.directory_database, folder.relay_database):
            assert query(database, "SELECT count(*) FROM retired") == [(1,)]
    assert step > 2
