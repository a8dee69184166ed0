"""Packages: a few files in one stream, encrypted under a passphrase with libsodium's secretstream.

| Bytes | Holds |
|---|---|
| 16, 2 | `tidings package` and a line feed; the format, of this layout and of a workspace's manifest |
| 16, 24 | the Argon2id salt; the stream's header |
| 17 | an empty first message, which tells a wrong passphrase |
| 8 | the start of the SHA-256 of all that, which tells damage from a wrong passphrase |
| 4, n, … | frames: a big-endian length and a message. The tag `PUSH` ends each file, and `FINAL` the package |
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from nacl.bindings import crypto_secretstream as stream
from nacl.exceptions import CryptoError

from federation.core import limits
from federation.core.errors import TidingsError
from federation.core.ids import digest
from federation.files import FileCode, refuse_newer, require_absent
from node.custody.passphrase import SALT_BYTES, derive
from node.errors import NodeCode

FORMAT = 1

_MAGIC = b"tidings package\n"
_CHUNK = limits.MIB
_OVERHEAD = stream.crypto_secretstream_xchacha20poly1305_ABYTES
_MORE = stream.crypto_secretstream_xchacha20poly1305_TAG_MESSAGE
_END_OF_FILE = stream.crypto_secretstream_xchacha20poly1305_TAG_PUSH
_END = stream.crypto_secretstream_xchacha20poly1305_TAG_FINAL
_SALT = slice(len(_MAGIC) + 2, len(_MAGIC) + 2 + SALT_BYTES)
_STREAM = slice(_SALT.stop, _SALT.stop + stream.crypto_secretstream_xchacha20poly1305_HEADERBYTES)
_FIRST = slice(_STREAM.stop, _STREAM.stop + _OVERHEAD)
_SUM_BYTES = 8


def write(target: BinaryIO, passphrase: str, files: Iterable[BinaryIO]) -> None:
    salt, state = os.urandom(SALT_BYTES), stream.crypto_secretstream_xchacha20poly1305_state()
    head = _MAGIC + FORMAT.to_bytes(2) + salt
    head += stream.crypto_secretstream_xchacha20poly1305_init_push(state, derive(passphrase, salt))
    head += stream.crypto_secretstream_xchacha20poly1305_push(state, b"", head)
    target.write(head + digest(head)[:_SUM_BYTES])

    def push(data: bytes, tag: int) -> None:
        message = stream.crypto_secretstream_xchacha20poly1305_push(state, data, None, tag)
        target.write(len(message).to_bytes(4) + message)

    for file in files:
        while data := file.read(_CHUNK):
            push(data, _MORE)
        push(b"", _END_OF_FILE)
    push(b"", _END)


def require_room(path: Path, *, replace: bool) -> None:
    """Refuse to write over any file but, with `replace`, an earlier package."""
    if not replace:
        require_absent(path)
    elif path.exists():
        require_package(path)


def require_package(path: Path) -> None:
    with path.open("rb") as file:
        if not _MAGIC.startswith(file.read(len(_MAGIC))):
            raise TidingsError(
                FileCode.FILE_FOREIGN, f"{path} is not a Tidings backup or package, and is left as it is."
            )


class Package:
    """It is read to its end when it is opened, so a bad one is refused before anything is written anywhere."""

    def __init__(self, path: Path, passphrase: Callable[[], str]) -> None:
        self.path = path
        require_package(path)
        with path.open("rb") as file:
            salt = self._head(file)[_SALT]
        self._key = derive(passphrase(), salt)
        self.first = b"".join(data for number, data in self._chunks() if number == 0)
        """The first file, which is small."""

    def extract(self, targets: Sequence[BinaryIO]) -> None:
        """Write out the files after the first."""
        for number, data in self._chunks():
            if number:
                targets[number - 1].write(data)

    def _head(self, file: BinaryIO) -> bytes:
        head, checksum = file.read(_FIRST.stop), file.read(_SUM_BYTES)
        refuse_newer(self.path, int.from_bytes(head[len(_MAGIC) : _SALT.start]), FORMAT)  # its head may differ
        if len(checksum) < _SUM_BYTES:
            raise self._damaged("is cut off")
        if checksum != digest(head)[:_SUM_BYTES]:
            raise self._damaged("was altered")
        return head

    def _chunks(self) -> Iterator[tuple[int, bytes]]:
        """Yield each chunk with the number of its file."""
        state, number = stream.crypto_secretstream_xchacha20poly1305_state(), 0
        with self.path.open("rb") as file:
            head = self._head(file)
            stream.crypto_secretstream_xchacha20poly1305_init_pull(state, head[_STREAM], self._key)
            try:
                stream.crypto_secretstream_xchacha20poly1305_pull(state, head[_FIRST], head[: _FIRST.start])
            except CryptoError:
                raise TidingsError(NodeCode.PASSPHRASE_WRONG, f"The passphrase does not open {self.path}.") from None
            while True:
                try:
                    data, tag = stream.crypto_secretstream_xchacha20poly1305_pull(state, self._frame(file))
                except CryptoError:
                    raise self._damaged("was altered") from None
                if tag == _END:
                    break
                yield number, data
                if tag == _END_OF_FILE:
                    number += 1
            if file.read(1):
                raise self._damaged("has bytes after its end")

    def _frame(self, file: BinaryIO) -> bytes:
        prefix = file.read(4)
        length = int.from_bytes(prefix)
        if len(prefix) == 4 and not _OVERHEAD <= length <= _CHUNK + _OVERHEAD:
            raise self._damaged("was altered")
        if len(prefix) < 4 or len(message := file.read(length)) < length:
            raise self._damaged("is cut off")
        return message

    def _damaged(self, how: str) -> TidingsError:
        return TidingsError(NodeCode.PACKAGE_DAMAGED, f"{self.path} {how}. Copy it again from where it was made.")
