"""What the commands about records print."""

import json
from collections.abc import Iterable

from tidings.cli.shell import Result
from tidings.cli.views.print import author, count, fields, page, quoted, say, short, warnings, when

_SUPERSEDED = {"withheld": "a record that you cannot see"}
_SAID = {"revised": "Its sender has revised it, and has not shared that.", "retracted": "Its sender has retracted it."}
_CAUSES = {
    "withheld": "",
    "reported": "is at risk by its sender's word",
    "source_changed": "relies on a file or a commit that has changed",
}


def written(result: Result) -> None:
    say(result["id"], "bold")
    changed = f"Change {result['seq']}" if result["seq"] != result["before"] else "Nothing changed"
    say(f"{changed}; version {short(result['version'])}.", "dim")
    if result.get("at_risk"):
        say("It is AT RISK: something that it relies on is out of date. See `tidings why`, and `reaffirm`.", "yellow")
    if result.get("halted"):
        say("The gate has HALTED it, with any rivals, until a person decides. See `tidings approvals list`.", "yellow")
    if "unsent" in result:
        say("Others are to be told of this, and no node is running. Run `tidings sync`.", "yellow")
    if "seen_by" in result:
        say(f"It is in {result['path']}, and is seen by {', '.join(result['seen_by'])}.", "dim")


def record(result: Result) -> None:
    is_message = result.get("type", "Message") == "Message"  # what is held has no type yet
    fields(("Id", result["id"]), ("From" if is_message else "By", author(result)))
    fields(("To", ", ".join(result["to"])) if is_message else ("Kind", f"{result['kind']} ({result['type']})"))
    fields(
        ("Written", when(result["time"])), ("Subject", result["subject"]) if is_message else ("Title", result["title"])
    )
    labels = {
        "lifecycle": "Lifecycle",
        "owner": "Owner",
        "path": "Folder",
        "version": "Version",
        "edited_by_agent": "Agent",
        "gate": "Gate",
    }
    fields(*((label, result[name]) for name, label in labels.items() if result.get(name)))
    if len(result.get("seen_by", ())) > 1:
        fields(("Seen by", ", ".join(result["seen_by"])))
    if result["expect"] not in (None, "none"):
        fields(("Expects", result["expect"]))
    fields(
        *(
            ("Facet", f"{name} = {json.dumps(value, ensure_ascii=False)}")
            for name, value in result.get("facets", {}).items()
        )
    )
    if result.get("creator"):
        fields(("Made by", f"{result['creator']}, says its sender"))
    if not is_message and result["to"]:
        fields(("Shared", ", ".join(result["to"])))
    if result.get("boundary") == "private":
        fields(("Boundary", "private: no agent shares it without a person"))
    fields(*(("Source", each) for each in result.get("sources", ())))
    fields(*(("With it", f"{short(each['id'])} {each['subject']}") for each in result.get("shares", ())))
    attachments(result.get("attachments", ()))
    for link in result.get("links", ()):
        other = f"{short(link['id'])} {link['title']}{' (external)' * link['external']}"
        relation = link["relation"]
        fields(("Link", f"{relation} {other}" if link["direction"] == "out" else f"{other}: {relation} this"))
    if result.get("more_links"):
        say("It has more links: see `tidings list --linked-to`.", "dim")
    for each in result.get("stances", ()):
        told = "" if each["by"] == each["holder"] else f", says {each['by']}"
        earlier = "" if each["current"] else ", of an earlier version"
        fields(("Stance", f"{each['holder']} {each['mode']}: {each['position']}{told}{earlier}"))
    if claim := result.get("claim"):
        fields(("Claimed", f"by {claim['holder']} until {when(claim['until'])}"))
    _warn(result)
    say()
    quoted(result["body"], marked=result["external"])


def attachments(files: Iterable[Result]) -> None:
    for file in files:
        state = "" if file["complete"] else f", INCOMPLETE: {file['received']:,} have come"
        fields(("File", f"{short(file['id'])} ({count(file['size'], 'byte')}{state}) {file['name']}"))


def found(result: Result, empty: str = "Nothing was found.") -> None:
    rows = ((short(i["id"]), i["kind"], when(i["time"]), author(i), i["title"], warnings(i)) for i in result["items"])
    page(result, ("Id", "Kind", "Written", "By", "Title", "Notes"), rows, empty)


def changes(result: Result) -> None:
    def what(item: Result) -> str:
        link = f" {item['relation']} {short(item['target'])}" if item["target"] else ""
        return f"{item['action']}{link}{f': {reason}' if (reason := item['reason'] or item['rule']) else ''}"

    rows = (
        (str(i["seq"]), when(i["at"]), i["by_agent"] or i["actor"], what(i), short(i["id"]), i["title"], warnings(i))
        for i in result["items"]
    )
    page(result, ("Seq", "When", "Who", "What", "Id", "Title", "It is now"), rows, "Nothing has changed.")


def difference(result: Result) -> None:
    fields(("From", result["start"]), ("To", result["end"]))
    for name, pair in result["fields"].items():
        fields((name.title(), " -> ".join(json.dumps(value, ensure_ascii=False) for value in pair)))
    changed_lines(result["body"])
    if not result["fields"] and not result["body"]:
        say("They do not differ.")


def changed_lines(diff: str) -> None:
    for line in diff.split("\n") if diff else ():
        say(line.expandtabs(4), {"+": "green", "-": "red", "@": "dim"}.get(line[:1], ""))


def claimed(result: Result) -> None:
    if claim := result["claim"]:
        say(f"{claim['holder']} holds it until {when(claim['until'])}.")
    for other in result["others"]:
        say(f"It depends on {short(other['id'])}, which {other['holder']} holds.", "yellow")


def run_started(result: Result) -> None:
    say(result["run"], "bold")


def run(result: Result) -> None:
    fields(
        ("Run", result["run"]), ("Intent", result["intent"] or "none was given"), ("Parent", result["parent"] or "none")
    )
    fields(*(("Claims", f"{each['id']} until {when(each['until'])}") for each in result["claims"]))
    changes({"items": result["changes"], "next": None})


def _warn(result: Result) -> None:
    if result.get("as_of") != result.get("head"):
        say(f"As of change {result['as_of']}. The workspace is at {result['head']}.", "yellow")
    if result.get("status", "live") != "live":
        say(f"It is {result['status']}.", "bold red")
    for id_ in result.get("superseded_by", ()):
        say(f"Superseded by {_SUPERSEDED.get(id_, id_)}.", "bold red")
    if result["external"] and (said := _SAID.get(result.get("freshness", ""))) and result["status"] == "live":
        say(said, "bold red")
    for risk in result.get("risks", ()):
        steps = [f"relies on {_SUPERSEDED.get(id_, short(id_))}" for id_ in risk["path"]]
        steps += filter(None, [_CAUSES.get(risk["cause"], f"was {risk['cause']}")])
        say(f"At risk: it {', which '.join(steps)}.", "bold red")
    if result.get("disputed"):
        say("Disputed: there are stances both for and against it.", "yellow")
    if result["suspect"]:
        say("Suspect: its sender has since said that their keys may have been stolen when it came.", "bold red")
    if result["other_holder"]:
        say(f"This is not the {result['from']} that the workspace knows by that address.", "bold red")
    if result["external"]:
        say("External: this text came from outside the workspace.", "yellow")
