"""The one client through which every outbound request goes: guarded, with a deadline and a size cap."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver
from pydantic import ValidationError

from federation.client.guard import GuardedResolver, Reach, reach_for
from federation.client.network import Network
from federation.core import limits
from federation.core.errors import Code, TidingsError
from federation.core.requests import Problem

DEADLINE = 10.0
_PROBLEM_BYTES = 16 * limits.KIB
_CLOSE_SECONDS = 0.5

Headers = dict[str, str] | None
Passage = tuple[Reach, ssl.SSLContext | bool]
"""Which addresses a request may reach, and whose certificates it trusts."""


class Http:
    def __init__(self, network: Callable[[], Network], dns: AbstractResolver | None = None) -> None:
        self.network = network
        self._dns = dns
        self._sessions: dict[Reach, aiohttp.ClientSession] = {}
        self._background: set[asyncio.Task[None]] = set()

    async def request(
        self, domain: str, url: str, body: bytes | None, *, cap: int, deadline: float, headers: Headers = None
    ) -> bytes:
        """GET with `headers`, or POST `body`, to a URL that belongs to `domain`."""
        async with self.response(domain, url, body, deadline, headers=headers) as response:
            if response.status != 200:
                raise await _refusal(domain, url, response)
            return await read_body(url, response, cap)

    @asynccontextmanager
    async def response(
        self,
        domain: str,
        url: str,
        body: bytes | None,
        deadline: float,
        content_type: str = "application/cbor",
        headers: Headers = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        reach, tls = self.passage(domain, url)
        with _failures(domain, url, deadline):
            async with (
                asyncio.timeout(deadline),
                self._session(reach).request(
                    "GET" if body is None else "POST",
                    url,
                    data=body,
                    headers=headers if body is None else {"Content-Type": content_type},
                    allow_redirects=False,
                    ssl=tls,
                ) as response,
            ):
                yield response

    @asynccontextmanager
    async def websocket(self, domain: str, url: str, cap: int) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        """Open a WebSocket as a request is made. Its messages have at most `cap` bytes, and nothing answers pings."""

        async def only_an_upgrade(
            request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
        ) -> aiohttp.ClientResponse:
            """Refuse any other answer here, since aiohttp would follow a redirect, and has no switch for that."""
            if (response := await send(request)).status == 101:
                return response
            with closing(response):
                raise await _refusal(domain, url, response)

        reach, tls = self.passage(domain, url)
        pool = self._session(reach).connector
        async with _new_session(pool, connector_owner=False, middlewares=[only_an_upgrade]) as session:
            with _failures(domain, url, DEADLINE):
                async with asyncio.timeout(DEADLINE):
                    socket = await session.ws_connect(url, ssl=tls, autoping=False, max_msg_size=cap + 1)
            try:
                yield socket
            finally:
                with suppress(TimeoutError):
                    await asyncio.wait_for(socket.close(), _CLOSE_SECONDS)

    def passage(self, domain: str, url: str) -> Passage:
        """Return what the settings now allow a request to `url`, or raise if they allow none."""
        network = self.network()
        return reach_for(network, domain, url), _tls(network.ca_file, network.certificates)

    def beside(self, work: Coroutine[Any, Any, None]) -> None:
        """Run `work` in the background, until this client is closed."""
        self._background.add(task := asyncio.create_task(work))
        task.add_done_callback(self._background.discard)

    async def close(self) -> None:
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)
        for session in self._sessions.values():
            await session.close()

    def _session(self, reach: Reach) -> aiohttp.ClientSession:
        """One pool for each reach, so that a connection made for a listed peer never serves a stranger's URL."""
        if reach not in self._sessions:
            resolver = GuardedResolver(self._dns or aiohttp.ThreadedResolver(), reach)
            self._sessions[reach] = _new_session(aiohttp.TCPConnector(resolver=resolver, use_dns_cache=False, limit=0))
        return self._sessions[reach]


def _new_session(pool: aiohttp.BaseConnector | None, **options: Any) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=pool,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        headers={"User-Agent": "tidings", "Accept-Encoding": "identity"},
        auto_decompress=False,
        **options,
    )


@contextmanager
def _failures(domain: str, url: str, deadline: float) -> Iterator[None]:
    """Raise what goes wrong on the way to `url` as an error that names the cause."""
    try:
        yield
    except TimeoutError:
        raise TidingsError(Code.TIMEOUT, f"{url} did not answer within {deadline:g} seconds.") from None
    except aiohttp.ClientConnectorCertificateError as error:
        reason = getattr(error.certificate_error, "verify_message", "it is not trusted")
        raise TidingsError(Code.TLS_FAILED, f"The certificate of {url} is refused: {reason.rstrip('.')}.") from None
    except aiohttp.ClientSSLError:
        raise TidingsError(Code.TLS_FAILED, f"The TLS handshake with {url} failed.") from None
    except aiohttp.ClientConnectorDNSError:
        raise TidingsError(
            Code.UNREACHABLE,
            f"The host of {url} was not found. If {domain} has no public address, give its URL with `peer add`.",
        ) from None
    except (aiohttp.ClientError, OSError) as error:
        number = getattr(error, "errno", None)
        reason = os.strerror(number).lower() if number else "the connection failed"
        raise TidingsError(Code.UNREACHABLE, f"{url} cannot be reached: {reason}.") from None


@cache
def _tls(ca_file: Path | None, certificates: bytes | None) -> ssl.SSLContext | bool:
    if not (ca_file or certificates):
        return True
    context = ssl.create_default_context()
    try:
        context.load_verify_locations(ca_file, cadata=certificates and certificates.decode("ascii", "ignore"))
    except OSError:
        raise TidingsError(Code.TLS_FAILED, f"The ca_file {ca_file} is missing, or holds no certificate.") from None
    return context


async def read_body(url: str, response: aiohttp.ClientResponse, cap: int) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > cap:
            raise TidingsError(Code.RESPONSE_INVALID, f"{url} answered with more than {cap:,} bytes.")
    return bytes(body)


async def _refusal(domain: str, url: str, response: aiohttp.ClientResponse) -> TidingsError:
    if 300 <= response.status < 400:
        return TidingsError(Code.REDIRECT_REFUSED, f"{url} redirects, and Tidings follows no redirect.")
    try:
        return Problem.model_validate_json(await read_body(url, response, _PROBLEM_BYTES)).error(domain)
    except ValidationError:
        if response.status == Code.REQUEST_TOO_LARGE.status:
            return TidingsError(Code.REQUEST_TOO_LARGE, f"A proxy at {url} refuses a request of this size.")
    except TidingsError:  # a web server's own error page may be long
        pass
    error = TidingsError(
        Code.RESPONSE_INVALID, f"{url} answered HTTP {response.status}, and not as Tidings does. Is a proxy at fault?"
    )
    error.http_status = response.status
    return error
