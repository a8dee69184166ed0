"""What the tests of a live server share. They speak only the protocol, as any stranger's client would."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Literal, TypeVar

from federation import Client
from federation.core import cbor
from federation.core.errors import Code, TidingsError
from federation.core.invite import Invite
from federation.core.requests import Result, Results
from federation.core.wire import Wire
from tidings.conformance.report import Report

A = TypeVar("A", bound=Wire)
Role = Literal["directory", "relay"]
Check = Callable[[], Awaitable[None]]
T = TypeVar("T")

_DEADLINE = 30
_PATIENCE = 60
_LIMITS = (Code.BUSY, Code.RATE_LIMITED)


class Nonconforming(Exception):
    pass


class Skipped(Exception):
    pass


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Nonconforming(otherwise)


async def refused(code: Code, work: Awaitable[object], what: str) -> None:
    try:
        await work
    except TidingsError as error:
        expect(error.code == code, f"{what} must get {code}, and got {error.code}: {error.message}")
        expect(error.retryable == code.retryable, f"{code} must {'' if code.retryable else 'not '}be retryable.")
        expect(code != Code.CLOCK_SKEW or error.server_time, f"{code} must come with server_time.")
    else:
        raise Nonconforming(f"{what} must get {code}, and was taken.")


async def patiently(work: Callable[[], Awaitable[T]]) -> T:
    """Try again while a server is busy, or limits our rate, since it may do both and still conform."""
    for _ in range(_PATIENCE):
        try:
            return await work()
        except TidingsError as error:
            if error.code not in _LIMITS:
                raise
        await asyncio.sleep(1)
    raise Nonconforming(f"It could not be tested: the server was busy, or limited our rate, for {_PATIENCE} seconds.")


def raise_limits(answer: Results, role: Role) -> None:
    """Raise if an item was refused only for now, so that `patiently` tries again."""
    for result in answer.results:
        if result.problem and result.problem.code in _LIMITS:
            raise result.problem.error(f"The {role}")


def code_of(result: Result) -> str | None:
    return result.problem.code if result.problem else None


class LiveServer:
    def __init__(self, client: Client, domain: str, role: Role) -> None:
        self._domains, self.domain, self._role = client.resolver.domains, domain, role

    async def call(self, operation: str, body: Wire | bytes, answer: type[A]) -> A:
        data = body if isinstance(body, bytes) else body.encode()

        async def once() -> A:
            answered = await self._domains.call(self.domain, self._role, operation, data, answer, deadline=_DEADLINE)
            if isinstance(answered, Results):
                raise_limits(answered, self._role)
            return answered

        return await patiently(once)

    async def keeps_the_binding(self, operation: str, sound: dict[str, object]) -> None:
        url = f"{(await self._domains.descriptor(self.domain)).url(self._role)}/v1/{self._role}"
        for name, body, status, type_ in (
            (operation, cbor.encode(sound), 200, "application/cbor"),
            (operation, b"\x82", Code.CBOR_MALFORMED.status, "application/problem+json"),
            ("no_such", cbor.encode(sound), Code.REQUEST_UNKNOWN.status, "application/problem+json"),
        ):
            async with self._domains.http.response(self.domain, f"{url}/{name}", body, _DEADLINE) as response:
                got = f"{response.status} {response.content_type}"
                expect(got == f"{status} {type_}", f"An answer must be {status} {type_}, and was {got}.")

    async def reads_strictly(self, operation: str, sound: dict[str, object]) -> None:
        data = cbor.encode(sound)
        for code, body, what in (
            (Code.CBOR_MALFORMED, data[:-1], "A body that is cut short"),
            (Code.CBOR_NONCANONICAL, data + b"\0", "A body with a trailing byte"),
            (Code.OBJECT_INVALID, cbor.encode([]), "A body that is no map"),
            (Code.CAPABILITY_UNSUPPORTED, cbor.encode(sound | {"requires": ["no_such"]}), "An unknown capability"),
        ):
            await refused(code, self.call(operation, body, Wire), what)
        await self.call(operation, cbor.encode(sound | {"no_such": 1}), Wire)
        await refused(Code.REQUEST_UNKNOWN, self.call("no_such", data, Wire), "An unknown operation")


async def vet(*invited: tuple[Client, Invite]) -> None:
    """Make sure that every invite is good, before any is spent."""
    for client, invite in invited:
        try:
            await client.resolver.directories.vet(invite, client.account.principal.id)
        except TidingsError as error:
            raise error.within(f"The invite for {invite.name}@{invite.domain}") from None


async def run_checks(
    suite: object, before_each: Check | None = None, *, at_once: bool = False, report: Report | None = None
) -> Report:
    """Run each public method of a suite as a check, and report them in the order in which they are written."""

    async def outcome(method: str) -> Skipped | str | None:
        try:
            if before_each:
                await before_each()
            await getattr(suite, method)()
        except Skipped as reason:
            return reason
        except Nonconforming as error:
            return str(error)
        except TidingsError as error:
            return f"{error.message} [{error.code}]"
        return None

    report, methods = report or Report(), [each for each in vars(type(suite)) if not each.startswith("_")]
    outcomes = await asyncio.gather(*map(outcome, methods)) if at_once else [await outcome(each) for each in methods]
    for method, found in zip(methods, outcomes, strict=True):
        if isinstance(found, Skipped):
            report.skipped[method.replace("_", "-")] = str(found)
        else:
            report.add(method.replace("_", "-"), found)
    return report
