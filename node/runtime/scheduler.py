"""Starts a worker for each route, source and check that is due, and sleeps until the next is, or until it is woken.

It keeps no state of its own: what is due is in the databases, so a restart loses nothing.
"""

import asyncio
import math
import os
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from federation import clock
from federation.client.relays import Relays
from federation.client.resolver import Resolver
from federation.core import limits
from federation.core.errors import TidingsError
from federation.service.running import stop, wait_for
from federation.service.transactions import Connection
from node.access import member_states
from node.custody.vault import Vault
from node.errors import NodeCode
from node.home import Home
from node.identity import installations
from node.identity.turn_taking import TurnTaker
from node.installation.collector import Collector, collect_all, undrained
from node.installation.spool import Source, Spool
from node.installation.turn_files import Follower
from node.mail.inbound.receiver import Receiver
from node.mail.outbound import dispositions, outbox
from node.mail.outbound.outbox import Route
from node.mail.outbound.sender import OutboxSender
from node.runtime import periodic_checks
from node.runtime.periodic_checks import PeriodicChecks
from node.runtime.workers import Workers, finish, surviving

_LONGEST_SLEEP = (
    5.0  # bounds the delay if a writer dies between its commit and its ring, and that of the periodic checks
)
_LOOK_SECONDS = 0.1
LOCK_PAUSE = 0.1
_PARTING_SECONDS = 1
_PATIENCE_WITH_NODE = 30.0
_PATIENCE_WITH_OLD_RELAY = 3.0


class Scheduler:
    def __init__(self, home: Home, db: Connection, vault: Vault, spool: Spool, resolver: Resolver) -> None:
        self._home, self._db, self._spool = home, db, spool
        self._relays = Relays(resolver.domains)
        self.turns = TurnTaker(home, db, vault, self._relays)
        self._sender = OutboxSender(db, vault, resolver, self._relays, self.turns)
        self._receiver = Receiver(db, vault, spool, resolver)
        self._collecting: asyncio.Task[None] | None = None
        self._clock_setting = math.inf
        self.checks = PeriodicChecks(home, db, vault, spool, resolver, self.turns)

    async def run(self) -> None:
        home, woken, next_look = self._home, asyncio.Event(), 0.0
        senders = Workers(home, self._sender.work, woken.set, lambda route: route[:2])  # a move changes a route's home
        receivers = Workers(home, partial(self._receiver.work, pacing=True), woken.set)
        checkers = Workers(home, self.checks.work, woken.set)
        self._db.on_wake = lambda: None  # each worker wakes the scheduler when it ends
        loop = asyncio.get_running_loop()
        with home.bell.listen() as bell:

            def rung() -> None:
                os.read(bell, 4096)
                woken.set()

            loop.add_reader(bell, rung)
            following = asyncio.create_task(self._follow_what_is_sent())
            try:
                while True:
                    async with surviving(home):
                        now, sleep = clock.exact(), next_look - clock.elapsed()
                        if sleep <= 0:  # these seldom have anything new, so a busy node does not ask on every pass
                            await self._tend_collector(woken)
                            await self._follow_clock()
                            checkers.start(periodic_checks.due(self._db, now))
                            await installations.gather(self._db, self._spool)
                            next_look, sleep = clock.elapsed() + _LOOK_SECONDS, _LONGEST_SLEEP
                        receivers.start(self._sources(now))
                        senders.start(outbox.due_routes(self._db, now))
                        later = (outbox.next_due(self._db, now), self._spool.next_due(now), now + sleep)
                        await wait_for(woken, min(due for due in later if due is not None) - now)
            finally:
                loop.remove_reader(bell)
                await asyncio.gather(
                    senders.stop(),
                    receivers.stop(),
                    checkers.stop(),
                    stop(following, *filter(None, [self._collecting])),
                )
                await self._part()

    async def _follow_what_is_sent(self) -> None:
        while True:
            async with surviving(self._home):
                await self.turns.follow_what_is_sent()

    async def _part(self) -> None:
        """Send the answers that were waiting for company before the node stops, if that can be done at once."""
        with suppress(TidingsError, TimeoutError):
            async with asyncio.timeout(_PARTING_SECONDS):
                await finish(self._sender.work, await self._db.write(dispositions.hurry))
                await self.turns.catch_up()

    async def check(self, *kinds: str) -> None:
        await finish(
            self.checks.work, [each for each in periodic_checks.due(self._db, clock.exact()) if each.kind in kinds]
        )

    async def send(self, homes: Collection[str] | None = None) -> None:
        """Make one attempt on each route that is due, or on those to the given domains."""
        due = [route for route in outbox.due_routes(self._db, clock.exact()) if homes is None or route.home in homes]
        routes = {route[:2]: route for route in due if route.principal}

        async def look_up(route: Route) -> None:
            if (bound := await self._sender.work(route)) and bound.principal:
                routes[bound[:2]] = bound

        # Addresses first: each then joins its principal's route, which must have only one worker.
        await finish(look_up, [route for route in due if route.principal is None])
        await finish(self._sender.work, routes.values())

    async def collect(self, member: bytes, *, for_the_node: bool) -> TidingsError | None:
        """Collect all that waits, and ingest it unless a node will. Return why the member's mailbox failed."""
        failure, guard = None, Follower(self._spool.folder) if for_the_node else self.turns
        for mailbox in undrained(self._spool):
            collector = Collector(mailbox, self._spool, self._relays, guard, self._home.bell.ring)
            try:
                with suppress(TimeoutError):
                    while await asyncio.wait_for(
                        collector.collect(wait=0, reclaim=True), mailbox.left and _PATIENCE_WITH_OLD_RELAY
                    ):
                        if not for_the_node:
                            await self.ingest()
            except TidingsError as error:
                if mailbox.prover.principal == member and not mailbox.left:
                    failure = error.within("Mail could not be collected")
        return failure

    async def ingest(self) -> None:
        await installations.gather(self._db, self._spool)
        await finish(self._receiver.work, self._sources(0))

    async def let_the_node(self) -> TidingsError | None:
        """Wait until the running node has tried everything that is due."""
        left, deadline = None, 0.0
        while self._home.is_served():
            work = (
                outbox.due_routes(self._db, 0),
                member_states.only_active(self._db, self._spool.due(0)),
                periodic_checks.due(self._db, 0),
            )
            if not any(work):
                break
            if left != (progress := (work, self._db.pragma("data_version"))):
                left, deadline = progress, clock.elapsed() + _PATIENCE_WITH_NODE
            elif clock.elapsed() > deadline:
                return TidingsError(
                    NodeCode.NODE_UNRESPONSIVE,
                    f"The running node has done nothing for {_PATIENCE_WITH_NODE:g} seconds. Is it suspended? "
                    "The mail is safe. See the node's log.",
                )
            await asyncio.sleep(LOCK_PAUSE)
        return None

    async def _follow_clock(self) -> None:
        """End every backoff at the start, and when the clock is put back: a fast one has set them far ahead."""
        before, self._clock_setting = self._clock_setting, clock.exact() - clock.elapsed()
        if before - self._clock_setting > limits.CLOCK_SKEW:
            checks = member_states.hurry if before == math.inf else periodic_checks.hurry
            await asyncio.gather(
                *map(self._db.write, (checks, outbox.hurry)), self._spool.db.write(lambda _: self._spool.hurry())
            )

    def _sources(self, now: float) -> list[Source]:
        return member_states.only_active(self._db, self._spool.due(now))

    async def _tend_collector(self, woken: asyncio.Event) -> None:
        """Collect for the node exactly while no installation runs as its own process."""
        if (task := self._collecting) and (task.done() or self._home.installation_lock.is_held()):
            self._collecting = None
            if task.done():
                task.result()
            await stop(task)
        elif not task and not self._home.installation_lock.is_held():
            self._collecting = asyncio.create_task(collect_all(self._spool, self._relays, self.turns, woken.set))
