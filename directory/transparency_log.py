"""The transparency log's tables. A leaf is written in the transaction of the change that it records."""

from collections.abc import Iterable
from functools import cache

from federation.core import limits
from federation.core.checkpoints import Checkpoint
from federation.core.cosignatures import TreeHead
from federation.core.descriptor import log_origin
from federation.core.errors import Code, TidingsError
from federation.core.log import Inclusion, Leaf, Prefix
from federation.core.merkle import Frontier, Span, Tree
from federation.service.sql import Sql, rows


class Log:
    """The log as one transaction sees it, so every proof fits the one checkpoint."""

    def __init__(self, db: Sql) -> None:
        found = db.execute("SELECT domain, generation, (SELECT max(position) + 1 FROM leaves) FROM log").fetchone()
        if found is None:
            raise _empty()
        self._db = db
        self.domain: str = found[0]
        self.generation: int = found[1]
        self._tree = Tree(found[2] or 0, cache(self._node))

    def require(self, generation: int) -> None:
        """The descriptor's."""
        if self.generation > generation:
            advice = "newer than this host's descriptor. Its operator must copy the latest descriptor.cose here"
        elif self.generation < generation:
            advice = "older than the descriptor. If it was put back from a copy, run `tidings domain rotate log`"
        else:
            return
        raise TidingsError(Code.LOG_GENERATION, f"The directory's log is {advice}.")

    def append(self, leaves: Iterable[Leaf]) -> int:
        """It returns the position of the last leaf."""
        size = self._tree.size
        frontier = Frontier(size, [self._node(span) for span in Frontier.spans(size)])
        for leaf in leaves:
            self._db.execute("INSERT INTO leaves VALUES (?, ?)", (frontier.size, data := leaf.encode()))
            completed = [(*span, node) for span, node in frontier.add(data).items()]
            self._db.executemany("INSERT INTO nodes VALUES (?, ?, ?)", completed)
        self._tree = Tree(frontier.size, self._tree.stored)
        return frontier.size - 1

    def checkpoint(self, now: int) -> Checkpoint:
        return Checkpoint(self.domain, self.generation, self._tree.size, self._tree.root(self._tree.size), now)

    @property
    def size(self) -> int:
        return self._tree.size

    def holds(self, tree: TreeHead) -> bool:
        """Say whether the log is that tree, or grew from it."""
        is_ours = tree.origin == log_origin(self.domain, self.generation)
        return is_ours and tree.size <= self._tree.size and self._tree.root(tree.size) == tree.root

    def inclusion(self, index: int) -> Inclusion:
        return Inclusion(index=index, path=self._tree.inclusion(index))

    def path_from(self, size: int) -> list[bytes]:
        """Prove that the log grew from its first `size` leaves."""
        return self._tree.consistency(size)

    def prefixes(self, sizes: Iterable[int]) -> list[Prefix]:
        known = (size for size in set(sizes) if 0 < size <= self._tree.size)
        return [Prefix(size=size, root=self._tree.root(size), path=self._tree.consistency(size)) for size in known]

    def page(self, start: int) -> list[bytes]:
        sql = "SELECT data FROM leaves WHERE position >= ? ORDER BY position LIMIT ?"
        return [data for (data,) in rows(self._db, sql, (start, limits.LOG_PAGE))]

    def _node(self, span: Span) -> bytes:
        return bytes(self._db.execute("SELECT hash FROM nodes WHERE low = ? AND high = ?", span).get)


def begin(db: Sql, domain: str, generation: int) -> None:
    """Start a generation, whose first leaves are every entry and name that the directory has."""
    for table in ("leaves", "nodes", "log"):
        db.execute(f"DELETE FROM {table}")
    db.execute("INSERT INTO log VALUES (1, ?, ?)", (domain, generation))
    log = Log(db)
    for (principal,) in rows(db, "SELECT principal FROM principals"):
        entries = rows(db, "SELECT name FROM entries WHERE principal = ? ORDER BY position", (principal,))
        leaf = log.append(Leaf(kind="entry", principal=principal, subject=name) for (name,) in entries)
        db.execute("UPDATE principals SET leaf = ? WHERE principal = ?", (leaf, principal))
    for name, principal in rows(db, "SELECT name, principal FROM names WHERE principal IS NOT NULL"):
        leaf = log.append([Leaf.of_name("bind", domain, name, principal)])
        db.execute("UPDATE names SET leaf = ? WHERE name = ?", (leaf, name))


def _empty() -> TidingsError:
    return TidingsError(
        Code.LOG_GENERATION,
        "The directory's database is empty. Its operator must correct `database` in domain.toml, or run "
        "`tidings domain restore`. With no backup, `tidings domain rotate log` starts afresh.",
    )
