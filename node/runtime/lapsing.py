"""Runs retention: hourly in a node, at each `sync`, and when an administrator asks. Never by an unconfirmed date."""

import asyncio
import logging
import threading
from collections.abc import Callable
from contextlib import closing

from federation import clock
from federation.core.errors import TidingsError
from federation.core.names import domain_of
from federation.service.errors import Damaged
from federation.service.transactions import Connection
from node.access import members
from node.home import Home
from node.identity.resolvers import resolving
from node.legal import retention_rules
from node.runtime.workers import surviving
from node.workspace.opening import open_workspace

log = logging.getLogger(__name__)

_PAUSE = 3600


async def confirmed_date(home: Home, db: Connection) -> int:
    """Return the date, once a member's directory has agreed with it. A workspace with no address has only its clock."""
    if domains := [domain_of(each.address) for each in members.present(db) if each.address]:
        async with resolving(home, db) as resolver:
            await resolver.logs.confirm_date(domains[0])
    return clock.now()


async def run_once(home: Home, db: Connection) -> None:
    """Erase what is due, in a thread. If that cannot be done now, it waits for the next time."""
    stopping = threading.Event()

    def between_batches(*_: object) -> None:
        if stopping.is_set():
            raise asyncio.CancelledError

    try:
        if retention_rules.in_force(db):
            await asyncio.to_thread(_enforce, home, await confirmed_date(home, db), between_batches)
    except Damaged:
        raise
    except TidingsError as error:
        log.warning("Retention waits: %r", error.message)
    finally:
        stopping.set()


async def run_hourly(home: Home, db: Connection) -> None:
    while True:
        async with surviving(home):
            await run_once(home, db)
        await asyncio.sleep(_PAUSE)


def _enforce(home: Home, now: int, progress: Callable[[str, int, int], None]) -> None:
    from node.workspace import retention  # a node with no rule of retention never loads it

    with closing(open_workspace(home)) as db:
        if erased := retention.enforce(db, now, progress)[0]:
            log.info("Retention has erased %d records.", erased)
