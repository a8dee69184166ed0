"""Names under one registered domain have one share between them, and tenants of one suffix have one each."""

from contextlib import AsyncExitStack

import pytest

from federation import TidingsError
from federation.service.registrable import registrable
from node.installation import spool
from node.mail.inbound import hold
from tests.world import exchange

FLOODERS, TENANTS = ("one.flood.test", "two.flood.test", "a.b.flood.test"), ("ann.github.io", "ben.github.io")


@pytest.fixture(scope="module")
def domains(shared_world):
    made = {name: shared_world.domain(name) for name in (*FLOODERS, *TENANTS, "b.test")}
    made["tight.test"] = shared_world.domain("tight.test", relay={"domain_in_mailbox": {"envelopes": 1}})
    shared_world.start(*made.values())
    return made


@pytest.mark.parametrize(
    ("domain", "expected"),
    [
        ("acme.example", "acme.example"),
        ("a.b.c.acme.example", "acme.example"),
        ("mail.acme.co.uk", "acme.co.uk"),
        ("co.uk", "co.uk"),
        ("x.ann.github.io", "ann.github.io"),
        ("s3.amazonaws.com", "s3.amazonaws.com"),
        ("a.b.test.ck", "b.test.ck"),
        ("a.www.ck", "www.ck"),
        ("a.xn--85x722f.xn--55qx5d.cn", "xn--85x722f.xn--55qx5d.cn"),
    ],
)
def test_the_registrable_domain(domain, expected):
    assert registrable(domain) == expected


@pytest.mark.slow
async def test_a_relay_gives_one_quota_to_subdomains_and_has_room_again_once_that_is_collected(domains):
    async with AsyncExitStack() as stack:
        bob, *senders = [
            await stack.enter_async_context(await domains[name].client())
            for name in ("tight.test", *FLOODERS, *TENANTS)
        ]

        async def send(sender):
            try:
                await sender.send(bob.account.address, subject="Hello", body="")
            except TidingsError as error:
                return error.code
            return "queued"

        assert [await send(each) for each in senders] == ["queued", *["quota_exceeded"] * 2, "queued", "queued"]
        for leased in await bob.collect():
            await bob.acknowledge(leased)
        assert domains["tight.test"].relay_state()["usage"] == []
        assert await send(senders[1]) == "queued"


@pytest.mark.slow
def test_a_hold_gives_one_share_to_subdomains(domains, monkeypatch):
    monkeypatch.setattr(hold, "DOMAIN_BOUND", (1, 10**9))
    bob = domains["b.test"].person()
    for name in (*FLOODERS[:2], *TENANTS):
        domains[name].person().send(bob, name)
        exchange(bob)
    assert bob.subjects("held_list") == [FLOODERS[0], *TENANTS]


@pytest.mark.slow
def test_a_spool_that_is_full_of_one_subdomain_takes_none_that_it_has_never_seen(domains, monkeypatch):
    monkeypatch.setattr(spool, "DOMAIN_BOUND", (1, 10**9))
    bob = domains["b.test"].person()
    for name in (*FLOODERS[:2], *TENANTS):
        bob.call("peer_add", domain=name, url=domains[name].url + "/wrong")  # so that their mail stays in the spool
        domains[name].person().send(bob, name)
        bob.sync()
    assert {item["domain"] for item in bob.call("spool_waiting")["items"]} == {FLOODERS[0], *TENANTS}
    for name in (*FLOODERS[:2], *TENANTS):
        bob.call("peer_add", domain=name, url=domains[name].url)
    exchange(bob, bob)
    assert sorted(bob.subjects("held_list")) == sorted([*FLOODERS[:2], *TENANTS])
