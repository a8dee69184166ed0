"""What units say of records and files: references to them, and where they stand."""

from collections.abc import Sequence
from typing import Annotated, Final, Literal, Self

from pydantic import Field, model_validator

from federation.core import cbor, limits
from federation.core.ids import digest
from federation.core.wire import Count, Defaulted, Hash, Part, Random, Time

Word = Annotated[str, Field(max_length=64, pattern=r"^\w+$")]  # `\w{1,64}` takes 30 ms to compile
Boundary = Literal["shareable", "private"]
State = Literal["current", "superseded", "retracted"]
Facet = bool | int | str | Annotated[list[bool | int | str], Field(fail_fast=True)]
Order = Annotated[list[Count], Field(min_length=3, max_length=3)]

STATES: Final[tuple[State, ...]] = ("current", "superseded", "retracted")
"""A record only ever moves to the right, unless its author reinstates it after a theft."""


class Reference(Part):
    """A strong reference. Its location is the record's id."""

    record: Hash
    version: Hash
    authority: Hash
    observed: Time
    role: Word
    boundary: Boundary


class Enclosure(Part):
    """A record that is sealed into a message. It is named by its salt, so it can only be one of the sender's."""

    salt: Random
    version: Hash


class Claim(Part):
    """A link, as its source's author claims it."""

    relation: Word
    target: Hash


class Standing(Part):
    version: Hash
    basis: Hash
    """The last version that was not a minor edit."""
    state: Defaulted[State] = "current"
    successors: Defaulted[Annotated[list[Hash], Field(max_length=limits.SUCCESSORS)]] = []
    causes: Defaulted[Annotated[list[Hash], Field(max_length=limits.CAUSES)]] = []
    """It is at risk if there are any."""
    cleared: Defaulted[Annotated[list[Hash], Field(max_length=limits.CLEARED)]] = []
    reinstated: Count | None = None
    """The position of a `revoke` or `recover`. Its author takes back what that thief superseded or retracted."""


class Attachment(Part):
    name: Annotated[str, Field(min_length=1, max_length=255)]
    size: Annotated[Count, Field(le=limits.ATTACHMENT_BYTES)]
    digest: Hash
    salt: Random
    chunks: Annotated[list[Hash], Field(fail_fast=True)]

    @model_validator(mode="after")
    def _has_its_chunks(self) -> Self:
        if len(self.chunks) != -(-self.size // limits.CHUNK_BYTES):
            raise ValueError("the number of chunks does not fit the size")
        return self

    def id(self, author: bytes) -> bytes:
        return digest(cbor.encode(["tidings/1 attachment", author, self.salt, self.size, self.digest, self.chunks]))

    def has(self, index: int, data: bytes) -> bool:
        size = min(limits.CHUNK_BYTES, self.size - index * limits.CHUNK_BYTES)
        return index < len(self.chunks) and len(data) == size and digest(data) == self.chunks[index]


def sortable(order: Sequence[int]) -> bytes:
    """Spell an order, or the start of one, as bytes that sort as it does."""
    return b"".join(each.to_bytes(8) for each in order)


def cause(relied_on: bytes, what: str, basis: bytes, reinstated: bytes = b"") -> bytes:
    """Name one way in which one version stopped being current. Everyone who sees that happen gets the same name.

    `reinstated` is the `floor` of the theft after which the record was last reinstated. A retraction is then new.
    """
    occasion = basis if what == "revised" else reinstated if what in STATES else b""
    return digest(cbor.encode(["tidings/1 cause", relied_on, what, occasion]))
