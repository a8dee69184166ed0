"""An SQLite file as a `Store`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import apsw

from federation import clock
from federation.files import sync_folder
from federation.service import sqlite
from federation.service.sql import Schema, Sql, rows

if TYPE_CHECKING:
    from federation.service.writers import Writers


@dataclass(frozen=True)
class Sqlite:
    path: Path
    schema: Schema
    staged: bool = False
    """A copy that nobody else opens. It has no write-ahead log, so the one file is whole after each commit."""
    engine = "sqlite"

    def open(self, *, serving: bool = False) -> "_Session":
        db = sqlite.connect(self.path, self.schema)
        if self.staged:
            with sqlite.storage_errors():
                db.pragma("journal_mode", "DELETE")
        return _Session(db)

    def writers(self) -> "Writers":
        from federation.service.sqlite_writer import SqliteWriter  # a local command never loads asyncio

        return SqliteWriter(sqlite.connect(self.path, self.schema))

    def alone(self) -> AbstractContextManager[None]:
        """A file's daemons are on this host, and hold its folder."""
        return nullcontext()

    def replace(self, target: "Sqlite") -> None:
        """Put a staged copy in the target's place, by renaming it."""
        with sqlite.storage_errors(), closing(sqlite.connect(self.path, self.schema)) as db:
            db.pragma("journal_mode", "WAL")
        for suffix in ("-wal", "-shm"):
            Path(f"{target.path}{suffix}").unlink(missing_ok=True)
        self.path.replace(target.path)
        sync_folder(target.path.parent)

    async def listen(self, heard: Callable[[bytes | None], None]) -> None:
        """A file has no replicas."""


@dataclass(frozen=True)
class _Session:
    db: apsw.Connection

    @contextmanager
    def reading(self) -> Iterator[Sql]:
        with sqlite.snapshot(self.db):
            yield self.db

    @contextmanager
    def writing(self) -> Iterator[Sql]:
        with sqlite.transaction(self.db):
            yield self.db

    def witnessing(self) -> AbstractContextManager[Sql]:
        """A file's one daemon reads in turn."""
        return self.reading()

    def now(self) -> float:
        return clock.exact()

    def tables(self) -> list[str]:
        sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name"
        return [name for (name,) in rows(self.db, sql)]

    def scan(self, table: str) -> Iterator[Sequence[Any]]:
        return iter(self.db.execute(f"SELECT * FROM {table}"))

    def loaded(self) -> None:
        """SQLite keeps count by itself."""

    def hang_up(self) -> None:
        """A file has no server."""

    def close(self) -> None:
        self.db.close()
