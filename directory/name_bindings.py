"""Names and invites. Each function runs inside one transaction."""

import os
from dataclasses import dataclass
from typing import Literal

from directory.transparency_log import Log
from federation.core import limits
from federation.core.attestation import Attestation
from federation.core.errors import Code, TidingsError
from federation.core.ids import digest
from federation.core.log import Leaf
from federation.service.sql import Sql, rows


@dataclass(frozen=True)
class Listed:
    name: str
    state: Literal["active", "suspended", "moved", "invited", "withheld", "released"]
    principal: bytes | None
    home: str | None
    workspace: bytes | None
    """The owner of the workspace whose name it is."""


def holder(db: Sql, name: str) -> bytes | None:
    principal: bytes | None = db.execute("SELECT principal FROM names WHERE name = ?", (name,)).get
    return principal


def kept_from(db: Sql, name: str) -> bytes | None:
    """Return the member who had the name, and has departed from the workspace whose it is."""
    principal: bytes | None = db.execute("SELECT principal FROM tenures WHERE name = ?", (name,)).get
    return principal


def require_holder(db: Sql, name: str) -> bytes:
    if (principal := holder(db, name)) is None:
        if kept_from(db, name):
            raise TidingsError(Code.NAME_WITHHELD, f"The holder of {name} has left. Mail waits for their workspace.")
        raise TidingsError(Code.NAME_UNKNOWN, f"Nobody here is named {name}. Check the address.")
    return principal


def await_lost(db: Sql, now: int) -> None:
    """Note that the log begins afresh, so that names may be missing until their holders reinstate them."""
    db.execute("DELETE FROM names_awaited")
    db.execute("INSERT INTO names_awaited VALUES (?)", (now,))


def look_up(db: Sql, name: str, now: int) -> bytes:
    """Find a name's holder for a reader. While the name may be a lost one, mail for it must not be given up."""
    try:
        return require_holder(db, name)
    except TidingsError as error:
        since = db.execute("SELECT since FROM names_awaited").get
        if error.retryable or since is None or abs(now - since) > limits.DAY:
            raise
        advice = "If it is right, its holder may yet put it back: this directory has lately begun its log afresh."
        raise TidingsError(error.code, f"{error.message} {advice}", retryable=True) from None


def invite(db: Sql, name: str, expires: int) -> bytes:
    """A new secret for `name`. Only its hash is kept. The name of someone who has moved is theirs to come back to."""
    sql = "SELECT 1 FROM names JOIN principals USING (principal) WHERE name = ? AND home = (SELECT domain FROM log)"
    if db.execute(sql, (name,)).get or _is_withheld(db, name):
        raise _taken(name)
    secret = os.urandom(32)
    db.execute("INSERT INTO invites VALUES (?, ?, ?, NULL)", (digest(secret), name, expires))
    return secret


def withdraw(db: Sql, name: str) -> int:
    db.execute("DELETE FROM invites WHERE name = ? AND used_by IS NULL", (name,))
    return db.changes()


def check_invite(db: Sql, name: str, secret: bytes, principal: bytes, now: int) -> None:
    sql = "SELECT expires, used_by FROM invites WHERE secret_hash = ? AND name = ?"
    row = db.execute(sql, (digest(secret), name)).fetchone()
    if row is None:
        raise TidingsError(Code.INVITE_INVALID, "This domain made no such invite, or withdrew it. Ask its operator.")
    (expires, used_by), held_by = row, holder(db, name)
    if used_by is not None and not used_by == held_by == principal:  # the holder may repeat it: answers get lost
        raise TidingsError(Code.INVITE_USED, "The invite has been used. Ask the operator for a new one.")
    if used_by is None and now > expires:
        raise TidingsError(Code.INVITE_EXPIRED, "The invite has expired. Ask the operator for a new one.")
    if held_by not in (None, principal) or _is_withheld(db, name):
        raise _taken(name)


def redeem(db: Sql, name: str, secret: bytes, principal: bytes, now: int) -> None:
    check_invite(db, name, secret, principal, now)
    db.execute("UPDATE invites SET used_by = ? WHERE secret_hash = ? AND used_by IS NULL", (principal, digest(secret)))
    if db.changes():
        bind(db, name, principal, now)
        db.execute("UPDATE principals SET suspended = 0 WHERE principal = ?", (principal,))


def reinstate(db: Sql, attestation: Attestation) -> None:
    """Bind the attested name again, unless the directory knows of a later change to it or to its principal."""
    sql = "SELECT 1 FROM names WHERE (name = ? OR principal = ?) AND changed >= ?"
    if attestation.name and kept_from(db, attestation.name) == attestation.principal:
        return
    if attestation.name and not db.execute(sql, (attestation.name, attestation.principal, attestation.time)).get:
        bind(db, attestation.name, attestation.principal, attestation.time)
        if attestation.suspended:
            suspend(db, attestation.name, suspended=True, now=attestation.time)


def suspend(db: Sql, name: str, *, suspended: bool, now: int) -> None:
    db.execute("UPDATE principals SET suspended = ? WHERE principal = ?", (int(suspended), require_holder(db, name)))
    db.execute("UPDATE names SET changed = ? WHERE name = ?", (now, name))


def release(db: Sql, name: str, now: int) -> None:
    """Free the name for anyone, even if it is a workspace's."""
    is_withheld = _is_withheld(db, name)
    db.execute("UPDATE tenures SET name = NULL WHERE name = ?", (name,))
    if not is_withheld:
        unbind(db, name, now)


def unbind(db: Sql, name: str, now: int) -> None:
    log = Log(db)
    leaf = log.append([Leaf.of_name("release", log.domain, name, require_holder(db, name))])
    db.execute("UPDATE names SET principal = NULL, leaf = ?, changed = ? WHERE name = ?", (leaf, now, name))


def listing(db: Sql, start: str, limit: int, now: int) -> list[Listed]:
    found = rows(
        db,
        "SELECT name, CASE WHEN home != (SELECT domain FROM log) THEN 'moved' WHEN suspended = 1 THEN 'suspended' "
        "WHEN principal IS NOT NULL THEN 'active' "
        "WHEN EXISTS (SELECT 1 FROM tenures WHERE tenures.name = each.name) THEN 'withheld' "
        "WHEN invited = 1 THEN 'invited' ELSE 'released' END, principal, home, "
        "(SELECT kept.workspace FROM tenures AS kept WHERE void = 0 AND "
        "(kept.principal = names.principal OR kept.name = each.name) LIMIT 1) "
        "FROM (SELECT name, max(invited) AS invited FROM ("
        "SELECT name, 0 AS invited "
        "FROM (SELECT name FROM names WHERE name >= :start ORDER BY name LIMIT :limit) AS held "
        "UNION ALL SELECT name, 1 FROM (SELECT DISTINCT name FROM invites "
        "WHERE used_by IS NULL AND name >= :start AND expires >= :now ORDER BY name LIMIT :limit) AS offered"
        ") AS every GROUP BY name) AS each "
        "LEFT JOIN names USING (name) LEFT JOIN principals USING (principal) ORDER BY name LIMIT :limit",
        {"start": start, "limit": limit, "now": now},
    )
    return [Listed(*row) for row in found]


def counts(db: Sql, now: int) -> dict[str, int]:
    sql = (
        "SELECT count(*) FROM names JOIN principals USING (principal) "
        "WHERE home = (SELECT domain FROM log) AND suspended = ?"
    )
    invited = db.execute("SELECT count(DISTINCT name) FROM invites WHERE used_by IS NULL AND expires >= ?", (now,)).get
    return {"active": db.execute(sql, (0,)).get, "suspended": db.execute(sql, (1,)).get, "invited": invited}


def bind(db: Sql, name: str, principal: bytes, time: int) -> None:
    if holder(db, name) == principal:
        return
    sql = "SELECT name FROM names WHERE principal = ? OR name = ? AND principal IS NOT NULL"
    for (displaced,) in rows(db, sql, (principal, name)):
        unbind(db, displaced, time)
    log = Log(db)
    leaf = log.append([Leaf.of_name("bind", log.domain, name, principal)])
    db.execute("DELETE FROM names WHERE name = ?", (name,))
    db.execute("INSERT INTO names VALUES (?, ?, ?, ?)", (name, principal, leaf, time))


def _is_withheld(db: Sql, name: str) -> bool:
    return holder(db, name) is None and kept_from(db, name) is not None


def _taken(name: str) -> TidingsError:
    return TidingsError(Code.NAME_TAKEN, f"The name {name} is taken at this domain. Its operator can release it.")
