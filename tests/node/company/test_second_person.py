"""Outward actions that the company's rules put before a second person."""

import base64

import pytest

from tests.kit import refused


@pytest.fixture
def firm(firm):
    firm.ben, firm.cat = firm.member("ben"), firm.member("cat")
    firm.ann.call("admin_add", name="cat")
    firm.ann.call("company_apply", text="[[second_person]]")
    return firm


def waiting(caller):
    return caller.call("approvals_list")["items"]


def paused(caller, operation, **arguments):
    with refused("approval_required"):
        caller.call(operation, **arguments)
    return waiting(caller)[0]["id"]


def test_the_second_person_sees_and_binds_exactly_what_leaves(firm):
    ben, cat, client = firm.ben, firm.cat, firm.client
    record = ben.new(body="Seen", folder=ben.new("folder", "Mine", private=True))
    attach = [{"upload": ben.call("upload", data=base64.b64encode(b"File").decode())["upload"], "name": "a.txt"}]
    id_ = paused(ben, "send", to=client.address, subject="Offer", body="Words", share=[record], attach=attach)
    ben.send(cat, "A colleague needs no second")
    ben.call("edit", id=record, body="xqlater")
    with refused("denied"):
        ben.call("approvals_approve", id=id_)
    assert waiting(firm.member("dan")) == waiting(firm.agent("bot", of=cat)) == []
    [seen] = waiting(cat)
    [message] = seen["messages"]
    assert (seen["member"], message["body"], message["shares"][0]["body"]) == ("ben", "Words", "Seen")
    assert base64.b64decode(cat.call("attachment_read", id=message["attachments"][0]["id"])["data"]) == b"File"
    firm.settle()
    assert client.subjects() == []
    [sent] = cat.call("approvals_approve", id=id_, if_version=seen["version"])["records"]
    assert cat.call("approvals_approve", id=id_)["decided_by"] == "cat"
    firm.settle()
    assert (client.show(sent)["origin"], client.show(record)["body"]) == (ben.address, "Seen")
    assert (client.show(sent)["attachments"][0]["complete"], waiting(firm.ann)) == (True, [])
    with refused("not_found"):
        cat.show(record)


@pytest.mark.slow
def test_nobody_is_their_own_second_person(firm):
    ben, cat, to = firm.ben, firm.cat, {"to": firm.client.address, "subject": "S"}
    firm.shared(cat)
    firm.ann.call("company_apply", text='[[second_person]]\napprovers = ["ben", "cat"]')
    ben.call("delegate", who=["cat"], until="1d")
    as_ben, again = (firm._caller(cat.call("member_token", name=name)) for name in ("ben", "cat"))
    for how in ({}, {"desk": "orders"}, {"desk": "ben"}):
        id_ = paused(cat, "send", **to, **how)
        with refused("denied"):
            again.call("approvals_approve", id=id_)
        with refused("not_found"):
            as_ben.call("approvals_approve", id=id_)
    with refused("denied"):  # it could be either of them, so nobody is left
        as_ben.call("send", **to)
    id_ = paused(firm.agent("bot", of=cat, recipients=["b.test"]), "send", **to)
    assert cat.call("approvals_approve", id=id_)["state"] == "pending"
    assert [ben.call("approvals_approve", id=each["id"])["state"] for each in waiting(ben)] == ["approved"] * 4
    firm.settle()
    senders = [each["from"] for each in firm.client.call("inbox")["items"]]
    assert (len(senders), senders.count(cat.address), senders.count(ben.address)) == (4, 2, 1)


@pytest.mark.slow
def test_a_rule_about_a_member_covers_a_token_that_they_have_lent_themselves(firm):
    firm.ann.call("company_apply", text='[[second_person]]\nmembers = "cat"')
    firm.ben.send(firm.client)
    paused(firm._caller(firm.cat.call("member_token", name="ben")), "send", to=firm.client.address, subject="S")


@pytest.mark.slow
def test_an_agents_action_that_was_waiting_needs_its_member_and_then_a_second(firm):
    ben, cat = firm.ben, firm.cat
    firm.ann.call("company_apply", text="format = 1")
    bot = firm.agent("bot", of=ben)
    id_ = paused(bot, "send", to=firm.client.address, subject="S")
    firm.ann.call("company_apply", text='[[second_person]]\nmembers = "ben"\napprovers = "cat"')
    assert waiting(cat) == []
    for _ in range(2):
        assert ben.call("approvals_approve", id=id_)["waits_for"] == ["cat"]
    cat.call("approvals_approve", id=id_)
    firm.settle()
    [sent] = bot.call("approvals_show", id=id_)["records"]
    assert firm.client.show(sent)["agent"] == "bot"
    logged = [
        (each["event"], each["member"]) for each in cat.call("audit_list")["items"] if "approval" in each["event"]
    ]
    assert logged == [("approval.asked", "ben"), ("approval.referred", "ben"), ("approval.decided", "cat")]


@pytest.mark.slow
def test_an_answer_counts_and_a_revision_follows_only_after_the_second_person(firm):
    ben, cat, client = firm.ben, firm.cat, firm.client
    asked, record = client.send(ben.address, expect="decision"), ben.new(body="First")
    cat.call("approvals_approve", id=paused(ben, "share", ids=[record], to=client.address, follow=True))
    firm.settle()
    with refused("denied"):
        ben.call("decline", id=asked, reason="Words")
    paused(ben, "answer", id=asked, title="Yes")
    for body in ("Second", "Third"):
        cat.call("edit", id=record, body=body)
    firm.settle()
    assert (client.status(asked)["expectation"], client.show(record)["freshness"]) == ("open", "revised")
    assert (client.show(record)["body"], len(waiting(cat)), len(waiting(firm.ann))) == ("First", 1, 2)
    for each in waiting(firm.ann):
        firm.ann.call("approvals_approve", id=each["id"])
    firm.settle()
    assert (client.status(asked)["expectation"], client.show(record)["body"]) == ("satisfied", "Third")


@pytest.mark.slow
def test_who_may_approve_is_judged_when_they_do(firm):
    ben, cat, to = firm.ben, firm.cat, firm.client.address
    first, second = (paused(ben, "send", to=to, subject=each) for each in "12")
    firm.ann.call("admin_remove", name="cat")
    with refused("not_found"):
        cat.call("approvals_approve", id=first)
    with refused("denied"):  # the only administrator has no second
        firm.ann.send(to)
    firm.ann.call(
        "company_apply", text='[[second_person]]\nactions = ["attach"]\n[[second_person]]\nexcept_to = "b.test"'
    )
    assert ben.call("approvals_approve", id=first)["state"] == "approved"
    ben.send(to, "3")
    firm.ann.call("member_remove", name="ben")
    firm.settle()
    assert {"1", "2", "3"} & set(firm.client.subjects()) == {"1", "3"}
    assert second not in str(waiting(firm.ann))


@pytest.mark.slow
def test_a_colleagues_later_edit_does_not_let_a_followed_revision_go(firm):
    ann, ben, cat, client = firm.ann, firm.ben, firm.cat, firm.client
    ann.call("company_apply", text='[[second_person]]\nmembers = "cat"')
    record = ben.new(body="First")
    ben.call("share", ids=[record], to=client.address, follow=True)
    cat.call("edit", id=record, body="Second")
    ben.call("edit", id=record, title="A typo")
    firm.settle()
    assert (client.show(record)["body"], waiting(cat)) == ("First", [])
    ann.call("approvals_approve", id=waiting(ann)[0]["id"])
    firm.settle()
    assert client.show(record)["body"] == "Second"
