"""Who says that they are working on a record. A claim is advice to others: it lapses, and stops no edit."""

from collections.abc import Sequence

from federation import clock
from node.fields import Id, Moment, Output
from node.records.reader import Reader
from node.records.record import Record


class WorkClaim(Output):
    id: Id
    holder: str
    run: str | None
    until: Moment


def standing_claims(reader: Reader, records: Sequence[Record]) -> list[WorkClaim]:
    """List the claims on the records that have not lapsed."""
    sql = "SELECT coalesce(agent, name), run, until FROM claims JOIN members ON principal = holder WHERE num = ?"
    return [
        WorkClaim(id=record.id, holder=holder, run=run, until=until)
        for record in records
        for holder, run, until in reader.db.rows(sql, (record.num,))
        if until > clock.now()
    ]


def of_run(reader: Reader, key: str) -> list[WorkClaim]:
    where = "r.num IN (SELECT num FROM claims WHERE holder = :member AND run = :run) LIMIT 50"
    return standing_claims(reader, reader.select(where, member=reader.access.caller.member.principal, run=key))
