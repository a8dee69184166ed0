"""Rates. All that a bucket keeps is the time at which it will be full again, and once that has passed, nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from federation.core.errors import Code, TidingsError
from federation.service.sql import Sql, marks, rows

TABLES = Path(__file__).with_name("daemon.sql")

BURST_SECONDS = 10


@dataclass(frozen=True)
class Rate:
    what: str
    key: bytes
    per_second: float

    def after_one(self, full_at: float, now: float) -> float:
        """When the bucket is full again, with one more taken. It raises if there is none to take."""
        cost = 1 / self.per_second
        burst = max(BURST_SECONDS, cost)
        owed = min(max(full_at - now, 0), burst)  # the clock may have been put back
        if owed + cost > burst + 1e-6:
            raise TidingsError(Code.RATE_LIMITED, f"The rate of {self.what} is {self.per_second:g} a second.")
        return now + owed + cost


class Buckets:
    """Those that one transaction draws on. Each is read once, and written by `save`. Replicas share them."""

    def __init__(self, db: Sql, now: float) -> None:
        self._db, self._now = db, now
        self._full_at: dict[bytes, float] = {}

    def take(self, rates: Sequence[Rate]) -> None:
        """One from each bucket, or none from any: a sender over its own rate uses up nobody else's."""
        keys = [rate.what.encode() + b"\0" + rate.key for rate in rates]
        if new := [key for key in keys if key not in self._full_at]:
            self._full_at |= dict.fromkeys(new, 0)
            self._full_at |= rows(self._db, f"SELECT key, full_at FROM rates WHERE key IN ({marks(new)})", new)
        self._full_at |= [
            (key, rate.after_one(self._full_at[key], self._now)) for key, rate in zip(keys, rates, strict=True)
        ]

    def save(self) -> None:
        sql = "INSERT INTO rates VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET full_at = excluded.full_at"
        self._db.executemany(sql, [bucket for bucket in self._full_at.items() if bucket[1]])


def take(db: Sql, rate: Rate, now: float) -> None:
    (buckets := Buckets(db, now)).take([rate])
    buckets.save()


def prune(db: Sql, now: float) -> None:
    """With those that are further ahead than any bucket can be, since the clock was put back."""
    db.execute("DELETE FROM rates WHERE full_at < ? OR full_at > ?", (now, now + 3600))
