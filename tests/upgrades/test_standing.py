"""What the release left unmarked or unsent is made good once its homes are upgraded."""

from contextlib import closing

import pytest

from tests.stories.released import Release
from tests.upgrades.make import check_out
from tests.world import settle

pytestmark = pytest.mark.slow


@pytest.fixture
def released_pair(world, tmp_path):
    """A buyer and a seller whose calls the release answers."""
    domains, people = world.two_domains(), [world.home(), world.home()]
    with closing(Release(check_out("e50a29d", tmp_path / "e50a29d"))) as release:
        for person, own in zip(map(release.take_over, people), domains, strict=True):
            for domain in domains:
                person.call("peer_add", domain=domain.name, url=domain.url)
            person.address = person.call("join", invite=own.invite())["address"]
            for domain in domains:
                person.call("allow", who=domain.name)
        yield people


def test_a_suspect_marks_what_relies_on_it_and_a_correction_that_was_given_up_arrives(released_pair):
    buyer, seller = released_pair
    seller.call("share", ids=[price := seller.new()], to=buyer.address)
    settle(buyer, seller)
    order = buyer.new(relies_on=[price])
    seller.call("keys_revoke", since="1d")
    settle(buyer, seller)
    network = seller.home / "network.toml"
    before = network.read_text()
    seller.call("peer_remove", domain="a.test")
    network.write_text(network.read_text().replace('federation = "open"', 'federation = "listed"'))
    seller.call("delete", id=price)
    seller.sync()
    network.write_text(before)
    settle(buyer, seller)
    assert (buyer.standing(price)[0], buyer.show(price)["suspect"], buyer.standing(order)[1]) == (
        "current",
        True,
        False,
    )

    buyer, seller = (person.twin() for person in released_pair)  # the release still has the first ones open
    buyer.sync()
    assert [each["cause"] for each in buyer.show(order)["risks"]] == ["suspect"]
    settle(seller, buyer)
    assert buyer.standing(price)[0] == "retracted"
    assert [person.call("verify")["problems"] for person in (buyer, seller)] == [[], []]
