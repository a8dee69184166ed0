"""Opens SQLite files: each says whose it is and which schema it has, and is durable at every commit."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar, overload

import apsw

from federation import clock
from federation.core.errors import Code, TidingsError
from federation.files import FileCode, refuse_newer
from federation.service.sql import Schema

T = TypeVar("T")
C = TypeVar("C", bound=apsw.Connection)

PINS = Path(__file__).with_name("pins.sql")

_CACHE_KIB = 8192
_PAGE_BYTES = 4096
_PAGE_TYPES = (b"\x02", b"\x05", b"\x0a", b"\x0d")  # the first byte of a page of a table or an index
_BUSY_SECONDS = 120
_SCRUB_SECONDS = 0.2
_UNAVAILABLE = (apsw.FullError, apsw.IOError, apsw.ReadOnlyError, apsw.BusyError, apsw.CantOpenError)


class Damaged(TidingsError):
    """A database holds bytes that SQLite did not write. Trying again will not help."""

    def __init__(self, cause: object) -> None:
        super().__init__(Code.STORAGE_FAILED, f"The database is damaged: {cause}.")


@overload
def connect(path: Path, schema: Schema) -> apsw.Connection: ...
@overload
def connect(path: Path, schema: Schema, kind: type[C]) -> C: ...
def connect(path: Path, schema: Schema, kind: type[apsw.Connection] = apsw.Connection) -> apsw.Connection:
    """Open the file, making it if need be. Another role's file is refused before anything is written to it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    with storage_errors():
        db = kind(str(path), statementcachesize=256)
        try:
            wait_when_busy(db, _BUSY_SECONDS)
            found = _format(db, path, schema)
            db.pragma("synchronous", "FULL")
            db.pragma("secure_delete", "ON")
            db.pragma("cache_size", -_CACHE_KIB)
            db.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)  # or a statement with `LIMIT ?` is planned anew each time
            if found < schema.format:
                db.pragma("journal_mode", "WAL")
                with transaction(db):
                    _bring_up_to_date(db, schema, _format(db, path, schema))
        except BaseException:
            db.close()
            raise
    return db


@overload
def connect_read_only(path: Path, schema: Schema) -> apsw.Connection: ...
@overload
def connect_read_only(path: Path, schema: Schema, kind: type[C]) -> C: ...
def connect_read_only(path: Path, schema: Schema, kind: type[apsw.Connection] = apsw.Connection) -> apsw.Connection:
    with storage_errors():
        db = kind(str(path), flags=apsw.SQLITE_OPEN_READONLY)
        if _format(db, path, schema) < schema.format:
            raise TidingsError(FileCode.FILE_FOREIGN, f"{path} is not a {schema.what}.")
    return db


def create(db: apsw.Connection, schema: Schema) -> None:
    """Make today's tables in an empty database."""
    _bring_up_to_date(db, schema, 0)


def _bring_up_to_date(db: apsw.Connection, schema: Schema, found: int) -> None:
    for step in schema.migrations[found - 1 :] if found else schema.tables:
        if isinstance(step, Path):
            db.execute(step.read_text(encoding="utf-8")).fetchall()
        else:
            step(db)
    db.pragma("application_id", int.from_bytes(schema.application))
    db.pragma("user_version", schema.format)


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
    wait_when_busy(db, _BUSY_SECONDS if patient else _SCRUB_SECONDS)
    try:
        with storage_errors():
            return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").get[0]
    finally:
        wait_when_busy(db, _BUSY_SECONDS)


@contextmanager
def storage_errors() -> Iterator[None]:
    """Raise SQLite's failures as `storage_failed`, and as `Damaged` where the file itself is at fault."""
    try:
        yield
    except (apsw.CorruptError, apsw.NotADBError) as error:
        raise Damaged(error) from error
    except _UNAVAILABLE as error:
        raise TidingsError(Code.STORAGE_FAILED, f"The database cannot be used: {error}.") from error


def wait_when_busy(db: apsw.Connection, seconds: float) -> None:
    """Wait this long for a lock before failing.

    SQLite's own pauses grow to a tenth of a second, and so miss the gaps between a busy writer's transactions.
    """
    deadline = 0.0

    def pause(tries: int) -> bool:
        nonlocal deadline
        deadline = deadline if tries else clock.elapsed() + seconds
        time.sleep(min(0.0002 * (tries + 1), 0.002))
        return clock.elapsed() < deadline

    db.set_busy_handler(pause)


def _format(db: apsw.Connection, path: Path, schema: Schema) -> int:
    try:
        application, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        ).get
    except apsw.NotADBError:
        if _holds_tables(path):
            raise Damaged(f"the header of {path} cannot be read") from None
        raise TidingsError(FileCode.FILE_FOREIGN, f"{path} is not a database, so not a {schema.what}.") from None
    if (application or tables) and application != int.from_bytes(schema.application):
        raise TidingsError(FileCode.FILE_FOREIGN, f"{path} is not a {schema.what}, and is left as it is.")
    refuse_newer(path, version, schema.format)
    return int(version)


def _holds_tables(path: Path) -> bool:
    """Tell a database with a wrecked header from some other file, by its size and its second page.

    Closing a file drops the process's locks on it, so call this only for a file that SQLite has refused.
    """
    with path.open("rb") as file:
        start = file.read(_PAGE_BYTES + 1)
    return path.stat().st_size % _PAGE_BYTES == 0 and start[_PAGE_BYTES:] in _PAGE_TYPES
