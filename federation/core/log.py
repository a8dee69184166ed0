"""What a directory's log holds, and the proofs that come with its answers."""

from typing import Annotated, Literal, Self

from pydantic import Field

from federation.core import cbor, merkle
from federation.core.ids import digest
from federation.core.wire import Count, Hash, Part, Wire

Path = Annotated[list[Hash], Field(max_length=64)]


class Leaf(Wire):
    kind: Literal["entry", "bind", "release"]
    principal: Hash
    subject: Hash
    """The entry's name, or the hash of the name that is bound or released."""

    @classmethod
    def of_name(cls, kind: Literal["bind", "release"], domain: str, name: str, principal: bytes) -> Self:
        return cls(kind=kind, principal=principal, subject=name_hash(domain, name))


class Inclusion(Part):
    index: Count
    path: Path

    def check(self, leaf: bytes, size: int, root: bytes) -> None:
        merkle.check_inclusion(merkle.leaf_hash(leaf), self.index, size, root, self.path)


class Prefix(Part):
    """The root of a log's first leaves, with the proof. If the reader knows another root, this convicts the log."""

    size: Count
    root: Hash
    path: Path

    def check(self, size: int, root: bytes) -> None:
        merkle.check_consistency(self.size, self.root, size, root, self.path)


class Cosigned(Part):
    """A witness's latest cosigned tree, with the proof that the log grew from it."""

    note: bytes
    path: Path


def name_hash(domain: str, name: str) -> bytes:
    return digest(cbor.encode(["tidings/1 name", domain, name]))
