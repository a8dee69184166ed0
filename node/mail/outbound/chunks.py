"""The units that carry a message's attachments. Each is made when it is needed, and is the same every time."""

from federation.core import cbor
from federation.core.ids import digest
from federation.core.units import Chunk, Message, Party
from federation.service.transactions import Connection
from node.store import attachments, contents


def count(message: Message) -> int:
    return sum(len(each.chunks) for each in message.attachments or ())


def message_of(db: Connection, num: int) -> Message:
    return Message.decode(
        contents.get(db, db.execute("SELECT content FROM revisions WHERE num = ? LIMIT 1", (num,)).get)
    )


def payload(db: Connection, message: Message, to: bytes, part: int) -> bytes:
    """Make one chunk's unit. Parts are counted through all the message's attachments."""
    for attachment in message.attachments or ():
        if part < len(attachment.chunks):
            break
        part -= len(attachment.chunks)
    id_ = attachment.id(message.author)
    return Chunk(
        author=message.author,
        audience=[Party(principal=to)],
        salt=digest(cbor.encode([message.salt, id_, part]))[:16],
        time=message.time,
        message=message.id,
        attachment=id_,
        index=part,
        data=attachments.read(db, id_, part) or b"",
    ).encode()
