"""The stretches of each inbox in which all is archived, shelved or gone, so that a page steps over each at once.

Mail that arrives writes nothing here. Like any index, this only narrows a query, which still looks at each message.
"""

from collections.abc import Iterable

from federation.service.transactions import Connection

_PLACES = """
    SELECT member, seq, (SELECT status FROM revisions WHERE num = :num ORDER BY seq DESC LIMIT 1) != 'live'
        OR EXISTS (SELECT 1 FROM shelved WHERE num = :num AND member = inbox.member AND removed IS NULL)
    FROM readers CROSS JOIN changes USING (num) CROSS JOIN inbox USING (member, seq)
    WHERE readers.num = :num AND action IN ('sent', 'received', 'shared')
"""
_NEIGHBOURS = """
    SELECT (SELECT max(seq) FROM inbox WHERE member = ?1 AND seq < ?2),
        (SELECT min(seq) FROM inbox WHERE member = ?1 AND seq > ?2)
"""
_BELOW = "SELECT max(seq) FROM inbox WHERE member = :member AND seq < "
_IN_THE_TRAY = f"""
    WITH RECURSIVE tray (last) AS (
        SELECT :before UNION ALL SELECT ({_BELOW} coalesce(
            (SELECT low FROM put_away WHERE :skips AND member = :member AND high = ({_BELOW} last)), last
        )) FROM tray WHERE last > :since LIMIT :count OFFSET 1
    ) SELECT last FROM tray WHERE last > :since
"""


def others(db: Connection, member: bytes, since: int, before: int, count: int, *, skips: bool) -> list[int]:
    """List that many places in an inbox, the newest first. If it `skips`, it leaves out those that are put away."""
    values = {"member": member, "since": since, "before": before, "count": count, "skips": skips}
    return [seq for (seq,) in db.rows(_IN_THE_TRAY, values)]


def review(db: Connection, nums: Iterable[int]) -> None:
    """Take account of records that may have left some inbox, or come back."""
    for member, seq, is_away in (place for num in nums for place in db.rows(_PLACES, {"num": num})):
        if (stretch := _around(db, member, seq)) and not is_away:
            earlier, later = db.execute(_NEIGHBOURS, (member, seq)).get
            _replace(db, member, [stretch], [(stretch[0], earlier or 0), (later or stretch[1] + 1, stretch[1])])
        elif is_away and not stretch:
            beside = [_around(db, member, each) for each in db.execute(_NEIGHBOURS, (member, seq)).get]
            ends = [seq, *(end for each in beside for end in each or ())]
            _replace(db, member, filter(None, beside), [(min(ends), max(ends))])


def index_all(db: Connection) -> None:
    db.execute("DELETE FROM put_away")
    away = "SELECT num FROM shelved UNION SELECT num FROM revisions WHERE status != 'live' AND num > 0"
    review(db, [num for (num,) in db.rows(away)])


def _around(db: Connection, member: bytes, seq: int | None) -> tuple[int, int] | None:
    sql = "SELECT low, high FROM put_away WHERE member = ? AND high >= ? ORDER BY high LIMIT 1"
    found: tuple[int, int] | None = db.execute(sql, (member, seq)).get
    return found if found and seq and found[0] <= seq else None


def _replace(db: Connection, member: bytes, old: Iterable[tuple[int, int]], new: list[tuple[int, int]]) -> None:
    db.executemany("DELETE FROM put_away WHERE (member, high) = (?, ?)", [(member, high) for _, high in old])
    db.executemany("INSERT INTO put_away VALUES (?, ?, ?)", [(member, *each) for each in new if each[0] <= each[1]])
