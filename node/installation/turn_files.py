"""The latest turn of its home, as an installation knows it. With no signing key, it can take none itself.

The file is only a hint, so nobody waits for it to reach the disk: one that is lost or stale can at worst keep an
installation waiting until the home's next turn.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from pydantic import Field

from federation.core.errors import TidingsError
from federation.core.turns import Turn
from federation.files import DRAFT, Numbered, Watched
from node.errors import NodeCode


class _TurnFile(Numbered):
    KIND = "turn"
    id: bytes = Field(min_length=16, max_length=16)


def read(folder: Path, principal: bytes) -> Turn | None:
    with suppress(OSError, TidingsError):
        path = _path(folder, principal)
        return Turn.from_id(_TurnFile.decode(path.read_bytes(), path).id)
    return None


def advance(folder: Path, principal: bytes, turn: Turn) -> None:
    """Write the turn, unless the file has a later one: two copies of a home may share an installation's folder."""
    if not ((last := read(folder, principal)) and last.is_after(turn)):
        draft = folder / f"{DRAFT}turn-{os.getpid()}"
        with suppress(OSError):
            draft.write_bytes(_TurnFile(id=turn.id).encode())
            draft.replace(_path(folder, principal))


class Follower:
    """Keeps an installation from collecting while the relay has a later turn than its home has told it of."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._seen: dict[bytes, Turn] = {}
        self._files: dict[bytes, Watched[Turn | None]] = {}

    async def before_collecting(self, member: bytes, seen: Sequence[Turn], *, has_mail: bool) -> None:
        if member not in self._files:
            self._files[member] = Watched(_path(self._folder, member), partial(read, self._folder, member))
        turns = [*seen, *filter(None, [self._seen.pop(member, None)])]
        if turns and (ours := self._files[member]()) and (later := [t for t in turns if t.is_after(ours)]):
            self._seen[member] = max(later)
            raise TidingsError(
                NodeCode.HOME_BEHIND,
                "Another copy of this installation's home has spoken since, or its files were put back. "
                "Run `tidings sync` in the home, which says which it is.",
            )


def _path(folder: Path, principal: bytes) -> Path:
    return folder / f"{principal.hex()}.turn"
