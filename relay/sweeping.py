"""Ends the envelopes whose time has come, and deletes what nobody can ask about any more.

Each step is short and finds its rows by an index, so a sweep costs what it removes, and mail flows between steps.
What is deleted is gone for good, so nothing is swept by a date that no directory has confirmed.
"""

from collections.abc import Awaitable, Callable

from federation import clock
from federation.core import limits
from federation.core.errors import TidingsError
from federation.service import rates
from federation.service.database import Database
from federation.service.sql import Sql
from relay.mailboxes import KEPT_AFTER_EXPIRY, SWEEP_ROWS, expire
from relay.skipping import WAITING

# A proof this old fails on its time alone, with room to spare if our clock is put back a little.
_NONCES_KEPT = 10 * limits.CLOCK_SKEW


async def sweep(database: Database, confirm_date: Callable[[], Awaitable[None]]) -> None:
    await database.write(lambda db: rates.prune(db, db.now))
    before = clock.now()
    if await database.read(lambda db: _has_work(db, before)):
        try:
            await confirm_date()
        except TidingsError:
            await database.scrub()  # what has been acknowledged is wiped all the same
            raise
        now = min(before, clock.now())  # the clock may have been set while the directory was asked
        while await database.write(lambda db: expire(db, now)):
            pass
        while await database.write(lambda db: _prune(db, now)):
            pass
    await database.scrub()


def _has_work(db: Sql, now: int) -> bool:
    oldest = (
        ("SELECT min(time) FROM nonces", _NONCES_KEPT),
        (f"SELECT min(expires) FROM envelopes WHERE {WAITING}", 0),
        ("SELECT min(expires) FROM envelopes WHERE state NOT IN ('queued', 'collected')", KEPT_AFTER_EXPIRY),
    )
    return any((time := db.execute(sql).get) is not None and time + kept <= now for sql, kept in oldest)


def _prune(db: Sql, now: int) -> bool:
    """Delete a bounded number of rows that nobody can ask about any more. True if there may be more."""
    db.execute(
        "DELETE FROM nonces WHERE time <= "
        "(SELECT max(time) FROM (SELECT time FROM nonces WHERE time < ? ORDER BY time LIMIT ?) AS oldest)",
        (now - _NONCES_KEPT, SWEEP_ROWS),
    )
    nonces = db.changes()
    db.execute(
        "DELETE FROM envelopes WHERE seq IN "
        "(SELECT seq FROM envelopes WHERE state NOT IN ('queued', 'collected') AND expires <= ? "
        "ORDER BY expires LIMIT ?)",
        (now - KEPT_AFTER_EXPIRY, SWEEP_ROWS),
    )
    return max(nonces, db.changes()) >= SWEEP_ROWS
