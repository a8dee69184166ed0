"""A directory's signed word on its log: a C2SP `tlog-checkpoint`, in a `signed-note` with Ed25519."""

import base64
import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

from federation.core import names
from federation.core.descriptor import TrustedDescriptor, log_origin
from federation.core.errors import Code, TidingsError
from federation.core.keys import PrivateKey, PublicKey
from federation.core.notes import ED25519, HASH, SignatureLine, SignedNote, VerifierKey, to_base64

_NUMBER = "0|[1-9][0-9]{0,14}"
ORIGIN = rf"(?=[^/]{{1,{names.DOMAIN_LENGTH}}}/)({names.DOMAIN})/tidings/({_NUMBER})"
_TEXT = re.compile(rf"{ORIGIN}\n({_NUMBER})\n({HASH})\ntime ({_NUMBER})\n")


@dataclass(frozen=True)
class Checkpoint:
    """Well-formed. It is the directory's word only if it comes from `judge_checkpoint`, or from a pin."""

    domain: str
    generation: int
    size: int
    root: bytes
    time: int
    signatures: tuple[SignatureLine, ...] = ()
    """Those made under the log's own name."""

    @classmethod
    @lru_cache(maxsize=16)  # every envelope brings the same two
    def parse(cls, data: bytes) -> Self:
        note = SignedNote.parse(data)
        if (fields := _TEXT.fullmatch(note.text)) is None:
            raise TidingsError(Code.CHECKPOINT_INVALID, "The checkpoint is not a signed note of a Tidings log.")
        domain, generation, size, root, time = fields.groups()
        checkpoint = cls(domain, int(generation), int(size), base64.b64decode(root), int(time))
        return replace(checkpoint, signatures=tuple(line for line in note.lines if line.name == checkpoint.origin))

    @property
    def origin(self) -> str:
        return log_origin(self.domain, self.generation)

    @property
    def tree(self) -> tuple[str, int, bytes]:
        return self.origin, self.size, self.root

    def text(self) -> bytes:
        return f"{self.origin}\n{self.size}\n{to_base64(self.root)}\ntime {self.time}\n".encode()

    def encode(self) -> bytes:
        return self._encoded

    @cached_property
    def _encoded(self) -> bytes:
        return SignedNote(self.text().decode(), self.signatures).encode()

    def signed(self, key: PrivateKey) -> Self:
        return replace(self, signatures=(self._verifier(key.public).line(key.sign(self.text())),))

    def signers(self, descriptor: TrustedDescriptor) -> list[tuple[VerifierKey, SignatureLine]]:
        """Each signature that names an attestation key of the domain which was good at the checkpoint's time."""
        good = descriptor.keys_for("attestation", self.time) if descriptor.domain == self.domain else []
        keys = [self._verifier(key) for key in good]
        return [(key, line) for line in self.signatures for key in keys if key.is_named_by(line)]

    def _verifier(self, key: PublicKey) -> VerifierKey:
        return VerifierKey(self.origin, ED25519, key.key)


def judge_checkpoint(checkpoint: Checkpoint, descriptor: TrustedDescriptor) -> Checkpoint:
    """The checkpoint with the one signature that counts. Those of unknown keys, such as witnesses', are dropped."""
    # 1. It names a good attestation key of the domain.
    signers = checkpoint.signers(descriptor)
    if not signers:
        raise TidingsError(Code.KEY_UNKNOWN, f"No good key of {descriptor.domain} signed the checkpoint.")
    # 2. That key signed it.
    key, line = signers[0]
    if not key.made(line.signature, checkpoint.text()):
        raise TidingsError(Code.SIGNATURE_INVALID, "The checkpoint was altered, or its signature is forged.")
    return replace(checkpoint, signatures=(line,))
