"""Copies the recoveries in a witnessed log, so that a replaced recovery file stays void when its domain is gone."""

import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from directory import witnessed_logs
from directory.errands import Errands
from directory.witnessed_logs import Witnessed
from federation import clock
from federation.client.domains import Domains
from federation.client.memo import off_the_loop
from federation.core import limits, merkle
from federation.core.checkpoints import Checkpoint
from federation.core.cosignatures import TreeHead
from federation.core.entries import Link
from federation.core.errors import Code, TidingsError
from federation.core.history import judge_history, reread_history
from federation.core.ids import cid
from federation.core.log import Leaf
from federation.core.merkle import Frontier
from federation.core.recoveries import unasked
from federation.core.requests import Attested, LogPage, Lookup, ReadLog, Recoveries
from federation.service.database import Database

log = logging.getLogger(__name__)


class Mirror:
    def __init__(self, database: Database, domains: Domains) -> None:
        self._database, self._domains = database, domains
        self._errands = Errands("The recoveries of %s are not being mirrored: %r")

    async def run_forever(self) -> None:
        await self._errands.run_forever(self._due)

    def tree_grew(self) -> None:
        self._errands.wake()

    async def _due(self) -> dict[str, Callable[[], Awaitable[object]]]:
        listed = await self._database.read(witnessed_logs.listing)
        behind = (each for each in listed if each.tree and each.mirrored.size < each.tree.size)
        return {each.domain: partial(self._catch_up, each) for each in behind}

    async def _catch_up(self, witnessed: Witnessed) -> None:
        """Read on to the end of the cosigned tree. After a crash or a failure, the page is read again."""
        domain, generation, tree, frontier = witnessed.domain, witnessed.generation, witnessed.tree, witnessed.mirrored
        while tree and generation is not None and frontier.size < tree.size:
            logged: dict[bytes, list[bytes]] = defaultdict(list)
            for data in await read_on(self._domains, domain, tree, frontier):
                with suppress(TidingsError):  # a leaf that we cannot read must not hide those after it
                    if (leaf := Leaf.decode(data)).kind == "entry":
                        logged[leaf.principal].append(leaf.subject)
            for principal, entries in logged.items():
                await self._copy(domain, principal, entries)
            await self._database.write(
                partial(witnessed_logs.note_mirrored, domain=domain, generation=generation, frontier=frontier)
            )

    async def _copy(self, domain: str, principal: bytes, logged: list[bytes]) -> None:
        """Look at the entries that have these names, and keep the history if one of them is a recovery."""
        head, kept = await self._database.read(lambda db: witnessed_logs.mirrored(db, domain, principal))
        recoveries = kept
        try:
            new = await self._entries(domain, principal, head)
            if await off_the_loop(len(new), lambda: _through_last_recovery(new, logged)):
                whole = await self._entries(domain, principal, None) if head else new
                recoveries = await off_the_loop(len(whole), lambda: _extended(domain, principal, kept, whole, logged))
        except TidingsError as error:
            if error.retryable:
                raise
            log.warning("The history of %s at %s is not mirrored: %r", cid(principal), domain, error.message)
        if not await self._database.write(
            lambda db: witnessed_logs.swap_mirrored(db, domain, principal, logged[-1], recoveries, kept)
        ):
            await self._copy(domain, principal, logged)

    async def _entries(self, domain: str, principal: bytes, after: bytes | None) -> list[bytes]:
        body, cap = Lookup(principal=principal, head=after).encode(), limits.HISTORY_BYTES + limits.MIB
        return (await self._domains.call(domain, "directory", "lookup", body, Attested, cap=cap)).entries


async def read_on(domains: Domains, domain: str, tree: TreeHead, frontier: Frontier) -> list[bytes]:
    """Read the next leaves of a cosigned tree, and add them to the frontier. Raise if another log is shown."""
    request = ReadLog(seen=[tree.size], start=frontier.size)
    page = await domains.call(domain, "directory", "log", request.encode(), LogPage)
    shown, leaves = Checkpoint.parse(page.checkpoint), page.leaves[: tree.size - frontier.size]
    if shown.origin != tree.origin:
        raise TidingsError(Code.LOG_GENERATION, f"{domain} has begun a new log, and has not had it cosigned here.")
    is_stalled = frontier.size < tree.size and not leaves
    for leaf in leaves:
        frontier.add(leaf)
    paths = {0: [], **{each.size: each.path for each in page.prefixes}}
    if is_stalled or not all(
        size in paths and merkle.extends(size, root, shown.size, shown.root, paths[size])
        for size, root in ((tree.size, tree.root), (frontier.size, frontier.root()))
    ):
        raise TidingsError(Code.LOG_SPLIT, f"{domain} shows a log that did not grow from the one cosigned here.")
    return leaves


def _through_last_recovery(entries: list[bytes], logged: list[bytes]) -> list[bytes]:
    links = enumerate(map(Link.parse, entries), 1)
    return entries[: max((n for n, link in links if link.entry.action == "recover" and link.name in logged), default=0)]


def _extended(domain: str, principal: bytes, kept: bytes, entries: list[bytes], logged: list[bytes]) -> bytes:
    """Judge a history against the one that is kept, as the directory should have. So no accepted recovery is lost."""
    before = reread_history(Recoveries.decode(kept).entries) if kept else None
    before = before and replace(before, hearings=unasked(before.links, domain))
    offered = _through_last_recovery(entries, logged)
    if not offered or (before and before.has(Link.parse(offered[-1]).name)):
        return kept
    history = judge_history(before, offered, clock.now())
    return Recoveries(entries=history.entries).encode() if history.principal == principal else kept
