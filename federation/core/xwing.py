"""HPKE (RFC 9180) in base mode with MLKEM768-X25519, HKDF-SHA256 and ChaCha20-Poly1305."""

import hashlib
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric import mlkem, x25519

from federation.core.errors import Code, TidingsError

SUITE = hpke.Suite(hpke.KEM.MLKEM768_X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
PrivateKey = hpke.MLKEM768X25519PrivateKey
_MLKEM_PUBLIC_BYTES = 1184


def expand(seed: bytes) -> tuple[mlkem.MLKEM768PrivateKey, x25519.X25519PrivateKey]:
    expanded = hashlib.shake_256(seed).digest(96)
    return (
        mlkem.MLKEM768PrivateKey.from_seed_bytes(expanded[:64]),
        x25519.X25519PrivateKey.from_private_bytes(expanded[64:]),
    )


def public_key(seed: bytes) -> bytes:
    return b"".join(part.public_key().public_bytes_raw() for part in expand(seed))


def seal(plaintext: bytes, key: bytes, info: bytes) -> bytes:
    try:
        return SUITE.encrypt(plaintext, _recipient(key), info=info)
    except ValueError:
        raise TidingsError(Code.KEY_INVALID, "The recipient's encryption key is not a valid X-Wing key.") from None


@lru_cache(maxsize=256)
def _recipient(key: bytes) -> hpke.MLKEM768X25519PublicKey:
    return hpke.MLKEM768X25519PublicKey(
        mlkem.MLKEM768PublicKey.from_public_bytes(key[:_MLKEM_PUBLIC_BYTES]),
        x25519.X25519PublicKey.from_public_bytes(key[_MLKEM_PUBLIC_BYTES:]),
    )


def private_key(seed: bytes) -> PrivateKey:
    return PrivateKey(*expand(seed))


def unseal(ciphertext: bytes, key: PrivateKey, info: bytes) -> bytes:
    try:
        return SUITE.decrypt(ciphertext, key, info=info)
    except InvalidTag:
        raise TidingsError(
            Code.ENVELOPE_UNOPENABLE, "The ciphertext was not sealed for this key under this header."
        ) from None
