"""Marks the records that may have been written for a request, so that no other's predecessors need be searched.

A record is marked if it was ever derived from a request, or ever superseded a reply or a marked record. What has not
arrived yet may be any of those. A mark is never taken away: like a term, it only narrows a search.
"""

from federation.service.transactions import Connection

_LEADS_TO_REQUEST = """
    SELECT iif(
        ?1 = 'supersedes',
        num IN (SELECT num FROM possible_answers)
        OR expect NOT NULL AND EXISTS (SELECT 1 FROM claimed_links WHERE source = num AND relation = 'reply_to'),
        coalesce(expect != 'none', 0)
    )
    FROM records WHERE id = ?2 AND num <= ?3
"""
_WITH_SUCCESSORS = """
    WITH RECURSIVE later (num) AS (
        SELECT ? UNION SELECT source FROM later CROSS JOIN records USING (num)
        CROSS JOIN claimed_links ON target = id AND relation = 'supersedes'
        WHERE source NOT IN (SELECT num FROM possible_answers)
    ) INSERT INTO possible_answers SELECT num FROM later WHERE true ON CONFLICT DO NOTHING
"""


def note_link(db: Connection, source: int, relation: str, target: bytes, added: int) -> None:
    if relation in ("derived_from", "supersedes") and db.execute(_LEADS_TO_REQUEST, (relation, target, added)).get != 0:
        db.execute(_WITH_SUCCESSORS, (source,))


def may_be_one(db: Connection, num: int) -> bool:
    return bool(db.rows("SELECT 1 FROM possible_answers WHERE num = ?", (num,)))
