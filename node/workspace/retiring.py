"""Putting records away: archiving, deleting and erasing, each of which reaches into several subjects.

Erasing leaves no copy of the words in the log's contents, the index, the outbox, the hold or a free page.
"""

from typing import Literal

from pydantic import Field

from federation.core import limits
from federation.core.errors import TidingsError
from federation.core.ids import cid
from federation.service.sqlite import scrub
from node.attention import alarms
from node.errors import NodeCode, denied, invalid
from node.fields import Text
from node.mail import inbox, tallies
from node.mail.inbound import ingest
from node.mail.outbound import endings
from node.markdown import bindings
from node.records import listing, vocabulary
from node.records.call_context import CallContext
from node.records.items import AsDesk, OfRecord, Written
from node.records.record import Record
from node.records.vocabulary import FOLDER
from node.records.writer import Writer
from node.search import index


class Archive(OfRecord, AsDesk):
    if_version: Text | None = None


class Unarchive(Archive):
    pass


class Delete(Archive):
    pass


class Erase(OfRecord):
    yes: Literal[True] = Field(description="It cannot be undone.")


def erase(context: CallContext, request: Erase) -> Written:
    with context.writer(request) as writer:
        record = writer.reader.find(request.id)
        is_own = record.author == context.caller.member.principal and not record.external
        if writer.reader.level(record) not in (("edit", "manage") if is_own else ("manage",)):
            raise denied("Erasing is for a record's author, or someone who manages it.")
        through = writer.reader.access.desks.get(record.desk.principal if record.desk else writer.origin.actor)
        if through and not through.is_whole and not writer.reader.access.allows(record.scope, "manage"):
            raise denied(f"A delegate cannot erase what is {through.desk.name}'s.")
        _require_not_others_mail(writer, record)
        outcome = writer.earlier() or writer.erase(record)
        others = _beside(writer, record) + writer.reader.anchored(record, vocabulary.SUGGESTION, "1")
        for each in others:
            Writer(writer.reader, writer.origin).erase(each)
        for each in (record, *others):
            forget_copies(writer, each)
        index.compact(context.db)
    if not scrub(context.db, patient=True):
        raise TidingsError(
            NodeCode.ALREADY_RUNNING,
            "It is erased, but a long read keeps an old copy in the write-ahead log. Run `tidings erase` again.",
        )
    return outcome


def forget_copies(writer: Writer, record: Record) -> None:
    """Destroy what other subjects have of a record that has been erased."""
    endings.erase(writer.db, record.content, record.num)
    alarms.destroy_proof(writer.db, NodeCode.EQUIVOCATION, cid(record.id))
    bindings.forget_words(writer.db, record.id)
    ingest.discard_held_copies(writer.db, writer.origin, record.id)


def set_status(
    context: CallContext,
    request: Archive,
    action: Literal["archived", "unarchived", "deleted"],
    status: vocabulary.Status,
) -> Written:
    with context.writer(request) as writer:
        if earlier := writer.earlier():
            return earlier
        record = writer.reader.find(request.id)
        writer.require_fields(["status"])
        writer.require(record, "view")
        writer.require_version(record, request.if_version)
        if status != "deleted" and record.status == "live" and record.is_reader and _is_others_too(writer, record):
            return inbox.shelve(writer, record, present=status == "archived")
        if record.kind not in vocabulary.REMARKS:
            writer.require(record)
        elif record.author != writer.origin.actor or writer.origin.agent not in (None, record.agent):
            raise denied(f"A {record.kind} is for its writer to withdraw.")
        _require_not_others_mail(writer, record)
        if status == "deleted" and record.kind == FOLDER:
            _require_deletable(writer, record)
        for each in _beside(writer, record) if status == "deleted" else ():
            if not each.is_gone:
                Writer(writer.reader, writer.origin).revise(each, action, status=status)
        return writer.revise(record, action, status=status)


def _beside(writer: Writer, record: Record) -> list[Record]:
    """List the copies of a message that went separately to its other recipients."""
    return [each for each in tallies.group(writer.reader, record) if each.num != record.num]


def _is_others_too(writer: Writer, record: Record) -> bool:
    """Say whether it is mail that another member has."""
    others = set(writer.reader.readers(record)) - {writer.caller.member.name}
    return (record.external or record.type == "Message") and bool(others)


def _require_not_others_mail(writer: Writer, record: Record) -> None:
    is_author = record.author == writer.origin.actor and not record.external
    if _is_others_too(writer, record) and not is_author and writer.caller.grant:
        raise denied("That is another member's mail too, so only the home's owner can take it from everyone.")


def _require_deletable(writer: Writer, folder: Record) -> None:
    if writer.reader.access.tree.governed(folder.num).by == folder.num:
        writer.require(folder, "manage")
        if writer.origin.agent:
            raise denied("A folder that has its own policy is for a person to delete.")
    if listing.listing(writer.reader, listing.Filter(("live", "archived"), folder=folder.num), limits.INTEGER, 1):
        raise invalid("The folder is not empty. Move or delete what is in it first.")
