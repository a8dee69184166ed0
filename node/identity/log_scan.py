"""Reads the home's whole log, once, for a member's name and principal. Whatever anyone is shown must be there."""

from functools import partial

from federation import clock
from federation.client.logs import TrustedPage
from federation.core import cbor, limits
from federation.core.attestation import Attestation
from federation.core.entries import Link
from federation.core.errors import Code, TidingsError
from federation.core.ids import cid
from federation.core.log import Leaf, name_hash
from federation.core.merkle import Frontier
from federation.core.misconduct import accuse
from node.attention import alarms
from node.errors import NodeCode
from node.identity.key_changes import KeyChanger
from node.identity.monitor import foreign_entry

PATIENCE = limits.DAY
"""How long a directory may answer lookups and not show its log."""


async def scan(changer: KeyChanger, domain: str) -> None:
    try:
        await _read_on(changer, domain)
    except TidingsError as error:
        if error.code == Code.CLOCK_SKEW or not clock.agrees_with(domain):
            raise  # the day that a directory is given cannot be counted by this clock
        since = changer.standing().unproven or clock.now()
        await changer.note(unproven=since)
        if error.code == Code.LOG_PROOF_INVALID or clock.now() - since > PATIENCE:
            await changer.db.write(partial(alarms.about_directory, domain=domain, error=withheld(domain, error)))
        raise


def withheld(domain: str, cause: TidingsError) -> TidingsError:
    return TidingsError(
        NodeCode.LOG_WITHHELD, f"{domain} does not account for its log, so it may hide an impostor. {cause}"
    )


async def _read_on(changer: KeyChanger, domain: str) -> None:
    [checkpoint], state = await changer.resolver.logs.pinned(domain), changer.standing()
    frontier = Frontier(state.scanned, cbor.decode(state.frontier)) if state.origin == checkpoint.origin else Frontier()
    foreign: bytes | None = None
    while frontier.size < checkpoint.size:
        page = await changer.resolver.logs.page(domain, checkpoint.generation, frontier)
        await _look_for_impostors(changer, page, state.binding)
        foreign = _last_foreign(changer, page, foreign)
        if page.is_last or page.frontier.size >= checkpoint.size:
            if foreign:
                await changer.alarm(foreign_entry(foreign, f"is in the log of {domain}"), foreign.hex())
            foreign = None
        frontier = page.frontier
        if not foreign:
            hashes = cbor.encode(frontier.hashes)
            await changer.note(origin=checkpoint.origin, unproven=None, scanned=frontier.size, frontier=hashes)


def _last_foreign(changer: KeyChanger, page: TrustedPage, foreign: bytes | None) -> bytes | None:
    """Return the last entry that the member did not write, unless a recovery of its own has overridden that."""
    summary = changer.summary()
    pending = map(Link.parse, summary.change.entries) if summary.change else ()
    ours = {link.name: link.entry.action for link in (*summary.history.links, *pending)}
    for _, leaf in page.read():
        if leaf.kind == "entry" and leaf.principal == changer.member:
            if leaf.subject not in ours:
                foreign = leaf.subject
            elif ours[leaf.subject] == "recover":
                foreign = None
    return foreign


async def _look_for_impostors(changer: KeyChanger, page: TrustedPage, binding: bytes | None) -> None:
    ours = Attestation.peek(binding) if binding else None
    head = page.checkpoint
    if not (ours and ours.name and (ours.domain, ours.generation) == (head.domain, head.generation)):
        return
    wanted = Leaf(kind="bind", principal=changer.member, subject=name_hash(ours.domain, ours.name))
    for index, leaf in page.read():
        is_our_name = (leaf.kind, leaf.subject) == (wanted.kind, wanted.subject)
        if is_our_name and leaf != wanted and index > (ours.binding or 0):
            error = TidingsError(
                NodeCode.NAME_REBOUND,
                f"{ours.domain} has given your name {ours.address} to another principal, {cid(leaf.principal)}. "
                "Those who have written to you before are safe. A stranger may have been shown the other as you.",
            )
            accuse(error, page.descriptor, kind="rebinding", attestations=[binding], **page.show(index))
            await changer.alarm(error, f"{head.origin} {index}")
            return
