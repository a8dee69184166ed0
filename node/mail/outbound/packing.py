"""Divides the units that wait on a route among the envelopes of one request."""

from collections.abc import Sequence

from federation.core import limits
from federation.core.envelope import CAPACITY, UNIT_OVERHEAD
from node.mail.outbound.outbox import Waiting

_ENVELOPES_PER_REQUEST = 16
UNITS_PER_REQUEST = _ENVELOPES_PER_REQUEST * limits.ENVELOPE_UNITS


def payload_of(wire_bytes: int) -> int:
    """Return what is left for units, after padding and framing."""
    return wire_bytes * CAPACITY // limits.ENVELOPE_BYTES


def size(*units: Waiting) -> int:
    return sum(len(unit.payload) + UNIT_OVERHEAD for unit in units)


def packs(units: Sequence[Waiting], capacity: int, room: int) -> list[list[Waiting]]:
    """Pack one request's worth, in order, in as few envelopes as it fits."""
    packed, left = [[units[0]]], capacity - size(units[0])
    room -= size(units[0])
    for unit in units[1:]:
        if (room := room - (needs := size(unit))) < 0:
            break
        if needs > left or len(packed[-1]) == limits.ENVELOPE_UNITS:
            if len(packed) == _ENVELOPES_PER_REQUEST:
                break
            packed.append([])
            left = capacity
        packed[-1].append(unit)
        left -= needs
    return packed
