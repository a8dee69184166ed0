import json
from pathlib import Path

import pytest

from node import Workspace
from tests.kit import refused
from tests.proxy import Proxy


@pytest.fixture
def workspace(tmp_path):
    with Workspace(tmp_path / "home") as workspace:
        yield workspace


def test_a_principal_made_offline_keeps_its_id_when_it_joins(domains, workspace):
    with refused("no_workspace"):
        workspace.call("whoami")
    made = workspace.call("init", name="Ann")
    recovery = Path(made["recovery_file"])
    assert (made["address"], recovery.parent, recovery.stat().st_mode & 0o777) == (None, Path.home(), 0o600)
    with refused("already_initialised"):
        workspace.call("init", name="other")
    with refused("not_joined"):
        workspace.call("send", to="bob@b.test", subject="Too soon")
    invite = domains[0].invite("ann")
    assert (
        workspace.call("join", invite=invite)
        == workspace.call("join", invite=invite)
        == made | {"address": "ann@a.test"}
    )
    assert json.loads(recovery.read_text())["home_url"] == domains[0].url
    with refused("already_joined"):
        workspace.call("join", invite=domains[1].invite())


def test_the_recovery_file_goes_outside_the_home_and_over_nothing(domains, workspace, tmp_path):
    others = Path(Workspace(tmp_path / "other").call("init", name="ann")["recovery_file"])
    before = others.read_bytes()
    for place, code in ((others, "file_exists"), (tmp_path / "home/recovery.json", "input_invalid")):
        with refused(code):
            workspace.call("init", name="ann", recovery_file=place)
    assert workspace.call("init", name="ann")["recovery_file"] != str(others)
    with refused("file_exists"):
        workspace.call("join", invite=domains[0].invite(), recovery_file=others)
    assert others.read_bytes() == before


def test_a_recovery_file_that_was_moved_and_saved_on_windows_is_brought_up_to_date(domains, workspace, tmp_path):
    written, moved = Path(workspace.call("init", name="ann")["recovery_file"]), tmp_path / "moved.json"
    moved.write_text(written.read_text(), encoding="utf-8-sig", newline="\r\n")
    written.unlink()
    assert workspace.call("join", invite=domains[0].invite(), recovery_file=moved)["recovery_file"] == str(moved)
    assert json.loads(moved.read_text())["home_url"] == domains[0].url


def test_a_refused_invite_leaves_the_principal_free_to_join_elsewhere(domains, workspace):
    with refused("invite_expired"):
        workspace.call("join", invite=domains[0].invite(seconds=-1))
    assert workspace.call("join", invite=domains[1].invite("free"))["address"] == "free@b.test"


def test_a_join_whose_answer_was_lost_is_finished_and_never_forked(world, domains, workspace):
    with Proxy() as proxy:
        [c] = world.start(world.domain("c.test", url=proxy.url, port=proxy.target))
        invite = c.invite("ann")
        proxy.fault = lambda path: "lose the answer" if path.endswith("register") else None
        with refused("unreachable"):
            workspace.call("join", invite=invite)
        with refused("change_unfinished"):
            workspace.call("join", invite=domains[0].invite())
        proxy.fault = lambda path: None
        assert workspace.call("join", invite=invite)["address"] == "ann@c.test"
