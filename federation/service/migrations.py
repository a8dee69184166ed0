"""Reads an SQLite file's format, and brings an older one up to date.

At every moment the file is wholly of its old format or wholly of today's, so an upgrade that is killed is simply run
again. No upgrade happens while another process has the file open. A file of a newer format is never written to.

The safety copy holds words that may be erased later, so it lasts only until the upgraded file has been checked. If it
has to stay, the file cannot be opened, and so nothing can be erased from one and live on in the other.
"""

import random
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import apsw

from federation import clock
from federation.core.errors import TidingsError
from federation.files import FileCode, refuse_newer, sync_folder
from federation.service.errors import Damaged, upgrade_blocked
from federation.service.integrity import damaged_parts
from federation.service.sql import UPGRADE_PATIENCE, Schema
from federation.system import sync_file

JOURNAL_MODE_AT, NOT_WAL = 18, b"\1\1"
"""Where the header gives the journal mode, and what it has there outside WAL mode."""

_MAGIC = b"SQLite format 3\0"
_HEADER_BYTES = 100
_VERSION, _APPLICATION = slice(60, 64), slice(68, 72)
_PAGE_BYTES = 4096
_PAGE_TYPES = (b"\x02", b"\x05", b"\x0a", b"\x0d")  # the first byte of a page of a table or an index


def read_format(db: apsw.Connection, path: Path, schema: Schema) -> int:
    """Give the format of a file that was just opened, or 0 if it is empty. Refuse a newer one, or another role's.

    SQLite's first query recovers the write-ahead log, and closing then moves the log into the file. So the header is
    judged before any query. Bytes are read through SQLite, since to close a file drops the process's locks on it.
    """
    _, header = db.read("main", 0, 0, _HEADER_BYTES)
    if header.startswith(_MAGIC) and header[_APPLICATION] == schema.application:
        refuse_newer(path, int.from_bytes(header[_VERSION]), schema.format)
        _refuse_newer_in_log(path, schema)
    try:
        application, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        ).get
    except apsw.NotADBError:
        if path.stat().st_size % _PAGE_BYTES == 0 and db.read("main", 0, _PAGE_BYTES, 1)[1] in _PAGE_TYPES:
            raise Damaged(f"the header of {path} cannot be read") from None
        raise TidingsError(FileCode.FILE_FOREIGN, f"{path} is not a database, so not a {schema.what}.") from None
    if (application or tables) and application != int.from_bytes(schema.application):
        raise TidingsError(FileCode.FILE_FOREIGN, f"{path} is not a {schema.what}, and is left as it is.")
    if application and version < 1:
        raise Damaged(f"the header of {path} gives no format")
    refuse_newer(path, version, schema.format)
    return int(version) if application else 0


def migrate(db: apsw.Connection, schema: Schema, found: int) -> None:
    """Take a database from the format `found` to today's, inside the caller's transaction. 0 is an empty one."""
    for step in schema.steps_from(found):
        if isinstance(step, Path):
            db.execute(step.read_text(encoding="utf-8")).fetchall()  # a script stops at each row that it gives
        else:
            step(db)
    db.pragma("application_id", int.from_bytes(schema.application))
    db.pragma("user_version", schema.format)


def try_upgrade(path: Path, schema: Schema, kind: type[apsw.Connection], first_tried: float) -> None:
    """Upgrade the file if nobody else has it open, or else pause. The caller then reads its format again.

    A process of this release lets go of an older file at once. So whoever still holds it when patience has run out,
    counted from the monotonic time `first_tried`, is of an older release.
    """
    if clock.elapsed() - first_tried > UPGRADE_PATIENCE:
        raise upgrade_blocked(path)
    if not _is_open_without_a_lock(path):
        with _alone(path, kind) as db:
            if db:
                if (found := db.pragma("user_version")) < schema.format:
                    _upgrade(db, path, schema, found)
                return
    time.sleep(random.uniform(0.005, 0.05))


def settle_safety_copy(db: apsw.Connection, path: Path, schema: Schema) -> None:
    """Remove the safety copy beside an upgraded file, if there is one. Raise if the upgrade has damaged the file."""
    for copy in filter(Path.exists, (_safety_copy(path, number) for number in range(1, schema.format))):
        # Damage that was there before is no reason to stop: `verify` reports it, and `rebuild` may mend it.
        if (faults := damaged_parts(db)) and _is_sound(copy):
            raise Damaged(
                f"{path} fails its check after an upgrade ({faults[0][1]}). {copy} is the file as it was before",
                "Put that in its place, remove any -wal and -shm files beside it, and use the earlier release.",
            )
        _remove(copy)


def _upgrade(db: apsw.Connection, path: Path, schema: Schema, found: int) -> None:
    db.pragma("synchronous", "FULL")
    db.pragma("fullfsync", "ON")
    db.pragma("secure_delete", "ON")
    _write_copy(db, copy := _safety_copy(path, found))
    try:
        db.execute("BEGIN")
        migrate(db, schema, found)
        db.execute("COMMIT")
    except BaseException as error:
        with suppress(apsw.Error):
            if db.in_transaction:
                db.execute("ROLLBACK")
            if db.pragma("user_version") == found:  # nothing has changed, so the copy would only be forgotten
                _remove(copy)
        if isinstance(error, apsw.CorruptError):
            raise Damaged(
                f"{path} cannot be upgraded, and is left as it was ({error})",
                "Restore a backup, or read what is left with the earlier release.",
            ) from error
        raise
    # A kill here leaves the copy, and whoever opens the file next settles it.
    with suppress(apsw.FullError, apsw.IOError):  # without room, the commit stays in the log, where it is as safe
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    db.pragma("writable_schema", "RESET")  # so that the check is of the tables as the next connection will read them
    settle_safety_copy(db, path, schema)


def _write_copy(db: apsw.Connection, copy: Path) -> None:
    """Copy the database page by page. Under its final name the copy is always whole and durable."""
    draft = copy.with_name(f"{copy.name}.draft")  # one name, so that a run that was killed leaves nothing for long
    draft.unlink(missing_ok=True)
    try:
        draft.touch(mode=0o600, exist_ok=False)
        with closing(apsw.Connection(str(draft))) as target:
            copy_pages(db, target)
        with draft.open("rb") as file:
            sync_file(file.fileno())
        draft.replace(copy)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(copy.parent)


def copy_pages(source: apsw.Connection, target: apsw.Connection) -> None:
    """Fill an empty database that nobody else knows of. It gets no journal, since half a copy is thrown away."""
    target.pragma("journal_mode", "OFF")
    with target.backup("main", source, "main") as backup:
        backup.step()


def _safety_copy(path: Path, number: int) -> Path:
    return path.with_name(f"{path.name}.safety-copy-format-{number}")


def _remove(copy: Path) -> None:
    copy.unlink(missing_ok=True)
    sync_folder(copy.parent)


def _is_sound(copy: Path) -> bool:
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    with (
        suppress(apsw.CantOpenError),  # another process has settled it meanwhile
        closing(apsw.Connection(f"{copy.absolute().as_uri()}?immutable=1", flags=flags)) as db,
    ):
        return not damaged_parts(db)
    return False


@contextmanager
def _alone(path: Path, kind: type[apsw.Connection]) -> Iterator[apsw.Connection | None]:
    """Open the file and keep everyone else out, or give None at once if it is in use.

    In WAL mode each connection holds a shared lock from its first query until it closes, however idle it is.
    """
    with closing(kind(str(path), flags=apsw.SQLITE_OPEN_READWRITE)) as db:
        try:
            db.execute("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT").fetchall()
        except apsw.BusyError:
            yield None
        else:
            yield db


def _is_open_without_a_lock(path: Path) -> bool:
    """Look for a process that has a file open which is not in WAL mode, and so holds no lock while it is idle.

    Format 1 left a restored or adopted workspace in that mode. Only Linux lists open files, under `/proc`.
    """
    with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)) as db:
        if db.read("main", 0, JOURNAL_MODE_AT, len(NOT_WAL))[1] != NOT_WAL:
            return False
    wanted = str(path.resolve())
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # the process has ended, or is another user's
            for descriptor in (folder / "fd").iterdir():
                with suppress(OSError):
                    if str(descriptor.readlink()) == wanted:
                        return True
    return False


def _refuse_newer_in_log(path: Path, schema: Schema) -> None:
    """Refuse a file whose newer format is only in the write-ahead log, as a killed upgrade can leave it.

    A connection that is alone indexes the log in its own memory, and so changes no file. If the file is in use, the
    ordinary query changes none either.
    """
    with suppress(FileNotFoundError, apsw.Error):  # it is in use, or the ordinary query will report the fault
        if Path(f"{path}-wal").stat().st_size:
            with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE)) as db:
                db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
                db.pragma("locking_mode", "EXCLUSIVE")
                refuse_newer(path, db.pragma("user_version"), schema.format)
