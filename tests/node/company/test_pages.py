"""An administrator on another machine: the pages and the HTTP API, and the sign-ins that those leave in the log."""

import io
import re
from zipfile import ZipFile

import pytest

from node import Workspace, verify_disclosure
from tests.kit import refused
from tests.node.api.clients import listen
from tests.node.team import Caller, Team, files_with
from tests.node.web.people import Visitor
from tests.world import until


@pytest.fixture(scope="module")
def team(shared_world):
    with Team(shared_world.folder / "company").found() as team:
        team.ben, team.node = team.member("ben"), listen(shared_world, team.home)
        team.ann.call("admin_add", name="ben")
        yield team
        assert team.ann.call("verify")["problems"] == []


def test_an_administrator_runs_the_company_from_the_pages_and_a_member_only_reads(team):
    ben = Visitor(team.node, team.ben.token)
    [token] = re.findall(r"tdg_\w+", ben.post("/company", "member_add", name="cat"))
    cat = Visitor(team.node, token)
    ben.post("/company", "desk_add", name="orders")
    ben.post("/company/rules", "company_apply", body='blocked = ["rival.test"]\r\n', if_version="0")
    assert "xqkept" in ben.post("/company/rules", "company_apply", body="# xqkept", if_version="0", status=409)
    assert "rival.test" in cat.get("/company/rules")
    assert "Remove" not in cat.get("/company")
    cat.get("/company/audit", status=403)
    cat.post("/company", "admin_add", name="cat", status=403)
    ben.post("/company", "member_token", name="cat")
    assert "ben issued a token in the name of cat" in cat.get("/")
    ben.post("/company", "member_remove", name="cat", to="ben", reason="<b>Left</b>")
    cat.get("/", status=401)
    assert "&lt;b&gt;Left" in ben.get("/company/audit?member=cat")
    assert ben.get("/company/audit?format=csv") == team.ann.call("audit_export", format="csv")["text"]


@pytest.mark.slow
def test_sign_ins_are_logged_and_a_days_calls_are_one(team):
    def sessions():
        entries = team.ann.call("audit_list", member="dan")["items"]
        return sorted((each["event"], each["channel"]) for each in entries if each["event"].startswith("session."))

    with Workspace(url=team.node.url, token=team.ben.token) as ben:
        dan = Caller(team, **ben.call("member_add", name="dan"))
        Visitor(team.node, dan.token).http.post("/sign-out")
        with Workspace(url=team.node.url, token=dan.token) as remote:
            assert [remote.call("whoami")["name"] for _ in range(3)] == ["dan"] * 3
            ben.call("grant_revoke", id=dan.grant)
            for _ in range(3):
                with refused("token_ended"):
                    remote.call("whoami")
    assert Visitor(team.node, dan.token).entry.status_code == 401
    until(lambda: len(sessions()) >= 5)
    steps = ["ended web", "refused http", "refused web", "started http", "started web"]
    assert sessions() == [tuple(f"session.{each}".split()) for each in steps]


@pytest.mark.slow
def test_a_second_person_approves_in_the_pages(firm, shared_world):
    ben, cat = firm.member("ben"), firm.member("cat")
    firm.ann.call("company_apply", text='[[second_person]]\napprovers = ["cat"]')
    with refused("approval_required"):
        ben.send(firm.client, "An offer")
    node, [approval] = listen(shared_world, firm.ann.home), cat.call("approvals_list")["items"]
    path, first, second = f"/approvals/{approval['id']}", Visitor(node, ben.token), Visitor(node, cat.token)
    assert "It waits for a second person: cat" in first.get(path)
    assert "An offer" in second.get("/approvals")
    assert "You are its second person" in second.get(path)
    assert "cat decided" in second.post(path, "approvals_approve", id=approval["id"], if_version=approval["version"])
    assert "It is now among the mail of ben" in second.get(path)
    until(lambda: firm.client.sync() and firm.client.subjects())
    node.stop()


@pytest.mark.slow
def test_a_disclosure_from_the_pages_verifies(firm, shared_world, tmp_path):
    ben, cat = firm.member("ben"), firm.member("cat")
    firm.ann.call("admin_add", name="cat")
    attach = [{"upload": ben.call("upload", data="eHFmaWxl")["upload"], "name": "terms.txt"}]
    ben.send(firm.client, "xqoffer", attach=attach)
    node = listen(shared_world, firm.ann.home)
    admin, member = Visitor(node, cat.token), Visitor(node, ben.token)
    shown = admin.post("/company/disclosure", "disclose", correspondent="b.test", reason="Audit")
    [link] = re.findall(r'href="(/company/disclosure/\d+/\d+)"', shown)
    for path in ("/company/disclosure", link):
        member.get(path, status=403)
    admin.get(link.rpartition("/")[0] + "/0", status=404)
    ZipFile(io.BytesIO(admin.http.get(link).content)).extractall(folder := tmp_path / "unpacked")
    node.stop()
    assert verify_disclosure(folder)["problems"] == []
    assert all(files_with(folder, each) for each in ("xqoffer", "xqfile"))
    assert [each["member"] for each in cat.call("audit_list")["items"] if each["reason"] == "Audit"] == ["cat"]
