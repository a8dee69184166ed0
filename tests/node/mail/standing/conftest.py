from types import SimpleNamespace

import pytest

from tests.world import settle


@pytest.fixture
def deal(trio):
    """The buyer's order relies on a price that the seller has shared."""
    buyer, seller, other = trio
    price = seller.new("decision", "Twelve cents")
    seller.call("share", ids=[price], to=buyer.address)
    settle(buyer, seller)
    order = buyer.new("decision", "Order", relies_on=[price])
    return SimpleNamespace(buyer=buyer, seller=seller, other=other, price=price, order=order)


@pytest.fixture
def restored(trio, tmp_path):
    """Back a person up. The result puts that backup in a new home, which is theirs from then on."""

    def back_up(person):
        person.call("backup", file=(file := tmp_path / person.home.name))

        def restore():
            new = person.world.home()
            new.call("restore", file=file)
            new.address, new.recovery_file, trio[trio.index(person)] = person.address, person.recovery_file, new
            return new

        return restore

    return back_up
