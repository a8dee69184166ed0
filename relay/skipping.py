"""Remembers how far the head of a mailbox is all mail that its collector skips.

A domain that floods a mailbox is skipped for as long as the flood lasts. Without this, each collect would read the
whole flood again. What is remembered stays true, since new mail only ever gets a higher number.
"""

from collections.abc import Sequence

from federation.core import limits
from federation.core.ids import digest
from federation.service.sql import marks
from federation.service.writing import Writing

WAITING = "state IN ('queued', 'collected')"
WAITING_AFTER = f"{WAITING} AND recipient IN (?) AND seq > ?"
"""A mailbox's envelopes after a number. With `=`, PostgreSQL might find their order by reading every mailbox's."""
SHARE = "coalesce(share, home)"


def unskipped(homes: Sequence[str]) -> str:
    """Give the condition on an envelope that is not to be left out. It takes the domains twice."""
    return f"home NOT IN ({marks(homes)}) AND {SHARE} NOT IN ({marks(homes)})"


def pass_over(db: Writing, recipient: bytes, homes: Sequence[str]) -> int:
    """Give a number up to which all that waits in the mailbox is from those domains."""
    if not homes:
        return 0
    which = digest(" ".join(sorted(homes)).encode())
    sql = "SELECT seq FROM skipped WHERE recipient = ? AND homes = ? AND expires > ?"
    passed: int = db.execute(sql, (recipient, which, int(db.now))).get or 0
    wanted = db.execute(
        f"SELECT seq FROM envelopes WHERE {WAITING_AFTER} AND {unskipped(homes)} ORDER BY recipient, seq LIMIT 1",
        (recipient, passed, *homes, *homes),
    ).get
    last = db.execute(
        f"SELECT seq, expires FROM envelopes WHERE {WAITING_AFTER} AND seq < ? "
        "ORDER BY recipient DESC, seq DESC LIMIT 1",
        (recipient, passed, wanted or limits.INTEGER),
    ).get
    if not last:
        return passed
    db.execute(
        "INSERT INTO skipped VALUES (?, ?, ?, ?) ON CONFLICT (recipient) "
        "DO UPDATE SET homes = excluded.homes, seq = excluded.seq, expires = excluded.expires",
        (recipient, which, *last),
    )
    return int(last[0])
