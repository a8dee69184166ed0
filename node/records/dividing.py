"""Writes the lines of a foreign record that several members have received, and who sees each.

`lines` says what they are for. A record with one recipient has none, and nothing here writes a row for it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from node.records.lines import FOLDERS_VIEWERS, LASTING
from node.records.projection import Projection, RevisionContent
from node.records.record import NewLink, Reliance, Shape

_OF_RECORD = "SELECT line FROM lines WHERE num = :num"
_SEEN_BY = f"SELECT line FROM line_viewers WHERE line IN ({_OF_RECORD}) AND viewer = "


@dataclass(frozen=True)
class RecipientLine:
    """One recipient's line, as a revision arrives for them."""

    change: Projection
    line: int

    def show_to(self, viewers: Iterable[bytes]) -> None:
        for viewer in viewers:
            self.change.insert("line_viewers", self.line, viewer)

    def revise(self, words: RevisionContent, shape: Shape) -> None:
        replace(self.change, num=self.line).revision(words, shape)

    def link(self, links: list[NewLink], reliances: list[Reliance], *, is_newest: bool) -> None:
        """Take a revision's links. The newest ends those that it lacks, and an earlier one adds only lasting ones."""
        change = self.change
        given = {
            (each.relation, change.own_id(each.target), b"") for each in links if is_newest or each.relation in LASTING
        }
        given |= {("relies_on", change.own_id(each.target), each.version) for each in reliances}
        sql = "SELECT relation, target, version FROM line_links WHERE line = ? AND removed IS NULL"
        standing = set(change.db.rows(sql, (self.line,)))
        for link in given - standing:
            change.insert("line_links", self.line, *link, change.seq, None)
        sql = "UPDATE line_links SET removed = ? WHERE (line, relation, target, removed) IS (?, ?, ?, NULL)"
        for relation, target, _ in standing - given:
            if is_newest and relation not in LASTING:
                change.db.execute(sql, (change.seq, self.line, relation, target))


def line_of(change: Projection, member: bytes) -> RecipientLine | None:
    """Return the line of a member for whom a revision arrives, or None while they are the record's only recipient.

    Call it before the main line takes that revision.
    """
    db = change.db
    found = dict(db.rows("SELECT member, line FROM lines WHERE num = ?", (change.num,)))
    if not found:
        first = db.execute("SELECT member FROM signed WHERE num = ?1 AND seq = ?1", (change.num,)).get
        if first in (None, member):
            return None
        _divide(change, first)
    if member not in found:
        change.insert("lines", change.num, member, -change.seq)
    return RecipientLine(change, found.get(member, -change.seq))


def links_of_all(change: Projection) -> set[tuple[str, bytes]]:
    """Return each relation and target that stands in any line."""
    sql = f"SELECT relation, target FROM line_links WHERE line IN ({_OF_RECORD}) AND removed IS NULL"
    return set(change.db.rows(sql, {"num": change.num}))


def share(change: Projection, member: bytes, version: bytes) -> None:
    """Show a member the actor's lines, and the folder's if that is where the actor found this version."""
    db, values = change.db, {"num": change.num, "actor": change.origin.actor, "version": version}
    if member == change.origin.actor:  # a desk is shown what its stand-in sees
        values["actor"] = change.origin.person
    has_it = "EXISTS (SELECT 1 FROM revisions WHERE num = line AND version = :version)"
    own = db.rows(f"SELECT line, {has_it} FROM ({_SEEN_BY} :actor)", values)
    filed = [] if any(has for _, has in own) else db.rows(f"{_SEEN_BY} x'' AND {has_it}", values)
    for line, *_ in (*own, *filed):
        change.insert("line_viewers", line, member)


def refile(change: Projection, folder: bytes | None, *, saw_folder: bool) -> None:
    """Show the viewers of a record's new folder what the actor, who has moved it there, could see of it."""
    db, values = change.db, {"num": change.num, "actor": change.origin.actor}
    own = db.rows(f"{_SEEN_BY} :actor", values)
    if folder is None or (own and not saw_folder):
        db.execute(f"DELETE FROM line_viewers WHERE line IN ({_OF_RECORD}) AND viewer = x''", values)
    for (line,) in own if folder else ():
        change.insert("line_viewers", line, FOLDERS_VIEWERS)


def _divide(change: Projection, first: bytes) -> None:
    """Give the first recipient a line with all that the main line has so far, for all who have seen that."""
    change.db.execute(
        """
        INSERT INTO lines VALUES (:num, :first, -:num);
        INSERT INTO revisions SELECT -num, seq, version, basis, content, words, title, editor, time, type, kind,
            lifecycle, owner, folder, status, boundary FROM revisions WHERE num = :num;
        INSERT INTO line_links SELECT -source, relation, target, x'', added, removed FROM claimed_links
            WHERE source = :num;
        INSERT INTO line_links SELECT -source, relation, target, version, seq, NULL FROM reliances WHERE source = :num;
        INSERT INTO line_viewers SELECT -num, member FROM readers WHERE num = :num
            UNION SELECT -num, principal FROM audience WHERE num = :num AND principal NOT NULL
            UNION SELECT -num, x'' FROM records WHERE num = :num AND scope NOT NULL;
        """,
        {"num": change.num, "first": first},
    )
