"""A home that cannot know whether it is behind goes on, says so, and gets the mail back by a takeover."""

import itertools
import time
from datetime import datetime

import pytest

from node import Workspace
from tests.node.identity.conftest import FRESH, acquaint
from tests.node.identity.test_one_home import standing, take_over
from tests.proxy import Proxy
from tests.world import exchange, next_second, run, until

pytestmark = pytest.mark.slow

SECRET = {"TIDINGS_PASSPHRASE": "words enough"}
DAY = 86_400


def is_unsure(person):
    exchange(person)
    return (standing(person), person.alarms()) == ("active", {"turn_unchecked"})


@pytest.mark.parametrize("how", ["restored to the snapshot's own turn", "emptied"])
def test_a_snapshot_that_speaks_first_at_a_relay_that_forgot_is_told(world, how):
    a, b = world.two_domains(apart=True, directory={"fresh_seconds": FRESH})
    alice, bob = acquaint(a.person(), b.person())
    snapshot = bob.twin()
    b.cli("backup", world.folder / "backup", env=SECRET)
    alice.send(bob, "Confirmed")
    exchange(bob, alice)
    b.directory.stop(), b.relay.stop()
    if how == "emptied":
        for path in b.folder.relay_database.parent.glob("relay.db*"):
            path.unlink()
    else:
        b.cli("restore", world.folder / "backup", "--replace", "--only", "relay", env=SECRET)
    next_second()
    world.start(b)
    assert is_unsure(snapshot)
    [alarm] = snapshot.call("whoami")["alarms"]
    snapshot.call("alarms_clear", id=alarm["id"])
    exchange(snapshot)
    assert snapshot.alarms() == set()
    take_over(snapshot, alice)
    assert snapshot.subjects() == ["Hello", "Confirmed"]


@pytest.mark.parametrize("copy_spoke", [True, False])
def test_a_beacon_that_expires_unanswered_skips_no_turn(world, copy_spoke):
    with Proxy() as proxy:
        [a] = world.start(world.domain("a.test", apart=True, relay_url=proxy.url, relay_port=proxy.target))
        exchange(bob := a.person())
        snapshot = bob.twin()
        if copy_spoke:
            bob.call("doctor", quick=True)  # which takes one turn
        submits = itertools.count()
        proxy.fault = lambda path: "down" if path.endswith("submit") and next(submits) else None
        snapshot.sync()
        proxy.fault = lambda path: None
        a.directory.stop(), a.relay.stop()
        world.start(a, clock=31 * DAY)
        run("sync", "--home", snapshot.home, clock=31 * DAY)
        assert (standing(snapshot), snapshot.alarms()) == ("active", {"turn_unchecked"} if copy_spoke else set())


def test_a_home_that_was_off_for_forty_days_is_sure_at_a_relay_that_remembers(world):
    [a] = world.start(world.domain("a.test"))
    bob = a.person()
    exchange(bob)
    a.directory.stop()
    a.directory.start(clock=40 * DAY)
    result = bob.cli("sync", clock=40 * DAY)
    assert (result.get("alarms", []), standing(bob)) == ([], "active")


def test_new_keys_of_the_first_member_do_not_let_a_copy_go_on_as_the_second(domains, friends, tmp_path):
    alice, bob = friends
    token = bob.call("member_add", name="cy", invite=domains[1].invite(), recovery_file=tmp_path / "cy")["token"]
    with Workspace(bob.home, token=token) as cy:
        cy.call("allow", who="a.test")
        address = cy.call("whoami")["address"]
    exchange(bob)
    twin, id_ = bob.twin(), alice.send(address, "For Cy")
    exchange(bob, alice)
    bob.call("keys_rotate", only=["signing"])
    exchange(bob)
    with Workspace(twin.home, token=token) as cy:
        until(lambda: twin.sync() and cy.call("whoami").get("alarms"), 20)
        me = cy.call("whoami")
    assert (me["standing"], [each["code"] for each in me["alarms"]]) == ("behind", ["home_behind"])
    take_over(twin, alice)
    with Workspace(twin.home, token=twin.call("member_token", name="cy")["token"]) as cy:
        assert cy.call("show", id=id_)["subject"] == "For Cy"


def test_a_beacon_from_a_fast_clock_skips_no_turn_and_a_takeover_ends_the_alarm(friends):
    _, bob = friends
    snapshot = bob.twin()
    bob.call("doctor", quick=True)  # which takes one turn
    run("sync", "--home", snapshot.home, clock=3600)
    assert is_unsure(snapshot)
    take_over(snapshot)


def test_a_snapshot_that_recovers_while_its_relay_is_down_is_told(world):
    [a] = world.start(world.domain("a.test", apart=True))
    exchange(bob := a.person())
    a.relay.stop()
    result = bob.call("keys_recover", recovery_file=bob.recovery_file, since="now")
    assert "turn_unchecked" in [each["code"] for each in result["problems"]]


def test_a_snapshot_from_before_its_first_member_was_suspended_is_stopped(domains, friends, tmp_path):
    alice, bob = friends
    token = bob.call("member_add", name="cy", invite=domains[1].invite(), recovery_file=tmp_path / "cy")["token"]
    with Workspace(bob.home, token=token) as cy:
        cy.call("allow", who="a.test")
        address = cy.call("whoami")["address"]
    exchange(bob)
    snapshot = bob.twin()
    domains[1].cli("suspend", bob.address)
    time.sleep(FRESH + 1)
    id_ = alice.send(address, "For Cy")
    bob.sync(), exchange(alice)
    assert alice.stands(id_)[1] == "ingested"
    confirmed = next_second()
    domains[1].cli("resume", bob.address)
    time.sleep(FRESH + 1)
    snapshot.sync()
    assert (standing(snapshot), snapshot.alarms()) == ("behind", {"home_behind"})
    assert datetime.fromisoformat(take_over(snapshot, alice)["since"]).timestamp() < confirmed
    with Workspace(snapshot.home, token=snapshot.call("member_token", name="cy")["token"]) as cy:
        assert cy.call("show", id=id_)["subject"] == "For Cy"
