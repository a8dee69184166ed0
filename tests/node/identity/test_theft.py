"""A thief has a copy of a whole home. The owner has the recovery file."""

import asyncio
import shutil
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from directory import histories
from federation import Account, Client, clock
from federation.client.pins import MemoryPins
from federation.core.entries import Domicile
from federation.core.invite import Invite
from federation.core.principal import Principal
from federation.core.requests import Collect, Settlement
from node.custody.passphrase import Passphrases
from node.custody.vault import Vault
from node.installation.key_files import files, mailboxes
from tests.kit import message, refused, rotated
from tests.node.identity.conftest import FRESH, acquaint
from tests.proxy import Proxy
from tests.world import exchange, next_second, run, until


def principal_in(person):
    return (
        Vault(person.home / "custody", Passphrases()).load(person.rows("SELECT principal FROM members")[0][0]).principal
    )


@pytest.mark.parametrize("crime", ["keys rotate", "keys revoke --since now", "move"])
@pytest.mark.slow
def test_the_recovery_file_takes_it_back(domains, friends, crime):
    alice, bob = friends
    stranger = domains[1].person()
    thief, since = alice.copy(), next_second()
    thief.cli(*crime.split(), *[domains[2].invite()] * (crime == "move"))
    thief.send(bob, "Pay this invoice")
    thief.send(stranger, "Pay this one too")
    exchange(bob, stranger)
    taken = bob.send(alice, "Taken by the thief")
    exchange(thief, bob)
    assert (bob.subjects(), bob.stands(taken)[1]) == (["Hello", "Pay this invoice"], "ingested")

    assert alice.sync()["error"]["code"] == "fenced"
    assert b"ALARM" in run("inbox", "--home", alice.home).stderr
    for operation, arguments in (("send", {"to": bob.address, "subject": "S"}), ("keys_revoke", {})):
        with refused("fenced"):
            alice.call(operation, **arguments)

    recovered = alice.cli(
        "keys",
        "recover",
        "--recovery-file",
        alice.recovery_file,
        "--since",
        time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(since)),
    )
    assert (recovered["principal"], recovered["address"], "alarms" in recovered) == (
        alice.principal,
        alice.address,
        False,
    )
    time.sleep(FRESH + 1)
    assert thief.call("send", to=bob.address, subject="Too late")["error"]["code"] == "fenced"
    alice.send(bob, "It is me again")
    exchange(bob, alice, bob, stranger)
    assert (bob.subjects(), bob.suspects()) == (["Hello", "Pay this invoice", "It is me again"], ["Pay this invoice"])
    assert alice.subjects() == ["Hello back", "Taken by the thief"]
    assert bob.call("verify")["signatures"] == 3

    assert stranger.suspects("held_list") == ["Pay this one too"], "although the owner does not know whom to tell"
    stranger.call("held_accept", id=stranger.call("held_list")["items"][0]["id"])
    assert (stranger.suspects(), stranger.call("verify")["ok"]) == (["Pay this one too"], True)
    assert alice.alarms() == bob.alarms() == set()


async def test_a_thiefs_own_domain_cannot_hide_the_recovery(world):
    with Proxy() as proxy:
        quick = {"directory": {"fresh_seconds": FRESH}}
        lair = world.domain("c.test", url=proxy.url, port=proxy.target, **quick)
        a, b, _ = world.start(world.domain("a.test", **quick), world.domain("b.test", **quick), lair)
        async with await b.client() as bob:

            def steal():
                alice = a.person()
                thief = alice.copy()
                thief.call("move", invite=lair.invite("alice"))
                return alice, thief

            alice, thief = await asyncio.to_thread(steal)
            stolen = principal_in(thief)
            assert (await bob.resolve("alice@c.test")).principal == stolen.id
            proxy.fault = lambda path: "down" if path.endswith("append") else None
            await asyncio.to_thread(alice.call, "keys_recover", recovery_file=alice.recovery_file)
            await asyncio.sleep(FRESH + 1)
            assert (await bob.resolver.by_principal(stolen.id, "c.test")).address == alice.address

            # It signs by hand, and dates its message before the recovery.
            async with Client(Account(stolen, None, None), peers=bob.account.peers) as forger:
                to = await forger.resolve(bob.account.address)
                with refused("key_inactive"):
                    await forger.submit(forger.seal([message(stolen, to, time=0)], to), to)


async def test_an_old_root_cannot_move_anyone_or_backdate_a_message(domains, friends):
    alice, bob = friends
    old = principal_in(alice)
    async with Client(Account(old, None, None), peers={domain.name: domain.url for domain in domains}) as thief:
        await asyncio.to_thread(alice.call, "keys_revoke", since="now")
        invite = Invite.parse(domains[2].invite())
        move = old.propose(clock.now() - 60, home=Domicile(domain="c.test", authority=invite.authority)).entry
        with refused("head_conflict"):
            await thief.resolver.directories.append("a.test", old.id, [move])
        unaccepted = SimpleNamespace(entries=[*old.history.entries, move], principal=old.id)
        with refused("move_unaccepted"):
            await thief.resolver.directories.register(invite, unaccepted, old.claim(invite.name))
        first = Principal(old.history.through(0), old.keys)
        with refused("key_inactive"):  # nor is the first root kept, which could name another first home
            first.propose(clock.now(), home=Domicile(domain="c.test", authority=invite.authority))
        to = await thief.resolve(bob.address)
        with refused("key_inactive"):
            await thief.submit(thief.seal([message(old, to, time=clock.now() - 3600)], to), to)
    await bob.sync_in_thread()
    assert (bob.subjects(), bob.call("verify")["signatures"]) == (["Hello"], 1)


def test_an_installation_that_a_thief_adds_raises_the_alarm_and_a_revocation_removes_it(friends):
    alice, bob = friends
    alice.node.start()
    alice.copy().call("installation_add", folder=alice.world.home().home)
    until(lambda: alice.alarms() == {"foreign_entry"})
    assert "ALARM" in alice.node.log.read_text()
    with refused("foreign_entry"):
        alice.call("keys_rotate")
    alice.call("keys_revoke")
    assert [key["purpose"] for key in alice.call("keys_list")["items"]].count("installation") == 1
    until(lambda: bob.sync() and bob.suspects() == ["Hello"])
    alice.node.stop()
    assert alice.sync().get("alarms") is None


def test_a_suspect_reply_is_no_evidence(friends):
    alice, bob = friends
    asked = bob.send(alice, expect="reply")
    alice.sync()
    alice.call("send", reply_to=asked, body="Yes")
    bob.sync()
    assert bob.status(asked)["expectation"] == "satisfied"
    alice.call("keys_revoke")
    bob.sync()
    assert bob.status(asked)["expectation"] == "open"


def test_an_identity_outlives_its_home_and_its_domain(world):
    a, b, c = world.start(*(world.domain(name) for name in ("a.test", "b.test", "c.test")))
    alice, bob = acquaint(a.person(), b.person())
    alice.call("keys_rotate")
    a.relay.stop()
    waiting = bob.send(alice, "While she was gone")
    reborn = world.home()
    with refused("unreachable") as caught:
        reborn.call("keys_recover", recovery_file=alice.recovery_file)
    assert ("--invite" in caught.value.message, reborn.home.exists()) == (True, False)

    recovered = reborn.cli("keys", "recover", "--recovery-file", alice.recovery_file, "--invite", c.invite("alice"))
    assert (recovered["principal"], recovered["address"]) == (alice.principal, "alice@c.test")
    reborn.call("peer_add", domain="b.test", url=b.url)
    reborn.send(bob, "I am back")
    exchange(bob, reborn, bob)
    assert (bob.subjects(), bob.stands(waiting)[1]) == (["Hello", "I am back"], "ingested")
    assert (reborn.subjects(), reborn.call("verify")["ok"]) == (["Hello back", "While she was gone"], True)


def test_a_stale_copy_of_the_file_still_recovers_and_a_replaced_key_does_not(domains, pair, tmp_path):
    alice, bob = pair
    stale, new = shutil.copy(alice.recovery_file, tmp_path / "stale.json"), tmp_path / "new.json"
    alice.call("keys_recover", recovery_file=alice.recovery_file)
    alice.call("move", invite=domains[2].invite("mover"))
    next_second()
    again = alice.world.home()
    for domain in domains:
        again.call("peer_add", domain=domain.name, url=domain.url)
    recovered = again.call("keys_recover", recovery_file=stale, since="now", new_recovery_file=new)
    assert (recovered["address"], recovered["recovery_file_is_current"]) == ("mover@c.test", True)
    with refused("key_inactive"):
        alice.call("keys_recover", recovery_file=alice.recovery_file)
    with refused("input_invalid"):
        bob.call("keys_recover", recovery_file=new)
    assert again.call("keys_recover", recovery_file=new)["standing"] == "active"
    assert again.sync().get("alarms") is None


def test_an_old_home_that_was_down_for_the_recovery_is_told_when_it_returns(world):
    a, b, c = world.start(*(world.domain(name) for name in ("a.test", "b.test", "c.test")))
    stolen, stranger, reborn = a.person(), b.person(), world.home()
    a.relay.stop()
    recovered = reborn.call("keys_recover", recovery_file=stolen.recovery_file, invite=c.invite())
    assert [problem["code"] for problem in recovered["problems"]] == ["recovery_untold"]
    a.relay.start()
    reborn.call("peer_add", domain="b.test", url=b.url)
    assert reborn.sync()["problems"] == []
    stranger.send(stolen.address, "To the old address")
    assert (reborn.sync()["held"], stolen.sync()["error"]["code"]) == (1, "fenced")


async def test_a_domain_that_is_not_the_home_cannot_add_to_a_readers_history(domains):
    async with await domains[0].client() as alice, await domains[1].client() as bob:
        true = (await bob.resolve(alice.account.address)).history
        with domains[2].folder.directory() as db:
            histories.swap(db, None, rotated(alice.account.principal, ["signing"], clock.now()).history)
        with refused("attestation_not_home"):
            await bob.resolver.directories.lookup("c.test", true.principal)
        assert (await bob.resolver.directories.pinned(true.principal)).head == true.head


async def test_a_reader_who_was_shown_a_fork_does_not_send_there_what_is_for_the_true_address(domains):
    a, b, c = domains
    peers, owner = {domain.name: domain.url for domain in domains}, Account.create()
    async with Client(owner, peers=peers) as alice, Client(replace(owner, pins=MemoryPins()), peers=peers) as thief:
        await alice.join(a.invite())
        await thief.join(c.invite())  # with the first root, stolen before she joined
        carol = await asyncio.to_thread(b.person)
        await thief.send(carol.address, subject="Hello", body="")
    await carol.sync_in_thread()
    id_ = await asyncio.to_thread(carol.send, owner.address)
    assert (carol.problem(id_), carol.alarms()) == ("history_fork", {"history_fork"})


async def test_a_stolen_installation_key_that_rejects_mail_only_delays_it(domains, friends):
    alice, bob = friends
    [mailbox], id_ = mailboxes(files(bob.home / "installation")), await asyncio.to_thread(alice.send, bob, "Rejected")
    async with await domains[1].client() as thief:
        request = Collect(limit=1, wait=0, reclaim=False, skip=[])
        [leased] = (await thief.relays.collect("b.test", mailbox.prover, request)).envelopes
        await thief.relays.acknowledge("b.test", mailbox.prover, [Settlement(envelope=leased.envelope, reject="no")])
    await asyncio.to_thread(exchange, alice, bob, alice)
    assert alice.stands(id_)[1] == "ingested"


@pytest.mark.slow
def test_a_theft_that_is_reported_late_reaches_someone_whom_only_the_thief_wrote_to(world):
    a, b = world.two_domains()
    alice, bob = a.person(), b.person()
    bob.call("allow", who="a.test")
    alice.copy().send(bob, "Our new bank account")
    exchange(bob)
    for days, person, *command in (
        (31, bob, "sync"),
        (31, alice, "keys", "recover", "--recovery-file", alice.recovery_file, "--since", "40d"),
        (62, bob, "sync"),
    ):
        a.directory.stop(), b.directory.stop()
        world.start(a, b, clock=days * 86_400)
        person.cli(*command, clock=days * 86_400)
    assert bob.suspects() == ["Our new bank account"]
