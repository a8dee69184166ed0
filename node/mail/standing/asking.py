"""The reader's side: asks authors where their records stand, and keeps their answers. All in the caller's transaction.

A record is asked about for as long as something here relies on it, and once after either side has reset its keys. A
question is never sent again: if it or its answer is lost, the next one takes its place.
"""

import json

from federation.core import limits
from federation.core.envelope import CAPACITY, UNIT_OVERHEAD
from federation.core.parts import STATES
from federation.core.units import Confirmation, Disclaimer, Inquiry, Question
from federation.service.transactions import Connection
from node.access import member_states, members
from node.access.contacts import Sender
from node.mail import peers
from node.mail.inbound.hold import OpenedUnit
from node.mail.inbound.rule_files import SenderRules, rule_file
from node.mail.outbound import outbox
from node.mail.standing import last_word
from node.records.reader import Reader, reader_for
from node.records.record import Record

ASK_EVERY = 2 * limits.DAY
_LONGEST_WAIT = limits.ENVELOPE_LIFETIME - limits.DAY  # so an author who comes back always finds a question waiting
_TRIES_WITHOUT_RELIANCE = 6
_AT_ONCE = 8 * limits.QUESTIONS
_PROOF_BYTES = CAPACITY - 2 * UNIT_OVERHEAD - limits.KIB

_IS_RELIED_ON = """(
    EXISTS (SELECT 1 FROM reliances WHERE target = r.id AND counts AND (
        SELECT status FROM revisions WHERE num = source ORDER BY seq DESC LIMIT 1) IN ('live', 'archived'))
    OR EXISTS (SELECT 1 FROM evidence WHERE party = r.author AND record = r.id)
    OR EXISTS (SELECT 1 FROM deliveries WHERE num = r.num AND kind != 'message' AND kind = 'record')
    OR EXISTS (SELECT 1 FROM claimed_links CROSS JOIN records AS asked ON asked.id = target
        WHERE source = r.num AND relation = 'reply_to' AND NOT asked.external AND asked.expect IN ('ack', 'reply'))
)"""
"""Of a foreign record `r`: a record relies on it, it was passed on, or it is the evidence for a request."""
_CHANGED = "SELECT value FROM json_each(:changed)"
_NEWLY_RELIED_ON = f"""
    SELECT r.num FROM records AS r WHERE r.external AND r.num IN (
        {_CHANGED}
        UNION SELECT records.num FROM reliances CROSS JOIN records ON id = target WHERE source IN ({_CHANGED})
        UNION SELECT records.num FROM evidence CROSS JOIN records ON id = record WHERE evidence.num IN ({_CHANGED})
    ) AND NOT EXISTS (SELECT 1 FROM inquiries WHERE num = r.num AND due NOT NULL) AND {_IS_RELIED_ON}
"""
_TO_ITS_RECIPIENTS = """
    INSERT INTO inquiries (num, member, author, due, wanted)
    SELECT r.num, actor, r.author, {due}, {due} = 0 FROM records AS r CROSS JOIN changes USING (num)
    WHERE r.external AND action = 'received' AND {where}
    ON CONFLICT DO UPDATE SET due = min(coalesce(due, excluded.due), excluded.due), wanted = wanted OR excluded.wanted
"""
_TO_ASK = "SELECT num, wanted, unanswered, prove FROM inquiries"
_OF_AUTHOR = "member = :member AND author = :author"
_OF_RECORD = "member = ? AND num = (SELECT num FROM records WHERE id = ?)"


def watch(db: Connection, changed: list[int]) -> None:
    """Start asking about whatever these changes have come to rely on. What has just arrived can wait its turn."""
    found = db.rows(_NEWLY_RELIED_ON, {"changed": json.dumps(changed)})
    db.executemany(_TO_ITS_RECIPIENTS.format(due=f"changes.time + {ASK_EVERY}", where="r.num = ?"), found)


def ask_soon(db: Connection, member: bytes, record: bytes) -> None:
    """Ask about one record at the next chance."""
    db.execute(_TO_ITS_RECIPIENTS.format(due=0, where="r.id = ? AND actor = ?"), (record, member))


def note_held_answers(db: Connection, member: bytes, asker: bytes, held: list[bytes]) -> None:
    """Ask, with proof, about each request whose evidence is among the units that its sender has put on hold.

    Evidence is held only by a node that does not know the request, and the proof tells its user what it has lost.
    """
    sql = (
        "SELECT id FROM records WHERE num IN (SELECT num FROM deliveries "
        "WHERE unit = ? AND +author = ? AND +target = ? AND kind = 'evidence' AND admission = 'held')"
    )
    for (request,) in (row for unit in held for row in db.rows(sql, (unit, member, asker.hex()))):
        ask_soon(db, member, request)
        db.execute(f"UPDATE inquiries SET prove = 1 WHERE {_OF_RECORD}", (member, request))


def is_blocked(db: Connection, member: bytes, author: Sender) -> bool:
    return SenderRules(db, member, author, rule_file(db, member)).is_blocked


def ask_afresh(db: Connection, member: bytes, author: bytes | None = None) -> None:
    """Ask about all that could be out of step after a reset of one author's keys or, with none, of the member's own.

    A message is left out unless it is relied on, is still to be answered, or is no longer current: that may be a
    thief's doing.
    """
    values, by = {"member": member, "author": author}, "r.author = :author" if author else "1"
    matters = (
        "r.expect IS NULL OR EXISTS (SELECT 1 FROM corrections WHERE num = r.num) "
        "OR EXISTS (SELECT 1 FROM inquiries WHERE num = r.num AND due NOT NULL) "
        "OR EXISTS (SELECT 1 FROM obligations WHERE (member, side, num) = (:member, 'owed', r.num)) "
        "OR EXISTS (SELECT 1 FROM claimed_links WHERE target = r.id AND relation = 'supersedes')"
    )
    db.execute(_TO_ITS_RECIPIENTS.format(due=0, where=f"actor = :member AND {by} AND ({matters})"), values)


def prove_since(db: Connection, member: bytes, author: bytes, since: int) -> None:
    """Have proof go with the next questions about what came after the backup that the author has restored."""
    came_since = "(SELECT arrived FROM records WHERE num = inquiries.num) >= :since"
    sql = f"UPDATE inquiries SET prove = 1 WHERE {_OF_AUTHOR} AND {came_since}"
    db.execute(sql, {"member": member, "author": author, "since": since})


def forget_confirmations(db: Connection, member: bytes, author: bytes, since: int) -> None:
    """Drop the confirmations that a thief may have signed."""
    sql = f"UPDATE inquiries SET confirmed = NULL, provenance = NULL, confirmation = NULL WHERE {_OF_AUTHOR}"
    db.execute(f"{sql} AND confirmed >= :since", {"member": member, "author": author, "since": since})


def ask(db: Connection, member: bytes, author: Sender, now: int) -> bool:
    """Queue the questions for one author that are due, up to a limit. False if there are none, or none can be put."""
    values = {"member": member, "author": author.principal, "now": now, "most": _AT_ONCE}
    sql = f"{_TO_ASK} WHERE {_OF_AUTHOR} AND due <= :now LIMIT :most"
    if not (due := db.rows(sql, values)):
        return False
    # Those that are halfway there go along, or each record would cost a lookup and an envelope of its own.
    early = f"{_OF_AUTHOR} AND due > :now AND due <= :now + {ASK_EVERY // 2} AND NOT unanswered LIMIT :most"
    due += db.rows(f"{_TO_ASK} WHERE {early}", values | {"most": _AT_ONCE - len(due)})
    if member_states.of(db, member).state != "active":
        put_off(db, member, author.principal, now, ASK_EVERY)
        return False
    can_ask = not is_blocked(db, member, author) and "inquiry" not in peers.lacks(db, member, author.principal)
    reader, questions = reader_for(db, members.by_principal(db, member)).unrestricted(), []
    for num, is_wanted, unanswered, needs_proof in due:
        record, wait = reader.by_num(num), None
        is_open = can_ask and (is_wanted or 0 < unanswered < _TRIES_WITHOUT_RELIANCE)
        if record and not record.is_gone and (is_open or _matters(db, record)):
            wait = min(limits.DAY << unanswered, _LONGEST_WAIT)
        if record and wait and can_ask:
            word, state = last_word.of(reader, record, member), max(record.said_state, bool(record.superseded_by))
            question = Question(record=record.id, statement=word.name, state=STATES[state])
            if needs_proof and len(proof := word.signed(db)) <= _PROOF_BYTES:
                _send(db, member, author, now, [question], (num, proof))
            else:
                questions.append(question)
        sql = "UPDATE inquiries SET due = ? + ?, wanted = 0, unanswered = ? WHERE num = ? AND member = ?"
        db.execute(sql, (now, wait, min(unanswered + can_ask, _TRIES_WITHOUT_RELIANCE) if wait else 0, num, member))
    for start in range(0, len(questions), limits.QUESTIONS):
        _send(db, member, author, now, questions[start : start + limits.QUESTIONS])
    return can_ask


def pull_back(db: Connection, now: int) -> None:
    """Bring back the questions that a fast clock has put off for longer than any is meant to be."""
    sql = "UPDATE inquiries SET due = min(due, ?1 + iif(unanswered, ?2, ?3)) WHERE due > ?1 + ?3"
    db.execute(sql, (now, _LONGEST_WAIT, ASK_EVERY))


def put_off(db: Connection, member: bytes, author: bytes, now: int, seconds: int) -> None:
    sql = f"UPDATE inquiries SET due = :now + :seconds WHERE {_OF_AUTHOR} AND due <= :now"
    db.execute(sql, {"member": member, "author": author, "now": now, "seconds": seconds})


def note_refusal(db: Connection, member: bytes, record: bytes, now: int) -> None:
    """Note that the member's rules have turned a correction away, so that it is asked for once they change."""
    db.execute(_TO_ITS_RECIPIENTS.format(due="?1", where="r.id = ?2 AND actor = ?3"), (now + ASK_EVERY, record, member))
    db.execute(f"UPDATE inquiries SET refused = 1 WHERE {_OF_RECORD}", (member, record))


def ask_for_the_refused(db: Connection, member: bytes) -> None:
    db.execute("UPDATE inquiries SET due = 0, wanted = 1 WHERE member = ? AND refused", (member,))


def note_answer(db: Connection, member: bytes, record: bytes, now: int) -> None:
    """Note that the author has said where the record stands. A question that is `wanted` still goes."""
    answered = "unanswered = 0, disclaimed = 0, prove = 0, refused = 0, due = iif(wanted OR due IS NULL, due, ?)"
    db.execute(f"UPDATE inquiries SET {answered} WHERE {_OF_RECORD}", (now + ASK_EVERY, member, record))


def take_confirmation(reader: Reader, record: Record, unit: Confirmation, mail: OpenedUnit, now: int) -> None:
    """Keep it if it is about the statement that stands here. Its time counts only as far as our own clock has got."""
    db, member, time = reader.db, reader.access.caller.member.principal, min(unit.time, now)
    which = "num = ? AND member = ?"
    earlier = db.execute(f"SELECT coalesce(confirmed, 0) FROM inquiries WHERE {which}", (record.num, member)).get
    if earlier is None or time < earlier or unit.statement != last_word.of(reader, record, member).name:
        return
    note_answer(db, member, record.id, now)
    kept = (time, mail.provenance.store(db), mail.signed.encode())
    sql = f"UPDATE inquiries SET confirmed = ?, provenance = ?, confirmation = ? WHERE {which}"
    db.execute(sql, (*kept, record.num, member))


def take_disclaimer(db: Connection, member: bytes, author: Sender, unit: Disclaimer, now: int) -> None:
    """Ask again at once, with proof, unless that has gone. It goes with each later question until they know it."""
    again = "due = iif(prove, due, 0), wanted = wanted OR NOT prove"
    sql = f"UPDATE inquiries SET disclaimed = 1, prove = 1, {again} WHERE +author = ? AND unanswered AND {_OF_RECORD}"
    db.executemany(sql, [(author.principal, member, id_) for id_ in unit.records])
    ask(db, member, author, now)


def _matters(db: Connection, record: Record) -> bool:
    """Say whether something relies on the record, and it can still get worse."""
    sql = f"SELECT {_IS_RELIED_ON} FROM records AS r WHERE num = ?"
    return not record.is_withdrawn and bool(db.execute(sql, (record.num,)).get)


def _send(
    db: Connection, member: bytes, to: Sender, now: int, asked: list[Question], proof: tuple[int, bytes] | None = None
) -> None:
    """Queue an inquiry. A proof comes with its record, so that erasing that destroys this copy of its words too."""
    num, signed = proof or (None, None)
    outbox.enqueue_unit(db, to, Inquiry(**outbox.opening(member, to, now), questions=asked, proof=signed), source=num)
