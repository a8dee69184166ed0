"""How many requests strangers make, one after another, before their first message has arrived and is confirmed."""

import re
import time
from contextlib import ExitStack

import pytest

from benchmarks.forwarder import Forwarder
from tests.world import free_port, until

ROUND_TRIP = 0.8  # so long that all the work between requests adds up to less, on a busy machine too


@pytest.mark.slow
def test_a_first_message_arrives_after_four_round_trips_and_is_confirmed_after_seven(world):
    with ExitStack() as stack:
        links, asked = [stack.enter_context(Forwarder(free_port())) for _ in range(4)], []
        a = world.domain("a.test", apart=True, url=links[0].url, relay_url=links[1].url)
        b = world.domain("b.test", apart=True, url=links[2].url, relay_url=links[3].url)
        for link, port in zip(links, (a.port, a.relay_port, b.port, b.relay_port), strict=True):
            link.targets = [port]
        world.start(a, b)
        alice, bob = a.person("alice"), b.person("bob")
        bob.call("allow", who="a.test")
        for person in (alice, bob):
            person.node.start()
        time.sleep(2)
        for link in links:
            link.round_trip = ROUND_TRIP
        for link in links[::2]:
            link.watch = lambda data, _: asked.extend(re.findall(rb"^(?:GET|POST) (\S+)", data))

        start, sent = time.monotonic(), alice.send(bob)
        until(bob.subjects)
        arrived = (time.monotonic() - start) / ROUND_TRIP
        until(lambda: alice.stands(sent)[1] == "ingested")
        confirmed = (time.monotonic() - start) / ROUND_TRIP

    # Each node and each relay asks the other domain's directory once.
    assert asked == [b"/.well-known/tidings"] * 4
    assert (int(arrived), int(confirmed)) == (4, 7)
