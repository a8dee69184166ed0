"""Proof that a directory contradicted itself. It is made of the directory's own signatures, so anyone can check it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from federation.core import limits
from federation.core.attestation import Attestation, signed_by
from federation.core.checkpoints import Checkpoint, judge_checkpoint
from federation.core.descriptor import TrustedDescriptor, judge_descriptor
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory, judge_history, reread_history
from federation.core.ids import cid
from federation.core.log import Inclusion, Leaf, Prefix, name_hash
from federation.core.recoveries import first_recovery, previous_home
from federation.core.wire import Defaulted, Domain, Wire

_Pair = Field(max_length=2)


class Misconduct(Wire):
    kind: Literal["split", "rollback", "history", "rebinding"]
    domain: Domain
    descriptor: bytes
    checkpoints: Defaulted[Annotated[list[bytes], _Pair]] = []
    prefix: Prefix | None = None
    attestations: Defaulted[Annotated[list[bytes], _Pair]] = []
    histories: Defaulted[Annotated[list[list[bytes]], _Pair]] = []
    leaf: bytes | None = None
    inclusion: Inclusion | None = None


@dataclass(frozen=True)
class Finding:
    """It holds against whoever has the descriptor's authority key. The reader must know that key to be the domain's."""

    descriptor: TrustedDescriptor
    statement: str


def judge_misconduct(proof: Misconduct) -> Finding:
    descriptor = judge_descriptor(proof.descriptor, proof.domain)
    checkpoints = [judge_checkpoint(Checkpoint.parse(data), descriptor) for data in proof.checkpoints]
    attestations = [signed_by(descriptor, data) for data in proof.attestations]
    signed: list[Checkpoint | Attestation] = [*checkpoints, *attestations]
    statement = None
    if len({each.generation for each in signed}) == 1:
        match proof.kind, checkpoints, attestations:
            case "split", [one, other], []:
                statement = _split(one, other, proof.prefix)
            case "rollback", [earlier, later], [] if later.time > earlier.time and later.size < earlier.size:
                statement = f"signed a log of {earlier.size} entries, and later one of only {later.size}"
            case "history", [], [first, second] if len(proof.histories) == 2:
                statement = _history(first, second, proof.histories)
            case "rebinding", [checkpoint], [attestation]:
                statement = _rebinding(checkpoint, attestation, proof)
    if statement is None:
        raise TidingsError(Code.MISCONDUCT_UNPROVEN, "The signatures in the proof do not contradict one another.")
    return Finding(descriptor, f"The directory of {proof.domain} {statement}.")


def accuse(error: TidingsError, descriptor: TrustedDescriptor, **fields: object) -> TidingsError:
    """The error, with the proof if that holds. An old answer played again, say, is no proof against its author."""
    with suppress(TidingsError):
        proof = Misconduct.read({"domain": descriptor.domain, "descriptor": descriptor.data, **fields})
        judge_misconduct(proof)
        error.proof = proof.encode()
    return error


def _split(one: Checkpoint, other: Checkpoint, prefix: Prefix | None) -> str | None:
    if prefix is None or prefix.size != one.size or prefix.root == one.root:
        return None
    prefix.check(other.size, other.root)
    return f"signed two logs, of {one.size} and {other.size} entries, that cannot both be true"


def _history(first: Attestation, second: Attestation, histories: list[list[bytes]]) -> str | None:
    before, after = map(reread_history, histories)
    attested = [(each.principal, each.head, each.position) for each in (first, second)]
    shown = [(before.principal, each.head, each.current.position) for each in (before, after)]
    if second.time <= first.time or attested != shown:
        return None
    if before.is_rival_of(after) and not _stamped_in_order(first.domain, before, after):
        return None
    try:
        judge_history(before, after.entries, limits.INTEGER)
    except TidingsError:
        return f"attested entry {first.position} of {cid(first.principal)}, and later a history without it"
    return None


def _stamped_in_order(domain: str, before: TrustedHistory, after: TrustedHistory) -> bool:
    """Say whether the domain's own stamps show that it gave up the recovery which it had accepted first.

    Any other home may have yielded to an acceptance, and a restored one to its own earlier stamp. An accuser could
    leave either out of a bundle, so a stamp that is missing proves nothing.
    """
    kept, rival = (first_recovery(each.links, before.shared_with(after)) for each in (before, after))
    home = previous_home(before.links, kept.entry.position)
    if not (home and home.domain == domain and kept.is_stamped_by(home) and rival.is_stamped_by(home)):
        return False
    return kept.stamp is not None and rival.stamp is not None and kept.stamp.time <= rival.stamp.time


def _rebinding(checkpoint: Checkpoint, attestation: Attestation, proof: Misconduct) -> str | None:
    if not (proof.leaf and proof.inclusion and proof.prefix and attestation.name and attestation.binding is not None):
        return None
    proof.prefix.check(checkpoint.size, checkpoint.root)
    proof.inclusion.check(proof.leaf, proof.prefix.size, proof.prefix.root)
    leaf = Leaf.decode(proof.leaf)
    if (
        (leaf.kind, leaf.subject) != ("bind", name_hash(proof.domain, attestation.name))
        or leaf.principal == attestation.principal
        or proof.inclusion.index <= attestation.binding
    ):
        return None
    return f"bound the name {attestation.name} to {cid(attestation.principal)}, and later to {cid(leaf.principal)}"
