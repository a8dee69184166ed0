"""Dispositions: those that we owe, and what those that we get mean for the outbox. All in the caller's transaction."""

from collections import defaultdict
from collections.abc import Sequence

from federation import clock
from federation.core import limits
from federation.core.errors import Code, TidingsError
from federation.core.units import ADMISSION_ORDER, Disposition, Outcome, Resend
from federation.service.transactions import Connection
from node.access.contacts import Sender
from node.errors import NodeCode
from node.mail import updates
from node.mail.outbound.outbox import (
    ASK_HELD_AGAIN,
    GATHER,
    NEVER_GIVEN_UP,
    Route,
    enqueue_unit,
    follow_answer,
    opening,
    seal_afresh,
    try_again,
)

_REASONS: dict[str, str] = {Code.RECIPIENT_LEFT: "Whoever had that address has left, and nobody takes new mail at it."}


def enqueue(db: Connection, member: bytes, to: Sender, outcomes: Sequence[Outcome], resend: Sequence[Resend]) -> None:
    """Put answers in the outbox."""
    for start in range(0, max(len(outcomes), len(resend)), limits.OUTCOMES):
        part, common = slice(start, start + limits.OUTCOMES), opening(member, to, clock.now())
        enqueue_unit(db, to, Disposition(**common, outcomes=list(outcomes[part]), resend=list(resend[part])))


def owe(db: Connection, member: bytes, to: Sender, outcomes: Sequence[Outcome]) -> None:
    """Keep answers until they are gathered."""
    rows = [(member, to.principal, to.home, each.unit, each.admission, each.code) for each in outcomes]
    db.executemany("INSERT INTO owed_answers VALUES (?, ?, ?, ?, ?, ?)", rows)


def gather(db: Connection) -> None:
    """Put all that is owed in the outbox, as one disposition for each sender."""
    owed: defaultdict[tuple[bytes, Sender], list[Outcome]] = defaultdict(list)
    for member, sender, home, unit, admission, code in db.rows("SELECT * FROM owed_answers"):
        owed[member, Sender(sender, None, home)].append(Outcome(unit=unit, admission=admission, code=code))
    if owed:
        db.execute("DELETE FROM owed_answers")
    for (member, to), outcomes in owed.items():
        enqueue(db, member, to, outcomes, [])


def hurry(db: Connection) -> list[Route]:
    """Make every answer due, with those that only bring a bookmark. List the routes that have not been failing."""
    gather(db)
    answers = "SELECT id FROM routes CROSS JOIN deliveries USING (author, target) WHERE deliveries.due NOT NULL"
    sql = f"UPDATE deliveries SET due = 0 WHERE id IN ({answers} AND kind = 'disposition' AND failures = 0)"
    owing = dict.fromkeys(db.rows(f"{sql} RETURNING author, target"))
    sql = "UPDATE routes SET due = 0 WHERE author = ? AND target = ? RETURNING author, target, home"
    return [Route(*row) for each in owing for row in db.rows(sql, each)]


def take(db: Connection, route: Route, answers: Disposition, now: float) -> bool:
    """Apply a disposition to what was sent to its signer. True if anything was; the rest is passed over."""
    touched: set[bytes | None] = set()
    unnoted: list[int] = []
    for outcome in answers.outcomes:
        sql = (
            "SELECT id, kind, whole, admission, envelope, seals FROM deliveries "
            "WHERE unit = ? AND +author = ? AND +target = ? AND num"
        )
        for id_, kind, whole, admission, envelope, seals in db.rows(sql, (outcome.unit, *route[:2])):
            if not seals:
                unnoted += _note_that_it_left(db, id_, outcome)
            # A fault that the recipient finds may pass: its directory may show an out-of-date history of our keys.
            if outcome.admission == "refused" and outcome.code and kind in NEVER_GIVEN_UP:
                try_again(db, id_, TidingsError(outcome.code, "The recipient's node could not take it."), now)
                touched.add(envelope)
            elif ADMISSION_ORDER.index(outcome.admission) >= ADMISSION_ORDER.index(admission):
                _admit(db, id_, whole, outcome, now)
                touched.add(envelope)
    # The relay can add nothing to the recipient's own word, so it is asked only about what is still open.
    db.executemany(
        "UPDATE envelopes SET due = iif(EXISTS (SELECT 1 FROM deliveries WHERE envelope = ?2 AND open), "
        "min(due, submitted + ?1), NULL) WHERE name = ?2",
        [(GATHER, name) for name in touched],
    )
    for resend in answers.resend:
        sql = "SELECT 1 FROM envelopes WHERE name = ? AND author = ? AND target = ?"
        if db.execute(sql, (resend.envelope, *route[:2])).get:
            reason = "had no room to hold it" if resend.code == Code.HOLD_FULL else "could not accept the envelope"
            seal_afresh(db, resend.envelope, TidingsError(resend.code, f"The recipient {reason}."), now)
            touched.add(resend.envelope)
    if unnoted:  # whoever withdrew or erased it took it that nothing had left
        updates.review(db, unnoted)
    if touched:
        is_all_well = not answers.resend and all(each.admission == "ingested" for each in answers.outcomes)
        follow_answer(db, route, is_all_well=is_all_well)
    return bool(touched)


def _note_that_it_left(db: Connection, id_: int, outcome: Outcome) -> list[int]:
    """Count a submission that only its answer tells of, as after a crash. Give its record, if that was withdrawn."""
    sql = "UPDATE deliveries SET seals = 1 WHERE id = ? AND (ended NOT NULL OR ?) RETURNING num, ended"
    return [num for num, ended in db.rows(sql, (id_, outcome.admission == "held")) if ended]


def _admit(db: Connection, id_: int, whole: int | None, outcome: Outcome, now: float) -> None:
    if outcome.admission == "held":
        db.execute(
            "UPDATE deliveries SET admission = 'held', due = iif(due IS NULL, NULL, ?), code = NULL, problem = NULL "
            "WHERE id = ? AND open",
            (now + ASK_HELD_AGAIN, id_),
        )
    else:
        problem = _REASONS.get(outcome.code, "The recipient's node could not take it.") if outcome.code else None
        db.execute(
            "UPDATE deliveries SET admission = ?, open = 0, due = NULL, ended = NULL, code = ?, problem = ?, "
            "touched = ? WHERE id = ?",
            (outcome.admission, outcome.code, problem, now, id_),
        )
        if whole:
            _count_chunk(db, id_, whole, outcome, now)


def _count_chunk(db: Connection, id_: int, whole: int, outcome: Outcome, now: float) -> None:
    if outcome.admission == "ingested":
        db.execute("DELETE FROM deliveries WHERE id = ?", (id_,))
        db.execute("UPDATE deliveries SET parts_done = parts_done + 1, touched = ? WHERE id = ?", (now, whole))
    else:
        sql = "UPDATE deliveries SET parts_sent = parts, code = ?, problem = ? WHERE id = ?"
        db.execute(
            sql, (outcome.code or NodeCode.ATTACHMENT_INCOMPLETE, "The recipient refused its attachments.", whole)
        )
