"""The mailboxes that are attached to one open connection. Each is proved once, and its calls then need no signature."""

import os
from collections.abc import Awaitable, Callable, Mapping

from federation import clock
from federation.core import limits
from federation.core.errors import Code, TidingsError
from federation.core.frames import Call, Greeting
from federation.core.proofs import TrustedProof, check_date
from federation.core.requests import Result, Results
from federation.core.wire import Wire
from federation.service.multiplexing import Push
from relay.admission import SenderCheck

Handlers = Mapping[str, Callable[[bytes], Awaitable[Wire]]]
MailboxHandlers = Mapping[str, Callable[[TrustedProof, bytes, Push | None], Awaitable[Wire]]]


class AttachedMailboxes:
    def __init__(self, gate: SenderCheck, requests: Handlers, of_a_mailbox: MailboxHandlers) -> None:
        """`requests` take the body of a plain request, and `of_a_mailbox` an attachment's proof and bare arguments."""
        self.greeting = Greeting(challenge=os.urandom(16))
        self.operations = {*requests, "attach"}
        self._gate, self._requests, self._of_a_mailbox = gate, requests, of_a_mailbox
        self._proofs: dict[bytes, TrustedProof] = {}

    async def answer(self, call: Call, push: Push) -> Wire:
        if call.operation not in self.operations:
            raise TidingsError(Code.REQUEST_UNKNOWN, "No such operation is served on a connection.")
        if call.mailbox is None or call.time is None:
            return await (self._attach if call.operation == "attach" else self._requests[call.operation])(call.body)
        if not (handle := self._of_a_mailbox.get(call.operation)) or not (proof := self._proofs.get(call.mailbox)):
            raise TidingsError(
                Code.PROOF_SCOPE, f"That mailbox is not attached to this connection for {call.operation}."
            )
        check_date("The call", call.time, clock.now())
        return await handle(await self._gate.still_holds(proof), call.body, push if call.stream else None)

    async def _attach(self, body: bytes) -> Results:
        proof = await self._gate.prove(body, "attach")
        if Greeting.decode(proof.fields.arguments).challenge != self.greeting.challenge:
            raise TidingsError(Code.PROOF_SCOPE, "The proof was made for another connection.")
        if proof.fields.principal not in self._proofs and len(self._proofs) >= limits.CONNECTION_MAILBOXES:
            raise TidingsError(Code.BUSY, f"At most {limits.CONNECTION_MAILBOXES} mailboxes may share a connection.")
        self._proofs[proof.fields.principal] = proof
        return Results(results=[Result()])
