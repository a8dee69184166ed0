"""Exchanging mail once, checking the workspace, and exporting it."""

from contextlib import closing
from pathlib import Path

from federation.core.errors import TidingsError
from federation.files import drafting, require_absent
from federation.service.sqlite import connect_read_only
from node.errors import NodeCode
from node.attention import hooks
from node.access import member_states
from node.mail.outbound import delivery_status
from node.workspace.opening import SCHEMA
from node.operations.identity.addresses import obstacles
from node.fields import Fallible
from node.fields import Input
from node.fields import Nothing
from node.fields import Place
from node.fields import Problem
from node.operations.mail.progress import Chunks
from node.operations.registry import Context, operation


class Synced(Fallible):
    sent: int
    ingested: int
    held: int
    problems: list[Problem]
    """Why some mail still waits."""
    attachments: Chunks | None
    """Of those that are on their way out."""


class Verified(Fallible):
    ok: bool
    events: int
    signatures: int
    problems: list[str]


class Export(Input):
    file: Place


class Exported(Verified):
    file: Path


@operation("sync", "write")
def sync(context: Context, request: Nothing) -> Synced:
    """Send what waits, ignoring backoff; then collect, ingest and answer. A running node is asked to do it."""
    from federation.service.running import run
    from node.runtime import scheduler

    member = context.member.principal
    if context.caller.terms.folders is not None:
        raise TidingsError(
            NodeCode.DENIED, "`sync` reports on all your member's mail, and your grant has only some folders."
        )
    is_changing = context.vault.has(member) and context.vault.label(member).change is not None
    if not is_changing:
        member_states.require_active(context.db, member)
    if context.member.address is None and not is_changing:
        raise TidingsError(NodeCode.NOT_JOINED, "This workspace has no address yet. Run `tidings join INVITE`.")
    before = delivery_status.totals(context.db, member)
    failure, unchecked = run(scheduler.sync(context.home, context.db, context.vault, member))
    sent, ingested, held = delivery_status.since(context.db, member, before)
    done, total = delivery_status.transferring(context.db, member)
    problems = obstacles(context)
    try:
        hooks.command(context.db)
    except TidingsError as mistake:
        problems.append(Problem.of(mistake))
    if (state := member_states.of(context.db, member).state) == "fenced":
        failure = member_states.refusal(state)
    elif unchecked and (state != "active" or not failure):
        problems.append(Problem.of(unchecked.within("Your own history could not be checked")))
        failure = unchecked if state != "active" else None
    error = Problem.of(failure) if failure else None
    return Synced(
        sent=sent,
        attachments=Chunks(confirmed=done, total=total) if total else None,
        ingested=ingested,
        held=held,
        problems=problems,
        error=error,
    )


@operation("verify", "person-only", owner=True, writes=False)
def verify(context: Context, request: Nothing) -> Verified:
    """Replay both logs, compare the result with the live workspace, and check every foreign signature, offline."""
    from node.workspace import verifying as store

    findings = store.verify(context.db)
    problem = findings.problems[0] if findings.problems else None
    error = Problem(code=NodeCode.VERIFY_FAILED, message=f"The workspace was altered or damaged. {problem}")
    return Verified(**vars(findings), ok=problem is None, error=error if problem else None)


@operation("export", "person-only", owner=True)
def export(context: Context, request: Export) -> Exported:
    """Write a verified copy of the workspace, with no keys. Named as the home, it is a standby that can be read."""
    from node.workspace import verifying as store

    require_absent(request.file)
    with drafting(request.file, replace=False) as file:
        context.db.execute("VACUUM INTO ?", (file.name,))
        with closing(connect_read_only(Path(file.name), SCHEMA)) as copy:
            findings = store.verify(copy)
        if findings.problems:
            raise TidingsError(NodeCode.VERIFY_FAILED, f"Nothing was exported. {findings.problems[0]}")
    return Exported(**vars(findings), ok=True, file=request.file)
