"""Measures one direction of the link to a relay, so that each transfer can be made to last a few seconds.

A short transfer loses little when the link is cut, and leaves gaps for small mail. On a fast link the budget is the
protocol's own limit after one transfer.
"""

import math

from federation import clock
from federation.core import limits
from federation.core.errors import Code, TidingsError

SECONDS = 4
"""How long a transfer should take. It is halved after each failure, and comes back as transfers succeed."""
FIRST = 576 * limits.KIB
"""The budget of a link that has not been measured. The largest message, or a chunk, fits it."""
_LEAST = 16 * limits.KIB
_GROWTH = 16  # a short burst may have passed faster than the link can go on
_AFTER_FAILURE = 4
_LEAST_SECONDS = 0.5
_RECOVERY = 1.1
_REFUSAL_SECONDS = 0.1  # what fails sooner was refused, and not cut
_KEEP_SECONDS = 120


def is_of_the_link(error: TidingsError) -> bool:
    return error.code in (Code.UNREACHABLE, Code.TIMEOUT)


class Gauge:
    def __init__(self) -> None:
        self._budget, self._is_slow, self._noted = FIRST, False, -math.inf
        self._seconds: float = SECONDS

    @property
    def budget(self) -> int:
        """How many bytes the next transfer should have."""
        return self._budget if self._is_recent() else FIRST

    @property
    def is_slow(self) -> bool:
        """Whether large transfers take long enough for small mail to be worth putting first."""
        return self._is_slow and self._is_recent()

    @property
    def seconds(self) -> float:
        """How long a transfer of the budget should take."""
        return self._seconds if self._is_recent() else SECONDS

    def note(self, size: int, seconds: float, *, may_have_waited: bool = False) -> None:
        """Note a transfer. If some of its time may have gone on waiting for mail, it can only raise the budget."""
        if size < _LEAST // 2:
            return
        aim = min(self.seconds * _RECOVERY, SECONDS)
        fitting = int(size * min(_GROWTH, aim / max(seconds, 0.001)))
        if not may_have_waited and (size >= self.budget // 2 or seconds > aim):
            self._set(fitting, aim, is_slow=seconds > aim / 4)
        elif fitting > self.budget:
            self._set(fitting, aim, is_slow=self.is_slow)

    def note_failure(self, error: TidingsError, seconds: float) -> None:
        if is_of_the_link(error) and seconds > _REFUSAL_SECONDS:
            aim = max(self.seconds / 2, _LEAST_SECONDS)
            self._set(min(self.budget, FIRST) // _AFTER_FAILURE, aim, is_slow=self.is_slow)

    def _set(self, budget: int, seconds: float, *, is_slow: bool) -> None:
        self._budget = max(_LEAST, min(budget, limits.REQUEST_BYTES))
        self._seconds, self._is_slow, self._noted = seconds, is_slow, clock.elapsed()

    def _is_recent(self) -> bool:
        return clock.elapsed() - self._noted < _KEEP_SECONDS
