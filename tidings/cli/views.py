"""Commands for views, which are saved queries, and for suggested edits."""

from typing import Annotated

from node import Workspace
from tidings.cli.options import Spelling
from tidings.cli.printing import Column, Result, author, changed_lines, joined, more, say, short, table, warnings, when
from tidings.cli.records import found, work, written

work.group("view", "Saved queries, as a list, a table or a board.")


@work.by_hand("view new", written, columns="--column NAME", group_by="NAME", query=None)
def _new(
    workspace: Workspace,
    given: Result,
    text: Annotated[str | None, "Words to search for."] = None,
    type_: Annotated[str | None, "Such as Document or WorkItem."] = None,
    kind: str | None = None,
    lifecycle: Annotated[str | None, "Such as open or completed."] = None,
    owner: str | None = None,
    facets: Result | None = None,
    of: Annotated[str | None, Spelling("FOLDER", "Only what is in that folder.")] = None,
    at_risk: Annotated[bool, "Only what is at risk."] = False,
) -> Result:
    """Make a view of one query, with filters as in `list`. For more queries, edit its body."""
    query = {"text": text, "type": type_, "kind": kind, "lifecycle": lifecycle, "owner": owner, "folder": of}
    return workspace.call("view_new", query=[query | {"facets": facets or {}, "at_risk": at_risk}], **given)


@work.command("view show ID")
def _rendered(result: Result) -> None:
    say(result["title"] + (f" (frozen {when(result['time'])})" if result["frozen"] else ""), "bold")
    columns = ("Id", "Title", *map(_column, result["columns"]), ("Notes", _notes))
    for section in result["sections"]:
        rows = {item["id"]: item for item in section["items"]}
        for group in section["groups"] or [{"name": "", "ids": list(rows)}]:
            name = "(none)" if group["name"] is None else group["name"]
            if heading := ": ".join(filter(None, (section["name"], name))):
                say()
                say(f"{heading} ({len(group['ids'])})", "bold")
            if group["ids"]:
                table((rows[id_] for id_ in group["ids"]), *columns)
            elif not heading:
                say("Nothing was found.")
        if section["more"]:
            say("There are more than it shows.", "dim")


def _column(name: str) -> Column:
    return name.replace("_", " ").capitalize(), lambda item: item["values"][name]


def _notes(item: Result) -> str:
    return joined(warnings({**item, "lifecycle": None}), "changed since" if item["changed"] else None)


@work.by_hand("view list", found, calls="list", kind=None, type=None, among=None)
def _list(workspace: Workspace, given: Result, frozen: Annotated[bool, "The frozen ones instead."] = False) -> Result:
    """List the views."""
    return workspace.call("list", kind="frozen_view" if frozen else "view", **given)


work.command("view freeze ID", written)
work.command("suggest ID", written)
work.group("suggestion", "Decide on what others have proposed.")


@work.command("suggestion list [ID]")
def _suggestions(result: Result) -> None:
    for item in result["items"]:
        say(f"{short(item['id'])} by {author(item)}, for {short(item['about'])} {item['present_title']}", "bold")
        if item["reason"]:
            say(f"Why: {item['reason']}")
        if item["stale"]:
            say("The record has changed since, so this can only be rejected.", "yellow")
        elif item["title"] != item["present_title"]:
            say(f"New title: {item['title']}", "green")
        changed_lines(item["difference"])
    if not result["items"]:
        say("No suggestion is open.")
    more(result)


work.command("suggestion accept ID", written)
work.command("suggestion reject ID", written)
