"""Padding and HPKE, as "Sealing" in `specs/envelopes.md` describes them."""

import json
import math
from contextlib import suppress
from functools import cache
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke

from generator.wire import Key

FILE = Path(__file__).parents[1] / "vectors.jsonl"

_SUITE = hpke.Suite(hpke.KEM.MLKEM768_X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)


def padded(contents: bytes) -> bytes:
    n = max(1024, 4 + len(contents))
    e = math.floor(math.log2(n))
    step = 2 ** (e - math.floor(math.log2(e)) - 1)
    return (len(contents).to_bytes(4) + contents).ljust(math.ceil(n / step) * step, b"\0")


def seal(plaintext: bytes, key: Key, info: bytes) -> bytes:
    """Sealing is random. So that the file changes only where a vector does, a ciphertext in it that fits is kept."""
    lattice, curve = key.xwing
    for ciphertext in _published().get(info.hex(), []):
        with suppress(InvalidTag):
            if _SUITE.decrypt(ciphertext, hpke.MLKEM768X25519PrivateKey(lattice, curve), info=info) == plaintext:
                return ciphertext
    return _SUITE.encrypt(plaintext, hpke.MLKEM768X25519PublicKey(lattice.public_key(), curve.public_key()), info=info)


@cache
def _published() -> dict[str, list[bytes]]:
    found: dict[str, list[bytes]] = {}
    for line in FILE.read_text().splitlines() if FILE.exists() else ():
        if "ciphertext" in (intermediate := json.loads(line)["intermediate"]):
            found.setdefault(intermediate["info"], []).append(bytes.fromhex(intermediate["ciphertext"]))
    return found
