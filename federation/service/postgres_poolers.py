"""Finds out whether a pooler in front of PostgreSQL gives each connection a session of its own.

`SET`, `LISTEN`, prepared statements and a daemon's advisory lock all belong to a session. Under transaction pooling
they would seem to work while the pool is quiet, and later put one role's rows in another's schema.
"""

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import psycopg

from federation.service.errors import SetUpWrongly
from federation.service.postgres_pipeline import hang_up

_ROUNDS = 4
_PATIENCE = 2
_ONE_AT_A_TIME = threading.Lock()  # so that a process needs only one spare connection


def require_session(connection: psycopg.Connection[Any], connect: Callable[[], psycopg.Connection[Any]]) -> None:
    """Raise if the connection changes its server process, or shares it with another. Nothing is left in the session."""
    ours = {_process(connection)}
    if ours == {connection.info.backend_pid}:  # a pooler makes that number up
        return
    theirs = set()
    # If a second connection gets no session, the pool is full. That is no fault of the first.
    with _ONE_AT_A_TIME, suppress(psycopg.OperationalError), closing(connect()) as other:
        (overdue := threading.Timer(_PATIENCE, hang_up, [other])).start()
        try:
            for _ in range(_ROUNDS):
                theirs.add(_process(other))
                ours.add(_process(connection))
        finally:
            overdue.cancel()
    if len(ours) > 1 or len(theirs) > 1 or ours & theirs:
        raise SetUpWrongly(
            "The database is behind a pooler that shares sessions between connections, and Tidings needs its own. "
            "Set `pool_mode = session` for this database, or connect to PostgreSQL directly.",
        )


def _process(connection: psycopg.Connection[Any]) -> int:
    [(pid,)] = connection.execute("SELECT pg_backend_pid()", prepare=False).fetchall()
    return int(pid)
