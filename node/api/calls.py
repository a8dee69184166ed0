"""Calls from a server: each on its own connection and in a thread, so that none holds up another."""

import asyncio
import logging
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from federation.core.errors import Code, TidingsError
from node.custody.passphrase import Passphrases
from node.errors import NodeCode
from node.home import Home
from node.operations.context import Context
from node.operations.registry import dispatch

log = logging.getLogger(__name__)

_STATUS: dict[str, int] = {
    **dict.fromkeys((NodeCode.TOKEN_UNKNOWN, NodeCode.TOKEN_ENDED), 401),
    **dict.fromkeys((NodeCode.DENIED, NodeCode.APPROVAL_REQUIRED, NodeCode.NOT_AUTHOR, NodeCode.READ_ONLY), 403),
    **dict.fromkeys((NodeCode.NOT_FOUND, NodeCode.OPERATION_UNKNOWN), 404),
    **dict.fromkeys((NodeCode.VERSION_CONFLICT, NodeCode.KEY_CONFLICT, NodeCode.ALREADY_CLAIMED, NodeCode.SEALED), 409),
}


@dataclass(frozen=True)
class Calls:
    home: Home
    passphrases: Passphrases

    async def call(self, channel: str, token: str, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        def in_thread() -> dict[str, Any]:
            with closing(Context(self.home, channel, self.passphrases, token, is_remote=True)) as context:
                return dispatch(context, name, arguments)

        try:
            return await asyncio.to_thread(in_thread)
        except TidingsError:
            raise
        except Exception:
            log.exception("An operation failed.")
            raise TidingsError(Code.INTERNAL, "The node failed. Its log says why.") from None


def status_of(error: TidingsError) -> int:
    return _STATUS.get(error.code) or (error.code.status if isinstance(error.code, Code) else 400)


def refusal(error: TidingsError) -> dict[str, Any]:
    return {"error": {"code": error.code, "message": error.message}}
