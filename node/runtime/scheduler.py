"""Runs the exchange: continuously for `node serve`, or once for `sync` and `send`.

Whoever holds the home's exchange lock does the sending and ingesting. Every other process only commits, and rings.
"""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Collection
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    closing,
    nullcontext,
    suppress,
)
from functools import partial

import apsw

from federation import clock
from federation.client.domains import Domains
from federation.client.http import Http
from federation.client.relays import Relays
from federation.client.resolver import Resolver
from federation.core.errors import TidingsError
from federation.service.commits import Commits
from federation.service.config import NetworkFile
from federation.service.sql_pins import Direct
from federation.service.sql_pins import SqlPins
from federation.service.running import stop, wait_for
from federation.service.sqlite import transaction
from node.custody.vault import Vault
from node.errors import NodeCode
from node.attention import alarms
from node.mail.inbound import dispositions
from node.attention import hooks
from node.mail.outbound import outbox
from node.runtime import periodic_checks
from node.access import member_states
from node.mail.outbound.sender import Courier
from node.workspace.opening import open_workspace
from node.identity import installations
from node.identity.key_changes import Keeper
from node.mail.outbound.outbox import Route
from node.mail.inbound.receiver import Receiver
from node.runtime.workers import Workers
from node.runtime.workers import finish
from node.home import Home
from node.installation.collector import Collector, claim, collect_all, undrained
from node.installation.spool import Source, Spool
from node.access import members
from node.records.record_events import Cause

log = logging.getLogger(__name__)

_LONGEST_SLEEP = 5.0  # bounds the delay if a writer dies between its commit and its ring, and that of the rounds
_LOCK_PAUSE = 0.1
_PARTING_SECONDS = 1
_STAND_IN_PAUSE = 1.0
_PATIENCE_WITH_NODE = 30.0
_PATIENCE_WITH_OLD_RELAY = 3.0


@asynccontextmanager
async def resolving(home: Home, db: apsw.Connection) -> AsyncIterator[Resolver]:
    network = NetworkFile(home.path)
    network()  # a mistake in the file stops us here, and not half-way
    resolver = Resolver(Domains(Http(network), SqlPins(Direct(db))), partial(alarms.about_directory, db))
    try:
        yield resolver
    finally:
        await resolver.close()


@asynccontextmanager
async def keeping(
    home: Home, db: apsw.Connection, vault: Vault, member: bytes, channel: str, *, locked: bool = False
) -> AsyncIterator[Keeper]:
    """`locked` says that the caller holds the identity lock already."""
    with nullcontext() if locked else home.identity_lock.hold():
        async with resolving(home, db) as resolver:
            yield Keeper(home, db, vault, resolver, Cause(actor=member, channel=channel, time=clock.now()))


class Exchange:
    def __init__(self, home: Home, db: apsw.Connection, vault: Vault, spool: Spool, resolver: Resolver) -> None:
        self._home, self._db, self._spool = home, db, spool
        self._relays = Relays(resolver.domains)
        self._courier = Courier(db, commits := Commits(db), vault, resolver, self._relays)
        self._receiver = Receiver(db, commits, vault, spool, resolver)
        self.rounds = periodic_checks.Rounds(home, db, vault, spool, resolver)

    async def run(self) -> None:
        woken = asyncio.Event()
        senders = Workers(self._courier.work, woken.set, lambda route: route[:2])  # a move changes a route's home
        receivers = Workers(partial(self._receiver.work, pacing=True), woken.set)
        watchers = Workers(self.rounds.work, woken.set)
        collecting: asyncio.Task[None] | None = None
        loop = asyncio.get_running_loop()
        with self._home.bell.listen() as bell:

            def rung() -> None:
                os.read(bell, 4096)
                woken.set()

            loop.add_reader(bell, rung)
            try:
                while True:
                    now = time.time()
                    watchers.start(periodic_checks.due(self._db, now))
                    receivers.start(self._sources(now))
                    senders.start(outbox.due_routes(self._db, now))
                    collecting = await self._tend_collector(collecting, woken)
                    later = (outbox.next_due(self._db, now), self._spool.next_due(now), now + _LONGEST_SLEEP)
                    await wait_for(woken, min(due for due in later if due is not None) - now)
            finally:
                loop.remove_reader(bell)
                await asyncio.gather(
                    senders.stop(), receivers.stop(), watchers.stop(), stop(*filter(None, [collecting]))
                )
                await self._part()

    async def _part(self) -> None:
        """Answers that were waiting for company leave before the node does, if they can at once."""
        with suppress(TidingsError, TimeoutError):
            with transaction(self._db):
                owing = dispositions.hurry(self._db)
            async with asyncio.timeout(_PARTING_SECONDS):
                await finish(self._courier.work, owing)

    async def check(self, *kinds: str) -> None:
        await finish(self.rounds.work, [each for each in periodic_checks.due(self._db, time.time()) if each.kind in kinds])

    async def send(self, homes: Collection[str] | None = None) -> None:
        """One attempt on each route that is due, or on those to the given domains."""
        due = [route for route in outbox.due_routes(self._db, time.time()) if homes is None or route.home in homes]
        routes = {route[:2]: route for route in due if route.principal}

        async def look_up(route: Route) -> None:
            if (bound := await self._courier.work(route)) and bound.principal:
                routes[bound[:2]] = bound

        # Addresses first: each then joins its principal's route, which must have only one worker.
        await finish(look_up, [route for route in due if route.principal is None])
        await finish(self._courier.work, routes.values())

    async def collect(self, member: bytes, *, for_the_node: bool) -> TidingsError | None:
        """All that waits, ingesting it unless a running node will. If the member's mailbox fails, it says why."""
        failure = None
        for mailbox in undrained(self._spool):
            collector = Collector(mailbox, self._spool, self._relays, self._home.bell.ring)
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
                left, deadline = progress, time.monotonic() + _PATIENCE_WITH_NODE
            elif time.monotonic() > deadline:
                return TidingsError(
                    NodeCode.NODE_UNRESPONSIVE,
                    f"The running node has done nothing for {_PATIENCE_WITH_NODE:g} seconds. Is it suspended? "
                    "The mail is safe. See the node's log.",
                )
            await asyncio.sleep(_LOCK_PAUSE)
        return None

    def _sources(self, now: float) -> list[Source]:
        installations.gather(self._db, self._spool)
        return member_states.only_active(self._db, self._spool.due(now))

    async def _tend_collector(self, task: asyncio.Task[None] | None, woken: asyncio.Event) -> asyncio.Task[None] | None:
        """The node collects for itself exactly while no installation runs as its own process."""
        if task and task.done():
            task.result()
        if self._home.installation_lock.is_held():
            if task:
                await stop(task)
            return None
        return task or asyncio.create_task(collect_all(self._spool, self._relays, woken.set))


def hurry(home: Home, db: apsw.Connection) -> None:
    """End every backoff, of mail both ways and of the rounds, and wake the node if one is running."""
    with closing(Spool(home.installation)) as spool:
        spool.hurry()
    with transaction(db):
        outbox.hurry(db)
        periodic_checks.hurry(db)
    home.bell.ring()


async def serve(home: Home, vault: Vault, surface: AbstractAsyncContextManager[None] | None = None) -> None:
    """With a `surface`, it is worth running even for a workspace that has no mailbox."""
    async with AsyncExitStack() as stack:
        db = stack.enter_context(closing(open_workspace(home)))
        if home.is_standby:
            if surface is None:
                raise TidingsError(
                    NodeCode.READ_ONLY, f"{home.workspace} is an export. To serve it for reading, add --listen."
                )
            await stack.enter_async_context(surface)
            log.info("The standby %s is running.", home.path)
            await asyncio.Event().wait()
        if surface is None:
            _require_mail(db, vault)
        hooks.command(db)
        _unlock(db, vault)
        await claim(stack.enter_context(ExitStack()), home.node_lock, "node")
        home.pages.unlink(missing_ok=True)
        with transaction(db):
            db.execute("UPDATE standings SET due = 0")
        for alarm in alarms.standing(db, None, 20):
            log.error("ALARM: %r", alarm.message)
        exchange, _ = await stack.enter_async_context(_exchange(home, db, vault, defer_to_node=False))
        if surface:
            await stack.enter_async_context(surface)
        log.info("The node of %s is running.", home.path)
        await exchange.run()


async def stand_in(home: Home, vault: Vault) -> None:
    """Be the node while there is none and no other stand-in, and step down as soon as a node starts."""

    async def until_a_node_starts() -> None:
        while not home.node_lock.is_held():  # noqa: ASYNC110 - a file lock cannot be waited for
            await asyncio.sleep(_STAND_IN_PAUSE)

    async def run() -> None:
        with closing(open_workspace(home)) as db:
            _unlock(db, vault)
            async with _exchange(home, db, vault, defer_to_node=False) as (exchange, _):
                await exchange.run()

    while True:
        with home.stand_in_lock.attempt() as taken:
            if taken and not home.node_lock.is_held():
                working, watching = asyncio.create_task(run()), asyncio.create_task(until_a_node_starts())
                try:
                    await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
                    failure = working.exception() if working.done() else None
                finally:
                    await stop(working, watching)
                if failure:
                    log.error("No mail is exchanged until `tidings node serve` runs. %s", failure)
                    return
        await asyncio.sleep(_STAND_IN_PAUSE)


def _require_mail(db: apsw.Connection, vault: Vault) -> None:
    """That there is some member for a node to work for."""
    for member in (members := members.members(db)):
        is_changing = vault.has(member.principal) and vault.label(member.principal).change
        if is_changing or (member.address and member_states.of(db, member.principal).state == "active"):
            return
    member_states.require_active(db, members[0].principal)
    raise TidingsError(NodeCode.NOT_JOINED, "This workspace has no address yet. Run `tidings join INVITE`.")


def _unlock(db: apsw.Connection, vault: Vault) -> None:
    """A person may be asked for the passphrase, so this comes before any deadline runs."""
    for member in members.members(db):
        if vault.has(member.principal) or member_states.of(db, member.principal).state == "active":
            vault.load(member.principal)


async def deliver(home: Home, db: apsw.Connection, vault: Vault, homes: Collection[str] | None) -> None:
    async with _exchange(home, db, vault, defer_to_node=True) as (exchange, ours):
        if ours:
            _unlock(db, vault)
            await exchange.check("member")
            await exchange.send(homes)
            await exchange.check("member")  # due again if a relay has refused our key


async def sync(
    home: Home, db: apsw.Connection, vault: Vault, member: bytes
) -> tuple[TidingsError | None, TidingsError | None]:
    """For everyone. It returns why the member's mail could not be collected, and why their history was not checked."""
    async with _exchange(home, db, vault, defer_to_node=True) as (exchange, ours):
        hurry(home, db)
        if not ours:
            failure = await exchange.collect(member, for_the_node=True)
            return await exchange.let_the_node() or failure, None
        _unlock(db, vault)
        await exchange.check("member")
        await exchange.check("correspondent", "former")
        await exchange.send()
        failure = await exchange.collect(member, for_the_node=False)
        await exchange.ingest()
        with transaction(db):
            outbox.hurry(db, failing_too=False)
        await exchange.send()
        await exchange.check("heard")
        exchange.rounds.destroy_spent_keys()
        return failure, exchange.rounds.failures.get(member)


@asynccontextmanager
async def _exchange(
    home: Home, db: apsw.Connection, vault: Vault, *, defer_to_node: bool
) -> AsyncIterator[tuple[Exchange, bool]]:
    """The exchange, once any other command has finished with it; and whether it is ours, or the running node's."""
    with ExitStack() as stack:
        ours = False
        while not ours and not (defer_to_node and home.is_served()):
            with ExitStack() as attempt:
                if ours := attempt.enter_context(home.exchange_lock.attempt()):
                    stack.push(attempt.pop_all())
                else:
                    await asyncio.sleep(_LOCK_PAUSE)
        spool = stack.enter_context(closing(Spool(home.installation)))
        async with resolving(home, db) as resolver:
            yield Exchange(home, db, vault, spool, resolver), ours
