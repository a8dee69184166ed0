"""Commands for records: writing them, reading them, and sharing out the work."""

from pathlib import Path
from typing import Annotated, Any

import typer

from node import Workspace
from node.api import facets
from tidings.cli import inputs
from tidings.cli.shell import After, AsOf, IdArgument, In, Key, Limit, Reason, Result, Run, app, command, group

_WRITE, _READ, _WORK = "Writing", "Reading", "Work and views"

Body = Annotated[str | None, typer.Option(help="Markdown. Or --file.")]
BodyFile = Annotated[
    Path | None, typer.Option("--file", help="A UTF-8 file that holds the body, or - for the standard input.")
]
Facet = Annotated[
    list[str] | None, typer.Option("--facet", metavar="NAME=VALUE", help="Repeat a name for a list. NAME= removes it.")
]
Owner = Annotated[str | None, typer.Option(metavar="NAME", help="A member or an agent.")]
Lifecycle = Annotated[str | None, typer.Option(help="open, in_progress, blocked, completed or closed.")]
IfVersion = Annotated[str | None, typer.Option(metavar="VERSION", help="Write only if it is still at this version.")]
Type = Annotated[str | None, typer.Option("--type", help="One of the ten, such as Document or WorkItem.")]
Kind = Annotated[str | None, typer.Option(help="Such as note, task or decision.")]
Ids = Annotated[list[str] | None, typer.Option(metavar="ID")]
ReliesOn = Annotated[
    list[str] | None, typer.Option(metavar="ID", help="Or a strong reference. If it changes, this is at risk.")
]
Boundary = Annotated[str | None, typer.Option(help="`private`: no agent shares it unasked. Or `shareable`.")]
Archived = Annotated[bool, typer.Option("--archived", help="Archived records too.")]
Position = Annotated[str, typer.Option(help="agree, disagree or unsure.")]
Words = Annotated[str | None, typer.Option()]


@command(app, "new", "written", _WRITE)
def new(
    workspace: Workspace,
    kind: Annotated[str, typer.Argument(help="note, task, decision, folder, or any other with --type.")],
    title: Annotated[str, typer.Option()],
    body: Body = None,
    file: BodyFile = None,
    folder: In = None,
    type_: Type = None,
    facet: Facet = None,
    owner: Owner = None,
    lifecycle: Lifecycle = None,
    derived_from: Ids = None,
    supersedes: Ids = None,
    relies_on: ReliesOn = None,
    boundary: Boundary = "shareable",
    private: Annotated[bool, typer.Option("--private", help="For a folder: only you can see it.")] = False,
    reason: Reason = None,
    key: Key = None,
    run: Run = None,
) -> Result:
    """Make a record."""
    links = {"derived_from": derived_from or [], "supersedes": supersedes or [], "relies_on": relies_on or []}
    content = {"title": title, "body": inputs.body(body, file) or "", "facets": parse_facets(facet)}
    shape = {"kind": kind, "type": type_, "folder": folder, "owner": owner, "lifecycle": lifecycle, "private": private}
    return workspace.call("new", **content, **shape, **links, boundary=boundary, reason=reason, key=key, run=run)


@command(app, "edit", "written", _WRITE)
def edit(
    workspace: Workspace,
    id_: IdArgument,
    title: Words = None,
    body: Body = None,
    file: BodyFile = None,
    folder: In = None,
    kind: Kind = None,
    facet: Facet = None,
    owner: Owner = None,
    lifecycle: Lifecycle = None,
    relies_on: ReliesOn = None,
    boundary: Boundary = None,
    minor: Annotated[bool, typer.Option("--minor", help="It puts nothing at risk.")] = False,
    if_version: IfVersion = None,
    reason: Reason = None,
    key: Key = None,
    run: Run = None,
) -> Result:
    """Change a record. What you do not give stays as it is."""
    content = {"title": title, "body": inputs.body(body, file), "facets": parse_facets(facet)}
    shape = {"kind": kind, "folder": folder, "owner": owner, "lifecycle": lifecycle, "boundary": boundary}
    how = {"relies_on": relies_on or [], "minor": minor, "if_version": if_version}
    return workspace.call("edit", id=id_, **content, **shape, **how, reason=reason, key=key, run=run)


@command(app, "link", "written", _WRITE)
def link(
    workspace: Workspace,
    source: str,
    relation: str,
    target: str,
    exact: Annotated[bool, typer.Option("--exact", help="The relation is not a misspelling.")] = False,
    reason: Reason = None,
    key: Key = None,
    run: Run = None,
) -> Result:
    """Link two records, as in `link A depends_on B`."""
    return workspace.call(
        "link", source=source, relation=relation, target=target, exact=exact, reason=reason, key=key, run=run
    )


@command(app, "unlink", "written", _WRITE)
def unlink(workspace: Workspace, source: str, relation: str, target: str, reason: Reason = None) -> Result:
    """Take a link away."""
    return workspace.call("unlink", source=source, relation=relation, target=target, reason=reason)


@command(app, "retype", "written", _WRITE)
def retype(
    workspace: Workspace,
    id_: IdArgument,
    type_: Annotated[str, typer.Argument(metavar="TYPE")],
    kind: Kind = None,
    reason: Reason = None,
) -> Result:
    """Correct a record's type."""
    return workspace.call("retype", id=id_, type=type_, kind=kind, reason=reason)


@command(app, "archive", "written", _WRITE)
def archive(workspace: Workspace, id_: IdArgument, reason: Reason = None) -> Result:
    """Take a record out of lists and searches."""
    return workspace.call("archive", id=id_, reason=reason)


@command(app, "unarchive", "written", _WRITE)
def unarchive(workspace: Workspace, id_: IdArgument, reason: Reason = None) -> Result:
    """Bring an archived record back."""
    return workspace.call("unarchive", id=id_, reason=reason)


@command(app, "delete", "written", _WRITE)
def delete(
    workspace: Workspace, id_: IdArgument, if_version: IfVersion = None, reason: Reason = None, key: Key = None
) -> Result:
    """Leave only a tombstone, for good. Its history stays."""
    return workspace.call("delete", id=id_, if_version=if_version, reason=reason, key=key)


@command(app, "erase", "written", _WRITE)
def erase(
    workspace: Workspace,
    id_: IdArgument,
    yes: Annotated[bool, typer.Option("--yes", help="It cannot be undone.")] = False,
    reason: Reason = None,
) -> Result:
    """Destroy a record's content, in every revision."""
    if not yes:
        raise typer.BadParameter("erasing cannot be undone, so add --yes.")
    return workspace.call("erase", id=id_, yes=True, reason=reason)


@command(app, "show", "record", _READ)
def show(workspace: Workspace, id_: IdArgument, as_of: AsOf = None) -> Result:
    """Show one record."""
    return workspace.call("show", id=id_, as_of=as_of)


@command(app, "list", "found", _READ)
def list_(
    workspace: Workspace,
    type_: Type = None,
    kind: Kind = None,
    lifecycle: Lifecycle = None,
    owner: Owner = None,
    folder: In = None,
    facet: Facet = None,
    linked_to: Annotated[str | None, typer.Option(metavar="ID")] = None,
    relation: Words = None,
    at_risk: Annotated[bool, typer.Option("--at-risk")] = False,
    archived: Archived = False,
    as_of: AsOf = None,
    limit: Limit = 50,
    after: After = None,
) -> Result:
    """List the records that meet every filter, the newest first."""
    shape = {
        "type": type_,
        "kind": kind,
        "lifecycle": lifecycle,
        "owner": owner,
        "folder": folder,
        "archived": archived,
    }
    links = {"linked_to": linked_to, "relation": relation, "at_risk": at_risk}
    return workspace.call("list", **shape, **links, facets=parse_facets(facet), as_of=as_of, limit=limit, after=after)


@command(app, "search", "found", _READ)
def search(
    workspace: Workspace,
    text: Annotated[list[str], typer.Argument(metavar="TEXT...")],
    type_: Type = None,
    kind: Kind = None,
    folder: In = None,
    archived: Archived = False,
    as_of: AsOf = None,
    limit: Limit = 50,
    after: After = None,
) -> Result:
    """List the records that have all these words."""
    shape = {"type": type_, "kind": kind, "folder": folder, "archived": archived}
    return workspace.call("search", text=" ".join(text), **shape, as_of=as_of, limit=limit, after=after)


@command(app, "history", "changes", _READ)
def history(
    workspace: Workspace, id_: IdArgument, as_of: AsOf = None, limit: Limit = 50, after: After = None
) -> Result:
    """List every change to a record, the newest first."""
    return workspace.call("history", id=id_, as_of=as_of, limit=limit, after=after)


@command(app, "diff", "difference", _READ)
def diff(
    workspace: Workspace,
    id_: IdArgument,
    start: Annotated[
        str | None, typer.Option("--from", help="A version or sequence number. Default: the one before.")
    ] = None,
    end: Annotated[str | None, typer.Option("--to", help="Default: the present one.")] = None,
) -> Result:
    """Compare two revisions of a record."""
    return workspace.call("diff", id=id_, start=start, end=end)


@command(app, "changes", "changes", _READ)
def changes(
    workspace: Workspace,
    since: Annotated[int, typer.Option(min=0, metavar="N")] = 0,
    limit: Limit = 50,
    after: After = None,
) -> Result:
    """List what has changed since a sequence number, the oldest first."""
    return workspace.call("changes", since=since, limit=limit, after=after)


@command(app, "claim", "claimed", _WORK)
def claim(
    workspace: Workspace,
    id_: IdArgument,
    seconds: Annotated[int, typer.Option(help="It lapses then.")] = 900,
    take: Annotated[bool, typer.Option("--take", help="Take it from whoever holds it.")] = False,
    run: Run = None,
) -> Result:
    """Say that you are working on a record, or renew that."""
    return workspace.call("claim", id=id_, seconds=seconds, take=take, run=run)


@command(app, "release", "written", _WORK)
def release(workspace: Workspace, id_: IdArgument) -> Result:
    """Give up your claim."""
    return workspace.call("release", id=id_)


@command(app, "succeed", "found", _WORK)
def succeed(workspace: Workspace, holder: str, successor: str, reason: Reason = None) -> Result:
    """Hand a member's or an agent's unfinished tasks to a successor."""
    return workspace.call("succeed", holder=holder, successor=successor, reason=reason)


runs = group(app, "run", "Group writes under an intent, to resume later.", _WORK)


@command(runs, "start", "run_started")
def run_start(workspace: Workspace, intent: str, parent: Run = None) -> Result:
    """Start a run. Give its key to later writes with --run."""
    return workspace.call("run_start", intent=intent, parent=parent)


@command(runs, "show", "run")
def run_show(workspace: Workspace, run: str) -> Result:
    """Show a run's intent, its changes and its claims."""
    return workspace.call("run_show", run=run)


@command(app, "stance", "written", _WORK)
def stance(
    workspace: Workspace,
    id_: IdArgument,
    holder: Annotated[str | None, typer.Option(help="Who expresses the view. Default: you.")] = None,
    position: Position = "agree",
    view: Words = None,
    confidence: Words = None,
    passage: Words = None,
    evidence: Ids = None,
    if_version: IfVersion = None,
) -> Result:
    """Record that someone expresses a view of a record."""
    about = {
        "position": position,
        "view": view,
        "confidence": confidence,
        "passage": passage,
        "evidence": evidence or [],
    }
    return workspace.call("stance", id=id_, holder=holder, **about, if_version=if_version)


@command(app, "endorse", "written", _WORK)
def endorse(
    workspace: Workspace,
    id_: IdArgument,
    position: Position = "agree",
    view: Words = None,
    confidence: Words = None,
    passage: Words = None,
    evidence: Ids = None,
    if_version: IfVersion = None,
) -> Result:
    """Put your own name to a view of a record as it is now."""
    about = {
        "position": position,
        "view": view,
        "confidence": confidence,
        "passage": passage,
        "evidence": evidence or [],
    }
    return workspace.call("endorse", id=id_, **about, if_version=if_version)


def parse_facets(given: list[str] | None) -> dict[str, Any]:
    try:
        return facets.parse(given or ())
    except ValueError:
        raise typer.BadParameter("--facet is NAME=VALUE.") from None
