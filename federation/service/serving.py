"""The HTTP side of a daemon: CBOR bodies under a cap, problems for errors, a health check, metrics and draining."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

import prometheus_client
from aiohttp import web

from federation import clock
from federation.client.memo import Recent
from federation.client.patience import Patience
from federation.core import limits
from federation.core.errors import Code, TidingsError
from federation.core.frames import Call, Greeting
from federation.core.requests import Problem
from federation.core.wire import Wire
from federation.service import connections, crowd, observing
from federation.service.config import HttpSettings
from federation.service.multiplexing import CallBudget, Multiplexer, Push
from federation.service.running import Listen

log = logging.getLogger(__name__)

T = TypeVar("T")

_BODY_SILENCE = 30
_CHECK_SECONDS = 5
_SCRAPERS = 64
_LOGGED_EVERY = 60


class Requester(NamedTuple):
    address: str
    port: int
    """Ours, on which it came in."""
    path: str
    headers: Mapping[str, str] = {}


CLIENT: ContextVar[Requester] = ContextVar("client")


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    cap: int
    handle: Callable[[bytes], Awaitable[web.Response]]


class Callee(Protocol):
    """Answers the calls of one open connection."""

    greeting: Greeting
    operations: set[str]

    async def answer(self, call: Call, push: Push) -> Wire: ...


@dataclass(frozen=True)
class Upgrade:
    """Where a client opens a connection, for the operations beside that path."""

    path: str
    callee: Callable[[], Callee]


class Daemon(Protocol):
    def routes(self) -> Iterable[Endpoint | Upgrade]: ...

    async def check(self) -> None:
        """Raise unless the daemon can write."""

    async def measure(self) -> None:
        """Bring its gauges up to date."""

    def drain(self) -> None:
        """Answer whoever is waiting: the daemon is about to stop."""


def operation(path: str, cap: int, handle: Callable[[bytes], Awaitable[Wire]]) -> Endpoint:
    async def respond(body: bytes) -> web.Response:
        return web.Response(body=(await handle(body)).encode(), content_type="application/cbor")

    return Endpoint("POST", path, cap, respond)


@asynccontextmanager
async def serving(
    daemons: Sequence[Daemon],
    listen: Listen,
    settings: HttpSettings,
    prefixes: Iterable[str] = (),
    tls: ssl.SSLContext | None = None,
) -> AsyncIterator[None]:
    """Serve at the root, and under each prefix too, for a proxy may or may not strip it."""
    site, app = _Site(daemons, settings), web.Application()
    for prefix in {"", *prefixes}:
        for route in [
            Endpoint("GET", "/healthz", 0, site.healthz),
            *(route for each in daemons for route in each.routes()),
        ]:
            if isinstance(route, Upgrade):
                app.router.add_route("GET", prefix + route.path, partial(site.connect, route))
            else:
                app.router.add_route(route.method, prefix + route.path, partial(site.answer, route))
    app.router.add_route("*", "/{rest:.*}", partial(site.answer, None))
    async with connections.listening(app, listen, settings.connections, tls) as open_:
        observing.CONNECTIONS.set_function(lambda: len(open_))
        try:
            yield
        finally:
            site.is_draining = True
            await asyncio.sleep(settings.drain_seconds)  # for a load balancer to see that, and send no more
            for daemon in daemons:
                daemon.drain()
            await site.close_connections()


@asynccontextmanager
async def serving_metrics(daemons: Sequence[Daemon], listen: Listen) -> AsyncIterator[None]:
    """On a port of their own, so that no proxy passes them on by mistake."""

    async def metrics(request: web.Request) -> web.Response:
        try:
            with connections.asking(request):
                await _check(daemons)
                for daemon in daemons:
                    await daemon.measure()
            observing.HEALTHY.set(1)
        except TidingsError:
            observing.HEALTHY.set(0)
            for gauge in (observing.WAITING, observing.WAITING_BYTES, observing.FULLNESS, observing.LEAVES):
                gauge.set(float("nan"))
        headers = {"Content-Type": prometheus_client.CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=prometheus_client.generate_latest(), headers=headers)

    app = web.Application()
    app.router.add_get("/metrics", metrics)
    async with connections.listening(app, listen, _SCRAPERS):
        yield


async def _check(daemons: Sequence[Daemon]) -> None:
    try:
        async with asyncio.timeout(_CHECK_SECONDS):
            for daemon in daemons:
                await daemon.check()
    except TimeoutError:
        raise TidingsError(Code.STORAGE_FAILED, f"The database took no write in {_CHECK_SECONDS} seconds.") from None


class _Site:
    def __init__(self, daemons: Sequence[Daemon], settings: HttpSettings) -> None:
        self._daemons, self._proxies = daemons, settings.trusted_proxies
        self._pace, self._bodies = crowd.Pace(settings.requests_per_second), crowd.Bodies(settings.body_bytes)
        self._logged: Recent[tuple[str, str], float] = Recent(10_000)
        self._open: set[Multiplexer] = set()
        self._calls = CallBudget(settings.connections)  # as many as there could be requests
        self.is_draining = False

    async def healthz(self, _: bytes) -> web.Response:
        self._require_staying()
        await _check(self._daemons)
        return web.json_response({"ok": True})

    async def answer(self, route: Endpoint | None, request: web.Request) -> web.StreamResponse:
        client = crowd.client_address(request, self._proxies)
        with connections.asking(request):
            work = partial(self._handle, route, request, client) if route else None
            outcome = await self._attend(route.path if route else "", client, work)
        return _refusal(outcome) if isinstance(outcome, TidingsError) else outcome

    async def connect(self, route: Upgrade, request: web.Request) -> web.StreamResponse:
        """Keep a connection open. Each call on it is paced, counted and refused as a request would be."""
        client, callee = crowd.client_address(request, self._proxies), route.callee()
        folder = route.path.rpartition("/")[0]

        async def accept() -> web.StreamResponse:
            self._require_staying()
            return await multiplexer.accept()

        async def handle(call: Call, push: Push) -> bytes:
            return (await callee.answer(call, push)).encode()

        async def answer(call: Call, push: Push) -> bytes | Problem:
            work = partial(handle, call, push) if call.operation in callee.operations else None
            outcome = await self._attend(f"{folder}/{call.operation}", client, work)
            return Problem.of(for_outsiders(outcome)) if isinstance(outcome, TidingsError) else outcome

        multiplexer = Multiplexer(request, answer, self._calls)
        with connections.asking(request):
            if isinstance(outcome := await self._attend(route.path, client, accept), TidingsError):
                return _refusal(outcome)
            CLIENT.set(_requester(client, request))
            self._open.add(multiplexer)
            try:
                with self._bodies.one(client, request.transport) as held:
                    await multiplexer.run(callee.greeting, partial(self._bodies.weigh, held))
            finally:
                self._open.remove(multiplexer)
        return outcome

    async def close_connections(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(connections.FINISH_SECONDS):
                await asyncio.gather(*(each.leave() for each in self._open))

    def _require_staying(self) -> None:
        if self.is_draining:
            raise TidingsError(Code.BUSY, "This replica is stopping.")

    async def _attend(self, path: str, client: str, work: Callable[[], Awaitable[T]] | None) -> T | TidingsError:
        """Pace a request or a call, do its work if it is known, and count it."""
        name, started = path.removeprefix("/v1/").lstrip("/") if work else "unknown", clock.elapsed()
        outcome: T | TidingsError
        try:
            self._pace.take(client)
            if work is None:
                raise TidingsError(Code.REQUEST_UNKNOWN, "No such operation is served here.")
            outcome = await work()
        except TidingsError as error:
            outcome = error
        except Exception:
            log.exception("A request failed.", extra={"fields": {"operation": name}})
            outcome = TidingsError(Code.INTERNAL, "The server failed. Its log says why.")
        if isinstance(outcome, TidingsError):
            self._log_refusal(outcome, name, client)
            code = outcome.code
        else:  # a witness refuses as C2SP has it
            code = str(outcome.status) if isinstance(outcome, web.Response) and outcome.status != 200 else "ok"
        observing.of(observing.REQUESTS, name, code).inc()
        observing.of(observing.SECONDS, name).observe(clock.elapsed() - started)
        return outcome

    async def _handle(self, route: Endpoint, request: web.Request, client: str) -> web.Response:
        too_large = TidingsError(Code.REQUEST_TOO_LARGE, f"This request may have at most {route.cap:,} bytes.")
        if (request.content_length or 0) > route.cap:
            raise too_large
        with self._bodies.one(client, request.transport) as body:
            try:
                async with Patience(_BODY_SILENCE, lambda: body.size // limits.LEAST_PROGRESS):
                    async for chunk in request.content.iter_any():
                        if body.size + len(chunk) > route.cap:
                            raise too_large
                        self._bodies.add(body, chunk)
                        del chunk
            except (TimeoutError, ConnectionError, web.RequestPayloadError):
                raise TidingsError(Code.TIMEOUT, "The request's body did not arrive whole.") from None
            CLIENT.set(_requester(client, request))
            with connections.served(request):
                return await route.handle(self._bodies.whole(body))

    def _log_refusal(self, error: TidingsError, name: str, client: str) -> None:
        if clock.elapsed() - (self._logged.get((client, error.code)) or -_LOGGED_EVERY) >= _LOGGED_EVERY:
            self._logged.put((client, error.code), clock.elapsed())
            fields = {"operation": name, "code": error.code, "client": client}
            is_ours = _status(error) >= 500 and error.code not in (Code.BUSY, Code.TIMEOUT, Code.LOOKUP_FAILED)
            log.log(
                logging.ERROR if is_ours else logging.INFO,
                "%s",
                error if is_ours else "A request was refused.",
                extra={"fields": fields},
            )


def _requester(client: str, request: web.Request) -> Requester:
    return Requester(client, request.get_extra_info("sockname", ("", 0))[1], request.path, request.headers)


def _status(error: TidingsError) -> int:
    return error.code.status if isinstance(error.code, Code) else 500


def _refusal(error: TidingsError) -> web.Response:
    problem = {"status": _status(error), **Problem.of(for_outsiders(error)).model_dump(exclude_none=True)}
    return web.json_response(problem, status=_status(error), content_type="application/problem+json")


def for_outsiders(error: TidingsError) -> TidingsError:
    """A database's own words may tell of our network, so they are only for the log."""
    if error.code == Code.STORAGE_FAILED:
        return TidingsError(error.code, "The server's database is not taking requests. Its operator's log says why.")
    return error
