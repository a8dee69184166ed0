"""Other places than this machine: macOS is simulated, Windows is refused, and the container gets all its files."""

import errno
import fcntl
import os
import re
import subprocess
import sys
import time
import tomllib
from functools import partial
from pathlib import Path

import pytest

from federation.files import write_file
from node import Workspace
from tests import mac
from tests.kit import refused
from tests.world import until

ON_A_MAC = "from tests import mac; mac.pretend(); mac.start_with_few_files()"


@pytest.fixture
def synced(monkeypatch):
    return mac.pretend(partial(monkeypatch.setattr, raising=False))


def test_daemons_on_a_mac_get_enough_files_and_a_node_is_woken_at_once(world):
    a, b = world.start(world.domain("a.test"), world.domain("b.test"), prelude=ON_A_MAC)
    alice, bob = a.person(), b.person()
    bob.call("allow", who="a.test")
    daemons = [each.start(prelude=ON_A_MAC) for each in (alice.node, bob.installation, bob.node)]
    for daemon in (*daemons, a.relay):
        limits = Path(f"/proc/{daemon.process.pid}/limits").read_text()
        assert 2000 < int(re.search(r"Max open files +(\d+)", limits)[1]) <= mac.OPEN_MAX
    start = time.monotonic()
    for count in range(1, 6):
        time.sleep(0.3)
        alice.send(bob)
        until(lambda count=count: len(bob.subjects()) == count)
    assert time.monotonic() - start < 9  # a node that nobody rings looks every five seconds


def test_a_file_and_its_folder_are_synced_through_the_drives_cache(tmp_path, synced):
    write_file(tmp_path / "key", b"secret")
    assert [Path(each).parent for each in synced] == [tmp_path, tmp_path.parent]


@pytest.mark.parametrize(("number", "is_written"), [(errno.ENOTSUP, True), (errno.EIO, False)])
def test_a_disk_that_has_no_full_sync_gets_a_plain_one_and_a_failure_is_one(
    tmp_path, synced, monkeypatch, number, is_written
):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "fcntl", refuse)
    try:
        write_file(tmp_path / "key", b"secret")
    except OSError as error:
        assert error.errno == errno.EIO
    assert (tmp_path / "key").exists() == is_written


def test_one_folder_is_one_folder_in_any_letter_case_and_normal_form(tmp_path, synced):
    (notes := tmp_path / "Caf\xe9 Notes").mkdir()
    (notes / "Inner").mkdir()
    (notes / "one.md").write_text("# One\n")
    (home := tmp_path / "Application Support/Tidings").mkdir(parents=True)
    with Workspace(tmp_path / "application support/TIDINGS") as workspace:
        with refused("input_invalid"):
            workspace.call("init", name="ann", recovery_file=tmp_path / "APPLICATION SUPPORT/tidings/file.json")
        workspace.call("init", name="ann", recovery_file=tmp_path / "file.json")
        assert (home / "workspace.db").exists()
        workspace.call("folder_adopt", dir=notes, apply=True)
        workspace.call("folder_adopt", dir=tmp_path / "cafe\u0301 notes", apply=True)
        assert [item["title"] for item in workspace.call("search", text="One")["items"]] == ["One"]
        with refused("input_invalid"):
            workspace.call("folder_adopt", dir=tmp_path / "CAFE\u0301 NOTES/inner", apply=True)


def test_windows_gets_one_clear_message():
    script = "import sys; sys.platform = 'win32'; from tidings.main import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "whoami"], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "does not run on Windows" in done.stderr


def test_the_container_copies_all_that_the_package_is_made_of():
    top = Path(__file__).parents[2]
    lines = [
        line.split() for line in (top / "deploy/Containerfile").read_text().splitlines() if line.startswith("COPY")
    ]
    copied = [top / name for line in lines for name in line[1:-1]]
    packages = tomllib.loads((top / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {file.resolve() for name in packages["packages"] for file in (top / name).rglob("*")}
    assert [file for file in needed if not any(map(file.is_relative_to, copied))] == []
