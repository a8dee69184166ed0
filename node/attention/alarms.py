"""What a person must know, until they say that they do. Every operation's result carries the alarms that stand."""

import logging
from collections.abc import Collection
from dataclasses import dataclass

from federation import clock
from federation.core.errors import Code, TidingsError
from federation.core.ids import digest
from federation.service.transactions import Connection
from node.access import desks, members
from node.attention import hooks
from node.errors import NodeCode

log = logging.getLogger(__name__)

_ABOUT_OTHERS = 200  # anyone can run a directory that misbehaves, and must not fill the disk by it
_OF_ONE_PRINCIPAL = (Code.HISTORY_FORK, Code.RECOVERY_VOID)
_NO_ROOM = "So many alarms stand that any more of this kind are not kept. Clear those that you have dealt with."
_DOMAIN = "substr(subject, 1, instr(subject || ' ', ' ') - 1)"


@dataclass(frozen=True)
class Alarm:
    id: int
    time: int
    code: str
    message: str
    has_proof: bool
    cleared: bool


@dataclass(frozen=True)
class Viewer:
    member: bytes
    sees_all: bool
    """But a notice is for its own member alone."""
    grants: list[bytes]
    """The one under which they ask, and those that it comes from. A notice about one of these is not for its holder."""


def sound(
    db: Connection,
    error: TidingsError,
    subject: str,
    *,
    member: bytes | None = None,
    own: bool = True,
    again: bool = False,
    quietly: bool = False,
) -> None:
    """Raise an alarm, once for each code and subject. With `again`, also after a person has cleared it.

    With `quietly` it is not logged and runs no hook, since the caller means to withdraw it.
    """
    if not own and db.execute("SELECT count(*) FROM alarms WHERE NOT own AND NOT cleared").get >= _ABOUT_OTHERS:
        if db.rows(
            "SELECT 1 FROM alarms WHERE code = ? AND subject = ? AND NOT (cleared AND ?)", (error.code, subject, again)
        ):
            return
        # One alarm for each code and member stands for the rest, so that a flood hides no kind of trouble.
        error, again = TidingsError(error.code, f"{error.message} {_NO_ROOM}"), True
        subject = f"(more) {member.hex() if member else ''}"
    db.execute(
        "INSERT INTO alarms (time, code, subject, own, member, message, proof) VALUES (?, ?, ?, ?, ?, ?, ?) "
        "ON CONFLICT DO UPDATE SET time = excluded.time, message = excluded.message, cleared = 0, "
        "proof = coalesce(excluded.proof, proof) WHERE cleared AND ? OR proof IS NULL AND excluded.proof NOT NULL",
        (clock.now(), error.code, subject, own, member, error.message, error.proof, again),
    )
    if db.changes() and not quietly:
        db.after_commit(lambda: log.error("ALARM: %r", error.message))
        hooks.awaiting(db, "alarm", (members.by_principal(db, member) if member else members.owner(db)).name)


def about_directory(db: Connection, domain: str, error: TidingsError) -> None:
    own = bool(db.execute("SELECT count(*) FROM members WHERE address GLOB '*@' || ?", (domain,)).get)
    has_contacts = "SELECT count(*) FROM correspondents WHERE home = ?"
    if own or error.code != Code.LOG_GENERATION or db.execute(has_contacts, (domain,)).get:
        about = (
            f" {digest(error.message.encode()).hex()}" if error.code in _OF_ONE_PRINCIPAL and not error.proof else ""
        )
        sound(db, error, domain + about, own=own, again=True)


def any_stands(db: Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM alarms WHERE NOT cleared LIMIT 1").get)


def standing(db: Connection, viewer: Viewer | None, limit: int) -> list[Alarm]:
    """List uncleared alarms, the members' own first, so that nobody can crowd them out. None views all."""
    return _select(db, viewer, "NOT cleared ORDER BY own DESC, id DESC LIMIT ?2", limit)


def page(db: Connection, viewer: Viewer | None, before: int, limit: int) -> list[Alarm]:
    return _select(db, viewer, "id < ?2 ORDER BY id DESC LIMIT ?3", before, limit)


def by_id(db: Connection, viewer: Viewer | None, id_: int) -> Alarm | None:
    return next(iter(_select(db, viewer, "id = ?2", id_)), None)


def proof(db: Connection, id_: int) -> bytes | None:
    data: bytes | None = db.execute("SELECT proof FROM alarms WHERE id = ?", (id_,)).get
    return data


def destroy_proof(db: Connection, code: str, subject: str) -> None:
    db.execute("UPDATE alarms SET proof = NULL WHERE code = ? AND subject = ?", (code, subject))


def clear(db: Connection, id_: int) -> None:
    db.execute("UPDATE alarms SET cleared = 1 WHERE id = ?", (id_,))


def resolve(db: Connection, member: bytes, codes: Collection[str]) -> None:
    """Clear the alarms whose cause has been dealt with."""
    sql = "UPDATE alarms SET cleared = 1 WHERE code = ? AND member = ? AND NOT cleared"
    db.executemany(sql, [(code, member) for code in codes])


def is_standing(db: Connection, code: str) -> bool:
    return bool(db.rows("SELECT 1 FROM alarms WHERE code = ? AND NOT cleared LIMIT 1", (code,)))


def count_standing(db: Connection, code: str, about: str) -> int:
    """Count the uncleared alarms with that code whose subject begins with `about`."""
    sql = "SELECT count(*) FROM alarms WHERE code = ?1 AND NOT cleared AND substr(subject, 1, length(?2)) = ?2"
    return int(db.execute(sql, (code, about)).get)


def last_raised(db: Connection, code: str, subject: str) -> int:
    """Return when that alarm was last raised, or 0 if it never was."""
    return db.execute("SELECT max(time) FROM alarms WHERE code = ? AND subject = ?", (code, subject)).get or 0


def subjects(db: Connection, code: str) -> set[str]:
    """Return what the alarms with that code are about, whether or not a person has cleared them."""
    return {subject for (subject,) in db.rows("SELECT subject FROM alarms WHERE code = ?", (code,))}


def withdraw(db: Connection, code: str, subject: str) -> None:
    """Take an alarm back, as if it had never been raised."""
    db.execute("DELETE FROM alarms WHERE code = ? AND subject = ?", (code, subject))


def _select(db: Connection, viewer: Viewer | None, where: str, *values: int) -> list[Alarm]:
    """List the alarms that concern the viewer, or a desk that is wholly theirs."""
    theirs = desks.of_member(db, viewer.member, clock.now()) if viewer else {}
    whole = "".join(f", x'{desk.hex()}'" for desk, each in theirs.items() if each.is_whole)
    grants = ", ".join(f"'{each.hex()}'" for each in viewer.grants) if viewer else ""
    concerns = (
        f"{bool(viewer and viewer.sees_all)} OR member IN (?1{whole}) OR member IS NULL "
        f"AND ({_DOMAIN} IN (SELECT home FROM correspondents WHERE member = ?1) "
        f"OR EXISTS (SELECT 1 FROM members WHERE principal = ?1 AND address GLOB '*@' || {_DOMAIN}))"
    )
    shown = f"iif(code = '{NodeCode.ACCESS_GIVEN}', member = ?1 AND subject NOT IN ({grants}), {concerns})"
    columns = "id, time, code, message, proof IS NOT NULL, cleared"
    sql = f"SELECT {columns} FROM alarms WHERE (?1 IS NULL OR {shown}) AND {where}"
    return [Alarm(*row) for row in db.rows(sql, (viewer.member if viewer else None, *values))]
