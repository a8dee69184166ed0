"""Finds out whether a principal that has recovered has thereby left a workspace, and whom that has appointed."""

import asyncio
from dataclasses import dataclass, field
from functools import partial

from federation import clock
from federation.client.domains import Domains, answer_of
from federation.client.memo import off_the_loop
from federation.client.resolver import Resolver
from federation.core import cose, limits, workspaces
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory
from federation.core.requests import ReadTenure, TenureShown
from federation.core.workspaces import TrustedSuccession, TrustedTenure

_KNOWS_OF_NONE = (Code.REQUEST_UNKNOWN, Code.PRINCIPAL_UNKNOWN)


@dataclass
class TenureFinding:
    branch: TrustedHistory | None = None
    """The workspace's branch, if the principal has departed from it."""
    is_void: bool = False
    is_complete: bool = True
    """Every directory that might know of a claim has answered."""
    successions: dict[str, bytes] = field(default_factory=dict)
    """What each directory has shown, unjudged."""


async def read_tenure(domains: Domains, domain: str, principal: bytes) -> TenureShown:
    body, cap = ReadTenure(principal=principal).encode(), 2 * limits.HISTORY_BYTES
    return await domains.call(domain, "directory", "tenure", body, TenureShown, cap=cap)


async def inquire(
    resolver: Resolver, history: TrustedHistory, known: TrustedHistory | None = None, heirs_home: str | None = None
) -> TenureFinding:
    """Weigh what the reader has seen itself and what the former homes say. It raises nothing for their faults.

    `known` is the workspace's branch, if the reader has found one before. An heir's home is asked only for its proof.
    """
    keepers = workspaces.keepers(history, known)
    asked = list(dict.fromkeys([*keepers, *filter(None, [heirs_home])]))
    answers = await asyncio.gather(
        *(resolver.at_former_home(domain, partial(_ask, resolver.domains, domain, history)) for domain in asked)
    )
    heard = {domain: answer for domain, answer in zip(asked, answers, strict=True) if answer}
    tenures = {domain: heard[domain][0] for domain in keepers if domain in heard}
    branch, is_void = workspaces.weigh(history, known, tenures)
    successions = {domain: data for domain, (_, data) in heard.items() if data}
    return TenureFinding(branch, is_void, len(tenures) == len(keepers), successions)


async def confirm(resolver: Resolver, data: bytes, branch: TrustedHistory, domain: str) -> TrustedSuccession:
    """Judge a succession that `domain` has shown, against the workspace's branch and the owner's present history."""
    succession = await off_the_loop(len(data) // limits.KIB, lambda: workspaces.judge_succession(data, clock.now()))
    owner = succession.owner
    pinned = await resolver.directories.pinned(owner.principal)
    if home := owner.home or (pinned and pinned.home):
        owner = (await resolver.by_principal(owner.principal, home, owner.head)).history
    elif domain not in branch.homes():  # nobody could show that this root has been replaced
        raise TidingsError(Code.SUCCESSION_INVALID, f"The owner has no home, and {domain} was never the member's.")
    succession.require_standing(branch, owner)
    return succession


async def _ask(domains: Domains, domain: str, history: TrustedHistory) -> tuple[TrustedTenure, bytes | None]:
    try:
        shown = await read_tenure(domains, domain, history.principal)
    except TidingsError as error:
        if error.code in _KNOWS_OF_NONE:
            return TrustedTenure(None, is_void=False), None
        raise
    with answer_of(domain):
        kid = cose.parse("tenure", shown.tenure).kid
        descriptor = await domains.descriptor(domain, lambda each: each.lists(kid))
        judge = partial(workspaces.judge_tenure, shown, descriptor, history, clock.now())
        return await off_the_loop(len(shown.entries), judge), shown.succession
