"""The one owner of a node's writes: what follows each, what waits for the commit, and who gets a turn."""

import asyncio
import threading
import time
from contextlib import closing

import apsw
import pytest

from federation.service.sql import Schema
from federation.service.sqlite import connect
from federation.service.transactions import Connection
from tests.world import query


@pytest.fixture
def opening(tmp_path):
    (tmp_path / "tables.sql").write_text("CREATE TABLE notes (text TEXT)")

    def opening():
        db = connect(tmp_path / "notes.db", Schema("notebook", b"Test", (tmp_path / "tables.sql",)), Connection)
        db.guard()
        db.reopen = opening
        return db

    return opening


@pytest.fixture
def db(opening):
    with closing(opening()) as db:
        yield db


def note(db, text):
    db.execute("INSERT INTO notes VALUES (?)", (text,))


def notes(db):
    return [text for (text,) in query(db.filename, "SELECT * FROM notes")]


def test_nothing_is_committed_outside_a_transaction(db):
    with pytest.raises(apsw.ConstraintError):
        note(db, "stray")
    with pytest.raises(apsw.ConstraintError), db:
        note(db, "stray")
    assert notes(db) == []


def test_the_follow_up_is_in_the_commit_and_actions_come_after_it_unless_they_were_undone(db):
    seen = []
    db.follow_up, db.on_wake = lambda db: note(db, "follow-up"), lambda: seen.append("woken")
    with db.transaction():
        note(db, "kept"), db.after_commit(lambda: seen.append(notes(db)))
        with pytest.raises(KeyError), db.transaction():
            note(db, "undone"), db.after_commit(lambda: seen.append("undone")), db.wake()
            raise KeyError
        assert seen == []
    assert seen == [["kept", "follow-up"]]
    with db.transaction():
        db.wake()
    assert seen[1:] == ["woken"]


async def test_a_follow_up_that_fails_for_one_job_fails_no_other(db):
    db.follow_up = lambda db: 1 / (not db.execute("SELECT 1 FROM notes WHERE text = 'bad'").get)
    writes = [db.write(lambda db, text=text: note(db, text)) for text in ("first", "bad", "third")]
    outcomes = await asyncio.gather(*writes, return_exceptions=True)
    assert ([type(each) for each in outcomes], notes(db)) == (
        [type(None), ZeroDivisionError, type(None)],
        ["first", "third"],
    )


async def test_a_long_job_leaves_the_loop_and_is_committed_once(db):
    def long(db):
        note(db, "once")
        end = time.monotonic() + 2
        while time.monotonic() < end:
            db.execute(
                "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 9999) SELECT max(i) FROM n"
            ).fetchall()
        return "done"

    written, pauses = db.write(long), []
    while not written.done():
        start = time.monotonic()
        await asyncio.sleep(0.01)
        pauses.append(time.monotonic() - start)
    assert (await written, notes(db), max(pauses) < 1.5) == ("done", ["once"], True)


def test_a_writer_that_never_rests_still_lets_another_in(opening, db):
    turns, is_done = [], threading.Event()

    def hog():
        with closing(opening()) as db:
            while not is_done.is_set() and len(turns) < 30:
                with db.transaction():
                    turns.append(None), time.sleep(0.15)

    (other := threading.Thread(target=hog)).start()
    while not turns:
        time.sleep(0.001)
    with db.transaction():
        waited = len(turns)
    is_done.set(), other.join()
    assert waited <= 5


async def test_an_action_that_fails_after_the_commit_fails_no_job_and_no_other_action(db):
    seen = []

    def job(db, text):
        note(db, text), db.after_commit(lambda: 1 / 0), db.after_commit(lambda: seen.append(text))

    await asyncio.gather(*(db.write(lambda db, text=text: job(db, text)) for text in "ab"))
    assert (notes(db), seen) == (["a", "b"], ["a", "b"])


async def test_an_error_that_no_future_can_hold_strands_no_job(db):
    writes = [db.write(lambda _: next(iter(()))), db.write(lambda db: note(db, "kept"))]
    outcomes = await asyncio.wait_for(asyncio.gather(*writes, return_exceptions=True), 5)
    assert ([type(each) for each in outcomes], notes(db)) == ([RuntimeError, type(None)], ["kept"])


async def test_a_commit_waits_for_the_disk_unless_every_job_in_it_may_be_lost(db, opening):
    def waits(db):
        note(db, "one")
        return db.pragma("synchronous") == 2

    assert await db.write(waits, durable=False) is False
    assert await asyncio.gather(db.write(waits, durable=False), db.write(waits)) == [True, True]
    await db.write(waits, durable=False)
    with db.transaction():
        assert waits(db)

    await db.write(waits, durable=False)
    with closing(opening()) as other:
        before = other.pragma("data_version")
        await db.sync()
        assert other.pragma("data_version") != before, "SQLite syncs only a commit that changes something"
        assert (db.pragma("synchronous"), len(notes(other))) == (2, 6)
