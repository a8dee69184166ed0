"""A home and its relay are put back together, so that only its correspondents can tell it."""

import os
import shutil
from dataclasses import replace

import pytest

from federation import clock
from federation.core import cose, limits
from federation.core.bookmark_lists import Bookmarks
from federation.core.envelope import authenticate, parse_envelope, seal, unseal
from federation.core.units import Message
from tests.node.identity.conftest import FRESH, acquaint
from tests.node.identity.test_one_home import standing, take_over
from tests.node.mail.outsider import Outsider
from tests.world import exchange, next_second, run, settle

slow = pytest.mark.slow


class Machine:
    """Bob's home and his domain's relay, with a snapshot of both. Carol has never written to him."""

    def __init__(self, world):
        self.world, (self.a, self.b) = world, world.two_domains(apart=True, directory={"fresh_seconds": FRESH})
        self.alice, self.bob = acquaint(self.a.person(), self.b.person())
        self.bob.call("allow", who="a.test")
        self.carol, self._relay = self.a.person(), self.b.folder.relay_database.parent
        settle(self.alice, self.bob)
        self._snapshot = self.bob.twin()
        self._copy(self._relay, world.folder / "snapshot")

    def roll_back(self):
        """Return Bob's home as it was. It has spoken first, and taken more turns than the lost copy did."""
        self._copy(self.world.folder / "snapshot", self._relay)
        next_second()
        for _ in range(5):
            exchange(self._snapshot)
        assert (standing(self._snapshot), self._snapshot.alarms()) == ("active", set())
        return self._snapshot

    def _copy(self, source, target):
        self.b.relay.stop()
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target)
        self.b.relay.start()


@pytest.fixture
def machine(world):
    return Machine(world)


def is_told(person, by):
    [alarm] = person.call("whoami")["alarms"]
    return (standing(person), alarm["code"], by.address in alarm["message"]) == ("active", "turn_unchecked", True)


@pytest.mark.parametrize(
    "then", ["she writes", *(pytest.param(each, marks=slow) for each in ("he writes", "he rotates", "he takes over"))]
)
def test_a_correspondent_shows_the_loss_and_a_takeover_gets_everyones_mail_again(machine, then):
    alice, carol = machine.alice, machine.carol
    alice.send(machine.bob, "Confirmed"), carol.send(machine.bob, "From Carol")
    exchange(machine.bob, alice, carol)
    bob = machine.roll_back()
    if then == "he writes":
        for _ in range(limits.BOOKMARKS + 1):  # later bookmarks do not take the place of the lost one
            bob.send(alice)
    elif then == "he takes over":  # that reaches back only to the last turn, which is too late
        bob.call("takeover")
        exchange(bob)
    else:
        if then == "he rotates":
            bob.call("keys_rotate")
        alice.send(machine.bob, "Later")
    exchange(alice, bob)
    assert is_told(bob, alice)
    take_over(bob, alice, carol)
    settle(alice, carol, bob)
    assert (set(bob.subjects()) - {"Later"}, bob.alarms()) == ({"Hello", "Confirmed", "From Carol"}, set())


@slow
def test_mail_that_the_lost_copy_only_sent_is_told_of_once(machine):
    alice = machine.alice
    machine.bob.send(alice, "An offer")
    bob = machine.roll_back()
    exchange(alice, bob)
    assert is_told(bob, alice)
    bob.call("alarms_clear", id=bob.call("whoami")["alarms"][0]["id"])
    alice.send(machine.bob)
    settle(alice, bob)
    assert bob.alarms() == set()


@slow
def test_someone_whom_the_snapshot_has_never_heard_of_tells_it_after_a_day_of_silence(machine):
    carol, later = machine.carol, limits.DAY + 60
    carol.send(machine.bob, "An order")
    exchange(machine.bob, carol)
    bob = machine.roll_back()
    settle(carol, bob)
    assert bob.alarms() == set()
    for daemon in (*machine.a.daemons, *machine.b.daemons):
        daemon.stop()
    machine.world.start(machine.a, machine.b, clock=later)
    for person in (carol, bob):
        run("sync", "--home", person.home, clock=later)
    assert is_told(bob, carol)


async def test_nobody_can_forge_a_loss_or_read_a_bookmark(domains, pair):
    bob = pair[1]
    async with await domains[0].client() as client:
        me = client.account.principal
        listing = me.propose(clock.now(), capabilities=["bookmark"])
        await client.resolver.directories.append(me.home, me.id, [listing.entry])
        me = client.account.principal = me.after(listing, clock.now())
        eve = Outsider(client, bob, await client.resolve(bob.address))

        async def show(*shown):
            """Return the bookmarks in Bob's answer."""
            message, now = eve.unit(Message, subject="S", body="", expect="none"), clock.now()
            enclosed = Bookmarks(new=os.urandom(8), vouched=[], shown=list(shown))
            await client.submit(seal([message.encode()], me, eve.identity, now, now + 60, (), enclosed), eve.identity)
            await bob.sync_in_thread()
            [leased] = await client.collect()
            await client.acknowledge(leased)
            answer = authenticate(parse_envelope(leased.data), await client.resolve(bob.address), clock.now())
            return unseal(answer, me.id, me.keys).bookmarks

        first, second = [cose.parse("bookmark", (await show()).new) for _ in range(2)]
        assert sum(a == b for a, b in zip(first.payload[8:], second.payload[8:], strict=True)) < 8
        altered = replace(first, payload=first.payload[:-1] + bytes([first.payload[-1] ^ 1]))
        forged = [altered.encode(), cose.sign("bookmark", altered.payload, me.key("signing")), b"", os.urandom(200)]
        assert len((await show(first.encode(), *forged)).vouched) == 6
        assert (standing(bob), bob.alarms()) == ("active", set())
