"""The version of a revision that is written here commits to its words, and `bound` says whether one has been opened.

A version's salt is made from the salt of its content, which never leaves. So it is kept nowhere, and erasing the words
destroys it.
"""

from typing import TYPE_CHECKING

from federation.core import cbor
from federation.core.commitments import Wording
from federation.core.ids import digest
from federation.core.units import Revision
from node.records.record import Record, Shape
from node.records.record_content import Content
from node.reliance.references import Ref
from node.store import contents

if TYPE_CHECKING:
    from node.records.reader import Reader


def commit(content: Content, shape: Shape, seq: int, time: int) -> bytes:
    """Return the version of the revision that the event `seq` makes."""
    return _wording(content, shape).version(_salt(content, seq, time))


def opening(reader: "Reader", record: Record) -> tuple[Wording, bytes] | None:
    """Return the words and the salt that give a revision's version. One from before commitments has none."""
    if record.status == "erased" or record.type == "Message":
        return None
    if record.external:
        unit = Revision.decode(contents.get(reader.db, record.content))
        wording, salt = unit.wording, unit.version_salt
    else:
        content = reader.said(record)
        wording, salt = _wording(content, record.shape), _salt(content, record.seq, record.revised)
    return (wording, salt) if salt and wording.version(salt) == record.version else None


def wording(reader: "Reader", record: Record) -> Wording:
    """Return the words of a revision that was written here, as its recipients are sent them."""
    return _wording(reader.said(record), record.shape)


def is_bound(reader: "Reader", record: Record) -> bool:
    """Say whether the words that are held here give the revision's version. A message's is the hash of its unit."""
    if record.type == "Message":
        return digest(contents.get(reader.db, record.content)) == record.version
    return opening(reader, record) is not None


def shareable_sources(content: Content) -> list[str]:
    return [each for each in content.sources if Ref.parse(each).boundary != "private"]


def _wording(content: Content, shape: Shape) -> Wording:
    return Wording.model_construct(
        type=shape.type,
        record_kind=shape.kind,
        title=content.title,
        body=content.body,
        facets=content.facets,
        lifecycle=shape.lifecycle,
        sources=shareable_sources(content),
    )


def _salt(content: Content, seq: int, time: int) -> bytes:
    return digest(cbor.encode(["tidings/1 version salt", content.salt, seq, time]))[:16]
