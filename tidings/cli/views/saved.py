"""What the commands about views and suggestions print."""

from tidings.cli.shell import Result
from tidings.cli.views.print import author, say, short, table, warnings, when
from tidings.cli.views.records import changed_lines


def rendered(result: Result) -> None:
    say(result["title"] + f" (frozen {when(result['time'])})" * result["frozen"], "bold")
    for section in result["sections"]:
        rows = {item["id"]: _row(item, result["columns"]) for item in section["items"]}
        for group in section["groups"] or [{"name": "", "ids": list(rows)}]:
            if heading := ": ".join(
                filter(None, (section["name"], "(none)" if group["name"] is None else group["name"]))
            ):
                say()
                say(f"{heading} ({len(group['ids'])})", "bold")
            if group["ids"]:
                headings = (
                    "Id",
                    "Title",
                    *(each.replace("_", " ").capitalize() for each in result["columns"]),
                    "Notes",
                )
                table(headings, (rows[id_] for id_ in group["ids"]))
            elif not heading:
                say("Nothing was found.")
        if section["more"]:
            say("There are more than it shows.", "dim")


def suggestions(result: Result) -> None:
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
    if result["next"]:
        say(f"There are more: add --after {result['next']}.", "dim")


def link(result: Result) -> None:
    say(result["url"])


def _row(item: Result, columns: list[str]) -> list[str]:
    values = (item["values"][name] for name in columns)
    cells = (
        "" if each is None else ", ".join(map(str, each)) if isinstance(each, list) else str(each) for each in values
    )
    notes = filter(None, (warnings({**item, "lifecycle": None}), "changed since" * item["changed"]))
    return [short(item["id"]), item["title"], *cells, ", ".join(notes)]
