"""A desk's mail is absent for whoever does not act for it now, in every operation."""

import json
import random
from contextlib import closing

import pytest

from federation import TidingsError
from node.access import members
from node.attention import alarms
from node.home import Home
from node.mail.acting import RULES
from node.operations.registry import operations
from node.records.items import OfRecord
from node.workspace.opening import open_workspace
from tests.kit import refused
from tests.node.operations import test_census as census
from tests.node.team import Team

# These change a record, and are always the caller's own word. Every other such operation chooses its actor.
IN_ONES_OWN_NAME = {
    *("claim", "release", "assign", "stance", "endorse", "dead_end"),
    *("suggest", "suggestion_accept", "suggestion_reject", "view_freeze"),
}


def test_each_operation_on_a_record_says_in_whose_name_it_runs():
    on_a_record = {name for name, each in operations().items() if issubclass(each.input, OfRecord)}
    assert on_a_record - set(RULES) - {name for name in on_a_record if operations()[name].owner} <= IN_ONES_OWN_NAME
    assert set(RULES) <= set(operations()) - IN_ONES_OWN_NAME


def test_the_census_holds_of_a_desks_mail(tmp_path):
    with Team(tmp_path / "home").found() as team:
        ann, ben, cat, dee = team.ann, *map(team.member, ("ben", "cat", "dee"))
        relieved, unappointed = team.agent("relieved", of=ben), team.agent("unappointed", of=cat)
        ann.call("desk_add", name="orders", staff=["ben", "relieved", "cat"])
        ann.call("desk_add", name="other", staff=["ben", "relieved"])  # so that each call goes through the choice
        message = dee.call("send", to="orders", subject=census.SECRET, expect="decision")["id"]
        note = ben.call("answer", id=message, title=census.SECRET)["id"]
        ben.call("claim", id=message)
        ann.call("desk_relieve", name="orders", who="ben")
        team.ids = dict.fromkeys(census.HIDDEN, census.ABSENT) | {census.MESSAGE: message, census.NOTE: note}
        team.ids |= {census.OPEN: ann.new(), census.OPEN_VIEW: ann.call("view_new", title="All", query=[{}])["id"]}
        assert cat.show(note)["title"] == census.SECRET

        for caller in (ben, relieved, unappointed, ann):
            allowed = {each["name"] for each in caller.call("describe")["items"]}
            for name in allowed & set(census.ABOUT_THE_HIDDEN):
                for case in census.ABOUT_THE_HIDDEN[name]:
                    if census.MESSAGE in (text := json.dumps(case)) or census.NOTE in text:
                        assert census.refusal(team, caller, name, case) == "not_found", (name, case)
            for name in allowed & set(census.FILTERED):
                for case in census.FILTERED[name]:
                    answer = json.dumps(caller.call(name, **census.filled(case, team.ids)))
                    assert [each for each in (census.SECRET, message, note) if each in answer] == [], name


@pytest.mark.parametrize("seed", [1, *(pytest.param(each, marks=pytest.mark.slow) for each in range(2, 8))])
def test_sight_follows_the_appointments(team, seed):
    chance, ann = random.Random(seed), team.ann
    people = {name: team.member(name) for name in ("ben", "cy", "dee")}
    agents = {name: team.agent(f"{name}-bot", of=each) for name, each in people.items()}
    boxes = [*people, *(ann.call("desk_add", name=name)["name"] for name in ("orders", "sales"))]
    mail, appointed = {box: set() for box in boxes}, set()

    for _ in range(30):
        desk, name, is_agent = chance.choice(boxes), chance.choice(list(people)), chance.random() < 0.3
        who = f"{name}-bot" if is_agent else name
        mail[desk].add(ann.call("send", to=desk, subject="Word", expect="ack")["id"])
        if (desk, who) in appointed:
            ann.call("desk_relieve", name=desk, who=who)
            appointed -= {(desk, who), (desk, f"{name}-bot")}
        elif desk == name or (is_agent and (desk, name) not in appointed):
            with refused("input_invalid"):
                ann.call("desk_appoint", name=desk, who=who, until="1d")
        else:
            ann.call("desk_appoint", name=desk, who=who, until="1d")
            appointed.add((desk, who))

        for caller, called in ((people[name], name), (agents[name], f"{name}-bot")):
            expected = mail[name].union(*(mail[box] for box, each in appointed if each == called))
            for operation, arguments in (("inbox", {}), ("obligations", {}), ("search", {"text": "word"})):
                assert {each["id"] for each in pages(caller, operation, arguments)} == expected
            for id_ in chance.sample(sorted(set().union(*mail.values())), 1):
                try:
                    assert caller.show(id_)["id"] in expected
                except TidingsError as error:
                    assert (error.code, id_ in expected) == ("not_found", False)
    assert appointed


def pages(caller, operation, arguments):
    after = {}
    while True:
        found = caller.call(operation, **arguments, limit=7, **after)
        yield from found["items"]
        if not found["next"]:
            return
        after = {"after": found["next"]}


def test_those_who_act_for_a_desk_read_only_the_revisions_that_were_sent_to_it(firm):
    ben, cy, client = firm.member("ben"), firm.member("cy"), firm.client
    orders, terms = firm.shared(cy), client.new(body="public")
    client.call("share", ids=[terms], to=[ben.address, orders.address])
    client.call("edit", id=terms, body="secret")
    client.call("share", ids=[terms], to=ben.address)
    firm.settle()

    def read():
        return cy.show(terms)["body"], len(cy.call("search", text="secret")["items"])

    assert read() == ("public", 0)
    ben.call("delegate", who="cy", until="1d")
    assert read() == ("secret", 1)
    ben.call("desk_relieve", name="ben", who="cy")
    assert read() == ("public", 0)


def test_a_desks_alarm_reaches_its_staff_and_not_a_delegate(team):
    ben, cy = team.member("ben"), team.member("cy")
    team.ann.call("desk_add", name="orders", staff="ben")
    ben.call("delegate", who="cy", until="1d")
    with closing(open_workspace(Home(team.home))) as db, db.transaction():
        for name in ("orders", "ben"):
            error, member = TidingsError("state_disputed", name), members.by_name(db, name).principal
            alarms.sound(db, error, name, member=member)
    seen = [[alarm["message"] for alarm in each.call("alarms_list")["items"]] for each in (ben, cy)]
    assert seen == [["ben", "orders"], []]
