"""Three replicas of a relay on PostgreSQL, with senders and collectors racing at all of them."""

import asyncio
import random
from collections import Counter
from contextlib import AsyncExitStack

import pytest

from federation import clock
from federation.core.requests import Acknowledge, Collected, Results, Settlement, Submit
from tests.daemons.test_relay import Post
from tests.operating.test_replicas import at, proof
from tests.world import World

QUOTAS = {"sender": 12, "domain_in_mailbox": 20, "mailbox": 30, "domain": 70, "total": 120}


@pytest.fixture
async def site(tmp_path, postgres):
    """The replicas, and a `Post` from each of two senders of each domain to each of five mailboxes."""
    with World(tmp_path) as world:
        quotas = {name: {"envelopes": most} for name, most in QUOTAS.items()}
        a, b = world.domain("a.test"), world.domain("b.test", database=postgres.database(), relay=quotas)
        replicas = [b.relay, b.replica("relay"), b.replica("relay")]
        world.start(a, b)
        async with AsyncExitStack() as stack:
            people = [await stack.enter_async_context(await each.client()) for each in (a, a, b, b, *[b] * 5)]
            posts = [Post(one, bob, await one.resolve(bob.account.address)) for one in people[:4] for bob in people[4:]]
            yield b, replicas, posts


async def submit(replicas, envelopes):
    answer = await at(
        random.choice(replicas), "relay/submit", Submit(envelopes=[each.data for each in envelopes]).encode()
    )
    return [each.problem.code if each.problem else "queued" for each in Results.decode(answer).results]


async def take(replicas, post):
    """Collect a few at one replica, and acknowledge them at another."""
    leased = Collected.decode(await at(random.choice(replicas), "relay/collect", proof(post.installation, limit=7)))
    if names := [each.envelope for each in leased.envelopes]:
        request = Acknowledge(envelopes=[Settlement(envelope=name) for name in names])
        body = post.installation.prove("acknowledge", "b.test", request, clock.now())
        answer = Results.decode(await at(random.choice(replicas), "relay/acknowledge", body))
        assert not any(each.problem for each in answer.results)
    return names


def counted(envelope):
    header = envelope.header
    whose = (
        (header.recipient, header.sender),
        (header.recipient, header.sender_home),
        header.recipient,
        header.sender_home,
    )
    return list(zip(QUOTAS, (*whose, None), strict=True))


@pytest.mark.slow
async def test_every_quota_is_exact_and_order_is_kept_under_contention(site):
    b, replicas, posts = site
    # Each request is for several mailboxes, in any order, and is made twice at once.
    flood = [post.seal() for post in posts for _ in range(15)]
    random.shuffle(flood)
    requests = [flood[start : start + 6] for start in range(0, len(flood), 6)] * 2
    answers = await asyncio.gather(*(submit(replicas, each) for each in requests))
    outcomes = [pair for some, answer in zip(requests, answers, strict=True) for pair in zip(some, answer, strict=True)]
    assert {outcome for _, outcome in outcomes} == {"queued", "quota_exceeded"}
    taken = {each.name: each for each, outcome in outcomes if outcome == "queued"}
    used = Counter(key for each in taken.values() for key in counted(each))
    assert all(count <= QUOTAS[name] for (name, _), count in used.items())
    for each in (each for each, outcome in outcomes if outcome != "queued"):
        assert each.name not in taken
        assert any(used[key] == QUOTAS[key[0]] for key in counted(each)), "it was refused though there was room"

    arrived, streams = [], [[post.seal() for _ in range(24)] for post in posts]

    async def send(stream):
        for each in stream:
            while await submit(replicas, [each]) != ["queued"]:  # noqa: ASYNC110
                await asyncio.sleep(0.05)

    async def drain(post):
        while len(arrived) < len(taken) + sum(map(len, streams)):
            arrived.extend(await take(replicas, post))

    async with asyncio.timeout(60):
        await asyncio.gather(*map(send, streams), *map(drain, posts[:5]))
    assert Counter(arrived) == Counter([*taken, *(each.name for stream in streams for each in stream)])
    for stream in streams:
        assert sorted(stream, key=lambda each: arrived.index(each.name)) == stream
    assert b.relay_rows("SELECT * FROM usage") == []
