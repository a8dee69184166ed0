"""Bytes as `specs/encoding.md` describes them. Every key comes from its label, so every run gives the same ones."""

import base64
import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cbor2
from cryptography.hazmat.primitives.asymmetric import ed25519, mlkem, x25519
from nacl import bindings as sodium

Map = dict[str, Any]

NOW = 1_800_000_000
DAY = 86_400
ORDER = 2**252 + 27742317777372353535851937790883648493
ABSENT = object()
"""As a change to a field: leave it out."""

KEYS: dict[str, "Key"] = {}
WORKINGS: dict[bytes, Map] = {}
"""The values on the way to each object that has been made."""


def encode(value: object) -> bytes:
    return cbor2.dumps(value, canonical=True)


def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def noise(label: str, size: int = 32) -> bytes:
    return hashlib.shake_256(f"tidings test vector: {label}".encode()).digest(size)


def base32(data: bytes) -> str:
    return base64.b32encode(data).decode().rstrip("=").lower()


def changed(fields: Map, changes: Map) -> Map:
    return {name: value for name, value in (fields | changes).items() if value is not ABSENT}


def flipped(data: bytes, index: int = -1) -> bytes:
    """The last byte of a signed object is in its signature."""
    altered = bytearray(data)
    altered[index] ^= 1
    return bytes(altered)


@dataclass(frozen=True)
class Key:
    label: str
    purpose: str

    def __post_init__(self) -> None:
        KEYS.setdefault(self.label, self)

    @property
    def seed(self) -> bytes:
        return noise(self.label)

    @cached_property
    def xwing(self) -> tuple[mlkem.MLKEM768PrivateKey, x25519.X25519PrivateKey]:
        expanded = hashlib.shake_256(self.seed).digest(96)
        lattice = mlkem.MLKEM768PrivateKey.from_seed_bytes(expanded[:64])
        return lattice, x25519.X25519PrivateKey.from_private_bytes(expanded[64:])

    @cached_property
    def public(self) -> bytes:
        if self.purpose == "encryption":
            return b"".join(part.public_key().public_bytes_raw() for part in self.xwing)
        return ed25519.Ed25519PrivateKey.from_private_bytes(self.seed).public_key().public_bytes_raw()

    @property
    def listed(self) -> Map:
        return {"purpose": self.purpose, "key": self.public}

    @property
    def kid(self) -> bytes:
        return kid_of(self.listed)

    def sign(self, message: bytes) -> bytes:
        return ed25519.Ed25519PrivateKey.from_private_bytes(self.seed).sign(message)


def kid_of(key: Map) -> bytes:
    return sha256(encode(["tidings/1 key", key["purpose"], key["key"]]))


def protected(kind: str, kid: bytes) -> dict[int, object]:
    return {1: -19, 4: kid, 16: f"application/tidings-{kind}+cbor"}


def to_be_signed(header: bytes, payload: bytes) -> bytes:
    return encode(["Signature1", header, b"", payload])


def sign(kind: str, fields: object, key: Key, header: bytes | None = None) -> bytes:
    """`fields` is the payload as it is if it is bytes."""
    payload = fields if isinstance(fields, bytes) else encode(fields)
    header = encode(protected(kind, key.kid)) if header is None else header
    covered = to_be_signed(header, payload)
    data = encode([header, {}, payload, key.sign(covered)])
    WORKINGS[data] = {"protected": header, "payload": payload, "name": sha256(payload), "to_be_signed": covered}
    return data


def signed_again(signed: bytes, key: Key) -> bytes:
    """With another nonce than RFC 8032's, as a hedged signer makes."""
    header, _, payload, _ = cbor2.loads(signed)
    secret = int.from_bytes(hashlib.sha512(key.seed).digest()[:32], "little") & (2**254 - 8) | 2**254
    nonce = sodium.crypto_core_ed25519_scalar_reduce(noise("nonce", 64))
    point = sodium.crypto_scalarmult_ed25519_base_noclamp(nonce)
    k = int.from_bytes(hashlib.sha512(point + key.public + to_be_signed(header, payload)).digest(), "little")
    s = (int.from_bytes(nonce, "little") + k * secret) % ORDER
    return encode([header, {}, payload, point + s.to_bytes(32, "little")])


def name_of(signed: bytes) -> bytes:
    return sha256(cbor2.loads(signed)[2])


def record_id(author: bytes, salt: bytes) -> bytes:
    return sha256(encode(["tidings/1 record", author, salt]))
