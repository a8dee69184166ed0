"""The words that events name by digest, kept apart from the logs so that they can be erased.

Whatever could be guessed has a salt, so that once it is erased its digest says nothing.
"""

import os

from pydantic import Field

from federation.core.ids import digest
from federation.core.wire import Wire
from federation.service.transactions import Connection


class Salted(Wire):
    salt: bytes = Field(default_factory=lambda: os.urandom(16))


class Note(Salted):
    """What goes with one change."""

    reason: str | None = None
    request: bytes | None = None
    """The digest of the request that had the change's idempotency key."""


def put(db: Connection, data: bytes) -> bytes:
    name = digest(data)
    db.execute("INSERT INTO contents VALUES (?, ?) ON CONFLICT DO NOTHING", (name, data))
    return name


def has(db: Connection, name: bytes) -> bool:
    return bool(db.execute("SELECT 1 FROM contents WHERE digest = ?", (name,)).get)


def get(db: Connection, name: bytes) -> bytes:
    return bytes(db.execute("SELECT data FROM contents WHERE digest = ?", (name,)).get or b"")


def destroy(db: Connection, name: bytes) -> None:
    db.execute("DELETE FROM contents WHERE digest = ?", (name,))


def put_note(db: Connection, reason: str | None, request: bytes | None = None) -> bytes | None:
    return put(db, Note(reason=reason, request=request).encode()) if reason or request else None


def get_note(db: Connection, name: bytes | None) -> Note | None:
    """Return the note, or None if there was none or it has been erased."""
    return Note.decode(data) if name and (data := get(db, name)) else None
