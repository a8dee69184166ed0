"""Finds that a sender has given one version two texts, keeps the proof, and puts what relies on either at risk."""

from federation.core import cbor, cose
from federation.core.equivocation import Equivocation, Exhibit
from federation.core.errors import TidingsError
from federation.core.ids import cid
from federation.core.units import Revision
from federation.service.transactions import Connection
from node.access import members
from node.attention import alarms
from node.errors import NodeCode
from node.mail.mail_events import Received
from node.mail.provenance import Provenance
from node.records import findings
from node.store import contents, events

_SAME_VERSION = """
    SELECT seq FROM records CROSS JOIN corrections USING (num) CROSS JOIN signed USING (num, seq)
    WHERE id = ? AND version = ? AND has_content ORDER BY member != ?, seq LIMIT 1
"""


def expose(db: Connection, member: bytes, unit: Revision, signed: bytes, history: bytes) -> bool:
    """Say whether other words are held here under the unit's version. If so, raise an alarm.

    `signed` is the unit as it travelled, and `history` its author's, as a `Provenance` has that.
    """
    if (seq := db.execute(_SAME_VERSION, (unit.id, unit.standing.version, member)).get) is None:
        return False
    event = events.read(db, seq, Received)
    payload = contents.get(db, event.content)
    if not payload or not Revision.decode(payload).wording.differs_from(unit.wording):
        return False
    ours = cose.Signed("unit", event.kid, payload, event.signature).encode()
    exhibits = [
        Exhibit(unit=each, history=cbor.decode(entries))
        for each, entries in ((ours, Provenance.fetch(db, event.provenance).history), (signed, history))
    ]
    error = TidingsError(
        NodeCode.EQUIVOCATION,
        f"{event.origin or cid(unit.author)} has signed two texts as one version of {cid(unit.id)}. "
        "It is at risk, with all that relies on it.",
    )
    error.proof = Equivocation(kind="equivocation", exhibits=exhibits).encode()
    # The proof has both texts. If another member was sent one, it is for whoever can read all the home's files.
    told = member if event.member == member else members.owner(db).principal
    alarms.sound(db, error, cid(unit.id), member=told, own=False)
    findings.note_two_texts(db, unit.id)
    return True
