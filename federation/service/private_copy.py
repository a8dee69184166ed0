"""Reads a file of an older format that must not be changed, such as an export, through an upgraded copy.

The copy is a temporary file with no name, so its words are gone when the process ends, however it ends. SQLite opens
files only by name, and reaches this one through a virtual file system. A process makes one copy of each file, and
another only if the file is replaced.
"""

import os
import tempfile
import threading
import weakref
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import apsw

from federation.files import Watched
from federation.service.migrations import JOURNAL_MODE_AT, NOT_WAL, copy_pages, migrate, read_format
from federation.service.sql import Schema
from federation.service.transactions import Connection

C = TypeVar("C", bound=apsw.Connection)

_MAKING = threading.Lock()


def open_upgraded(path: Path, schema: Schema, kind: type[C]) -> C:
    """Open, for reading only, this process's upgraded copy of the file."""
    with _MAKING:
        return _copy_of(path, schema)().connect(kind, apsw.SQLITE_OPEN_READONLY)


@cache
def _copy_of(path: Path, schema: Schema) -> "Watched[_NamelessFile]":
    def make() -> _NamelessFile:
        file = _NamelessFile()
        with (
            closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)) as source,
            closing(file.connect(apsw.Connection, apsw.SQLITE_OPEN_READWRITE)) as db,
        ):
            found = read_format(source, path, schema)  # it may have been replaced since the caller looked
            copy_pages(source, db)
        file.xWrite(NOT_WAL, JOURNAL_MODE_AT)  # a copy of a file in WAL mode would want a log of its own
        with closing(file.connect(Connection, apsw.SQLITE_OPEN_READWRITE)) as db:
            db.pragma("journal_mode", "MEMORY")
            with db:
                migrate(db, schema, found)
        return file

    return Watched(path, make)


class _NamelessFile:
    """A temporary file, with the methods that SQLite calls. It is written before it is shared, so it has no locks."""

    def __init__(self) -> None:
        with tempfile.TemporaryFile() as file:
            self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)

    def connect(self, kind: type[C], flags: int) -> C:
        """Open a connection to this file. The caller holds `_MAKING`."""
        system = _file_system()
        system.opening = self
        try:
            return kind("copy", flags=flags, vfs=system.NAME)
        finally:
            system.opening = None

    def xRead(self, amount: int, offset: int) -> bytes:
        return os.pread(self._descriptor, amount, offset)

    def xWrite(self, data: bytes, offset: int) -> None:
        try:
            written = os.pwrite(self._descriptor, data, offset)
        except OSError:
            written = 0
        if written < len(data):
            raise apsw.FullError(f"there is no room in {tempfile.gettempdir()} for an upgraded copy")

    def xFileSize(self) -> int:
        return os.fstat(self._descriptor).st_size

    def xTruncate(self, size: int) -> None:
        os.ftruncate(self._descriptor, size)

    def _nothing(self, *_: object) -> bool:
        return False

    xClose = xLock = xUnlock = xSync = xFileControl = xCheckReservedLock = _nothing

    def xSectorSize(self) -> int:
        return 4096

    def xDeviceCharacteristics(self) -> int:
        return 0


class _FileSystem(apsw.VFS):
    """The usual one, except that a database is the nameless file that is being opened, and has no journal."""

    NAME = "tidings-private-copy"
    opening: _NamelessFile | None = None

    def xOpen(self, name: Any, flags: list[int]) -> Any:
        if not flags[0] & apsw.SQLITE_OPEN_MAIN_DB:
            return super().xOpen(name, flags)
        flags[1] = flags[0]
        return self.opening

    def xAccess(self, pathname: str, flags: int) -> bool:
        return False

    def xDelete(self, filename: str, syncdir: bool) -> None:
        """There is no journal to delete."""


@cache
def _file_system() -> _FileSystem:
    return _FileSystem(_FileSystem.NAME, base="")
