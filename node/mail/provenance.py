"""What shows, offline and for ever, whose key signed a foreign record."""

from functools import cached_property
from typing import TYPE_CHECKING, Self

from federation.core import cbor
from federation.core.ids import digest
from federation.core.thefts import Theft, thefts_in
from federation.core.wire import Wire
from federation.service.transactions import Connection
from node.store import contents

if TYPE_CHECKING:
    from federation.core.attestation import TrustedIdentity


class Provenance(Wire):
    attestation: bytes
    descriptor: bytes
    history: bytes

    @classmethod
    def of(cls, identity: "TrustedIdentity") -> Self:
        history = cbor.encode(identity.history.entries)
        return cls(attestation=identity.attestation_data, descriptor=identity.descriptor.data, history=history)

    @cached_property
    def history_name(self) -> bytes:
        return digest(self.history)

    @cached_property
    def thefts(self) -> list[Theft]:
        from federation.core.history import reread_history

        return thefts_in(reread_history(cbor.decode(self.history)))

    def store(self, db: Connection) -> bytes:
        """Store each part apart, since attestations change often and the other two seldom."""
        return contents.put(
            db, cbor.encode([contents.put(db, part) for part in (self.attestation, self.descriptor, self.history)])
        )

    @classmethod
    def fetch(cls, db: Connection, name: bytes) -> Self:
        attestation, descriptor, history = (contents.get(db, part) for part in cbor.decode(contents.get(db, name)))
        return cls(attestation=attestation, descriptor=descriptor, history=history)

    def identity(self) -> "TrustedIdentity":
        """Judge the sender afresh, as of the attestation's own time."""
        from federation.core.attestation import Attestation, judge_attestation
        from federation.core.descriptor import judge_descriptor
        from federation.core.history import reread_history

        claimed = Attestation.peek(self.attestation)
        descriptor = judge_descriptor(self.descriptor, claimed.domain)
        return judge_attestation(self.attestation, descriptor, reread_history(cbor.decode(self.history)), claimed.time)
