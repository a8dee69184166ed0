"""A client's end of one open connection to a relay: many calls at once, each of which times out on silence alone."""

import asyncio
import itertools
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import ClientWebSocketResponse, WSCloseCode, WSMsgType

from federation import clock
from federation.core import limits
from federation.core.errors import Code, TidingsError
from federation.core.frames import CANCEL, Call, Greeting, Reply
from federation.core.proofs import Prover

HEARTBEAT_SECONDS = limits.CONNECTION_SILENCE / 3
IDLE_SECONDS = 30  # sooner than a relay closes it


class NotBegun(Exception):
    """The relay has not begun the call and never will, so it can be made as a plain request."""


class ConnectionLost(TidingsError):
    """The relay may or may not have done what was asked."""


@dataclass
class _Pending:
    answer: asyncio.Future[bytes]
    cap: int
    patience: float
    timeout: asyncio.Timeout
    pieces: bytearray = field(default_factory=bytearray)


class RelayConnection:
    def __init__(self, socket: ClientWebSocketResponse, greeting: Greeting, relay: str, url: str) -> None:
        self._socket, self.greeting, self._relay, self._url = socket, greeting, relay, url
        self._ids = itertools.count(1)
        self._pending: dict[int, _Pending] = {}
        self._attached: dict[bytes, bytes | None] = {}
        """The id of the key that has proved each mailbox, or None if it must be proved again."""
        self._withdrawn: list[int] = []
        self._needs_tending = asyncio.Event()
        self._heard, self._called = 0, clock.elapsed()
        self._is_open = True
        self.has_failed = False

    async def call(self, operation: str, body: bytes, *, cap: int, patience: float, by: bytes | None = None) -> bytes:
        """Make a call, for the attached mailbox `by` if it is given. `patience` is the longest silence about it."""
        if not self._is_open or len(body) > limits.FRAME_BODY_BYTES or len(self._pending) >= limits.CONNECTION_CALLS:
            raise NotBegun
        call = Call(id=next(self._ids), operation=operation, body=body, mailbox=by, time=clock.now() if by else None)
        answer: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        heard = self._heard
        try:
            async with asyncio.timeout(patience) as timeout:
                self._pending[call.id] = _Pending(answer, cap, patience, timeout)
                with suppress(ConnectionError):  # the reader sees that too, and says what became of the call
                    await self._socket.send_bytes(call.encode())
                return await answer
        except TimeoutError:
            self.has_failed |= heard == self._heard
            raise TidingsError(Code.TIMEOUT, f"{self._url} did not answer within {patience:g} seconds.") from None
        finally:
            self._called = clock.elapsed()
            if self._pending.pop(call.id, None):  # or the relay would lease mail to a collector that has gone
                self._withdrawn.append(call.id)
                self._needs_tending.set()

    async def call_as(self, installation: Prover, operation: str, body: bytes, *, cap: int, patience: float) -> bytes:
        """Make a call about the installation's mailbox, attaching that first if need be."""
        principal = installation.principal
        if self._attached.get(principal) != installation.key.kid:
            if principal not in self._attached and len(self._attached) >= limits.CONNECTION_MAILBOXES:
                raise NotBegun
            self._attached[principal] = None
            proof = installation.prove("attach", self._relay, self.greeting, clock.now())
            await self.call("attach", proof, cap=cap, patience=patience)
            self._attached[principal] = installation.key.kid
        try:
            return await self.call(operation, body, cap=cap, patience=patience, by=principal)
        except TidingsError:
            self._attached[principal] = None  # a new proof can tell the relay of a new home or head
            raise

    async def run(self) -> None:
        """Take replies until the connection fails, falls idle or is closed by the relay. Then end every call."""
        tasks = [asyncio.create_task(self._read()), asyncio.create_task(self._tend())]
        ending: Exception = ConnectionLost(Code.UNREACHABLE, f"The connection to {self._url} was lost.")
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            if all([task.result() for task in done]):  # noqa: C419 - each may raise
                ending = NotBegun()
        except TidingsError as error:
            ending = ConnectionLost(Code.RESPONSE_INVALID, f"The relay of {self._relay} answered wrongly: {error}")
        finally:
            self._is_open, self.has_failed = False, not isinstance(ending, NotBegun)
            for id_ in list(self._pending):
                self._end(id_, ending)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _read(self) -> bool:
        """Return True if the relay closes the connection with every call that it began answered."""
        while (message := await self._socket.receive()).type in (WSMsgType.BINARY, WSMsgType.PONG, WSMsgType.PING):
            self._heard += 1
            if message.type is WSMsgType.BINARY:
                self._take(Reply.decode(message.data))
            elif message.type is WSMsgType.PING:
                with suppress(ConnectionError):
                    await self._socket.pong(message.data)
        return message.type is WSMsgType.CLOSE and message.data == WSCloseCode.GOING_AWAY

    def _take(self, reply: Reply) -> None:
        if not (pending := self._pending.get(reply.id)):
            return  # it has been withdrawn
        if reply.problem:
            self._end(reply.id, reply.problem.error(self._relay))
            return
        pending.pieces += reply.body or b""
        if len(pending.pieces) > pending.cap:
            raise TidingsError(Code.RESPONSE_INVALID, f"An answer has more than {pending.cap:,} bytes.")
        if not reply.more:
            self._end(reply.id, bytes(pending.pieces))
        elif not pending.timeout.expired():
            pending.timeout.reschedule(asyncio.get_running_loop().time() + pending.patience)

    def _end(self, id_: int, outcome: bytes | Exception) -> None:
        if (answer := self._pending.pop(id_).answer).done():
            return
        if isinstance(outcome, bytes):
            answer.set_result(outcome)
        else:
            answer.set_exception(outcome)

    async def _tend(self) -> bool:
        """Withdraw calls and send heartbeats. Return True once the connection is idle, and False if it is dead."""
        heard, due = -1, clock.elapsed() + HEARTBEAT_SECONDS
        with suppress(ConnectionError, TimeoutError):
            while not self.has_failed:
                async with asyncio.timeout(limits.CONNECTION_SILENCE):
                    while self._withdrawn:
                        await self._socket.send_bytes(
                            Call(id=self._withdrawn.pop(), operation=CANCEL, body=b"").encode()
                        )
                    if clock.elapsed() >= due:
                        if not self._pending and clock.elapsed() - self._called > IDLE_SECONDS:
                            self._is_open = False
                            return True
                        if heard == self._heard:
                            return False
                        heard, due = self._heard, clock.elapsed() + HEARTBEAT_SECONDS
                        await self._socket.ping()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._needs_tending.wait(), due - clock.elapsed())
                self._needs_tending.clear()
        return False
