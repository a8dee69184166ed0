"""Threads: messages that reply to or replace one another. A hidden message joins nothing to anything."""

from node.records.reader import STANDS, Reader, visible
from node.records.record import Record

LONGEST = 200

_JOINS = f"relation IN ('reply_to', 'supersedes') AND {STANDS} AND other.expect NOT NULL AND {visible('other')}"


def root(reader: Reader, message: Record) -> bytes:
    """Return the id of a thread's first message, in whatever order they came. Separate copies are one."""
    [(id_,)] = reader.query(
        "WITH RECURSIVE up (num) AS (SELECT :num UNION "
        "SELECT target FROM up CROSS JOIN links ON source = up.num CROSS JOIN records AS other ON other.num = target "
        f"WHERE {_JOINS} UNION SELECT lead FROM up CROSS JOIN requests USING (num) "
        f"CROSS JOIN records AS other ON other.num = lead WHERE {visible('other')} LIMIT {LONGEST}) "
        "SELECT it.id FROM up CROSS JOIN records AS it USING (num) ORDER BY EXISTS ("
        f"SELECT 1 FROM links CROSS JOIN records AS other ON other.num = target WHERE source = it.num AND {_JOINS}), "
        "EXISTS (SELECT 1 FROM requests WHERE num = it.num AND lead != num), it.id LIMIT 1",
        num=message.num,
    )
    return bytes(id_)


def around(reader: Reader, message: Record) -> list[Record]:
    """List the nearest `LONGEST` messages of its thread, the oldest first."""
    beside = "SELECT each.num FROM near CROSS JOIN requests USING (num) CROSS JOIN requests AS each USING (lead)"
    near = (
        "WITH RECURSIVE near (num) AS (SELECT :num UNION "
        "SELECT target FROM near CROSS JOIN links ON source = near.num "
        f"CROSS JOIN records AS other ON other.num = target WHERE {_JOINS} UNION "
        "SELECT source FROM near CROSS JOIN records AS it USING (num) CROSS JOIN links ON target_id = it.id "
        f"CROSS JOIN records AS other ON other.num = source WHERE {_JOINS} UNION "
        f"{beside} CROSS JOIN records AS other ON other.num = each.num WHERE {visible('other')} "
        f"LIMIT {LONGEST}) SELECT num FROM near"
    )
    return reader.select(f"r.num IN ({near}) ORDER BY r.num", num=message.num)
