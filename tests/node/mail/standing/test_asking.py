"""A reader's belief comes to be what the author has signed, whatever was lost on the way."""

import json

import pytest

from federation.core.limits import DAY
from node import verify_chain
from node.mail.standing import asking, last_word
from tests.node.mail.test_team_mail import join
from tests.node.team import files_with
from tests.world import exchange, next_second, run, settle


@pytest.fixture
def eager(monkeypatch):
    """Readers ask as soon as they rely."""
    monkeypatch.setattr(asking, "ASK_EVERY", 1)


def history(person, id_):
    return [each["action"] for each in reversed(person.call("history", id=id_)["items"])]


def test_a_reader_asks_by_itself_and_keeps_the_date_of_the_answer(eager, deal, monkeypatch, tmp_path):
    buyer, seller = deal.buyer, deal.seller
    before, events = buyer.show(deal.price)["confirmed"], buyer.call("changes")["head"]
    monkeypatch.setattr(last_word, "SILENCE", 1)
    next_second(), next_second()
    exchange(buyer)
    assert [buyer.show(deal.price)["silent"], buyer.show(deal.order)["relies_on"][0]["silent"]] == [True, True]

    monkeypatch.undo()
    settle(seller, buyer)
    shown, [_, ground] = buyer.show(deal.price), buyer.call("why", id=deal.order)["items"]
    assert (shown["confirmed"] > before, shown["silent"], ground["confirmed"]) == (True, False, shown["confirmed"])
    assert (buyer.call("changes")["head"], buyer.show(deal.order)["confirmed"]) == (events, None)

    (file := tmp_path / "chain").write_text(buyer.call("export_chain", id=deal.order)["text"])
    assert [each["confirmed"] for each in verify_chain(file)["items"]] == [None, shown["confirmed"]]
    assert len(json.loads(file.read_text().splitlines()[2])["confirmations"]) == 1


def test_nobody_asks_about_what_nothing_relies_on(eager, trio):
    buyer, seller, _ = trio
    price = seller.new()
    seller.call("share", ids=[price], to=buyer.address)
    settle(buyer, seller)
    before = buyer.show(price)["confirmed"]
    next_second(), next_second()
    settle(buyer, seller, buyer)
    assert buyer.show(price)["confirmed"] == before
    assert [each["asked"] for each in buyer.call("confirm", id=price)["items"]] == [True]
    exchange(buyer, seller, buyer)
    assert buyer.show(price)["confirmed"] > before


def test_a_record_that_was_only_moved_is_not_revised_by_what_is_said_of_it_later(deal):
    deal.seller.call("archive", id=deal.price)
    deal.seller.call("keys_revoke", since=next_second())
    settle(deal.buyer, deal.seller)
    assert (deal.buyer.standing(deal.price), history(deal.buyer, deal.price)) == (
        ("current", False),
        ["received", "corrected"],
    )


def test_a_correction_that_was_turned_away_comes_once_its_sender_is_allowed_again(deal):
    buyer, seller = deal.buyer, deal.seller
    buyer.call("block", who=seller.address)
    for number in range(17):
        seller.call("edit", id=deal.price, body=f"{number}")
    settle(buyer, seller)
    buyer.call("reaffirm", id=deal.order, reason="Those were small.")
    seller.call("edit", id=deal.price, title="Ninety cents")
    settle(buyer, seller)
    assert not buyer.show(deal.order)["at_risk"]
    assert [each["asked"] for each in buyer.call("confirm", id=deal.order)["items"]] == [False]
    buyer.call("allow", who=seller.address)
    settle(buyer, seller)
    assert buyer.show(deal.order)["risks"] == [{"path": [deal.price], "cause": "revised"}]


def test_an_author_whose_restore_lost_a_share_still_corrects_it(trio, restored):
    buyer, seller, _ = trio
    price = seller.new("decision", "Twelve cents")
    restore = restored(seller)
    seller.call("share", ids=[price], to=buyer.address)
    settle(buyer, seller)
    order = buyer.new(relies_on=[price])
    (seller := restore()).call("delete", id=price)
    settle(buyer, seller)
    assert (buyer.standing(price)[0], buyer.standing(order)[1], seller.alarms()) == ("retracted", True, set())
    assert (seller.show(price)["to"], buyer.show(price)["lost_by_author"]) == ([buyer.address], False)


def test_a_revision_that_a_restore_lost_is_shown_as_out_of_date(deal, restored):
    restore = restored(deal.seller)
    deal.seller.call("edit", id=deal.price, title="Ten cents")
    deal.seller.call("share", ids=[deal.price], to=deal.buyer.address)
    settle(deal.buyer, deal.seller)
    later = deal.buyer.new(relies_on=[deal.price])
    settle(deal.buyer, restore())
    assert (deal.buyer.standing(deal.price)[0], deal.buyer.standing(later)[1]) == ("revised", True)


def test_both_sides_are_told_of_a_record_that_its_author_has_lost(trio, restored):
    buyer, seller, _ = trio
    restore = restored(seller)
    price = seller.new()
    seller.call("share", ids=[price], to=buyer.address)
    settle(buyer, seller)
    order = buyer.new(relies_on=[price])
    settle(buyer, seller := restore())
    assert [buyer.show(price)["lost_by_author"], buyer.show(order)["relies_on"][0]["lost_by_author"]] == [True, True]
    [alarm] = seller.call("alarms_list")["items"]
    assert (alarm["code"], price in alarm["message"], buyer.address in alarm["message"]) == ("record_lost", True, True)


def test_a_restored_reader_gets_a_correction_that_is_older_than_any_mail(deal, restored, monkeypatch):
    restore = restored(deal.buyer)
    deal.seller.call("delete", id=deal.price)
    settle(deal.buyer, deal.seller)
    next_second()
    monkeypatch.setattr("node.mail.outbound.outbox.MESSAGE_LIFETIME", DAY)
    deal.seller.rows("UPDATE deliveries SET touched = touched - ?", (2 * DAY,))
    settle(buyer := restore(), deal.seller)
    assert buyer.standing(deal.order) == ("current", True)


def test_a_correction_outlasts_an_error_that_ends_other_mail(deal, three):
    seller = deal.seller
    seller.call("peer_remove", domain=three[0].name)
    network = seller.home / "network.toml"
    network.write_text(network.read_text().replace('federation = "open"', 'federation = "listed"'))
    seller.call("delete", id=deal.price)
    lost = seller.send(deal.buyer)
    seller.sync()
    assert seller.stands(lost)[0] == "rejected"
    seller.call("peer_add", domain=three[0].name, url=three[0].url)
    settle(seller, deal.buyer)
    assert deal.buyer.standing(deal.order) == ("current", True)


@pytest.mark.slow
def test_one_whose_restore_lost_that_they_passed_a_record_on_still_corrects_it(deal, restored):
    restore = restored(deal.buyer)
    deal.buyer.call("share", ids=[deal.price], to=deal.other.address)
    settle(deal.buyer, deal.other)
    [price] = [each["id"] for each in deal.other.call("inbox")["items"]]
    order = deal.other.new(relies_on=[price])
    settle(buyer := restore(), deal.seller, deal.other)
    assert (deal.other.standing(price), deal.other.standing(order), buyer.alarms()) == (
        *[("current", False)] * 2,
        set(),
    )
    deal.seller.call("delete", id=deal.price)
    settle(buyer, deal.seller, deal.other)
    assert (deal.other.standing(price)[0], deal.other.standing(order)[1]) == ("retracted", True)


@pytest.mark.slow
def test_a_proof_does_not_bring_back_what_was_erased(trio, restored):
    buyer, seller, _ = trio
    price = seller.new("decision", "xqtwelve")
    restore = restored(seller)
    seller.call("share", ids=[price], to=buyer.address)
    settle(buyer, seller)
    (seller := restore()).call("erase", id=price, yes=True)
    settle(buyer, seller)
    assert (buyer.standing(price)[0], files_with(seller.home, "xqtwelve")) == ("retracted", [])


@pytest.mark.slow
def test_both_sides_are_told_of_an_open_request_that_its_author_has_lost(trio, restored):
    buyer, seller, _ = trio
    restore = restored(seller)
    asked, chat = seller.send(buyer, expect="action"), seller.send(buyer)
    settle(buyer, seller)
    settle(buyer, seller := restore())
    assert ([buyer.show(each)["lost_by_author"] for each in (asked, chat)], seller.alarms()) == (
        [True, False], {"record_lost"},
    )  # fmt: skip


def test_a_question_that_will_soon_be_due_goes_with_one_that_is(deal, monkeypatch):
    buyer, seller, soon = deal.buyer, deal.seller, deal.seller.new()
    seller.call("share", ids=[soon], to=buyer.address)
    settle(buyer, seller)
    monkeypatch.setattr(asking, "ASK_EVERY", DAY // 2)
    buyer.new(relies_on=[soon])
    monkeypatch.undo()
    seller.call("share", ids=[urgent := seller.new()], to=buyer.address)
    settle(buyer, seller)
    before = {each: buyer.show(each)["confirmed"] for each in (urgent, soon, deal.price)}
    next_second()
    buyer.call("confirm", id=urgent)
    settle(buyer, seller)
    assert [buyer.show(each)["confirmed"] > then for each, then in before.items()] == [True, True, False]


def test_an_erased_record_has_no_date_and_is_not_silent(deal):
    deal.buyer.call("erase", id=deal.price, yes=True)
    [ground] = deal.buyer.show(deal.order)["relies_on"]
    assert (ground["confirmed"], ground["silent"]) == (None, False)
    assert run("show", deal.order, "--home", deal.buyer.home).returncode == 0


@pytest.mark.slow
def test_a_correction_passes_between_members_who_have_both_been_removed(trio, three):
    buyer, seller, _ = trio
    clerk, agent = join(buyer, three[0], "clerk"), join(seller, three[1], "rep")
    clerk.call("allow", who=agent.address)
    agent.call("share", ids=[price := agent.new()], to=clerk.address)
    settle(buyer, seller)
    clerk.call("share", ids=[price], to=buyer.address)
    order = buyer.new(relies_on=[price])
    buyer.call("member_remove", name="clerk"), seller.call("member_remove", name="rep")
    seller.call("delete", id=price)
    settle(buyer, seller)
    assert buyer.show(order)["risks"] == [{"path": [price], "cause": "retracted"}]
