"""Attachments, a chunk at a time: they pass through any surface in little memory, and name no file of the node's."""

import base64

from pydantic import Field

from federation.core import limits
from federation.core.parts import Attachment
from node.errors import incomplete, invalid
from node.fields import ById, Id, Input, Output
from node.mail.drafts import Upload
from node.mail.message import PausedSend
from node.operations.context import Context
from node.operations.registry import operation
from node.records.reader import Reader
from node.records.record import Record
from node.store import attachments, contents, short_ids
from node.store.short_ids import id_range


class Piece(Input):
    upload: Upload | None = Field(default=None, description="Left out, it starts a file.")
    index: int = Field(default=0, ge=0, le=limits.ATTACHMENT_BYTES // limits.CHUNK_BYTES)
    data: str = Field(
        max_length=-(-limits.CHUNK_BYTES // 3) * 4,
        description=f"Base64 of {limits.CHUNK_BYTES:,} bytes, or fewer if it is the last.",
    )


class Uploaded(Output):
    upload: Id


class ShownAttachment(Output):
    id: Id
    name: str = Field(description="As its sender gave it. Never use it as a path.")
    size: int
    sha256: str
    received: int
    complete: bool


class Attachments(Output):
    items: list[ShownAttachment]
    next: None = None


class Read(ById):
    offset: int = Field(default=0, ge=0)
    length: int = Field(default=16_384, ge=1, le=limits.CHUNK_BYTES)


class Bytes(Output):
    data: str = Field(description="Base64. It ends with the chunk, so it may be shorter than was asked.")
    next: int | None = Field(description="The offset to go on from.")


@operation("upload", "write")
def upload(context: Context, request: Piece) -> Uploaded:
    """Add a chunk to a file that `send` can then attach. Nothing leaves yet."""
    try:
        data = base64.b64decode(request.data, validate=True)
    except ValueError:
        raise invalid("data: it is not Base64.") from None
    with context.changing():
        return Uploaded(upload=attachments.upload(context.db, context.origin(), request.upload, request.index, data))


@operation("attachment_list", "read")
def attachment_list(context: Context, request: ById) -> Attachments:
    """The files of a message or of a pending approval, or one file."""
    return Attachments(items=[describe(context.reader(), *each) for each in _find(context, request.id)])


@operation("attachment_read", "read")
def attachment_read(context: Context, request: Read) -> Bytes:
    """Some bytes of a file that has arrived whole."""
    if len(found := _find(context, request.id)) != 1:
        raise invalid("Name one file. `attachment_list` has their ids.")
    file = describe(context.reader(), *found[0])
    if not file.complete:
        raise incomplete(file.name, file.received, file.size)
    index, start = divmod(min(request.offset, file.size), limits.CHUNK_BYTES)
    data = (attachments.read(context.db, file.id, index) or b"")[start : start + request.length]
    end = request.offset + len(data)
    return Bytes(data=base64.b64encode(data).decode(), next=end if end < file.size else None)


def of_message(reader: Reader, record: Record) -> list[ShownAttachment]:
    return [describe(reader, record.author, each) for each in _attached(reader, record)]


def describe(reader: Reader, author: bytes, attachment: Attachment) -> ShownAttachment:
    received = attachments.received(reader.db, id_ := attachment.id(author))
    return ShownAttachment(
        id=id_,
        name=attachment.name,
        size=attachment.size,
        sha256=attachment.digest.hex(),
        received=received,
        complete=received == attachment.size,
    )


def _find(context: Context, text: str) -> list[tuple[bytes, Attachment]]:
    """Each with its author."""
    reader, caller = context.reader(), context.caller
    low, high = id_range(text)
    among = "r.num IN (SELECT num FROM attachments WHERE id BETWEEN :low AND :high) LIMIT 2"
    having = [
        (each.author, file) for each in reader.select(among, low=low, high=high) for file in _attached(reader, each)
    ]
    sql = (
        "SELECT DISTINCT approval FROM files JOIN approvals ON approvals.id = approval "
        "WHERE approvals.member = :member "
        "AND state = 'pending' AND (files.id BETWEEN :low AND :high OR approval BETWEEN :low AND :high)"
    )
    for (approval,) in [] if caller.agent else reader.query(sql, member=caller.member.principal, low=low, high=high):
        waiting = [
            (caller.member.principal, file.attachment)
            for each in PausedSend.model_validate_json(contents.get(context.db, approval)).messages
            for file in each.attached
        ]
        if low <= approval <= high:
            return waiting
        having += waiting
    if found := {file.id(author): (author, file) for author, file in having if low <= file.id(author) <= high}:
        if len(found) > 1:
            raise short_ids.ambiguous(text)
        return list(found.values())
    record = reader.find(text)
    return [(record.author, each) for each in _attached(reader, record)]


def _attached(reader: Reader, record: Record) -> list[Attachment]:
    return (reader.message(record).attachments or []) if record.type == "Message" and record.status != "erased" else []
