"""The conditions by which a record's past in a folder is shown only to those who may view that folder today.

A record that is moved out of a private folder begins, for everyone else, with that move: as of any earlier moment it is
absent, and so are its earlier revisions, changes and reasons, and the remarks that were made on it there. The same
holds for what is in a folder that is moved out. Whoever was one of the record's readers at the time keeps its past.
Mail's time in no folder counts as time in the folder where it was filed next.

Each function that gives SQL takes SQL expressions, and uses the values of `Reader.query`.
"""

from federation.service.transactions import Connection
from node.records import lines


def was_open(record: str, at: str) -> str:
    """Say whether the caller, who sees that row of `records` today, may know of it as it was after the event `at`."""
    num = f"{record}.num"
    is_mine = f"(readers.member = :reader OR :desks NOT NULL AND {lines.is_desk('readers.member', f'{record}.scope')})"
    reads = f"SELECT 1 FROM readers WHERE readers.num = {num} AND {is_mine}"
    then = (
        f"SELECT EXISTS ({reads} AND instr(former.readers, hex(readers.member))) "
        f"OR may_view(:access, former.scope) AND {_had_come_out('former.scope', at)} "
        f"FROM former_scopes AS former WHERE former.num = {num} AND former.until > {at} "
        "AND former.scope NOT NULL ORDER BY former.until LIMIT 1"
    )
    return f"(NOT :veiled OR coalesce(({then}), {_had_come_out(f'{record}.scope', at)} OR EXISTS ({reads})))"


def is_open(record: str) -> str:
    """Say that of the moment that is read. A remark stays with the folder in which it was made."""
    is_remark = (
        "EXISTS (SELECT 1 FROM anchors CROSS JOIN records AS about ON about.num = anchor "
        f"WHERE anchors.num = {record}.num AND about.expect IS NULL)"
    )
    is_made_in_the_open = f"NOT {is_remark} OR {was_open(record, f'{record}.num')}"
    return f"(NOT :veiled OR {was_open(record, ':at')} AND ({is_made_in_the_open}))"


def _had_come_out(scope: str, at: str) -> str:
    return f"came_out(:access, {scope}) <= {at}"


def has_any(db: Connection) -> bool:
    """Say whether any record or folder has ever been moved. If none has, queries need not look."""
    return bool(db.execute("SELECT EXISTS (SELECT 1 FROM former_scopes) OR EXISTS (SELECT 1 FROM folder_moves)").get)


def scopes(db: Connection, num: int) -> list[int | None]:
    """List the folders that a record has left."""
    return [scope for (scope,) in db.rows("SELECT DISTINCT scope FROM former_scopes WHERE num = ?", (num,))]
