"""The indexes that join placements to their records: admitted roots in order, and standing decisions by subject.

A record's placement has its version, so the gate places a decision anew whenever its subjects change.
"""

from federation.service.transactions import Connection
from federation.unicode import normalize

_PLACED = "SELECT num, root, state FROM records LEFT JOIN placements USING (id) WHERE id = ?"
_STATED = """
    SELECT value FROM facets WHERE name = 'subject' AND words =
    (SELECT words FROM revisions WHERE num = (SELECT num FROM records WHERE id = ?) ORDER BY seq DESC LIMIT 1)
"""


def folded(text: str) -> str:
    return " ".join(normalize("NFKC", text).casefold().split())


def subjects_of(db: Connection, id_: bytes) -> set[str]:
    """Return the subjects of a record as it is now."""
    return {folded(value) for (value,) in db.rows(_STATED, (id_,))}


def standing_on(db: Connection, subject: str) -> list[bytes]:
    return [id_ for (id_,) in db.rows("SELECT id FROM subjects WHERE subject = ?", (subject,))]


def index(db: Connection, id_: bytes) -> None:
    """Bring the indexes into step with one record's placement. A request is found through its parties."""
    if (found := db.execute(_PLACED, (id_,)).get) is None or found[1] == "obligation":
        return
    num, role, state = found
    db.execute("DELETE FROM subjects WHERE id = ?; DELETE FROM admitted_roots WHERE num = ?", (id_, num))
    if role and state == "admitted":
        db.execute("INSERT INTO admitted_roots VALUES (?, ?)", (num, role))
    if role == "decision" and state in ("admitted", "halted"):
        db.executemany("INSERT INTO subjects VALUES (?, ?)", [(each, id_) for each in subjects_of(db, id_)])


def index_all(db: Connection) -> None:
    """Index every root. A replay needs this, since it places records before it has their words."""
    for (id_,) in db.rows("SELECT id FROM placements WHERE root NOT NULL"):
        index(db, id_)
