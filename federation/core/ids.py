"""Objects are named by SHA-256. The wire carries the 32 bytes; people see a CIDv1."""

import base64
import hashlib
import re
from functools import lru_cache

from federation.core import cbor

_CID_HEAD = bytes([0x01, 0x71, 0x12, 0x20])  # version 1, dag-cbor, sha2-256, 32 bytes
_CID_LENGTH = 59
_CID_START = re.compile(r"bafyrei[a-h][a-z2-7]{0,51}")


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


@lru_cache(maxsize=16)  # each step of one message's way asks again
def record_id(creator: bytes, salt: bytes) -> bytes:
    """Readers recompute this from the sender, so that nobody can occupy the id of another's record."""
    return digest(cbor.encode(["tidings/1 record", creator, salt]))


@lru_cache(maxsize=256)  # a result names the same few authors, folders and records again and again
def cid(name: bytes) -> str:
    return "b" + base64.b32encode(_CID_HEAD + name).decode().rstrip("=").lower()


def cid_range(prefix: str) -> tuple[bytes, bytes] | None:
    """The lowest and highest names whose CID starts with `prefix`, or None if no CID does."""
    prefix = prefix.strip().lower()
    if prefix and "bafyrei".startswith(prefix):
        return bytes(32), b"\xff" * 32
    if not _CID_START.fullmatch(prefix):
        return None
    low, high = (base64.b32decode(prefix.ljust(_CID_LENGTH, fill)[1:].upper() + "======")[4:] for fill in "a7")
    return (low, high) if cid(low).startswith(prefix) else None
