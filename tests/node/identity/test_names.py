import asyncio
import time

import pytest

from federation import Account, Client
from federation.core.invite import Invite
from tests.kit import refused
from tests.node.identity.conftest import FRESH
from tests.world import exchange


def test_a_names_next_holder_inherits_no_trust_and_no_queued_mail(domains, friends):
    alice, bob = friends
    name = alice.address.partition("@")[0]
    queued = bob.send(alice, "Queued for the first")
    assert domains[0].cli("release", f" {alice.address.upper()}") == {"name": name, "state": "released"}
    successor = domains[0].person(name)
    id_ = successor.send(bob, "From the second")
    exchange(bob, successor, alice, bob)
    assert (successor.subjects(), bob.stands(queued)[1]) == ([], "ingested")
    assert [(item["id"], item["other_holder"]) for item in bob.call("held_list")["items"]] == [(id_, True)]
    assert alice.alarms() == {"name_lost", "name_rebound"}

    error = bob.call("send", to=alice.address, subject="Private")["error"]
    assert (error["code"], "contact repin" in error["message"]) == ("name_changed", True)
    bob.call("held_accept", id=id_)
    with refused("name_changed"):
        bob.call("send", reply_to=id_)

    assert bob.cli("contact", "repin", alice.address)["previous"] == alice.principal
    successor.send(bob, "Still a stranger")
    alice.send(bob, "From the first, with no name")
    bob.sync()
    assert (bob.subjects()[-1], bob.subjects("held_list")) == ("From the first, with no name", ["Still a stranger"])
    bob.call("send", reply_to=id_, body="For the second")
    exchange(successor, alice)
    assert (successor.subjects(), alice.subjects()) == (["Re: From the second"], ["Hello back", "Queued for the first"])
    assert bob.call("block", who=alice.principal)["principal"] == alice.principal
    assert bob.call("verify")["ok"]


def test_allowing_a_domain_does_not_allow_someone_whose_name_there_was_released(domains, pair):
    alice, bob = pair
    bob.call("allow", who="a.test")
    domains[0].cli("release", alice.address)
    alice.send(bob)
    assert bob.sync()["held"] == 1


@pytest.mark.slow
def test_mail_waits_both_ways_during_a_suspension(domains, friends):
    alice, bob = friends
    domains[0].cli("suspend", alice.address)
    time.sleep(FRESH + 1)
    there, back = bob.send(alice), alice.send(bob)
    assert (bob.problem(there), alice.problem(back), alice.alarms()) == (
        "name_suspended",
        "name_suspended",
        {"name_suspended"},
    )
    domains[0].cli("resume", alice.address)
    time.sleep(FRESH + 1)
    exchange(alice, bob, alice, bob)
    assert (bob.stands(there)[1], alice.stands(back)[1], alice.alarms()) == ("ingested", "ingested", set())


def test_the_operator_lists_names_and_withdraws_invites(domains):
    c = domains[2]
    invite = c.invite("n1")
    c.invite("n0", seconds=-1), c.person("n2"), c.person("n3"), c.person("n4")
    c.cli("suspend", "n3"), c.cli("release", "n4")
    first = c.cli("names", "--limit", 2, "--after", "n")
    listed = first["items"] + c.cli("names", "--limit", 2, "--after", first["next"])["items"]
    assert {item["name"]: item["state"] for item in listed} == {
        "n1": "invited",
        "n2": "active",
        "n3": "suspended",
        "n4": "released",
    }
    c.cli("withdraw", "N1")
    with refused("invite_invalid"):
        c.world.home().call("join", invite=invite)
    for command, code in (("withdraw", "invite_invalid"), ("release", "name_unknown"), ("suspend", "name_unknown")):
        assert c.cli(command, "n1", status=1)["error"]["code"] == code


async def test_nobody_binds_a_name_to_anothers_history_or_takes_a_released_one_back(domains):
    a = domains[0]
    used = a.invite("once")
    async with Client(Account.create()) as alice, await a.client() as mallory:
        identity, invite = await alice.join(used), Invite.parse(a.invite())
        me, directories = alice.account.principal, mallory.resolver.directories
        for claim, code in (
            (mallory.account.principal.claim(invite.name), "key_unknown"),
            (me.claim("once"), "claim_invalid"),
        ):
            with refused(code):
                await directories.register(invite, me.history, claim)
        await asyncio.to_thread(a.cli, "release", "once")
        with refused("invite_used"):
            await alice.join(used)
        with refused("not_restored"):
            await directories.reinstate(identity.attestation_data, me.history)
        await asyncio.to_thread(a.cli, "rotate", "log")
        assert (await directories.reinstate(identity.attestation_data, me.history)).attestation.name is None
