"""A directory's signed word on its log: a C2SP `tlog-checkpoint`, in a `signed-note` with Ed25519."""

import base64
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

from federation.core import limits, names
from federation.core.descriptor import TrustedDescriptor
from federation.core.errors import Code, TidingsError
from federation.core.ids import digest
from federation.core.keys import SIGNATURE_BYTES, PrivateKey, PublicKey
from federation.core.wire import check_size

_NUMBER = "0|[1-9][0-9]{0,14}"
_BASE64 = "(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}[AEIMQUYcgkosw048]=|[A-Za-z0-9+/][AQgw]==)?"
_ORIGIN = rf"(?=[^/]{{1,{names.DOMAIN_LENGTH}}}/)({names.DOMAIN})/tidings/({_NUMBER})"
_TEXT = re.compile(rf"{_ORIGIN}\n({_NUMBER})\n(?=.{{43}}=\n)({_BASE64})\ntime ({_NUMBER})\n")
_SIGNATURE = re.compile(rf"— ([^\s+\x00-\x1f\udc80-\udcff]+) (?=.{{8}})({_BASE64})")
_ED25519 = b"\x01"
_KEY_ID_BYTES = 4


@dataclass(frozen=True)
class Checkpoint:
    """Well-formed. It is the directory's word only if it comes from `judge_checkpoint`, or from a pin."""

    domain: str
    generation: int
    size: int
    root: bytes
    time: int
    signatures: tuple[bytes, ...] = ()
    """Those made under the log's own name. Each is a key id, and then the signature."""

    @classmethod
    @lru_cache(maxsize=16)  # every envelope brings the same two
    def parse(cls, data: bytes) -> Self:
        check_size(data, limits.CHECKPOINT_BYTES, "The checkpoint")
        text, _, rest = data.decode(errors="surrogateescape").partition("\n\n")
        fields, lines = _TEXT.fullmatch(text + "\n"), [_SIGNATURE.fullmatch(line) for line in rest[:-1].split("\n")]
        if fields is None or not rest.endswith("\n") or not all(lines):
            raise TidingsError(Code.CHECKPOINT_INVALID, "The checkpoint is not a signed note of a Tidings log.")
        domain, generation, size, root, time = fields.groups()
        checkpoint = cls(domain, int(generation), int(size), base64.b64decode(root), int(time))
        own = (base64.b64decode(line[2]) for line in lines if line and line[1] == checkpoint.origin)
        return replace(checkpoint, signatures=tuple(own))

    @property
    def origin(self) -> str:
        return f"{self.domain}/tidings/{self.generation}"

    @property
    def tree(self) -> tuple[str, int, bytes]:
        return self.origin, self.size, self.root

    def text(self) -> bytes:
        return f"{self.origin}\n{self.size}\n{base64.b64encode(self.root).decode()}\ntime {self.time}\n".encode()

    def encode(self) -> bytes:
        lines = (f"— {self.origin} {base64.b64encode(signature).decode()}\n" for signature in self.signatures)
        return self.text() + b"\n" + "".join(lines).encode()

    def signed(self, key: PrivateKey) -> Self:
        return replace(self, signatures=(key_id(self.origin, key.public) + key.sign(self.text()),))

    def signers(self, descriptor: TrustedDescriptor) -> list[tuple[PublicKey, bytes]]:
        """Each signature that names an attestation key of the domain which was good at the checkpoint's time."""
        keys = descriptor.keys_for("attestation", self.time) if descriptor.domain == self.domain else []
        named = {key_id(self.origin, key): key for key in keys}
        return [(named[each[:_KEY_ID_BYTES]], each) for each in self.signatures if each[:_KEY_ID_BYTES] in named]


def key_id(name: str, key: PublicKey) -> bytes:
    return digest(name.encode() + b"\n" + _ED25519 + key.key)[:_KEY_ID_BYTES]


def judge_checkpoint(checkpoint: Checkpoint, descriptor: TrustedDescriptor) -> Checkpoint:
    """The checkpoint with the one signature that counts. Those of unknown keys, such as witnesses', are dropped."""
    # 1. It names a good attestation key of the domain.
    signers = checkpoint.signers(descriptor)
    if not signers:
        raise TidingsError(Code.KEY_UNKNOWN, f"No good key of {descriptor.domain} signed the checkpoint.")
    # 2. That key signed it.
    key, line = signers[0]
    signature = line[_KEY_ID_BYTES:]
    if len(signature) != SIGNATURE_BYTES or not key.made(signature, checkpoint.text()):
        raise TidingsError(Code.SIGNATURE_INVALID, "The checkpoint was altered, or its signature is forged.")
    return replace(checkpoint, signatures=(line,))
