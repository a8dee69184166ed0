"""Who acts for which desk. A desk is a principal of this workspace in whose name others read and answer.

| Role | The desk is | Whoever acts for it gets |
|---|---|---|
| staff | a shared address | its mail, its rules, and the folders whose policy names it |
| delegate | a member who is away | their mail, but for what is filed where the delegate may not look |
| successor | a member who has left | all that they had, with the desks that they had succeeded to |

An agent acts for a desk only while its member does, and only if it is appointed too or its grant names the desk.
Nothing is copied, so the sight ends with the appointment.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from federation.service.transactions import Connection
from node.access import grants, members
from node.access.grants import Caller
from node.access.members import Member
from node.store.events import Origin, PolicyEvent

Role = Literal["staff", "delegate", "successor"]

_MAY_ACT = """
    WITH RECURSIVE acting (principal) AS (
        SELECT member FROM json_each(?) CROSS JOIN members ON name = value CROSS JOIN appointments ON desk = principal
        UNION SELECT member FROM acting CROSS JOIN appointments ON desk = principal
    ) SELECT principal, name FROM acting CROSS JOIN members USING (principal) WHERE NOT removed ORDER BY principal
"""


class AddressShared(PolicyEvent):
    """The principal, which has just been added, is no person's: it is a shared address."""

    type: Literal["desk.shared"] = "desk.shared"
    desk: bytes

    def project(self, db: Connection, seq: int) -> None:
        db.execute("INSERT INTO shared_addresses VALUES (?)", (self.desk,))


class Appointed(PolicyEvent):
    """It replaces any earlier appointment of that member or agent to that desk."""

    type: Literal["desk.appointed"] = "desk.appointed"
    desk: bytes
    member: bytes
    agent: str | None = None
    role: Role
    until: int | None = None

    def project(self, db: Connection, seq: int) -> None:
        values = (self.member, self.agent or "", self.desk, self.role, self.until, seq)
        db.execute("REPLACE INTO appointments VALUES (?, ?, ?, ?, ?, ?)", values)


class AppointmentEnded(PolicyEvent):
    """The end of a member's appointment is the end of their agents' too."""

    type: Literal["desk.appointment_ended"] = "desk.appointment_ended"
    desk: bytes
    member: bytes
    agent: str | None = None

    def project(self, db: Connection, seq: int) -> None:
        sql = "DELETE FROM appointments WHERE desk = ? AND member = ? AND agent = coalesce(?, agent)"
        db.execute(sql, (self.desk, self.member, self.agent))


@dataclass(frozen=True)
class Desk(Member):
    @property
    def label(self) -> str:
        return self.address or self.name


def by_principal(db: Connection, principal: bytes) -> Desk:
    return Desk(**vars(members.by_principal(db, principal)))


@dataclass(frozen=True)
class Appointment:
    desk: Desk
    member: bytes
    agent: str | None
    role: Role
    until: int | None

    @property
    def is_whole(self) -> bool:
        """Whether it gives more than the mail: the desk's folders and rules too."""
        return self.role != "delegate"


def appoint(
    db: Connection,
    origin: Origin,
    desk: bytes,
    member: bytes,
    role: Role,
    *,
    agent: str | None = None,
    until: int | None = None,
) -> None:
    """Let a member, or that agent of theirs, act for a desk. The caller has checked the right to say so."""
    wanted = Appointment(by_principal(db, desk), member, agent, role, until)
    if wanted not in at(db, desk, origin.time):
        Appointed(cause=origin, desk=desk, member=member, agent=agent, role=role, until=until).write(db)


def end(db: Connection, origin: Origin, desk: bytes, member: bytes, agent: str | None = None) -> bool:
    """End an appointment, and say whether there was one."""
    found = any((each.member, each.agent) == (member, agent) for each in at(db, desk, origin.time))
    if found:
        AppointmentEnded(cause=origin, desk=desk, member=member, agent=agent).write(db)
    return found


def end_for_leaver(db: Connection, origin: Origin, member: bytes) -> None:
    """End what a leaver did for others, and their delegates'. What they had succeeded to passes to their successor."""
    for each in _select(db, "(member = :member OR desk = :member) AND role != 'successor'", origin.time, member=member):
        end(db, origin, each.desk.principal, each.member, each.agent)


def end_delegations(db: Connection, origin: Origin) -> None:
    for each in _select(db, "role = 'delegate'", origin.time):
        end(db, origin, each.desk.principal, each.member, each.agent)


def at(db: Connection, desk: bytes, now: int) -> list[Appointment]:
    """List the appointments to a desk that are in force."""
    return _select(db, "desk = :desk", now, desk=desk)


def in_force(db: Connection, now: int) -> list[Appointment]:
    return _select(db, "1", now)


def of_member(db: Connection, member: bytes, now: int) -> dict[bytes, Appointment]:
    """Return the desks that a member acts for, each with the appointment by which they do.

    A successor acts too for those whom the leaver had succeeded. A delegate gets only the desk that was named.
    """
    found: dict[bytes, Appointment] = {}
    waiting = _select(db, "member = :member AND agent = ''", now, member=member)
    for each in waiting:
        desk = each.desk.principal
        if desk != member and (desk not in found or (each.is_whole and not found[desk].is_whole)):
            found[desk] = each
            if not each.is_whole:
                continue
            earlier = _select(db, "member = :member AND agent = '' AND role = 'successor'", now, member=desk)
            waiting += [Appointment(one.desk, member, None, each.role, each.until) for one in earlier]
    return found


def of_caller(db: Connection, caller: Caller, now: int) -> dict[bytes, Appointment]:
    """Return the desks that a caller acts for."""
    member = caller.person.principal
    found = of_member(db, member, now)
    if not found or caller.agent is None:
        return found
    own = _select(db, "member = :member AND agent = :agent", now, member=member, agent=caller.agent)
    named = {*(each.desk.principal for each in own), *(caller.terms.desks or ())}
    named |= {one for desk in named if desk in found for one in succeeded_by(db, desk, now)}
    return {desk: each for desk, each in found.items() if desk in named}


def acts_for(db: Connection, desk: bytes, member: bytes, agent: str | None, now: int) -> bool:
    """Say whether a member, or that agent of theirs under some live grant, answers the principal's mail."""
    person = members.by_principal(db, member)
    if agent is None:
        return (member == desk and not is_shared(db, desk)) or desk in of_member(db, member, now)
    live = (each for each in grants.of_agent(db, agent) if each.is_live(now))
    return any(member == desk or desk in of_caller(db, Caller(person, each), now) for each in live)


def has_any(db: Connection, caller: Caller) -> bool:
    """Say whether the caller's member has any appointment, even one that has lapsed."""
    return bool(db.rows("SELECT 1 FROM appointments WHERE member = ? LIMIT 1", (caller.person.principal,)))


def actors(db: Connection, names: Iterable[str], now: int) -> dict[str, list[Appointment]]:
    """Return the desks of each present member who may act for one that has such a name, by the member's name."""
    found = db.rows(_MAY_ACT, (json.dumps(list(names)),))
    return {name: list(of_member(db, member, now).values()) for member, name in found}


def answerable(db: Connection, principal: bytes, preferred: bytes, now: int) -> bytes | None:
    """Return the member who is asked to approve what would leave in a principal's name, or None for that principal."""
    if principal in of_member(db, preferred, now):
        return preferred
    name = members.by_principal(db, principal).name
    found = (each for theirs in actors(db, [name], now).values() for each in theirs if each.is_whole)
    return next((each.member for each in found if each.desk.principal == principal), None)


def stand_in(db: Connection, origin: Origin) -> str | None:
    """Name the member who acts in a desk's name, as outsiders are told it."""
    return members.by_principal(db, origin.by).name if origin.by else None


def is_desk(db: Connection, principal: bytes) -> bool:
    """Say whether anyone is appointed to act for the principal, or was until that lapsed."""
    return bool(db.rows("SELECT 1 FROM appointments WHERE desk = ? LIMIT 1", (principal,)))


def is_shared(db: Connection, principal: bytes) -> bool:
    return bool(db.rows("SELECT 1 FROM shared_addresses WHERE desk = ?", (principal,)))


def shared(db: Connection) -> set[bytes]:
    return {desk for (desk,) in db.rows("SELECT desk FROM shared_addresses")}


def people(db: Connection) -> list[Member]:
    """List the present members who are people, and not shared addresses. The owner is first."""
    addresses = shared(db)
    return [each for each in members.present(db) if each.principal not in addresses]


def present_names(db: Connection, names: Iterable[str], *, with_people: bool, with_desks: bool = True) -> list[str]:
    """List those of the names that present members have and, `with_people`, every person's. The owner is first."""
    named = "name IN (SELECT value FROM json_each(?))"
    is_person = "principal NOT IN (SELECT desk FROM shared_addresses)"
    where = f"({named} OR {is_person})" if with_people else named
    sql = f"SELECT name FROM members WHERE NOT removed AND {where} AND (? OR {is_person}) ORDER BY +seq"
    return [name for (name,) in db.rows(sql, (json.dumps(list(names)), with_desks))]


def has_successor(db: Connection, desk: bytes) -> bool:
    return bool(db.rows("SELECT 1 FROM appointments WHERE desk = ? AND role = 'successor' AND agent = ''", (desk,)))


def succeeded_by(db: Connection, member: bytes, now: int) -> list[bytes]:
    """List the leavers whom the member has succeeded, with those whom they had."""
    return [desk for desk, each in of_member(db, member, now).items() if each.role == "successor"]


def _select(db: Connection, where: str, now: int, **values: object) -> list[Appointment]:
    sql = (
        "SELECT desk, name, address, member, agent, role, until FROM appointments "
        f"CROSS JOIN members ON principal = desk WHERE {where} AND (until IS NULL OR until > :now) "
        "ORDER BY appointments.seq"
    )
    found = db.rows(sql, {"now": now, **values})
    return [Appointment(Desk(*row[:3]), row[3], row[4] or None, row[5], row[6]) for row in found]
