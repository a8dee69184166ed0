"""Chooses what one answer to a collect carries, within the collector's budget."""

from collections.abc import Sequence
from typing import NamedTuple

from federation.core import limits
from federation.core.requests import Collect


class Free(NamedTuple):
    seq: int
    name: bytes
    home: str
    size: int


class Portion(NamedTuple):
    whole: list[Free]
    part: tuple[Free, slice] | None
    """An envelope of which only these bytes go."""


def choose(request: Collect, free: Sequence[Free], resumed: Free | None) -> Portion:
    """`free` is oldest first, and `resumed` is the envelope of which the collector has the start."""
    left = budget = request.budget or limits.REQUEST_BYTES
    whole: dict[Free, None] = {}
    part = None
    if resumed:
        free = [each for each in free if each != resumed]
    # 1. Small mail, in up to half of the budget.
    for each in free if request.small_first else ():
        if each.size <= limits.SMALL_ENVELOPE and len(whole) < request.limit and 2 * (left - each.size) >= budget:
            whole[each], left = None, left - each.size
    # 2. The next piece of what has begun.
    if resumed and request.resume:
        length = min(left, resumed.size - (start := request.resume.offset))
        part, left = (resumed, slice(start, start + length)), left - length
    # 3. The oldest, while they fit. 4. The first piece of the one that does not.
    for each in free:
        if len(whole) == request.limit:
            break
        if each in whole:
            continue
        if each.size > left:
            if request.budget and not part and 2 * left >= budget:
                part = each, slice(0, left)
            break
        whole[each], left = None, left - each.size
    return Portion(list(whole), part)
