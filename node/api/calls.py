"""Calls from a server. Each runs in a thread, on its own connection, so that none holds up the event loop.

Writes have their own threads. However many of them wait for the lock, reads are still answered.
"""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any, TypeVar

from federation.core.errors import Code, TidingsError
from node.custody.passphrase import Passphrases
from node.errors import NodeCode
from node.home import Home
from node.operations.context import Context
from node.operations.registry import dispatch, operations

T = TypeVar("T")

_THREADS = {True: ThreadPoolExecutor(8), False: ThreadPoolExecutor(8)}

log = logging.getLogger(__name__)

_STATUS: dict[str, int] = {
    **dict.fromkeys((NodeCode.TOKEN_UNKNOWN, NodeCode.TOKEN_ENDED), 401),
    **dict.fromkeys((NodeCode.DENIED, NodeCode.APPROVAL_REQUIRED, NodeCode.NOT_AUTHOR, NodeCode.READ_ONLY), 403),
    **dict.fromkeys((NodeCode.NOT_FOUND, NodeCode.OPERATION_UNKNOWN), 404),
    **dict.fromkeys((NodeCode.VERSION_CONFLICT, NodeCode.KEY_CONFLICT, NodeCode.SEALED), 409),
    **dict.fromkeys((NodeCode.ALREADY_CLAIMED, NodeCode.ALREADY_ANSWERED), 409),
}


@dataclass(frozen=True)
class Calls:
    home: Home
    passphrases: Passphrases

    def context(self, channel: str, token: str | None) -> "closing[Context]":
        return closing(Context(self.home, channel, self.passphrases, token, is_remote=True))

    async def call(self, channel: str, token: str | None, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        def work() -> dict[str, Any]:
            with self.context(channel, token) as context:
                return dispatch(context, name, arguments)

        try:
            found = operations(name).get(name)
            return await in_thread(work, writes=bool(found and found.writes))
        except TidingsError:
            raise
        except Exception:
            log.exception("An operation failed.")
            raise TidingsError(Code.INTERNAL, "The node failed. Its log says why.") from None


def status_of(error: TidingsError) -> int:
    return _STATUS.get(error.code) or (error.code.status if isinstance(error.code, Code) else 400)


def refusal(error: TidingsError) -> dict[str, Any]:
    return {"error": {"code": error.code, "message": error.message}}


async def in_thread(work: Callable[[], T], *, writes: bool) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS[writes], work)
