"""A relay's signed word on where an envelope stands. It is never the recipient's word."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Final, Literal

from federation.core import cose
from federation.core.errors import Code, TidingsError
from federation.core.wire import Domain, ErrorCode, Hash, Time, Wire

if TYPE_CHECKING:
    from federation.core.descriptor import TrustedDescriptor

State = Literal["queued", "collected", "acknowledged", "rejected", "expired"]

TRANSITIONS: Final[dict[State, tuple[State, ...]]] = {
    "queued": ("collected", "expired"),
    "collected": ("acknowledged", "rejected", "expired"),
    "acknowledged": (),
    "rejected": (),
    "expired": (),
}


class Receipt(Wire):
    relay: Domain
    envelope: Hash
    sender: Hash
    recipient: Hash
    state: State
    time: Time
    code: ErrorCode | None = None
    """Why the installation rejected the envelope."""


@dataclass(frozen=True)
class TrustedReceipt:
    """Made only by `judge_receipt`."""

    data: bytes
    fields: Receipt

    @property
    def state(self) -> State:
        return self.fields.state


def judge_receipt(data: bytes, relay: "TrustedDescriptor", envelope: bytes) -> TrustedReceipt:
    # 1. One of the relay's receipt keys signed it.
    signed = cose.parse("receipt", data)
    receipt = Receipt.decode(signed.payload)
    relay.verify(signed, receipt.time)
    # 2. It is about this envelope at this relay.
    if (receipt.relay, receipt.envelope) != (relay.domain, envelope):
        raise TidingsError(Code.RECEIPT_MISMATCH, "The receipt is about another envelope or another relay.")
    return TrustedReceipt(data, receipt)
