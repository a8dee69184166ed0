"""Two kinds of trouble that trying again does not cure: a damaged database, and an error that nobody foresaw.

Whoever meets damage leaves a mark in the home, and the node is unhealthy until `verify` finds the files sound. An
unexpected error sets one piece of work aside, with an alarm, so that it holds up no other.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from federation.core.errors import Code, TidingsError
from federation.service.errors import Damaged
from federation.service.sqlite import storage_errors
from federation.service.transactions import Connection
from node.attention import alarms
from node.home import Home

log = logging.getLogger(__name__)

SET_ASIDE_SECONDS = 6 * 3600
"""Then it is tried again, in case Tidings has been upgraded. `tidings sync` tries it at once."""


class Unexpected(TidingsError):
    def __init__(self, cause: Exception) -> None:
        # Only the type is given, since an error's own words may quote mail that nobody has admitted.
        message = f"Tidings has a fault ({type(cause).__name__}). The node's log says where: please report it."
        super().__init__(Code.INTERNAL, message)


@contextmanager
def unexpected_errors() -> Iterator[None]:
    """Raise as `Unexpected` whatever escapes the block, unless it is a failure of the disk."""
    try:
        with storage_errors():
            yield
    except Exception as error:
        if isinstance(error, Unexpected | OSError) or getattr(error, "code", None) == Code.STORAGE_FAILED:
            raise
        log.exception("Some work failed.")
        raise Unexpected(error) from error


def report(db: Connection, error: Unexpected, what: str, subject: bytes, member: bytes | None) -> None:
    """Raise the alarm for work that is set aside. Strangers' mail can cause these, so their number is bounded."""
    told = error.within(f"{what} is set aside, and the rest goes on")
    alarms.sound(db, told, subject.hex(), member=member, own=False)


@contextmanager
def noting_damage(home: Home, advice: str = "Run `tidings verify`, which says how to mend it.") -> Iterator[None]:
    """Raise SQLite's failures as `storage_failed`. If one is damage, mark the home, and say what to do."""
    try:
        with storage_errors():
            yield
    except Damaged as error:
        home.mark_damage(is_damaged=True)
        raise TidingsError(error.code, error.message if error.advice else f"{error} {advice}") from error
