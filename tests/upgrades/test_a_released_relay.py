"""A relay's database that the release has served from goes on with its mail, its leases and its quotas."""

import asyncio

import pytest
import tomlkit

from tests.daemons.test_relay import Post
from tests.upgrades.test_releases import as_released

__all__ = ["as_released"]


@pytest.mark.slow
@pytest.mark.parametrize("engine_of_the_release", ["sqlite", "postgresql"])
async def test_it_is_upgraded_in_place(world, as_released, engine_of_the_release, request):
    database = "sqlite" if engine_of_the_release == "sqlite" else request.getfixturevalue("postgres").database()
    a, b = world.domain("a.test"), world.domain("b.test")
    b.folder.path.rename(world.folder / "unused")
    b.cli("init", b.name, "--url", b.url, "--database", database, **as_released)
    settings = tomlkit.parse((file := b.folder.path / "domain.toml").read_text())
    settings["relay"]["total"]["envelopes"] = 3
    file.write_text(tomlkit.dumps(settings))
    b.folder.network.add_peer(a.name, a.url)
    world.start(a)
    b.relay.start(**as_released)
    b.invite = lambda _: b.cli("invite", "bob", **as_released)["invite"]
    async with await a.client() as alice, await b.client() as bob:
        post = Post(alice, bob, await alice.resolve(bob.account.address))
        ended, leased, queued, third, fourth = (post.seal() for _ in range(5))
        assert await post.submit(ended, leased, queued) == ["queued"] * 3
        assert (await post.collect(limit=2), await post.settle(ended)) == ([ended.name, leased.name], None)
        receipts = [await post.status(each) for each in (ended, leased, queued)]
        await asyncio.to_thread(b.relay.stop)

        await asyncio.to_thread(b.relay.start)
        assert [await post.status(each) for each in (ended, leased, queued)] == receipts
        assert await post.submit(ended, third, fourth) == ["queued", "queued", "quota_exceeded"]
        assert await post.collect(skip=["a.test"]) == []
        assert await post.collect() == [queued.name, third.name]
        assert [await post.settle(each) for each in (leased, queued, third)] == [None] * 3
        assert b.cli("status")["waiting"]["envelopes"] == 0
