"""Units made by hand, sent through real relays by someone who has only the library."""

import asyncio
import os
from itertools import permutations

import pytest

from federation import Disposition, cid, clock
from federation.core.ids import digest
from federation.core.keys import PrivateKey
from federation.core.parts import Attachment, Claim, Enclosure, cause
from federation.core.units import Chunk, Closure, Correction, Evidence, Message, Outcome, Revision
from tests.kit import refused
from tests.node.mail.outsider import V1, V2, Outsider, raw
from tests.world import settle


async def test_a_retraction_is_final_in_every_order(eve):
    for order in permutations(range(3)):
        first = eve.record()
        units = [
            first,
            eve.correction(first.id, state="retracted"),
            eve.record(V2, record_salt=first.record_salt, body="Back"),
        ]
        assert await eve.say(*(units[number] for number in order)) == [("ingested", None)] * 3
        assert (eve.person.standing(cid(first.id))[0], eve.person.show(cid(first.id))["body"]) == ("retracted", "Back")


async def test_a_co_recipient_cannot_correct_supersede_answer_for_or_occupy_anothers_record(trio, eve):
    alice, bob, carol = trio
    spec = alice.new(body="Hers")
    asked = alice.send([bob.address, eve.client.account.address], expect="decision", share=[spec])
    his = bob.send(carol, expect="decision")
    settle(*trio)
    [theirs] = [each for each in await eve.hear() if isinstance(each, Revision)]
    before = [bob.show(spec), bob.show(asked), bob.call("status", id=asked), bob.call("status", id=his)]
    links = [Claim(relation=name, target=raw(spec)) for name in ("supersedes", "relates_to")]
    copy = eve.record(
        record_salt=theirs.record_salt, links=links, relies_on=[eve.reference(raw(spec), theirs.standing.version)]
    )
    await eve.say(
        copy,
        eve.correction(raw(spec), state="retracted", causes=[V1]),
        eve.unit(Closure, request=raw(asked), needed=False, verdict="not_met"),
        eve.unit(Evidence, request=raw(his), state="satisfied", reference=eve.reference(V1)),
        eve.unit(Message, subject="S", body="", expect="none", supersedes=raw(asked)),
    )
    after = [bob.show(spec), bob.show(asked), bob.call("status", id=asked), bob.call("status", id=his)]
    assert [each | {"as_of": 0, "head": 0} for each in after] == [each | {"as_of": 0, "head": 0} for each in before]
    assert (cid(copy.id) != spec, bob.show(cid(copy.id))["links"], bob.call("inbox")["held"]) == (True, [], 0)


async def test_she_learns_nothing_of_what_the_receiver_holds(trio, eve):
    alice, bob, _ = trio
    alice.call("share", ids=[held := alice.new()], to=bob.address)
    message, own = alice.send(bob, expect="ack"), bob.new()
    settle(*trio)
    answers = []
    for id_ in (os.urandom(32), *map(raw, (held, message, own))):
        request = eve.unit(
            Message,
            subject="S",
            body="",
            expect="decision",
            shares=[Enclosure(salt=id_[:16], version=V1)],
            reply_to=id_,
        )
        probes = [
            request,
            eve.correction(id_),
            eve.unit(Evidence, request=id_, state="declined"),
            eve.unit(Closure, request=id_, needed=False, verdict="unverified"),
            eve.unit(Chunk, message=id_, attachment=V1, index=0, data=b"x"),
            eve.record(relies_on=[eve.reference(id_)], links=[Claim(relation="supersedes", target=id_)]),
            eve.record(enclosed_in=id_),
        ]
        answers.append(await eve.say(*probes))
    assert answers == [answers[0]] * 4
    alice.call("delete", id=held)
    bob.call("delete", id=own)
    settle(*trio)
    assert (await eve.hear(), bob.call("list", at_risk=True)["items"]) == ([], [])


async def test_what_would_mislead_is_refused_or_made_harmless(eve):
    first, folder = eve.record(), eve.record(type="Collection", record_kind="folder", title="Suppliers")
    other_words = eve.record(record_salt=first.record_salt, body="Other words under one version")
    as_message = eve.unit(Message, subject="S", body="", expect="none", salt=first.record_salt)
    ahead = eve.unit(Correction, record=first.id, standing=first.standing, order=[0, 99, 0])
    assert await eve.say(first, folder, other_words, as_message, ahead) == [
        ("ingested", None), ("ingested", None), ("refused", "unit_conflict"), ("refused", "unit_conflict"),
        ("refused", "object_invalid"),
    ]  # fmt: skip
    with refused("not_found"):
        eve.person.new(folder="Suppliers")
    await eve.say(eve.record(type="Resolution", record_kind="rule"))
    assert eve.person.call("bootstrap")["instructions"]["items"] == []


async def test_what_a_revision_claims_to_be_enclosed_in_tells_her_nothing(trio, eve):
    first, others = eve.record(), await asyncio.to_thread(trio[0].send, eve.person)
    await eve.say(first)
    private, foreign = (raw(eve.person.show(id_)["version"]) for id_ in (eve.person.new(), others))
    names = [os.urandom(32), digest(first.encode()), private, foreign]
    later = [eve.record(os.urandom(32), record_salt=first.record_salt, enclosed_in=name) for name in names]
    assert await eve.say(*later) == [("ingested", None)] * 4
    assert (
        await eve.say(*(eve.record(enclosed_in=name) for name in (names[0], private, foreign))) == [("held", None)] * 3
    )


async def test_attachments_that_differ_only_in_size_are_two(eve):
    same = {"name": "a", "digest": digest(b"x"), "salt": b"s" * 16, "chunks": [digest(b"x")]}
    files = [Attachment(size=size, **same) for size in (1, 2)]
    message = eve.unit(Message, subject="S", body="", expect="none", attachments=files)
    await eve.say(
        message, eve.unit(Chunk, message=message.id, attachment=files[0].id(message.author), index=0, data=b"x")
    )
    assert [each["complete"] for each in eve.person.show(cid(message.id))["attachments"]] == [True, False]


async def test_invented_causes_are_bounded_and_a_blocked_sender_can_still_retract(eve):
    await eve.say(first := eve.record())
    plan = eve.person.new(relies_on=[cid(first.id)])
    eve.person.call("block", who=eve.client.account.address)
    noise = [eve.correction(first.id, causes=[os.urandom(32) for _ in range(64)]) for _ in range(20)]
    assert [each[0] for each in await eve.say(*noise)] == ["ingested"] * 15 + ["refused"] * 5
    assert eve.person.rows("SELECT count(*) FROM risks WHERE via > 0") == [(128,)]
    assert await eve.say(eve.correction(first.id, state="retracted")) == [("ingested", None)]
    assert eve.person.show(plan)["risks"][0]["cause"] == "retracted"


@pytest.mark.parametrize("state", ["retracted", "superseded"])
async def test_work_that_she_corrects_without_new_evidence_stops_meeting_the_request(eve, state):
    bob = eve.person
    request = bob.send(eve.client.account.address, expect="decision")
    await bob.sync_in_thread()
    work = eve.record(record_kind="decision")
    await eve.say(work, eve.unit(Evidence, request=raw(request), state="satisfied", reference=eve.reference(work.id)))
    assert (bob.status(request)["expectation"], bob.call("inbox")["awaited"]) == ("satisfied", 0)
    await eve.say(eve.correction(work.id, state=state))
    assert (bob.status(request)["expectation"], bob.call("inbox")["awaited"]) == ("open", 1)


async def test_a_corrected_reply_is_the_evidence_though_it_names_only_what_it_replaces(eve):
    bob = eve.person
    request = bob.send(eve.client.account.address, expect="reply")
    await bob.sync_in_thread()
    first = eve.unit(Message, subject="S", body="10 EUR", expect="none", reply_to=raw(request))
    second = eve.unit(Message, subject="S", body="50 EUR", expect="none", supersedes=first.id)
    third = eve.unit(Message, subject="S", body="99 EUR", expect="none", supersedes=second.id)
    await eve.say(first, second, third)
    assert (bob.status(request)["evidence"], bob.call("inbox")["awaited"]) == (cid(third.id), 0)
    await eve.say(eve.correction(third.id, state="retracted"))
    assert (bob.status(request)["expectation"], bob.call("inbox")["awaited"]) == ("open", 1)


async def test_a_correction_that_is_refused_for_a_fault_is_sent_again(eve):
    bob = eve.person
    bob.call("share", ids=[price := bob.new()], to=eve.client.account.address)
    await bob.sync_in_thread()
    bob.call("delete", id=price)
    for admission, code in (("refused", "object_invalid"), ("refused", "object_invalid"), ("ingested", None)):
        await bob.sync_in_thread()
        [correction] = {digest(each.encode()) for each in await eve.hear() if isinstance(each, Correction)}
        answer = eve.unit(Disposition, outcomes=[Outcome(unit=correction, admission=admission, code=code)], resend=[])
        await eve.client.submit(eve.client.seal([answer], eve.identity), eve.identity)
        await bob.sync_in_thread()
    await bob.sync_in_thread()
    assert [each for each in await eve.hear() if isinstance(each, Correction)] == []


@pytest.mark.parametrize("named_on", ["the record itself", "another record"])
async def test_a_cause_that_she_names_in_advance_is_not_spent(eve, named_on):
    bob, price, other = eve.person, eve.record(), eve.record(V2)
    await eve.say(price, other)
    order = bob.new(relies_on=[cid(price.id), cid(other.id)])
    payment, foretold = bob.new(relies_on=[order]), cause(V1, "retracted", b"")
    id_, version = (price.id, V1) if named_on == "the record itself" else (other.id, V2)
    as_it_is = {"version": version, "basis": version}
    await eve.say(
        eve.correction(id_, causes=[foretold], **as_it_is), eve.correction(id_, cleared=[foretold], **as_it_is)
    )
    for each in (order, payment):
        bob.call("reaffirm", id=each, reason="She says that it holds.")
    await eve.say(eve.correction(price.id, state="retracted"))
    assert bob.show(payment)["risks"] == [{"path": [order, cid(price.id)], "cause": "retracted"}]
    for each in (order, payment):
        bob.call("reaffirm", id=each, reason="It holds without.")
    await eve.say(eve.correction(price.id, state="retracted"))
    assert bob.call("list", at_risk=True)["items"] == []


async def test_a_cause_is_not_spent_by_another_record_to_which_she_gave_the_same_version(eve):
    bob, price, decoy = eve.person, eve.record(), eve.record()
    await eve.say(price, decoy)
    order = bob.new(relies_on=[cid(price.id), cid(decoy.id)])
    payment = bob.new(relies_on=[order])
    for record in (decoy, price):
        await eve.say(eve.correction(record.id, state="retracted"))
        assert bob.show(payment)["risks"] == [{"path": [order, cid(record.id)], "cause": "retracted"}]
        for each in (order, payment):
            bob.call("reaffirm", id=each, reason="It holds without.")


async def test_a_cause_that_she_named_in_advance_marks_what_was_reaffirmed_when_it_comes_by_another_way(eve):
    bob, decoy, price, named = eve.person, eve.record(), eve.record(), [cause(V2, "retracted", b"")]
    await eve.say(decoy, price)
    order = bob.new(relies_on=[cid(decoy.id), cid(price.id)])
    payment = bob.new(relies_on=[order])
    for record in (decoy, price):
        await eve.say(eve.correction(record.id, causes=named))
        assert bob.show(payment)["at_risk"]
        bob.call("reaffirm", id=payment, reason="That part of the order does not concern it.")
    await eve.say(eve.correction(price.id, causes=named))
    assert [bob.show(each)["at_risk"] for each in (order, payment)] == [True, False]


@pytest.mark.slow
async def test_her_report_of_a_cause_that_was_known_to_have_reached_her_record_is_no_news(eve):
    bob = eve.person
    price = bob.new()
    bob.call("share", ids=[price], to=eve.client.account.address)
    await bob.sync_in_thread()
    [version] = [each.standing.version for each in await eve.hear() if isinstance(each, Revision)]
    await eve.say(quote := eve.record(relies_on=[eve.reference(raw(price), version)]))
    plan = bob.new(relies_on=[cid(quote.id)])
    bob.call("delete", id=price)
    assert bob.show(plan)["at_risk"]
    bob.call("reaffirm", id=plan, reason="It holds without.")
    await eve.say(eve.correction(quote.id, causes=[cause(version, "retracted", b"")]))
    assert [bob.show(each)["at_risk"] for each in (cid(quote.id), plan)] == [True, False]


async def test_work_that_she_supersedes_only_by_a_link_stops_meeting_the_request(eve):
    bob = eve.person
    request = bob.send(eve.client.account.address, expect="decision")
    await bob.sync_in_thread()
    work = eve.record(record_kind="decision")
    await eve.say(work, eve.unit(Evidence, request=raw(request), state="satisfied", reference=eve.reference(work.id)))
    bob.call("verdict", id=request, verdict="verified")
    await eve.say(eve.record(V2, record_kind="decision", links=[Claim(relation="supersedes", target=work.id)]))
    assert bob.standing(cid(work.id))[0] == "superseded"
    assert (bob.status(request)["expectation"], bob.call("inbox")["awaited"]) == ("open", 1)


@pytest.mark.parametrize("named_on", ["the record itself", "another record"])
async def test_a_thief_cannot_spend_the_cause_of_the_suspicion_in_advance(eve, named_on):
    bob, account, price, other = eve.person, eve.client.account, eve.record(), eve.record(V2)
    stolen = clock.now()
    await eve.say(price, other)
    order = bob.new(relies_on=[cid(price.id), cid(other.id)])
    payment = bob.new(relies_on=[order])
    id_, version = (price.id, V1) if named_on == "the record itself" else (other.id, V2)
    await eve.say(eve.correction(id_, causes=[cause(V1, "suspect", b"")], version=version, basis=version))
    for each in (order, payment):
        bob.call("reaffirm", id=each, reason="It holds.")
    me, keys = account.principal, ("root", "signing", "encryption")
    account.installation = PrivateKey.generate("installation")
    reset = me.propose(
        clock.now(), action="revoke", since=stolen, replace=keys, installations=[account.installation.public]
    )
    await eve.client.resolver.directories.append(me.home, me.id, [reset.entry])
    await bob.sync_in_thread()
    assert {"path": [order, cid(price.id)], "cause": "suspect"} in bob.show(payment)["risks"]


async def test_a_sender_who_heard_of_a_fault_first_can_still_reaffirm(trio, eve):
    _, bob, carol = trio
    to_carol = Outsider(eve.client, carol, await eve.client.resolve(carol.address))
    await eve.say(price := eve.record())
    await to_carol.say(to_carol.record(record_salt=price.record_salt))
    bob.call("share", ids=[cid(price.id)], to=carol.address)
    await asyncio.to_thread(settle, bob, carol)
    quote = carol.new(relies_on=[each["id"] for each in carol.call("inbox")["items"]])
    carol.call("share", ids=[quote], to=bob.address)
    for each in (to_carol, eve):
        await each.say(each.correction(price.id, state="retracted"))
        await asyncio.to_thread(settle, bob, carol)
        assert bob.show(quote)["at_risk"]
    carol.call("reaffirm", id=quote, reason="It holds without.")
    await asyncio.to_thread(settle, bob, carol)
    assert not bob.show(quote)["at_risk"]
