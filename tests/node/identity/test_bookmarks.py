"""A home and its relay are put back together, so that only its correspondents can tell it."""

import os
import shutil
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from federation import clock
from federation.core import cose, limits
from federation.core.bookmark_lists import Bookmarks
from federation.core.envelope import authenticate, parse_envelope, seal, unseal
from federation.core.units import Message
from node.fields import moment
from tests.node.identity.conftest import FRESH, acquaint
from tests.node.identity.test_departures import leave, member_of, mingle
from tests.node.identity.test_one_home import standing, take_over
from tests.node.mail.outsider import Outsider
from tests.node.mail.test_attachments import attach
from tests.world import exchange, next_second, run, settle

slow = pytest.mark.slow


class Machine:
    """Bob's home and his domain's relay, with a snapshot of both. Carol has never written to him."""

    def __init__(self, world):
        self.world, (self.a, self.b) = world, world.two_domains(apart=True, directory={"fresh_seconds": FRESH})
        self.clock = 0
        self.alice, self.bob = acquaint(self.a.person(), self.b.person())
        self.bob.call("allow", who="a.test")
        self.carol, self._relay = self.a.person(), self.b.folder.relay_database.parent
        settle(self.alice, self.bob)
        self.take_snapshot()

    def take_snapshot(self):
        self._snapshot = self.bob.twin()
        self._copy(self._relay, self.world.folder / "snapshot")

    def wait(self, seconds):
        """Put the clocks of both domains forward. From now on, people must use `cli` and `sync`."""
        self.clock += seconds
        for daemon in (*self.a.daemons, *self.b.daemons):
            daemon.stop()
        self.world.start(self.a, self.b, clock=self.clock)

    def cli(self, person, *arguments):
        return person.cli(*arguments, clock=self.clock)

    def sync(self, *people):
        for person in people:
            run("sync", "--home", person.home, clock=self.clock)

    def add_ben(self):
        """Give Bob a member who has a recovery file of his own, and whom Alice knows."""
        file = self.world.folder / "ben"
        added = self.bob.call("member_add", name="ben", personal=True, invite=self.b.invite(), recovery_file=file)
        ben = member_of(self.bob, added["token"])
        ben.address = ben.call("whoami")["address"]
        ben.send(self.alice), self.alice.call("allow", who=ben.address)
        settle(self.alice, self.bob)
        ben.workspace.close()
        return SimpleNamespace(ann=self.bob, supplier=self.alice, domains=(self.a, self.b), file=file, ben=ben.address)

    def roll_back(self, *alarms):
        """Return Bob's home as it was. It has spoken first, and taken more turns than the lost copy did."""
        self._copy(self.world.folder / "snapshot", self._relay)
        next_second()
        for _ in range(5):
            self.sync(self._snapshot) if self.clock else exchange(self._snapshot)
        assert (standing(self._snapshot), self._snapshot.alarms()) == ("active", set(alarms))
        return self._snapshot

    def _copy(self, source, target):
        self.b.relay.stop()
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target)
        self.b.relay.start(clock=self.clock)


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
def test_a_theft_that_is_dated_within_the_loss_does_not_hide_what_was_lost_before(machine):
    alice = machine.alice
    alice.send(machine.bob, "Before the date")
    exchange(machine.bob, alice)
    machine.wait(900)
    since = int(time.time()) + 900
    machine.cli(alice, "send", machine.bob.address, "--subject", "After the date")
    machine.sync(machine.bob, alice)
    bob = machine.roll_back()
    machine.cli(bob, "keys", "revoke", "--since", moment(since))
    machine.sync(*(alice, bob) * 3)
    assert (set(bob.subjects()), bob.alarms()) == ({"Hello", "After the date"}, {"turn_unchecked"})
    machine.cli(bob, "takeover")
    machine.sync(*(alice, bob) * 3)
    assert (set(bob.subjects()), bob.alarms()) == ({"Hello", "Before the date", "After the date"}, set())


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
    carol = machine.carol
    carol.send(machine.bob, "An order")
    exchange(machine.bob, carol)
    bob = machine.roll_back()
    settle(carol, bob)
    assert bob.alarms() == set()
    machine.wait(limits.DAY + 60)
    machine.sync(carol, bob)
    assert is_told(bob, carol)


@slow
def test_a_lost_retraction_is_told_of_unasked_even_if_no_message_has_passed_for_a_month(machine):
    alice, price = machine.alice, machine.bob.new()
    machine.bob.call("share", ids=[price], to=alice.address)
    settle(alice, machine.bob)
    machine.wait(31 * limits.DAY)
    machine.sync(machine.bob, alice, machine.bob, alice)
    machine.take_snapshot()
    machine.cli(machine.bob, "delete", price)
    machine.sync(machine.bob, alice)
    assert alice.show(price)["freshness"] == "retracted"
    bob = machine.roll_back()
    machine.wait(limits.DAY + 60)
    machine.sync(alice, bob)
    assert is_told(bob, alice)


@slow
@pytest.mark.parametrize("lost", ["an attachment's bytes", "a rule"])
def test_a_loss_that_changes_no_record_is_told_of_too(machine, lost):
    alice = machine.alice
    if lost == "a rule":
        machine.bob.call("block", who=alice.address)
        alice.send(machine.bob)
    else:
        id_ = alice.send(machine.bob, attach=[attach(alice, "terms.txt", b"Terms")])
        exchange(machine.bob)
        machine.take_snapshot()
    exchange(alice, machine.bob, alice)
    bob = machine.roll_back()
    alice.send(machine.bob, "Later")
    exchange(bob)
    assert is_told(bob, alice)
    take_over(bob, alice)
    if lost != "a rule":
        bob.workspace.save(id_, out := machine.world.folder / "out")
        assert (out / "terms.txt").read_bytes() == b"Terms"


@slow
def test_a_takeover_hides_no_loss_in_a_snapshot_from_before_the_upgrade(machine):
    alice = machine.alice
    alice.send(machine.bob, "Confirmed")
    exchange(machine.bob, alice)
    bob = machine.roll_back()
    bob.rows("UPDATE bookmark_secret SET secret = randomblob(32)")  # as the second upgrade does
    bob.call("takeover")
    exchange(bob, alice, bob)
    assert is_told(bob, alice)


@slow
def test_a_takeover_from_a_time_within_the_loss_gets_all_of_it(machine):
    alice, carol = machine.alice, machine.carol
    carol.send(machine.bob, "From Carol")
    exchange(machine.bob, carol)
    machine.wait(900)
    machine.cli(alice, "send", machine.bob.address, "--subject", "Confirmed")
    machine.sync(machine.bob, alice)
    bob = machine.roll_back()
    machine.cli(bob, "takeover", "--since", moment(clock.now() + 600))
    machine.sync(alice, carol, bob)
    assert (set(bob.subjects()), bob.alarms()) == ({"Hello", "Confirmed", "From Carol"}, set())


@slow
def test_someone_who_is_blocked_is_shown_nothing_unasked(machine):
    alice, bob = machine.alice, machine.bob
    bob.call("block", who=alice.address)
    before = machine.a.relay_rows("SELECT count(*) FROM envelopes")
    machine.wait(limits.DAY + 60)
    machine.sync(bob)
    assert machine.a.relay_rows("SELECT count(*) FROM envelopes") == before


@slow
@pytest.mark.parametrize("how", ["a backup", "a snapshot with the heir", "a snapshot from before the heir"])
def test_mail_for_a_member_who_has_an_heir_is_got_again(machine, how):
    alice, deal, backup = machine.alice, machine.add_ben(), machine.world.folder / "backup"

    def depart():
        leave(deal, machine.a)
        mingle(machine.bob, alice)

    if how == "a snapshot with the heir":
        depart()
    machine.bob.call("backup", file=backup) if how == "a backup" else machine.take_snapshot()
    if how == "a snapshot from before the heir":
        depart()
    alice.send(deal.ben, "Confirmed")
    exchange(machine.bob, alice)
    if how == "a backup":
        leave(deal, machine.a)
    machine.wait(900)
    if how == "a backup":
        machine.cli(bob := machine.world.home(), "restore", backup, "--recovery-file", machine.bob.recovery_file)
    else:
        bob = machine.roll_back("name_withheld", *(["turn_unchecked"] if "before" in how else []))
    machine.cli(alice, "send", deal.ben, "--subject", "Later")
    machine.sync(*(bob, alice) * 3)
    if how != "a backup":
        assert "turn_unchecked" in bob.alarms()
        machine.cli(bob, "takeover")
        machine.sync(*(alice, bob) * 3)
    assert bob.alarms() == {"name_withheld"}
    ben = member_of(bob, bob.call("member_token", name="ben")["token"])
    assert set(ben.subjects()) == {"Confirmed", "Later"}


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
        forged += [replace(first, payload=first.payload[:length]).encode() for length in (0, 9, 33)]
        assert len((await show(first.encode(), *forged)).vouched) == 9
        assert (standing(bob), bob.alarms()) == ("active", set())


def test_someone_who_is_blocked_gets_only_refusals_and_leaves_no_row(domains, pair):
    bob, stranger = pair[1], domains[0].person()
    bob.call("block", who=stranger.address)
    before = bob.rows("SELECT count(*) FROM bookmarks")
    for _ in range(2):
        refusal = stranger.send(bob)
        settle(bob, stranger)
        assert stranger.stands(refusal)[1] == "refused"
    assert bob.rows("SELECT count(*) FROM bookmarks") == before
