"""Quotas and rates: what one envelope counts against."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from federation.core.errors import Code, TidingsError
from federation.service.rates import Buckets, Rate
from federation.service.sql import Sql, marks, rows
from relay.settings import Quota, RelaySettings

Key = tuple[str, bytes]

_WHAT = {
    "sender": "this sender to this mailbox",
    "domain_in_mailbox": "this domain to this mailbox",
    "mailbox": "this mailbox",
    "domain": "this domain",
    "total": "this relay",
}
_THOSE = f"({marks(_WHAT, 'quota = ? AND key = ?', ' OR ')})"


class Way(NamedTuple):
    """From a sender to a mailbox."""

    sender: bytes
    home: str
    recipient: bytes

    @property
    def keys(self) -> list[Key]:
        home = self.home.encode()
        return list(
            zip(_WHAT, (self.recipient + self.sender, self.recipient + home, self.recipient, home, b""), strict=True)
        )


class Ledger:
    """What one transaction's envelopes count against. Each count is read once, and written by `save`."""

    def __init__(self, db: Sql, settings: RelaySettings, now: float) -> None:
        self._db, self._buckets = db, Buckets(db, now)
        self._quotas: list[Quota] = [getattr(settings, name) for name in _WHAT]
        self._used: dict[Key, list[int]] = {}
        self._ways: dict[Way, tuple[list[list[int]], list[Rate]]] = {}

    def require_room(self, way: Way, size: int) -> None:
        for what, quota, (envelopes, used) in zip(_WHAT.values(), self._quotas, self._of(way)[0], strict=True):
            if envelopes >= quota.envelopes or used + size > quota.bytes:
                raise TidingsError(
                    Code.QUOTA_EXCEEDED,
                    f"The quota of {what} is full (envelopes: {quota.envelopes:,}; bytes: {quota.bytes:,}). "
                    "There will be room when waiting mail is collected.",
                )

    def take(self, way: Way, size: int) -> None:
        """Count the envelope, or raise having counted nothing."""
        self.require_room(way, size)
        counts, rates = self._of(way)
        self._buckets.take(rates)
        for count in counts:
            count[0] += 1
            count[1] += size

    def save(self) -> None:
        self._buckets.save()
        self._db.executemany(
            "INSERT INTO usage VALUES (?, ?, ?, ?) ON CONFLICT (quota, key) "
            "DO UPDATE SET envelopes = excluded.envelopes, bytes = excluded.bytes",
            [(*key, *count) for key, count in self._used.items() if count[0]],
        )

    def _of(self, way: Way) -> tuple[list[list[int]], list[Rate]]:
        if way not in self._ways:
            keys = way.keys
            sql = f"SELECT quota, key, envelopes, bytes FROM usage WHERE {_THOSE}"
            for name, key, *count in rows(self._db, sql, [part for pair in keys for part in pair]):
                self._used.setdefault((name, key), count)
            self._ways[way] = (
                [self._used.setdefault(key, [0, 0]) for key in keys],
                [
                    Rate(_WHAT[name], key, quota.per_second)
                    for (name, key), quota in zip(keys, self._quotas, strict=True)
                ],
            )
        return self._ways[way]


def give_back(db: Sql, ended: Iterable[tuple[Way, int]]) -> None:
    """Each is an envelope's way and size."""
    counts, sizes = Counter[Way](), Counter[Way]()
    for way, size in ended:
        counts[way] += 1
        sizes[way] += size
    for way, count in counts.items():
        keys = [part for key in way.keys for part in key]
        db.execute(f"DELETE FROM usage WHERE {_THOSE} AND envelopes = ?", [*keys, count])
        db.execute(
            f"UPDATE usage SET envelopes = envelopes - ?, bytes = bytes - ? WHERE {_THOSE}", [count, sizes[way], *keys]
        )


def fullest(db: Sql, name: str, quota: Quota, limit: int) -> list[tuple[bytes, int, int, float]]:
    """The keys that use most of one quota, each with its envelopes, its bytes, and how full that is."""
    fullness = (
        "CASE WHEN envelopes * 1.0 / :envelopes > bytes * 1.0 / :bytes THEN envelopes "
        "* 1.0 / :envelopes ELSE bytes * 1.0 / :bytes END"
    )
    sql = f"SELECT key, envelopes, bytes, {fullness} FROM usage WHERE quota = :name ORDER BY 4 DESC, key LIMIT :limit"
    found = rows(db, sql, {"name": name, "limit": limit, "envelopes": quota.envelopes, "bytes": quota.bytes})
    return [(key, envelopes, size, float(share)) for key, envelopes, size, share in found]
