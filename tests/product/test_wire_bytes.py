"""Every role refuses the same bytes, with the same code."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

from federation import clock
from federation.core import cbor, cose
from federation.core.entries import EntryBundle
from federation.core.requests import Append, Attested, Collected, Leased
from node.installation.spool import Spool
from tests.kit import message, refused, rotated, second_spellings
from tests.proxy import Proxy


async def test_relay_installation_node_and_library_refuse_second_spellings_alike(world):
    with Proxy() as proxy:
        a, b = world.start(world.domain("a.test"), world.domain("b.test", url=proxy.url, port=proxy.target))
        bob = await asyncio.to_thread(b.person)
        bob.call("allow", who="a.test")
        async with await a.client() as alice:
            me, to = alice.account.principal, await alice.resolve(bob.address)
            good = alice.seal([message(me, to)], to)
            spellings, codes = zip(*second_spellings(good.data, me.key("signing")).values(), strict=True)

            answers = await alice.relays.submit("b.test", [replace(good, data=d) for d in spellings])
            assert tuple(answer.code for answer in answers) == codes

            leased = [Leased(envelope=good.name, home="a.test", data=data) for data in spellings]
            for each, code in zip(leased, codes, strict=True):
                with refused(code):
                    await alice.open(each)

        def dropped():
            return tuple(item["problem"]["code"] for item in reversed(bob.call("spool_dropped")["items"]))

        # A relay that hands them to the installation all the same.
        once = [Collected(envelopes=leased, lease=60).encode()]
        proxy.rewrite = lambda path, answer: once.pop() if once and path.endswith("collect") else answer
        await bob.sync_in_thread()
        assert dropped() == codes

        # An installation that hands them to the node all the same.
        spool = Spool(bob.home / "installation")
        for number, data in enumerate(spellings):
            with spool.db.transaction():
                spool.add(SimpleNamespace(data=data, name=bytes([number]) * 32, header=good.header), "a.test")
        spool.close()
        await bob.sync_in_thread()
        assert dropped() == codes * 2
        assert bob.rows("SELECT count(*) FROM events") == [(0,)]


async def test_the_directory_refuses_them_too(domains):
    async with await domains[0].client() as alice:
        principal = alice.account.principal
        link = rotated(principal, ["signing"], clock.now()).history.links[-1]
        entry, payload, root = link.bundle.entry, link.signed.payload, principal.key("root")
        order = 2**252 + 27742317777372353535851937790883648493
        pairs = [cbor.encode(key) + cbor.encode(value) for key, value in cbor.decode(payload).items()]
        for data, code in (
            (cose.sign("entry", payload[:1] + b"".join(reversed(pairs)), root), "cbor_noncanonical"),
            (cose.sign("entry", bytes([payload[0] + 1]) + pairs[0] + payload[1:], root), "cbor_noncanonical"),
            (b"\xd2" + entry, "cbor_unsupported"),
            (entry[:-32] + (int.from_bytes(entry[-32:], "little") + order).to_bytes(32, "little"), "signature_invalid"),
        ):
            request = Append(principal=principal.id, entries=[EntryBundle(entry=data).encode()])
            with refused(code):
                await alice.resolver.domains.call("a.test", "directory", "append", request.encode(), Attested)
        alice.resolver.forget(principal.id)
        assert (await alice.resolver.by_principal(principal.id, "a.test")).history.head == principal.history.head
