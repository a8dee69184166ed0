"""Ends the envelopes whose time has come, and deletes what nobody can ask about any more.

Each step is short and finds its rows by an index, so a sweep costs what it removes, and mail flows between steps.
"""

from federation import clock
from federation.core import limits
from federation.service import rates
from federation.service.database import Database
from federation.service.sql import Sql
from relay.mailboxes import KEPT_AFTER_EXPIRY, SWEEP_ROWS, expire


async def sweep(database: Database) -> None:
    await database.write(lambda db: rates.prune(db, db.now))
    while await database.write(lambda db: expire(db, clock.now())):
        pass
    while await database.write(lambda db: _prune(db, clock.now())):
        pass
    await database.scrub()


def _prune(db: Sql, now: int) -> bool:
    """Delete a bounded number of rows that nobody can ask about any more. True if there may be more."""
    # A proof this old fails on its time alone, with room to spare if our clock is put back a little.
    db.execute(
        "DELETE FROM nonces WHERE time <= "
        "(SELECT max(time) FROM (SELECT time FROM nonces WHERE time < ? ORDER BY time LIMIT ?) AS oldest)",
        (now - 10 * limits.CLOCK_SKEW, SWEEP_ROWS),
    )
    nonces = db.changes()
    db.execute(
        "DELETE FROM envelopes WHERE seq IN "
        "(SELECT seq FROM envelopes WHERE state NOT IN ('queued', 'collected') AND expires <= ? "
        "ORDER BY expires LIMIT ?)",
        (now - KEPT_AFTER_EXPIRY, SWEEP_ROWS),
    )
    return max(nonces, db.changes()) >= SWEEP_ROWS
