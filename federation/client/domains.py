"""Finds a domain's descriptor, and calls the daemons that it names."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from pydantic import ValidationError

from federation import clock
from federation.client.http import DEADLINE, Http
from federation.client.memo import Flights, Recent
from federation.client.pins import Pins
from federation.core import limits
from federation.core.descriptor import Service, TrustedDescriptor, WellKnown, judge_descriptor
from federation.core.errors import Code, TidingsError
from federation.core.wire import Wire

A = TypeVar("A", bound=Wire)

_KEEP_SECONDS = 300
_WELL_KNOWN_BYTES = 4 * limits.KIB
_WRONG_PLACE = (
    Code.UNREACHABLE,
    Code.TIMEOUT,
    Code.TLS_FAILED,
    Code.REDIRECT_REFUSED,
    Code.ADDRESS_REFUSED,
    Code.RESPONSE_INVALID,
    Code.REQUEST_UNKNOWN,
    Code.PROOF_SCOPE,
    Code.ENVELOPE_MISADDRESSED,
)


@contextmanager
def answer_of(domain: str) -> Iterator[None]:
    """Judge what a domain served. A fault in it is that domain's to mend, so the work waits and is not given up."""
    try:
        yield
    except TidingsError as error:
        raise error.within(f"The answer of {domain} is refused", retryable=True) from None


def read_well_known(url: str, text: bytes) -> WellKnown:
    try:
        return WellKnown.model_validate_json(text.decode("utf-8-sig"))
    except (UnicodeDecodeError, ValidationError):
        raise TidingsError(Code.RESPONSE_INVALID, f"{url} is not a Tidings well-known file.") from None


class Domains:
    def __init__(self, http: Http, pins: Pins) -> None:
        self.http = http
        self.pins = pins
        self._fetched: Recent[str, tuple[TrustedDescriptor, float]] = Recent(4096)
        self._flights: Flights[str, TrustedDescriptor] = Flights()

    async def descriptor(self, domain: str, will_do: Callable[[TrustedDescriptor], bool] = bool) -> TrustedDescriptor:
        """A recent descriptor. If the one at hand will not do, as when it lacks a key, it is fetched again."""
        if fetched := self._fetched.get(domain):
            descriptor, when = fetched
            if clock.elapsed() - when < _KEEP_SECONDS and will_do(descriptor):
                return descriptor
        return await self._flights.share(domain, lambda: self._fetch(domain))

    async def introduce(self, domain: str, fingerprint: bytes) -> TrustedDescriptor:
        """The descriptor of a domain whose authority key we were told, as by an invite."""
        return await self._fetch(domain, fingerprint)

    async def repin(self, domain: str, fingerprint: bytes | None) -> TrustedDescriptor:
        """Take the domain as it is now, whatever was pinned. Only a person may ask for this."""
        return await self._fetch(domain, fingerprint, afresh=True)

    async def call(
        self,
        domain: str,
        role: Service,
        operation: str,
        body: bytes,
        answer: type[A],
        *,
        cap: int = limits.MIB,
        deadline: float = DEADLINE,
    ) -> A:
        def post(url: str) -> Awaitable[bytes]:
            return self.http.request(domain, f"{url}/v1/{role}/{operation}", body, cap=cap, deadline=deadline)

        return await self.ask(domain, role, post, answer)

    async def ask(self, domain: str, role: Service, send: Callable[[str], Awaitable[bytes]], answer: type[A]) -> A:
        """Give `send` the URL of the domain's daemon, and decode what it brings back."""
        url = (await self.descriptor(domain)).url(role)
        try:
            if url is None:
                raise TidingsError(Code.UNREACHABLE, f"{domain} runs no {role}.")
            data = await send(url)
        except TidingsError as error:
            self.doubt(domain, error)
            raise
        try:
            return answer.decode(data)
        except TidingsError as error:
            self._fetched.pop(domain)
            raise TidingsError(Code.RESPONSE_INVALID, f"The {role} of {domain} answered wrongly: {error}") from None

    def doubt(self, domain: str, error: TidingsError) -> None:
        """After an error that a wrong URL could cause, read the descriptor again: the peer may have corrected it."""
        if error.code in _WRONG_PLACE:
            self._fetched.pop(domain)

    async def close(self) -> None:
        await self._flights.close()
        await self.http.close()

    async def _fetch(self, domain: str, fingerprint: bytes | None = None, *, afresh: bool = False) -> TrustedDescriptor:
        published, data = await self.published(domain)
        pinned = None if afresh else await self.pins.descriptor(domain)
        with answer_of(domain):
            descriptor = judge_descriptor(data, domain, fingerprint=fingerprint or published, pinned=pinned)
        if pinned is None or pinned.data != data:
            await self.pins.pin_descriptor(descriptor)
        self._fetched.put(domain, (descriptor, clock.elapsed()))
        return descriptor

    async def published(self, domain: str) -> tuple[bytes, bytes]:
        """The fingerprint in the well-known file, and the descriptor that it leads to, unjudged."""
        url = f"{self.http.network().peers.get(domain) or f'https://{domain}'}/.well-known/tidings"
        text = await self.http.request(domain, url, None, cap=_WELL_KNOWN_BYTES, deadline=DEADLINE)
        well_known = read_well_known(url, text)
        data = await self.http.request(
            domain, well_known.descriptor, None, cap=limits.DESCRIPTOR_BYTES, deadline=DEADLINE
        )
        return bytes.fromhex(well_known.authority), data
