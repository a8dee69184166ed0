"""Finds the requests that a record was written for. A decision that has answered one can only be superseded."""

from node.records import possible_answers
from node.records.reader import Reader
from node.records.record import Record


def requests_behind(reader: Reader, record: Record) -> list[Record]:
    """List the requests that it, or something which it replaces, was derived from."""
    records, seen, found = [record], {record.num}, []
    for each in (each for each in records if possible_answers.may_be_one(reader.db, each.num)):
        for link in reader.linked_from(each, ("derived_from", "supersedes")):
            if link.other.num not in seen:
                seen.add(link.other.num)
                if link.other.expect not in (None, "none") and link.relation == "derived_from":
                    found.append(link.other)
                elif link.relation == "supersedes" and not link.other.expect:
                    records.append(link.other)
    return found


def has_served(reader: Reader, record: Record) -> bool:
    """Whether it is a decision that answers a request which was put to its author."""
    return record.kind == "decision" and any(
        each.expect == "decision" and record.author in reader.recipients(each)
        for each in requests_behind(reader, record)
    )
