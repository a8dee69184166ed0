"""The one place where time is read.

A *date* is what the wall clock says. It is what gets signed and stored, and it can be wrong or jump. A *wait* is
measured with `elapsed`, which never jumps and means nothing outside this process. A node does nothing that cannot be
undone on the date alone: it first asks `agrees_with`.
"""

import math
import time

from federation.core import limits

_HEARD_SECONDS = 3600
_DOMAINS_REMEMBERED = 4096

_moved = 0.0
_heard: dict[str, tuple[float, float]] = {}
"""For each domain, the date that its directory last gave, and the value of `elapsed` then."""


def now() -> int:
    """Return the date, in whole seconds since 1970."""
    return int(exact())


def exact() -> float:
    """Return the date with its fraction, for deadlines that are stored."""
    return time.time() + _moved


def elapsed() -> float:
    """Return a number of seconds that only grows. The difference of two is a wait."""
    return time.monotonic()


def move(seconds: float) -> None:
    """Put this process's date forward or back, as when someone sets the machine's clock. No wait changes."""
    global _moved
    _moved += seconds


def hear(domain: str, date: int | None) -> None:
    """Note the date that a domain's directory has just signed. None means that it was refused as too far from ours."""
    _heard.pop(domain, None)
    _heard[domain] = (math.inf if date is None else date, elapsed())
    if len(_heard) > _DOMAINS_REMEMBERED:
        del _heard[next(iter(_heard))]


def agrees_with(*domains: str) -> bool:
    """Say whether one of the domains has lately confirmed the present date, and none of them has contradicted it."""
    heard = ((date, elapsed() - when) for date, when in filter(None, map(_heard.get, domains)))
    errors = [abs(date + age - exact()) for date, age in heard if age < _HEARD_SECONDS]
    return bool(errors) and max(errors) <= limits.CLOCK_SKEW + 1  # a signed date has lost its fraction
