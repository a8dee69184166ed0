"""No token reaches a path, a program or a network setting of the node's machine. The cases come from the registry."""

import json
import sys
from contextlib import suppress

import pytest

from federation import TidingsError
from federation.core.invite import Invite
from node.operations.registry import operations
from tests.kit import refused
from tests.node.operations import test_census as census
from tests.node.team import Caller, Team

INVITE = Invite(domain="c.test", url="http://127.0.0.1:1", authority=bytes(32), name="eve", secret=bytes(32)).text()
REACHABLE = sorted(name for name, each in operations().items() if not each.owner)
ENDING = ("keys_revoke",)


class Watch:
    """Notes each program that this process starts, and each use of a path that has the mark in it."""

    mark, seen = None, ()

    def __call__(self, event, arguments):
        is_file_use = event.startswith(("open", "os.", "pathlib.", "shutil.", "glob."))
        if self.mark and (event == "subprocess.Popen" or (is_file_use and self.mark in str(arguments))):
            self.seen += ((event, arguments),)


@pytest.fixture(scope="module")
def watch():
    sys.addaudithook(watch := Watch())
    yield watch
    watch.mark = None


@pytest.fixture(scope="module")
def firm(tmp_path_factory):
    with Team(tmp_path_factory.mktemp("machine") / "home").found() as team:
        team.admin, team.own = team.member("ben"), Caller(team, **team.ann.call("member_token"))
        team.ann.call("admin_add", name="ben")
        team.member("cat")
        yield team


def properties(name):
    return operations()[name].input.model_json_schema().get("properties", {})


def cases(name, file):
    ids = dict.fromkeys([*census.HIDDEN, census.OPEN, census.OPEN_VIEW], census.ABSENT) | {census.FILE: str(file)}
    return [census.filled(case, ids) for table in census.TABLES for case in table.get(name, ())]


def test_every_field_that_is_a_path_or_an_invite_is_refused_to_every_token(firm, tmp_path):
    tried, before = set(), firm.state()
    for name in REACHABLE:
        for field, schema in properties(name).items():
            if is_path := '"format": "path"' in json.dumps(schema) or "invite" in field:
                value = INVITE if "invite" in field else str(tmp_path / "file")
                for caller in (firm.admin, firm.own):
                    with refused("denied"):
                        caller.call(name, **cases(name, tmp_path / "file")[0] | {field: value})
                tried.add((name, field, is_path))
    assert {(name, field) for name, field, _ in tried} >= {("member_add", "invite"), ("alarms_save", "file")}
    assert (firm.state(), list(tmp_path.iterdir())) == (before, [])


def test_no_text_that_a_token_gives_is_used_as_a_path(firm, watch, tmp_path):
    (secret := tmp_path / "xqmachine").mkdir()
    watch.mark, watch.seen = secret.name, ()
    firm.ann.call("ref_check", ref=f"git:{secret}@0")
    assert watch.seen, "the watch sees the owner do it"
    watch.seen = ()
    for name in (each for each in REACHABLE if each not in ENDING):
        for field, schema in properties(name).items():
            for text in (str(secret), f"git:{secret}@0") if '"string"' in json.dumps(schema) else ():
                with suppress(TidingsError):
                    value = [text] if '"array"' in json.dumps(schema) else text
                    firm.admin.call(name, **cases(name, secret)[0] | {field: value})
    watch.mark = None
    assert watch.seen == ()
    assert not (firm.home / "network.toml").exists()


def test_a_token_makes_no_recovery_file(firm):
    with refused("denied"):
        firm.admin.call("member_add", name="pat", personal=True)


def test_a_token_relies_only_on_files_that_the_owner_has_named(team, tmp_path):
    (file := tmp_path / "terms.txt").write_text("Net 30")
    bot = team.agent("bot")
    with refused("denied"):
        bot.new(relies_on=[f"file:{file}@sha256:guess"])
    id_ = bot.new(relies_on=[team.ann.call("ref_make", what=str(file))["ref"]])
    file.write_text("Net 60")
    assert [each["id"] for each in team.ann.call("ref_scan")["items"]] == [id_]
