"""Why mail does not leave, or does not arrive."""

from functools import partial
from typing import TYPE_CHECKING

from pydantic import Field

from federation.core import names
from federation.core.errors import Code
from federation.core.proofs import Prover
from federation.service.errors import RunCode
from federation.service.running import run
from node.access import contacts
from node.errors import NodeCode, not_joined
from node.fields import ErrorReport, Fallible, Input, Output, Text
from node.operations.context import Context
from node.operations.registry import operation

if TYPE_CHECKING:
    from federation.client.diagnosis import Step


class Examine(Input):
    address: Text | None = Field(default=None, description="Check the way to them too.")
    quick: bool = Field(default=False, description="Skip the wait that tests a proxy's timeout.")


class CheckedStep(Output):
    domain: str
    step: str
    message: str
    ok: bool
    code: str | None
    side: str | None
    remedy: str | None


class Diagnosed(Fallible):
    ok: bool
    steps: list[CheckedStep]


@operation("doctor", "person-only")
def doctor(context: Context, request: Examine) -> Diagnosed:
    """Check the database and each step that mail takes. Say whose side is broken, and how to mend it."""
    from federation.client.diagnosis import HERE, Step, summary
    from node.workspace import verifying

    address = request.address and names.parse_address(request.address)
    found = verifying.check_home(context.home, verifying.find_damage(context.db, values_too=True), clears=False)
    if found.problems:
        steps = [Step(HERE, "storage", found.problems[0], False, Code.STORAGE_FAILED, HERE, found.remedy)]
    elif context.member.address is None:
        raise not_joined()
    else:
        steps = run(_examine(context, address, quick=request.quick))
        steps.insert(0, Step(steps[0].domain, "storage", "The workspace and the spool are sound."))
    failure = summary(steps)
    return Diagnosed(
        ok=not failure,
        steps=[CheckedStep(**vars(each)) for each in steps],
        error=ErrorReport(code=RunCode.UNHEALTHY, message=failure) if failure else None,
    )


async def _examine(context: Context, address: str | None, *, quick: bool) -> "list[Step]":
    from federation.client.diagnosis import HERE, Diagnosis, Step
    from node.identity import resolvers

    me = context.vault.load(context.member.principal).principal
    prover = Prover(me.id, me.home, me.key("signing"), me.history.head)
    async with resolvers.resolving(context.home, context.db) as resolver:
        diagnosis = Diagnosis(resolver)

        async def way_to(domain: str, who: str, *, is_me: bool) -> None:
            if not (descriptor := await diagnosis.domain(domain)):
                return
            work = partial(resolver.by_principal, me.id, me.home) if is_me else partial(resolver.by_address, who)
            if found := await diagnosis.lookup(domain, who, work):
                await diagnosis.mailbox(prover, found, long_poll=is_me and not quick)
                if not is_me and contacts.pinned(context.db, who) not in (None, found.principal):
                    remedy = f"If you mean whoever holds it now, run `tidings contact repin {who}`."
                    message = f"{who} has changed hands since you met it."
                    diagnosis.note(Step(domain, "lookup", message, False, NodeCode.NAME_CHANGED, HERE, remedy))
            else:
                await diagnosis.relay(descriptor.relay_domain, long_poll=False)

        await way_to(me.home, context.member.address or "", is_me=True)
        if address:
            await way_to(names.domain_of(address), address, is_me=False)
        return diagnosis.finish()
