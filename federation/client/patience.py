"""Times a transfer out on silence, and not on its total time, so that a slow link takes as long as it needs."""

import asyncio
import fcntl
import socket
import sys
import termios
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType

_LOOKS = 4  # in each span
_SO_NWRITE = 0x1024  # of macOS, where Python has no name for it


class Patience:
    """Raises `TimeoutError` in its block once what `progress` returns has stayed the same for so many seconds."""

    def __init__(self, seconds: float, progress: Callable[[], object]) -> None:
        self._step, self._progress = seconds / _LOOKS, progress
        self._timeout = asyncio.timeout(None)

    async def __aenter__(self) -> None:
        await self._timeout.__aenter__()
        self._look_later(self._progress(), _LOOKS)

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._timer.cancel()
        await self._timeout.__aexit__(kind, error, trace)

    def _look_later(self, seen: object, left: int) -> None:
        self._timer = asyncio.get_running_loop().call_later(self._step, self._look, seen, left - 1)

    def _look(self, seen: object, left: int) -> None:
        if (now := self._progress()) != seen:
            self._look_later(now, _LOOKS)
        elif left:
            self._look_later(seen, left)
        else:
            self._timeout.reschedule(0)


def unsent(transport: asyncio.Transport | None) -> int:
    """Count the bytes that were written and that the other end has not confirmed, here and in the kernel.

    The kernel takes megabytes at once, so the transport's own buffer says little about a slow link.
    """
    if transport is None or transport.is_closing():
        return 0
    waiting = transport.get_write_buffer_size()
    with suppress(OSError, ValueError):
        if (link := transport.get_extra_info("socket")) is None:
            pass
        elif sys.platform == "darwin":
            waiting += link.getsockopt(socket.SOL_SOCKET, _SO_NWRITE)
        else:
            waiting += int.from_bytes(fcntl.ioctl(link.fileno(), termios.TIOCOUTQ, bytes(4)), sys.byteorder)
    return waiting
