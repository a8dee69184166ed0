"""The index that lists start from: for each term, such as `kind:task`, the records that have it, in their order.

A term is *present* while a live record's latest revision has it, and *past* once the record has changed or has left the
lists. So a list of open tasks never meets those that are done. The index only narrows a query, which still asks all
that it wants of each record: it may name a record in vain, and must never leave one out.
"""

from typing import Final, NamedTuple

from federation.service.transactions import Connection
from node.records.vocabulary import FOLDER, UNFINISHED

PLAIN: Final = "plain"
"""It is neither a message nor a remark."""
FILED: Final = "filed"
"""It is a message in a folder. Other messages have no terms, and cost no rows."""
ANY_PARENT: Final = "*"

_NAMED, _FACET = "named", "facet"
_FACET_CHARACTERS = 100
_FORMS = "SELECT type, kind, lifecycle, owner, folder, status, title FROM revisions"


class Form(NamedTuple):
    """What terms are made from, of one revision."""

    type: str
    kind: str
    lifecycle: str | None
    owner: str | None
    folder: int | None
    status: str
    title: str


def term(name: str, value: object) -> str:
    return f"{name}:{value}"


def facet(name: str, value: str) -> str:
    return term(_FACET, f"{name}={value[:_FACET_CHARACTERS]}")


def unfinished(owner: str | None = None) -> str:
    return term("unfinished", owner or "")


def parts(path: str) -> list[str]:
    """Split a folder's path or title into the names by which it is found."""
    return [part.strip().casefold() for part in path.split("/") if part.strip()]


def named(title: str, parent: int | str = "") -> str:
    """Give the term of the folders whose title ends as this one does: anywhere, or in that parent."""
    return term(_NAMED, f"{''.join(parts(title)[-1:])}/{parent}")


def add(db: Connection, line: int, seq: int, form: Form) -> None:
    """Index the revision `seq` of a record, or of one of its lines."""
    if line == seq and form.type == "Message" and form.folder is None:
        return
    num = line if line > 0 else db.execute("SELECT num FROM lines WHERE line = ?", (line,)).get
    sql = "SELECT EXISTS (SELECT 1 FROM anchors WHERE num = ?1), EXISTS (SELECT 1 FROM lines WHERE num = ?1)"
    is_remark, is_divided = db.execute(sql, (num,)).get
    now, is_live = _of(form, is_remark=is_remark), form.status == "live"
    # Another line of a divided record may still have a term that this one loses.
    if line != seq and not is_divided:
        before = db.execute(f"{_FORMS} WHERE num = ? AND seq < ? ORDER BY seq DESC LIMIT 1", (num, seq)).get
        _retire(db, num, _of(Form(*before), is_remark=is_remark) - (now if is_live else set()))
    _insert(db, num, now, is_past=not is_live)


def add_facets(db: Connection, num: int, words: int) -> None:
    """Index the facets that the event `words` brought. A foreign record keeps those that a line may have."""
    sql = "SELECT words FROM revisions JOIN records USING (num) WHERE num = ? AND seq < ? AND NOT external"
    now, before = _facets(db, words), db.execute(f"{sql} ORDER BY seq DESC LIMIT 1", (num, words)).get
    _retire(db, num, _facets(db, before) - now)
    _insert(db, num, now, is_past=False)


def erase(db: Connection, num: int, lines: list[int]) -> None:
    """Take a record out of the lists and forget its titles and facets. Call it before its revisions are cleared."""
    is_remark = bool(db.rows("SELECT 1 FROM anchors WHERE num = ?", (num,)))
    forms = {Form(*row) for line in (num, *lines) for row in db.rows(f"{_FORMS} WHERE num = ?", (line,))}
    had = {each for form in forms for each in _of(form, is_remark=is_remark)}
    _retire(db, num, had)
    words = (
        row for line in (num, *lines) for row in db.rows("SELECT DISTINCT words FROM revisions WHERE num = ?", (line,))
    )
    private = {each for (seq,) in words for each in _facets(db, seq)}
    private |= {each for each in had if each.startswith(term(_NAMED, ""))}
    db.executemany(
        "DELETE FROM terms WHERE term = ? AND is_past IN (0, 1) AND num = ?", [(each, num) for each in private]
    )


def index_all(db: Connection) -> None:
    """Index the revisions of a workspace that has no terms yet, and no lines."""
    for num, seq, *form in db.execute(f"SELECT num, seq, {', '.join(Form._fields)} FROM revisions ORDER BY num, seq"):
        add(db, num, seq, Form(*form))
    worded = "SELECT words FROM facets UNION SELECT words FROM revisions WHERE type != 'Message'"
    for num, seq in db.execute(f"SELECT num, seq FROM changes WHERE seq IN ({worded}) ORDER BY seq"):
        add_facets(db, num, seq)


def _facets(db: Connection, words: int | None) -> set[str]:
    return {facet(*row) for row in db.rows("SELECT name, value FROM facets WHERE words = ?", (words,))}


def _of(form: Form, *, is_remark: bool) -> set[str]:
    if form.type == "Message":
        return {term("folder", form.folder), FILED} if form.folder else set()
    found = {term(name, value) for name, value in zip(Form._fields[:5], form, strict=False) if value is not None}
    if not is_remark:
        found |= {PLAIN, term("folder", form.folder or 0)}
    if form.lifecycle in UNFINISHED:
        found |= {unfinished(), unfinished(form.owner)}
    if form.kind == FOLDER and form.status != "erased":
        found |= {named(form.title), named(form.title, form.folder or 0)}
        found |= {named(form.title, ANY_PARENT)} if len(parts(form.title)) > 1 else set()
    return found


def _retire(db: Connection, num: int, terms: set[str]) -> None:
    db.executemany("DELETE FROM terms WHERE (term, is_past, num) = (?, 0, ?)", [(each, num) for each in terms])
    _insert(db, num, terms, is_past=True)


def _insert(db: Connection, num: int, terms: set[str], *, is_past: bool) -> None:
    sql = "INSERT INTO terms VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    db.executemany(sql, [(each, is_past, num) for each in terms])
