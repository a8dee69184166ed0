"""How any database or numbered file is upgraded, shown on a notebook with migrations of its own."""

import itertools
import json
import multiprocessing
import os
import resource
import signal
import tempfile
import time
from contextlib import closing
from dataclasses import replace

import apsw
import pytest

from federation import TidingsError
from federation.files import SecretFile
from federation.service.integrity import damaged_parts
from federation.service.postgres import Postgres
from federation.service.sql import Schema, once, rows
from federation.service.sqlite import Damaged, connect, connect_read_only, storage_errors, transaction
from tests.kit import refused
from tests.upgrades.kills import kill_at

PAGE = 4096
TEXTS = [f"xqnote {number} " * 30 for number in range(40)]
UPGRADED = [(text.upper(), 0) for text in TEXTS]
SCRIPTS = {
    "old": "CREATE TABLE notes (text TEXT); CREATE INDEX by_text ON notes (text); CREATE TABLE retired (id INTEGER)",
    "new": "CREATE TABLE pages (text TEXT, stars INTEGER DEFAULT 0); CREATE TABLE retired (id INTEGER)",
    "0002": "SELECT 1; ALTER TABLE notes RENAME TO pages; ALTER TABLE pages ADD COLUMN stars INTEGER DEFAULT 0",
}
_PROCESSES = multiprocessing.get_context("forkserver")


def shout(db):
    db.execute("UPDATE pages SET text = upper(text)")


def fail(db):
    shout(db)
    raise RuntimeError("This migration has a fault.")


@pytest.fixture
def old(tmp_path):
    for name, script in SCRIPTS.items():
        (tmp_path / f"{name}.sql").write_text(script)
    return Schema("notebook", b"Test", (tmp_path / "old.sql",))


@pytest.fixture
def new(old, tmp_path):
    return replace(old, tables=(tmp_path / "new.sql",), migrations=(tmp_path / "0002.sql", shout))


@pytest.fixture(params=["WAL", "DELETE"])
def path(old, tmp_path, request):
    """A notebook of format 1, alone in its folder. Exports and restored workspaces are not in WAL mode."""
    with closing(connect(path := tmp_path / "home/notes.db", old)) as db:
        with transaction(db):
            db.executemany("INSERT INTO notes VALUES (?)", zip(TEXTS))
        db.pragma("journal_mode", request.param)
    return path


def files(path):
    return {each.name: each.read_bytes() for each in path.parent.iterdir()}


def pages(path, schema, opening=connect):
    with closing(opening(path, schema)) as db:
        return rows(db, "SELECT * FROM pages ORDER BY rowid")


def start(function, *arguments):
    (process := _PROCESSES.Process(target=function, args=arguments)).start()
    return process


def status(process):
    process.join(60)
    return process.exitcode


def zero(path, page):
    with path.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(bytes(PAGE))


def test_an_older_file_takes_the_steps_that_it_lacks_and_no_copy_stays(path, new, tmp_path):
    connect(path, replace(new, migrations=new.migrations[:1])).close()
    assert pages(path, new) == pages(path, new) == UPGRADED
    assert list(files(path)) == ["notes.db"]
    with closing(connect(path, new)) as db:
        assert (db.pragma("user_version"), db.pragma("journal_mode")) == (3, "wal")
    assert pages(tmp_path / "fresh.db", replace(new, migrations=(fail, fail))) == []


def test_a_private_and_whole_safety_copy_comes_first(path, old, new):
    seen = []

    def look(db):
        copy = path.with_name("notes.db.safety-copy-format-1")
        with closing(
            apsw.Connection(f"file:{copy}?immutable=1", apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)
        ) as c:
            seen.extend([copy.stat().st_mode & 0o777, rows(c, "SELECT * FROM notes")])

    connect(path, replace(new, migrations=(*new.migrations, look))).close()
    assert seen == [0o600, list(zip(TEXTS))]


def test_a_step_that_fails_leaves_the_file_as_it_was(path, new):
    before = files(path)
    with pytest.raises(RuntimeError):
        connect(path, replace(new, migrations=(new.migrations[0], fail)))
    assert files(path) == before


def test_an_upgrade_that_does_damage_keeps_the_copy_and_the_file_stays_shut(path, old, new):
    def wreck(db):
        db.execute("PRAGMA writable_schema = ON; DELETE FROM sqlite_schema WHERE name = 'by_text'")

    copy = path.with_name("notes.db.safety-copy-format-1")
    for _ in range(2):
        with refused("storage_failed", str(copy)):
            connect(path, replace(new, migrations=(wreck,)))
    copy.replace(path)
    assert pages(path, new) == UPGRADED


def test_damage_that_was_there_before_does_not_stop_an_upgrade(path, old, new):
    with closing(apsw.Connection(str(path))) as db:
        page = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'retired'").get
    zero(path, page)
    with closing(connect(path, new)) as db:
        assert {table for table, _ in damaged_parts(db)} == {"retired"}
    assert list(files(path)) == ["notes.db"]


def test_damage_that_a_step_meets_leaves_the_file_as_it_was(path, new):
    with closing(apsw.Connection(str(path))) as db:
        page = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'notes'").get
    zero(path, page)
    before = files(path)
    with pytest.raises(Damaged, match="left as it was"):
        connect(path, new)
    assert files(path) == before


def upgrade_until_killed(path, schema, point):
    _system = kill_at(point)
    connect(path, schema).close()


@pytest.mark.slow
def test_killed_at_any_point_an_upgrade_runs_again_and_loses_nothing(path, old, new):
    before, formats = path.read_bytes(), set()
    for point in itertools.count(1):
        path.write_bytes(before)
        if (ended := status(start(upgrade_until_killed, path, new, point))) == 0:
            break
        assert ended == -signal.SIGKILL
        if point % 2:  # the earlier release finds its own format whole, or a newer one
            try:
                with closing(connect(path, old)) as db:
                    assert rows(db, "SELECT * FROM notes") == list(zip(TEXTS))
                formats.add("older")
            except TidingsError as error:
                formats.add(error.code)
        assert (pages(path, new), list(files(path))) == (UPGRADED, ["notes.db"]), point
    assert point > 30
    assert formats == {"older", "format_newer"}


def count_the_run(db):
    db.execute("UPDATE pages SET stars = stars + 1")


def open_with_the_others(path, schema, barrier):
    barrier.wait(60)
    with closing(connect(path, schema)):
        barrier.wait(60)


def test_processes_that_start_at_once_upgrade_once(path, new):
    schema, barrier = replace(new, migrations=(*new.migrations, count_the_run)), _PROCESSES.Barrier(6)
    racers = [start(open_with_the_others, path, schema, barrier) for _ in range(6)]
    assert list(map(status, racers)) == [0] * 6
    assert pages(path, schema) == [(text, 1) for text, _ in UPGRADED]


def hold_open(path, barrier):
    with closing(apsw.Connection(str(path))) as db:
        rows(db, "SELECT count(*) FROM notes")
        barrier.wait(60), barrier.wait(60)
        db.execute("INSERT INTO notes VALUES ('last')")


def test_no_upgrade_happens_under_an_idle_process_of_an_older_release(path, new, monkeypatch):
    monkeypatch.setattr("federation.service.migrations.UPGRADE_PATIENCE", 0.2)
    holder = start(hold_open, path, barrier := _PROCESSES.Barrier(2))
    barrier.wait(60)
    with refused("upgrade_blocked", "Stop every node"):
        connect(path, new)
    barrier.wait(60)
    assert (status(holder), pages(path, new)) == (0, [*UPGRADED, ("LAST", 0)])


def grow(db):
    db.execute("CREATE TABLE ballast AS SELECT zeroblob(500000)")


def open_without_room(opening, path, schema, room):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    with refused("storage_failed"):
        opening(path, schema)


@pytest.mark.parametrize("opening", [connect, connect_read_only])
@pytest.mark.parametrize("room", [40_000, 200_000], ids=["for the copy", "for the steps"])
def test_without_room_the_file_stays_as_it_was(path, new, opening, room):
    before, schema = path.read_bytes(), replace(new, migrations=(*new.migrations, grow))
    assert status(start(open_without_room, opening, path, schema, room)) == 0
    assert (path.read_bytes(), list(path.parent.glob("*copy*"))) == (before, [])
    assert pages(path, schema) == UPGRADED


def write_and_die(path, script):
    db = apsw.Connection(str(path))
    rows(db, script)
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize(
    "script",
    ["PRAGMA user_version = 4", "PRAGMA user_version = 4; PRAGMA wal_checkpoint; DELETE FROM notes", None],
    ids=["only its log says so", "with a log", "closed"],
)
def test_a_newer_file_is_refused_and_not_a_byte_changes(path, new, script):
    if script:
        assert status(start(write_and_die, path, script)) == -signal.SIGKILL
    else:
        connect(path, replace(new, migrations=(*new.migrations, shout))).close()
    before = files(path)
    for opening in (connect, connect_read_only):
        with refused("format_newer", "has format 4"):
            opening(path, new)
        assert files(path) == before


class Special(apsw.Connection):
    pass


def test_a_read_only_file_is_upgraded_once_in_a_copy_that_has_no_name(path, new, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    runs, before = [], path.read_bytes()
    schema = replace(new, migrations=(*new.migrations, lambda db: runs.append(db.in_transaction)))
    with closing(connect_read_only(path, schema, Special)) as db:
        assert (type(db), damaged_parts(db), pages(path, schema, connect_read_only)) == (Special, [], UPGRADED)
        db.execute("PRAGMA temp.cache_size = 1; CREATE TEMP TABLE large AS SELECT a.text FROM pages a, pages")
        assert db.execute("SELECT count(*) FROM large").get == len(TEXTS) ** 2
        with refused("storage_failed"), storage_errors():
            shout(db)
        assert (runs, list(scratch.iterdir()), path.read_bytes()) == ([True], [], before)

        with closing(apsw.Connection(str(path))) as source:
            source.execute("DELETE FROM notes; VACUUM INTO ?", (str(tmp_path / "later"),))
        (tmp_path / "later").replace(path)
        assert (pages(path, schema, connect_read_only), rows(db, "SELECT * FROM pages")) == ([], UPGRADED)


def test_a_zeroed_page_is_found_and_given_to_its_table(tmp_path):
    (tmp_path / "tables.sql").write_text(
        "CREATE TABLE notes (text TEXT); CREATE INDEX by_text ON notes (text); CREATE TABLE gone (data BLOB);"
        "CREATE TABLE tags (name TEXT PRIMARY KEY) WITHOUT ROWID; CREATE VIRTUAL TABLE all_words USING fts5 (text)"
    )
    schema, path = Schema("notebook", b"Test", (tmp_path / "tables.sql",)), tmp_path / "notes.db"
    with closing(connect(path, schema)) as db:
        with transaction(db):
            for table in ("notes", "tags", "all_words", "gone"):
                db.executemany(f"INSERT INTO {table} VALUES (?)", zip(TEXTS))
        db.execute("DELETE FROM gone")
        owners = dict(rows(db, "SELECT pageno, tbl_name FROM dbstat JOIN sqlite_schema USING (name)"))
        assert damaged_parts(db) == []
    sound = path.read_bytes()
    owners[int.from_bytes(sound[32:36])] = None  # the list of free pages starts there
    for page, owner in owners.items():
        path.write_bytes(sound)
        zero(path, page)
        with closing(connect(path, schema)) as db:
            found = {table for table, _ in damaged_parts(db)}
        assert found == {"all_words" if owner and owner.startswith("all_words") else owner}
    zero(path, 1)
    with pytest.raises(Damaged, match="header"):
        connect(path, schema)
    path.write_text("Dear Bob" * PAGE)
    with refused("file_foreign"):
        connect(path, schema)


def notebook_in(postgres, old):
    with once(store := Postgres(postgres.database(), "notes", old)) as db:
        db.executemany("INSERT INTO notes VALUES (?)", zip(TEXTS))
    return store


@pytest.mark.slow
def test_postgresql_takes_the_same_steps_together_or_not_at_all(postgres, old, new):
    store = notebook_in(postgres, old)
    with pytest.raises(RuntimeError):
        replace(store, schema=replace(new, migrations=(new.migrations[0], fail))).open()
    with once(store) as db:
        assert sorted(rows(db, "SELECT * FROM notes")) == sorted(zip(TEXTS))
    with once(replace(store, schema=new)) as db:
        assert sorted(rows(db, "SELECT * FROM pages")) == sorted(UPGRADED)


def serve_with_the_others(store, barrier):
    barrier.wait(60)
    with closing(store.open(serving=True)):
        barrier.wait(60)


@pytest.mark.slow
def test_postgresql_is_not_upgraded_under_an_older_daemon_and_new_ones_may_start_at_once(postgres, old, new):
    store = notebook_in(postgres, old)
    later = replace(store, schema=replace(new, migrations=(*new.migrations, count_the_run)))
    with closing(store.open(serving=True)) as daemon:
        began = time.monotonic()
        with refused("upgrade_blocked"):
            later.open()
        assert time.monotonic() - began < 10
        daemon.hang_up()
        barrier = _PROCESSES.Barrier(4)
        assert list(map(status, [start(serve_with_the_others, later, barrier) for _ in range(4)])) == [0] * 4
        for _ in range(2):  # the daemon that was cut off does not come back to write its own format
            with refused("format_newer"), daemon.writing():
                pass
    with later.alone(), once(later) as db:
        assert rows(db, "SELECT DISTINCT stars FROM pages") == [(1,)]


class OldCard(SecretFile):
    KIND = "card"
    name: str


class Card(SecretFile):
    KIND = "card"
    MIGRATIONS = (lambda fields: {"names": [fields["name"]]}, lambda fields: fields | {"age": 0})
    names: list[str]
    age: int


def test_a_numbered_json_file_is_upgraded_as_it_is_read(tmp_path):
    OldCard(name="Ann").save(file := tmp_path / "card.json")
    before, card = file.read_bytes(), Card.load(file)
    assert (card, file.read_bytes()) == (Card(names=["Ann"], age=0), before)
    card.save(file)
    assert (json.loads(file.read_text())["format"], Card.load(file)) == (3, card)
    with refused("format_newer"):
        OldCard.load(file)
    for number, code in ((0, "file_foreign"), (1, "file_invalid"), (2, "file_invalid")):
        file.write_text(json.dumps({"tidings": "card", "format": number}))
        with refused(code):
            Card.load(file)
