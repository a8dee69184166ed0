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
    succession: bytes | None = None
    """If the signer is the author's heir, the proof of that."""

    @classmethod
    def from_parts(cls, attestation: bytes, descriptor: bytes, history: bytes, succession: bytes | None = None) -> Self:
        return cls(attestation=attestation, descriptor=descriptor, history=history, succession=succession)

    @classmethod
    def of(cls, identity: "TrustedIdentity") -> Self:
        history = cbor.encode(identity.history.entries)
        return cls.from_parts(identity.attestation_data, identity.descriptor.data, history, identity.succession)

    @cached_property
    def history_name(self) -> bytes:
        return digest(self.history)

    @cached_property
    def thefts(self) -> list[Theft]:
        from federation.core.history import reread_history

        return thefts_in(reread_history(cbor.decode(self.history)))

    def store(self, db: Connection) -> bytes:
        """Store each part apart, since attestations change often and the others seldom."""
        if not contents.has(db, name := digest(self._list)):
            for part in (*self._parts, self._list):
                contents.put(db, part)
        return name

    @property
    def _parts(self) -> list[bytes]:
        return list(filter(None, [self.attestation, self.descriptor, self.history, self.succession]))

    @cached_property
    def _list(self) -> bytes:
        return cbor.encode(list(map(digest, self._parts)))

    @classmethod
    def fetch(cls, db: Connection, name: bytes) -> Self:
        return cls.from_parts(*(contents.get(db, part) for part in cbor.decode(contents.get(db, name))))

    def identity(self) -> "TrustedIdentity":
        """Judge the sender afresh, as of the attestation's own time."""
        from federation.core.attestation import Attestation, judge_attestation
        from federation.core.descriptor import judge_descriptor
        from federation.core.history import reread_history
        from federation.core.workspaces import reread_succession

        claimed = Attestation.peek(self.attestation)
        descriptor = judge_descriptor(self.descriptor, claimed.domain)
        signer = judge_attestation(
            self.attestation, descriptor, reread_history(cbor.decode(self.history)), claimed.time
        )
        return reread_succession(self.succession).vouch_for(signer) if self.succession else signer
