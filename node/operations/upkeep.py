"""Exchanging mail once, checking the workspace, and exporting it."""

from contextlib import closing
from pathlib import Path

from pydantic import Field

from federation.core.errors import TidingsError
from federation.files import drafting, require_absent
from node.access import member_states
from node.attention import hooks
from node.errors import NodeCode, denied, not_joined
from node.fields import ErrorReport, Fallible, Input, LocalPath, Nothing, Output
from node.home import Home
from node.mail.outbound import delivery_status
from node.operations.context import Context
from node.operations.identity.addresses import obstacles
from node.operations.mail.progress import Chunks
from node.operations.registry import operation
from node.workspace.opening import open_file


class Synced(Fallible):
    sent: int
    ingested: int
    held: int
    problems: list[ErrorReport]
    """Why some mail still waits."""
    attachments: Chunks | None
    """Of those that are on their way out."""


class Verified(Fallible):
    ok: bool
    events: int
    signatures: int
    problems: list[str]


class Rebuilt(Output):
    events: int
    mended: list[str] = Field(description="What was damaged, or differed from the log.")


class Export(Input):
    file: LocalPath


class Exported(Verified):
    file: Path


@operation("sync", "write")
def sync(context: Context, request: Nothing) -> Synced:
    """Send what waits, ignoring backoff; then collect, ingest and answer. A running node is asked to do it."""
    from federation.service.running import run
    from node.runtime import lifecycle

    member = context.member.principal
    if context.caller.terms.folders is not None:
        raise denied("`sync` reports on all your member's mail, and your grant has only some folders.")
    is_changing = context.vault.has(member) and context.vault.label(member).change is not None
    if not is_changing:
        member_states.require_active(context.db, member)
    if context.member.address is None and not is_changing:
        raise not_joined()
    before = delivery_status.totals(context.db, member)
    failure, unchecked = run(lifecycle.sync(context.home, context.db, context.vault, member))
    sent, ingested, held = delivery_status.since(context.db, member, before)
    done, total = delivery_status.transferring(context.db, member)
    problems = obstacles(context)
    try:
        hooks.command(context.db)
    except TidingsError as mistake:
        problems.append(ErrorReport.of(mistake))
    if (state := member_states.of(context.db, member).state) == "fenced":
        failure = member_states.refusal(state)
    elif unchecked and (state != "active" or not failure):
        problems.append(ErrorReport.of(unchecked.within("Your own history could not be checked")))
        failure = unchecked if state != "active" else None
    error = ErrorReport.of(failure) if failure else None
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
    """Check every table and index, replay both logs, compare the result, and check every foreign signature, offline."""
    from node.workspace import verifying

    found = verifying.check_home(context.home, verifying.verify(context.db))
    error = None
    if found.problems:
        message = f"The workspace was altered or damaged. {found.problems[0]} {found.remedy}"
        error = ErrorReport(code=NodeCode.VERIFY_FAILED, message=message)
    return Verified(**vars(found), ok=error is None, error=error)


@operation("rebuild", "person-only", owner=True)
def rebuild(context: Context, request: Nothing) -> Rebuilt:
    """Make every projection and index again from the log. No id changes, and no answer that was right."""
    from node.workspace import rebuilding, verifying

    done = rebuilding.rebuild(context.home, context.db)
    verifying.check_home(context.home, verifying.Findings())
    return Rebuilt(events=done.events, mended=done.problems)


@operation("export", "person-only", owner=True)
def export(context: Context, request: Export) -> Exported:
    """Write a verified copy of the workspace, with no keys. Named as the home, it is a standby that can be read."""
    from node.workspace import verifying

    require_absent(request.file)
    with drafting(request.file, replace=False) as file:
        context.db.copy_to(Path(file.name))
        with closing(open_file(Home(Path(file.name)))) as copy:
            found = verifying.verify(copy)
        if found.problems:
            raise TidingsError(NodeCode.VERIFY_FAILED, f"Nothing was exported. {found.problems[0]}")
    return Exported(**vars(found), ok=True, file=request.file)
