"""What a log and a witness say to each other: C2SP's `tlog-cosignature` and `tlog-witness`, with Ed25519."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from federation.core import merkle
from federation.core.descriptor import TrustedDescriptor
from federation.core.errors import Code, TidingsError
from federation.core.keys import PrivateKey
from federation.core.notes import COSIGNATURE, ED25519, HASH, SignatureLine, SignedNote, VerifierKey, to_base64

SIZE = "0|[1-9][0-9]{0,18}"

_TREE = re.compile(rf"([^\n]+)\n({SIZE})\n({HASH})\n(?:[^\n]+\n)*")
_PROOF = re.compile(rf"old ({SIZE})((?:\n{HASH}){{0,63}})".encode())
_TIME_BYTES = 8
_LARGEST = 2**63 - 1


@dataclass(frozen=True)
class TreeHead:
    """The three lines that every C2SP checkpoint has."""

    origin: str
    size: int
    root: bytes

    @classmethod
    def of(cls, note: SignedNote) -> Self:
        """Read a note's text. Extension lines may follow, and are not read."""
        found = _TREE.fullmatch(note.text)
        if found is None or int(found[2]) > _LARGEST:
            raise TidingsError(Code.CHECKPOINT_INVALID, "The note does not give an origin, a size and a root.")
        return cls(found[1], int(found[2]), base64.b64decode(found[3]))

    def signed(self, key: PrivateKey) -> SignedNote:
        """Make the tree note. It has no time, so it stays the same, and its cosignatures good, until the log grows."""
        text = f"{self.origin}\n{self.size}\n{to_base64(self.root)}\n"
        return SignedNote(text, (VerifierKey(self.origin, ED25519, key.public.key).line(key.sign(text.encode())),))


def log_keys(descriptor: TrustedDescriptor, now: int) -> list[VerifierKey]:
    """List the keys with which a domain may sign its log's tree notes now."""
    return [VerifierKey(descriptor.origin, ED25519, key.key) for key in descriptor.keys_for("attestation", now)]


def witness_name(domain: str) -> str:
    return f"{domain}/witness"


def witness_key(descriptor: TrustedDescriptor) -> VerifierKey | None:
    """Give the key with which a domain cosigns the logs of others, if it has one."""
    key = descriptor.fields.witness_key
    return VerifierKey(witness_name(descriptor.domain), COSIGNATURE, key) if key else None


def cosign(note: SignedNote, name: str, key: PrivateKey, time: int) -> SignatureLine:
    signature = time.to_bytes(_TIME_BYTES) + key.sign(_cosigned(note, time))
    return VerifierKey(name, COSIGNATURE, key.public.key).line(signature)


def claimed_time(line: SignatureLine) -> int:
    """Read the time that a cosignature gives, unchecked."""
    return int.from_bytes(line.signature[:_TIME_BYTES])


def judge_cosignature(note: SignedNote, key: VerifierKey) -> SignatureLine:
    """Find a witness's cosignature on a note, and verify it."""
    # 1. A line has the key's name and id.
    line = next(filter(key.is_named_by, note.lines), None)
    if line is None:
        raise TidingsError(Code.KEY_UNKNOWN, f"No cosignature is by the key {key}.")
    # 2. The first such line has a time, and that key's signature of the time and the text.
    time = claimed_time(line)
    if not 0 < time <= _LARGEST or not key.made(line.signature[_TIME_BYTES:], _cosigned(note, time)):
        raise TidingsError(Code.SIGNATURE_INVALID, f"The cosignature of {key.name} does not verify.")
    return line


def _cosigned(note: SignedNote, time: int) -> bytes:
    return f"cosignature/v1\ntime {time}\n{note.text}".encode()


class NotCosigned(Exception):
    """A witness's refusal. With the status 409, the text is the size that it has."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status, self.text = status, text


@dataclass(frozen=True)
class AddCheckpoint:
    """A log's request for a cosignature, with the proof that it grew from the size that the witness has."""

    old: int
    path: Sequence[bytes]
    note: SignedNote

    @classmethod
    def parse(cls, body: bytes) -> Self:
        # 1. It is well-formed.
        proof, _, rest = body.partition(b"\n\n")
        if not (found := _PROOF.fullmatch(proof)):
            raise NotCosigned(400, "The request does not start with an old size and at most 63 hashes.")
        try:
            TreeHead.of(note := SignedNote.parse(rest))
        except TidingsError as error:
            raise NotCosigned(400, error.message) from None
        return cls(int(found[1]), [base64.b64decode(each) for each in found[2].split()], note)

    @property
    def tree(self) -> TreeHead:
        return TreeHead.of(self.note)

    def encode(self) -> bytes:
        return "\n".join([f"old {self.old}", *map(to_base64, self.path), "\n"]).encode() + self.note.encode()

    def authenticate(self, keys: Sequence[VerifierKey]) -> SignedNote:
        """Verify the log's signatures, and return the note with those alone. Step 2 found the origin's `keys`."""
        # 3. A line names one of the log's keys, and each that does has that key's signature.
        named = [(key, line) for line in dict.fromkeys(self.note.lines) for key in keys if key.is_named_by(line)]
        if not named or not all(key.made(line.signature, self.note.text.encode()) for key, line in named):
            raise NotCosigned(403, "The checkpoint is not signed by a key that this witness knows for the log.")
        return SignedNote(self.note.text, tuple(line for _, line in named))

    def check_follows(self, latest: TreeHead | None) -> None:
        """Check that the tree extends the latest that the witness has cosigned for this origin."""
        tree, size = self.tree, latest.size if latest else 0
        # 4. The old size is within the tree.
        if self.old > tree.size:
            raise NotCosigned(400, "The old size is greater than the checkpoint's.")
        # 5. It is the size that the witness has.
        if self.old != size:
            raise NotCosigned(409, str(size))
        # 6. The tree grew from the one that the witness has.
        if not merkle.extends(size, latest.root if latest else merkle.EMPTY, tree.size, tree.root, self.path):
            raise NotCosigned(422, f"The proof does not show that the log grew from the {size} leaves cosigned before.")
