"""A successor does the leaver's business with the ordinary operations, and outsiders hear it from the leaver's keys."""

import pytest

from tests.kit import refused


def test_a_successor_finishes_what_was_asked_on_both_sides(firm):
    ben, cy, dee, client = firm.member("ben"), firm.member("cy"), firm.member("dee"), firm.client
    asked = {expect: client.send(ben, expect, expect=expect) for expect in ("ack", "reply", "action", "decision")}
    judged, closed = (ben.send(client, "Quote?", expect="decision") for _ in range(2))
    note = ben.new(folder=ben.new("folder", "Mine", private=True))
    firm.settle()
    client.call("answer", id=judged, title="Ten")
    firm.settle()
    firm.hand_over(ben, cy)

    inbox = cy.call("inbox")
    assert {each["desk"] for each in inbox["items"]} == {ben.address}
    assert (inbox["owed"], inbox["awaited"]) == (4, 1)
    assert cy.show(note)["seen_by"] == ["cy"]
    for hidden in (note, asked["ack"]):
        with refused("not_found"):
            dee.show(hidden)
    cy.call("ack", id=asked["ack"])
    reply = cy.call("send", reply_to=asked["reply"], body="Yes")["id"]
    cy.call("decline", id=asked["action"], reason="No time")
    cy.call("answer", id=asked["decision"], title="Agreed")
    cy.call("verdict", id=cy.status(judged)["evidence"], verdict="verified")
    cy.call("close", id=closed)
    firm.settle()

    states = {expect: client.status(id_)["expectation"] for expect, id_ in asked.items()}
    assert states == {"ack": "satisfied", "reply": "satisfied", "action": "declined", "decision": "satisfied"}
    assert (client.status(judged)["verdict"], client.status(closed)["expectation"]) == ("verified", "closed")
    assert (client.show(reply)["from"], cy.show(reply)["acted_by"]) == (ben.address, "cy")
    assert (cy.call("inbox")["owed"], cy.call("outbox")["items"]) == (0, [])


def test_a_successors_successor_corrects_what_the_leaver_shared(firm):
    ben, cy, dee, client = firm.member("ben"), firm.member("cy"), firm.member("dee"), firm.client
    folder = ben.new("folder", "Mine", private=True)
    terms, price, draft, plan = (ben.new(title=title, folder=folder) for title in ("Terms", "Price", "Draft", "Plan"))
    ben.call("share", ids=[terms, price, draft], to=client.address)
    ben.call("share", ids=[plan], to=client.address, follow=True)
    request = client.send(ben, "Buy?", expect="decision")
    firm.settle()
    decision = ben.call("answer", id=request, title="Buy 10")["id"]
    firm.settle()
    orders = [client.new(relies_on=[each]) for each in (terms, decision)]
    firm.hand_over(ben, cy)
    firm.hand_over(cy, dee)

    successor = dee.new(title="New terms", supersedes=[terms], folder=dee.new("folder", "Hers", private=True))
    dee.call("share", ids=[successor], to=client.address)
    dee.call("edit", id=price, title="Higher")
    dee.call("share", ids=[price], to=client.address)
    dee.call("edit", id=plan, title="Plan B")
    dee.call("delete", id=draft)
    second = dee.call("answer", id=request, title="Buy 5")["id"]
    firm.settle()

    assert [client.show(each)["superseded_by"] for each in (terms, decision)] == [[successor], [second]]
    assert [client.show(each)["title"] for each in (successor, price, plan)] == ["New terms", "Higher", "Plan B"]
    assert client.show(draft)["freshness"] == "retracted"
    assert [client.show(each)["at_risk"] for each in orders] == [True, True]
    assert client.status(request)["evidence"] == second
    assert {each["from"] for each in client.call("inbox")["items"]} == {ben.address}


@pytest.mark.slow
def test_a_successor_decides_the_leavers_held_mail_and_starts_new_mail_as_themselves(firm):
    ben, cy, client = firm.member("ben", allows=False), firm.member("cy"), firm.client
    held = client.send(ben, "Hello?", expect="ack")
    firm.settle()
    firm.hand_over(ben, cy)

    assert [(each["id"], each["desk"]) for each in cy.call("held_list")["items"]] == [(held, ben.address)]
    with refused("not_found", "held accept"):
        cy.call("ack", id=held)
    assert cy.call("held_accept", id=held)["desk"] == ben.address
    cy.call("ack", id=held)
    own, as_ben = cy.send(client), cy.send(client, desk="ben")
    firm.settle()
    assert client.status(held)["expectation"] == "satisfied"
    assert [client.show(each)["from"] for each in (own, as_ben)] == [cy.address, ben.address]


@pytest.mark.slow
def test_a_successors_own_record_and_the_leavers_task_and_message_all_reach_the_outsider(firm):
    ben, cy, client = firm.member("ben"), firm.member("cy"), firm.client
    ben.call("share", ids=[terms := ben.new(title="Terms")], to=client.address)
    offer, request = ben.send(client, "Offer"), client.send(ben, expect="action")
    firm.settle()
    task, private = ben.new("task", derived_from=[request]), ben.new(title="Never shared")
    firm.hand_over(ben, cy)

    own = cy.new(title="Hers", folder=cy.new("folder", "Mine", private=True))
    cy.call("link", source=own, relation="supersedes", target=terms)
    assert cy.call("share", ids=[own], to=client.address)["acted_as"] == ben.address
    assert "acted_as" not in cy.call("share", ids=[cy.new(supersedes=[private])], to=client.address)
    better = cy.call("send", supersedes=offer, body="Better")["id"]
    cy.call("edit", id=task, lifecycle="completed")
    firm.settle()

    [successor] = client.show(terms)["superseded_by"]
    assert (client.show(successor)["title"], client.show(offer)["superseded_by"]) == ("Hers", [better])
    assert [client.status(request)[name] for name in ("expectation", "answered_by")] == ["satisfied", "cy"]
