"""Collects a mailbox. An envelope is leased, stored durably, and only then acknowledged, so a crash loses none."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

from federation import clock
from federation.client.domains import Domains
from federation.client.http import Http
from federation.client.relays import Relays
from federation.core import limits
from federation.core.envelope import parse_envelope
from federation.core.errors import Code, TidingsError
from federation.core.requests import Collect, Leased, Settlement
from federation.files import Watched
from federation.service.config import NetworkFile
from federation.service.errors import Damaged
from federation.service.running import backoff, stop
from federation.service.sql_pins import Direct, SqlPins
from node.errors import NodeCode
from node.home import Home, Lock
from node.installation.key_files import STALE_VIEW, InstallationFile, Mailbox, files, mailboxes, path_of
from node.installation.spool import Spool

log = logging.getLogger(__name__)

_WAIT = 25  # under the idle limit of common proxies
_WAIT_WHEN_FULL = 2
_LONGEST_BACKOFF = 15
_LONGEST_BACKOFF_AT_AN_OLD_RELAY = 600
_REREAD_SECONDS = 2
_ACKNOWLEDGEMENT_GAP = 0.5  # the first leaves at once, and the few that follow closely wait for one another
_FEW = 32
_SHORT_LEASE = 10
_PARTING_SECONDS = 1


class Collector:
    def __init__(self, mailbox: Mailbox, spool: Spool, relays: Relays, arrived: Callable[[], None]) -> None:
        self._mailbox = mailbox
        self._spool = spool
        self._relays = relays
        self._arrived = arrived
        path = path_of(spool.folder, mailbox.prover.principal)
        self._is_ours = Watched(path, lambda: path.exists() and mailbox in mailboxes([InstallationFile.load(path)]))
        self._unacknowledged: list[Settlement] = []
        self._acknowledged = float("-inf")

    async def run(self) -> None:
        try:
            await self._keep_collecting()
        finally:
            with suppress(TidingsError, TimeoutError):
                await asyncio.wait_for(self._acknowledge(), _PARTING_SECONDS)

    async def _keep_collecting(self) -> None:
        failures, last = 0, ""
        longest = _LONGEST_BACKOFF_AT_AN_OLD_RELAY if self._mailbox.left else _LONGEST_BACKOFF
        reclaim = True  # leases that this key holds from before a restart, or a lost answer, are ours to take back
        while True:
            try:
                if await self.collect(wait=1 if self._unacknowledged else _WAIT, reclaim=reclaim) is None:
                    await asyncio.sleep(_WAIT_WHEN_FULL)
                    continue
                if failures:
                    log.info("Collecting from %s again.", self._mailbox.relay)
                failures, last, reclaim = 0, "", False
            except Damaged:
                raise
            except TidingsError as error:
                if error.code != last:
                    log.warning("Cannot collect from %s, and will keep trying: %r", self._mailbox.relay, error.message)
                failures, last, reclaim = failures + 1, error.code, True
                await asyncio.sleep(backoff(failures, longest=longest))

    async def collect(self, *, wait: int, reclaim: bool) -> int | None:
        """Collect once. Return how many envelopes the relay handed over, or None if we cannot take any."""
        relay, prover, full = self._mailbox.relay, self._mailbox.prover, self._spool.full_domains()
        if full is None:
            await self._acknowledge()
            return None
        wait, asked = min(wait, _WAIT_WHEN_FULL) if full else wait, clock.now()
        request = Collect(limit=limits.REQUEST_ENVELOPES, wait=wait, reclaim=reclaim, skip=full)
        answer = await self._relays.collect(relay, prover, request)
        if answer.envelopes:
            # A crash here leaves the envelopes leased, and they are handed over again.
            if not (settlements := await self._spool.db.write(lambda _: self._store_all(answer.envelopes))):
                return None
            self._arrived()
            self._unacknowledged += settlements
        elif answer.empty:
            await self._spool.note_empty(prover.principal, relay, asked)
        # A crash here does the same. The second copies are duplicates, to the spool or to the node.
        is_trickle = wait and answer.envelopes and len(self._unacknowledged) < _FEW and answer.lease >= _SHORT_LEASE
        if not is_trickle or clock.elapsed() - self._acknowledged > _ACKNOWLEDGEMENT_GAP:
            await self._acknowledge()
        return len(answer.envelopes)

    async def _acknowledge(self) -> None:
        owed, self._unacknowledged = self._unacknowledged, []
        for first in range(0, len(owed), limits.REQUEST_ENVELOPES):
            self._acknowledged, some = clock.elapsed(), owed[first : first + limits.REQUEST_ENVELOPES]
            await self._relays.acknowledge(self._mailbox.relay, self._mailbox.prover, some)

    def _store_all(self, envelopes: list[Leased]) -> list[Settlement]:
        """Store them, unless an eject has stopped the mailbox: all that is acknowledged must be in its package."""
        return list(map(self._store, envelopes)) if self._is_ours() else []

    def _store(self, leased: Leased) -> Settlement:
        principal = self._mailbox.prover.principal
        try:
            envelope = parse_envelope(leased.data)
            if (envelope.name, envelope.header.recipient) != (leased.envelope, principal):
                raise TidingsError(Code.ENVELOPE_MISADDRESSED, "The relay handed over an envelope of another mailbox.")
        except TidingsError as error:
            self._spool.note_drop(leased.envelope, principal, leased.home, error, clock.now())
            return Settlement(envelope=leased.envelope, reject=str(error.code))
        self._spool.add(envelope, leased.home)
        return Settlement(envelope=leased.envelope)


def undrained(spool: Spool) -> list[Mailbox]:
    """List the mailboxes that can have mail. An old relay's can until it is seen empty, or all in it has expired."""

    def may_have_mail(mailbox: Mailbox) -> bool:
        if mailbox.left is None:
            return True
        closed = mailbox.left + STALE_VIEW
        emptied = spool.seen_empty(mailbox.prover.principal, mailbox.relay)
        return emptied < closed and clock.now() < closed + limits.ENVELOPE_LIFETIME

    return list(filter(may_have_mail, mailboxes(files(spool.folder))))


async def collect_all(spool: Spool, relays: Relays, arrived: Callable[[], None]) -> None:
    """Collect every mailbox, following the key files, so that a new key, a move or an eject needs no restart."""
    tasks: dict[Mailbox, asyncio.Task[None]] = {}
    try:
        while True:
            wanted = undrained(spool)
            for mailbox in [mailbox for mailbox in tasks if mailbox not in wanted]:
                await stop(tasks.pop(mailbox))
            for mailbox in wanted:
                if mailbox not in tasks:
                    tasks[mailbox] = asyncio.create_task(Collector(mailbox, spool, relays, arrived).run())
                elif tasks[mailbox].done():
                    tasks[mailbox].result()
            await asyncio.sleep(_REREAD_SECONDS)
    finally:
        await stop(*tasks.values())


async def claim(stack: ExitStack, lock: Lock, role: str) -> None:
    """Take a daemon's lock. Others take it for an instant to see whether it is free, so one refusal proves nothing."""
    for _ in range(20):
        with ExitStack() as attempt:
            if attempt.enter_context(lock.attempt()):
                stack.push(attempt.pop_all())
                return
        await asyncio.sleep(0.05)
    raise TidingsError(NodeCode.ALREADY_RUNNING, f"Another {role} is already running for this home.")


async def serve(home: Home) -> None:
    """Run an installation as a process of its own. It reads only `installation/` and `network.toml`."""
    if not any(file.relay for file in files(home.installation)):
        raise TidingsError(NodeCode.NOT_JOINED, f"{home.path} has no mailbox to collect. Run `tidings join INVITE`.")
    if not mailboxes(files(home.installation)):
        raise TidingsError(NodeCode.FENCED, f"The installation of {home.path} was stopped by an eject or a revocation.")
    network = NetworkFile(home.path)
    network()
    with ExitStack() as stack:
        await claim(stack, home.installation_lock, "installation")
        spool = stack.enter_context(closing(Spool(home.installation)))
        domains = Domains(Http(network), SqlPins(Direct(spool.db)))
        home.bell.ring()  # a node that has been collecting for itself now stops
        log.info("The installation of %s is running.", home.path)
        try:
            await collect_all(spool, Relays(domains), home.bell.ring)
        finally:
            await domains.close()
