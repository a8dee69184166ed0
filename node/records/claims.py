"""Who says that they are working on a record. A claim is advice to others: it lapses, and stops no edit."""

from collections.abc import Sequence
from typing import Final

from pydantic import Field

from federation import clock
from federation.core import limits
from node.fields import Id, Moment, Output
from node.records.reader import Reader
from node.records.record import Record

ASSIGNED: Final = limits.INTEGER
"""In place of the time at which a claim lapses."""
LONGEST: Final = 7 * limits.DAY


class WorkClaim(Output):
    id: Id
    holder: str
    run: str | None
    until: Moment | None = Field(description="Null if it was assigned, and so does not lapse.")


def standing_claims(reader: Reader, records: Sequence[Record]) -> list[WorkClaim]:
    """List the claims on the records that have not lapsed. One on mail lapses too when its holder loses sight of it."""
    sql = "SELECT name, agent, run, until FROM claims JOIN members ON principal = holder WHERE num = ?"
    return [
        WorkClaim(id=record.id, holder=agent or name, run=run, until=None if until == ASSIGNED else until)
        for record in records
        for name, agent, run, until in reader.db.rows(sql, (record.num,))
        if _stands(until) and (not (record.desk or until == ASSIGNED) or name in reader.seen_by(record))
    ]


def _stands(until: int) -> bool:
    """One that ends later than any can was made by a fast clock, and has lapsed now that the clock is right."""
    return until == ASSIGNED or 0 < until - clock.now() <= LONGEST + limits.CLOCK_SKEW


def at_desk(reader: Reader, record: Record) -> str | None:
    """Name whoever holds a piece of a desk's mail."""
    return next((each.holder for each in standing_claims(reader, [record])), None) if record.desk else None


def of_run(reader: Reader, key: str) -> list[WorkClaim]:
    where = "r.num IN (SELECT num FROM claims WHERE holder = :member AND run = :run) LIMIT 50"
    return standing_claims(reader, reader.select(where, member=reader.access.caller.member.principal, run=key))
