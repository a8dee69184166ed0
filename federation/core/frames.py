"""What travels on an open connection to a relay. Each frame is one binary WebSocket message.

The relay greets. The client then makes calls, many at once, and each reply names the call that it answers.
"""

from collections.abc import Iterator
from typing import Annotated, Final, Self

from pydantic import Field, model_validator

from federation.core import limits
from federation.core.requests import Problem
from federation.core.wire import Count, Hash, Random, Time, Wire

CANCEL: Final = "cancel"
"""The operation that withdraws the call with the same id. It has no reply."""
ALL_ANSWERED: Final = 4000
"""The status with which a relay closes once it has answered every call that it began. A proxy may send 1001 itself."""

_Piece = Annotated[bytes, Field(max_length=limits.FRAME_BODY_BYTES)]


class Greeting(Wire):
    challenge: Random
    """A proof of `attach` repeats it, and so is good on this connection alone."""


class Call(Wire):
    id: Count
    operation: Annotated[str, Field(pattern="^[a-z_]{1,32}$")]
    body: _Piece
    mailbox: Hash | None = None
    """An attached principal. The body is then the operation's bare arguments, and not a proof."""
    time: Time | None = None
    stream: bool | None = None
    """A collect that has waited may be answered again and again, as mail arrives."""

    @model_validator(mode="after")
    def _is_dated_like_a_proof(self) -> Self:
        if (self.mailbox is None) != (self.time is None):
            raise ValueError("mailbox and time go together")
        return self


class Reply(Wire):
    id: Count
    body: _Piece | None = None
    more: bool | None = None
    """The answer goes on in another reply."""
    again: bool | None = None
    """The call is a stream, and another answer follows this one."""
    problem: Problem | None = None

    @model_validator(mode="after")
    def _answers_or_refuses(self) -> Self:
        if (self.body is None) == (self.problem is None):
            raise ValueError("a reply has a body or a problem")
        if self.more and len(self.body or b"") != limits.FRAME_BODY_BYTES:  # or an answer could be dripped for ever
            raise ValueError("only the last piece of an answer may be short")
        return self


def in_pieces(call: int, answer: bytes, *, again: bool) -> Iterator[Reply]:
    """Cut an answer into replies, so that a long one holds up neither other calls nor a heartbeat."""
    for start in range(0, len(answer), size := limits.FRAME_BODY_BYTES):
        yield Reply(
            id=call, body=answer[start : start + size], more=start + size < len(answer) or None, again=again or None
        )
