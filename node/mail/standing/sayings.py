"""Whose word a change in a record's history was, and what it said, if it came from outside.

The actor of such a change is only the member who received it.
"""

from typing import Literal, NamedTuple

from federation.core.ids import cid
from node.mail.mail_events import CorrectionReceived, EvidenceReceived, EvidenceSuspected, Received
from node.records.reader import Reader
from node.records.timeline import Happening
from node.store import events

Gist = Literal[
    "sent", "current", "revised", "superseded", "retracted", "at_risk", "reinstated", "suspect", "overruled",
    "open", "satisfied", "declined", "failed", "judged", "reopened", "closed", "doubted",
]  # fmt: skip
IN_WORDS: dict[Gist, str] = {
    "sent": "sent it",
    "current": "said that it stands",
    "revised": "revised it",
    "superseded": "superseded it",
    "retracted": "retracted it",
    "at_risk": "said that it is at risk",
    "reinstated": "reinstated it",
    "suspect": "may have had their keys stolen when it came, so it is suspect",
    "overruled": "had a recovery turn out void, so what was said under that is overruled",
    "open": "said that the request is still open",
    "satisfied": "answered it",
    "declined": "declined it",
    "failed": "said that the work has failed",
    "judged": "gave a verdict",
    "reopened": "said that it is still needed",
    "closed": "closed it",
    "doubted": "may have had their keys stolen, so what they said of it is in doubt",
}
"""What a user is told that the sender did."""
_OF_ITS_SENDER: dict[str, Gist] = {"received": "sent", "suspected": "suspect", "overruled": "overruled"}
_STATEMENTS: dict[str, Gist] = {
    "reinstated": "reinstated",
    "judged": "judged",
    "reopened": "reopened",
    "closed": "closed",
}


class Saying(NamedTuple):
    by: str | None = None
    gist: Gist | None = None


def of(reader: Reader, happening: Happening) -> Saying:
    """Say who outside is behind the change, and what they said. Of a change made here, both are None."""
    db, record, action, seq = reader.db, happening.record, happening.action, happening.seq
    sender = record.author_address or cid(record.author)
    if record.external and action in _OF_ITS_SENDER:
        return Saying(sender, _OF_ITS_SENDER[action])
    if action == "doubted":
        party = events.read(db, seq, EvidenceSuspected).party
        sql = "SELECT seq FROM evidence WHERE num = ? AND party = ? LIMIT 1"
        answer = db.execute(sql, (record.num, party)).get
        return Saying(events.read(db, answer, Received).origin or cid(party) if answer else sender, "doubted")
    if action == "answered":
        evidence = events.read(db, seq, EvidenceReceived)
        return Saying(evidence.origin or cid(evidence.author), evidence.state)
    if action == "corrected":
        return Saying(sender, _correction(reader, happening))
    return Saying(sender, _STATEMENTS[action]) if record.external and action in _STATEMENTS else Saying()


def stand_in(reader: Reader, happening: Happening) -> str | None:
    """Name the person who said it in the sender's name, by the sender's own word."""
    name: str | None = reader.db.execute("SELECT name FROM stand_ins WHERE seq = ?", (happening.seq,)).get
    return name


def _correction(reader: Reader, happening: Happening) -> Gist:
    """Give the gravest thing that a correction says. It says `revised` only if the statement before it did not."""
    standing, record = events.read(reader.db, happening.seq, CorrectionReceived).standing, happening.record
    if standing.state != "current":
        return standing.state
    before = reader.as_of(happening.seq - 1).stated(record)
    if standing.basis != (before[0][1] if before else record.basis):
        return "revised"
    return "at_risk" if standing.causes else "current"
