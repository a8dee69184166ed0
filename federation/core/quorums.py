"""A reader's demand that witnesses have seen what a directory tells it, and the check of an answer against that."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from federation.core import limits, merkle, names
from federation.core.checkpoints import Checkpoint
from federation.core.cosignatures import TreeHead, claimed_time, judge_cosignature, witness_name
from federation.core.errors import Code, TidingsError
from federation.core.log import Cosigned
from federation.core.notes import COSIGNATURE, SignedNote, VerifierKey

Witness = str | VerifierKey
"""A Tidings domain, whose descriptor has its key; or the key of any other witness."""

MAX_AGE = 600


def parse_witness(text: str) -> Witness:
    """Read a domain or a verifier key, as a person typed it."""
    if "+" not in text:
        return names.parse_domain(text)
    key = VerifierKey.parse(text.strip())
    if key.type != COSIGNATURE:
        raise TidingsError(Code.KEY_INVALID, f"The key of {key.name} is one that signs logs. Give its cosigning key.")
    return key


def label(witness: Witness) -> str:
    return witness if isinstance(witness, str) else witness.name


@dataclass(frozen=True, init=False)
class Quorum:
    witnesses: tuple[Witness, ...]
    need: int
    max_age: int

    def __init__(self, witnesses: Sequence[str], need: int | None = None, max_age: int = MAX_AGE) -> None:
        """Require `need` of the witnesses, by default more than half, to have cosigned within `max_age` seconds."""
        listed = tuple(map(parse_witness, [witnesses] if isinstance(witnesses, str) else witnesses))
        need = len(listed) // 2 + 1 if need is None else need
        if len({each if isinstance(each, str) else each.key for each in listed}) < len(listed):
            raise ValueError("a witness is listed twice")
        if len(listed) > limits.WITNESSES:
            raise ValueError(f"a quorum lists at most {limits.WITNESSES} witnesses")
        if not 0 <= need <= len(listed):
            raise ValueError(f"need is {need}, and the number of witnesses that are listed is {len(listed)}")
        if not 1 <= max_age <= limits.DAY:
            raise ValueError(f"max_age is from 1 to {limits.DAY:,} seconds")
        vars(self).update(witnesses=listed, need=need, max_age=max_age)


def notes_of(witness: Witness, cosigned: Sequence[Cosigned]) -> Iterator[tuple[SignedNote, Cosigned]]:
    """Give each well-formed note that has a line in the witness's name."""
    name = witness_name(witness) if isinstance(witness, str) else witness.name
    for each in cosigned:
        with suppress(TidingsError):
            note = SignedNote.parse(each.note)
            if any(line.name == name for line in note.lines):
                yield note, each


def check_quorum(
    quorum: Quorum,
    keys: Mapping[str, VerifierKey | None],
    checkpoint: Checkpoint,
    cosigned: Sequence[Cosigned],
    leaves: int,
    now: int,
) -> None:
    """Check that enough witnesses have lately cosigned at least the first `leaves` leaves of the checkpoint's log.

    `keys` has the key of each witness that is a domain, as far as the reader could learn it.
    """
    counted: set[bytes] = set()
    reasons = []
    for witness in quorum.witnesses:
        key = keys.get(witness) if isinstance(witness, str) else witness
        faults = [
            _fault(key, note, each.path, checkpoint, leaves, now, quorum.max_age)
            for note, each in notes_of(witness, cosigned)
        ]
        if label(witness) in (checkpoint.domain, witness_name(checkpoint.domain)):
            reasons.append(f"{label(witness)} cannot witness itself")
        elif key is None or None not in faults:
            reasons.append(f"{label(witness)} {faults[0] if faults else 'has not cosigned it'}")
        elif key.key in counted:  # a cosignature does not cover its name, so anyone can copy it under another
            reasons.append(f"{label(witness)} has the key of another witness")
        else:
            counted.add(key.key)
    if len(counted) < quorum.need:
        raise TidingsError(
            Code.LOG_UNWITNESSED,
            f"The log of {checkpoint.domain} has {len(counted)} of the {quorum.need} cosignatures that your quorum "
            f"needs: {'; '.join(reasons)}.",
        )


def _fault(
    key: VerifierKey | None,
    note: SignedNote,
    path: Sequence[bytes],
    checkpoint: Checkpoint,
    leaves: int,
    now: int,
    max_age: int,
) -> str | None:
    """Say why one note does not count for one witness, or return None if it does."""
    if key is None:
        return "has a key that cannot be found out from here"
    # 1. The note is a checkpoint, and has the witness's cosignature.
    try:
        tree, time = TreeHead.of(note), claimed_time(judge_cosignature(note, key))
    except TidingsError:
        return "has no cosignature that verifies with its key"
    # 2. The cosignature is recent.
    if time < now - max_age:
        return f"last cosigned it {now - time:,} seconds ago, and max_age is {max_age:,}"
    if time > now + limits.CLOCK_SKEW:
        return f"has a clock that is {time - now:,} seconds ahead"
    # 3. The answer's log grew from the cosigned tree.
    if tree.origin != checkpoint.origin or not merkle.extends(
        tree.size, tree.root, checkpoint.size, checkpoint.root, path
    ):
        return "has cosigned another log than the one shown here"
    # 4. The cosigned tree has the leaves that the answer relies on.
    return None if leaves <= tree.size else "has not yet seen the entries that this answer relies on"
