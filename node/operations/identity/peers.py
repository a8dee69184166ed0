"""Whom the node can reach, and the pins that only a person may change."""

from contextlib import closing
from typing import TYPE_CHECKING

from pydantic import Field

from federation.core import names
from federation.core.errors import TidingsError
from federation.service.config import NetworkFile
from federation.service.sql_pins import Direct
from federation.service.sql_pins import SqlPins
from federation.service.sqlite import transaction
from node.errors import NodeCode
from node.mail.inbound import ingest
from node.mail import updates
from node.installation.spool import Spool
from node.operations.identity.addresses import Changed
from node.operations.identity.addresses import changed
from node.operations.identity.addresses import with_keeper
from node.fields import Id
from node.fields import Input
from node.fields import Nothing
from node.fields import Output
from node.fields import Text
from node.operations.registry import Context, operation
from node.access import members

if TYPE_CHECKING:
    from node.identity.key_changes import Keeper


class ByDomain(Input):
    domain: Text


class AddPeer(ByDomain):
    url: Text


class Repin(ByDomain):
    authority: Text | None = Field(default=None, description="The fingerprint that the domain's operator gave you.")


class ByAddress(Input):
    address: Text


class Peer(Output):
    domain: str
    url: str


class Peers(Output):
    items: list[Peer]
    next: None = None


class Repinned(Changed):
    domain: str
    authority: str
    previous: str | None


class Contact(Output):
    address: str
    principal: Id
    previous: Id | None


@operation("peer_add", "person-only", owner=True)
def peer_add(context: Context, request: AddPeer) -> Peer:
    """Say where a domain with no public address is found."""
    peer = Peer(domain=names.parse_domain(request.domain), url=names.parse_url(request.url))
    context.home.make()
    with context.home.identity_lock.hold():
        NetworkFile(context.home.path).add_peer(peer.domain, peer.url)
    if context.home.is_served():
        from node.runtime.scheduler import hurry

        hurry(context.home, context.db)
    return peer


@operation("peer_list", "person-only", owner=True, writes=False)
def peer_list(context: Context, request: Nothing) -> Peers:
    """The domains whose URLs are listed."""
    peers = NetworkFile(context.home.path).read().peers
    return Peers(items=[Peer(domain=domain, url=url) for domain, url in sorted(peers.items())])


@operation("peer_remove", "person-only", owner=True)
def peer_remove(context: Context, request: ByDomain) -> Peer:
    """Look for a domain at its public address again."""
    domain, network = names.parse_domain(request.domain), NetworkFile(context.home.path)
    if (url := network.read().peers.get(domain)) is None:
        raise TidingsError(NodeCode.NOT_FOUND, f"{domain} is not listed. See `tidings peer list`.")
    with context.home.identity_lock.hold():
        network.remove_peer(domain)
    return Peer(domain=domain, url=url)


@operation("peer_repin", "person-only", owner=True)
def peer_repin(context: Context, request: Repin) -> Repinned:
    """Accept the authority key that a domain shows now, although its earlier key has not handed over."""
    from node.runtime.scheduler import hurry
    from node.identity import installations

    domain, expected = names.parse_domain(request.domain), names.parse_fingerprint(request.authority)

    async def repin(keeper: "Keeper") -> tuple[str, str | None]:
        before = await keeper.resolver.domains.pins.descriptor(domain)
        descriptor = await keeper.resolver.domains.repin(domain, expected)
        for place in (context.home, *installations.elsewhere(context.db).values()):
            if place.installation.is_dir():
                with closing(Spool(place.installation)) as spool:
                    await SqlPins(Direct(spool.db)).pin_descriptor(descriptor)
        return descriptor.authority.hex(), before.authority.hex() if before else None

    authority, previous = with_keeper(context, repin)
    hurry(context.home, context.db)
    return Repinned(**vars(changed(context)), domain=domain, authority=authority, previous=previous)


@operation("contact_repin", "person-only", owner=True)
def contact_repin(context: Context, request: ByAddress) -> Contact:
    """Let an address mean whoever holds it now. Your rule about it stays with its earlier holder."""
    address = names.parse_address(request.address)
    holder = with_keeper(context, lambda keeper: keeper.resolver.holder(address)).principal
    with transaction(context.db):
        previous = members.pinned(context.db, address)
        members.repin(context.db, context.cause(), address, holder)
        ingest.reconsider(context.db, context.cause(), context.member)
        updates.settle(context.db)
    context.home.bell.ring()
    return Contact(address=address, principal=holder, previous=previous)
