"""The client of relays: submit, collect, acknowledge, status and room."""

from collections.abc import Sequence

from federation import clock
from federation.client.domains import Domains, answer_of
from federation.client.http import DEADLINE
from federation.core import cose, limits
from federation.core.envelope import Envelope
from federation.core.errors import Code, TidingsError
from federation.core.proofs import Prover
from federation.core.receipts import TrustedReceipt, judge_receipt
from federation.core.requests import Acknowledge, Collect, Collected, Result, Results, Room, Settlement, Status, Submit

Answer = TrustedReceipt | TidingsError

_TRANSFER_DEADLINE = 60.0


class Relays:
    def __init__(self, domains: Domains) -> None:
        self._domains = domains

    async def submit(self, relay: str, envelopes: Sequence[Envelope]) -> list[Answer]:
        """A receipt or a refusal for each envelope. It raises only if the whole request failed."""
        body = Submit(envelopes=[envelope.data for envelope in envelopes]).encode()
        deadline = DEADLINE + _TRANSFER_DEADLINE * len(body) / limits.MIB
        results = await self._domains.call(relay, "relay", "submit", body, Results, deadline=deadline)
        return await self._answers(relay, [envelope.name for envelope in envelopes], results)

    async def status(self, relay: str, sender: Prover, envelopes: list[bytes]) -> list[Answer]:
        proof = sender.prove("status", relay, Status(envelopes=envelopes), clock.now())
        return await self._answers(relay, envelopes, await self._domains.call(relay, "relay", "status", proof, Results))

    async def collect(self, relay: str, installation: Prover, request: Collect) -> Collected:
        proof = installation.prove("collect", relay, request, clock.now())
        cap, deadline = limits.REQUEST_BYTES + limits.MIB, request.wait + _TRANSFER_DEADLINE
        return await self._domains.call(relay, "relay", "collect", proof, Collected, cap=cap, deadline=deadline)

    async def acknowledge(self, relay: str, installation: Prover, envelopes: list[Settlement]) -> list[Result]:
        proof = installation.prove("acknowledge", relay, Acknowledge(envelopes=envelopes), clock.now())
        return (await self._domains.call(relay, "relay", "acknowledge", proof, Results)).results

    async def require_room(self, relay: str, sender: Prover, request: Room) -> None:
        proof = sender.prove("room", relay, request, clock.now())
        for result in (await self._domains.call(relay, "relay", "room", proof, Results)).results:
            if result.problem:
                raise result.problem.error(f"The relay of {relay}")

    async def _answers(self, relay: str, envelopes: list[bytes], results: Results) -> list[Answer]:
        if len(results.results) != len(envelopes) or not all(each.problem or each.receipt for each in results.results):
            raise TidingsError(Code.RESPONSE_INVALID, f"The relay of {relay} did not answer for every envelope.")
        answers: list[Answer] = []
        for envelope, result in zip(envelopes, results.results, strict=True):
            if result.problem:
                error = result.problem.error(f"The relay of {relay}")
                self._domains.doubt(relay, error)
                answers.append(error)
            elif result.receipt:
                answers.append(await self._receipt(relay, result.receipt, envelope))
        return answers

    async def _receipt(self, relay: str, data: bytes, envelope: bytes) -> TrustedReceipt:
        descriptor = await self._domains.descriptor(relay)
        try:
            return judge_receipt(data, descriptor, envelope)
        except TidingsError as error:
            if error.code == Code.KEY_UNKNOWN:  # the relay may have a new one
                kid = cose.parse("receipt", data).kid
                descriptor = await self._domains.descriptor(relay, lambda known: known.lists(kid))
        with answer_of(relay):
            return judge_receipt(data, descriptor, envelope)
