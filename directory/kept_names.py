"""The names that are workspaces', and their heirs. Each function runs inside one transaction."""

from dataclasses import dataclass

from directory import name_bindings
from federation.core import cbor, workspaces
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory
from federation.core.workspaces import TrustedSuccession
from federation.service.sql import Sql


@dataclass(frozen=True)
class Kept:
    branch: bytes | None = None
    """The workspace's entries, once the member has departed."""
    name: str | None = None
    void: int = 0
    heir: bytes | None = None
    succession: bytes | None = None

    @property
    def entries(self) -> list[bytes]:
        return list(cbor.decode(self.branch)) if self.branch else []


def find(db: Sql, principal: bytes) -> Kept:
    sql = "SELECT branch, name, void, heir, succession FROM tenures WHERE principal = ?"
    return Kept(*db.execute(sql, (principal,)).fetchone() or ())


def note(db: Sql, standing: TrustedHistory | None, history: TrustedHistory, now: int) -> None:
    """Note a claim in a history that has just been stored. If it is a departure, keep the name from the member."""
    if standing and not workspaces.departure(standing, standing) and workspaces.departure(history, standing):
        _keep(db, standing, now)
    elif not workspaces.departure(history, history):
        _note_claim(db, history)


def seat(db: Sql, succession: TrustedSuccession, member: TrustedHistory | None, before: Kept, now: int) -> None:
    """Store a succession, and give its heir the name if that is kept here.

    `member` is the history that this directory has, and `before` what it kept when the succession was judged.
    """
    principal, heir = succession.member.principal, succession.appointment.heir
    if find(db, principal).succession != before.succession:
        raise TidingsError(Code.BUSY, "Another appointment came at the same moment. Try again.")
    if before.void:
        raise TidingsError(Code.SUCCESSION_INVALID, "The operator has declared the workspace's claim void.")
    if member and _has_logged_claim(db, succession.member):
        if not workspaces.departure(member, succession.member):
            raise TidingsError(Code.SUCCESSION_INVALID, "The member has not departed, and so has no heir.")
        _keep(db, succession.member, now)  # a directory that knew of no workspaces may have taken the departure
    elif before.branch or not _name_of(db, heir):
        raise TidingsError(Code.SUCCESSION_INVALID, "This domain has neither logged that claim, nor named that heir.")
    _note_claim(db, succession.member)
    db.execute("UPDATE tenures SET heir = ?, succession = ? WHERE principal = ?", (heir, succession.data, principal))
    name = find(db, principal).name
    if name and name_bindings.holder(db, name) in (None, before.heir) and not _name_of(db, heir):
        name_bindings.bind(db, name, heir, now)
        suspended = "(SELECT max(suspended) FROM principals WHERE principal IN (?, ?))"
        db.execute(f"UPDATE principals SET suspended = {suspended} WHERE principal = ?", (principal, before.heir, heir))


def declare_void(db: Sql, name: str, now: int) -> bytes:
    """Undo a late claim on a name, and give the name back if it was kept from its holder. Return that principal."""
    principal: bytes = name_bindings.kept_from(db, name) or name_bindings.require_holder(db, name)
    late = db.execute("SELECT late FROM tenures WHERE principal = ? AND void = 0", (principal,)).get
    if not late:
        why = "is not a workspace's" if late is None else "was its workspace's from the start, so no thief claimed it"
        raise TidingsError(Code.CLAIM_INVALID, f"The name {name} {why}.")
    name_bindings.bind(db, name, principal, now)
    db.execute("UPDATE tenures SET void = 1, name = NULL, succession = NULL WHERE principal = ?", (principal,))
    return principal


def _note_claim(db: Sql, branch: TrustedHistory) -> None:
    if membership := workspaces.membership_of(branch):
        db.execute(
            "INSERT INTO tenures (principal, workspace, late) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            (branch.principal, membership.owner, int(workspaces.is_late(branch))),
        )


def _keep(db: Sql, branch: TrustedHistory, now: int) -> None:
    _note_claim(db, branch)
    if (kept := find(db, branch.principal)).branch:
        return
    if name := None if kept.void else _name_of(db, branch.principal):
        name_bindings.unbind(db, name, now)
    sql = "UPDATE tenures SET branch = ?, name = ? WHERE principal = ?"
    db.execute(sql, (cbor.encode(branch.entries), name, branch.principal))


def _has_logged_claim(db: Sql, branch: TrustedHistory) -> bool:
    claim = workspaces.deciding_entry(branch)
    sql = "SELECT 1 FROM entries WHERE principal = :principal AND name = :claim "
    sql += "UNION ALL SELECT 1 FROM overridden WHERE name = :claim"
    return bool(claim and db.execute(sql, {"principal": branch.principal, "claim": claim.name}).fetchone())


def _name_of(db: Sql, principal: bytes) -> str | None:
    name: str | None = db.execute("SELECT name FROM names WHERE principal = ?", (principal,)).get
    return name
