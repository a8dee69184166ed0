"""What a peer who has only the library can try, with versions, questions and reinstatements."""

import os

import pytest

from federation import cid, clock
from federation.core import cose
from federation.core.commitments import Wording
from federation.core.ids import digest
from federation.core.keys import PrivateKey
from federation.core.parts import Claim, Standing, cause
from federation.core.units import Confirmation, Correction, Disclaimer, Evidence, Inquiry, Message, Party, Question
from node import verify_chain
from tests.kit import refused
from tests.node.identity.test_theft import principal_in
from tests.node.mail.outsider import V1, V2, Outsider, raw
from tests.node.team import files_with
from tests.world import next_second, run, run_json, settle


async def revoke(eve, since):
    account = eve.client.account
    account.installation, me = PrivateKey.generate("installation"), account.principal
    keys = {"replace": ("root", "signing", "encryption"), "installations": [account.installation.public]}
    reset = me.propose(clock.now(), action="revoke", since=since, **keys)
    await eve.client.resolver.directories.append(me.home, me.id, [reset.entry])
    account.principal = me.after(reset, clock.now())
    return account.principal.history.current.position


async def take_questions(eve):
    me = eve.client.account.principal
    update = me.propose(clock.now(), capabilities=["inquiry"])
    await eve.client.resolver.directories.append(me.home, me.id, [update.entry])
    eve.client.account.principal = me.after(update, clock.now())


async def answers_to(eve, *questions, proof=None):
    inquiry = eve.unit(Inquiry, questions=list(questions), proof=proof)
    await eve.client.submit(eve.client.seal([inquiry], eve.identity), eve.identity)
    await eve.person.sync_in_thread()
    return await eve.hear()


def test_a_version_is_bound_only_for_those_who_hold_its_words(deal):
    ref = deal.seller.show(deal.price)["ref"]
    assert [each.call("ref_check", ref=ref)["bound"] for each in (deal.seller, deal.buyer, deal.other)] == [
        True, True, False,
    ]  # fmt: skip
    deal.seller.call("edit", id=deal.price, title="Ten cents")
    deal.buyer.call("share", ids=[deal.price], to=deal.other.address)
    settle(deal.buyer, deal.seller, deal.other)
    later = deal.buyer.call("ref_check", ref=deal.seller.show(deal.price)["ref"])
    [passed_on] = deal.other.call("inbox")["items"]
    assert (later["freshness"], later["bound"]) == ("current", False)
    assert deal.other.call("ref_check", ref=deal.other.show(passed_on["id"])["ref"])["bound"]


def test_the_same_words_never_have_the_same_version(ann):
    first, second = (ann.show(ann.new(title="Yes"))["version"] for _ in range(2))
    assert first != second


async def test_other_words_under_a_committed_version_are_refused(eve):
    salt, words = os.urandom(16), {"type": "Document", "record_kind": "note", "body": "", "facets": {}, "sources": []}
    version = Wording(title="Twelve", lifecycle=None, **words).version(salt)
    true, false = (eve.record(version, version_salt=salt, title=title) for title in ("Twelve", "Ninety"))
    assert await eve.say(true, false) == [("ingested", None), ("refused", "version_mismatch")]


async def test_two_texts_under_one_version_give_proof_once_their_holders_compare(trio, eve, tmp_path):
    alice, bob, _ = trio
    to_alice = Outsider(eve.client, alice, await eve.client.resolve(alice.address))
    await eve.say(his := eve.record(title="Twelve"))
    await to_alice.say(to_alice.record(record_salt=his.record_salt, title="Ninety"))
    price = cid(his.id)
    order, chain = bob.new(relies_on=[price]), tmp_path / "chain"
    assert not bob.call("ref_check", ref=alice.show(price)["ref"])["bound"]

    for holder, same in ((bob, True), (alice, False)):
        chain.write_text(holder.call("export_chain", id=price)["text"], newline="\r\n")
        assert [(each["id"], each["same"]) for each in bob.cli("ref", "compare", chain)["items"]] == [(price, same)]
        assert bob.show(order)["risks"] == ([] if same else [{"path": [price], "cause": "two_texts"}])
    await eve.say(eve.correction(his.id))
    [alarm] = bob.call("alarms_list")["items"]
    bob.call("alarms_save", id=alarm["id"], file=(proof := tmp_path / "proof"))
    finding = run_json("alarms", "check", proof)
    assert (finding["principal"], bob.show(price)["at_risk"]) == (cid(his.author), True)

    proof.write_bytes(proof.read_bytes().replace(b"Ninety", b"Eighty"))
    assert run_json("alarms", "check", proof, status=1)["error"]["code"] == "misconduct_unproven"
    bob.call("erase", id=price, yes=True)
    assert b"Ninety" not in (bob.home / "workspace.db").read_bytes()


async def test_a_reference_to_her_other_message_under_the_same_id_is_never_current(trio, eve):
    alice, bob, _ = trio
    to_alice, same = Outsider(eve.client, alice, await eve.client.resolve(alice.address)), {"salt": os.urandom(16)}
    his, hers = (
        each.unit(Message, subject=subject, body="", expect="none", **same)
        for each, subject in ((eve, "Twelve"), (to_alice, "Ninety"))
    )
    await to_alice.say(hers)
    await eve.say(his, eve.correction(his.id, version=digest(hers.encode()), basis=digest(his.encode())))
    assert bob.call("ref_check", ref=alice.show(cid(his.id))["ref"])["freshness"] == "unknown"


async def test_a_question_tells_her_nothing_of_what_she_was_not_sent(trio, eve):
    alice, bob, _ = trio
    hers, private, others = bob.new(), bob.new(), bob.new()
    bob.call("share", ids=[others], to=alice.address)
    bob.call("share", ids=[hers], to=eve.client.account.address)
    await bob.sync_in_thread()
    [shared] = await eve.hear()
    ids = [raw(private), raw(others), V1]
    questions = [Question(record=id_, statement=digest(shared.encode())) for id_ in (raw(hers), *ids)]
    confirmation, disclaimer = await answers_to(eve, *questions)
    assert (type(confirmation), confirmation.record, type(disclaimer), disclaimer.records) == (
        Confirmation, raw(hers), Disclaimer, ids,
    )  # fmt: skip


async def test_a_proof_that_she_signs_with_a_stolen_key_makes_her_no_recipient(eve):
    bob, me = eve.person, eve.client.account.principal.id
    secret, stolen = bob.new(), principal_in(bob)
    about = {"author": stolen.id, "audience": [Party(principal=me)], "salt": os.urandom(16), "time": clock.now()}
    forged = Correction(**about, order=[0, 0, 0], record=raw(secret), standing=Standing(version=V1, basis=V1))
    proof = cose.sign("unit", forged.encode(), stolen.key("signing"))
    [answer] = await answers_to(eve, Question(record=raw(secret), statement=V1), proof=proof)
    assert (type(answer), bob.show(secret)["to"], bob.alarms()) == (Disclaimer, [], {"record_lost"})


async def test_she_cannot_confirm_for_the_future_or_for_a_statement_that_no_longer_stands(eve):
    bob, price = eve.person, eve.record(time=1000)
    await eve.say(price)
    bob.new(relies_on=[cid(price.id)])
    await eve.say(eve.unit(Confirmation, record=price.id, statement=V1))
    assert (bob.show(cid(price.id))["confirmed"], bob.show(cid(price.id))["silent"]) == ("1970-01-01T00:16:40Z", True)
    await eve.say(eve.unit(Confirmation, record=price.id, statement=digest(price.encode()), time=2**35))
    assert bob.show(cid(price.id))["confirmed"][:4] == bob.call("history", id=cid(price.id))["items"][0]["at"][:4]


async def test_a_reinstatement_takes_back_only_what_a_thief_may_have_said(eve):
    bob, (early, stolen, late, unproven) = eve.person, (records := [eve.record() for _ in range(4)])
    await eve.say(*records, eve.correction(early.id, state="retracted"))
    since = next_second()
    await eve.say(*(eve.correction(each.id, state="retracted") for each in (stolen, unproven)))
    position = await revoke(eve, since)

    def said(record, counter, **standing):
        standing = Standing(version=V1, basis=V1, **standing)
        return eve.unit(Correction, record=record.id, standing=standing, order=[0, position, counter])

    await eve.say(
        *(said(each, 2**50, reinstated=position) for each in (early, stolen, late)),
        said(late, 1, state="retracted"),
        said(unproven, 1, reinstated=position - 1),
    )
    assert [bob.standing(cid(each.id))[0] for each in records] == ["retracted", "current", "retracted", "retracted"]


@pytest.mark.parametrize("seen_by", ["the reader", "the sender alone"])
async def test_a_cause_that_she_names_further_down_is_not_spent(eve, seen_by):
    bob, price, other, foretold = eve.person, eve.record(), eve.record(V2), cause(V1, "retracted", b"")
    await eve.say(price, other)
    order = bob.new(relies_on=[cid(price.id)])
    payment = bob.new(relies_on=[order, cid(other.id)])
    budget = bob.new(relies_on=[payment])
    await eve.say(eve.correction(other.id, causes=[foretold], version=V2, basis=V2))
    for each in (payment, budget):
        bob.call("reaffirm", id=each, reason="She says that it holds.")
    await eve.say(
        eve.correction(price.id, **{"state": "retracted"} if seen_by == "the reader" else {"causes": [foretold]})
    )
    assert [bob.show(each)["at_risk"] for each in (order, payment, budget)] == [True] * 3


async def test_she_cannot_change_the_words_under_a_verdict_by_calling_the_edit_minor(eve):
    bob = eve.person
    asked = bob.send(eve.client.account.address, expect="decision")
    await bob.sync_in_thread()
    ten = eve.record(title="10 EUR", links=[Claim(relation="derived_from", target=raw(asked))])
    await eve.say(ten, eve.unit(Evidence, request=raw(asked), state="satisfied", reference=eve.reference(ten.id)))
    seen = bob.status(asked)["evidence_version"]
    bob.call("verdict", id=asked, verdict="verified", if_version=seen)
    await eve.say(eve.record(record_salt=ten.record_salt, title="99 EUR", standing=Standing(version=V2, basis=V1)))
    assert (bob.status(asked)["verdict"], bob.status(asked)["evidence_version"]) == ("unverified", cid(V2))
    with refused("version_conflict"):
        bob.call("verdict", id=asked, verdict="verified", if_version=seen)


async def test_she_cannot_crowd_out_a_retraction_with_causes_of_her_own(eve):
    bob, price = eve.person, eve.record()
    await eve.say(price)
    budget = bob.new(relies_on=[bob.new(relies_on=[bob.new(relies_on=[cid(price.id)])])])
    await eve.say(*(eve.correction(price.id, causes=[os.urandom(32) for _ in range(64)]) for _ in range(2)))
    bob.call("reaffirm", id=budget, reason="Those are nothing.")
    await eve.say(eve.correction(price.id, state="retracted"))
    assert [each["cause"] for each in bob.show(budget)["risks"]] == ["retracted"]


async def test_she_cannot_change_the_words_under_a_verdict_by_keeping_her_old_evidence(eve):
    bob = eve.person
    asked = bob.send(eve.client.account.address, expect="decision")
    await bob.sync_in_thread()
    ten = eve.record(title="10 EUR", links=[Claim(relation="derived_from", target=raw(asked))])
    await eve.say(ten, eve.unit(Evidence, request=raw(asked), state="satisfied", reference=eve.reference(ten.id)))
    seen = bob.status(asked)["evidence_version"]
    await eve.say(eve.record(V2, record_salt=ten.record_salt, title="99 EUR"))
    with refused("version_conflict"):
        bob.call("verdict", id=asked, verdict="verified", if_version=seen)
    assert bob.status(asked)["evidence_version"] == cid(V2)


async def test_her_word_alone_opens_no_dispute(eve):
    bob, hers = eve.person, eve.person.new()
    bob.call("share", ids=[hers], to=eve.client.account.address)
    await bob.sync_in_thread()
    [shared] = await eve.hear()
    lie = Question(record=raw(hers), statement=digest(shared.encode()), state="retracted")
    await answers_to(eve, lie)
    [alarm] = bob.call("alarms_list")["items"]
    assert (bob.call("disputes")["items"], "They may be wrong" in alarm["message"]) == ([], True)
    bob.call("alarms_clear", id=alarm["id"])
    await answers_to(eve, lie)
    assert bob.alarms() == set()


@pytest.mark.parametrize("order, questions", [(1, 0), (2**51, 1)])
async def test_only_a_word_that_stands_is_questioned_or_it_would_be_said_again_for_ever(eve, order, questions):
    await take_questions(eve)
    await eve.say(price := eve.record())
    position = await revoke(eve, next_second())

    def said(counter, **standing):
        standing = Standing(version=V1, basis=V1, **standing)
        return eve.unit(Correction, record=price.id, standing=standing, order=[0, position, counter])

    await eve.say(said(2**50, state="retracted"))
    await eve.say()
    await eve.client.submit(eve.client.seal([said(order, reinstated=position)], eve.identity), eve.identity)
    await eve.person.sync_in_thread(), await eve.person.sync_in_thread()
    assert sum(isinstance(each, Inquiry) for each in await eve.hear()) == questions


async def test_once_blocked_she_can_still_warn_but_only_of_something_new(eve):
    bob, price, revised = eve.person, eve.record(), {"version": V2, "basis": V2}
    await eve.say(price, *(eve.correction(price.id) for _ in range(16)))
    order = bob.new(relies_on=[cid(price.id)])
    bob.call("block", who=eve.client.account.address)
    said = [{}, revised, revised, {"causes": [V1]}, revised | {"causes": [V1]}, revised | {"causes": [V2]}]
    answers = await eve.say(*(eve.correction(price.id, **each) for each in said))
    assert [admission == "ingested" for admission, _ in answers] == [False, True, False, False, True, False]
    assert {each["cause"] for each in bob.show(order)["risks"]} == {"revised", "reported"}


async def test_a_question_that_waits_loses_its_proof_when_the_record_is_erased(eve):
    await take_questions(eve)
    bob, price = eve.person, eve.record(title="xqtwelve")
    await eve.say(price)
    bob.call("confirm", id=bob.new(relies_on=[cid(price.id)]))
    await eve.say(eve.unit(Disclaimer, records=[price.id]))
    bob.call("confirm", id=cid(price.id))
    assert bob.rows("SELECT count(*) FROM deliveries WHERE kind = 'inquiry'") == [(1,)]
    bob.call("erase", id=cid(price.id), yes=True)
    assert files_with(bob.home, "xqtwelve") == []


async def test_a_record_that_she_dates_at_zero_is_shown_and_exported(eve, tmp_path):
    await eve.say(price := eve.record(time=0))
    order = eve.person.new(relies_on=[cid(price.id)])
    (file := tmp_path / "chain").write_text(eve.person.call("export_chain", id=order)["text"])
    assert verify_chain(file)["items"][1]["confirmed"] is None
    assert run("show", order, "--home", eve.person.home).returncode == 0


async def test_she_cannot_change_the_words_under_a_verdict_by_naming_the_next_version_as_evidence(eve):
    bob = eve.person
    asked = bob.send(eve.client.account.address, expect="decision")
    await bob.sync_in_thread()
    ten = eve.record(title="10 EUR", links=[Claim(relation="derived_from", target=raw(asked))])
    await eve.say(ten, eve.unit(Evidence, request=raw(asked), state="satisfied", reference=eve.reference(ten.id, V2)))
    bob.call("verdict", id=asked, verdict="verified", if_version=bob.status(asked)["evidence_version"])
    assert bob.status(asked)["verdict"] == "verified"
    await eve.say(eve.record(V2, record_salt=ten.record_salt, title="99 EUR"))
    assert bob.status(asked)["verdict"] == "unverified"


async def test_she_cannot_clear_in_advance_a_fault_in_what_she_was_given(eve):
    bob = eve.person
    bob.call("share", ids=[spec := bob.new()], to=eve.client.account.address)
    await bob.sync_in_thread()
    [shared] = await eve.hear()
    foretold = cause(shared.standing.version, "retracted", b"")
    relied_on = eve.reference(raw(spec), shared.standing.version).model_copy(update={"authority": shared.author})
    await eve.say(offer := eve.record(relies_on=[relied_on]), eve.correction(offer.id, cleared=[foretold]))
    bob.call("delete", id=spec)
    assert bob.show(cid(offer.id))["risks"] == [{"path": [spec], "cause": "retracted"}]
    await eve.say(eve.correction(offer.id, cleared=[foretold]))
    assert not bob.show(cid(offer.id))["at_risk"]


async def test_a_verdict_lapses_when_she_revises_the_work_and_sends_no_new_evidence(eve):
    bob = eve.person
    asked = bob.send(eve.client.account.address, expect="decision")
    await bob.sync_in_thread()
    ten = eve.record(title="10 EUR", links=[Claim(relation="derived_from", target=raw(asked))])
    await eve.say(ten, eve.unit(Evidence, request=raw(asked), state="satisfied", reference=eve.reference(ten.id)))
    bob.call("verdict", id=asked, verdict="verified")
    await eve.say(eve.correction(ten.id, version=V2, basis=V2))
    assert bob.status(asked)["verdict"] == "unverified"


async def test_the_same_question_many_times_gets_one_confirmation(eve):
    eve.person.call("share", ids=[eve.person.new()], to=eve.client.account.address)
    await eve.person.sync_in_thread()
    [shared] = await eve.hear()
    question = Question(record=shared.id, statement=digest(shared.encode()))
    inquiries = [eve.unit(Inquiry, questions=[question]) for _ in range(20)]
    await eve.client.submit(eve.client.seal(inquiries, eve.identity), eve.identity)
    await eve.person.sync_in_thread()
    assert [type(each) for each in await eve.hear()] == [Confirmation]
