"""The format of a disclosure's folder. See `specs/disclosure.md`.

A disclosure is made in parts. Each has a seal, which lists what that part adds to which files. Part 0 is the cover,
and each other has one page of exhibits: a message, a shared record, or a unit that was never admitted.
"""

from functools import cached_property
from typing import Final, Literal

from federation.core import cose
from federation.core.parts import Facet
from federation.core.units import Content, decode_unit
from federation.core.wire import Count, Hash, Part, Time, Wire
from federation.files import Stored

FORMAT: Final = 1
MANIFEST: Final = "manifest.jsonl"
INDEX: Final = "index.html"
TABLE: Final = "index.csv"
UNFINISHED: Final = "UNFINISHED.txt"
CONTENTS: Final = (MANIFEST, INDEX, TABLE, "pages", "data", "attachments")


class SealedPiece(Part):
    """Some bytes of a file. A file is its pieces, in the order of the seals."""

    path: str
    size: Count
    digest: Hash


class Cover(Part):
    time: Time
    by: str
    reason: str
    selection: str
    correspondents: list[str]
    counts: dict[str, Count]
    cautions: list[str] | None = None
    """When mail may be missing, since the workspace was restored."""
    history: list[bytes]
    """That of the workspace's owner, whose signing key seals each part."""
    provenance: bytes | None = None


class PartSeal(Wire):
    of: Literal["disclosure"]
    format: Count
    disclosure: Hash
    """The hash of its event in the policy log."""
    part: Count
    parts: Count
    pieces: list[SealedPiece]
    cover: Cover | None = None


class KeptWords(Stored):
    title: str
    body: str
    facets: dict[str, Facet]


class Occurrence(Stored):
    """One thing that happened to an exhibit."""

    time: int
    what: str
    by: str | None = None
    to: str | None = None
    note: str | None = None
    held: int | None = None
    """When a unit from outside was put in the hold, if it never left that for a mailbox."""
    accepted: int | None = None
    """When it entered the mailbox. Its `time` is then its sender's word."""
    words: KeptWords | None = None
    """What was written here."""
    payload: bytes | None = None
    """A unit that was sent from here. Only the seal vouches for it."""
    signed: bytes | None = None
    """A unit that came from outside."""
    provenance: int | None = None
    """The place, in its volume, of the proof of whose key signed that."""

    @cached_property
    def unit(self) -> Content | None:
        payload = cose.parse("unit", self.signed).payload if self.signed else self.payload
        return decode_unit(payload) if payload else None


class Enclosed(Stored):
    name: str
    size: int
    sha256: bytes
    path: str | None
    """None if it has not arrived whole."""


class DisclosedItem(Stored):
    number: int
    thread: int
    id: str
    kind: str
    time: int
    author: str
    external: bool
    to: list[str]
    folder: str | None = None
    marks: list[str] = []
    steps: list[Occurrence] = []
    files: list[Enclosed] = []


class Volume(Stored):
    """The exhibits of one part."""

    continues: bool
    """Its first thread began in the part before."""
    exhibits: list[DisclosedItem]
    provenances: list[bytes]


def page_path(part: int) -> str:
    return f"pages/{part:04}.html"


def data_path(part: int) -> str:
    return f"data/{part:04}.json"
