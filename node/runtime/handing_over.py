"""Waits while a running node does the work of a `sync`.

A busy node is never idle, so the wait is only for what was there when it began, and then for the answers to that.
"""

import asyncio

from federation import clock
from federation.core.errors import TidingsError
from federation.service.transactions import Connection
from node.access import member_states
from node.errors import NodeCode
from node.home import Home
from node.installation.spool import Spool
from node.mail.outbound import delivery_status, dispositions
from node.runtime import periodic_checks

_PAUSE = 0.1
_PATIENCE = 30.0


async def let_the_node(home: Home, db: Connection, spool: Spool) -> TidingsError | None:
    """Wait until the node has tried all that is due now, and the answers that it then owes."""
    if failure := await _wait(home, db, spool):
        return failure
    await db.write(dispositions.gather)
    return await _wait(home, db, spool)


async def _wait(home: Home, db: Connection, spool: Spool) -> TidingsError | None:
    queued, spooled, left, deadline = delivery_status.last_id(db), spool.last_seq(), None, 0.0
    while home.is_served():
        work = (
            delivery_status.untried(db, queued),
            member_states.only_active(db, spool.untried(spooled)),
            periodic_checks.due(db, 0),
        )
        if not any(work):
            break
        if left != (progress := (work, db.pragma("data_version"))):
            left, deadline = progress, clock.elapsed() + _PATIENCE
        elif clock.elapsed() > deadline:
            return TidingsError(
                NodeCode.NODE_UNRESPONSIVE,
                f"The running node has done nothing for {_PATIENCE:g} seconds. Is it suspended? "
                "The mail is safe. See the node's log.",
            )
        await asyncio.sleep(_PAUSE)
    return None
