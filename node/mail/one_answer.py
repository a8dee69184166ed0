"""Who answered a request, and the rule that a desk gives one answer however many act for it.

The check runs in the transaction that would write the second answer, and only one transaction writes at a time. So of
two members who answer at once, one is first, and the other is told so with nothing written.
"""

from collections.abc import Callable
from dataclasses import dataclass

from federation.core.errors import TidingsError
from federation.core.ids import cid
from node.access import desks
from node.errors import NodeCode, invalid
from node.fields import moment
from node.mail import expectations
from node.mail.expectations import Response
from node.records import served
from node.records.call_context import W
from node.records.items import MayAnswer, Written
from node.records.reader import Reader
from node.records.record import Record
from node.records.writer import Writer
from node.store.events import Origin


@dataclass(frozen=True)
class Answerer:
    """Who gave a record its present substance, and when."""

    person: bytes
    name: str
    agent: str | None
    time: int
    is_stand_in: bool
    is_removed: bool


def of_record(reader: Reader, record: Record) -> Answerer:
    sql = (
        "SELECT principal, members.name, agent, time, stand_ins.member NOT NULL, removed "
        "FROM changes LEFT JOIN stand_ins USING (seq) JOIN members ON principal = coalesce(stand_ins.member, actor) "
        "WHERE changes.seq = (SELECT min(seq) FROM revisions WHERE num = ? AND version = ?)"
    )
    return Answerer(*reader.db.execute(sql, (record.num, record.basis)).get)


def stand_in_for(reader: Reader, record: Record | None) -> str | None:
    """Name the member who wrote a record in a desk's name, if one did."""
    if record is None or record.external:
        return record.acted_by if record else None
    return found.name if (found := of_record(reader, record)).is_stand_in else None


def record_of(reader: Reader, answer: Response) -> Record | None:
    """Return the record that an answer is, if it is here. `reader` sees everything."""
    if answer.source:
        return reader.by_num(answer.source)
    return reader.by_id(answer.reference.record) if answer.reference else None


def answered_by(reader: Reader, request: Record, principal: bytes | None, answer: Response) -> str | None:
    """Name the person who answered in that recipient's name, if it is a desk. Of an outsider, that is their word."""
    if answer.state == "open" or not reader.db.rows("SELECT 1 FROM stand_ins LIMIT 1"):
        return None
    if name := stand_in_for(reader, record_of(reader.unrestricted(), answer)):
        return name
    sql = (
        "SELECT name FROM evidence LEFT JOIN stand_ins USING (seq) WHERE num = :num AND party = :party AND seq <= :at "
        "AND (doubted IS NULL OR doubted > :at) ORDER BY rank DESC LIMIT 1"
    )
    return next((name for (name,) in reader.query(sql, num=request.num, party=principal)), None)


def answering_agent(reader: Reader, answer: Response) -> str | None:
    """Name the agent that answered for a desk's stand-in. An outsider's is known only if the answer is here."""
    if answer.state == "open" or not reader.db.rows("SELECT 1 FROM stand_ins LIMIT 1"):
        return None
    if (record := record_of(reader.unrestricted(), answer)) is None or not stand_in_for(reader, record):
        return None
    return record.agent if record.external else of_record(reader, record).agent


def judged_by(reader: Reader, request: Record, member: bytes | None, verdict: int | None) -> str | None:
    """Name the person who gave the verdict in the asker's name, or who closed a foreign request in it."""
    if not request.external:
        return stand_in_for(reader, reader.unrestricted().by_num(verdict)) if verdict else None
    sql = (
        "SELECT name FROM closures LEFT JOIN stand_ins USING (seq) WHERE num = :num AND closures.member = :member "
        "AND seq <= :at AND (doubted IS NULL OR doubted > :at) ORDER BY rank DESC LIMIT 1"
    )
    return next((name for (name,) in reader.query(sql, num=request.num, member=member)), None)


def require_first(reader: Reader, origin: Origin, request: Record, *, is_reply: bool = False) -> None:
    """Refuse to answer a desk's mail if a colleague has. A reply also yields to an earlier reply that meets nothing."""
    if not desks.is_desk(reader.db, origin.actor) or origin.actor not in reader.recipients(request):
        return
    everything = reader.unrestricted()
    given = [record_of(everything, expectations.of_member(everything, request, origin.actor))]
    if is_reply and not given[0]:
        where = "r.author = :desk AND v.type = 'Message' AND v.status IN ('live', 'archived')"
        replies = reversed(everything.linked_to(request, "reply_to", where, desk=origin.actor))
        given = [next((each for each in replies if everything.is_addressed(each, request)), None)]
    for record in filter(None, given):
        if _is_a_colleagues(reader, origin, first := of_record(reader, record)):
            who = f"The agent {first.agent}" if first.agent else first.name
            with_what = f", with {cid(record.id)}" if reader.by_num(record.num) else ""
            raise TidingsError(
                NodeCode.ALREADY_ANSWERED,
                f"{who} answered that for {desks.by_principal(reader.db, origin.actor).label} at {moment(first.time)}"
                f"{with_what}, so yours was not sent. To send it all the same, add --again.",
            )


def guarded(change: Callable[[Writer, W], Written]) -> Callable[[Writer, W], Written]:
    """Have a change to a record fail if it makes a desk's second answer, or an answer that could never count.

    What it has made is looked at afterwards, so the way there does not matter. The error undoes the transaction.
    """

    def checked(writer: Writer, request: W) -> Written:
        written = change(writer, request)
        if written.seq != written.before and writer.db.rows("SELECT 1 FROM appointments LIMIT 1"):
            _check_work(writer, written, again=isinstance(request, MayAnswer) and request.again)
        return written

    return checked


def _check_work(writer: Writer, written: Written, *, again: bool) -> None:
    then, now = (writer.reader.unrestricted().as_of(seq) for seq in (written.before, written.seq))
    old, work = then.by_id(written.id), now.by_id(written.id)
    assert work is not None
    earlier = {each.num for each in _asking_for(then, old)} if old else set()
    for asked in _asking_for(now, work):
        recipients = now.recipients(asked)
        if work.author not in recipients:
            theirs = [each.desk for desk, each in writer.reader.access.desks.items() if desk in recipients]
            if theirs and old and asked.num not in earlier:
                raise invalid(
                    f"{theirs[0].label} was asked, and only what is written in that name can answer. Nothing was "
                    f"changed. Use `tidings answer {cid(asked.id)} --relies-on {cid(work.id)}`, or link the two by "
                    "relates_to."
                )
            continue
        was_answer = old and asked.num in earlier and expectations.is_finished(old)
        if expectations.is_finished(work) and not was_answer and not again:
            given = record_of(then, expectations.of_member(then, asked, work.author))
            if given and given.num not in (each.num for each in now.lineage(work)):
                by = None if writer.origin.person == work.author else writer.origin.person
                origin = writer.origin.model_copy(update={"actor": work.author, "by": by})
                require_first(writer.reader.as_of(written.before), origin, asked)


def _asking_for(reader: Reader, work: Record) -> list[Record]:
    return [each for each in served.requests_behind(reader, work) if expectations.fits(work, each)]


def _is_a_colleagues(reader: Reader, origin: Origin, first: Answerer) -> bool:
    """Anyone may correct their own answer, and that of someone who has left."""
    if (first.person, first.agent) == (origin.person, origin.agent) or not (first.is_stand_in or origin.by):
        return False
    return not first.is_removed and not desks.has_successor(reader.db, first.person)
