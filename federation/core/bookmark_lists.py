"""Bookmarks: how a home's correspondents can show it that it has been put back, whatever its relay remembers.

A bookmark says how far its giver's workspace had got, in bytes that only the giver can read. A correspondent holds it,
and shows it back, until the giver vouches for it.
"""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from pydantic import Field

from federation.core import limits
from federation.core.ids import digest
from federation.core.wire import Hash, Part

Bookmark = Annotated[bytes, Field(max_length=limits.BOOKMARK_BYTES)]


class Bookmarks(Part):
    """What one envelope has of them."""

    new: Bookmark
    vouched: Annotated[list[Hash], Field(max_length=limits.BOOKMARKS + 1)]
    """The SHA-256 of each earlier one of the sender's that the recipient need no longer hold."""
    shown: Annotated[list[Bookmark], Field(max_length=limits.BOOKMARKS)]
    """Those of the recipient's that the sender holds."""


class Holding(NamedTuple):
    held: list[bytes]
    """The oldest first."""
    is_broken: bool
    """The giver has not vouched for the last one that was held, so it should be shown at once."""


def hold(held: Sequence[bytes], given: Bookmarks) -> Holding:
    """Say what a correspondent holds after an envelope. If that is too many, those that have waited longest stay."""
    if given.new in held:
        return Holding(list(held), is_broken=False)
    kept = [each for each in held if digest(each) not in given.vouched]
    return Holding([*kept[: limits.BOOKMARKS - 1], given.new], is_broken=bool(held) and held[-1] in kept)
