"""A relay that knows nothing of turns keeps them all the same."""

import pytest

from tests.node.identity.test_one_home import is_stopped, standing
from tests.upgrades.test_releases import as_released
from tests.world import exchange, next_second, run, until

__all__ = ["as_released"]


@pytest.mark.slow
def test_one_copy_speaks_and_the_other_can_take_over(stored, as_released):
    stored.serve(released={"b.test": as_released})
    ann, bob = stored.online("ann"), stored.online("bob")
    exchange(bob, ann, bob)
    before, twin = bob.subjects(), bob.twin()
    ann.send("bob@b.test", "Confirmed")
    exchange(bob, ann)
    assert is_stopped(twin, clock=stored.clock)
    assert (bob.subjects(), twin.subjects()) == ([*before, "Confirmed"], before)
    assert twin.call("takeover")["standing"] == "active"
    until(lambda: ann.sync() and twin.sync() and "Confirmed" in twin.subjects())

    # The running copy is handed the other's beacon as mail, and stops without waiting for any other.
    twin.node.start(clock=stored.clock)
    exchange(twin)
    third = twin.twin()
    third.sync()
    until(lambda: {standing(twin), standing(third)} == {"active", "behind"}, 20)


@pytest.mark.slow
def test_a_home_is_sure_while_the_relay_remembers_and_is_told_once_it_cannot(stored, as_released):
    stored.serve(released={"b.test": as_released})
    bob = stored.online("bob")
    exchange(bob)
    next_second()
    exchange(bob, bob)
    assert "turn_unchecked" not in bob.alarms()
    later = stored.clock + 38 * 86_400
    for daemon in [each for each in stored.world.daemons if each.log.name == "b.test.log"]:
        daemon.stop()
        daemon.start(clock=later, **as_released)
    run("sync", "--home", bob.home, clock=later)
    assert (standing(bob), "turn_unchecked" in bob.alarms()) == ("active", True)
