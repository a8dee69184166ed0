import asyncio

import pytest

from tests.kit import message, refused
from tests.node.identity.conftest import acquaint
from tests.proxy import Proxy
from tests.world import exchange, until


def test_permissions_threads_and_mail_in_flight_carry_on(domains, friends):
    alice, bob = friends
    blocker, stranger = domains[1].person(), domains[1].person()
    blocker.call("block", who=alice.address)
    alice.send(blocker)
    exchange(blocker, alice)
    asked, in_flight = bob.send(alice, "Question", expect="reply"), alice.send(bob, "In flight")

    moved = alice.cli("move", domains[2].invite("alice"))
    assert (moved["principal"], moved["address"]) == (alice.principal, "alice@c.test")
    alice.sync()
    reply, unwanted = alice.call("send", reply_to=asked, body="Answer")["id"], alice.send(blocker)
    to_old_address, from_stranger = bob.send(alice, "To the old address"), stranger.send(alice, "Forwarded")
    exchange(bob, blocker, alice, bob, stranger)

    assert (bob.subjects(), bob.subjects("held_list")) == (["Hello", "In flight", "Re: Question"], [])
    assert (bob.status(asked)["evidence"], bob.call("show", id=reply)["from"]) == (reply, "alice@c.test")
    assert [alice.stands(id_)[1] for id_ in (in_flight, unwanted)] == ["ingested", "refused"]
    assert (bob.stands(to_old_address)[1], stranger.stands(from_stranger)[1]) == ("ingested", "held")
    assert bob.call("send", reply_to=in_flight)["recipients"][0]["address"] == "alice@c.test"
    assert (alice.alarms(), bob.suspects(), alice.call("verify")["ok"], bob.call("verify")["ok"]) == (
        set(),
        [],
        True,
        True,
    )
    [listed] = [item for item in domains[0].cli("names")["items"] if item["principal"] == alice.principal]
    assert (listed["state"], listed["home"]) == ("moved", "c.test")

    assert alice.call("move", invite=domains[0].invite(listed["name"]))["address"] == alice.address
    back = bob.send("alice@c.test", "And back")
    exchange(alice, bob, alice, bob)
    assert (bob.stands(back)[1], alice.alarms()) == ("ingested", set())


async def test_the_old_relay_says_moved_while_its_mailbox_drains(domains):
    alice = await asyncio.to_thread(domains[0].person)
    async with await domains[1].client() as robot:
        me, to = robot.account.principal, await robot.resolve(alice.address)
        early, late = (robot.seal([message(me, to, subject=subject)], to) for subject in ("Early", "Late"))
        await robot.submit(early, to)
        await asyncio.to_thread(alice.call, "move", invite=domains[2].invite())
        with refused("moved"):
            await robot.submit(late, to)
    await alice.sync_in_thread()
    assert alice.subjects("held_list") == ["Early"]


def test_running_nodes_follow_a_move_with_no_restart(domains, friends):
    alice, bob = friends
    for daemon in [daemon.start(wait=False) for daemon in (alice.node, bob.node)]:
        daemon.ready()
    ids = [bob.send(alice, "Before")]
    alice.call("move", invite=domains[2].invite())
    ids.append(bob.send(alice, "After"))
    until(lambda: [bob.stands(id_)[1] for id_ in ids] == ["ingested"] * 2, seconds=20)
    assert (alice.node.stop(), bob.node.stop(), alice.alarms()) == (0, 0, set())


def test_a_bad_invite_or_a_new_name_at_the_same_domain_never_leaves_the_home(domains, friends):
    alice, bob = friends
    with refused("invite_expired"):
        alice.call("move", invite=domains[2].invite(seconds=-1))
    assert not alice.call("keys_list")["unfinished"]
    assert alice.call("move", invite=domains[0].invite("renamed"))["address"] == "renamed@a.test"
    id_ = bob.send(alice)
    exchange(alice, bob)
    assert (bob.stands(id_)[1], alice.alarms()) == ("ingested", set())


@pytest.mark.parametrize(
    ("where", "operation", "fault"),
    [(0, "append", "lose the answer"), (1, "register", "down"), (1, "register", "lose the answer")],
)
@pytest.mark.slow
def test_an_interrupted_move_resumes(world, where, operation, fault):
    with Proxy() as old, Proxy() as new:
        a, c = (
            world.domain(name, url=proxy.url, port=proxy.target) for name, proxy in (("a.test", old), ("c.test", new))
        )
        b, *_ = world.start(world.domain("b.test"), a, c)
        alice, bob = acquaint(a.person(), b.person())
        (old, new)[where].fault = lambda path: fault if path.endswith(operation) else None
        assert "is saved" in alice.cli("move", c.invite("alice"), status=1)["error"]["message"]
        during = bob.send(alice, "During")
        (old, new)[where].fault = lambda path: None
        if where:
            a.relay.stop()  # the old host has let go, and is then gone
        if fault == "down":
            c.cli("withdraw", "alice")
            assert "another invite" in alice.cli("keys", "rotate", status=1)["error"]["message"]
            alice.call("move", invite=c.invite("alice"))
        exchange(alice, bob, alice, bob)
        assert (alice.call("whoami")["address"], bob.stands(during)[1], alice.alarms()) == (
            "alice@c.test",
            "ingested",
            set(),
        )
