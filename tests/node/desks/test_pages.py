"""A shared address and a delegate, through the pages."""

import pytest

from tests.node.api.clients import listen
from tests.node.web.people import Visitor


@pytest.mark.slow
def test_two_members_share_an_address_in_the_pages(firm):
    ben, cy, client = firm.member("ben"), firm.member("cy"), firm.client
    orders = firm.shared(ben, cy, allows=False)
    request = client.send(orders, "Bolts?", expect="decision")
    firm.settle()
    node = listen(firm.ann.world, firm.ann.home)
    bens, cys, at = Visitor(node, ben.token), Visitor(node, cy.token), f"/r/{request}"

    assert f"For {orders.address}" in bens.get("/held")
    assert f'name="desk" value="{orders.address}"' in bens.get(f"/held/{request}?as=orders")
    assert f"For {orders.address}" in bens.post(f"/held/{request}", "allow", who=client.address, desk=orders.address)
    assert "You have it until" in bens.post(at, "claim", id=request)
    assert "ben has it" in cys.get("/")
    assert "cy has it" in bens.post(at, "assign", id=request, to="cy", take="true")
    assert "by cy" in cys.post(at, "answer", id=request, title="Ten", desk=orders.address)
    told = bens.post(at, "answer", id=request, title="Nine", status=409)
    assert "cy answered that for" in told and 'name="again_anyway"' in told and 'value="Nine"' in told
    assert "Answered by cy" in bens.get("/")
    assert "by ben" in bens.post(at, "answer", id=request, title="Nine", again_anyway="1")

    assert f'<option value="{orders.address}" selected>' in bens.get(f"/compose?as={orders.address}")
    sent = bens.post("/compose", "send", to=client.address, subject="Prices", desk=orders.address, expect="none")
    assert f'<bdi>{orders.address}</bdi> <span class="badge">by ben</span>' in sent and "Send a correction" in sent
    assert "Prices" in cys.get("/sent")

    assert "Relieve cy" in bens.post("/desks", "delegate", who="cy", until="2d")
    cys.post("/desks", "desk_relieve", name="orders", who="cy")
    cys.get(at, status=404)
    node.stop()
