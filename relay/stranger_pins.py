"""What a relay pins on disk. Anyone can make it look a stranger up, so strangers must not be able to fill that disk."""

from dataclasses import dataclass

from federation.core.attestation import Attestation
from federation.core.checkpoints import Checkpoint
from federation.core.descriptor import TrustedDescriptor
from federation.core.history import TrustedHistory
from federation.service.sql_pins import SqlPins

_DOMAINS = 20_000


@dataclass(frozen=True)
class RelayPins(SqlPins):
    served: frozenset[str]

    async def pin_history(self, history: TrustedHistory, attestation: bytes, over: bytes | None) -> bool:
        """Only of those whose mailboxes it has guarded. A sender's is pinned by the recipient, who has the say."""
        attested_here = attestation and Attestation.peek(attestation).domain in self.served
        if attested_here or await self.head(history.principal):
            return await super().pin_history(history, attestation, over)
        return True

    async def pin_descriptor(self, descriptor: TrustedDescriptor) -> None:
        # They are counted only when one is new.
        sql = (
            "SELECT CASE WHEN EXISTS (SELECT 1 FROM pinned_descriptors WHERE domain = ?) THEN 0 "
            "ELSE (SELECT count(*) FROM pinned_descriptors) END"
        )
        others = await self.access.read(lambda db: db.execute(sql, (descriptor.domain,)).get)
        if others < _DOMAINS or descriptor.domain in self.served:
            await super().pin_descriptor(descriptor)

    async def pin_checkpoint(self, checkpoint: Checkpoint) -> None:
        if await self.descriptor(checkpoint.domain):
            await super().pin_checkpoint(checkpoint)
