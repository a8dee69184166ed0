"""Who may say who acts for a desk.

| To appoint or relieve | Is for |
|---|---|
| a member, at a shared address | an administrator. Anyone may give up their own place |
| a member's delegate | that member, or an administrator; but another administrator's is the owner's to name |
| a leaver's delegate | their successor, or an administrator |
| an agent | its member, or an administrator; and only while that member acts for the desk |
| a successor | nobody here: `member remove` and `succeed` do that |
"""

from federation.core import names
from federation.service.transactions import Connection
from node.access import administrators, desks, members, token_holders
from node.access.desks import Appointed
from node.access.grants import Caller
from node.errors import denied, invalid, not_found
from node.store import events
from node.store.events import Origin


def find(db: Connection, text: str) -> bytes:
    """Find a shared address or a member, present or not, by name or address."""
    [label] = names.parse_addresses([text], or_names=True)[:1] or [""]
    sql = f"SELECT principal FROM members WHERE {'address' if '@' in label else 'name'} = ? ORDER BY +seq LIMIT 1"
    if principal := db.execute(sql, (label,)).get:
        return bytes(principal)
    raise not_found(f"No shared address or member is {label[:80]}. See `tidings desk list`.")


def shared_address(db: Connection, name: str) -> bytes | None:
    found = members.with_name(db, name)
    is_one = found and members.is_present(db, found.principal) and desks.is_shared(db, found.principal)
    return found.principal if found and is_one else None


def require_staff(db: Connection, who: list[str]) -> None:
    """Check that those could be the first to act for a desk."""
    found = [_actor(db, name) for name in who]
    for member, agent in found:
        if agent and (member, None) not in found:
            raise _alone(db, member, agent)


def appoint(db: Connection, caller: Caller, origin: Origin, desk: bytes, who: list[str], until: int | None) -> None:
    """Appoint members and agents, the members first."""
    name, is_present = members.by_principal(db, desk).name, members.is_present(db, desk)
    for member, agent in sorted((_actor(db, each) for each in who), key=lambda pair: pair[1] is not None):
        if agent:
            _require(db, caller, member, "Only its member or an administrator appoints an agent.")
            if member == desk:
                raise invalid(f"{agent} has {name}'s mail already, as far as its grant allows.")
            if (theirs := desks.of_member(db, member, origin.time).get(desk)) is None:
                raise _alone(db, member, agent)
            role = theirs.role
        elif not is_present or desks.has_successor(db, desk):
            if until is None or _succeeds(db, origin, member, desk):
                raise invalid(f"{name} has been removed. `tidings succeed {name} MEMBER` says who acts for them.")
            if not _succeeds(db, origin, caller.person.principal, desk):
                _require(db, caller, None, f"Only their successor or an administrator names a delegate for {name}.")
            role = "delegate"
        elif desks.is_shared(db, desk):
            _require(db, caller, None, "Who acts for a shared address is for an administrator to say.")
            role = "staff"
        else:
            _require_may_delegate(db, caller, desk, member, until)
            role = "delegate"
        desks.appoint(db, origin, desk, member, role, agent=agent, until=until)


def relieve(db: Connection, caller: Caller, origin: Origin, desk: bytes, who: list[str]) -> None:
    """End appointments, the agents' first."""
    name = members.by_principal(db, desk).name
    for member, agent in sorted({_actor(db, each) for each in who}, key=lambda pair: pair[1] is None):
        if caller.person.principal != desk and not _succeeds(db, origin, caller.person.principal, desk):
            _require(
                db,
                caller,
                member,
                "Only an administrator relieves another member, or their agent.",
            )
        if not agent and _succeeds(db, origin, member, desk):
            raise invalid(f"Someone must act for {name}. `tidings succeed {name} MEMBER` names another.")
        if not desks.end(db, origin, desk, member, agent):
            whom = agent or members.by_principal(db, member).name
            advice = " If its grant names that address, revoke the grant." if agent else ""
            raise not_found(f"{whom} is not appointed to act for {name}.{advice}")


def end_self_named(db: Connection, origin: Origin, member: bytes) -> None:
    """End each delegation that a former administrator gave themselves, in their own name or with a lent token."""
    sql = "SELECT desk, seq FROM appointments WHERE member = ? AND agent = '' AND role = 'delegate'"
    for desk, seq in db.rows(sql, (member,)):
        by = events.read(db, seq, Appointed).cause
        if member in token_holders.behind(db, by.person, by.grant):
            desks.end(db, origin, desk, member)


def _require_may_delegate(db: Connection, caller: Caller, desk: bytes, member: bytes, until: int | None) -> None:
    name = members.by_principal(db, desk).name
    _require(db, caller, desk, f"Only {name} or an administrator names a delegate for {name}.")
    if caller.grant and caller.person.principal != desk and administrators.includes(db, desk):
        raise denied("Another administrator's delegate is for them to name, or for the owner on the node's machine.")
    if member == desk:
        raise invalid("Nobody can be their own delegate.")
    if until is None:
        raise invalid("A delegate acts until a time. Give --until, such as 14d.")


def _succeeds(db: Connection, origin: Origin, member: bytes, desk: bytes) -> bool:
    return desk in desks.succeeded_by(db, member, origin.time)


def _actor(db: Connection, name: str) -> tuple[bytes, str | None]:
    """Return the member who has that name, or whose agent has; and the agent's name, if it is one."""
    member, is_agent = members.find_named(db, name)
    if not members.is_present(db, member) or desks.is_shared(db, member) or desks.has_successor(db, member):
        raise invalid(f"{name} cannot act for anyone: only present members and their agents can.")
    return member, name if is_agent else None


def _require(db: Connection, caller: Caller, member: bytes | None, refusal: str) -> None:
    """Raise unless the caller is that member or an administrator."""
    if caller.person.principal != member and not caller.is_administrator:
        raise denied(refusal)


def _alone(db: Connection, member: bytes, agent: str) -> Exception:
    name = members.by_principal(db, member).name
    return invalid(f"{agent} is {name}'s agent, and sees no more than {name} does. Appoint {name} too.")
