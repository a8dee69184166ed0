"""Lends this process's open connections to its calls, one call at a time.

To open a workspace and prepare its statements costs more than most calls do, and a connection that made the last
commit still has its pages. So a call takes the one that was given back last.
"""

import os
import threading
from pathlib import Path
from typing import NamedTuple

import apsw

from federation.service.transactions import Connection
from node.home import Home
from node.workspace.opening import open_workspace

_KEPT = 4


class Loan(NamedTuple):
    db: Connection
    file: tuple[int, int] | None
    """Its device and inode. A file that has been replaced needs another connection."""


_lock = threading.RLock()  # the collection of garbage may call `close_idle` at any moment
_idle: dict[tuple[int, Path], list[Loan]] = {}
"""By process too, since SQLite's connections must not be used across a fork."""


def borrow(home: Home) -> Loan:
    file = _identify(home)
    with _lock:
        loans = _idle.get((os.getpid(), home.workspace))
        loan = loans.pop() if loans else None
    if loan and loan.file == file:
        return loan
    if loan:
        loan.db.close()
        close_idle(home)
    return Loan(open_workspace(home), file or _identify(home))


def give_back(home: Home, loan: Loan) -> None:
    """Keep the connection for the next call, unless enough are kept, or a cursor still holds it at some moment."""
    with _lock:
        loans = _idle.setdefault((os.getpid(), home.workspace), [])
        if len(loans) < _KEPT and loan.db.txn_state() == apsw.SQLITE_TXN_NONE:
            loans.append(loan)
            return
    loan.db.close()


def close_idle(home: Home) -> None:
    """Close the workspace's connections that no call is using, so that its file can be copied, moved or upgraded."""
    with _lock:
        loans = _idle.pop((os.getpid(), home.workspace), [])
    while loans:
        loans.pop().db.close()


def _identify(home: Home) -> tuple[int, int] | None:
    try:
        status = home.workspace.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
