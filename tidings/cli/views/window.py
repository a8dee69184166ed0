"""What the commands about the window print."""

from tidings.cli.shell import Result
from tidings.cli.views.print import author, count, fields, quoted, say, short, warnings


def packet(result: Result) -> None:
    for item in result["items"]:
        marks = warnings({"suspect": False, "other_holder": False} | item)
        by = author({"author": "someone"} | item)
        say(f"{item['kind']} {short(item['id'])} by {by}{f' [{marks}]' if marks else ''}: {item['title']}", "bold")
        say(item["why"], "dim")
        if "rivals" in item:
            say(f"It may disagree with {', '.join(map(short, item['rivals']))}.", "yellow")
        if item["body"]:
            quoted(item["body"], marked=True)
        if "cut" in item:
            say(f"{count(item['cut'], 'more character')}: see `tidings show {short(item['id'])}`.", "dim")
        say()
    if result["omitted"]:
        say(f"The budget left out {count(result['omitted'], 'record')}. Raise --budget to see more.", "yellow")
    elif not result["items"]:
        say("There is nothing.")
    if result["halted"]:
        say(f"Halted: {count(result['halted'], 'proposal')}. See `tidings approvals list`.", "yellow")


def proposals(result: Result) -> None:
    for item in result["items"]:
        say(f"{short(item['id'])}: {item['why']}")
        if item["halt"]:
            say(f"A person decides: `tidings approvals show {short(item['halt'])}`.", "yellow")
        elif item["state"] == "admitted" and not item["resident"]:
            say("Propose it --for an open task or a standing decision, or link one to it.", "dim")


def halt(result: Result) -> None:
    fields(("Halt", result["id"]), ("State", result["state"]), *(("Why", why) for why in result["why"]))
    fields(*[("Reason", result["reason"])] * bool(result["reason"]))
    for item in result["proposals"]:
        say()
        fields((item["kind"].capitalize(), item["id"]), ("Title", item["title"]), ("By", author(item)))
        fields(*(("Replaces", each) for each in item["supersedes"]), *(("Subject", each) for each in item["subjects"]))
        fields(("Now", ", ".join(filter(None, (item["place"] or "retired", warnings(item))))))
        if item["body"]:
            quoted(item["body"], marked=True)
    if result["state"] == "pending":
        say()
        say("`approvals approve` admits them all, or only those that you --keep. `decline` admits none.", "dim")
    elif result["state"] == "declined" and any(item["supersedes"] for item in result["proposals"]):
        say("What they replace stays superseded, until you `tidings unlink NEW supersedes OLD` for each.", "yellow")


def halt_figures(result: Result) -> None:
    fields(("Proposed", f"{result['proposed']:,}"), ("Halted", f"{result['halted']:,} ({result['rate']:.1%})"))
    fields(("Halts", f"{result['halts']:,}, with {result['pending']:,} pending"))
    fields(*(("Cause", f"{name}: {number:,}") for name, number in result["causes"].items()))
    if result["median_seconds"] is not None:
        fields(
            (
                "Resolved",
                f"in {result['median_seconds']:,} s at the median, and {result['longest_seconds']:,} s at most",
            )
        )


def constitution_applied(result: Result) -> None:
    say(f"The constitution is at version {result['version']}.")
