"""Prints every vector. `scripts/vectors` writes them to the file."""

import sys

from generator import attestations, domains, encoding, envelopes, histories, logs, misconduct, relays, units

_GROUPS = (
    *(encoding.cbor, encoding.signatures, encoding.curve_edges, encoding.addresses, encoding.invites),
    *(domains.descriptors, domains.handovers),
    *(histories.entries, histories.authority, histories.moves, histories.pins),
    *(attestations.attestations, attestations.pointers),
    *(logs.checkpoints, logs.inclusions, logs.growth, logs.answers),
    *(misconduct.of_logs, misconduct.of_histories, misconduct.of_names),
    *(envelopes.seals, envelopes.headers, envelopes.senders, envelopes.contents),
    *(units.kinds, units.forms, units.parties, units.chunks, units.causes),
    *(relays.receipts, relays.proofs),
)

sys.stdout.writelines(vector.line() for vector in [vector for group in _GROUPS for vector in group()])
