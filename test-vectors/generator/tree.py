"""A log, by the recursive definitions of RFC 6962 §2.1, and its checkpoints as signed notes."""

import base64

from generator.cast import GENERATION, A
from generator.wire import NOW, WORKINGS, Key, Map, encode, sha256

ORIGIN = f"{A.name}/tidings/{GENERATION}"


def leaf(kind: str, principal: bytes, subject: bytes | str, domain: str = A.name) -> bytes:
    """A subject that is text is a name at the domain."""
    subject = sha256(encode(["tidings/1 name", domain, subject])) if isinstance(subject, str) else subject
    return encode({"kind": kind, "principal": principal, "subject": subject})


def root(leaves: list[bytes]) -> bytes:
    if len(leaves) < 2:
        return sha256(b"\0" + leaves[0] if leaves else b"")
    k = _split(leaves)
    return sha256(b"\1" + root(leaves[:k]) + root(leaves[k:]))


def inclusion(index: int, leaves: list[bytes]) -> Map:
    return {"index": index, "path": _path(index, leaves)}


def prefix(size: int, leaves: list[bytes]) -> Map:
    return {"size": size, "root": root(leaves[:size]), "path": _subproof(size, leaves, True)}


def body(leaves: list[bytes], time: int = NOW, origin: str = ORIGIN) -> str:
    return f"{origin}\n{len(leaves)}\n{base64.b64encode(root(leaves)).decode()}\ntime {time}\n"


def signature_line(text: str, key: Key = A.attester, name: str | None = None) -> str:
    name = name or text.partition("\n")[0]
    key_id = sha256(name.encode() + b"\n\1" + key.public)[:4]
    return f"— {name} {base64.b64encode(key_id + key.sign(text.encode())).decode()}\n"


def note(text: str, *lines: str) -> bytes:
    data = (text + "\n" + ("".join(lines) or signature_line(text))).encode()
    WORKINGS[data] = {"to_be_signed": text.encode()}
    return data


def checkpoint(leaves: list[bytes], time: int = NOW, origin: str = ORIGIN, key: Key = A.attester) -> bytes:
    return note(text := body(leaves, time, origin), signature_line(text, key))


def _split(leaves: list[bytes]) -> int:
    return max(1 << power for power in range(64) if 1 << power < len(leaves))


def _path(index: int, leaves: list[bytes]) -> list[bytes]:
    if len(leaves) == 1:
        return []
    if index < (k := _split(leaves)):
        return [*_path(index, leaves[:k]), root(leaves[k:])]
    return [*_path(index - k, leaves[k:]), root(leaves[:k])]


def _subproof(size: int, leaves: list[bytes], known: bool) -> list[bytes]:
    if size == len(leaves):
        return [] if known else [root(leaves)]
    if size <= (k := _split(leaves)):
        return [*_subproof(size, leaves[:k], known), root(leaves[k:])]
    return [*_subproof(size - k, leaves[k:], False), root(leaves[:k])]
