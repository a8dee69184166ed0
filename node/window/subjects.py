"""The index of the standing decisions by their subjects, so that a decision meets only its own rivals.

A record's placement has its version, so the gate places a decision anew whenever its subjects change.
"""

from unicodedata import normalize

from federation.service.transactions import Connection

_STANDING = "SELECT id FROM placements WHERE root = 'decision' AND state IN ('admitted', 'halted')"
_STATED = """
    SELECT value FROM facets WHERE name = 'subject' AND words =
    (SELECT words FROM revisions WHERE num = (SELECT num FROM records WHERE id = ?) ORDER BY seq DESC LIMIT 1)
"""


def folded(text: str) -> str:
    return " ".join(normalize("NFKC", text).casefold().split())


def stated(db: Connection, id_: bytes) -> set[str]:
    """Return the subjects of a record as it is now."""
    return {folded(value) for (value,) in db.rows(_STATED, (id_,))}


def standing_on(db: Connection, subject: str) -> list[bytes]:
    return [id_ for (id_,) in db.rows("SELECT id FROM subjects WHERE subject = ?", (subject,))]


def index(db: Connection, id_: bytes) -> None:
    """Bring the index into step with one record's placement."""
    db.execute("DELETE FROM subjects WHERE id = ?", (id_,))
    if db.rows(f"{_STANDING} AND id = ?", (id_,)):
        db.executemany("INSERT INTO subjects VALUES (?, ?)", [(each, id_) for each in stated(db, id_)])


def index_all(db: Connection) -> None:
    """Index every standing decision. A replay needs this, since it places records before it has their words."""
    for (id_,) in db.rows(_STANDING):
        index(db, id_)
