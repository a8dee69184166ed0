"""Signing in, the guards, and each form, over bare HTTP."""

import html
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from federation import clock
from node.home import Home
from node.operations import signing_in
from tests.kit import refused
from tests.node.api.clients import listen
from tests.node.team import Team, files_with
from tests.node.web.people import Visitor, hidden
from tests.world import run_json


@pytest.fixture(scope="module")
def team(shared_world):
    with Team(shared_world.folder / "team").found() as team:
        team.ben, team.node = team.member("ben"), listen(shared_world, team.home)
        yield team
        assert team.ann.call("verify")["problems"] == []


@pytest.fixture
def ben(team):
    return Visitor(team.node, team.ben.token)


def test_a_link_signs_in_one_of_those_who_race_for_it(team):
    link = run_json("web", "--home", team.home, env={"TIDINGS_TOKEN": team.ben.token})["url"]
    assert files_with(team.home / "run/links", team.ben.token) == []
    visitors = [Visitor(team.node) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda each: each.http.get(link), visitors))
    assert sorted(each.status_code for each in answers) == [200] + [401] * 5
    [winner] = [each for each in visitors if each.is_signed_in()]
    assert "<b>ben</b>" in winner.get("/")
    winner.http.post("/sign-out")
    assert not winner.is_signed_in()


def test_a_link_lapses(team, monkeypatch):
    link, later = team.ann.call("web")["url"].partition("=")[2], clock.now() + signing_in.LINK_SECONDS
    monkeypatch.setattr(clock, "now", lambda: later)
    with refused("token_ended"):
        signing_in.redeem(Home(team.home), link)


def test_web_says_how_to_start_a_node(tmp_path):
    with Team(tmp_path / "home").found() as team, refused("not_serving"):
        team.ann.call("web")


def test_only_a_members_token_signs_in_and_only_while_it_lasts(team):
    for token, status in ((team.agent("bot").token, 403), ("tdg_unknown", 401), (" ", 401)):
        visitor = Visitor(team.node, token)
        assert (visitor.entry.status_code, visitor.is_signed_in()) == (status, False)
    assert Visitor(team.node).http.post("/sign-in", data={"other": "1"}).status_code == 401
    cat = Visitor(team.node, f" {team.member('cat').token}\n")
    assert re.search("httponly.*samesite=lax", cat.entry.history[0].headers["set-cookie"], re.I)
    csrf = hidden(cat.get("/compose"), "csrf")
    team.ann.call("member_remove", name="cat")
    assert "My long text" in cat.post("/new", "new", csrf=csrf, title="T", body="My long text", status=401)
    assert not cat.is_signed_in()


def test_other_sites_and_other_names_are_refused(team, ben):
    before = team.state()
    for headers in ({"Origin": "http://other.test"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        ben.post("/contacts", "allow", who="e.test", headers=headers, status=403)
    ben.post("/contacts", "allow", who="e.test", csrf="wrong", status=403)
    for host in ("other.test", "127.0.0.1.other.test:80", "localhost.other.test"):
        for path in ("/", "/sign-in", "/static/site.js", "/nothing"):
            ben.get(path, 421, headers={"Host": host})
    ben.get("/contacts?do=allow&who=e.test")
    assert team.state() == before
    for path in ("/", "/sign-in", "/nothing", "/files/x"):
        policy = ben.http.get(path).headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy


def test_a_hidden_record_has_the_pages_of_an_absent_one(team, ben):
    folder = team.ann.new("folder", "xqsecret", private=True)
    id_ = team.ann.new(title="xqsecret", folder=folder)
    for path in ("/r/{}", "/r/{}/edit", "/r/{}/history", "/r/{}/chain", "/compose?reply_to={}", "/files/{}"):
        assert "xqsecret" not in ben.get(path.format(id_), 404)
    for path in ("/records", "/new", f"/compose?share={id_}", "/views/new", "/agents"):
        assert "xqsecret" not in ben.get(path)


def test_a_refused_message_keeps_its_text_and_files_and_is_sent_once(team, ben):
    fields = {"subject": "Kept", "body": "One\r\nTwo", "expect": "none", "key": "once"}
    page = ben.post("/compose", "send", to="no body", **fields, files={"attach": ("é b.txt", b"data")}, status=400)
    assert "One\r\nTwo" in page
    for _ in range(2):
        ben.post("/compose", "send", to="ann", **fields, uploaded=hidden(page, "uploaded"))
    [item] = [each for each in team.ann.call("inbox")["items"] if each["subject"] == "Kept"]
    shown = team.ann.show(item["id"])
    assert (shown["body"], shown["attachments"][0]["name"]) == ("One\nTwo", "é b.txt")
    assert ben.get(f"/files/{shown['attachments'][0]['id']}") == "data"


def test_an_answer_to_a_request_that_was_just_corrected_is_not_lost(team, ben):
    id_ = team.ann.call("send", to="ben", subject="First", expect="decision")["id"]
    team.ann.call("send", supersedes=id_, expect="decision")
    assert "My reasons" in ben.post(f"/r/{id_}", "answer", id=id_, title="Yes", body="My reasons", status=400)


def test_a_record_is_superseded_where_it_is_and_as_private_as_it_is(team, ben):
    folder = team.ben.new("folder", "Shelf", private=True)
    id_ = team.ben.new(folder=folder, boundary="private")
    team.ben.call("archive", id=folder)
    path = html.unescape(re.search(r'href="([^"]*)">Supersede', ben.get(f"/r/{id_}"))[1])
    assert f'value="{folder}" selected' in ben.get(path)
    assert "no agent shares it" in ben.post(path, "new", kind="note", title="New", folder=folder)


def test_an_erased_record_has_a_history(team, ben):
    team.ben.call("edit", id=(id_ := team.ben.new()), title="Edited")
    team.ben.call("erase", id=id_, yes=True)
    assert "<b>Erased</b>" in ben.get(f"/r/{id_}/history")


def test_figures_keep_their_asterisks(team, ben):
    page = ben.get(f"/r/{team.ben.new(body='10*20*30 mm, 2**8 and *so* **on**')}")
    assert "<p>10*20*30 mm, 2**8 and <em>so</em> <strong>on</strong></p>" in page


@pytest.mark.parametrize(("to", "lands"), [("/keys", "/keys"), ("//localhost:1", "/"), ("/\\localhost:1", "/")])
def test_signing_in_goes_on_only_to_a_page_of_ours(team, to, lands):
    http = Visitor(team.node).http
    assert 'action="/sign-in?to=/keys"' in http.get("/keys").text
    answer = http.post("/sign-in", params={"to": to}, data={"token": team.ben.token}, follow_redirects=False)
    assert answer.headers["location"] == lands


def test_the_forms_of_the_window(team, ben):
    first, second = (team.ben.new("decision", f"xqrival {each}", facets={"subject": "forms"}) for each in "ab")
    halt = team.ben.call("approvals_list")["items"][0]["id"]
    seen = hidden(ben.get(f"/approvals/{halt}"), "if_version")
    team.ben.call("edit", id=first, body="Changed meanwhile")
    assert "Halted: xqrival a, xqrival b" in ben.get("/approvals")
    assert "xqrival" not in ben.get("/window")
    again = ben.post(f"/approvals/{halt}", "halt_decide", id=halt, if_version=seen, keep=first, status=409)
    assert "Nothing was decided" in again
    ben.post(f"/approvals/{halt}", "halt_decide", id=halt, if_version=hidden(again, "if_version"), keep=second)
    note = team.ben.new(title="xqnote")
    ben.post(f"/r/{note}", "propose", id=note, kept_by=second)
    assert "It is in the window" in ben.get("/window?find=xqnote")
    assert "proposed for “xqrival b”" in ben.get("/window")
    assert "Dead end</span>" in ben.post(f"/r/{note}", "dead_end", id=note, reason="No.")
    assert "budget = 1" in ben.post("/window/constitution", "constitution_apply", body="budget = 1", status=403)


def test_an_untouched_form_changes_nothing(team, ben):
    facets = {"n": 7, "text": "7", "flag": True, "one": ["a"], "two": ["a", 1], "lines": "a\nb", "edge": " a "}
    id_ = team.ben.new(title="As it was", body="\nCRLF\r\nends\r\n", facets=facets)
    page, before = ben.get(path := f"/r/{id_}/edit"), team.ben.show(id_)
    areas = re.findall(r'<textarea name="(\w+)"[^>]*>\n(.*?)</textarea>', page, re.S)
    fields = {name: re.sub("\r?\n", "\r\n", html.unescape(text)) for name, text in areas}
    fields |= {name: hidden(page, name) for name in ("id", "as_of", "title")}
    assert "Nothing was changed" in ben.post(path, "edit", **fields)
    assert team.ben.show(id_)["version"] == before["version"]


def test_the_forms_of_a_record(team, ben):
    id_ = team.ben.new("task", "Forms", body="Old")
    at = f"/r/{id_}"
    for do, fields, field, value in (
        ("set_lifecycle", {"lifecycle": hidden(ben.get(at), "lifecycle")}, "lifecycle", "completed"),
        ("archive", {}, "status", "archived"),
        ("unarchive", {}, "status", "live"),
    ):
        ben.post(at, do, id=id_, **fields)
        assert team.ben.show(id_)[field] == value
    for body, do, result in (("No", "suggestion_reject", "Old"), ("New", "suggestion_accept", "New")):
        ben.post(f"{at}/edit", "edit", id=id_, as_of=team.ben.show(id_)["as_of"], body=body, suggest="1")
        ben.post(at, do, id=team.ben.call("suggestion_list", id=id_)["items"][0]["id"])
        assert team.ben.show(id_)["body"] == result
    relying = team.ben.new(relies_on=[id_])
    ben.post(at, "delete", id=id_)
    assert "At risk." in ben.get(f"/r/{relying}")
    assert "At risk." not in ben.post(f"/r/{relying}", "reaffirm", id=relying, reason="It holds.")
    assert team.ben.call("history", id=id_)["items"][0]["channel"] == "web"


def test_the_forms_of_a_request(team, ben):
    for do, outcome in (("ack", "satisfied"), ("decline", "declined")):
        id_ = team.ann.call("send", to="ben", subject=do, expect="ack")["id"]
        ben.post(f"/r/{id_}", do, id=id_)
        assert team.ann.call("status", id=id_)["recipients"][0]["expectation"] == outcome
    id_ = team.ben.call("send", to="ann", subject="S", expect="action")["id"]
    ben.post(f"/r/{id_}", "close", id=id_)
    assert team.ben.call("status", id=id_)["expectation"] == "closed"


def test_the_forms_of_agents_contacts_views_and_keys(team, ben):
    token = re.search(r"tdg_[\w-]+", ben.post("/agents", "agent_add", name="aide", risk="outward", expires="3d"))[0]
    assert token not in ben.get("/agents")
    aide = type(team.ben)(team, token)
    with refused("approval_required"):
        aide.call("send", to="ann", subject="May I?")
    id_ = team.ben.call("approvals_list")["items"][0]["id"]
    assert "Nothing was sent" in ben.post(f"/approvals/{id_}", "approvals_decline", id=id_, reason="No.")
    [grant] = [each for each in team.ben.call("grant_list")["items"] if each["agent"] == "aide"]
    ben.post("/agents", "grant_revoke", id=grant["id"])
    with refused("token_ended"):
        aide.call("whoami")

    ben.post("/contacts", "block", who=" Spam.Test ")
    assert ("spam.test", "refuse") in [(each["who"], each["action"]) for each in team.ben.call("rules_list")["items"]]

    task = team.ben.new("task", "xqboard")
    page = ben.post("/views/new", "view_new", title="Board", layout="board", kind="task", text="xqboard")
    team.ben.call("edit", id=task, title="xqboard, renamed")
    frozen = ben.post("/views", "view_freeze", id=hidden(page, "id"), as_of=hidden(page, "as_of"))
    assert "Changed since" in frozen
    assert "renamed" not in frozen

    before = team.ben.call("keys_list")["items"]
    ben.post("/keys", "keys_rotate")
    assert len(team.ben.call("keys_list")["items"]) > len(before)


@pytest.mark.parametrize("count", [230, pytest.param(30_000, marks=[pytest.mark.slow, pytest.mark.timeout(600)])])
def test_the_inbox_pages_through_every_message_once_while_more_arrive(world, count):
    with Team(world.folder / "home").found() as team:
        ben = team.member("ben")
        for first in range(0, count, 1000):
            numbers = range(first, min(first + 1000, count))
            team.ann.call("send_batch", messages=[{"to": "ben", "subject": f"No. {each}"} for each in numbers])
        visitor, pages, seconds, path = Visitor(listen(world, team.home), ben.token), [], [], "/"

        def read(path):
            page = visitor.get(path)
            links = {rel: html.unescape(href) for rel, href in re.findall(r'rel="(prev|next)" href="([^"]*)"', page)}
            return list(map(int, re.findall(r">No\. (\d+)<", page))), links

        while path:
            start = time.perf_counter()
            numbers, links = read(path)
            seconds.append(time.perf_counter() - start)
            pages.append(numbers)
            path = links.get("next")
            team.ann.call("send", to="ben", subject="Later")
        assert [number for page in pages for number in page] == list(reversed(range(count)))
        assert max(map(len, pages)) == 50
        assert read(links["prev"])[0] == pages[-2]
        print(f"{len(pages)} pages; median {1000 * sorted(seconds)[len(seconds) // 2]:.0f} ms")
        assert min(seconds[-3:]) < 1


def test_a_verdict_and_a_reaffirmation_work_from_the_page_that_a_conflict_shows(team, ben):
    request = team.ben.call("send", to="ann", subject="S", expect="decision")["id"]
    first = team.ann.call("answer", id=request, title="10 EUR")["id"]
    page, order = ben.get(f"/r/{request}"), team.ben.new(relies_on=[first, terms := team.ben.new()])
    team.ann.call("answer", id=request, title="99 EUR")
    for status in (409, 200):
        seen = {"seen ann": hidden(page, "seen ann")}
        page = ben.post(
            f"/r/{request}", "verdict", id=request, recipient="ann", verdict="verified", status=status, **seen
        )
    page = ben.get(f"/r/{order}")
    team.ben.call("delete", id=terms)
    for status in (409, 200):
        seen = {name: hidden(page, name) for name in ("if_version", "if_head")}
        page = ben.post(f"/r/{order}", "reaffirm", id=order, reason="It holds.", status=status, **seen)
    assert not team.ben.show(order)["at_risk"]
