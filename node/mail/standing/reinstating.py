"""Listing a member's disputes, and deciding one: the record is put back, or its state is upheld."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from pydantic import Field

from federation.core import limits
from federation.core.ids import cid
from federation.core.parts import STATES, State
from federation.core.thefts import Theft
from node.attention import alarms
from node.errors import NodeCode, invalid
from node.fields import Page, Paging, Text
from node.mail import tallies, updates
from node.mail.standing.dispute_events import DisputeDecided
from node.records.items import Item, OfRecord, Written
from node.records.reader import Reader
from node.records.record import Record
from node.records.writer import Writer

_OPEN = "FROM disputes WHERE member = :member AND ended IS NULL"


class PutBack(OfRecord):
    if_version: Text | None = None


class Uphold(OfRecord):
    pass


class Dispute(Item):
    state: State = Field(description="What a thief may have made it.")
    here: bool = Field(description="That was done in this workspace.")
    holders: list[str] = Field(description="The readers who take it to be so, though it is not so here.")


def page(reader: Reader, request: Paging) -> Page[Dispute]:
    everyones = (islice(_all(reader, request.before, member), request.limit + 1) for member in reader.access.mailboxes)
    found = sorted(chain(*everyones), key=lambda pair: -pair[0].num)[: request.limit + 1]
    return request.page(found, lambda pair: pair[0].num, lambda pair: pair[1])


def reinstate(writer: Writer, request: PutBack, thefts: Sequence[Theft]) -> Written:
    record, dispute = _disputed(writer, request.id)
    writer.require_version(record, request.if_version)
    if not thefts:
        raise invalid(
            f"Your history has no theft, so nothing can be taken back. Ask {', '.join(dispute.holders)} for its chain. "
            f"If you did say that it is {dispute.state}, before a restore or in another copy of this home, that is "
            "final: delete or supersede it here too, and write a new one."
        )
    if record.is_gone and record.home and ((home := writer.reader.by_id(record.home)) is None or home.is_gone):
        raise invalid(f"Its folder is deleted too. Put that back first: {cid(record.home)}.")
    for each in (each for each in tallies.group(writer.reader, record) if each.num != record.num):
        if _of(writer.reader, each, writer.origin.actor):  # a copy that was sent separately
            _put_back(Writer(writer.reader, writer.origin), each, thefts[-1])
    return _put_back(writer, record, thefts[-1])


def uphold(writer: Writer, request: Uphold) -> Written:
    record, dispute = _disputed(writer, request.id)
    if dispute.holders:
        how = f"`tidings delete {cid(record.id)}`"
        if dispute.state == "superseded":
            command = "send WHO" if record.type == "Message" else f"new {record.kind}"
            how = f"`tidings {command} --supersedes {cid(record.id)}`"
        raise invalid(
            f"It is not {dispute.state} here. If that was your own doing, and a restore has lost it, do it again with "
            f"{how}. That ends the dispute."
        )
    updates.forget_what_was_said(writer.db, writer.origin.actor, record.num)
    return _decide(writer, record, None)


def _put_back(writer: Writer, record: Record, theft: Theft) -> Written:
    if record.is_gone:
        Writer(writer.reader, writer.origin).revise(record, "undeleted", status="live")
    return _decide(writer, record, theft)


def _decide(writer: Writer, record: Record, theft: Theft | None) -> Written:
    position, floor = (theft.position, theft.floor) if theft else (None, b"")
    seq = DisputeDecided(**writer.common(record.id), position=position, floor=floor).write(writer.db)
    if not any(_all(writer.reader, limits.INTEGER, writer.origin.actor)):
        alarms.resolve(writer.db, writer.origin.actor, [NodeCode.STATE_DISPUTED])
    return writer.result(record, seq)


def _disputed(writer: Writer, id_: str) -> tuple[Record, Dispute]:
    record = writer.reader.find(id_)
    if found := _of(writer.reader, record, writer.origin.actor):
        return record, found
    why = "Its words are destroyed" if record.status == "erased" else "It is not among those of `tidings disputes`"
    raise invalid(f"{why}, so there is nothing to decide. Only what a thief may have done can be undone.")


def _all(reader: Reader, before: int, member: bytes) -> Iterator[tuple[Record, Dispute]]:
    """Yield a member's disputes about the records before that one, the newest first."""
    sql = f"SELECT DISTINCT num {_OPEN} AND num < :before ORDER BY num DESC"
    for record in filter(None, (reader.by_num(num) for (num,) in reader.query(sql, member=member, before=before))):
        if dispute := _of(reader, record, member):
            yield record, dispute


def _of(reader: Reader, record: Record, member: bytes) -> Dispute | None:
    """Return a member's dispute about the record. One ends by itself when both sides come to agree."""
    rows = reader.query(f"SELECT holder, state {_OPEN} AND num = :num ORDER BY seq", member=member, num=record.num)
    ours = STATES.index(record.state)
    holders = {holder: state for holder, state in rows if holder and STATES.index(state) > ours}
    is_here = bool(ours) and any(holder is None for holder, _ in rows)
    if record.status == "erased" or not (holders or is_here):
        return None
    state = max([record.state, *holders.values()], key=STATES.index)
    return Dispute.of(record, state=state, here=is_here, holders=list(holders))
