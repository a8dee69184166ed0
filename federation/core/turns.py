"""Turns: a counter that a home claims at its own relay, number by number, so that only one copy of it can go on.

A turn is claimed by a *beacon*: an envelope from a principal to itself, whose id is the turn. A relay takes only one
envelope under one id, so a relay that knows nothing of turns keeps them too.
"""

import os
from typing import NamedTuple, Self

from federation.core import cose, limits
from federation.core.envelope import Envelope, Header, Sealed, parse_envelope
from federation.core.principal import Principal

_SERIES_BYTES = 8
_NUMBER_BYTES = 8
_NONCE_BYTES = 16


class Turn(NamedTuple):
    series: bytes
    """The start of the signing key's id. A new key counts from 1 again."""
    number: int

    @classmethod
    def from_id(cls, id_: bytes) -> Self:
        return cls(id_[:_SERIES_BYTES], int.from_bytes(id_[_SERIES_BYTES:]))

    @property
    def id(self) -> bytes:
        return self.series + self.number.to_bytes(_NUMBER_BYTES)

    def is_after(self, other: "Turn") -> bool:
        """Say whether it is later in the same series. Turns of two series have no order."""
        return self.series == other.series and self.number > other.number


def next_turn(me: Principal, last: Turn | None) -> Turn:
    series = me.key("signing").kid[:_SERIES_BYTES]
    return Turn(series, last.number + 1 if last and last.series == series else 1)


def make_beacon(me: Principal, turn: Turn, now: int) -> Envelope:
    """Sign a claim to the turn. Its random bytes make it differ from any other copy's claim."""
    header = Header(
        version=limits.VERSION,
        id=turn.id,
        sender=me.id,
        sender_home=me.home,
        sender_head=me.history.head,
        recipient=me.id,
        recipient_home=me.home,
        recipient_key=me.history.current.key("encryption").kid,
        created=now,
        expires=now + limits.ENVELOPE_LIFETIME,
    )
    sealed = Sealed(header=header.encode(), ciphertext=os.urandom(_NONCE_BYTES))
    return parse_envelope(cose.sign("envelope", sealed.encode(), me.key("signing")))


def turn_of(envelope: Envelope) -> Turn | None:
    """Return the turn that an envelope claims, or None if it is not a beacon."""
    header = envelope.header
    if header.sender != header.recipient or len(envelope.sealed.ciphertext) != _NONCE_BYTES:
        return None
    turn = Turn.from_id(header.id)
    return turn if turn.series == envelope.signed.kid[:_SERIES_BYTES] else None
