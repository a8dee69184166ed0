"""Finds the members whom this copy of a workspace does not know: those added after a backup, or all of them.

A directory's log lists every principal that has had a name there, and a member's history names the workspace's
owner, with their assent. So nothing need be kept anywhere for this, and it works with a directory of any version.
"""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from federation import clock
from federation.client import tenures
from federation.client.pins import MemoryPins
from federation.client.resolver import Resolver
from federation.core import cose, workspaces
from federation.core.entries import Assent, Link
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory
from federation.core.keys import PublicKey
from federation.core.log import Leaf
from federation.core.merkle import Frontier
from federation.service.transactions import Connection
from node import limits
from node.access import contacts, desks, member_states, members
from node.access.desks import AddressShared
from node.access.members import MemberAdded, MemberAddressed
from node.errors import NodeCode
from node.identity import holding
from node.identity.key_changes import KeyChanger
from node.identity.resolvers import trial_resolver
from node.store.events import Origin

_AT_ONCE = 8


@dataclass(frozen=True)
class Unlisted:
    """A principal that says it is of this workspace, and has no row in it."""

    history: TrustedHistory
    address: str
    is_held: bool = False
    has_departed: bool = False
    """The address is an heir's, and the history is the workspace's branch of the leaver's."""


async def search(owner: KeyChanger, domain: str, found: list[Unlisted], overridden: TrustedHistory | None) -> None:
    """Add those who have a name at the domain to `found`, which is kept if this raises.

    `overridden` is the owner's history as it was shown before a recovery, if there has just been one.
    """
    leaves, keys = await _leaves(owner.resolver, domain, owner.member), holding.recovery_keys(owner.history())
    known = {each.principal for each in members.everyone(owner.db)}
    candidates = _candidates(owner, domain, leaves, known)
    entries = {link.name: link for each in (owner.history(), overridden) if each for link in each.links}
    logged = {leaf.subject for leaf in leaves if leaf.kind == "entry"}
    domains, pins, strangers = owner.resolver.domains, MemoryPins(), 0
    await pins.pin_descriptor(await domains.descriptor(domain))
    async with trial_resolver(domains.http.network(), pins) as resolver:  # strangers are not pinned in the workspace
        while candidates and strangers < limits.SEARCHED_STRANGERS:
            batch = [candidates.pop() for _ in range(min(_AT_ONCE, len(candidates)))]
            for each in await asyncio.gather(*(_look_up(resolver, domain, principal) for principal in batch)):
                claim = each and workspaces.membership_of(each.history)
                if not (
                    each and claim and claim.owner == owner.member and _is_ours(each.history, keys, entries, logged)
                ):
                    strangers += 1
                elif not claim.succeeds:
                    found.append(replace(each, is_held=each.history.current.key("recovery") in keys))
                elif claim.succeeds not in known and (branch := await _branch(resolver, domain, claim.succeeds)):
                    found.append(Unlisted(branch, each.address, has_departed=True))  # the node makes another heir
    if candidates:
        raise TidingsError(
            NodeCode.CHANGE_UNFINISHED, f"Only its last {limits.SEARCHED_STRANGERS:,} names were searched."
        )


def enrol(db: Connection, origin: Origin, found: Unlisted) -> str:
    """Make them a member, with no keys and no token yet. Return their name: their address's, if it is free."""
    principal, name = found.history.principal, found.address.partition("@")[0]
    if members.named(db, name):
        name = f"{name[:50]}-{principal.hex()[:8]}"
    MemberAdded(cause=origin, principal=principal, name=name).write(db)
    MemberAddressed(cause=origin, principal=principal, address=found.address).write(db)
    contacts.repin(db, origin, found.address, principal)
    member_states.update(db, principal, state="fenced" if found.has_departed else "arriving")
    if (claim := workspaces.membership_of(found.history)) and claim.shared:
        AddressShared(cause=origin, desk=principal).write(db)
        desks.appoint(db, origin, principal, members.owner(db).principal, "staff")
    return name


def _is_ours(
    history: TrustedHistory, keys: list[PublicKey], entries: Mapping[bytes, Link], logged: Collection[bytes]
) -> bool:
    """Say whether the owner stands behind a claim, which anyone could write. The rest is what is known of the owner."""
    if history.recovered and history.links[history.recovered - 1].entry.key("recovery") in keys:
        return True  # the owner's file has recovered them before
    claim = workspaces.deciding_entry(history)
    if claim and claim.entry.workspace:
        with suppress(TidingsError):
            signed = cose.parse("assent", claim.entry.workspace.assent or b"")
            assent = Assent.decode(signed.payload)
            if assent.previous in entries:
                signed.verify(entries[assent.previous].entry.key("root"))
            # No directory shows an entry that an earlier recovery has overridden, so there its log has to do.
            return assent.root == claim.entry.key("root").kid and (
                assent.previous in entries or assent.previous in logged
            )
    return False


async def _branch(resolver: Resolver, domain: str, member: bytes) -> TrustedHistory | None:
    """Return the workspace's branch of a leaver's history, from the last succession that the domain has."""
    data = (await tenures.read_tenure(resolver.domains, domain, member)).succession
    branch = workspaces.judge_succession(data, clock.now()).member if data else None
    return branch if branch and branch.principal == member else None


def _candidates(owner: KeyChanger, domain: str, leaves: list[Leaf], known: set[bytes]) -> list[bytes]:
    """List the principals that have been given a name there and may be ours, the earliest first."""
    bound = list(dict.fromkeys(leaf.principal for leaf in leaves if leaf.kind == "bind"))
    if len(known) == 1 and owner.history().homes() == [domain] and owner.member in bound:
        bound = bound[bound.index(owner.member) :]  # so that one person at a large domain asks about few
    return [principal for principal in bound if principal not in known]


async def _leaves(resolver: Resolver, domain: str, owner: bytes) -> list[Leaf]:
    """Read the log's bindings, and what it has of the owner."""
    await resolver.logs.refresh(domain)
    [checkpoint], frontier, leaves = await resolver.logs.pinned(domain), Frontier(), list[Leaf]()
    while frontier.size < checkpoint.size:
        page = await resolver.logs.page(domain, checkpoint.generation, frontier)
        leaves += [leaf for _, leaf in page.read() if leaf.kind == "bind" or leaf.principal == owner]
        frontier = page.frontier
    return leaves


async def _look_up(resolver: Resolver, domain: str, principal: bytes) -> Unlisted | None:
    try:
        word = await resolver.directories.lookup(domain, principal)
    except TidingsError as error:
        if error.retryable and error.code != Code.PRINCIPAL_UNKNOWN:
            raise
        return None
    address = word.attestation.address
    return Unlisted(word.history, address) if address and word.history.home == domain else None
