"""Which rules instruct an agent: only those that people of this workspace wrote, where they had the right to.

An agent that could write an instruction, or turn something into one, could instruct the next agent.
"""

from federation.core import limits
from node.access.folder_policies import EVERYONE, TOP
from node.records import candidates, terms
from node.records.reader import Reader, reader_for
from node.records.record import Record
from node.records.vocabulary import RULE

_LOOKED_AT = 200


def for_caller(reader: Reader) -> list[Record]:
    theirs = reader_for(reader.db, reader.access.caller.member)
    where = (
        "v.kind = :kind AND v.status = 'live' AND NOT r.external "
        "AND NOT EXISTS (SELECT 1 FROM changes WHERE num = r.num AND agent NOT NULL)"
    )
    of_kind = candidates.in_order(theirs, candidates.with_term(theirs, terms.term("kind", RULE)))
    rules = candidates.newest(theirs, [of_kind], where, limits.INTEGER, _LOOKED_AT, kind=RULE)
    return [each for each in rules if not each.superseded_by and _instructs(reader, each)]


def _instructs(reader: Reader, rule: Record) -> bool:
    """Whether it is at the top or in a visible folder, and only the caller's member or managers wrote it."""
    if rule.scope is None or not (rule.scope == TOP or reader.access.level(rule.scope)):
        return False
    levels, member = reader.access.tree.governed(rule.scope).levels, reader.access.caller.member.name
    sql = (
        "SELECT members.name FROM changes LEFT JOIN stand_ins USING (seq) "
        "JOIN members ON principal = coalesce(stand_ins.member, actor) WHERE num = ? AND action IN (?, ?, ?)"
    )
    writers = [name for (name,) in reader.db.rows(sql, (rule.num, "created", "edited", "retyped"))]
    return all(name == member or (levels.get(name) or levels.get(EVERYONE)) == "manage" for name in writers)
