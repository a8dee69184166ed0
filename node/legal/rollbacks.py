"""The times for which this workspace may lack its own past, since it went on from a backup or an older copy."""

from typing import Literal

from federation.core import cbor, limits
from federation.service.transactions import Connection
from node.fields import moment
from node.store import events
from node.store.events import PolicyEvent


class RolledBack(PolicyEvent):
    """What another copy did between `since` and this event is not in these logs."""

    type: Literal["workspace.rolled_back"] = "workspace.rolled_back"
    since: int

    def project(self, db: Connection, seq: int) -> None:
        """Only the log has it."""


def stretches(db: Connection, before: int = limits.INTEGER) -> dict[int, int]:
    """Give the start and the end of what is missing, for each rollback before that event of the policy log."""
    name = RolledBack.model_fields["type"].default
    sql = "SELECT seq, data FROM mentions CROSS JOIN policy_events USING (seq) WHERE seq < ? AND what = ? ORDER BY seq"
    ours = (seq for seq, data in db.rows(sql, (before, name)) if cbor.decode(data).get("type") == name)
    return {each.since: each.cause.time for each in (events.read(db, seq, RolledBack) for seq in ours)}


def cautions(db: Connection, before: int) -> list[str]:
    """Say what mail may be missing, for each rollback before that event of the policy log."""
    return [
        f"This workspace was restored from an earlier copy. What it sent between {moment(since)} and {moment(end)} may "
        "be missing, and so may what it received then, if that was not offered again."
        for since, end in stretches(db, before).items()
    ]
