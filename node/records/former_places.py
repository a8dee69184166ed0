"""The conditions by which a record's past in a folder is shown only to those who may view that folder today.

A record that is moved out of a private folder begins, for everyone else, with that move: as of any earlier moment it is
absent, and so are its earlier revisions, changes and reasons, and the remarks that were made on it there. The same
holds for what is in a folder that is moved out. Whoever was one of the record's readers at the time keeps its past.
Mail's time in no folder counts as time in the folder where it was filed next.

Each function that gives SQL takes SQL expressions, and uses the values of `Reader.query`.
"""

from collections.abc import Collection

from federation.service.transactions import Connection
from node.access.folder_policies import TOP, FolderTree
from node.records import lines


def was_open(record: str, at: str) -> str:
    """Say whether the caller, who sees that row of `records` today, may know of it as it was after the event `at`."""
    num = f"{record}.num"
    is_mine = f"(readers.member = :reader OR :desks NOT NULL AND {lines.is_desk('readers.member', f'{record}.scope')})"
    reads = f"SELECT 1 FROM readers WHERE readers.num = {num} AND {is_mine}"
    then = (
        f"SELECT EXISTS ({reads} AND instr(former.readers, hex(readers.member))) "
        f"OR former.scope IN (SELECT value FROM json_each(:scopes)) AND {_had_come_out('former.scope', at)} "
        f"FROM former_scopes AS former WHERE former.num = {num} AND former.until > {at} "
        "AND former.scope NOT NULL ORDER BY former.until LIMIT 1"
    )
    return f"(NOT :veiled OR coalesce(({then}), {_had_come_out(f'{record}.scope', at)} OR EXISTS ({reads})))"


def is_open(record: str) -> str:
    """Say that of the moment that is read. A remark stays with the folder in which it was made."""
    remarks = "SELECT anchors.num FROM anchors JOIN records AS about ON about.num = anchor WHERE about.expect IS NULL"
    is_made_in_the_open = f"{was_open(record, f'{record}.num')} OR {record}.num NOT IN ({remarks})"
    return f"(NOT :veiled OR {was_open(record, ':at')} AND ({is_made_in_the_open}))"


def _had_come_out(scope: str, at: str) -> str:
    return f"coalesce(:came_out ->> ('f' || {scope}), 0) <= {at}"


def has_left_hidden(db: Connection, visible: Collection[int]) -> bool:
    """Say whether any record has left a folder that is not among those. If none has, queries need not look."""
    scope = -1
    while (scope := db.execute("SELECT min(scope) FROM former_scopes WHERE scope > ?", (scope,)).get) is not None:
        if scope not in visible:
            return True
    return False


def came_out(db: Connection, tree: FolderTree, visible: Collection[int]) -> dict[int, int]:
    """Return, for each visible folder that was once under the policy of a hidden one, the move that brought it out."""
    moves = db.rows("SELECT seq, num, parent FROM folder_moves ORDER BY seq DESC")
    if all(parent in visible for _, _, parent in moves):
        return {}
    parents, found = dict(db.rows("SELECT num, parent FROM folders")), dict[int, int]()
    for seq, moved, parent in moves:
        parents[moved] = parent
        for folder in (each for each in visible if each not in found and each < seq):
            above = folder
            while above != TOP and tree.governed[above].by != above:
                above = parents[above]
            if above not in visible and above != tree.governed[folder].by:
                found[folder] = seq
    return found
