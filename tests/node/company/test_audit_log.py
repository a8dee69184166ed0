"""The audit log has every change of authority, no secret, and text that stays text."""

import csv
import io
import json
from typing import Literal

import pytest

from node.store.events import PolicyEvent
from tests.kit import refused
from tests.world import run_json

REASONS = ["=1+1", "+1", "-1", "@A1", "\t=1", "007", "TRUE", "Mar 3", "1e5", "'quoted", 'Plain, "text"\nin Zürich']


def events(caller, **how):
    return [(each["event"], each["member"]) for each in caller.call("audit_list", **how)["items"]]


def test_it_has_tokens_grants_and_approvals_and_none_of_their_secrets(team):
    ben = team.member("ben")
    bot = team.agent("bot", of=ben)
    ben.call("block", who="xqprivate.test")
    with refused("approval_required"):
        bot.call("send", to="ann", subject="xqsubject")
    ben.call("approvals_decline", id=ben.call("approvals_list")["items"][0]["id"], reason="xqreason")
    team.ann.call("grant_revoke", id=bot.grant, reason=f"{bot.token} was posted")
    entries = team.ann.call("audit_list", member="ben")["items"]
    assert [each["event"] for each in entries] == [
        *("member.added", "grant.issued", "policy.set", "agent.added", "grant.issued"),
        *("approval.asked", "approval.decided", "grant.revoked"),
    ]
    assert (entries[-1]["member"], entries[-1]["reason"]) == ("ann", "[a token] was posted")
    for format_ in ("csv", "jsonl"):
        text = team.ann.call("audit_export", format=format_)["text"]
        assert bot.grant in text
        assert [each for each in (ben.token, bot.token, "xqprivate", "xqsubject", "xqreason") if each in text] == []


def test_a_kind_of_event_that_it_has_never_heard_of_appears(team):
    class Sealed(PolicyEvent):
        type: Literal["safe.sealed"] = "safe.sealed"
        keeper: bytes
        combination: bytes

        def project(self, db, seq):
            pass

    context, team.is_altered = team.ann.workspace._context, True
    with context.changing():
        Sealed(cause=context.origin(), keeper=context.member.principal, combination=b"1234").write(context.db)
    last = team.ann.call("audit_list")["items"][-1]
    assert (last["event"], last["details"]) == ("safe.sealed", {"keeper": "ann", "combination": None})


def test_it_is_filtered_by_dates(team, monkeypatch):
    for day, name in ((1, "ben"), (2, "cat"), (3, "dan")):
        monkeypatch.setattr("federation.clock.now", lambda day=day: 1_893_499_200 + 86400 * (day - 1))  # 2030, noon
        team.ann.call("desk_add", name=name)
    added = team.ann.call("audit_list", since="2030-01-02", until="2030-01-02")["items"]
    assert [each["details"]["name"] for each in added if each["event"] == "member.added"] == ["cat"]
    assert events(team.ann, since="1h", member="ben") == []
    with refused("input_invalid"):
        team.ann.call("audit_list", since="2030-01-02", until="2030-01-01")
    with refused("not_found"):
        team.ann.call("audit_list", member="nobody")


@pytest.mark.parametrize("format_", ["csv", pytest.param("jsonl", marks=pytest.mark.slow)])
def test_the_pages_make_one_file_in_which_text_stays_text(team, tmp_path, format_):
    for reason in REASONS:
        team.ann.call("grant_revoke", id=team.ann.call("member_token")["grant"], reason=reason)
    pages = [team.ann.call("audit_export", format=format_, limit=5)]
    while pages[-1]["next"]:
        pages.append(team.ann.call("audit_export", format=format_, limit=5, after=pages[-1]["next"]))
    token, file = {"TIDINGS_TOKEN": team.ann.call("member_token")["token"]}, tmp_path / f"audit.{format_}"
    assert run_json("audit", "export", file, "--home", team.home, env=token)["entries"] == 2 * len(REASONS) + 2
    text = file.read_bytes().decode()
    assert text.startswith("".join(each["text"] for each in pages))
    if format_ == "csv":
        rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))
        expected = [*(f"'{each}".replace("\t", "\t'") for each in REASONS[:-1]), REASONS[-1]]
    else:
        rows, expected = list(map(json.loads, text.splitlines())), REASONS
    assert [each["reason"] for each in rows if each["reason"]] == expected


def test_no_formula_follows_a_semicolon_at_which_a_spreadsheet_may_split(team):
    team.ann.call("grant_revoke", id=team.ann.call("member_token")["grant"], reason="lost;=1+1;")
    assert "lost;'=1+1;" in team.ann.call("audit_export", format="csv")["text"]
