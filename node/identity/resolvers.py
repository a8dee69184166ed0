"""The resolvers of a node: the one that keeps its pins in the workspace, and one for trials, which keeps nothing."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from federation.client.domains import Domains
from federation.client.http import Http
from federation.client.network import Network
from federation.client.pins import MemoryPins
from federation.client.resolver import Resolver
from federation.core.errors import TidingsError
from federation.service.config import NetworkFile
from federation.service.sql_pins import Direct, SqlPins
from federation.service.transactions import Connection
from node.attention import alarms
from node.home import Home


@asynccontextmanager
async def resolving(home: Home, db: Connection) -> AsyncIterator[Resolver]:
    def alarm(domain: str, error: TidingsError) -> None:
        db.write(lambda db: alarms.about_directory(db, domain, error))

    network = NetworkFile(home.path)
    network()  # a mistake in the file stops us here, and not half-way
    resolver = Resolver(Domains(Http(network), SqlPins(Direct(db))), alarm)
    try:
        yield resolver
    finally:
        await resolver.close()
        await db.flush()


@asynccontextmanager
async def trial_resolver(network: Network, pins: MemoryPins) -> AsyncIterator[Resolver]:
    resolver = Resolver(Domains(Http(lambda: network), pins))
    try:
        yield resolver
    finally:
        await resolver.close()
