"""The one client through which every outbound request goes: guarded, with a deadline and a size cap."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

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


class Http:
    def __init__(self, network: Callable[[], Network], dns: AbstractResolver | None = None) -> None:
        self.network = network
        self._dns = dns
        self._sessions: dict[Reach, aiohttp.ClientSession] = {}

    async def request(self, domain: str, url: str, body: bytes | None, *, cap: int, deadline: float) -> bytes:
        """GET, or POST `body`, to a URL that belongs to `domain`."""
        async with self.response(domain, url, body, deadline) as response:
            if response.status != 200:
                raise await _refusal(domain, url, response)
            return await read_body(url, response, cap)

    @asynccontextmanager
    async def response(
        self, domain: str, url: str, body: bytes | None, deadline: float, content_type: str = "application/cbor"
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        network = self.network()
        session = self._session(reach_for(network, domain, url))
        try:
            async with (
                asyncio.timeout(deadline),
                session.request(
                    "GET" if body is None else "POST",
                    url,
                    data=body,
                    headers=None if body is None else {"Content-Type": content_type},
                    allow_redirects=False,
                    ssl=_tls(network.ca_file, network.certificates),
                ) as response,
            ):
                yield response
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

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    def _session(self, reach: Reach) -> aiohttp.ClientSession:
        """One pool for each reach, so that a connection made for a listed peer never serves a stranger's URL."""
        if reach not in self._sessions:
            resolver = GuardedResolver(self._dns or aiohttp.ThreadedResolver(), reach)
            self._sessions[reach] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(resolver=resolver, use_dns_cache=False, limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                headers={"User-Agent": "tidings", "Accept-Encoding": "identity"},
                auto_decompress=False,
            )
        return self._sessions[reach]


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
