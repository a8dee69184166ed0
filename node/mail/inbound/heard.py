"""Checkpoints that came in envelopes and differ from ours, kept until their directory has accounted for them.

A directory that shows two people different logs is found out when they write to each other.
"""

from federation.core.checkpoints import Checkpoint
from federation.core.errors import TidingsError
from federation.service.transactions import Connection

_ONE = "sender = ? AND domain = ?"


def note(db: Connection, sender: bytes, domains: set[str], checkpoints: list[bytes], now: int) -> None:
    """Keep those that are not of the very log that we have pinned. A sender speaks only of its domain and ours.

    Its latest will do, since it has held that one to all that it saw before.
    """
    for data in checkpoints:
        try:
            shown = Checkpoint.parse(data)
        except TidingsError:
            continue
        pinned = db.execute("SELECT data FROM pinned_checkpoints WHERE domain = ?", (shown.domain,)).get
        if shown.domain in domains and not (pinned and Checkpoint.parse(pinned).tree == shown.tree):
            sql = "INSERT INTO heard_checkpoints VALUES (?, ?, ?, ?, 0) ON CONFLICT DO UPDATE SET data = ?3"
            db.execute(sql, (sender, shown.domain, data, now))


def read(db: Connection, sender: bytes, domain: str) -> tuple[bytes, int]:
    """Return the checkpoint, and when one was first heard."""
    data, time = db.execute(f"SELECT data, time FROM heard_checkpoints WHERE {_ONE}", (sender, domain)).get
    return data, time


def put_off(db: Connection, sender: bytes, domain: str, until: float) -> None:
    db.execute(f"UPDATE heard_checkpoints SET due = ? WHERE {_ONE}", (until, sender, domain))


def forget(db: Connection, sender: bytes, domain: str, data: bytes) -> None:
    db.execute(f"DELETE FROM heard_checkpoints WHERE {_ONE} AND data = ?", (sender, domain, data))


def hurry(db: Connection) -> None:
    db.execute("UPDATE heard_checkpoints SET due = 0")
