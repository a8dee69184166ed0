"""Keeps a directory from signing on the word of a database that may have lost commits, as a promoted standby may.

A second view of a log is proof of misconduct, however it came about. Three rules prevent one:

1. The database names the server on which it is known to be whole. On any other, nothing is signed until the operator
   acts. A crash and a restart leave a server's name as it was, and a promotion does not.
2. Each host remembers, in its own folder, the largest tree that it has signed of each log. It never goes back on that,
   whatever the database or the operator says.
3. Before a signature of a larger tree leaves, the host commits a write. A synchronous standby then holds that tree.
   To have read it is not enough: a restarted primary shows commits for which it was still waiting.
"""

import asyncio
from functools import partial
from pathlib import Path

from directory.transparency_log import Log
from federation.core.cosignatures import TreeHead
from federation.core.errors import Code, TidingsError
from federation.core.ids import digest
from federation.files import SecretFile
from federation.service.config import locked
from federation.service.errors import SetUpWrongly
from federation.service.sql import Sql
from federation.service.sql_pins import PinStorage

_WAIT_FOR_THE_STANDBY = (
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'local'"
)


class Continuity:
    """For an SQLite file, which has no standby and lies in the host's own folder. So there is nothing to do."""

    def is_promoted(self, db: Sql) -> bool:
        """Say whether the database is on another server than the one on which it is known to be whole."""
        return False

    def trust_server(self, db: Sql) -> None:
        """Note that the database is whole on this server, or begins a new log here."""

    def remembered(self, origin: str) -> TreeHead | None:
        """Give the largest tree of that log which this host has signed or cosigned."""
        return None

    async def remember(self, tree: TreeHead) -> None:
        """Put a tree on this host's disk, unless a larger one is there."""

    async def secure(self, database: PinStorage, tree: TreeHead) -> None:
        """Return once a signature of this tree of our own log may leave."""

    def require(self, db: Sql, log: Log, signed: TreeHead | None) -> None:
        """Raise unless the log may be signed. `signed` is what was remembered before the transaction read anything."""
        if signed and not log.holds(signed):
            raise _lacking(signed)
        if self.is_promoted(db):
            raise _promoted()


class _SignedTree(SecretFile):
    KIND = "signed tree"
    origin: str
    size: int
    root: bytes


class PostgresContinuity(Continuity):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def is_promoted(self, db: Sql) -> bool:
        return not db.execute("SELECT 1 FROM trusted_server JOIN this_server USING (name)").get

    def trust_server(self, db: Sql) -> None:
        db.execute("DELETE FROM trusted_server")
        db.execute("INSERT INTO trusted_server SELECT name FROM this_server")

    def remembered(self, origin: str) -> TreeHead | None:
        try:
            if not (path := self._path(origin)).exists():
                return None
            signed = _SignedTree.load(path)
        except (OSError, TidingsError) as error:
            raise self._unusable(error) from error
        return TreeHead(signed.origin, signed.size, signed.root)

    async def remember(self, tree: TreeHead) -> None:
        if self._is_new(tree):
            await asyncio.to_thread(self._save, tree)

    async def secure(self, database: PinStorage, tree: TreeHead) -> None:
        if self._is_new(tree):
            await database.write(partial(self._commit_after, tree=tree))
            await self.remember(tree)

    def _commit_after(self, db: Sql, tree: TreeHead) -> None:
        """Write something, on a server that has the tree. It may not be the one from which the tree was read."""
        if not (log := Log(db)).holds(tree):
            raise TidingsError(Code.LOG_GENERATION, "The directory's log changed while it was being signed.")
        self.require(db, log, None)
        db.execute(_WAIT_FOR_THE_STANDBY)
        db.execute("UPDATE trusted_server SET name = name")

    def _is_new(self, tree: TreeHead) -> bool:
        signed = self.remembered(tree.origin)
        return tree.size > (signed.size if signed else 0)

    def _save(self, tree: TreeHead) -> None:
        try:
            with locked(path := self._path(tree.origin)):
                if self._is_new(tree):
                    _SignedTree(origin=tree.origin, size=tree.size, root=tree.root).save(path)
        except OSError as error:
            raise self._unusable(error) from error

    def _path(self, origin: str) -> Path:
        return self._folder / f"{digest(origin.encode()).hex()}.json"

    def _unusable(self, cause: Exception) -> TidingsError:
        return SetUpWrongly(f"The directory must be able to keep what it has signed in {self._folder}: {cause}")


def _promoted() -> TidingsError:
    return TidingsError(
        Code.LOG_GENERATION,
        "The directory's database has moved to another server, as in a failover, and may lack entries that were "
        "signed. Nothing is signed until its operator runs `tidings domain failover`, with --lossless if the standby "
        "was synchronous.",
    )


def _lacking(signed: TreeHead) -> TidingsError:
    return TidingsError(
        Code.LOG_GENERATION,
        f"The directory has signed a log of {signed.size:,} entries, and its database lacks some of them. Nothing is "
        "signed until its operator goes back to the server that has them, or runs `tidings domain failover` to begin "
        "a new log.",
    )
