"""Collects one mailbox as the link allows: in batches that fit it, and a large envelope in pieces, which are kept."""

from collections.abc import Awaitable, Callable

from federation import clock
from federation.client import gauge
from federation.core import limits
from federation.core.errors import Code, TidingsError
from federation.core.requests import Collect, Collected, EnvelopePiece, Leased, Resume


class Downlink:
    def __init__(self) -> None:
        self._gauge = gauge.Gauge()
        self._begun: EnvelopePiece | None = None
        """All that has come of the envelope that is arriving in pieces."""
        self._asks_at_once = False
        """Mail probably waits, or the link has failed. A collect that does not wait shows how the link is."""
        self._keeps_to_budgets = False
        self._usual_size = 1

    async def collect(self, request: Collect, ask: Callable[[Collect], Awaitable[Collected]]) -> Collected:
        """Fit the request to the link, and give it to `ask`. An envelope is in the answer once it is whole."""
        budget, began = self._gauge.budget, clock.elapsed()
        request = self._fitted(request, budget)
        try:
            answer = await ask(request)
        except TidingsError as error:
            self._gauge.note_failure(error, clock.elapsed() - began)
            self._asks_at_once, self._usual_size = gauge.is_of_the_link(error), limits.ENVELOPE_BYTES
            raise
        if whole := sum(len(each.data) for each in answer.envelopes):
            self._usual_size = whole // len(answer.envelopes) + 1
        size = whole + (len(answer.piece.data) if answer.piece else 0)
        self._gauge.note(size, clock.elapsed() - began, may_have_waited=request.wait > 0)
        self._asks_at_once = size >= budget // 2
        if answer.empty:
            self._begun = None
        if answer.piece and (finished := self._add(answer.piece)):
            return answer.model_copy(update={"envelopes": [finished, *answer.envelopes]})
        return answer

    def _fitted(self, request: Collect, budget: int) -> Collect:
        limit, is_slow = request.limit, self._gauge.is_slow
        if not self._keeps_to_budgets and (is_slow or budget < gauge.FIRST):  # then only a count holds a relay back
            limit = max(1, min(limit, budget // self._usual_size))
        fields = {
            "limit": limit,
            "wait": 0 if self._asks_at_once else request.wait,
            "budget": budget if budget < limits.REQUEST_BYTES else None,
            "small_first": is_slow or None,
            "resume": self._begun and Resume(envelope=self._begun.envelope, offset=len(self._begun.data)),
        }
        return request.model_copy(update=fields)

    def _add(self, piece: EnvelopePiece) -> Leased | None:
        """Keep a piece, and return its envelope if that is now whole."""
        begun, self._begun, self._keeps_to_budgets = self._begun, None, True
        if piece.offset:
            if not begun or (begun.envelope, begun.size, len(begun.data)) != (piece.envelope, piece.size, piece.offset):
                raise TidingsError(Code.RESPONSE_INVALID, "The relay handed over a piece that was not asked for.")
            piece = begun.model_copy(update={"data": begun.data + piece.data})
        if len(piece.data) == piece.size:
            return Leased(envelope=piece.envelope, home=piece.home, data=piece.data)
        self._begun = piece
        return None
