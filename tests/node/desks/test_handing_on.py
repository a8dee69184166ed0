"""What a succession gives to whom, what it says, and how a leaver's address is closed."""

import pytest

from tests.kit import refused
from tests.world import run

pytestmark = pytest.mark.slow


def test_a_successors_delegate_gets_none_of_the_leavers_mail_unless_named_for_it(firm):
    ann, ben, cy, dee = firm.ann, firm.member("ben"), firm.member("cy"), firm.member("dee")
    his, hers = ann.send("ben"), ann.send("cy")
    cy.call("delegate", who="dee", until="14d")
    firm.hand_over(ben, cy)
    assert [each["id"] for each in dee.call("inbox")["items"]] == [hers]
    with refused("not_found"):
        dee.show(his)
    with refused("denied"):
        dee.send(firm.client, desk="ben")

    with refused("denied"):
        dee.call("desk_appoint", name="ben", who="dee", until="1d")
    with refused("input_invalid"):
        cy.call("desk_appoint", name="ben", who="cy", until="1d")
    acting = cy.call("desk_appoint", name="ben", who="dee", until="1d")["acting"]
    assert [(each["member"], each["role"]) for each in acting] == [("cy", "successor"), ("dee", "delegate")]
    assert dee.show(his)["desk"] == ben.address
    cy.call("desk_relieve", name="ben", who="dee")
    with refused("not_found"):
        dee.show(his)


def test_removal_and_succession_say_what_they_do_and_an_address_can_be_closed(firm):
    ann, ben, cy, client = firm.ann, firm.member("ben"), firm.member("cy"), firm.client
    orders, _ = firm.shared(ben), ben.call("agent_add", name="bot")
    ann.call("admin_add", name="ben"), ben.call("delegate", who="cy", until="1d"), client.send(ben)
    firm.settle()
    planned = ann.call("member_remove", name="ben", dry_run=True)
    assert planned["agents"] == ["bot"]
    assert planned["posts"] == ["administrator", f"staff for {orders.address}", "cy as their delegate"]
    ann.call("member_remove", name="ben")
    said = run("--home", ann.home, "succeed", "ben", "cy").stdout.decode()
    assert "cy acts for ben" in said
    assert client.address in said

    assert ann.cli("member", "remove", "ben", "--close")["takes_new_mail"] is False
    new = client.send(ben)
    firm.settle()
    assert (client.problem(new), len(cy.call("inbox")["items"])) == ("recipient_left", 1)


def test_removing_a_leaver_again_closes_the_address_that_a_restore_opened(firm, tmp_path):
    firm.member("eve"), firm.ann.call("backup", file=tmp_path / "backup")
    firm.ann.call("member_remove", name="eve")
    (new := firm.ann.world.home()).call("restore", file=tmp_path / "backup")
    new.send("eve")
    assert new.call("member_remove", name="eve")["takes_new_mail"] is False
    with refused("not_found", "has left"):
        new.send("eve")
    assert new.call("verify")["problems"] == []


def test_an_agents_recipients_may_write_to_the_shared_address_that_it_serves(firm):
    ben, client = firm.member("ben", allows=False), firm.client
    orders = firm.shared(ben, allows=False)
    first = client.send(orders.address)
    firm.settle()
    grant = ben.call("agent_add", name="bot", desks=[orders.address], recipients=["b.test"])["grant"]
    assert [each["id"] for each in ben.call("inbox")["items"]] == [first]
    ben.call("grant_revoke", id=grant)
    second = client.send(orders.address)
    firm.settle()
    assert client.stands(second)[1] == "held"
