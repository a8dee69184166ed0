"""Checks of a directory's answer against its log."""

from collections.abc import Sequence

from federation.core import limits
from federation.core.attestation import Attestation
from federation.core.checkpoints import Checkpoint, judge_checkpoint
from federation.core.descriptor import TrustedDescriptor
from federation.core.errors import Code, TidingsError, clock_skew
from federation.core.log import Leaf, Prefix
from federation.core.misconduct import accuse
from federation.core.requests import Attested


def read_shown(data: bytes, domain: str, now: int) -> Checkpoint:
    # 1. The checkpoint is well-formed, and this domain's.
    claimed = Checkpoint.parse(data)
    if claimed.domain != domain:
        raise TidingsError(Code.CHECKPOINT_INVALID, "The checkpoint is of another domain's log.")
    # 2. It was made a moment ago, so if it looks old then a clock is wrong.
    if abs(claimed.time - now) > limits.CLOCK_SKEW:
        raise clock_skew("The checkpoint", claimed.time, now)
    return claimed


def judge_shown(claimed: Checkpoint, descriptor: TrustedDescriptor) -> Checkpoint:
    # 3. It is signed, and of the present generation.
    shown = judge_checkpoint(claimed, descriptor)
    if shown.generation != descriptor.fields.generation:
        raise TidingsError(Code.LOG_GENERATION, "The log is not of the generation that the descriptor gives.")
    return shown


def check_growth(descriptor: TrustedDescriptor, seen: Checkpoint, shown: Checkpoint, proofs: Sequence[Prefix]) -> None:
    """Check that `shown`, which was asked for after `seen` was made, is the same log or a longer one."""
    pair = [seen.encode(), shown.encode()]
    # 4. It is no shorter.
    if shown.size < seen.size:
        error = TidingsError(Code.LOG_ROLLBACK, f"The log had {seen.size} entries, and now has {shown.size}.")
        raise accuse(error, descriptor, kind="rollback", checkpoints=pair)
    if seen.size == 0:
        return
    # 5. It proves which root its first leaves have.
    whole = Prefix(size=shown.size, root=shown.root, path=[])
    prefix = next((each for each in (whole, *proofs) if each.size == seen.size), None)
    if prefix is None:
        raise TidingsError(Code.LOG_PROOF_INVALID, f"There is no proof that the log grew from {seen.size} entries.")
    prefix.check(shown.size, shown.root)
    # 6. That is the root that was seen.
    if prefix.root != seen.root:
        error = TidingsError(
            Code.LOG_SPLIT, f"The directory has signed two logs, which differ within {seen.size} entries."
        )
        raise accuse(error, descriptor, kind="split", checkpoints=pair, prefix=prefix)


def check_logged(attestation: Attestation, answer: Attested, checkpoint: Checkpoint) -> None:
    """The head and the name are in the log, where their owner will see them."""
    # 7. The attestation was made with this checkpoint.
    if attestation.generation != checkpoint.generation or attestation.time != checkpoint.time:
        raise TidingsError(Code.ATTESTATION_MISMATCH, "The attestation was not made with this checkpoint.")
    # 8. The head is in the log.
    head = Leaf(kind="entry", principal=attestation.principal, subject=attestation.head)
    answer.head.check(head.encode(), checkpoint.size, checkpoint.root)
    # 9. So is the name's binding.
    if attestation.name:
        if answer.name is None or answer.name.index != attestation.binding:
            raise TidingsError(Code.LOG_PROOF_INVALID, "There is no proof that the name's binding is in the log.")
        binding = Leaf.of_name("bind", checkpoint.domain, attestation.name, attestation.principal)
        answer.name.check(binding.encode(), checkpoint.size, checkpoint.root)
