"""Someone has a copy of a recovery file, and recovers while the owner's domain is down."""

import asyncio
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest

from federation import Account, Client, TidingsError, clock
from federation.core.entries import Domicile
from federation.core.history import reread_history
from federation.core.invite import Invite
from federation.core.keys import PrivateKey
from federation.core.principal import CUSTODY, Principal
from node.custody.recovery_files import RecoveryFile
from tests.kit import refused
from tests.node.api.clients import listen
from tests.node.identity.conftest import FRESH, acquaint
from tests.node.web.people import Visitor
from tests.world import exchange, next_second, run, settle, until

slow = pytest.mark.slow


class Story:
    """Alice is at a.test and Bob at b.test. `stolen` is a copy of Bob's first recovery file."""

    def __init__(self, world, domains):
        self.world, (self.a, self.b, self.c) = world, domains
        self.alice, self.bob = self.reader(), self.b.person()
        self.bob.call("allow", who="a.test")
        self.stolen = shutil.copy(self.bob.recovery_file, Path(f"{self.bob.recovery_file}.stolen"))
        self.new_file = f"{self.bob.recovery_file}.new"

    def reader(self):
        person = self.a.person()
        for domain in self.world.domains:
            person.call("allow", who=domain.name)
        return person

    def replace_file(self, **how):
        fields = {"recovery_file": self.bob.recovery_file, "new_recovery_file": self.new_file, "since": "now"}
        self.bob.address = (result := self.bob.call("keys_recover", **fields, **how))["address"]
        return result

    def thief(self, domain=None, **how):
        thief, invite = self.world.home(), {"invite": domain.invite()} if domain else {}
        for each in self.world.domains:
            thief.call("peer_add", domain=each.name, url=each.url)
        thief.address = thief.call("keys_recover", recovery_file=self.stolen, since="now", **invite, **how)["address"]
        thief.call("allow", who="a.test")
        return thief


@pytest.fixture
def story(shared_world, domains):
    yield Story(shared_world, domains)
    for domain in domains:
        if domain.directory.process.poll() is not None:
            domain.directory.start()


def lapse():
    time.sleep(FRESH + 1)


@pytest.mark.parametrize("known", [pytest.param(True, marks=slow), False], ids=["a contact", "a stranger"])
def test_a_reader_that_followed_the_thief_returns_to_the_owner(story, known):
    alice, bob = acquaint(story.alice, story.bob) if known else (story.alice, story.bob)
    next_second()
    story.a.directory.stop()  # so that Alice hears nothing of the replacement
    story.replace_file()
    story.a.directory.start()
    story.b.directory.stop()
    thief = story.thief(story.c)
    assert thief.call("whoami")["provisional"]
    assert b"provisional" in run("whoami", "--home", thief.home).stdout
    assert any("provisional" in step["message"] for step in thief.call("doctor", quick=True)["steps"])
    thief.send(alice, "false")
    alice.sync()
    taken = alice.send(thief, "for Bob")
    thief.sync(), alice.sync()
    assert (alice.subjects()[-1], alice.suspects(), alice.stands(taken)[1]) == ("false", [], "ingested")

    story.b.directory.start()
    next_second()
    bob.send(alice, "true")
    for person in (alice, bob) * 2:
        person.sync()
    assert alice.subjects()[-2:] == ["false", "true"]
    assert ("false" in alice.suspects(), "true" in alice.suspects()) == (True, False)
    assert "recovery_void" in alice.alarms()
    assert "for Bob" in bob.subjects()
    assert thief.sync()["error"]["code"] == "fenced"
    assert (thief.call("whoami")["provisional"], "recovery_void" in thief.alarms()) == (False, True)
    assert (bob.call("whoami")["standing"], bob.alarms()) == ("active", set())


@slow
def test_what_was_stated_under_a_displaced_recovery_does_not_outrank_the_owner(story):
    alice, bob = acquaint(story.alice, story.bob)
    price = bob.new(title="Price", body="10 EUR")
    bob.call("share", ids=[price], to=[alice.address])
    settle(alice, bob)
    thief = bob.copy()
    story.a.directory.stop()
    story.replace_file()
    story.a.directory.start()
    story.b.directory.stop()
    for invite in ({"invite": story.c.invite()}, {}):  # twice, so as to have more recoveries than the owner
        thief.call("keys_recover", recovery_file=story.stolen, since="now", **invite)
    thief.call("edit", id=price, body="99 EUR")
    thief.call("share", ids=[price], to=[alice.address])
    until(lambda: thief.sync() and alice.sync() and alice.show(price)["body"] == "99 EUR")
    story.b.directory.start()
    bob.call("edit", id=price, body="11 EUR")
    bob.call("share", ids=[price], to=[alice.address])
    until(lambda: bob.sync() and alice.sync() and alice.show(price)["body"] == "11 EUR", 20)
    assert (alice.show(price)["freshness"], alice.call("verify")["problems"]) == ("current", [])


@slow
def test_a_reader_that_has_seen_the_replacement_needs_no_directory(story):
    alice, _ = acquaint(story.alice, story.bob)
    story.replace_file()
    exchange(alice)
    story.b.directory.stop()
    story.thief(story.c).send(alice, "false")
    alice.sync()
    assert "false" not in alice.subjects()


@slow
def test_a_provisional_recovery_becomes_final_when_the_old_home_returns(story):
    alice, bob = acquaint(story.alice, story.bob)
    story.b.directory.stop()
    assert story.replace_file(invite=story.c.invite())["provisional"]
    bob.send(alice, "from the new home")
    alice.sync()
    assert alice.subjects()[-1] == "from the new home"
    node = listen(story.world, bob.home)
    (visitor := Visitor(node)).http.get(bob.call("web")["url"])
    assert "Your recovery is provisional" in visitor.get("/")
    story.b.directory.start()
    exchange(bob)
    assert not bob.call("whoami")["provisional"]
    assert "provisional" not in visitor.get("/")
    with refused("key_inactive"):
        story.thief()
    story.b.directory.stop()

    async def as_a_stranger_sees_it():
        async with await story.a.client() as stranger:
            return (await stranger.resolve(bob.address)).history.awaited

    assert asyncio.run(as_a_stranger_sees_it()) == [], "the new home passes the old one's word on"


@slow
def test_the_old_file_at_the_returned_home_does_not_move_those_who_saw_it_replaced(story):
    alice, bob = acquaint(story.alice, story.bob)
    story.b.directory.stop()
    story.replace_file(invite=story.c.invite())
    alice.sync()
    next_second()
    story.b.directory.start()
    story.thief().send(alice, "false")
    lapse()
    bob.send(alice, "true")
    alice.sync()
    assert alice.subjects()[-1:] == ["true"]
    assert "false" not in alice.subjects()
    assert bob.call("whoami")["standing"] == "active"
    assert "recovery_void" in alice.alarms() & bob.alarms()


@slow
def test_with_no_arbiter_each_reader_keeps_the_first_that_it_saw_until_one_speaks(story):
    alice, bob = acquaint(story.alice, story.bob)
    carol = story.reader()
    story.b.directory.stop()
    story.replace_file(invite=story.c.invite())
    alice.sync()
    [d] = story.world.start(story.world.domain("d.test"))
    for person in (alice, carol):
        person.call("peer_add", domain="d.test", url=d.url)
        person.call("allow", who="d.test")
    thief = story.thief(d)
    with refused("history_fork", "no arbiter"):
        asyncio.run(_look_up_both(story, bob.address, thief.address))
    for reader in (alice, carol):
        thief.send(reader, "false")
        reader.sync()
    assert ("false" in alice.subjects(), alice.alarms()) == (False, {"history_fork"})
    bob.send(carol, "true")
    carol.sync()
    assert (carol.subjects(), carol.alarms()) == (["false"], {"history_fork"}), "the relay does not choose for her"
    story.b.directory.start()
    bob.sync()
    until(lambda: carol.sync() and "true" in carol.subjects())
    assert carol.suspects() == ["false"]


async def _look_up_both(story, *addresses):
    async with await story.a.client() as reader:
        for address in addresses:
            await reader.resolve(address)


@slow
def test_an_owner_who_used_an_old_file_is_stopped_and_goes_on_with_the_new_one(story):
    alice, _ = acquaint(story.alice, story.bob)
    story.replace_file()
    story.b.directory.stop()
    again = story.thief(story.c)
    story.b.directory.start()
    assert again.sync()["error"]["code"] == "fenced"
    result = again.call("keys_recover", recovery_file=story.new_file, invite=story.c.invite(), since="now")
    assert (result["standing"], result["provisional"]) == ("active", False)
    assert not any("this home has stopped" in each["message"] for each in result["alarms"])
    again.send(alice, "it is me")
    alice.sync()
    assert alice.subjects()[-1] == "it is me"


@slow
@pytest.mark.parametrize("replaces", [False, True], ids=["the thief keeps the file", "the thief replaces it"])
def test_a_home_that_is_restored_from_a_backup_takes_the_replacement_back(story, tmp_path, replaces):
    alice, bob = acquaint(story.alice, story.bob)
    passphrase = {"env": {"TIDINGS_PASSPHRASE": "a long passphrase"}}
    story.b.cli("backup", tmp_path / "b.backup", **passphrase)
    story.replace_file()
    exchange(bob, alice)
    story.b.directory.stop()
    story.b.cli("restore", tmp_path / "b.backup", "--replace", **passphrase)
    story.b.directory.start()
    next_second()
    thief = story.thief(**({"new_recovery_file": tmp_path / "thief.recovery"} if replaces else {}))
    exchange(thief)
    bob.sync()
    lapse()
    bob.send(alice, "true")
    alice.sync()
    assert alice.subjects()[-1] == "true"
    assert thief.sync()["error"]["code"] in ("fenced", "key_inactive")
    alice.send(bob, "welcome back")
    exchange(bob)
    assert bob.subjects()[-1] == "welcome back"


async def forged(story, position, domain):
    """A library client that branches from that entry of the stolen file, and asks nobody first."""
    file, invite = RecoveryFile.load(story.stolen), Invite.parse(domain.invite())
    base, installation = (
        Principal(reread_history(file.history[: position + 1]), ()),
        PrivateKey.generate("installation"),
    )
    how = {"action": "recover", "since": 0, "replace": CUSTODY, "installations": [installation.public]}
    home = Domicile(domain=domain.name, authority=invite.authority)
    proposal = base.propose(clock.now(), **how, home=home, relay=domain.name, signer=file.key.key())
    account = replace(Account.create(), principal=base.after(proposal, clock.now()), installation=installation)
    thief = Client(account, peers={each.name: each.url for each in story.world.domains})
    await thief.resolver.directories.register(invite, account.principal.history, account.principal.claim(invite.name))
    return thief, f"{invite.name}@{domain.name}"


@slow
@pytest.mark.parametrize("position", [0, 1], ids=["before any home", "before the move"])
async def test_a_thief_who_branches_from_an_older_entry_loses_at_a_library_client_and_at_their_own_home(
    story, position
):
    bob = story.bob
    bob.address = (await asyncio.to_thread(bob.call, "move", invite=story.a.invite()))["address"]
    await asyncio.to_thread(story.replace_file)
    story.b.directory.stop()
    thief, address = await forged(story, position, story.c)
    async with thief, await story.a.client() as reader, await story.a.client() as late:
        followed = await reader.resolve(address)
        assert (followed.home, followed.history.awaited) == ("c.test", ["b.test"] * position)
        await asyncio.to_thread(bob.send, reader.account.address, "true")
        [mail] = await reader.open((await reader.collect())[0])
        assert (mail.sender.home, mail.content.subject) == ("a.test", "true")
        assert [each.entry for each in mail.sender.history.displaced] == [followed.history.head]
        assert (await late.resolve(address)).home == "a.test", "the thief's home has been told"
        with pytest.raises(TidingsError, match="The relay of"):
            await thief.send(reader.account.address, subject="false", body="")


@slow
def test_a_send_that_waits_for_the_previous_home_names_that_home(story):
    alice, bob = acquaint(story.alice, story.bob)
    story.replace_file()
    bob.send(alice), exchange(bob, alice)
    story.b.directory.stop()
    thief = story.thief(story.c)
    lapse()
    sent = thief.send(alice)
    exchange(thief, alice)
    status = thief.status(sent)
    assert status["waiting_for"] == "a directory that the relay of a.test must ask"
    assert "living at b.test, and not at c.test" in status["problem"]["message"]
    assert (alice.alarms(), bob.alarms()) == (set(), set())
