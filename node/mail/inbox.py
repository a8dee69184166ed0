"""A member's inbox: what was admitted for them, in the order of its arrival.

Mail that several members have is shelved, and not archived, so that it leaves only one member's inbox.
"""

import json

from node.mail import put_away
from node.mail.mail_events import Shelved
from node.records import candidates
from node.records.items import Written
from node.records.reader import COLUMNS, IN_FORCE, REVISION, Reader, visible
from node.records.record import Record
from node.records.timeline import CHANGES_AMONG
from node.records.writer import Writer


def page(reader: Reader, since: int, before: int, limit: int) -> list[tuple[int, Record]]:
    """List the caller's mail and their desks', the newest first, each with its place. Each has its own `desk`."""
    merged: dict[int, Record] = {}
    for member in reader.access.mailboxes:
        for seq, record in of_member(reader, member, since, before, limit):
            merged.setdefault(seq, reader.in_mailbox(record, member))
    return sorted(merged.items(), key=lambda row: -row[0])[:limit]


def of_member(
    reader: Reader, member: bytes, since: int, before: int, limit: int, *, only_external: bool = False
) -> list[tuple[int, Record]]:
    """List one mailbox, the newest first, each with its place."""
    found: list[tuple[int, Record]] = []
    before, count, skips = min(before, reader.at + 1), limit, reader.is_at_head
    while len(found) < limit:
        # The inbox is read in stretches that double, until all that could be wanted is less than a stretch.
        nums = _all_that_may_be(reader, count, only_external=only_external) if count > limit else None
        seqs = put_away.others(reader.db, member, since, before, count, skips=skips) if nums is None else []
        rows = reader.query(
            f"SELECT inbox.seq, {COLUMNS} FROM inbox CROSS JOIN records AS r ON r.num = inbox.num {REVISION} "
            f"WHERE member = :member AND inbox.seq IN ({CHANGES_AMONG}) AND v.status = 'live' "
            f"AND NOT EXISTS (SELECT 1 FROM shelved WHERE num = r.num AND member = :member AND {IN_FORCE}) "
            f"AND {visible('r')} AND r.external >= :external ORDER BY inbox.seq DESC LIMIT :limit",
            member=member,
            external=only_external,
            seqs=json.dumps(seqs),
            nums=json.dumps(nums or []),
            since=since,
            before=before,
            limit=limit - len(found),
        )
        found += [(row[0], reader.record(row[1:])) for row in rows]
        if len(seqs) < count:
            break
        before, count = seqs[-1], count * 2
    return found


def _all_that_may_be(reader: Reader, most: int, *, only_external: bool) -> list[int] | None:
    """List all the records from outside, or all that the caller may see, if those are fewer than `most`."""
    sql = "SELECT num FROM records INDEXED BY foreign_records WHERE external LIMIT ?"
    if only_external and len(foreign := reader.db.rows(sql, (most,))) < most:
        return [num for (num,) in foreign]
    return candidates.all_in_sight(reader, most)


def shelve(writer: Writer, record: Record, *, present: bool) -> Written:
    sql = f"SELECT 1 FROM shelved WHERE num = :num AND member = :member AND {IN_FORCE}"
    if bool(writer.reader.query(sql, num=record.num, member=writer.origin.actor)) == present:
        return writer.unchanged(record)
    event = Shelved(**writer.common(record.id), type="message.shelved" if present else "message.unshelved")
    return writer.result(record, event.write(writer.db))
