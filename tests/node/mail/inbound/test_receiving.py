import asyncio
import os

import pytest

from federation import cid, clock
from federation.core import cbor, cose
from federation.core.envelope import pad, parse_envelope
from federation.core.ids import digest
from federation.core.units import Disposition, Outcome, Party, Resend, Unit
from node.installation import spool
from node.mail.inbound import hold
from tests.kit import message, refused, resealed
from tests.world import exchange


def test_a_stranger_is_held_out_of_sight_until_a_person_decides(pair):
    alice, bob = pair
    kept, thrown, left = (alice.send(bob, subject, body="Turnips") for subject in ("Kept", "Thrown", "Left"))
    assert bob.sync()["held"] == 3
    assert bob.call("inbox") == {"items": [], "next": None, "held": 3, "owed": 0, "awaited": 0, "as_of": 0, "head": 0}
    assert bob.call("search", text="turnips")["items"] == []
    with refused("not_found"):
        bob.call("show", id=kept)
    shown = bob.call("held_show", id=kept[:16])
    assert (shown["from"], shown["body"]) == (alice.address, "Turnips")
    bob.call("held_accept", id=kept)
    bob.call("held_refuse", id=thrown)
    with refused("not_found"):
        bob.call("held_accept", id=thrown)
    alice.send(bob, "Later")
    exchange(bob, alice)
    assert [alice.status(id_)["admission"] for id_ in (kept, thrown, left)] == ["ingested", "refused", "held"]
    assert (bob.subjects(), bob.subjects("held_list")) == (["Kept"], ["Left", "Later"])
    assert bob.call("verify")["signatures"] == 1


@pytest.mark.parametrize(
    ("rules", "admission"),
    [
        (["allow address"], "ingested"),
        (["allow domain"], "ingested"),
        (["write address"], "ingested"),
        (["block domain"], "refused"),
        (["allow other"], "held"),
        (["allow address", "block address"], "refused"),
        (["block address", "allow domain"], "refused"),
        (["allow address", "block domain"], "ingested"),
        (["block address", "write address"], "refused"),
        (["block domain", "write address"], "refused"),
    ],
    ids=str,
)
def test_what_a_person_said_outranks_writing_and_a_person_outranks_a_domain(pair, rules, admission):
    alice, bob = pair
    whom = {"address": f" {alice.address.upper()}", "domain": "@A.test", "other": "sub.a.test"}
    for verb, who in map(str.split, rules):
        bob.send(alice) if verb == "write" else bob.call(verb, who=whom[who])
    id_ = alice.send(bob)
    exchange(bob, alice)
    assert alice.status(id_)["admission"] == admission


@pytest.mark.parametrize(("verb", "admission"), [("allow", "ingested"), ("block", "refused")])
def test_a_new_rule_decides_that_senders_held_mail_and_no_other(domains, pair, verb, admission):
    alice, bob = pair
    id_ = alice.send(bob)
    domains[0].person().send(bob, "From another")
    bob.sync()
    assert bob.call(verb, who=alice.address)[admission] == 1
    exchange(bob, alice)
    assert (alice.status(id_)["admission"], bob.subjects("held_list")) == (admission, ["From another"])


def test_a_mistyped_address_lets_in_nobody_who_takes_it_later(domains, pair):
    alice, _ = pair
    assert alice.call("send", to="chief@b.test", subject="Typo")["error"]["code"] == "name_unknown"
    domains[1].person("chief").send(alice)
    assert alice.sync()["held"] == 1


def test_a_full_hold_evicts_nothing_and_the_sender_tries_later(pair, monkeypatch):
    alice, bob = pair
    monkeypatch.setattr(hold, "SENDER_BOUND", (2, 10**9))
    ids = alice.call("send_batch", messages=[{"to": bob.address, "subject": subject} for subject in "ABC"])["ids"]
    exchange(bob, alice)
    assert [alice.status(id_)["admission"] for id_ in ids] == ["held", "held", "unknown"]
    exchange(bob)
    assert bob.subjects("held_list") == ["A", "B"]
    assert [alice.problem(id_) for id_ in ids] == [None, None, "hold_full"]
    bob.call("held_refuse", id=ids[0])
    exchange(alice, alice, bob, alice)
    assert [alice.status(id_)["admission"] for id_ in ids] == ["refused", "held", "held"]
    assert alice.problem(ids[2]) is None


def test_one_domain_cannot_fill_the_spool(domains, pair, monkeypatch):
    alice, bob = pair
    monkeypatch.setattr(spool, "DOMAIN_BOUND", (1, 10**9))
    bob.call("peer_add", domain="a.test", url=domains[0].url + "/wrong")
    alice.send(bob, "Spooled")
    [problem] = bob.sync()["problems"]
    assert "a.test" in problem["message"]
    assert [item["domain"] for item in bob.call("spool_waiting")["items"]] == ["a.test"]
    left = alice.send(bob, "Left at the relay")
    domains[1].person().send(bob, "From another domain")
    exchange(bob, alice)
    assert (bob.subjects("held_list"), alice.stands(left)) == (["From another domain"], ("queued", "unknown"))
    bob.call("peer_add", domain="a.test", url=domains[0].url)
    exchange(bob, bob)
    assert len(bob.subjects("held_list")) == 3


class Outsider:
    """A principal that writes its own units, whom Bob has allowed."""

    def __init__(self, client, bob, to):
        self.client, self.bob, self.to, self.me = client, bob, to, client.account.principal

    def write(self, subject="Hello", **fields):
        return message(self.me, self.to, subject=subject, time=clock.now(), **fields)

    async def deliver(self, *units, envelope=None):
        await self.client.submit(envelope or self.client.seal(units, self.to), self.to)
        await self.bob.sync_in_thread()

    async def answers(self):
        outcomes = []
        for leased in await self.client.collect():
            for mail in await self.client.open(leased):
                outcomes += getattr(mail.content, "outcomes", [])
            await self.client.acknowledge(leased)
        return [(outcome.admission, outcome.code) for outcome in outcomes]


@pytest.fixture
async def outsider(domains):
    bob = await asyncio.to_thread(domains[1].person)
    async with await domains[0].client() as client:
        bob.call("allow", who="a.test")
        yield Outsider(client, bob, await client.resolve(bob.address))


async def test_a_duplicate_is_stored_once_and_answered_again(outsider):
    hello = outsider.write()
    await outsider.deliver(hello, hello)
    outsider.bob.call("block", who=outsider.client.account.address)
    await outsider.deliver(hello)
    assert outsider.bob.subjects() == ["Hello"]
    assert await outsider.answers() == [("ingested", None)] * 3


async def test_a_faulty_unit_is_refused_by_name_and_its_neighbours_arrive(outsider):
    good = outsider.write("Good")
    faults = [
        {"kind": "poem"},
        {"author": outsider.to.principal},
        {"audience": [{"address": "x@b.test"}]},
        {"subject": "Same id"},
    ]
    payloads = [good.encode(), *(cbor.encode(cbor.decode(good.encode()) | fault) for fault in faults)]
    contents = cbor.encode({"units": [cose.sign("unit", each, outsider.me.key("signing")) for each in payloads]})
    data = resealed(outsider.client.seal([good], outsider.to), outsider.me, outsider.to, pad(contents))
    await outsider.deliver(envelope=parse_envelope(data))
    assert outsider.bob.subjects() == ["Good"]
    codes = ["unit_unsupported", "unit_wrong_author", "unit_wrong_audience", "unit_conflict"]
    assert set(await outsider.answers()) == {("ingested", None), *(("refused", code) for code in codes)}


async def test_a_correction_that_overtakes_its_original_still_supersedes_it(outsider):
    old = outsider.write("Old")
    await outsider.deliver(new := outsider.write("New", supersedes=old.id))
    await outsider.deliver(old)
    assert outsider.bob.call("show", id=cid(old.id))["superseded_by"] == [cid(new.id)]


async def test_an_outsider_cannot_supersede_attach_to_or_answer_for_anothers_message(outsider, domains):
    bob, carol = outsider.bob, await asyncio.to_thread(domains[0].person)
    private = await asyncio.to_thread(bob.send, carol, expect="reply")
    [(id_, unit, envelope)] = bob.rows("SELECT records.id, unit, envelope FROM records JOIN deliveries USING (num)")
    forged = Disposition(
        author=outsider.me.id,
        audience=[Party(principal=outsider.to.principal)],
        salt=os.urandom(16),
        time=clock.now(),
        outcomes=[Outcome(unit=unit, admission="ingested")],
        resend=[Resend(envelope=envelope, code="key_inactive")],
    )
    probe, blind = outsider.write(reply_to=id_, supersedes=id_), outsider.write(reply_to=digest(b""))
    await outsider.deliver(probe, blind, forged)
    shown = bob.call("show", id=private)
    assert (shown["links"], shown["superseded_by"], bob.call("show", id=cid(probe.id))["links"]) == ([], [], [])
    assert (*bob.stands(private), bob.status(private)["expectation"]) == ("queued", "unknown", "open")
    assert bob.rows("SELECT seals FROM deliveries") == [(1,)]
    assert await outsider.answers() == [("ingested", None)] * 2, "and it learns nothing of what Bob has"


@pytest.mark.parametrize(
    "order", [("held", "ingested", "held"), ("ingested", "refused"), ("refused", "ingested")], ids=str
)
async def test_answers_end_the_same_in_any_order(outsider, order):
    id_ = await asyncio.to_thread(outsider.bob.send, outsider.client.account.address)
    [mail] = await outsider.client.open((await outsider.client.collect())[0])
    for admission in order:
        await outsider.client.confirm(mail, admission)
    await outsider.bob.sync_in_thread()
    assert outsider.bob.status(id_)["admission"] == "ingested"


async def test_the_library_reads_the_neighbours_of_a_unit_that_it_does_not_know(outsider):
    me = await outsider.client.resolve(outsider.client.account.address)
    good = message(outsider.me, me)
    await outsider.client.submit(outsider.client.seal([Unit(**vars(good) | {"kind": "poem"}), good], me), me)
    unknown, known = await outsider.client.open((await outsider.client.collect())[0])
    assert (unknown.content.code, known.content) == ("unit_unsupported", good)
