"""Copies and snapshots of a home: only one speaks, the others say why not, and no mail is lost or split."""

import shutil

import pytest

from federation import clock
from node import Workspace
from tests.kit import refused
from tests.node.api.clients import listen
from tests.node.identity.conftest import FRESH, acquaint
from tests.node.identity.test_theft import principal_in
from tests.node.web.people import Visitor
from tests.proxy import Proxy
from tests.world import exchange, run, settle, until

slow = pytest.mark.slow


def standing(person):
    return person.call("whoami")["standing"]


def put_back(snapshot, person, *names):
    """Put the snapshot's files in the place of the person's: those that match the names, or else all."""
    person.workspace.close()
    for name in names or ("workspace.db*", "custody/*", "installation/*"):
        for path in person.home.glob(name):
            path.unlink()
        for path in snapshot.home.glob(name):
            shutil.copy2(path, person.home / path.relative_to(snapshot.home))


def is_stopped(person, **how):
    code = person.cli("sync", status=1, **how)["error"]["code"]
    return (code, standing(person), person.alarms()) == ("home_behind", "behind", {"home_behind"})


def take_over(person, *contacts):
    result = person.cli("takeover")
    assert (result["standing"], person.alarms()) == ("active", set())
    settle(*contacts, person)
    return result


def test_a_copy_stops_before_it_collects_and_can_then_take_over(friends):
    alice, bob = friends
    twin = bob.twin()
    alice.send(bob, "First")
    exchange(bob, alice)
    waiting = alice.send(bob, "Second")
    assert is_stopped(twin)
    exchange(alice)
    assert (twin.subjects(), alice.stands(waiting)) == (["Hello"], ("queued", "unknown"))
    for operation, arguments in (("send", {"to": alice.address, "subject": "S"}), ("keys_rotate", {})):
        with refused("home_behind", "tidings takeover"):
            twin.call(operation, **arguments)
    assert b"tidings takeover" in run("whoami", "--home", twin.home).stdout
    failed = [step for step in twin.call("doctor", quick=True)["steps"] if not step["ok"]]
    assert [(step["step"], step["code"]) for step in failed] == [("standing", "home_behind")]
    exchange(bob, alice)

    result = take_over(twin, alice)
    assert [each["what"] for each in result["missing"]] == ["written", "sent", "rules", "new_contacts"]
    assert (twin.subjects(), alice.suspects()) == (["Hello", "First", "Second"], [])
    assert bob.sync()["error"]["code"] == "fenced"
    with refused("recovery_needed", "Another copy has taken over"):
        bob.call("takeover")


@pytest.mark.parametrize("files", [(), pytest.param(("workspace.db*",), marks=slow)], ids=["all", "workspace"])
def test_a_snapshot_that_is_put_back_raises_an_alarm_and_gets_its_mail_again(friends, files):
    alice, bob = friends
    snapshot, lost = bob.twin(), alice.send(bob, "Confirmed")
    exchange(bob, alice)
    assert alice.stands(lost)[1] == "ingested"
    put_back(snapshot, bob, *files)
    assert is_stopped(bob)
    take_over(bob, alice)
    assert (bob.subjects(), bob.call("verify")["ok"]) == (["Hello", "Confirmed"], True)


def test_a_copy_that_only_sends_is_stopped_and_its_mail_leaves_after_a_takeover(friends):
    alice, bob = friends
    twin = bob.twin()
    bob.send(alice, "From the first")
    assert twin.call("send", to=alice.address, subject="From the second")["error"]["code"] == "home_behind"
    exchange(alice)
    assert alice.subjects() == ["Hello back", "From the first"]
    take_over(twin, alice)
    assert alice.subjects() == ["Hello back", "From the first", "From the second"]


def test_a_home_that_is_moved_or_has_an_old_spool_just_goes_on(friends):
    alice, bob = friends
    snapshot = bob.twin()
    alice.send(bob, "Before")
    exchange(bob, alice)
    put_back(snapshot, bob, "installation/*")
    moved = bob.world.home()
    bob.home.rename(moved.home)
    alice.send(bob, "After")
    exchange(moved, alice)
    assert (moved.subjects(), standing(moved), moved.alarms()) == (["Hello", "Before", "After"], "active", set())


@slow
def test_the_pages_of_a_copy_say_why_it_has_stopped(pair):
    twin = pair[0].twin()
    exchange(pair[0])
    visitor = Visitor(listen(twin.world, twin.home), twin.call("member_token")["token"])
    until(lambda: "This home is behind.</b>" in visitor.get("/"))
    assert "<code>tidings takeover</code>" in visitor.get("/")


@slow
def test_new_keys_do_not_hide_that_a_snapshot_is_behind(friends):
    alice, bob = friends
    one, other = bob.twin(), bob.twin()
    alice.send(bob, "Confirmed")
    exchange(bob, alice)
    with refused("home_behind"):
        one.call("keys_rotate")
    bob.call("keys_rotate", only=["signing"])
    exchange(bob)
    put_back(other, bob, "workspace.db*")
    assert is_stopped(bob)
    assert other.sync()["error"]["code"] == "fenced"
    take_over(other, alice)
    assert other.subjects() == ["Hello", "Confirmed"]


@slow
@pytest.mark.parametrize("reset", ["keys_revoke", "keys_recover"])
def test_a_reset_that_does_not_reach_back_to_the_gap_leaves_an_alarm(world, monkeypatch, reset):
    bob = world.start(world.domain("a.test"))[0].person()
    monkeypatch.setattr(clock, "_moved", -100)
    exchange(bob)
    snapshot = bob.twin()
    monkeypatch.setattr(clock, "_moved", 0)
    exchange(bob)
    monkeypatch.setattr(clock, "_moved", 30)
    snapshot.call(reset, since="now", **({"recovery_file": bob.recovery_file} if reset == "keys_recover" else {}))
    assert (standing(snapshot), snapshot.alarms()) == ("active", {"home_behind"})
    snapshot.call("takeover")
    assert snapshot.alarms() == set()


@slow
def test_members_stop_together_and_are_taken_over_together(domains, friends, tmp_path):
    alice, bob = friends
    addresses = [bob.address]
    for name, domain in (("cy", domains[1]), ("di", domains[2])):
        added = bob.call("member_add", name=name, invite=domain.invite(), recovery_file=tmp_path / name)
        with Workspace(bob.home, token=added["token"]) as member:
            member.call("allow", who="a.test")
            addresses.append(member.call("whoami")["address"])
    exchange(bob)
    twin, sent = bob.twin(), [alice.send(address, f"For {address}") for address in addresses]
    exchange(bob, alice)
    with Workspace(twin.home, token=added["token"]) as di:
        assert di.call("send", to=alice.address, subject="S")["error"]["code"] == "home_behind"
        assert standing(twin) == "behind"
        result = take_over(twin, alice)
        with refused("token_ended"):
            di.call("whoami")
    assert (result["members"][1:], "tokens" in [each["what"] for each in result["missing"]]) == (["cy", "di"], True)
    tokens = [None, *(twin.call("member_token", name=name)["token"] for name in ("cy", "di"))]
    for token, id_, address in zip(tokens, sent, addresses, strict=True):
        with Workspace(twin.home, token=token) as member:
            assert member.call("show", id=id_)["subject"] == f"For {address}"


@slow
def test_of_two_running_copies_the_later_stops_the_earlier_at_once(friends):
    alice, bob = friends
    bob.node.start()
    exchange(bob)
    twin = bob.twin()
    twin.node.start()
    until(lambda: "behind" in (standing(bob), standing(twin)), 20)
    sent = [alice.send(bob, f"Message {number}") for number in range(6)]
    until(lambda: alice.sync() and all(alice.stands(id_)[1] == "ingested" for id_ in sent), 20)
    found = sorted((standing(each), len(each.subjects())) for each in (bob, twin))
    assert found == [("active", 7), ("behind", 1)]

    stopped, speaking = (bob, twin) if standing(bob) == "behind" else (twin, bob)
    stopped.call("takeover")
    until(lambda: alice.sync() and len(stopped.subjects()) == 7 and standing(speaking) == "fenced")
    bob.node.stop(), twin.node.stop()


@slow
@pytest.mark.parametrize("doing", ["receiving", "sending"])
def test_a_snapshot_of_a_running_node_is_behind_once_the_node_has_gone_on(friends, doing):
    alice, bob = friends
    bob.node.start()
    exchange(bob)
    snapshot = bob.twin()
    if doing == "receiving":
        id_ = alice.send(bob)
        until(lambda: alice.sync() and alice.stands(id_)[1] == "ingested")
        bob.node.kill()
    else:
        id_ = bob.send(alice)
        until(lambda: bob.stands(id_)[0] == "queued")
        bob.node.stop()
    assert is_stopped(snapshot)


@slow
def test_a_copy_neither_empties_nor_stops_an_installation_in_another_folder(friends):
    alice, bob = friends
    spare = bob.world.home()
    bob.call("installation_add", folder=spare.home)
    twin = bob.twin()
    exchange(bob)
    spare.installation.start()
    for subject in ("First", "Second"):
        id_ = alice.send(bob, subject)
        until(lambda id_=id_: alice.sync() and alice.stands(id_)[0] == "acknowledged")
        assert is_stopped(twin)
        assert bob.sync()["ingested"] == 1
    spare.installation.stop()
    assert "installation" in [each["what"] for each in take_over(twin, alice)["missing"]]
    assert twin.subjects() == ["Hello", "First", "Second"]


@slow
def test_the_installation_of_a_copy_collects_nothing_though_no_node_runs(friends):
    alice, bob = friends
    twin = bob.twin()
    exchange(bob)
    id_ = alice.send(bob)
    twin.installation.start()
    until(lambda: "Another copy" in twin.installation.log.read_text())
    exchange(alice)
    assert (alice.stands(id_)[0], bob.sync()["ingested"]) == ("queued", 1)
    twin.installation.stop()


@pytest.fixture
def watched(world):
    """Alice, Bob, and a proxy before Bob's relay."""
    with Proxy() as proxy:
        b = world.domain("b.test", apart=True, relay_url=proxy.url, relay_port=proxy.target)
        a, b = world.start(world.domain("a.test"), b)
        yield *acquaint(a.person(), b.person()), proxy


@slow
def test_lost_answers_and_outages_are_no_alarm_and_hold_up_only_answers(watched):
    alice, bob, proxy = watched
    for fault in ("lose the answer", "down", "lose the answer"):
        id_ = alice.send(bob, fault)
        proxy.fault = lambda path, fault=fault: fault if path.endswith("submit") else None
        bob.send(alice, fault)
        assert "Answers wait" in bob.sync()["problems"][0]["message"]
        exchange(alice)
        assert (alice.subjects()[-1], bob.subjects()[-1], alice.stands(id_)[1]) == (fault, fault, "unknown")
        proxy.fault = lambda path: None
        exchange(bob, alice)
        assert (alice.stands(id_)[1], standing(bob), bob.alarms()) == ("ingested", "active", set())


@slow
def test_two_copies_with_the_same_unanswered_beacon_do_not_both_go_on(watched):
    _, bob, proxy = watched
    proxy.fault = lambda path: "lose the answer" if path.endswith("submit") else None
    bob.sync()
    proxy.fault, twin = (lambda path: None), bob.twin()
    exchange(twin)
    assert is_stopped(bob)


@slow
def test_a_relay_that_is_restored_or_emptied_stops_no_lone_home_and_still_stops_a_copy(world):
    a, b = world.two_domains(apart=True, directory={"fresh_seconds": FRESH})
    alice, bob = acquaint(a.person(), b.person())
    b.cli("backup", world.folder / "backup", env=(secret := {"TIDINGS_PASSPHRASE": "words enough"}))
    twin = bob.twin()
    for how in ("restored", "emptied"):
        exchange(bob, bob)
        b.directory.stop(), b.relay.stop()
        if how == "restored":
            b.cli("restore", world.folder / "backup", "--replace", "--only", "relay", env=secret)
        else:
            for path in b.folder.relay_database.parent.glob("relay.db*"):
                path.unlink()
        world.start(b)
        alice.send(bob, how)
        exchange(bob, alice)
        assert (bob.subjects()[-1], standing(bob)) == (how, "active")
    assert is_stopped(twin)


@slow
def test_a_change_of_keys_that_the_relay_cannot_vouch_for_says_so(watched):
    _, bob, proxy = watched
    assert bob.call("keys_rotate")["problems"] == []
    proxy.fault = lambda path: "down"
    assert [each["code"] for each in bob.call("keys_rotate")["problems"]] == ["turn_unchecked"]


@slow
@pytest.mark.parametrize("fault", ["down", "lose the answer"])
def test_an_interrupted_takeover_is_finished_by_running_it_again(world, fault):
    with Proxy() as proxy:
        a, b = world.start(world.domain("a.test"), world.domain("b.test", url=proxy.url, port=proxy.target))
        alice, bob = acquaint(a.person(), b.person())
        twin = bob.twin()
        alice.send(bob, "Confirmed")
        exchange(bob, alice)
        proxy.fault = lambda path: fault if path.endswith("append") else None
        assert "The change is saved" in twin.cli("takeover", status=1)["error"]["message"]
        proxy.fault = lambda path: None
        take_over(twin, alice)
        history = principal_in(twin).history
        assert [link.entry.action for link in history.links].count("restore") == 1
        assert twin.subjects() == ["Hello", "Confirmed"]


@slow
def test_a_snapshot_from_before_a_move_takes_over_at_the_new_address(domains, friends):
    alice, bob = friends
    snapshot, address = bob.twin(), bob.call("move", invite=domains[2].invite())["address"]
    exchange(alice)
    alice.send(address, "After the move")
    exchange(bob, alice)
    assert snapshot.sync()["error"]["code"] == "fenced"
    assert take_over(snapshot, alice)["address"] == address
    assert snapshot.subjects() == ["Hello", "After the move"]


@slow
def test_a_wrong_clock_is_no_alarm(friends):
    alice, bob = friends
    for seconds in (3600, -3600, -40 * 86_400):
        run("send", alice.address, "--subject", "S", "--body", "B", "--home", bob.home, clock=seconds)
        run("sync", "--home", bob.home, clock=seconds)
        exchange(bob)
        assert standing(bob) == "active"
