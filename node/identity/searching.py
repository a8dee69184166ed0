"""Finds the members whom this copy of a workspace does not know: those added after a backup, or all of them.

A directory's log lists every principal that has had a name there, and a member's history names the workspace's
owner. So nothing need be kept anywhere for this, and it works with a directory of any version.
"""

import asyncio
from dataclasses import dataclass, replace

from federation.client.pins import MemoryPins
from federation.client.resolver import Resolver
from federation.core import workspaces
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory
from federation.core.log import Leaf
from federation.core.merkle import Frontier
from federation.service.transactions import Connection
from node import limits
from node.access import contacts, member_states, members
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


async def search(owner: KeyChanger, domain: str, found: list[Unlisted]) -> None:
    """Add those who have a name at the domain to `found`, which is kept if this raises."""
    candidates, keys = await _candidates(owner, domain), holding.recovery_keys(owner.history())
    domains, pins, strangers = owner.resolver.domains, MemoryPins(), 0
    await pins.pin_descriptor(await domains.descriptor(domain))
    async with trial_resolver(domains.http.network(), pins) as resolver:  # strangers are not pinned in the workspace
        while candidates and strangers < limits.SEARCHED_STRANGERS:
            batch = [candidates.pop() for _ in range(min(_AT_ONCE, len(candidates)))]
            for each in await asyncio.gather(*(_look_up(resolver, domain, principal) for principal in batch)):
                claim = each and workspaces.membership_of(each.history)
                if not (each and claim and claim.owner == owner.member):
                    strangers += 1
                elif not claim.succeeds:  # an heir that is lost is replaced by another
                    found.append(replace(each, is_held=each.history.current.key("recovery") in keys))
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
    member_states.update(db, principal, state="arriving")
    return name


async def _candidates(owner: KeyChanger, domain: str) -> list[bytes]:
    """List the principals that have been given a name there and may be ours, the earliest first."""
    known = {each.principal for each in members.everyone(owner.db)}
    bound = list(dict.fromkeys(leaf.principal for leaf in await _bindings(owner.resolver, domain)))
    if len(known) == 1 and owner.history().homes() == [domain] and owner.member in bound:
        bound = bound[bound.index(owner.member) :]  # so that one person at a large domain asks about few
    return [principal for principal in bound if principal not in known]


async def _bindings(resolver: Resolver, domain: str) -> list[Leaf]:
    await resolver.logs.refresh(domain)
    [checkpoint], frontier, leaves = await resolver.logs.pinned(domain), Frontier(), list[Leaf]()
    while frontier.size < checkpoint.size:
        page = await resolver.logs.page(domain, checkpoint.generation, frontier)
        leaves += [leaf for _, leaf in page.read() if leaf.kind == "bind"]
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
