"""The company's allowed and blocked domains, and the rules that end with a grant, between real domains."""

import pytest

from federation import clock
from tests.kit import refused
from tests.world import settle

BLOCK = 'blocked = ["b.test"]'


def admissions(sender, id_):
    return [each["admission"] for each in sender.call("status", id=id_)["recipients"]]


@pytest.mark.slow
def test_a_block_holds_on_every_way_in_whatever_a_member_says(firm):
    ben, cat, client = firm.member("ben"), firm.member("cat", allows=False), firm.client
    orders = firm.shared(ben)
    ben.call("rules_apply", text='[[rule]]\naction = "accept"')
    record = client.new()
    client.call("share", ids=[record], to=ben.address, follow=True)
    held = client.send(cat.address, "Held")
    firm.settle()
    assert firm.ann.call("company_apply", text=BLOCK)["refused"] == 1
    firm.agent("bot", of=cat, recipients=["b.test"])
    with refused("domain_blocked"):
        cat.call("allow", who=client.address)
    client.call("edit", id=record, body="xqnew")
    sent = client.send([ben.address, cat.address, orders.address], "Blocked", share=[client.new(title="Enclosed")])
    firm.settle()
    assert (admissions(client, held), admissions(client, sent)) == (["refused"], ["refused"] * 3)
    assert (ben.subjects(), cat.subjects(), cat.subjects("held_list")) == (["Title"], [], [])
    assert (ben.show(record)["body"], ben.show(record)["freshness"]) == ("", "revised")
    client.call("delete", id=record)
    firm.settle()
    assert ben.show(record)["freshness"] == "retracted"


def test_a_block_holds_on_every_way_out_and_corrections_still_go(firm):
    ben, client = firm.member("ben"), firm.client
    bot, record = firm.agent("bot", of=ben), ben.new(body="First")
    firm.shared(ben)
    ben.call("share", ids=[record], to=client.address, follow=True)
    earlier = ben.send(client, "Earlier")
    decide, act = (client.send(ben.address, "Please", expect=each) for each in ("decision", "action"))
    firm.settle()
    with refused("approval_required"):
        bot.send(client, "Waiting")
    with ben.workspace._context.home.node_lock.hold():  # so that it stays in the outbox
        queued = ben.send(client, "Queued")
    assert firm.ann.call("company_apply", text=BLOCK)["stopped"] == 1
    for operation, arguments in [
        ("send", {"to": client.address, "subject": "S"}),
        ("send", {"to": "someone@mail.b.test", "subject": "S"}),
        ("send", {"to": client.address, "subject": "S", "desk": "orders"}),
        ("send", {"reply_to": decide}),
        ("send", {"supersedes": earlier}),
        ("send_batch", {"messages": [{"to": "ben", "subject": "S"}, {"to": client.address, "subject": "S"}]}),
        ("share", {"ids": [record], "to": client.address}),
        ("answer", {"id": decide, "title": "Yes"}),
        ("decline", {"id": decide, "reason": "Words"}),
        ("approvals_approve", {"id": ben.call("approvals_list")["items"][0]["id"]}),
    ]:
        with refused("domain_blocked"):
            ben.call(operation, **arguments)
    ben.call("edit", id=record, body="xqnew")
    ben.call("send", supersedes=earlier, to="ben")
    ben.new("task", lifecycle="completed", derived_from=[act])
    firm.settle()
    assert (sorted(client.subjects()), ben.problem(queued)) == (["Earlier", "Title"], "domain_blocked")
    assert [client.show(each)["freshness"] for each in (record, earlier)] == ["revised", "superseded"]
    assert (client.show(record)["body"], client.status(act)["expectation"]) == ("First", "open")
    firm.ann.call("company_apply", text="format = 1")
    firm.settle()
    assert client.status(act)["expectation"] == "satisfied"


@pytest.mark.slow
def test_an_allowed_domain_is_accepted_for_all_but_a_member_can_block_one_sender(firm):
    ben, cat, client = firm.member("ben", allows=False), firm.member("cat", allows=False), firm.client
    ben.call("block", who="b.test")
    cat.call("block", who=client.address)
    client.send(firm.ann.address, "Held")
    firm.settle()
    assert firm.ann.call("company_apply", text='allowed = "B.test"\nonly_allowed = true')["ingested"] == 1
    with refused("denied"):
        ben.call("block", who="b.test")
    with refused("domain_blocked"):
        ben.send("someone@c.test")
    sent = client.send([ben.address, cat.address])
    ben.send(cat, "Between members")
    firm.settle()
    assert (admissions(client, sent), cat.subjects()) == (["ingested", "refused"], ["Between members"])
    assert ben.call("history", id=sent)["items"][-1]["rule"] == "the company allows its domain"


@pytest.mark.parametrize("blocked", ["address", "domain"])
@pytest.mark.slow
def test_adding_an_agent_lifts_no_block(firm, blocked):
    ann, client = firm.ann, firm.client
    ann.call("block", who=client.address if blocked == "address" else "b.test")
    firm.agent("bot", of=ann, recipients=[client.address, "b.test"]).send(client)
    sent = client.send(ann)
    firm.settle()
    assert admissions(client, sent) == ["refused"]


@pytest.mark.parametrize("named", ["address", "domain"])
@pytest.mark.slow
def test_what_a_grant_allowed_ends_with_it_even_if_its_agent_wrote_to_them(firm, named):
    ann, client = firm.ann, firm.client
    bot = firm.agent("bot", of=ann, recipients=[client.address if named == "address" else "b.test"])
    for subject in ("To an address not yet looked up", "To one that is"):
        bot.send(client, subject)
    during = client.send(ann)
    firm.settle()
    [grant] = {each["grant"] for each in ann.call("rules_list")["items"]}
    ann.call("grant_revoke", id=grant)
    after = client.send(ann)
    firm.settle()
    assert (admissions(client, during), admissions(client, after)) == (["ingested"], ["held"])


def test_a_members_own_allow_outlasts_a_grant_that_expires(ann, monkeypatch):
    ann.call("agent_add", name="bot", recipients=["b.test", "c.test"], expires="1h")
    ann.call("allow", who="b.test")
    later = clock.now() + 3601
    monkeypatch.setattr("federation.clock.now", lambda: later)
    assert [(each["who"], each["grant"]) for each in ann.call("rules_list")["items"]] == [("b.test", None)]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('allowed = ["b.test"]\nblocked = ["B.test"]', "config_invalid"),
        ('blocked = ["bob@b.test"]', "config_invalid"),
        ('block = ["b.test"]', "config_invalid"),
        ("[[second_person]]\nactions = []", "config_invalid"),
        ('[[second_person]]\napprovers = ["nobody"]', "input_invalid"),
        ('[[second_person]]\nmembers = ["nobody"]', "not_found"),
        ("format = 2", "format_newer"),
        (" \r\n", "input_invalid"),
    ],
)
def test_a_file_with_a_mistake_changes_nothing(ann, text, code):
    with refused(code):
        ann.call("company_apply", text=text)
    assert ann.call("company_show")["version"] == 0


def test_each_version_is_kept_and_none_is_overwritten_unseen(ann):
    texts = [ann.call("company_show")["text"], f"# Ours\r\n{BLOCK}\r\n"]
    assert [ann.call("company_apply", text=each)["version"] for each in (*texts, f"\ufeff{texts[1]}")] == [1, 2, 2]
    assert [ann.call("company_show", version=each)["text"] for each in (1, 2)] == texts
    with refused("version_conflict"):
        ann.call("company_apply", text="format = 1", if_version=1)


@pytest.mark.slow
def test_a_correspondent_who_moves_to_a_blocked_domain_is_blocked(world):
    three = world.start(*(world.domain(f"{name}.test") for name in "abc"))
    ann, bob = three[0].person(), three[1].person()
    bob.call("allow", who="a.test")
    ann.send(first := bob.address, "Before")
    settle(ann, bob)
    ann.call("company_apply", text='blocked = ["c.test"]')
    bob.call("move", invite=three[2].invite())
    settle(ann, bob)
    with refused("domain_blocked"):
        ann.send(first, "After")
