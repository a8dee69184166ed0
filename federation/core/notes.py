"""C2SP's `signed-note`: a text with lines of signatures under it, and the verifier keys that check them."""

import base64
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Final, Self

from federation.core import limits
from federation.core.errors import Code, TidingsError
from federation.core.ids import digest
from federation.core.keys import SIGNATURE_BYTES, verifies
from federation.core.wire import check_size

ED25519: Final = 0x01
"""The signature type with which a log signs."""
COSIGNATURE: Final = 0x04
"""The signature type with which a witness cosigns: Ed25519, with a time."""

BASE64 = "(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}[AEIMQUYcgkosw048]=|[A-Za-z0-9+/][AQgw]==)?"
HASH = "[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]="

_NAME = r"[^\s+\x00-\x1f\ud800-\udfff]+"
_LINE = re.compile(rf"— ({_NAME}) (?=.{{8}})({BASE64})")
_VERIFIER_KEY = re.compile(rf"({_NAME})\+([0-9a-fA-F]{{8}})\+({BASE64})")
_NOT_TEXT = re.compile(r"[\x00-\x09\x0b-\x1f\udc80-\udcff]")
_KEY_ID_BYTES = 4
_KEY_BYTES = 32


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


@dataclass(frozen=True)
class SignatureLine:
    name: str
    data: bytes
    """The key's id, and then the signature."""

    @classmethod
    def parse_all(cls, text: str) -> tuple[Self, ...]:
        """Read one or more lines, each with its line feed."""
        lines = [_LINE.fullmatch(line) for line in text[:-1].split("\n")]
        if not text.endswith("\n") or not all(lines):
            raise TidingsError(Code.CHECKPOINT_INVALID, "The note lacks a signature, or has one that is malformed.")
        return tuple(cls(line[1], base64.b64decode(line[2])) for line in lines if line)

    @property
    def signature(self) -> bytes:
        return self.data[_KEY_ID_BYTES:]

    def encode(self) -> bytes:
        return f"— {self.name} {to_base64(self.data)}\n".encode()


@dataclass(frozen=True)
class SignedNote:
    """Well-formed, and not yet verified."""

    text: str
    """It ends with a line feed."""
    lines: tuple[SignatureLine, ...]

    @classmethod
    def parse(cls, data: bytes) -> Self:
        check_size(data, limits.CHECKPOINT_BYTES, "The checkpoint")
        text, blank, rest = data.decode(errors="surrogateescape").rpartition("\n\n")
        if not blank or _NOT_TEXT.search(text):
            raise TidingsError(Code.CHECKPOINT_INVALID, "The checkpoint is not a signed note.")
        return cls(text + "\n", SignatureLine.parse_all(rest))

    def encode(self) -> bytes:
        return self.text.encode() + b"\n" + b"".join(line.encode() for line in self.lines)


@dataclass(frozen=True)
class VerifierKey:
    """An Ed25519 public key with its name and signature type. As text it is a `vkey`."""

    name: str
    type: int
    key: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _VERIFIER_KEY.fullmatch(text)
        if found is None or not found[3]:
            raise TidingsError(Code.KEY_INVALID, f"{text[:80]!r} is not a verifier key, which is NAME+ID+KEY.")
        material = base64.b64decode(found[3])
        key = cls(found[1], material[0], material[1:])
        if key.type not in (ED25519, COSIGNATURE) or len(key.key) != _KEY_BYTES:
            raise TidingsError(Code.KEY_INVALID, f"The verifier key of {key.name} is not a whole Ed25519 key.")
        if key.id != bytes.fromhex(found[2]):
            raise TidingsError(
                Code.KEY_INVALID, f"The id in the verifier key of {key.name} does not fit. Copy it again."
            )
        return key

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{to_base64(bytes([self.type]) + self.key)}"

    @cached_property
    def id(self) -> bytes:
        return digest(self.name.encode() + b"\n" + bytes([self.type]) + self.key)[:_KEY_ID_BYTES]

    def line(self, signature: bytes) -> SignatureLine:
        return SignatureLine(self.name, self.id + signature)

    def is_named_by(self, line: SignatureLine) -> bool:
        return line.name == self.name and line.data.startswith(self.id)

    def made(self, signature: bytes, message: bytes) -> bool:
        return len(signature) == SIGNATURE_BYTES and verifies(self.key, signature, message)
