"""Keeps the pieces of submissions that come over slow links, until each is whole.

Nothing has been checked of them, so they are only in memory, and those that have rested longest make room for others.
"""

from federation.client.memo import Recent
from federation.core import limits
from federation.core.errors import Code, TidingsError
from federation.core.ids import digest
from federation.core.requests import Upload

_ROOM = 32 * limits.MIB


class Uploads:
    def __init__(self) -> None:
        self._begun: Recent[tuple[bytes, int], bytearray] = Recent(_ROOM, lambda kept: len(kept) + limits.KIB)

    def add(self, piece: Upload) -> bytes | int:
        """Keep a piece that is the next of its body. Return the body if it is whole, or else how much of it is here."""
        kept = self._begun.get(key := (piece.body, piece.size)) or bytearray()
        if piece.offset != len(kept) or not piece.data:
            return len(kept)
        self._begun.pop(key)
        kept += piece.data
        if len(kept) < piece.size:
            self._begun.put(key, kept)
            return len(kept)
        if digest(body := bytes(kept)) != piece.body:
            raise TidingsError(Code.OBJECT_INVALID, "The pieces do not make up the body that they name.")
        return body
