"""What a user is told of losses, disputes and other people's statements, by operations and by the command line."""

import html
import re

import pytest

from tests.kit import refused
from tests.node.api.clients import listen
from tests.node.web.people import Visitor
from tests.world import next_second, run, settle

pytestmark = pytest.mark.slow


def printed(person, *arguments):
    done = run(*arguments, "--home", person.home)
    return " ".join((done.stdout if isinstance(done.stdout, str) else done.stdout.decode()).split())


def standing_alarms(person):
    return [each for each in person.call("alarms_list")["items"] if not each["cleared"]]


def recover(person):
    person.call("keys_recover", recovery_file=person.recovery_file, since=next_second())


def test_both_sides_are_told_of_an_answer_to_a_request_that_a_restore_lost(trio, restored):
    buyer, seller, _ = trio
    restore = restored(buyer)
    asked = buyer.send(seller, "Bolts by Friday?", expect="ack")
    settle(buyer, seller)
    seller.call("ack", id=asked)
    settle(buyer, seller)
    settle(buyer := restore(), seller)
    [alarm] = standing_alarms(buyer)
    assert alarm["message"].startswith(f"{seller.address} has answered a request")
    assert (alarm["code"], "'Bolts by Friday?'" in alarm["message"]) == ("record_lost", True)
    [waiting] = [to for item in seller.call("outbox")["items"] for to in item["recipients"]]
    assert (waiting["admission"], "has lost it" in waiting["waiting_for"]) == ("held", True)
    assert seller.show(asked)["lost_by_author"]


@pytest.mark.parametrize("is_contact", [True, False])
def test_an_answer_without_proof_is_told_of_even_if_the_restore_lost_its_sender_too(
    trio, restored, monkeypatch, is_contact
):
    buyer, seller, _ = trio
    if is_contact:
        buyer.send(seller)
        settle(buyer, seller)
    restore = restored(buyer)
    asked = [buyer.send(seller, expect="ack") for _ in range(5)]
    settle(buyer, seller)
    for each in asked:
        seller.call("ack", id=each)
    settle(buyer, seller)
    monkeypatch.setattr("node.mail.standing.asking.note_held_answers", lambda *_: None)
    monkeypatch.setattr("node.mail.inbound.receiver._can_prove", lambda _: False)
    settle(buyer := restore(), seller)
    told = [each["message"] for each in reversed(standing_alarms(buyer))]
    said = f"{seller.address} says that they have answered a request that this home does not have"
    assert [each.partition(". A restore")[0] for each in told] == [f"{said}, {each}" for each in asked[:4]]


def test_a_loss_is_named_once_and_marked_in_the_readers_lists(trio, restored):
    buyer, seller, _ = trio
    restore = restored(seller)
    seller.call("share", ids=[price := seller.new("decision", "Twelve cents")], to=buyer.address)
    settle(buyer, seller)
    order = buyer.new(relies_on=[price])
    settle(buyer, seller := restore())
    [alarm] = standing_alarms(seller)
    assert "a restore has lost here, such as 'Twelve cents'" in alarm["message"]
    for operation, given in (("inbox", {}), ("list", {}), ("search", {"text": "cents"})):
        found = {each["id"]: each["lost_by_author"] for each in buyer.call(operation, **given)["items"]}
        assert (found[price], found.get(order, False)) == (True, False)
    assert "LOST BY ITS AUTHOR" in printed(buyer, "inbox")

    seller.call("alarms_clear", id=alarm["id"])
    recover(seller)
    settle(buyer, seller)
    assert standing_alarms(seller) == []


def test_a_share_that_a_reader_has_proved_is_shown_as_delivered(trio, restored):
    buyer, seller, _ = trio
    price = seller.new()
    restore = restored(seller)
    seller.call("share", ids=[price], to=buyer.address)
    settle(buyer, seller)
    settle(buyer, seller := restore())
    assert seller.stands(price)[:2] == ("acknowledged", "ingested")


def test_a_dependent_and_the_history_follow_a_dispute_to_its_end(deal):
    buyer, seller, price, order = deal.buyer, deal.seller, deal.price, deal.order

    def doubts():
        return [(shown := buyer.show(order))["risks_disputed"], shown["risks_put_back"]]

    since = next_second()
    seller.call("delete", id=price)
    settle(buyer, seller)
    assert doubts() == [[], []]
    seller.call("keys_recover", recovery_file=seller.recovery_file, since=since)
    settle(buyer, seller)
    assert (doubts(), "That is disputed" in printed(buyer, "show", order)) == ([[price], []], True)
    seller.call("reinstate", id=price)
    settle(buyer, seller)
    assert (doubts(), "has since been put back" in printed(buyer, "show", order)) == ([[], [price]], True)

    history = buyer.call("history", id=price)["items"]
    assert {each["said"] for each in history} == {"sent", "retracted", "suspect", "reinstated"}
    assert {(each["said_by"], each["actor"]) for each in history} == {(seller.address, buyer.call("whoami")["name"])}
    assert {each["said_by"] for each in seller.call("history", id=price)["items"]} == {None}
    assert f"{seller.address} retracted it" in printed(buyer, "history", price)


def test_the_history_says_who_revised_superseded_answered_and_closed(deal):
    buyer, seller = deal.buyer, deal.seller
    asked = buyer.send(seller, expect="action")
    seller.call("edit", id=deal.price, title="Ten cents")
    settle(buyer, seller)
    seller.new("decision", supersedes=[deal.price])
    seller.call("decline", id=asked, reason="No.")
    settle(buyer, seller)

    def said(person, id_):
        return [(each["said_by"], each["said"]) for each in person.call("history", id=id_)["items"] if each["said"]]

    assert said(buyer, deal.price) == [(seller.address, each) for each in ("superseded", "revised", "sent")]
    assert said(buyer, asked) == [(seller.address, "declined")]
    buyer.call("close", id=asked)
    settle(buyer, seller)
    assert said(seller, asked) == [(buyer.address, "closed"), (buyer.address, "sent")]


def test_what_a_sender_lacks_is_shown_with_what_relies_on_it(deal, monkeypatch):
    buyer = deal.buyer
    monkeypatch.setattr("node.mail.peers.missing_from", lambda _: ["inquiry"])
    [asked] = buyer.call("confirm", id=deal.order)["items"]
    assert (asked["asked"], asked["blocked"], asked["lacks"]) == (False, False, ["inquiry"])
    assert [each["lacks"] for each in buyer.call("why", id=deal.order)["items"]] == [[], ["inquiry"]]
    assert buyer.show(deal.order)["relies_on"][0]["lacks"] == ["inquiry"]
    monkeypatch.undo()
    buyer.call("block", who=deal.seller.address)
    [asked] = buyer.call("confirm", id=deal.order)["items"]
    assert (asked["asked"], asked["blocked"], asked["lacks"]) == (False, True, [])
    assert "no: its sender is blocked" in printed(buyer, "confirm", deal.order)


def test_an_author_compares_their_own_revisions_with_a_readers_chain(deal):
    shared = deal.seller.show(deal.price)["version"]
    deal.seller.call("edit", id=deal.price, title="Ten cents")
    found = deal.seller.call("ref_compare", text=deal.buyer.call("export_chain", id=deal.order)["text"])["items"]
    assert [(each["id"], each["compared"], each["same"]) for each in found] == [(deal.price, shared, True)]


@pytest.mark.parametrize("expect", ["decision", "reply"])
def test_a_verdict_on_a_superseded_answer_shows_what_has_replaced_it(trio, expect):
    buyer, seller, _ = trio
    asked = buyer.send(seller, expect=expect)
    settle(buyer, seller)
    old = (seller.call("send", reply_to=asked) if expect == "reply" else seller.call("answer", id=asked, title="10"))[
        "id"
    ]
    settle(buyer, seller)
    seen = buyer.status(asked)["evidence_version"]
    assert seen in printed(buyer, "status", asked)
    if expect == "reply":
        seller.call("send", supersedes=old, subject="99 EUR")
    else:
        seller.call("answer", id=asked, title="99 EUR")
    settle(buyer, seller)
    with refused("version_conflict", "99 EUR"):
        buyer.call("verdict", id=old, verdict="verified", if_version=seen)
    with refused("input_invalid", "is superseded"):
        buyer.call("verdict", id=old, verdict="verified")
    assert buyer.status(asked)["verdict"] == "unverified"


def test_sync_counts_corrections_and_confirmations_and_why_calls_no_retraction_confirmed(deal):
    buyer, seller = deal.buyer, deal.seller

    def counts(person):
        result = person.sync()
        return [result[each] for each in ("sent", "ingested", "updates_sent", "updates_ingested", "confirmed")]

    buyer.call("confirm", id=deal.order)
    buyer.sync(), seller.sync()
    assert counts(buyer) == [0, 0, 0, 0, 1]
    assert "was last confirmed" in printed(buyer, "why", deal.order)
    seller.call("delete", id=deal.price)
    assert (counts(seller), counts(buyer), counts(buyer)) == ([0, 0, 1, 0, 0], [0, 0, 0, 1, 0], [0] * 5)
    why = printed(buyer, "why", deal.order)
    assert ("was last confirmed" in why, "is retracted. Its sender's last word" in why) == (False, True)


def test_a_snapshot_that_takes_over_hears_of_the_answer_that_it_lost(world):
    a, b = world.two_domains()
    buyer, seller = a.person(), b.person()
    seller.call("allow", who=a.name)
    buyer.sync()
    snapshot = buyer.twin()
    asked = buyer.send(seller, "Bolts by Friday?", expect="ack")
    settle(buyer, seller)
    seller.call("ack", id=asked)
    settle(buyer, seller)
    snapshot.call("takeover")
    settle(snapshot, seller)
    [alarm] = standing_alarms(snapshot)
    assert alarm["message"].startswith(f"{seller.address} has answered a request")


def test_the_history_names_whose_answer_is_in_doubt(trio):
    buyer, seller, _ = trio
    asked, since = buyer.send(seller, expect="ack"), next_second()
    settle(buyer, seller)
    seller.call("ack", id=asked)
    settle(buyer, seller)
    seller.call("keys_revoke", since=since)
    settle(buyer, seller)
    assert (seller.address, "doubted") in [
        (each["said_by"], each["said"]) for each in buyer.call("history", id=asked)["items"]
    ]


def test_the_pages_tell_of_a_dispute_and_a_loss(world, tmp_path):
    a, b = world.two_domains()
    buyer, before, seller = a.person(), b.person(), world.home()
    buyer.call("allow", who=b.name)
    price = before.new()
    before.call("backup", file=tmp_path / "backup")
    before.call("share", ids=[price, terms := before.new()], to=buyer.address)
    settle(buyer, before)
    order = buyer.new(relies_on=[price, terms])
    seller.call("restore", file=tmp_path / "backup")
    settle(buyer, seller)
    since = next_second()
    seller.call("delete", id=price)
    settle(buyer, seller)
    seller.call("keys_recover", recovery_file=before.recovery_file, since=since)
    settle(buyer, seller)

    visitor = Visitor(listen(world, buyer.home), buyer.call("member_token")["token"])

    def words(path):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", visitor.get(path))).split())

    assert "which was retracted. That is disputed" in words(f"/r/{order}")
    assert "whose sender no longer has it" in words(f"/r/{order}")
    assert "Retracted since Its sender's last word" in words(f"/r/{order}/chain")
    assert f"{before.address} retracted it" in words(f"/r/{price}/history")
    assert "Lost by its author" in words("/")
