"""A reader's dealings with witnesses: it holds answers to its quorum, and asks for the recoveries that they keep."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from federation import clock
from federation.client.domains import Domains
from federation.client.memo import Recent
from federation.core import limits
from federation.core.checkpoints import Checkpoint
from federation.core.cosignatures import witness_key
from federation.core.descriptor import TrustedDescriptor
from federation.core.errors import TidingsError
from federation.core.notes import SignedNote, VerifierKey
from federation.core.quorums import check_quorum, notes_of
from federation.core.requests import Attested, ReadRecoveries, Recoveries


class Witnesses:
    def __init__(self, domains: Domains) -> None:
        self._domains = domains
        self._shortfalls: Recent[tuple[str, bytes], TidingsError] = Recent(1024)

    def cosigned_since(self, domain: str) -> int | None:
        """Give the time from which the reader needs cosignatures of this domain, or None if it needs none."""
        quorum = self._domains.http.network().quorum_for(domain)
        # Half the age, so that a cosignature which the directory finds recent is still so when it is judged.
        return clock.now() - quorum.max_age // 2 if quorum else None

    def trusted(self, domain: str) -> list[str]:
        """List the Tidings domains in the reader's quorum for this domain."""
        quorum = self._domains.http.network().quorum_for(domain)
        return [each for each in quorum.witnesses if isinstance(each, str)] if quorum else []

    async def of(self, domain: str) -> list[str]:
        """List the domains that may keep this one's recoveries: those it named, and those in the reader's quorum."""
        pinned = await self._domains.pins.descriptor(domain)
        named = [*((pinned and pinned.fields.witnesses) or ()), *self.trusted(domain)]
        return [each for each in dict.fromkeys(named) if each != domain]

    def last_shortfall(self, domain: str, principal: bytes) -> TidingsError | None:
        """Say why the domain's latest answer about a principal fell short of the reader's quorum, if it did."""
        return self._shortfalls.get((domain, principal))

    async def shortfall(self, principal: bytes, answer: Attested, checkpoint: Checkpoint) -> TidingsError | None:
        """Say why an answer falls short of the reader's quorum, if it does. Its proofs have been checked."""
        self._shortfalls.pop((checkpoint.domain, principal))
        if not (quorum := self._domains.http.network().quorum_for(checkpoint.domain)):
            return None
        cosigned, domains = answer.cosigned or [], self.trusted(checkpoint.domain)
        keys = await asyncio.gather(
            *(self._key(each, [note for note, _ in notes_of(each, cosigned)]) for each in domains)
        )
        try:
            check_quorum(
                quorum, dict(zip(domains, keys, strict=True)), checkpoint, cosigned, answer.leaves, clock.now()
            )
        except TidingsError as error:
            self._shortfalls.put((checkpoint.domain, principal), error)
            return error
        return None

    async def recoveries(self, witness: str, domain: str, principal: bytes) -> list[bytes]:
        """Ask a witness for a history, through the last recovery that it saw in the domain's log. It is not judged."""
        request, cap = ReadRecoveries(domain=domain, principal=principal), limits.HISTORY_BYTES + limits.MIB
        return (
            await self._domains.call(witness, "witness", "recoveries", request.encode(), Recoveries, cap=cap)
        ).entries

    async def _key(self, witness: str, notes: list[SignedNote]) -> VerifierKey | None:
        if not notes:
            return None
        lines = [line for note in notes for line in note.lines]
        descriptor = await recent_or_pinned(
            self._domains, witness, lambda known: bool((key := witness_key(known)) and any(map(key.is_named_by, lines)))
        )
        return witness_key(descriptor) if descriptor else None


async def recent_or_pinned(
    domains: Domains, domain: str, will_do: Callable[[TrustedDescriptor], bool]
) -> TrustedDescriptor | None:
    """Get a domain's descriptor within `WITNESS_WAIT` seconds, or else the pinned one. A slower fetch goes on."""
    with suppress(TidingsError, TimeoutError):
        async with asyncio.timeout(limits.WITNESS_WAIT):
            return await domains.descriptor(domain, will_do)
    return await domains.pins.descriptor(domain)
