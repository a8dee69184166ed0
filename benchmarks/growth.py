"""Single requests to a large directory and relay, and to a tenth of them. Each gives median milliseconds."""

import itertools
import random
import time
from collections import defaultdict
from contextlib import contextmanager

import uvloop

from benchmarks import ballast
from benchmarks.domains import Domain
from benchmarks.queues import one_message
from benchmarks.rig import median_ms, require_once
from federation import Account, Client, clock
from federation.core import limits
from federation.core.envelope import authenticate
from federation.core.proofs import Prover
from federation.core.requests import Collect

_REPEATS = 40


class Times(defaultdict):
    def __init__(self):
        super().__init__(list)

    @contextmanager
    def of(self, name):
        start = time.perf_counter()
        yield
        self[name].append(time.perf_counter() - start)

    def medians(self):
        return {name: median_ms(seconds) for name, seconds in self.items()}


class Crowd:
    def __init__(self, rig, principals):
        """It has ten queued envelopes for each principal."""
        self._domain = domain = Domain(rig, "a.test", label=f"domain-{principals}")
        room = {"envelopes": 20 * principals + 10_000, "bytes": 16 * limits.GIB}
        domain.configure(domain=room, total=room, domain_in_mailbox=room, mailbox=room)
        ballast.fill_directory(domain.folder, principals)
        domain.start()
        ballast.fill_relay(domain.folder, 10 * principals, uvloop.run(self._sample()))
        self._principals, self._numbers, self._chance = principals, itertools.count(), random.Random(1)

    def measure(self):
        async def run():
            async with Client(self._popular) as popular:
                me = self._popular.principal
                prover = Prover(me.id, me.home, self._popular.installation)
                for _ in range(_REPEATS):
                    async with Client(Account.create()) as client:
                        await self._visit(client, times)
                    with times.of("relay: collect from a deep mailbox"):
                        first = await popular.relays.collect(
                            me.home, prover, Collect(limit=1, wait=0, reclaim=True, skip=[])
                        )
                    require_once([me.home], (each.home for each in first.envelopes))

        times = Times()
        uvloop.run(run())
        return times.medians()

    async def _visit(self, client, times):
        invite = self._domain.invite(f"visitor{next(self._numbers)}")
        with times.of("directory: join"):
            myself = await client.join(invite)
        me = client.account.principal
        with times.of("directory: look up"):
            other = await client.resolve(f"p{self._chance.randrange(self._principals)}@a.test")
        await client.submit(own := one_message(client, myself), myself)
        envelope = one_message(client, other)
        with times.of("relay: submit"):
            await client.submit(envelope, other)
        with times.of("relay: collect"):
            leased = await client.collect()
        require_once([own.data], (each.data for each in leased))
        with times.of("relay: acknowledge"):
            await client.acknowledge(leased[0])
        with times.of("relay: status"):
            [receipt] = await client.relays.status(me.home, Prover(me.id, me.home, me.key("signing")), [envelope.name])
        require_once(["queued"], [receipt.state])
        entry = me.propose(clock.now(), replace=["signing"]).entry
        with times.of("directory: append"):
            await client.resolver.directories.append(me.home, me.id, [entry])

    async def _sample(self):
        self._popular = Account.create()
        async with Client(self._popular) as client:
            myself = await client.join(self._domain.invite("sample"))
            return authenticate(one_message(client, myself), myself, clock.now())
