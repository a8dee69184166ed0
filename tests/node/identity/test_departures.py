"""A member who has a recovery file of their own uses it. The name, and all that was said under it, stays the firm's."""

import time
from types import SimpleNamespace

import pytest

from node import Workspace, verify_chain
from tests.kit import refused
from tests.node.identity.conftest import FRESH
from tests.world import exchange, next_second, settle

slow = pytest.mark.slow


def member_of(owner, token):
    member = owner.world.home()
    member.home, member.workspace = owner.home, Workspace(owner.home, token=token)
    member.call = member.workspace.call
    return member


def negotiation(domains, folder):
    """Ben, a personal member, has shared a decision on which a supplier's order relies. Each has asked the other."""
    ann, supplier = domains[0].person(), domains[1].person()
    added = ann.call("member_add", name="ben", personal=True, invite=domains[0].invite(), recovery_file=folder / "ben")
    ben = member_of(ann, added["token"])
    ben.address = ben.call("whoami")["address"]
    decision = ben.new("decision", "Buy 500")
    asked = ben.send(supplier, "Can you?", expect="decision", share=[decision])
    asking = supplier.send(ben, "By when?", expect="decision")
    settle(supplier, ann)
    order = supplier.new("decision", "Order steel", relies_on=[decision])
    return SimpleNamespace(**locals(), file=folder / "ben")


def leave(deal, domain=None):
    """Ben recovers at home, and says that his keys were stolen long ago."""
    leaver = deal.ann.world.home()
    for each in deal.domains:
        leaver.call("peer_add", domain=each.name, url=each.url)
    invite = {"invite": domain.invite()} if domain else {}
    leaver.address = leaver.call("keys_recover", recovery_file=deal.file, since="2020-01-01", **invite)["address"]
    leaver.call("allow", who=deal.supplier.address)
    time.sleep(FRESH + 1)
    return leaver


def mingle(*people):
    for person in people * 4:
        person.sync()


def finish(deal, *others):
    """The firm answers in Ben's name and supersedes his decision, and the supplier answers too."""
    ann, ben, supplier = deal.ann, deal.ben, deal.supplier
    ben.call("answer", id=deal.asking, title="By May")
    ben.new("decision", "Buy 300", supersedes=[deal.decision])
    supplier.call("answer", id=deal.asked, title="We can")
    mingle(ann, supplier, *others)
    assert supplier.status(deal.asking)["expectation"] == "satisfied"
    assert ben.status(deal.asked)["expectation"] == "satisfied"
    assert supplier.standing(deal.order) == ("current", True)
    assert [each.call("verify")["problems"] for each in (ann, supplier)] == [[], []]


@pytest.mark.parametrize("where", [pytest.param("the firm", marks=slow), "a rival"])
def test_the_leaver_gets_and_says_nothing_and_the_firm_goes_on(domains, tmp_path, where):
    deal = negotiation(domains, tmp_path)
    ann, ben, supplier = deal.ann, deal.ben, deal.supplier
    leaver = leave(deal, domains[2] if where == "a rival" else None)
    later = supplier.send(ben, "After he left")
    claim = leaver.send(supplier, "Pay me")
    mingle(supplier, leaver)
    assert supplier.problem(later) == "name_withheld"
    assert (leaver.stands(claim)[1], leaver.problem(claim)) == ("refused", "name_withheld")

    finish(deal, leaver)
    assert "After he left" in ben.subjects()
    assert leaver.subjects() == leaver.subjects("held_list") == supplier.subjects("held_list") == []
    assert supplier.suspects() == []
    assert "Pay me" not in supplier.subjects()
    assert ann.alarms() == {"name_withheld"}
    assert [each["name"] for each in ann.call("member_list")["items"]][1:] == ["ben"]
    supplier.cli("export", "--chain", deal.order, tmp_path / "chain")
    assert verify_chain(tmp_path / "chain")["signatures"] >= 2


@slow
def test_strangers_reach_the_firm_by_the_name_and_the_person_by_the_new_address(domains, tmp_path):
    deal = negotiation(domains, tmp_path)
    ann, ben, client, friend = deal.ann, deal.ben, domains[1].person(), domains[1].person()
    leaver = leave(deal, domains[2])
    early = client.send(ben, "Early")
    assert client.problem(early) == "name_withheld"
    with refused("name_taken"):
        domains[0].invite(ben.address.partition("@")[0])
    ben.call("allow", who="b.test")
    friend.send(leaver, "Good luck")
    leaver.send(friend, "Thanks")
    mingle(ann, client, friend, leaver)
    ben.send(client, "Here we are")
    order = friend.send(ben, "An order")
    personal = deal.supplier.send(leaver, "Come and work for us")
    mingle(ann, client, friend, leaver, deal.supplier)
    assert (client.subjects(), friend.subjects(), leaver.subjects()) == (["Here we are"], ["Thanks"], ["Good luck"])
    assert ben.subjects()[-2:] == ["Early", "An order"]
    assert friend.stands(order)[1] == "ingested"
    assert deal.supplier.problem(personal) == "name_changed"


@slow
def test_he_is_cut_off_while_the_firms_directory_is_down(world, tmp_path):
    quick = {"directory": {"fresh_seconds": FRESH}}
    domains = world.start(*(world.domain(name, **quick) for name in ("a.test", "b.test", "c.test")))
    deal = negotiation(domains, tmp_path)
    domains[0].directory.stop()
    leaver = leave(deal, domains[2])
    leaver.send(deal.supplier, "Pay me")
    deal.supplier.send(deal.ben, "After he left")
    mingle(deal.supplier, leaver)
    domains[0].directory.start()
    mingle(deal.supplier, deal.ann)
    finish(deal, leaver)
    assert (leaver.subjects(), deal.supplier.suspects()) == ([], [])
    assert "After he left" in deal.ben.subjects()


@slow
def test_the_heir_outlasts_new_keys_and_a_restore_from_before_it_was_made(domains, tmp_path):
    deal = negotiation(domains, tmp_path)
    ann, supplier = deal.ann, deal.supplier
    ann.call("backup", file=tmp_path / "backup")
    leave(deal, domains[2])
    mingle(ann, supplier)
    deal.ben.call("keys_rotate")
    ann.call("keys_rotate")
    deal.ben.send(supplier, "With new keys")
    exchange(ann, supplier)
    assert "With new keys" in supplier.subjects()

    deal.ann = restored = ann.world.home()
    restored.call("restore", file=tmp_path / "backup", recovery_file=ann.recovery_file)
    time.sleep(FRESH + 1)
    mingle(restored)
    deal.ben = member_of(restored, restored.call("member_token", name="ben")["token"])
    finish(deal)


@slow
def test_the_successor_puts_back_what_a_thief_retracted_through_the_heir(domains, tmp_path):
    deal = negotiation(domains, tmp_path)
    ann, supplier = deal.ann, deal.supplier
    ann.call("member_remove", name="ben", to=ann.address)
    leave(deal, domains[2])
    exchange(ann, supplier, ann)
    since = next_second()
    ann.call("delete", id=deal.decision)
    exchange(ann, supplier)
    assert supplier.standing(deal.decision)[0] == "retracted"
    ann.call("keys_recover", recovery_file=ann.recovery_file, since=since)
    mingle(ann, supplier)
    ann.call("reinstate", id=deal.decision)
    exchange(ann, supplier)
    assert supplier.standing(deal.decision)[0] == "current"
