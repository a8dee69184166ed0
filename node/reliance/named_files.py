"""The files and repositories of this machine that the owner has made references to.

`ref scan` reads whatever a record relies on, and runs git there. So a token may rely only on these: otherwise it could
learn whether any file exists, or has a guessed digest, from whether its record is put at risk.
"""

from pathlib import Path

from federation.core.ids import digest
from federation.files import write_file
from federation.service.transactions import Connection


def add(db: Connection, location: str) -> None:
    if not db.readonly("main") and not (mark := _mark(db, location)).exists():
        mark.parent.mkdir(mode=0o700, exist_ok=True)
        write_file(mark, b"")


def has(db: Connection, location: str) -> bool:
    return _mark(db, location).exists()


def _mark(db: Connection, location: str) -> Path:
    return Path(db.filename).with_name("references") / digest(location.encode(errors="surrogateescape")).hex()
