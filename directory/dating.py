"""Decides whether the directory may sign with the date that its clock gives.

A signature cannot be taken back. One that is dated tomorrow would make the log seem to shrink once the clock is put
right and the log grows, and that is proof of misconduct. So there are two rules:

- A date that has jumped, when measured against the machine's uptime, is signed only once a reader has said the same.
- Whatever anyone says, no log is signed with an earlier date than a shorter one was.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from directory.transparency_log import Log
from federation import clock
from federation.core import limits
from federation.core.errors import Code, TidingsError, attempt, clock_skew
from federation.service.database import Database
from federation.service.running import stop
from federation.service.sql import Sql

T = TypeVar("T")

log = logging.getLogger(__name__)

JUMP = limits.CLOCK_SKEW // 2
PATIENCE = 300
"""Readers of Tidings 0.1.0 never say their date. If no others come for this long, the clock is all that there is."""

_STEADY = 2  # the date has lost its fraction, and is not read at the very moment of the uptime
_REFRESH = JUMP // 2  # so that a replica that starts on another machine sees no jump
_SHORT_WAIT = 3


class Bearing(NamedTuple):
    """A date that was trusted, the uptime then, and what had been signed by then."""

    date: int
    boot: str
    uptime: float
    generation: int = -1
    size: int = 0
    floor: int = 0
    """The latest date that may have been signed for a log shorter than `size`."""
    ceiling: int = 0
    """The latest that may have been signed for any. It is after `date` only if the clock has been put back."""

    def is_of_this_boot(self) -> bool:
        return self.boot == clock.uptime()[0]

    def reckoned(self) -> float:
        """Work out the present date from the uptime. After a reboot, it is only known to be no earlier than this."""
        return self.date + (clock.uptime()[1] - self.uptime if self.is_of_this_boot() else 0)


def begin(db: Sql) -> None:
    """Take the first bearing of a new domain."""
    _store(db, Bearing(clock.now(), *clock.uptime()))


def trusted_dates(db: Sql) -> tuple[int, int]:
    """Return the earliest that the date can be, and what it most likely is, for an operator's command."""
    stored, now = _stored(db), clock.now()
    if stored is None or abs(now - (reckoned := int(stored.reckoned()))) <= JUMP:
        return now, now
    return min(now, reckoned), reckoned if stored.is_of_this_boot() else max(now, reckoned)


class _NotYet(Exception):
    """The job must be run again: after a moment, or once a new bearing is stored."""

    def __init__(self, seconds: int | None = None) -> None:
        self.seconds = seconds


class _Doubt:
    """What readers have said while the date is in doubt. One that can say its own does so right after its refusal."""

    def __init__(self) -> None:
        self._silent, self._since, self._is_contradicted = 0, 0.0, False

    def is_hopeless_after(self, said: int | None) -> bool:
        """Note a request that confirms nothing. True once readers who cannot say have waited long, and none differs."""
        if not self._silent:
            self._since = clock.elapsed()
        self._silent = max(0, self._silent + (1 if said is None else -1))
        self._is_contradicted |= bool(said)
        return not self._is_contradicted and clock.elapsed() - self._since >= PATIENCE


class Dating:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._signed: Bearing | None = None
        """When this process last let something be signed."""
        self._doubt: _Doubt | None = None
        self._is_stale = False
        self._refreshing: asyncio.Task[None] | None = None

    async def run(self, job: Callable[[Sql, int], T], *, said: int | None = None, growing: bool = False) -> T:
        """Run a job that signs, with a snapshot and the date, or raise `clock_skew`.

        `said` is the date by the reader's clock. With `growing`, the date must do for a longer log too.
        """

        def look(db: Sql, now: int) -> T:
            outcome = attempt(job, db, now)  # first, since it may need to begin the snapshot
            self._check(db, now, said, growing=growing)
            if isinstance(outcome, TidingsError):
                raise outcome
            return outcome

        while True:
            try:
                outcome = await self._database.witness(look)
                break
            except _NotYet as wait:
                await (asyncio.sleep(wait.seconds) if wait.seconds else self._take_bearing(said))
        if self._is_stale and not self._refreshing:
            self._refreshing = asyncio.create_task(self._refresh())
        return outcome

    async def date(self, *, said: int | None = None, growing: bool = False) -> int:
        """Return the date, if this process may sign by its own clock, which need not be the database's."""
        now = await self.run(lambda _, now: now, said=said, growing=growing)
        if abs(now - clock.now()) > limits.CLOCK_SKEW:
            raise clock_skew("The database's answer", now, clock.now())
        return now

    async def close(self) -> None:
        await stop(*filter(None, [self._refreshing]))

    def _check(self, db: Sql, now: int, said: int | None, *, growing: bool) -> None:
        stored, its_log = _stored(db), Log(db)
        if abs(self._drift(stored, now, said)) > _STEADY:
            raise _NotYet
        known = self._known(stored, its_log)
        earliest = max([0, *(each.ceiling if growing or each.size != its_log.size else each.floor for each in known)])
        if now < earliest:
            raise _NotYet(earliest - now) if earliest - now <= _SHORT_WAIT else _put_back(earliest - now, now)
        self._signed = _following(known, its_log, now)
        self._is_stale = stored not in known or now - known[0].date > _REFRESH or known[0].size != its_log.size

    def _known(self, stored: Bearing | None, its_log: Log) -> list[Bearing]:
        """List the bearings that are of this log: the stored one first, and then this process's own."""
        return [each for each in (stored, self._signed) if each and each.generation == its_log.generation]

    def _drift(self, stored: Bearing | None, now: int, said: int | None) -> float:
        """Return by how much the clock has been set since the last bearing. Raise if that is a jump, unconfirmed."""
        basis = stored if stored and stored.is_of_this_boot() else self._signed or stored
        drift = now - basis.reckoned() if basis else 0
        is_stored = stored is not None and abs(now - stored.reckoned()) <= JUMP  # by another replica
        if abs(drift) <= JUMP or is_stored:
            self._doubt = None
        elif said is None or abs(said - now) > limits.CLOCK_SKEW:
            error = _jumped(drift, now, after_reboot=not (basis and basis.is_of_this_boot()))
            if (doubt := self._doubt) is None:
                doubt = self._doubt = _Doubt()
                log.warning("%s", error.message)
            if not doubt.is_hopeless_after(said):
                raise error
        return drift

    async def _take_bearing(self, said: int | None) -> None:
        def take(db: Sql, now: int) -> None:
            stored, its_log = _stored(db), Log(db)
            is_steady = abs(self._drift(stored, now, said)) <= _STEADY
            known = self._known(stored, its_log)
            # Another process may have signed at any moment until the clock was set.
            latest = now if is_steady else int(stored.reckoned()) if stored and stored in known else 0
            _store(db, _following(known, its_log, now, latest))

        await self._database.write(lambda db: take(db, int(db.now)))

    async def _refresh(self) -> None:
        """Store a new bearing beside the lookups, which must go on while the database takes no writes."""
        try:
            with suppress(TidingsError):
                await self._take_bearing(0)  # it confirms nothing, and is no reader that waits
        finally:
            self._refreshing = None


def _following(known: list[Bearing], its_log: Log, now: int, latest: int = 0) -> Bearing:
    """Make the next bearing. Nothing that was signed since the known ones has a date after `latest`."""
    ceiling = max([now, latest, *(each.ceiling for each in known)])
    floors = (each.floor if each.size == its_log.size else max(latest, each.ceiling) for each in known)
    return Bearing(now, *clock.uptime(), its_log.generation, its_log.size, max(floors, default=0), ceiling)


def _stored(db: Sql) -> Bearing | None:
    row = db.execute(f"SELECT {', '.join(Bearing._fields)} FROM bearing").fetchone()
    return Bearing(*row) if row else None


def _store(db: Sql, bearing: Bearing) -> None:
    db.execute("DELETE FROM bearing")
    db.execute("INSERT INTO bearing VALUES (1, ?, ?, ?, ?, ?, ?, ?)", tuple(bearing))


def _jumped(drift: float, now: int, *, after_reboot: bool) -> TidingsError:
    how = "has moved, while it was down, by" if after_reboot else "has jumped by"
    return TidingsError(
        Code.CLOCK_SKEW,
        f"The directory's clock {how} {drift:+,.0f} seconds. It signs nothing until that is put right, or a reader's "
        "clock says the same.",
        server_time=now,
    )


def _put_back(seconds: int, now: int) -> TidingsError:
    return TidingsError(
        Code.CLOCK_SKEW,
        f"The directory has signed a date that is {seconds:,} seconds ahead of its clock, and waits for that date. If "
        "its clock is right now, its operator can end the wait with `tidings domain rotate log`.",
        server_time=now,
    )
