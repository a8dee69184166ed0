import pytest

from federation import Account, Client, Quorum


def witness(log, *witnesses):
    """Have running domains witness another, as their operators would."""
    for each in witnesses:
        each.cli("witnessing", "start", log.name)
        assert log.cli("witness", "add", each.name)["problem"] is None


def reader(world, domain, *witnesses, **terms):
    """A stranger who has seen nothing yet, with a quorum for one domain."""
    peers = {each.name: each.url for each in world.domains}
    return Client(Account.create(), peers=peers, quorum={domain.name: Quorum(witnesses, **terms)})


async def resolved(world, address, domain, *witnesses, **terms):
    async with reader(world, domain, *witnesses, **terms) as client:
        return await client.resolve(address)


async def member(domain, name=None):
    async with await domain.client(name) as client:
        return client.account.address


def faults(result):
    return [(step["step"], step["code"], step["side"]) for step in result["steps"] if not step["ok"]]


@pytest.fixture
def witnessed(world):
    """a.test, and w.test, which is its witness."""
    a, w = world.start(world.domain("a.test"), world.domain("w.test"))
    witness(a, w)
    return a, w
