"""Keys. Each has one purpose, and its id covers that purpose."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

from nacl import bindings as sodium
from nacl.exceptions import BadSignatureError
from pydantic import model_validator

from federation.core import cbor
from federation.core.ids import digest
from federation.core.wire import Part

if TYPE_CHECKING:
    from federation.core import xwing

Purpose = Literal["recovery", "root", "signing", "encryption", "installation", "authority", "attestation", "receipt"]

SEED_BYTES = 32
SIGNATURE_BYTES = 64
_ED25519_BYTES = 32
_XWING_BYTES = 1216


class PublicKey(Part):
    """An X-Wing key if its purpose is `encryption`, and an Ed25519 key otherwise."""

    purpose: Purpose
    key: bytes

    @model_validator(mode="after")
    def _has_its_length(self) -> Self:
        if len(self.key) != (_XWING_BYTES if self.purpose == "encryption" else _ED25519_BYTES):
            raise ValueError("the key's length does not fit its purpose")
        return self

    @cached_property
    def kid(self) -> bytes:
        return digest(cbor.encode(["tidings/1 key", self.purpose, self.key]))

    def made(self, signature: bytes, message: bytes) -> bool:
        return verifies(self.key, signature, message)


def verifies(key: bytes, signature: bytes, message: bytes) -> bool:
    """Check an Ed25519 signature by libsodium's rules, which leave it no second spelling."""
    try:
        sodium.crypto_sign_open(signature + message, key)
    except BadSignatureError:
        return False
    return True


@dataclass(frozen=True)
class PrivateKey:
    purpose: Purpose
    seed: bytes = field(repr=False)

    @classmethod
    def generate(cls, purpose: Purpose) -> Self:
        return cls(purpose, os.urandom(SEED_BYTES))

    @cached_property
    def public(self) -> PublicKey:
        if self.purpose == "encryption":
            from federation.core import xwing  # only the roles that seal or open load it

            return PublicKey(purpose=self.purpose, key=xwing.public_key(self.seed))
        return PublicKey(purpose=self.purpose, key=self._pair[0])

    @property
    def kid(self) -> bytes:
        return self.public.kid

    def sign(self, message: bytes) -> bytes:
        return sodium.crypto_sign(message, self._pair[1])[:SIGNATURE_BYTES]

    @cached_property
    def opener(self) -> "xwing.PrivateKey":
        from federation.core import xwing

        return xwing.private_key(self.seed)

    @cached_property
    def _pair(self) -> tuple[bytes, bytes]:
        return sodium.crypto_sign_seed_keypair(self.seed)
