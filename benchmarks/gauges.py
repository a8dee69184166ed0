"""Reads the sizes of a soak's processes, files and tables."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import psycopg

from benchmarks import levels
from tests.world import query

_TABLES = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite%'"
_USED_BYTES = (
    "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


class Gauges:
    def __init__(self, run):
        self._run, self.levels, self._before = run, levels.Levels(), {}

    def note_peaks(self, quarter):
        run, disk = self._run, {}
        for name, path in self._passing_files().items():
            disk[name] = _mib(path)
        for name, path in (self._passing_files() | self._workspaces()).items():
            disk[f"{name}, write-ahead log"] = _mib(Path(f"{path}-wal"))
        with psycopg.connect(run.database) as db:
            disk["b.test database"] = db.execute("SELECT pg_database_size(current_database())").fetchone()[0] / 2**20
        self.levels.note(levels.MEMORY, quarter, {name: daemon.memory() for name, daemon in run.daemons.items()})
        self.levels.note(levels.DISK, quarter, disk)

    def note_rest(self, quarter):
        """With no mail under way: count what is left in every table, and what each workspace has gained."""
        for name, path in self._passing_files().items():
            self.levels.note(levels.ROWS, quarter, {f"{name}: {table}": rows for table, rows in _rows(path).items()})
        with psycopg.connect(self._run.database) as db:
            tables = "SELECT schemaname, relname, relid::regclass FROM pg_stat_user_tables WHERE schemaname != 'public'"
            for schema, table, quoted in db.execute(f"{tables} ORDER BY 1, 2").fetchall():
                [rows] = db.execute(f"SELECT count(*) FROM {quoted}").fetchone()
                role = "relay" if "relay" in schema else "directory"
                self.levels.note(levels.ROWS, quarter, {f"b.test {role}: {table}": rows})
        for name, person in self._run.people.items():
            path, messages = person.home / "workspace.db", self._run.sent[name] + self._run.written[name]
            now = Counter(_rows(path), all_bytes=query(path, _USED_BYTES)[0][0], all_messages=messages)
            gained, self._before[name] = now - self._before.get(name, Counter()), now
            messages, size = gained.pop("all_messages"), gained.pop("all_bytes")
            self.levels.note(levels.BYTES_KEPT, quarter, {name: size / messages})
            kept = {f"{name}: {table}": 100 * rows / messages for table, rows in gained.items()}
            self.levels.note(levels.ROWS_KEPT, quarter, kept)

    def _passing_files(self):
        """The SQLite files that keep no mail for good."""
        folder = self._run.a.folder
        spools = {f"{name}'s spool": each.home / "installation/spool.db" for name, each in self._run.people.items()}
        return {"a.test directory": folder.directory_database, "a.test relay": folder.relay_database} | spools

    def _workspaces(self):
        return {f"{name}'s workspace": each.home / "workspace.db" for name, each in self._run.people.items()}


def _mib(path):
    with suppress(FileNotFoundError):
        return path.stat().st_size / 2**20
    return 0


def _rows(path):
    return {table: query(path, f"SELECT count(*) FROM {table}")[0][0] for (table,) in sorted(query(path, _TABLES))}
