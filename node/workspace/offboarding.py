"""Takes a member out of the workspace, hands their business to a successor, and tells their correspondents.

The leaver's principal stays, as a desk for which the successor acts, so no message is copied or moved. The person is
shut out in the first transaction. Each later step can be repeated, and does only what is left.
"""

from collections.abc import Iterator
from contextlib import suppress

from pydantic import Field

from federation.core.errors import TidingsError
from federation.service.transactions import Connection
from node.access import contacts, desks, folder_policies, grants, member_states, members
from node.access.contacts import Sender
from node.access.folder_tree import FolderTree
from node.access.grants import Grant, GrantIssued
from node.access.members import Member, MemberRemoved
from node.errors import invalid, not_found
from node.fields import Output
from node.mail import leavers
from node.mail.drafts import Drafter
from node.mail.inbound import hold
from node.mail.leavers import SuccessorNamed
from node.mail.message import Outgoing
from node.mail.posting import Poster
from node.records import work
from node.records.call_context import CallContext
from node.records.reader import reader_for
from node.records.record import Record
from node.records.writer import Writer, change_under_key
from node.store import events
from node.store.events import Origin

_NOTICES_AT_ONCE = 100


class Business(Output):
    """How much of each kind a leaver has."""

    owed: int = Field(description="Open requests to them.")
    awaited: int = Field(description="Open requests of theirs.")
    messages: int
    held: int
    tasks: int = Field(description="Unfinished, of theirs and their agents'.")
    folders: int = Field(description="Those whose policy names them.")
    shares: int = Field(description="Records that they have shared outside.")


def leaver_named(db: Connection, name: str) -> Member:
    """Find a member who may be removed, or has been."""
    found = members.with_name(db, name)
    if found is None:
        raise not_found(f"No member is named {name}. See `tidings member list`.")
    if found.principal == members.owner(db).principal:
        raise invalid("The home's owner cannot be removed.")
    return found


def successor_for(db: Connection, leaver: Member, name: str | None, now: int) -> Member:
    """Find whoever is named; or else whoever acts for the leaver already; or else the owner."""
    if name is None:
        acting = (each for theirs in desks.actors(db, [leaver.name], now).values() for each in theirs)
        found = (each.member for each in acting if (each.desk.principal, each.role) == (leaver.principal, "successor"))
        return members.by_principal(db, next(found, members.owner(db).principal))
    people = (each for each in desks.people(db) if each.principal != leaver.principal)
    if named := next((each for each in people if name.strip().lower() in (each.name, each.address)), None):
        return named
    raise invalid(f"{name[:80]} cannot succeed {leaver.name}: name another person from `tidings member list`.")


def business_of(db: Connection, leaver: Member) -> Business:
    def count(sql: str) -> int:
        return int(db.execute(f"SELECT count(*) FROM {sql}", (leaver.principal,)).get)

    tree, reader = FolderTree(db), reader_for(db, leaver)
    return Business(
        owed=count("obligations WHERE member = ? AND side = 'owed'"),
        awaited=count("obligations WHERE member = ? AND side = 'awaited'"),
        messages=count("inbox WHERE member = ?")
        + count("records WHERE author = ? AND expect NOT NULL AND NOT external"),
        held=hold.count(db, leaver.principal),
        tasks=sum(len(work.unfinished(reader, name)) for name in _names(db, leaver)),
        folders=sum(leaver.name in tree.governed(num).levels for num in tree.with_policy([leaver.name])),
        shares=count(
            "(SELECT DISTINCT num FROM deliveries WHERE author = ? AND kind != 'message' AND kind = 'record')"
        ),
    )


def posts_of(db: Connection, leaver: Member, now: int) -> list[str]:
    """Describe what the leaver does for others, and others for them, that ends with their removal."""
    posts = ["administrator"] * (leaver in members.administrators(db))
    for each in desks.in_force(db, now):
        if each.agent or each.role == "successor":
            continue
        if each.member == leaver.principal:
            posts.append(f"{each.role} for {each.desk.label}")
        elif each.desk.principal == leaver.principal:
            posts.append(f"{members.by_principal(db, each.member).name} as their {each.role}")
    return posts


def tokens_seen_by(db: Connection, leaver: Member) -> list[Grant]:
    """List the live tokens that the leaver has issued to other members, as an administrator."""
    sql = (
        "SELECT id FROM mentions CROSS JOIN grants USING (seq) "
        "WHERE what = ?1 AND parent IS NULL AND revoked IS NULL AND member != ?1 ORDER BY seq"
    )
    found = filter(None, (grants.by_id(db, id_) for (id_,) in db.rows(sql, (leaver.principal,))))
    issued = ((each, events.read(db, each.seq, GrantIssued).cause) for each in found)
    return [each for each, cause in issued if cause.person == leaver.principal]


def shut_out(db: Connection, origin: Origin, leaver: Member, reason: str | None) -> int:
    """End all that the person can do here, and return how many grants that was."""
    revoked = grants.revoke_all(db, origin, reason or "The member was removed.", leaver.principal)
    for each in tokens_seen_by(db, leaver):
        revoked += grants.revoke(db, origin, each.id, f"{leaver.name}, who issued it, was removed.")
    if members.is_present(db, leaver.principal):
        MemberRemoved(cause=origin, principal=leaver.principal).write(db)
    desks.end_for_leaver(db, origin, leaver.principal)
    member_states.update(db, leaver.principal, due=0)  # if this command is interrupted, the node does the rest
    return revoked


def hand_over(writer: Writer, leaver: Member, name: str | None) -> list[Record]:
    """Let the successor act for the leaver, in place of any other, and return the tasks that have become theirs."""
    db, origin = writer.db, writer.origin
    successor = successor_for(db, leaver, name, origin.time)
    for each in desks.at(db, leaver.principal, origin.time):
        if each.member != successor.principal:
            desks.end(db, origin, leaver.principal, each.member, each.agent)
    desks.appoint(db, origin, leaver.principal, successor.principal, "successor")
    if name and leavers.named_successor(db, leaver.principal) != successor.principal:
        SuccessorNamed(cause=origin, leaver=leaver.principal, successor=successor.principal).write(db)
    folder_policies.ensure_managers(db, origin, leaver.name)
    return [task for each in _names(db, leaver) for task in work.pass_on(writer, each, successor.name)]


def correspondents_of(db: Connection, leaver: Member) -> list[str]:
    """List the addresses of those whose mail the leaver took. Whoever was held or blocked is told nothing."""
    sql = "SELECT DISTINCT author FROM inbox CROSS JOIN records USING (num) WHERE member = ?"
    admitted = {author for (author,) in db.rows(sql, (leaver.principal,))}

    def is_told(other: Sender) -> bool:
        rule = contacts.rule_for(db, leaver.principal, other)
        is_welcome = rule.action == "accept" if rule else other.principal in admitted
        return is_welcome and contacts.pinned(db, other.address or "") == other.principal

    sql = "SELECT principal, address, home FROM correspondents WHERE member = ? ORDER BY address"
    others = (Sender(*row) for row in db.rows(sql, (leaver.principal,)))
    return [each.address for each in others if each.address and is_told(each)]


def with_predecessors(db: Connection, leaver: Member, now: int) -> list[Member]:
    """List the leaver, and the earlier leavers whose business passes on with theirs."""
    return [leaver, *(members.by_principal(db, each) for each in desks.succeeded_by(db, leaver.principal, now))]


def tell_correspondents(context: CallContext, leaver: Member, *, has_escaped: bool) -> None:
    """Send each correspondent one message from the leaver's address, which says who acts now.

    If the leaver has escaped with that address, the message is from the successor's, or else from the owner's.
    """
    db, addresses = context.db, correspondents_of(context.db, leaver)
    successor = successor_for(db, leaver, None, context.origin().time)
    sender = (successor if successor.address else members.owner(db)) if has_escaped else leaver
    subject, body = _warning(leaver, sender) if has_escaped else _notice(db, leaver, successor)
    occasion = max(each for (each,) in db.rows("SELECT seq FROM appointments WHERE desk = ?", (leaver.principal,)))
    for done, batch in _batches(addresses):
        with context.changing():
            by = None if (person := context.origin().person) == sender.principal else person
            origin = context.origin().model_copy(update={"actor": sender.principal, "by": by})
            drafter = Drafter(reader_for(db, sender), origin)
            for address in batch:
                key = f"notice {occasion} {subject} to {address}"
                with suppress(TidingsError):  # the company's rules may forbid writing to them
                    if change_under_key(db, origin, key) is None:
                        notice = Outgoing(to=[drafter.label(address)], subject=subject, body=body, key=key)
                        Poster(drafter).commit(notice, None)
        context.progress("Telling correspondents", done, len(addresses))


def _warning(leaver: Member, sender: Member) -> tuple[str, str]:
    body = f"What you send to {leaver.address} no longer reaches us, and what comes from it is not ours."
    return f"{leaver.address} has left", f"{leaver.name} has left. {body} Please write to {sender.address}."


def _notice(db: Connection, leaver: Member, successor: Member) -> tuple[str, str]:
    who = f"{successor.name} ({successor.address})" if successor.address else successor.name
    news = "is no longer staffed" if desks.is_shared(db, leaver.principal) else "has left"
    if leavers.is_closed(db, leaver.principal):
        rest = "Replies and answers to it still arrive. New mail to this address is refused."
        return f"{leaver.address} {news}", f"{leaver.name} {news}, and what is under way is now with {who}. {rest}"
    body = f"{leaver.name} {news}. {who} has taken over what is under way, and reads and answers this address."
    return f"{successor.name} now acts for {leaver.address}", body


def _batches(addresses: list[str]) -> Iterator[tuple[int, list[str]]]:
    for start in range(0, len(addresses), _NOTICES_AT_ONCE):
        yield min(start + _NOTICES_AT_ONCE, len(addresses)), addresses[start : start + _NOTICES_AT_ONCE]


def _names(db: Connection, member: Member) -> list[str]:
    return [member.name, *members.agents(db, member.principal)]
