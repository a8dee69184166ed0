"""Operations on where other domains are found, and on whom a domain or an address is taken to be."""

from contextlib import closing
from typing import TYPE_CHECKING

from pydantic import Field

from federation.core import names
from federation.service.config import NetworkFile
from node.access import contacts
from node.errors import not_found
from node.fields import Id, Input, Nothing, Output, Page, Text
from node.installation.spool import Spool
from node.mail.inbound import ingest
from node.operations.context import Context
from node.operations.identity import IdentityChanged, changed
from node.operations.registry import operation

if TYPE_CHECKING:
    from node.identity.key_changes import KeyChanger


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


class Repinned(IdentityChanged):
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
    NetworkFile(context.home.path).add_peer(peer.domain, peer.url)
    if context.home.is_served():
        from node.runtime.lifecycle import hurry

        hurry(context.home, context.db)
    return peer


@operation("peer_list", "person-only", owner=True, writes=False)
def peer_list(context: Context, request: Nothing) -> Page[Peer]:
    """The domains whose URLs are listed."""
    peers = NetworkFile(context.home.path).read().peers
    return Page(items=[Peer(domain=domain, url=url) for domain, url in sorted(peers.items())])


@operation("peer_remove", "person-only", owner=True)
def peer_remove(context: Context, request: ByDomain) -> Peer:
    """Look for a domain at its public address again."""
    domain, network = names.parse_domain(request.domain), NetworkFile(context.home.path)
    if (url := network.read().peers.get(domain)) is None:
        raise not_found(f"{domain} is not listed. See `tidings peer list`.")
    network.remove_peer(domain)
    return Peer(domain=domain, url=url)


@operation("peer_repin", "person-only", owner=True)
def peer_repin(context: Context, request: Repin) -> Repinned:
    """Accept the authority key that a domain shows now. First ask its operator, by another way, if it is theirs."""
    from federation.service.sql_pins import Direct, SqlPins
    from node.identity import installations
    from node.runtime.lifecycle import hurry

    domain, expected = names.parse_domain(request.domain), names.parse_fingerprint(request.authority)

    async def repin(changer: "KeyChanger") -> tuple[str, str | None]:
        before = await changer.resolver.domains.pins.descriptor(domain)
        descriptor = await changer.resolver.domains.repin(domain, expected)
        for place in (context.home, *installations.elsewhere(context.db).values()):
            if place.installation.is_dir():
                with closing(Spool(place.installation)) as spool:
                    await SqlPins(Direct(spool.db)).pin_descriptor(descriptor)
        return descriptor.authority.hex(), before.authority.hex() if before else None

    authority, previous = context.change_keys(repin)
    hurry(context.home, context.db)
    return Repinned(**vars(changed(context)), domain=domain, authority=authority, previous=previous)


@operation("contact_repin", "person-only", owner=True)
def contact_repin(context: Context, request: ByAddress) -> Contact:
    """Let an address mean whoever holds it now. Your rule about it stays with its earlier holder."""
    from node.mail.identifying import Identifier

    address = names.parse_address(request.address)
    holder = context.change_keys(lambda changer: Identifier(changer.db, changer.resolver).holder(address))
    with context.db.transaction():
        previous = contacts.pinned(context.db, address)
        contacts.repin(context.db, context.origin(), address, holder)
        ingest.reconsider(context.db, context.origin(), context.member)
    return Contact(address=address, principal=holder, previous=previous)
