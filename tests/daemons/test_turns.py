"""A relay gives each turn to one beacon."""

import asyncio

import pytest

from federation import clock
from federation.core.envelope import parse_envelope
from federation.core.proofs import Prover
from federation.core.requests import Collect
from federation.core.turns import make_beacon, next_turn, turn_of
from tests.kit import header_of, message, wrap


@pytest.fixture(scope="module")
def domain(shared_world):
    return shared_world.start(shared_world.domain("a.test", relay={"mailbox": {"envelopes": 1}}))[0]


def beacon(client, number):
    me = client.account.principal
    return make_beacon(me, next_turn(me, None)._replace(number=number), clock.now())


async def submit(client, *envelopes):
    return [getattr(answer, "code", None) or answer.state for answer in await client.relays.submit("a.test", envelopes)]


async def collect(client, wait=0, turn=None):
    prover = Prover(client.account.principal.id, "a.test", client.account.installation)
    return await client.relays.collect(
        "a.test", prover, Collect(limit=256, wait=wait, reclaim=False, skip=[], turn=turn)
    )


async def test_a_turn_goes_to_the_first_beacon_and_never_back(domain):
    async with await domain.client() as ann, await domain.client() as ben:
        assert (await collect(ann)).turn is None
        first, rival, later = beacon(ann, 1), beacon(ann, 1), beacon(ann, 9)
        assert await submit(ann, first, rival, first) == ["queued", "envelope_conflict", "queued"]
        assert await submit(ben, beacon(ben, 1)) == ["queued"]
        assert await submit(ann, later, beacon(ann, 5), first) == ["queued", *["envelope_conflict"] * 2]
        collected = await collect(ann)
        assert (collected.turn, collected.envelopes, collected.empty) == (later.header.id, [], True)


async def test_of_many_copies_at_once_one_gets_the_turn(domain):
    async with await domain.client() as ann:
        answers = await asyncio.gather(*(submit(ann, beacon(ann, 1)) for _ in range(8)))
        assert sorted(answers) == [["envelope_conflict"]] * 7 + [["queued"]]


async def test_a_full_mailbox_keeps_no_home_from_its_turn_and_mail_keeps_its_place_among_beacons(domain):
    async with await domain.client() as ann:
        me = await ann.resolve(ann.account.address)
        one, two = (ann.seal([message(ann.account.principal, me)], me) for _ in range(2))
        answers = await submit(ann, beacon(ann, 1), one, two, beacon(ann, 2))
        assert answers == ["queued", "queued", "quota_exceeded", "queued"]
        assert [each.envelope for each in (await collect(ann)).envelopes] == [one.name]


async def test_a_turn_ends_a_waiting_collect_and_nothing_is_leased_to_one_that_has_missed_it(domain):
    async with await domain.client() as ann:
        first, second, me = beacon(ann, 1), beacon(ann, 2), await ann.resolve(ann.account.address)
        await submit(ann, first)
        waiting = asyncio.create_task(collect(ann, wait=40, turn=first.header.id))
        assert not (await asyncio.wait([waiting], timeout=0.2))[0]
        await submit(ann, second, ann.seal([message(ann.account.principal, me)], me))
        for answer in (await asyncio.wait_for(waiting, 20), await collect(ann, turn=first.header.id)):
            assert (answer.turn, answer.envelopes, answer.empty) == (second.header.id, [], False)
        assert len((await collect(ann, turn=second.header.id)).envelopes) == 1


async def test_only_the_signing_keys_own_series_is_a_beacon(domain):
    async with await domain.client() as ann:
        real, key = beacon(ann, 1), ann.account.principal.key("signing")
        for header, ciphertext in (
            (header_of(real, id=bytes(16)), bytes(16)),
            (header_of(real, recipient=bytes(32)), bytes(16)),
            (header_of(real), bytes(17)),
        ):
            assert turn_of(parse_envelope(wrap(header, ciphertext, key))) is None
        assert turn_of(real).number == 1
