"""Proof that an author gave one version two texts. It is made of the author's signatures, so anyone can check it."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from federation.core import cose
from federation.core.errors import Code, TidingsError
from federation.core.history import reread_history
from federation.core.units import Revision, decode_unit
from federation.core.wire import Part, Wire


class Exhibit(Part):
    """A signed unit, with its author's history as it stood when the unit was received."""

    unit: bytes
    history: list[bytes]


class Equivocation(Wire):
    kind: Literal["equivocation"]
    exhibits: Annotated[list[Exhibit], Field(min_length=2, max_length=2)]


@dataclass(frozen=True)
class TrustedEquivocation:
    """Made only by `judge_equivocation`."""

    author: bytes
    record: bytes
    version: bytes


def judge_equivocation(proof: Equivocation) -> TrustedEquivocation:
    one, other = map(_signed_revision, proof.exhibits)
    # 4. They are of one record and one version, and their words differ.
    is_same_version = (one.id, one.standing.version) == (other.id, other.standing.version)
    if not is_same_version or not one.wording.differs_from(other.wording):
        raise TidingsError(Code.MISCONDUCT_UNPROVEN, "The two units do not give one version two texts.")
    return TrustedEquivocation(one.author, one.id, one.standing.version)


def _signed_revision(exhibit: Exhibit) -> Revision:
    # 1. The history is valid.
    history = reread_history(exhibit.history)
    # 2. Its active signing key signed the unit.
    signed = cose.parse("unit", exhibit.unit)
    history.authenticate(signed, "signing")
    # 3. The unit is a record, by that principal.
    unit = decode_unit(signed.payload)
    if not isinstance(unit, Revision) or unit.author != history.principal:
        raise TidingsError(Code.MISCONDUCT_UNPROVEN, "A unit in the proof is not a record by its signer.")
    return unit
