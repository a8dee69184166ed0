"""A released node counts what is said for a shared address, and keeps it whole when it is upgraded."""

from contextlib import closing

import pytest

from node import Workspace
from tests.node.desks.conftest import Firm
from tests.stories.released import Release
from tests.upgrades.make import check_out
from tests.world import PASSPHRASE


@pytest.mark.slow
def test_a_released_client_is_answered_and_corrected_by_a_shared_address(world, tmp_path):
    domains = world.two_domains()
    firm = Firm(domains)
    ben, cy = firm.member("ben"), firm.member("cy")
    orders = firm.shared(ben, cy)
    with closing(Release(check_out("e50a29d", tmp_path / "e50a29d"))) as release:
        firm.client = client = release.take_over(world.home())
        for domain in domains:
            client.call("peer_add", domain=domain.name, url=domain.url)
        client.call("join", invite=domains[1].invite())
        request, question = (client.send(orders, expect=expect) for expect in ("decision", "reply"))
        firm.settle()
        first, reply = ben.call("answer", id=request, title="Ten")["id"], cy.call("send", reply_to=question)["id"]
        firm.settle()
        order = client.new(relies_on=[first])
        second = cy.call("answer", id=request, title="Nine", again=True)["id"]
        firm.settle()
        assert [client.status(each)["evidence"] for each in (request, question)] == [second, reply]
        assert client.show(order)["at_risk"]
    with Workspace(client.home, passphrase=PASSPHRASE) as upgraded:
        assert upgraded.call("verify")["problems"] == []
        assert upgraded.call("show", id=reply)["from"] == orders.address
