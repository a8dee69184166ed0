"""Packs what a release stored into one small archive, and unpacks it byte for byte.

Encrypted packages do not compress, and would be four fifths of an archive. So each is kept decrypted, with its key, and
is encrypted again when it is unpacked. A digest holds that the result is exactly what the release wrote.
"""

import hashlib
import lzma
import tarfile
from pathlib import Path

import cbor2
from nacl import bindings as sodium

from node.custody.passphrase import derive

FIXTURES = Path(__file__).with_name("fixtures")

# The layout of a package of format 1.
_START, _SALT, _STREAM, _FIRST, _HEAD_BYTES = b"tidings package\n\0\1", slice(18, 34), slice(34, 58), slice(58, 75), 83
_DECRYPTED = ".decrypted"


def pack(folder, archive, passphrase):
    for path in [path for path in folder.iterdir() if path.is_file() and path.read_bytes().startswith(_START)]:
        Path(f"{path}{_DECRYPTED}").write_bytes(_decrypt(path.read_bytes(), passphrase))
        path.unlink()
    with tarfile.open(archive, "w:xz", preset=8 | lzma.PRESET_EXTREME) as target:
        for path in sorted(folder.iterdir()):
            target.add(path, path.name, filter=_anonymous)


def unpack(archive, folder):
    with tarfile.open(archive) as source:
        source.extractall(folder, filter="tar")
    for path in list(folder.glob(f"*{_DECRYPTED}")):
        path.with_suffix("").write_bytes(_encrypt(path.read_bytes()))
        path.unlink()
    return folder


def _anonymous(entry):
    """Leave out locks, pipes and the indexes of write-ahead logs, and say nothing of who made the archive or when."""
    if Path(entry.name).name == "run" or entry.name.endswith("-shm"):
        return None
    return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def _stream(head, key):
    """Give the stream's state after its empty first message. It is the same for reading and for writing."""
    state = sodium.crypto_secretstream_xchacha20poly1305_state()
    sodium.crypto_secretstream_xchacha20poly1305_init_pull(state, head[_STREAM], key)
    sodium.crypto_secretstream_xchacha20poly1305_pull(state, head[_FIRST], head[: _FIRST.start])
    return state


def _decrypt(data, passphrase):
    head, rest, key = data[:_HEAD_BYTES], data[_HEAD_BYTES:], derive(passphrase, data[_SALT])
    state, frames = _stream(head, key), []
    while rest:
        end = 4 + int.from_bytes(rest[:4])
        frames.append(sodium.crypto_secretstream_xchacha20poly1305_pull(state, rest[4:end]))
        rest = rest[end:]
    return cbor2.dumps([head, key, frames, hashlib.sha256(data).digest()])


def _encrypt(decrypted):
    data, key, frames, digest = cbor2.loads(decrypted)
    state = _stream(data, key)
    for text, tag in frames:
        message = sodium.crypto_secretstream_xchacha20poly1305_push(state, text, None, tag)
        data += len(message).to_bytes(4) + message
    assert hashlib.sha256(data).digest() == digest
    return data
