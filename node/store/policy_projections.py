"""From the policy log to tables. Like the other projections, it reads only its own log's."""

import apsw

from federation.core import cbor
from federation.core.ids import cid, cid_range
from node.store import policy_events
from node.store.policy_events import PolicyEvent

TABLES = {
    "members": "principal",
    "addresses": "member, address",
    "agents": "name",
    "grants": "id",
    "policies": "folder",
    "approvals": "id",
    "contacts": "address",
    "former_contacts": "address, seq",
    "rules": "member, who",
    "rule_files": "member, seq",
    "constitutions": "version",
    "gated": "id",
    "gatings": "id, seq",
    "halts": "id",
}

FAMILY = (
    "WITH RECURSIVE family (id) AS (SELECT :id UNION SELECT grants.id FROM grants JOIN family ON parent = family.id) "
    "SELECT id FROM family"
)
"""A grant and all that descend from it."""


def project(db: apsw.Connection, seq: int, event: PolicyEvent) -> None:
    cause = event.cause
    match event:
        case policy_events.MemberAdded():
            db.execute("INSERT INTO members VALUES (?, ?, ?, NULL, 0)", (event.principal, seq, event.name))
        case policy_events.MemberRemoved():
            db.execute("UPDATE members SET removed = 1 WHERE principal = ?", (event.principal,))
        case policy_events.MemberAddressed():
            db.execute("UPDATE members SET address = ? WHERE principal = ?", (event.address, event.principal))
            db.execute("REPLACE INTO addresses VALUES (?, ?, ?)", (event.principal, event.address, seq))
        case policy_events.AgentAdded():
            db.execute("INSERT INTO agents VALUES (?, ?, ?)", (event.name, cause.actor, event.folder))
        case policy_events.GrantIssued():
            terms = cbor.encode(event.terms.model_dump(exclude_none=True))
            values = (event.id, seq, event.parent, event.member, event.agent, terms)
            db.execute("INSERT INTO grants VALUES (?, ?, ?, ?, ?, ?, NULL)", values)
        case policy_events.GrantRevoked():
            sql = f"UPDATE grants SET revoked = :time WHERE revoked IS NULL AND id IN ({FAMILY})"
            db.execute(sql, {"id": event.id, "time": cause.time})
        case policy_events.PolicySet(levels=None):
            db.execute("DELETE FROM policies WHERE folder = ?", (event.folder or b"",))
        case policy_events.PolicySet():
            db.execute("REPLACE INTO policies VALUES (?, ?)", (event.folder or b"", cbor.encode(event.levels)))
        case policy_events.ApprovalAsked():
            asked = (
                event.id,
                seq,
                cause.actor,
                cause.agent,
                cause.grant,
                cause.time,
                cbor.encode(event.why),
                event.head,
            )
            db.execute("INSERT INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'pending', NULL, NULL)", asked)
        case policy_events.ApprovalDecided():
            sql = "UPDATE approvals SET state = ?, records = ?, note = ? WHERE id = ?"
            db.execute(sql, (event.outcome, cbor.encode(event.records), event.note, event.id))
        case policy_events.NamePinned():
            _pin(db, seq, event)
        case policy_events.RuleSet():
            pinned = db.execute("SELECT principal FROM contacts WHERE address = ?", (event.who,)).get
            principal = bounds[0] if (bounds := cid_range(event.who)) else pinned
            rule = (event.member, event.who, principal, event.action, event.source, seq)
            db.execute("REPLACE INTO rules VALUES (?, ?, ?, ?, ?, ?)", rule)
        case policy_events.RulesApplied():
            db.execute("INSERT INTO rule_files VALUES (?, ?)", (cause.actor, seq))
        case policy_events.ConstitutionApplied():
            db.execute("INSERT INTO constitutions (seq) VALUES (?)", (seq,))
        case policy_events.Gated():
            _gated(db, seq, event)
        case policy_events.Halted():
            sql = (
                "INSERT INTO halts VALUES (?1, ?2, ?3, ?4, 'pending', NULL, NULL) ON CONFLICT DO UPDATE SET causes = ?4"
            )
            db.execute(sql, (event.id, seq, cause.time, cbor.encode(event.causes)))
        case policy_events.HaltEnded():
            sql = "UPDATE halts SET state = ?, ended = ?, note = ? WHERE id = ?"
            db.execute(sql, (event.outcome, cause.time, event.note, event.id))


def _gated(db: apsw.Connection, seq: int, event: policy_events.Gated) -> None:
    if place := event.place:
        db.execute("REPLACE INTO gated VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (event.record, *vars(place).values()))
    else:
        db.execute("DELETE FROM gated WHERE id = ?", (event.record,))
    step = (place.state, place.halt, place.note) if place else (None, None, None)
    db.execute(
        "INSERT INTO gatings VALUES (?, ?, ?, ?, ?, ?, ?)", (event.record, seq, event.cause.time, event.head, *step)
    )


def _pin(db: apsw.Connection, seq: int, event: policy_events.NamePinned) -> None:
    if earlier := db.execute("SELECT principal FROM contacts WHERE address = ?", (event.address,)).get:
        db.execute("UPDATE OR REPLACE rules SET who = ? WHERE who = ?", (cid(earlier), event.address))
        db.execute("INSERT INTO former_contacts VALUES (?, ?, ?, ?)", (event.address, seq, event.through, earlier))
    db.execute("REPLACE INTO contacts VALUES (?, ?)", (event.address, event.principal))
    db.execute("UPDATE rules SET principal = ? WHERE who = ? AND principal IS NULL", (event.principal, event.address))
