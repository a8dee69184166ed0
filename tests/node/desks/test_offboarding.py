"""One command shuts a leaver out, hands on their business, and tells their correspondents."""

import os
import pty
import subprocess

import pytest

from tests import processes
from tests.kit import refused
from tests.node.desks.conftest import Firm
from tests.world import exchange, run


def notices(person):
    return [each["subject"] for each in reversed(person.call("inbox")["items"]) if each["expect"] == "none"]


def test_a_dry_run_says_what_the_removal_then_does(firm):
    ann, ben, cy, client = firm.ann, firm.member("ben"), firm.member("cy"), firm.client
    task, folder = ben.new("task"), ben.new("folder", "Mine", private=True)
    bot = ben.call("agent_add", name="bot")
    its = ben.new("task", owner="bot", folder=folder)
    ben.call("claim", id=task)
    ben.call("share", ids=[ben.new()], to=client.address)
    ben.send(client, "Quote?", expect="decision")
    client.send(ben, "Buy?", expect="decision")
    firm.settle()

    head = ann.call("changes")["head"]
    planned = ann.cli("member", "remove", "ben", "--to", "CY", "--dry-run")
    counts = {"owed": 1, "awaited": 1, "messages": 2, "held": 0, "tasks": 2, "folders": 2, "shares": 1}
    assert (planned["handed_over"], planned["told"], planned["successor"]) == (counts, [client.address], "cy")
    assert (ben.call("changes")["head"], cy.call("inbox")["items"]) == (head, [])

    done = ann.cli("member", "remove", "ben", "--to", "cy")
    assert done | {"dry_run": True, "revoked": 0} == planned
    with refused("token_ended"):
        ben.call("inbox")
    assert ann.cli("inbox", env={"TIDINGS_TOKEN": bot["token"]}, status=1)["error"]["code"] == "token_ended"
    assert [(cy.show(each)["owner"], cy.show(each)["claim"]) for each in (task, its)] == [("cy", None)] * 2
    with refused("not_found"):
        ann.show(its)

    ann.call("member_remove", name="ben")
    later = client.send(ben, "Still there?", expect="ack")
    firm.settle()
    assert (notices(client)[-1:], len(notices(client))) == ([f"cy now acts for {ben.address}"], 1)
    assert (cy.show(later)["desk"], cy.show(ann.send("ben", "From a colleague"))["desk"]) == (ben.address,) * 2


def test_with_no_successor_new_mail_is_refused_and_what_is_under_way_goes_on(firm):
    ann, ben, cy, client = firm.ann, firm.member("ben"), firm.member("cy"), firm.client
    asked, terms = ben.send(client, "Quote?", expect="decision"), client.new()
    client.call("share", ids=[terms], to=ben.address)
    firm.settle()
    assert ann.call("member_remove", name="ben")["takes_new_mail"] is False

    new, enclosed = client.send(ben, "New business", share=[other := client.new()]), other
    answer = client.call("answer", id=asked, title="Ten")["id"]
    client.call("edit", id=terms, title="New terms")
    client.call("share", ids=[terms], to=ben.address)
    firm.settle()
    for each in (new, enclosed):
        assert (client.stands(each)[1], client.problem(each)) == ("refused", "recipient_left")
    assert "has left" in client.status(new)["problem"]["message"]
    assert (ann.status(asked)["evidence"], ann.show(terms)["title"]) == (answer, "New terms")
    with refused("not_found", "has left"):
        cy.send(ben)

    with refused("denied"):
        cy.call("succeed", holder="ben", successor="cy")
    ann.call("succeed", holder="ben", successor="cy")
    again = client.send(ben, "New business")
    firm.settle()
    assert (cy.show(again)["desk"], cy.status(asked)["evidence"]) == (ben.address, answer)
    assert notices(client) == [f"{ben.address} has left", f"cy now acts for {ben.address}"]
    with refused("not_found"):
        ann.show(asked)


def test_whoever_the_leaver_had_not_let_in_is_told_nothing(firm):
    ben = firm.member("ben", allows=False)
    firm.client.send(ben)
    firm.settle()
    removed = firm.ann.call("member_remove", name="ben", to=firm.ann.name)
    firm.settle()
    assert (removed["told"], removed["handed_over"]["held"], notices(firm.client)) == ([], 1, [])


@pytest.mark.parametrize("to", ["ben", "bot", "nobody", "gone"])
def test_a_successor_is_another_person_who_is_still_here(team, to):
    team.member("ben"), team.member("gone"), team.agent("bot")
    team.ann.call("member_remove", name="gone")
    with refused("input_invalid", "cannot succeed"):
        team.ann.call("member_remove", name="ben", to=to)
    assert "ben" in [each["name"] for each in team.ann.call("member_list")["items"]]


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "names"), [("n", ["ann", "ben"]), ("y", ["ann"])])
def test_at_a_terminal_it_asks_first(team, answer, names):
    team.member("ben")
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    line = processes.command_line(["member", "remove", "ben", "--home", team.home])
    subprocess.run(line, stdin=theirs, stdout=theirs, stderr=theirs, timeout=60, check=False)
    assert b"ann would act for ben" in os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert [each["name"] for each in team.ann.call("member_list")["items"]] == names


@pytest.mark.slow
def test_the_leaver_is_shut_out_while_the_directory_is_down_and_the_node_does_the_rest(world):
    firm = Firm(world.two_domains())
    ben, cy = firm.member("ben"), firm.member("cy")
    firm.client.send(ben)
    firm.settle()
    firm.domain.directory.kill()
    assert firm.ann.call("member_remove", name="ben", to="cy")["error"]["code"] == "unreachable"
    with refused("token_ended"):
        ben.call("inbox")
    firm.domain.directory.start()
    exchange(firm.ann)
    later = firm.client.send(ben, "Later")
    firm.settle()
    assert (cy.show(later)["desk"], notices(firm.client)) == (ben.address, [f"cy now acts for {ben.address}"])


@pytest.mark.slow
@pytest.mark.parametrize("commits", [1, 2, 4])
def test_a_removal_that_is_killed_is_finished_by_running_it_again(firm, commits):
    ben, cy = firm.member("ben"), firm.member("cy")
    asked = firm.client.send(ben, expect="ack")
    firm.settle()
    killing = f"""
import itertools, os
from federation.service.transactions import Connection
count, outermost = itertools.count(), Connection.outermost
Connection.outermost = lambda *given, **more: os._exit(9) if next(count) == {commits} else outermost(*given, **more)
"""
    command = ["member", "remove", "ben", "--to", "cy"]
    assert run(*command, "--home", firm.ann.home, prelude=killing).returncode == 9
    with refused("token_ended"):
        ben.call("inbox")
    firm.ann.cli(*command)
    cy.call("ack", id=asked)
    firm.settle()
    assert (firm.client.status(asked)["expectation"], len(notices(firm.client))) == ("satisfied", 1)


@pytest.mark.slow
def test_when_a_successor_leaves_the_first_leavers_correspondents_are_told_again(firm):
    ben, cy, di = (firm.member(name) for name in ("ben", "cy", "di"))
    firm.client.send(ben, expect="ack")
    firm.settle()
    firm.hand_over(ben, cy)
    assert firm.ann.call("member_remove", name="cy", to="di")["told"] == [firm.client.address]
    firm.hand_over(cy, di)
    firm.settle()
    assert notices(firm.client) == [f"{name} now acts for {ben.address}" for name in ("cy", "di")]


@pytest.mark.slow
def test_an_administrator_who_leaves_keeps_no_token_that_they_handed_out(firm):
    ben, cy = firm.member("ben"), firm.member("cy")
    firm.ann.call("admin_add", name="ben")
    seen = {"TIDINGS_TOKEN": ben.call("member_add", name="di")["token"]}
    assert firm.ann.call("member_remove", name="ben", dry_run=True)["need_tokens"] == ["di"]
    assert firm.ann.cli("whoami", env=seen)["name"] == "di"
    assert firm.ann.call("member_remove", name="ben")["revoked"] == 2
    assert firm.ann.cli("inbox", env=seen, status=1)["error"]["code"] == "token_ended"
    assert cy.call("whoami")["name"] == "cy"


@pytest.mark.slow
def test_a_successors_corrections_say_who_made_them(firm):
    ben, cy = firm.member("ben"), firm.member("cy")
    shared = edited, superseded, deleted, by_ben = [ben.new("decision", title) for title in "ABCD"]
    ben.call("share", ids=shared, to=firm.client.address)
    firm.settle()
    ben.call("delete", id=by_ben)
    firm.hand_over(ben, cy)
    cy.call("edit", id=edited, title="A, revised")
    cy.new("decision", "B, again", supersedes=[superseded])
    cy.call("delete", id=deleted)
    firm.settle()
    histories = (firm.client.call("history", id=each)["items"] for each in shared)
    correctors = [[each["said_by_person"] for each in items if each["action"] == "corrected"] for items in histories]
    assert correctors == [["cy"], ["cy"], ["cy"], [None]]
