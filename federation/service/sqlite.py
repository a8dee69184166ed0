"""Opens SQLite files: each says whose it is and which schema it has, and is durable at every commit."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import apsw

from federation.core.errors import Code, TidingsError
from federation.files import FileCode, refuse_newer
from federation.service.sql import Schema

T = TypeVar("T")

PINS = Path(__file__).with_name("pins.sql")

_CACHE_KIB = 8192
_BUSY_SECONDS = 120
_SCRUB_SECONDS = 0.2
_UNAVAILABLE = (apsw.FullError, apsw.IOError, apsw.ReadOnlyError, apsw.BusyError, apsw.CantOpenError, apsw.CorruptError)


def connect(path: Path, schema: Schema) -> apsw.Connection:
    """Open the file, making it if need be. Another role's file is refused before anything is written to it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    with storage_errors():
        db = apsw.Connection(str(path), statementcachesize=256)
        try:
            _wait_when_busy(db, _BUSY_SECONDS)
            found = _format(db, path, schema)
            db.pragma("synchronous", "FULL")
            db.pragma("secure_delete", "ON")
            db.pragma("cache_size", -_CACHE_KIB)
            db.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)  # or a statement with `LIMIT ?` is planned anew each time
            if found < len(schema.steps):
                db.pragma("journal_mode", "WAL")
                with transaction(db):
                    apply(db, schema, _format(db, path, schema))
        except BaseException:
            db.close()
            raise
    return db


def connect_read_only(path: Path, schema: Schema) -> apsw.Connection:
    with storage_errors():
        db = apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)
        if _format(db, path, schema) < len(schema.steps):
            raise TidingsError(FileCode.FILE_FOREIGN, f"{path} is not a {schema.what}.")
    return db


def apply(db: apsw.Connection, schema: Schema, start: int = 0) -> None:
    for step in schema.steps[start:]:
        for script in step:
            db.execute(script.read_text(encoding="utf-8"))
    db.pragma("application_id", int.from_bytes(schema.application))
    db.pragma("user_version", len(schema.steps))


@contextmanager
def transaction(db: apsw.Connection) -> Iterator[None]:
    """Takes the write lock first, so that writers queue and none meets a lock half-way. It nests."""
    with storage_errors():
        if db.in_transaction:
            with savepoint(db):
                yield
            return
        db.execute("BEGIN IMMEDIATE")
        try:
            yield
            db.execute("COMMIT")
        finally:
            if db.in_transaction:
                db.execute("ROLLBACK")


@contextmanager
def savepoint(db: apsw.Connection) -> Iterator[None]:
    """If the block raises, its writes alone are undone. On a full disk SQLite may have undone everything already."""
    db.execute("SAVEPOINT step")
    try:
        yield
    except BaseException:
        if db.in_transaction:
            db.execute("ROLLBACK TO step; RELEASE step")
        raise
    db.execute("RELEASE step")


def attempt(db: apsw.Connection, job: Callable[[], T]) -> T | Exception:
    """One of a group that shares a transaction: its result; or its error, with its writes alone undone."""
    try:
        with savepoint(db):
            return job()
    except Exception as error:
        if isinstance(error, apsw.Error) or not db.in_transaction:
            raise  # SQLite may have rolled everything back, so nothing in this group can be promised
        return error


@contextmanager
def snapshot(db: apsw.Connection) -> Iterator[None]:
    """Reads inside it see one moment, and block no writer."""
    with storage_errors(), savepoint(db):
        yield


def scrub(db: apsw.Connection, *, patient: bool = False) -> bool:
    """Empty the write-ahead log, which still holds what has been deleted. False if readers kept it from that."""
    _wait_when_busy(db, _BUSY_SECONDS if patient else _SCRUB_SECONDS)
    try:
        with storage_errors():
            return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").get[0]
    finally:
        _wait_when_busy(db, _BUSY_SECONDS)


@contextmanager
def storage_errors() -> Iterator[None]:
    try:
        yield
    except _UNAVAILABLE as error:
        raise TidingsError(Code.STORAGE_FAILED, f"The database cannot be used: {error}.") from error


def _wait_when_busy(db: apsw.Connection, seconds: float) -> None:
    """SQLite's own pauses grow to a tenth of a second, and so miss the gaps between a busy writer's transactions."""
    deadline = 0.0

    def pause(tries: int) -> bool:
        nonlocal deadline
        deadline = deadline if tries else time.monotonic() + seconds
        time.sleep(min(0.0002 * (tries + 1), 0.002))
        return time.monotonic() < deadline

    db.set_busy_handler(pause)


def _format(db: apsw.Connection, path: Path, schema: Schema) -> int:
    try:
        application, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        ).get
    except apsw.NotADBError:
        raise TidingsError(FileCode.FILE_FOREIGN, f"{path} is not a database, so not a {schema.what}.") from None
    if (application or tables) and application != int.from_bytes(schema.application):
        raise TidingsError(FileCode.FILE_FOREIGN, f"{path} is not a {schema.what}, and is left as it is.")
    refuse_newer(path, version, len(schema.steps))
    return int(version)
