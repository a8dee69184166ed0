"""What the commands about folders of Markdown print."""

from tidings.cli.shell import Result
from tidings.cli.views.print import count, fields, say, short, table
from tidings.cli.views.records import changed_lines

_LISTED = 40
_ADVICE = {
    "ahead": "Ahead: the record has changed. --write makes the changes above in the file.",
    "conflict": "Conflict: both sides are left as they are. Make them the same, or use --take-file or --take-record.",
    "missing": "Missing: the file is gone, and its record lives on.",
    "left_out": "Left out: the file no longer comes in, but its record can still be read. See `tidings erase`.",
    "retired": "Retired: the record was deleted, erased or hidden, and the file does not bring it back.",
}


def stock(result: Result) -> None:
    news = [item for item in result["items"] if item["state"] != "same"]
    news.sort(key=lambda item: item["state"] in ("new", "bound"))
    if news:
        table(("Id", "State", "Kind", "Path", "Notes"), map(_row, news[:_LISTED]))
    if len(news) > _LISTED:
        say(f"And {len(news) - _LISTED:,} more. --json lists them all.", "dim")
    for item in (each for each in news if each["difference"]):
        say(item["path"], "bold")
        changed_lines(item["difference"])
    left_out = [f"{path} ({why})" for path, why in result["left_out"].items() if why != "hidden"]
    fields(
        ("Files", _counted(result["counts"]) or "none"), *[("Kinds", _counted(result["kinds"]))] * bool(result["kinds"])
    )
    fields(
        *[("Left out", ", ".join(left_out[:10]) + f", and {len(left_out) - 10:,} more" * (len(left_out) > 10))]
        * bool(left_out)
    )
    fields(*[("Seen by", ", ".join(result["seen_by"]))] * bool(result["seen_by"]))
    _problems(result["problems"])
    for state in _ADVICE.keys() & result["counts"].keys():
        say(_ADVICE[state], "yellow")
    if not result["applied"]:
        say("Nothing was written. `tidings folder adopt DIR --apply` brings it in.", "dim")
    if result["agents_md"]:
        say()
        say("To route agents to the workspace, you may add this to the folder's AGENTS.md:", "dim")
        for line in ("", *result["agents_md"].splitlines()):
            say(line)


def reviewed(result: Result) -> None:
    _problems(result["items"])
    say(f"{count(result['files'], 'file')}, and {count(len(result['items']), 'problem')}.")


def _row(item: Result) -> list[str]:
    notes = [f"was {item['renamed_from']}"] * bool(item["renamed_from"]) + item["conflicts"]
    return [
        short(item["id"] or ""),
        item["state"].replace("_", " "),
        item["kind"] or "",
        item["path"],
        ", ".join(notes),
    ]


def _problems(problems: list[Result]) -> None:
    for each in problems:
        where = ":".join(str(part) for part in (each["path"] or short(each["id"]), each["line"]) if part)
        say(f"{where}: {each['problem'].replace('_', ' ')}: {each['message']}", "yellow")


def _counted(counts: Result) -> str:
    return ", ".join(f"{number:,} {name.replace('_', ' ')}" for name, number in counts.items())
