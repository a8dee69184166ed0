"""A decision that names what was seen decides nothing once that has changed."""

import pytest

from tests.kit import refused
from tests.world import settle


@pytest.mark.parametrize("expect", ["decision", "reply"])
def test_a_verdict_is_not_recorded_on_the_answer_that_has_replaced_the_one_seen(trio, expect):
    alice, bob, _ = trio
    request = alice.send(bob, expect=expect)
    settle(alice, bob)
    first = bob.call("send", reply_to=request) if expect == "reply" else bob.call("answer", id=request, title="10 EUR")
    settle(alice, bob)
    seen = alice.status(request)["evidence_version"]
    assert seen == alice.show(first["id"])["version"]
    if expect == "reply":
        bob.call("send", supersedes=first["id"], subject="99 EUR")
    else:
        bob.call("answer", id=request, title="99 EUR")
    settle(alice, bob)
    error = alice.cli("verdict", request, "verified", "--if-version", seen, status=1)["error"]
    assert (error["code"], "99 EUR" in error["message"]) == ("version_conflict", True)
    assert alice.status(request)["verdict"] == "unverified"
    alice.cli("verdict", request, "verified", "--if-version", alice.status(request)["evidence_version"])
    assert alice.status(request)["verdict"] == "verified"


def test_a_verdict_may_name_a_minor_edit_of_the_evidence_and_none_once_that_is_withdrawn(team):
    ann, ben = team.ann, team.member("ben")
    request = ann.call("send", to="ben", subject="S", expect="action")["id"]
    task = ben.call("answer", id=request, title="Dnoe")["id"]
    seen = ben.call("edit", id=task, title="Done", minor=True)["version"]
    ann.call("verdict", id=request, verdict="verified", if_version=seen)
    ben.call("delete", id=task)
    with refused("version_conflict"):
        ann.call("verdict", id=request, verdict="not_met", if_version=seen)


def test_a_reaffirmation_clears_no_risk_and_vouches_for_no_words_that_were_not_seen(ann):
    price, terms = ann.new(), ann.new()
    order = ann.new(relies_on=[price, terms])
    ann.call("edit", id=price, body="Dearer")
    seen = ann.show(order)
    ann.call("delete", id=terms)
    with refused("version_conflict"):
        ann.call("reaffirm", id=order, reason="The price will do.", if_version=seen["version"], if_head=seen["head"])
    with refused("input_invalid"):
        ann.call("reaffirm", id=order, reason="Whatever comes will do.", if_head=seen["head"] + 1000)
    ann.call("edit", id=order, body="Twice as many")
    with refused("version_conflict"):
        ann.call("reaffirm", id=order, reason="Both will do.", if_version=seen["version"])
    seen = ann.show(order)
    assert seen["at_risk"]
    ann.call("reaffirm", id=order, reason="All will do.", if_version=seen["version"], if_head=seen["head"])
    assert not ann.show(order)["at_risk"]


@pytest.mark.parametrize("operation", ["approvals_approve", "approvals_decline"])
def test_a_halt_is_not_settled_once_a_proposal_has_joined_it_or_changed(ann, operation):
    first, _ = (ann.new("decision", title, facets={"subject": "s"}) for title in "ab")
    for change in (
        lambda: ann.new("decision", "c", facets={"subject": "s"}),
        lambda: ann.call("edit", id=first, body="B"),
    ):
        [seen] = ann.call("approvals_list")["items"]
        change()
        with refused("version_conflict"):
            ann.call(operation, id=seen["id"], if_version=seen["version"])
    [seen] = ann.call("approvals_list")["items"]
    for _ in range(2):  # to say it again changes nothing
        assert ann.call(operation, id=seen["id"], if_version=seen["version"])["state"] != "pending"


def test_a_suggestion_is_not_accepted_for_a_record_that_has_changed(ann):
    note = ann.new(body="Old")
    ann.call("suggest", id=note, body="New")
    [seen] = ann.call("suggestion_list")["items"]
    ann.call("edit", id=note, facets={"currency": "USD"})
    with refused("version_conflict"):
        ann.call("suggestion_accept", id=seen["id"], if_version=seen["about_version"])
    [seen] = ann.call("suggestion_list")["items"]
    ann.call("suggestion_accept", id=seen["id"], if_version=seen["about_version"])
    assert ann.show(note)["body"] == "New"
