"""Turns a name or a principal into an identity with a fresh attestation. It never answers from a stale one."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from federation import clock
from federation.client.directories import Directories, Word
from federation.client.domains import Domains
from federation.client.logs import Alarm, log_alarm
from federation.client.memo import Flights, Recent
from federation.core import limits
from federation.core.attestation import Attestation, TrustedIdentity
from federation.core.envelope import Envelope
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory

T = TypeVar("T")

_REMEMBERED = 10_000
_FORMER_HOMES = 4
_FORMER_HOME_SECONDS = 3
_SILENCE_SECONDS = limits.FRESHNESS


class Resolver:
    def __init__(self, domains: Domains, alarm: Alarm = log_alarm) -> None:
        self.domains = domains
        self.directories = Directories(domains, alarm)
        self.logs = self.directories.logs
        self._names: Recent[str, Attestation] = Recent(_REMEMBERED)
        self._silent: Recent[str, float] = Recent(_REMEMBERED)
        self._identities: Flights[tuple[str, bytes], TrustedIdentity] = Flights()
        self._holders: Flights[str, Attestation] = Flights()
        self._confirmed: Recent[bytes, bytes] = Recent(_REMEMBERED)

    async def by_address(self, address: str) -> TrustedIdentity:
        """Whoever holds the address, wherever they live now."""
        holder = await self.holder(address)
        return await self.by_principal(holder.principal, holder.domain)

    async def holder(self, address: str) -> Attestation:
        """What the address's own domain says of it."""
        known = self._names.get(address)
        if known and known.time - limits.CLOCK_SKEW <= clock.now() <= known.expires:
            return known
        return await self._holders.share(address, lambda: self._look_up_name(address, known))

    async def by_principal(self, principal: bytes, home: str, *evidence: bytes) -> TrustedIdentity:
        """`home` is where the principal is said to be. Each `evidence` is a head or a key id that it is said to have:
        one that we have not seen makes us ask again."""
        known = self.directories.latest(principal)
        if known and known.is_fresh(clock.now()) and all(map(known.history.knows, evidence)):
            return await self._confirm(known)
        pinned = await self.directories.pinned(principal)
        if pinned and pinned.home and all(map(pinned.knows, evidence)):
            home = pinned.home
        return await self._identities.share((home, principal), lambda: self._look_up(home, principal))

    async def sender_of(self, envelope: Envelope) -> TrustedIdentity:
        header = envelope.header
        return await self.by_principal(header.sender, header.sender_home, header.sender_head, envelope.signed.kid)

    async def at_former_home(self, domain: str, ask: Callable[[], Awaitable[T]]) -> T | None:
        """A former home may be gone for good, so nothing waits long for one, and silence is remembered."""
        if clock.elapsed() < (self._silent.get(domain) or 0):
            return None
        try:
            async with asyncio.timeout(_FORMER_HOME_SECONDS):
                with suppress(TidingsError):
                    return await ask()
        except TimeoutError:
            self._silent.put(domain, clock.elapsed() + _SILENCE_SECONDS)
        return None

    def is_latest(self, identity: TrustedIdentity) -> bool:
        """False if a later history has been seen since the identity was returned."""
        return self.directories.head(identity.principal) in (None, identity.history.head)

    def forget(self, principal: bytes) -> None:
        """Ask again next time. What is pinned stays pinned."""
        if (known := self.directories.latest(principal)) and known.address:
            self._names.pop(known.address)
        self.directories.forget(principal)

    async def close(self) -> None:
        await self._identities.close()
        await self._holders.close()
        await self.domains.close()

    async def _look_up_name(self, address: str, earlier: Attestation | None) -> Attestation:
        name, _, domain = address.partition("@")
        word = await self.directories.lookup_name(domain, name, earlier.principal if earlier else None)
        self._names.put(address, word.attestation)
        return word.attestation

    async def _look_up(self, home: str, principal: bytes) -> TrustedIdentity:
        for _ in range(limits.FORWARDS):
            try:
                word: Word = await self.directories.lookup(home, principal)
            except TidingsError:
                # A thief's home need not answer at all for a recovery to be heard of.
                pinned = await self.directories.pinned(principal)
                if pinned is None or pinned.home != home or (await self._ask_former_homes(pinned)).head == pinned.head:
                    raise
            else:
                if isinstance(word, TrustedIdentity) and await self._stands(word):
                    return word
            pinned = await self.directories.pinned(principal)
            home = (pinned.home if pinned else None) or home
        raise TidingsError(Code.MOVED, f"The principal was forwarded more than {limits.FORWARDS} times.")

    async def _confirm(self, known: TrustedIdentity) -> TrustedIdentity:
        if await self._stands(known):
            return known
        return await self.by_principal(known.principal, known.home)

    async def _stands(self, identity: TrustedIdentity) -> bool:
        """Whether the identity still stands once its former homes have been asked, which is once an attestation."""
        if not _former_homes(identity.history) or self._confirmed.get(identity.principal) == identity.attestation_data:
            return True
        if (await self._ask_former_homes(identity.history)).head != identity.history.head:
            return False
        self._confirmed.put(identity.principal, identity.attestation_data)
        return True

    async def _ask_former_homes(self, history: TrustedHistory) -> TrustedHistory:
        """A thief with the root can move a principal to a home that will never show the recovery. The old one will."""

        async def ask(domain: str) -> None:
            await self.at_former_home(domain, lambda: self.directories.lookup(domain, history.principal))

        await asyncio.gather(*map(ask, _former_homes(history)))
        return await self.directories.pinned(history.principal) or history


def _former_homes(history: TrustedHistory) -> list[str]:
    """Those that it has left on its root's word alone. The first are asked, since a thief can add any number."""
    return [domain for domain in history.homes(history.recovered) if domain != history.home][:_FORMER_HOMES]
