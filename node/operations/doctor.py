"""Why mail does not leave, or does not arrive."""

from functools import partial
from typing import TYPE_CHECKING

from pydantic import Field

from federation.core import names
from federation.core.errors import TidingsError
from federation.core.proofs import Prover
from federation.service.errors import RunCode
from federation.service.running import run
from node.errors import NodeCode
from node.fields import Fallible
from node.fields import Input
from node.fields import Output
from node.fields import Problem
from node.fields import Text
from node.operations.registry import Context, operation
from node.access import members

if TYPE_CHECKING:
    from federation.client.diagnosis import Step


class Examine(Input):
    address: Text | None = Field(default=None, description="Check the way to them too.")
    quick: bool = Field(default=False, description="Skip the wait that tests a proxy's timeout.")


class Checked(Output):
    domain: str
    step: str
    message: str
    ok: bool
    code: str | None
    side: str | None
    remedy: str | None


class Diagnosed(Fallible):
    ok: bool
    steps: list[Checked]


@operation("doctor", "person-only")
def doctor(context: Context, request: Examine) -> Diagnosed:
    """Try each step that mail takes, and say whose side is broken and how to mend it. It sends no mail."""
    from federation.client.diagnosis import summary

    address = request.address and names.parse_address(request.address)
    if context.member.address is None:
        raise TidingsError(NodeCode.NOT_JOINED, "This workspace has no address yet. Run `tidings join INVITE`.")
    failure = summary(steps := run(_examine(context, address, quick=request.quick)))
    return Diagnosed(
        ok=not failure,
        steps=[Checked(**vars(each)) for each in steps],
        error=Problem(code=RunCode.UNHEALTHY, message=failure) if failure else None,
    )


async def _examine(context: Context, address: str | None, *, quick: bool) -> "list[Step]":
    from federation.client.diagnosis import HERE, Diagnosis, Step
    from node.runtime import scheduler

    me = context.vault.load(context.member.principal).principal
    prover = Prover(me.id, me.home, me.key("signing"), me.history.head)
    async with scheduler.resolving(context.home, context.db) as resolver:
        diagnosis = Diagnosis(resolver)

        async def way_to(domain: str, who: str, *, is_me: bool) -> None:
            if not (descriptor := await diagnosis.domain(domain)):
                return
            work = partial(resolver.by_principal, me.id, me.home) if is_me else partial(resolver.by_address, who)
            if found := await diagnosis.lookup(domain, who, work):
                await diagnosis.mailbox(prover, found, long_poll=is_me and not quick)
                if not is_me and members.pinned(context.db, who) not in (None, found.principal):
                    remedy = f"If you mean whoever holds it now, run `tidings contact repin {who}`."
                    message = f"{who} has changed hands since you met it."
                    diagnosis.note(Step(domain, "lookup", message, False, NodeCode.NAME_CHANGED, HERE, remedy))
            else:
                await diagnosis.relay(descriptor.relay_domain, long_poll=False)

        await way_to(me.home, context.member.address or "", is_me=True)
        if address:
            await way_to(names.domain_of(address), address, is_me=False)
        return diagnosis.finish()
