"""Views, suggestions and threads."""

import pytest

from federation import TidingsError
from tests.kit import refused
from tests.world import run, run_json


def rows(caller, id_, **how):
    return [[row["title"] for row in each["items"]] for each in caller.call("view_show", id=id_, **how)["sections"]]


def test_a_view_is_shown_with_its_viewers_rights(team, ann):
    ben, folder = team.member("ben"), ann.new("folder", "Mine", private=True)
    ann.new("task", "Open")
    ann.new("task", "Hidden", folder=folder)
    view = ann.call("view_new", title="Tasks", query=[{"kind": "task", "limit": 1}, {"folder": "Mine"}])["id"]
    ann.call("edit", id=folder, title="Renamed")
    assert rows(ann, view) == [["Hidden"], ["Hidden"]]
    assert rows(ben, view) == [["Open"], []]
    assert [each.call("view_show", id=view)["sections"][0]["more"] for each in (ann, ben)] == [True, False]


def test_a_frozen_view_keeps_what_was_shown_and_copies_no_words(team, ann):
    ben, shared = team.member("ben"), ann.new("folder", "Shared")
    kept, erased = ann.new("task", "Kept"), ann.new("task", "xqerased")
    ann.new("task", "Hidden", folder=ann.new("folder", "Mine", private=True))
    view = ann.call("view_new", title="Tasks", layout="board", query=[{"kind": "task"}])["id"]
    private, frozen = (ann.call("view_freeze", id=view, folder=folder)["id"] for folder in (None, shared))
    ann.call("edit", id=kept, title="Changed", lifecycle="completed")
    ann.call("erase", id=erased, yes=True)
    ann.new("task", "Later")
    [section] = ben.call("view_show", id=frozen)["sections"]
    row = section["items"][-1]
    assert (row["title"], row["lifecycle"], row["changed"]) == ("Kept", "open", True)
    assert kept in section["groups"][0]["ids"]
    assert not {"Hidden", "Later", "xqerased"} & set(rows(ben, frozen)[0])
    assert ann.call("ref_check", ref=row["ref"])["freshness"] == "revised"
    with refused("not_found"):
        ben.show(private)
    with refused("sealed"):
        ann.call("edit", id=frozen, body="")


@pytest.mark.parametrize(
    "body",
    [
        'layout = "table"\ncolumns = ["v"]\n[[query]]\nkind = "task"\nfacets = {v = "3.10"}\n',
        '\ufeffLayout = "Table"\r\n\r\nColumns = ["V"]\r\n[[Query]]\r\nKIND = " Task"\r\nfacets = {v = 3.10}\r\n\r\n',
    ],
)
def test_a_view_may_be_typed(ann, body):
    ann.new("task", "Found", facets={"v": "3.10"})
    ann.new("task", "Other", facets={"v": "3.1"})
    [section] = ann.call("view_show", id=ann.new("view", body=body))["sections"]
    assert [(row["title"], row["values"]) for row in section["items"]] == [("Found", {"v": "3.10"})]


@pytest.mark.parametrize(("body", "cause"), [("[[query]", "line 1"), ("[[query]]\nknid = 1", "knid"), ("", "query")])
def test_a_mistake_in_a_view_is_named(ann, body, cause):
    with pytest.raises(TidingsError, match=cause):
        ann.call("view_show", id=ann.new("view", body=body + "\n"))


def test_views_and_suggestions_from_the_command_line(team, ann):
    home, task = ("--home", team.home), ann.new("task", "Paint \x1b[31m", body="Red\n", facets={"due": "May"})
    for layout in ("list", "table", "board"):
        line = ("--title", layout, "--layout", layout, "--kind", "task", "--column", "due")
        view = run_json("view", "new", *line, *home)["id"]
        shown = run("view", "show", run_json("view", "freeze", view, *home)["id"], *home).stdout
        assert b"Paint" in shown
        assert b"\x1b" not in shown
    assert len(run_json("view", "list", "--frozen", *home)["items"]) == 3
    suggestion = run_json("suggest", task, "--body", "Blue\n", *home)["id"]
    assert b"+Blue" in run("suggestion", "list", *home).stdout
    run_json("suggestion", "accept", suggestion, *home)
    assert ann.show(task)["body"] == "Blue\n"


def test_a_reader_suggests_and_only_an_editor_decides_once(team, ann):
    ben, folder = team.member("ben"), ann.new("folder")
    ann.call("policy_set", folder=folder, levels={"ann": "manage", "ben": "view"})
    note = ann.new(body="Old\n", folder=folder)
    first, second = (ben.call("suggest", id=note, body=body)["id"] for body in ("xqfirst\n", "xqsecond\n"))
    assert ann.show(note)["body"] == "Old\n"
    with refused("denied"):
        ben.call("suggestion_accept", id=first)
    with refused("sealed"):
        ann.call("edit", id=first, body="Swapped after it was read")
    ann.call("suggestion_accept", id=first)
    assert ann.show(note)["body"] == "xqfirst\n"
    assert [(each["id"], each["stale"]) for each in ann.call("suggestion_list")["items"]] == [(second, True)]
    with refused("already_decided"):
        ann.call("suggestion_reject", id=first)
    with refused("version_conflict"):
        ann.call("suggestion_accept", id=second)
    ann.call("erase", id=note, yes=True)
    assert ann.titles("search", text="xqsecond", archived=True) == []


def test_a_suggestion_is_no_way_round_a_records_rules(team, ann):
    bot, note = team.agent("bot"), ann.new(boundary="private", body="Secret")
    assert bot.show(bot.call("suggest", id=note, title="Other")["id"])["boundary"] == "private"
    ann.call("delete", id=note)
    assert ann.titles("suggestion_list") == []
    ann.new("folder", "A")
    with refused("input_invalid"):
        ann.call("suggestion_accept", id=ann.call("suggest", id=ann.new("folder", "B"), title="A")["id"])


def test_a_board_by_lifecycle_has_only_work_and_a_null_facet_asks_nothing(ann):
    ann.new("note", "Note")
    ann.new("task", "Task")
    assert rows(ann, ann.call("view_new", title="V", layout="board", query=[{"facets": {"a": None}}])["id"]) == [
        ["Task"]
    ]


def test_a_thread_has_only_what_its_reader_may_see(team, ann):
    ben, cat = team.member("ben"), team.member("cat")
    first = ann.call("send", to="ben, cat", subject="First")["id"]
    aside = ben.call("send", to="ann", reply_to=first, subject="Aside")["id"]
    last = ann.call("send", to="cat", reply_to=aside, subject="Last")["id"]
    assert ann.titles("thread", id=last) == ["First", "Aside", "Last"]
    assert [cat.titles("thread", id=each) for each in (first, last)] == [["First"], ["Last"]]
    assert [each["thread"] for each in cat.call("inbox")["items"]] == [last, first]
