"""Finds damage in an SQLite file, and says which table it is in. Damage is a result here, and never an error."""

import apsw

_FAULTS_IN_EACH = 5
DAMAGE = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, apsw.TooBigError, UnicodeDecodeError)


def damaged_parts(db: apsw.Connection) -> list[tuple[str | None, str]]:
    """Run SQLite's integrity check, and give the table and SQLite's words for each fault.

    A fault in an index is given to its table, and one in a table that backs a full-text index to that index. The table
    is None for a fault of the file as a whole, such as its list of free pages. A sound file is read once.

    SQLite keeps no checksums, so it checks structure only. The last page of a value that is longer than a page has
    none, and damage there shows only to whoever checks that value's digest or signature.
    """
    if not (anywhere := _faults(db, None)):
        return []
    try:
        tables = [name for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        shadows = {name for _, name, kind, *_ in db.execute("PRAGMA main.table_list") if kind == "shadow"}
    except DAMAGE:
        return [(None, fault) for fault in anywhere]
    # Checking the table of tables alone checks the list of free pages too.
    found: list[tuple[str | None, str]] = [(None, fault) for fault in _faults(db, "sqlite_schema")]
    for table in tables:
        owner = table.rpartition("_")[0] if table in shadows else table
        found += [(owner, fault) for fault in _faults(db, table)]
    return list(dict.fromkeys(found)) or [(None, fault) for fault in anywhere]


def _faults(db: apsw.Connection, table: str | None) -> list[str]:
    """Check one table with its indexes, or the whole file. SQLite may list some faults and then fail on another."""
    lines: list[str] = []
    argument = "'" + table.replace("'", "''") + "'" if table else _FAULTS_IN_EACH
    try:
        for (report,) in db.execute(f"PRAGMA main.integrity_check({argument})"):
            lines += [line for line in report.splitlines() if line != "ok" and not line.startswith("***")]
    except DAMAGE as error:
        lines = lines or [str(error)]
    return lines[:_FAULTS_IN_EACH]
