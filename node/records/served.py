"""Finds the requests that a record was written for. A decision that has answered one can only be superseded."""

from node.records import possible_answers
from node.records.reader import STANDS, Reader, visible
from node.records.record import Record

_DERIVED_FROM = f"""
    WITH RECURSIVE replaced (num) AS (
        SELECT :num UNION SELECT target FROM replaced CROSS JOIN links ON source = replaced.num
        CROSS JOIN possible_answers ON possible_answers.num = target
        CROSS JOIN records AS earlier ON earlier.num = target
        WHERE relation = 'supersedes' AND {STANDS} AND earlier.expect IS NULL AND {visible("earlier")}
    ) SELECT target FROM replaced CROSS JOIN links ON source = replaced.num WHERE relation = 'derived_from' AND {STANDS}
"""


def requests_behind(reader: Reader, record: Record) -> list[Record]:
    """List the requests that it, or something which it replaces, was derived from."""
    if not possible_answers.may_be_one(reader.db, record.num):
        return []
    return reader.select(f"r.num IN ({_DERIVED_FROM}) AND r.expect != 'none' ORDER BY r.num", num=record.num)


def has_served(reader: Reader, record: Record) -> bool:
    """Whether it is a decision that answers a request which was put to its author."""
    return record.kind == "decision" and any(
        each.expect == "decision" and record.author in reader.recipients(each)
        for each in requests_behind(reader, record)
    )
