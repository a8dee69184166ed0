import asyncio
import shutil
import time
from contextlib import closing
from dataclasses import replace

import apsw
import pytest

from federation.core.errors import TidingsError
from federation.service.database import Database
from federation.service.postgres import Postgres
from federation.service.sql import Schema
from federation.service.sqlite import connect
from federation.service.sqlite_store import Sqlite
from node import Workspace
from tests.kit import refused
from tests.world import run_json


@pytest.fixture
def schema(tmp_path):
    (tmp_path / "1.sql").write_text("CREATE TABLE notes (text TEXT); CREATE TABLE retired (id INTEGER)")
    return Schema("notebook", b"Test", (tmp_path / "1.sql",))


@pytest.fixture
def store(tmp_path, schema, new_database):
    url = new_database()
    return Postgres(url, "notes", schema) if url else Sqlite(tmp_path / "notes.db", schema)


@pytest.fixture
async def database(store):
    database = Database(store)
    yield database
    await database.close()


def note(text, then=lambda: None):
    return lambda db: (db.execute("INSERT INTO notes VALUES (?)", (text,)), then())[1]


def refuse():
    raise TidingsError("no", "No.")


async def test_writes_share_a_commit_and_one_that_raises_is_undone_alone(database, store):
    session = store.open()

    def committed():
        with session.reading() as db:
            return db.execute("SELECT text FROM notes").fetchall()

    jobs = (note("first"), note("second", refuse), note("third", committed))
    first, second, seen_by_third = await asyncio.gather(*map(database.write, jobs), return_exceptions=True)
    assert (first, second.code, seen_by_third) == (None, "no", [])
    assert committed() == [("first",), ("third",)]
    session.close()


async def test_when_the_disk_is_full_nobody_in_the_group_is_promised_anything(database, engine):
    limit = "PRAGMA max_page_count = 8" if engine == "sqlite" else "ALTER TABLE notes ADD CHECK (length(text) < 100)"
    await database.write(lambda db: db.execute(limit).get)
    outcomes = await asyncio.gather(*map(database.write, (note("small"), note("x" * 10**6))), return_exceptions=True)
    assert [(error.code, error.retryable) for error in outcomes] == [("storage_failed", True)] * 2
    await database.write(note("later"))
    assert await database.read(lambda db: db.execute("SELECT text FROM notes").fetchall()) == [("later",)]


async def test_a_lone_write_that_raises_is_undone(database):
    with refused("no"):
        await database.write(note("lone", refuse))
    assert await database.read(lambda db: db.execute("SELECT text FROM notes").fetchall()) == []


async def test_the_loop_goes_on_while_another_process_has_the_lock(database, store):
    with closing(store.open()) as other, other.writing():
        waiting = asyncio.create_task(database.write(note("after")))
        await asyncio.sleep(0.2)
        assert not waiting.done()
    await waiting


async def test_the_loop_goes_on_while_a_slow_disk_commits(tmp_path, schema, monkeypatch):
    monkeypatch.setattr(apsw, "connection_hooks", [lambda db: db.set_commit_hook(lambda: time.sleep(0.1) or False)])
    database = Database(Sqlite(tmp_path / "slow.db", schema))
    await database.write(note("by this it learns that the disk is slow"))
    writing, turns = asyncio.create_task(database.write(note("second"))), 0
    while not writing.done():
        turns += await asyncio.sleep(0.001, 1)
    await database.close()
    assert turns > 5


def test_a_newer_format_is_refused(store, schema, tmp_path):
    (tmp_path / "2.sql").write_text("CREATE TABLE more (text TEXT)")
    store.open().close()
    replace(store, schema=replace(schema, migrations=(tmp_path / "2.sql",))).open().close()
    with refused("format_newer"):
        store.open()


def test_a_file_is_durable_private_and_refused_if_newer(tmp_path, schema):
    db = connect(tmp_path / "notes.db", schema)
    assert (db.pragma("journal_mode"), db.pragma("synchronous")) == ("wal", 2)
    assert {file.stat().st_mode & 0o777 for file in tmp_path.glob("notes.db*")} == {0o600}
    db.pragma("user_version", 2)
    db.close()
    with refused("format_newer"):
        connect(tmp_path / "notes.db", schema)


@pytest.mark.parametrize("role", ["relay", "directory"])
def test_a_daemon_refuses_a_workspace_file_and_leaves_it_as_it_was(world, tmp_path, role):
    with Workspace(tmp_path / "home") as workspace:
        workspace.call("init", name="alice")
    folder = world.domain("a.test", database=None).folder
    database = shutil.copy(tmp_path / "home/workspace.db", getattr(folder, f"{role}_database"))
    assert run_json(role, "serve", "--dir", folder.path, status=1)["error"]["code"] == "file_foreign"
    assert database.read_bytes() == (tmp_path / "home/workspace.db").read_bytes()
