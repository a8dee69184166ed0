"""Reads the home's whole log, once, for a member's name and principal. Whatever anyone is shown must be there."""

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
from federation.service.sqlite import transaction
from node.errors import NodeCode
from node.attention import alarms
from node.access import member_states
from node.identity.key_changes import Keeper
from node.identity.monitor import foreign_entry

PATIENCE = limits.DAY
"""How long a directory may answer lookups and not show its log."""


async def scan(keeper: Keeper, domain: str) -> None:
    try:
        await _read_on(keeper, domain)
    except TidingsError as error:
        since = member_states.of(keeper.db, keeper.member).unproven or clock.now()
        with transaction(keeper.db):
            member_states.update(keeper.db, keeper.member, unproven=since)
        if error.code == Code.LOG_PROOF_INVALID or clock.now() - since > PATIENCE:
            alarms.about_directory(keeper.db, domain, withheld(domain, error))
        raise


def withheld(domain: str, cause: TidingsError) -> TidingsError:
    return TidingsError(
        NodeCode.LOG_WITHHELD, f"{domain} does not account for its log, so it may hide an impostor. {cause}"
    )


async def _read_on(keeper: Keeper, domain: str) -> None:
    [checkpoint], state = await keeper.resolver.logs.pinned(domain), member_states.of(keeper.db, keeper.member)
    frontier = Frontier(state.scanned, cbor.decode(state.frontier)) if state.origin == checkpoint.origin else Frontier()
    strange: list[bytes] = []
    while frontier.size < checkpoint.size:
        page = await keeper.resolver.logs.page(domain, checkpoint.generation, frontier)
        _look_for_impostors(keeper, page, state.binding)
        strange = _strange_entries(keeper, page, strange)
        if page.is_last or page.frontier.size >= checkpoint.size:
            for name in strange[-1:]:
                keeper.alarm(foreign_entry(name, f"is in the log of {domain}"), name.hex())
            strange = []
        frontier = page.frontier
        if not strange:
            with transaction(keeper.db):
                progress = {"scanned": frontier.size, "frontier": cbor.encode(frontier.hashes)}
                member_states.update(keeper.db, keeper.member, origin=checkpoint.origin, unproven=None, **progress)


def _strange_entries(keeper: Keeper, page: TrustedPage, earlier: list[bytes]) -> list[bytes]:
    """Those of the member's principal that it did not write, and that no recovery of its own has overridden since."""
    label, strange = keeper.vault.label(keeper.member), earlier
    pending = map(Link.parse, label.change.entries) if label.change else ()
    ours = {link.name: link.entry.action for link in (*label.history.links, *pending)}
    for _, leaf in page.read():
        if leaf.kind == "entry" and leaf.principal == keeper.member:
            if leaf.subject not in ours:
                strange = [leaf.subject]
            elif ours[leaf.subject] == "recover":
                strange = []
    return strange


def _look_for_impostors(keeper: Keeper, page: TrustedPage, binding: bytes | None) -> None:
    ours = Attestation.peek(binding) if binding else None
    if not (
        ours and ours.name and (ours.domain, ours.generation) == (page.checkpoint.domain, page.checkpoint.generation)
    ):
        return
    wanted = Leaf(kind="bind", principal=keeper.member, subject=name_hash(ours.domain, ours.name))
    for index, leaf in page.read():
        if (
            (leaf.kind, leaf.subject) == (wanted.kind, wanted.subject)
            and leaf != wanted
            and index > (ours.binding or 0)
        ):
            error = TidingsError(
                NodeCode.NAME_REBOUND,
                f"{ours.domain} has given your name {ours.address} to another principal, {cid(leaf.principal)}. "
                "Those who have written to you before are safe. A stranger may have been shown the other as you.",
            )
            accuse(error, page.descriptor, kind="rebinding", attestations=[binding], **page.show(index))
            keeper.alarm(error, f"{page.checkpoint.origin} {index}")
            return
