"""What was done while the clock was wrong does no harm once it is right again."""

import asyncio

import pytest

from federation import clock
from federation.core.limits import DAY
from federation.service.running import in_background
from node.custody.passphrase import Passphrases
from node.custody.vault import Vault
from node.home import Home
from node.runtime import lifecycle
from tests.world import until


@pytest.fixture(autouse=True)
def untouched(monkeypatch):
    monkeypatch.setattr(clock, "_moved", 0), monkeypatch.setattr(clock, "_heard", {})


def test_mail_that_was_written_under_a_slow_clock_is_not_given_up(pair):
    alice, bob = pair
    bob.call("allow", who="a.test")
    clock.move(-400 * DAY)
    id_ = alice.send(bob)
    clock.move(400 * DAY)
    alice.sync(), bob.sync()
    assert (alice.problem(id_), bob.subjects()) == (None, ["Hello"])


@pytest.mark.parametrize("when", ["before it starts", "while it runs"])
async def test_a_node_ends_the_backoffs_of_a_fast_clock_once_that_is_put_right(pair, when):
    alice, bob = pair
    bob.call("allow", who="a.test")
    clock.move(DAY)
    id_ = alice.send(bob)
    assert alice.problem(id_) == "clock_skew"
    home = Home(alice.home)
    if when == "before it starts":
        clock.move(-DAY)
    async with in_background(lifecycle.serve(home, Vault(home.custody, Passphrases(None)))):
        if when == "while it runs":
            await asyncio.sleep(0.5)
            clock.move(-DAY), home.bell.ring()
        await asyncio.to_thread(until, lambda: alice.status(id_)["delivery"] != "outbox", 10)
    assert alice.problem(id_) is None
