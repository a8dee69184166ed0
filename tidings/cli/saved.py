"""Commands for views and suggestions."""

from typing import Annotated

import typer

from node import Workspace
from tidings.cli import inputs
from tidings.cli.records import Body, BodyFile, Facet, IfVersion, Kind, Lifecycle, Owner, Type, Words, parse_facets
from tidings.cli.shell import After, AsOf, IdArgument, In, Key, Limit, Reason, Result, app, command, group

_PANEL = "Work and views"

view = group(app, "view", "Saved queries, as a list, a table or a board.", _PANEL)


@command(view, "new", "written")
def view_new(
    workspace: Workspace,
    title: Annotated[str, typer.Option()],
    layout: Annotated[str, typer.Option(help="list, table or board.")] = "list",
    column: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Of a table: a field or a facet.")] = None,
    group_by: Annotated[str, typer.Option(metavar="NAME", help="Of a board: a field or a facet.")] = "lifecycle",
    text: Annotated[str | None, typer.Option(help="Words to search for.")] = None,
    type_: Type = None,
    kind: Kind = None,
    lifecycle: Lifecycle = None,
    owner: Owner = None,
    facet: Facet = None,
    of: Annotated[str | None, typer.Option(metavar="FOLDER", help="Only what is in that folder.")] = None,
    at_risk: Annotated[bool, typer.Option("--at-risk")] = False,
    folder: In = None,
    key: Key = None,
) -> Result:
    """Make a view of one query. For more, edit its body."""
    query = {"text": text, "type": type_, "kind": kind, "lifecycle": lifecycle, "owner": owner, "folder": of}
    shape = {"layout": layout, "columns": column or [], "group_by": group_by}
    queries = [query | {"facets": parse_facets(facet), "at_risk": at_risk}]
    return workspace.call("view_new", title=title, **shape, query=queries, folder=folder, key=key)


@command(view, "show", "rendered")
def view_show(workspace: Workspace, id_: IdArgument, as_of: AsOf = None) -> Result:
    """Show what a view finds for you, or what a frozen one held."""
    return workspace.call("view_show", id=id_, as_of=as_of)


@command(view, "list", "found")
def view_list(
    workspace: Workspace,
    frozen: Annotated[bool, typer.Option("--frozen", help="The frozen ones instead.")] = False,
    limit: Limit = 50,
    after: After = None,
) -> Result:
    """List the views."""
    return workspace.call("list", kind="frozen_view" if frozen else "view", limit=limit, after=after)


@command(view, "freeze", "written")
def view_freeze(
    workspace: Workspace, id_: IdArgument, title: Words = None, as_of: AsOf = None, folder: In = None, key: Key = None
) -> Result:
    """Make a sealed record of exactly what a view shows. Without --in, only you see it."""
    return workspace.call("view_freeze", id=id_, title=title, as_of=as_of, folder=folder, key=key)


@command(app, "suggest", "written", _PANEL)
def suggest(
    workspace: Workspace,
    id_: IdArgument,
    title: Words = None,
    body: Body = None,
    file: BodyFile = None,
    if_version: IfVersion = None,
    reason: Reason = None,
    key: Key = None,
) -> Result:
    """Propose a new title or body for a record."""
    words = {"title": title, "body": inputs.body(body, file)}
    return workspace.call("suggest", id=id_, **words, if_version=if_version, reason=reason, key=key)


suggestion = group(app, "suggestion", "Decide on what others have proposed.", _PANEL)


@command(suggestion, "list", "suggestions")
def suggestion_list(
    workspace: Workspace,
    id_: Annotated[str | None, typer.Argument(metavar="[ID]", help="Only those for this record.")] = None,
    limit: Limit = 50,
    after: After = None,
) -> Result:
    """List the open suggestions, each with its differences."""
    return workspace.call("suggestion_list", id=id_, limit=limit, after=after)


@command(suggestion, "accept", "written")
def suggestion_accept(workspace: Workspace, id_: IdArgument, reason: Reason = None) -> Result:
    """Edit the record as the suggestion says."""
    return workspace.call("suggestion_accept", id=id_, reason=reason)


@command(suggestion, "reject", "written")
def suggestion_reject(workspace: Workspace, id_: IdArgument, reason: Reason = None) -> Result:
    """Leave the record as it is."""
    return workspace.call("suggestion_reject", id=id_, reason=reason)
