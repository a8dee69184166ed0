"""The conditions by which a caller reads only those revisions of a foreign record that were sent to it.

A foreign record is stored once, however many members receive it. Its *main line* has the latest revision that anyone
here was sent, and is for the workspace's own reckoning. From its second recipient on, the record is *divided*: each
recipient has a *line*, with the revisions, links and reliances that were sent to them. `dividing` writes those.

A caller sees its member's own line, its desks', and the lines that were shared with it or filed where it may look.
Of those, it reads the one that has the latest revision. That a record is superseded, retracted, suspect, at risk, or
revised in substance is the same for all, so that no warning depends on whose mail came first.

Each function takes SQL expressions, and gives one that uses the values of `Reader.query`.
"""

from typing import Final

LASTING: Final = ("supersedes", "relies_on")
"""The links that a later revision cannot take away."""

FOLDERS_VIEWERS: Final = b""
"""In place of a member: whoever may view the record's folder."""


def is_desk(member: str, scope: str) -> str:
    """Say whether the caller reads, as one of its desks, what that member has of a record in that folder."""
    return f"instr(iif({scope} IS NULL, :desks, :whole_desks), hex({member}))"


_SCOPE = "(SELECT scope FROM records WHERE records.num = lines.num)"
_IS_SEEN = f"""(lines.line = coalesce(:line, lines.line) AND EXISTS (
    SELECT 1 FROM line_viewers WHERE line_viewers.line = lines.line AND (viewer = :reader OR iif(
        viewer = x'', may_view(:access, {_SCOPE}),
        :desks NOT NULL AND {is_desk("viewer", _SCOPE)}
    ))
))"""


def is_divided(num: str) -> str:
    """Say whether the caller reads that record by its lines. One who sees everything reads the main line."""
    return f"(NOT :all AND EXISTS (SELECT 1 FROM lines WHERE lines.num = {num}))"


def seen(num: str) -> str:
    """Select the lines of a divided record that the caller sees."""
    return f"SELECT line FROM lines WHERE lines.num = {num} AND {_IS_SEEN}"


def latest(num: str, at: str = ":at") -> str:
    """Give the line of a divided record that the caller reads at that moment, or null if it sees none yet."""
    return (
        "(SELECT line FROM corrections CROSS JOIN signed USING (num, seq) CROSS JOIN lines USING (num, member) "
        f"WHERE corrections.num = {num} AND has_content AND corrections.seq <= {at} AND {_IS_SEEN} "
        "ORDER BY corrections.rank DESC LIMIT 1)"
    )


def revision(record: str, at: str = ":at") -> str:
    """Give the key in `revisions` of what the caller reads of a row of `records`, at that moment."""
    num = f"{record}.num"
    line = f"iif({record}.external AND {is_divided(num)}, {latest(num, at)}, {num})"
    return f"(SELECT num, seq FROM revisions WHERE num = {line} AND seq <= {at} ORDER BY seq DESC LIMIT 1)"


def reached(num: str, seq: str) -> str:
    """Say whether the caller may know of the event `seq`: it is anything but a unit to a line that is hidden."""
    return (
        "(:all OR NOT EXISTS (SELECT 1 FROM lines CROSS JOIN signed AS arrival USING (num, member) "
        f"WHERE lines.num = {num} AND arrival.seq = {seq} AND NOT {_IS_SEEN}))"
    )


def has_link(source: str, relation: str, target: str) -> str:
    """Say whether the caller was told of a link that stands in the main line. `target` is an id."""
    return (
        f"(NOT {is_divided(source)} OR EXISTS (SELECT 1 FROM ({seen(source)}) CROSS JOIN line_links USING (line) "
        f"WHERE line_links.relation = {relation} AND line_links.target = {target} "
        "AND line_links.added <= :at AND (line_links.removed IS NULL OR line_links.removed > :at) "
        f"AND ({relation} IN {LASTING} OR line_links.line = {latest(source)})))"
    )


def told_of(reliance: str) -> str:
    """Give the event that told the caller of a row of `reliances`, or null if none has."""
    source = f"{reliance}.source"
    first = (
        f"SELECT min(added) FROM ({seen(source)}) CROSS JOIN line_links USING (line) "
        f"WHERE (line_links.relation, line_links.target, line_links.version) "
        f"= ({reliance}.relation, {reliance}.target, {reliance}.version)"
    )
    return f"iif({is_divided(source)}, ({first}), {reliance}.seq)"
