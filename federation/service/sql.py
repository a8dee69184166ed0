"""What a daemon asks of a database, whichever engine it is. Rules are written once, in the SQL that both take.

Both engines give readers a snapshot, and one writer at a time to the rows that a lock stands for. So a rule that is
right on one is right on the other, with any number of replicas. `writing.py` says what a job must do for that.
"""

from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from federation.core.errors import TidingsError
from federation.service.errors import RunCode

if TYPE_CHECKING:
    from federation.service.writers import Writers

UNLESS_LOCKED = "/* unless locked */"
"""It ends a `SELECT` of rows to delete, and leaves out those that another writer is changing."""

UPGRADE_PATIENCE = 2.0
"""How many seconds an upgrade waits for other processes to let go of a database."""

Migration = Path | Callable[[Any], None]
"""A file of SQL, or a function that is given the connection. It runs inside a transaction, and must not end it."""


@dataclass(frozen=True)
class Schema:
    """One kind of database: how to make it, and how to bring an older one up to date."""

    what: str
    application: bytes
    tables: tuple[Path, ...]
    """The files of SQL that make today's format in a new database."""
    migrations: tuple[Migration | tuple[Migration, ...], ...] = ()
    """The nth takes format n to n + 1, perhaps in parts. Once released, a migration is never changed or removed."""
    by_index: bool = False
    """Each statement with which its daemon writes can find its rows by one index, and PostgreSQL is held to that."""

    @property
    def format(self) -> int:
        return 1 + len(self.migrations)

    def steps_from(self, found: int) -> tuple[Migration, ...]:
        """List what takes a database of the format `found` to today's. An empty database has format 0."""
        steps = self.migrations[found - 1 :] if found else self.tables
        return tuple(part for step in steps for part in (step if isinstance(step, tuple) else (step,)))


class Cursor(Protocol):
    @property
    def get(self) -> Any:
        """The one row, or its one value, or None."""

    def fetchone(self) -> Any: ...

    def fetchall(self) -> list[Any]: ...


class Sql(Protocol):
    """Values are marked `?` or `:name`."""

    def execute(self, sql: str, values: Any = ..., /) -> Cursor: ...

    def executemany(self, sql: str, values: Any, /) -> object: ...

    def changes(self) -> int: ...


class Session(Protocol):
    """One connection, for one thread at a time. A failure of the engine is raised as `storage_failed`."""

    def reading(self) -> AbstractContextManager[Sql]: ...

    def writing(self) -> AbstractContextManager[Sql]: ...

    def witnessing(self) -> AbstractContextManager[Sql]:
        """Reading, such that whatever is read at a later `now` is of a later state, at any replica."""

    def now(self) -> float:
        """Inside `writing` or `witnessing`: the time by the one clock that all replicas share."""

    def tables(self) -> list[str]: ...

    def scan(self, table: str) -> Iterator[Sequence[Any]]:
        """Inside a transaction: every row, a few at a time."""

    def loaded(self) -> None:
        """Inside `writing`: rows were inserted with numbers of their own."""

    def hang_up(self) -> None:
        """From any thread: make what waits for a server fail. A commit may then have happened, or not."""

    def close(self) -> None: ...


class Store(Protocol):
    @property
    def engine(self) -> str: ...

    def open(self, *, serving: bool = False) -> Session:
        """It makes the tables if need be. A daemon's sessions are `serving`."""

    def writers(self) -> "Writers":
        """Connect what commits a daemon's writes."""

    def alone(self) -> AbstractContextManager[None]:
        """Keeps out the daemons of every host, or raises `domain_in_use`."""

    async def listen(self, heard: Callable[[bytes | None], None]) -> None:
        """For what other replicas announce. None means that something may have been missed."""


def rows(db: Sql, sql: str, values: Any = ()) -> list[Any]:
    return db.execute(sql, values).fetchall()


def marks(values: Sized, each: str = "?", between: str = ", ") -> str:
    return between.join([each] * len(values))


@contextmanager
def once(store: Store, *, writing: bool = True) -> Iterator[Sql]:
    """One transaction, for a command, whether or not daemons are running."""
    with closing(store.open()) as session, session.writing() if writing else session.reading() as db:
        require_unretired(db)
        yield db


def require_unretired(db: Sql) -> None:
    if db.execute("SELECT 1 FROM retired").get:
        raise TidingsError(
            RunCode.DATABASE_RETIRED,
            "The domain has moved to another database. Copy domain.toml here from the host where that was done.",
        )


def copy(source: Store, target: Store) -> int:
    """The target becomes one snapshot of the source, or stays as it was. It returns the number of rows."""
    count = 0
    with closing(source.open()) as old, closing(target.open()) as new, old.reading(), new.writing() as db:
        for table in old.tables():
            db.execute(f"DELETE FROM {table}")
            found = old.scan(table)
            while some := list(islice(found, 16)):
                db.executemany(f"INSERT INTO {table} VALUES ({marks(some[0])})", some)
                count += len(some)
        new.loaded()
    return count
