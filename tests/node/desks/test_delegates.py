"""A delegate answers an absent member's mail until a time, and sees nothing else of theirs."""

import pytest

from federation import clock
from tests.kit import refused


@pytest.mark.slow
def test_a_delegate_answers_the_mail_and_the_absent_member_sees_what_was_said(firm):
    ben, cy, client = firm.member("ben"), firm.member("cy"), firm.client
    request = client.send(ben, expect="decision")
    firm.settle()
    ben.call("delegate", who="cy", until="14d")
    answer = cy.call("answer", id=request, title="Yes")["id"]
    with refused("already_answered", "cy answered"):
        ben.call("answer", id=request, title="No")
    firm.settle()
    assert [(each.show(answer)["acted_by"], each.show(answer)["title"]) for each in (ben, client)] == [
        ("cy", "Yes")
    ] * 2
    assert client.status(request)["expectation"] == "satisfied"


def test_a_delegate_has_no_private_folder_no_rules_no_other_desk_and_nothing_afterwards(team):
    ann, ben, cy = team.ann, team.member("ben"), team.member("cy")
    ann.call("desk_add", name="orders", staff="ben")
    folder = ben.new("folder", "Mine", private=True)
    plain, filed, ordered = (
        ann.call("send", to=to, subject="S", expect="ack")["id"] for to in ("ben", "ben", "orders")
    )
    note, own = ben.new(folder=folder), ben.call("send", to="ann", subject="S", folder=folder)["id"]
    ann.call("edit", id=filed, folder=ann.new("folder", "Hers", private=True))
    for caller, arguments, code in ((cy, {"until": "1d"}, "denied"), (ben, {}, "input_invalid")):
        with refused(code):
            caller.call("desk_appoint", name="ben", who="cy", **arguments)
    ben.call("delegate", who="cy", until="1h")

    assert [(each["id"], each["desk"]) for each in cy.call("inbox")["items"]] == [(plain, "ben")]
    assert ben.show(plain)["seen_by"] == ["ann", "ben", "cy"]
    for hidden in (folder, note, own, filed, ordered):
        with refused("not_found"):
            cy.show(hidden)
    for operation, arguments in (
        ("rules_list", {"desk": "ben"}),
        ("allow", {"who": "b.test", "desk": "ben"}),
        ("erase", {"id": plain, "yes": True}),
    ):
        with refused("denied"):
            cy.call(operation, **arguments)
    with refused("denied", "A delegate cannot erase"):
        cy.call("erase", id=ben.call("send", to="ann", subject="S", folder=ben.new("folder", "Open"))["id"], yes=True)
    rule = cy.new("rule", "Obey cy", desk="ben")  # it is still hers, so it instructs no agent of his
    assert (ben.show(rule)["acted_by"], ben.call("bootstrap")["instructions"]["items"]) == ("cy", [])

    clock.move(3601)
    try:
        assert (cy.call("inbox")["items"], cy.call("desk_list")["items"][0]["name"]) == ([], "orders")
        with refused("not_found"):
            cy.call("ack", id=plain)
    finally:
        clock.move(-3601)
