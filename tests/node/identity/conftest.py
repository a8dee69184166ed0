import pytest

from tests.world import exchange

FRESH = 2


@pytest.fixture(scope="module")
def domains(shared_world):
    """Three, whose attestations lapse quickly."""
    names = ("a.test", "b.test", "c.test")
    return shared_world.start(*(shared_world.domain(name, directory={"fresh_seconds": FRESH}) for name in names))


def acquaint(alice, bob):
    """Each has written to the other, and has been answered."""
    first = alice.send(bob, "Hello")
    bob.send(alice, "Hello back")
    exchange(bob, alice, bob)
    assert alice.stands(first)[1] == "ingested"
    return alice, bob


@pytest.fixture
def friends(pair):
    return acquaint(*pair)
