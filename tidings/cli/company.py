"""Commands for administrators: who they are, the company's rules, and the audit log."""

from pathlib import Path
from typing import Annotated

from federation.files import drafting, require_absent
from node import Workspace
from tidings.cli.declaring import Panel
from tidings.cli.options import FROM_FILE, Spelling
from tidings.cli.printing import Result, count, fields, joined, page, say, when

panel = Panel("The company")
panel.group("admin", "Say who administers the workspace.")
panel.group("company", "Set the rules that stand above every member's.")
panel.group("audit", "Read and export the log of sign-ins, tokens, grants, approvals and disclosures.")


@panel.command("admin add NAME")
@panel.command("admin remove NAME")
def _administrators(result: Result) -> None:
    fields({"Administrators": ", ".join(result["administrators"])})
    if result["revoked"]:
        say(f"Ended {count(result['revoked'], 'token')} that they had issued in others' names.")


@panel.command("company show", version=Spelling("N", checked=True))
def _text(result: Result) -> None:
    print(result["text"], end="")


@panel.command("company apply TEXT", text=FROM_FILE, if_version=Spelling("N", checked=True))
def _applied(result: Result) -> None:
    say(f"Version {result['version']} of the company's rules is in force.")
    if result["ingested"] or result["refused"]:
        say(f"Of the mail that was held, {result['ingested']:,} admitted and {result['refused']:,} refused.")
    if result["stopped"]:
        say(f"Stopped on the way to a blocked domain: {result['stopped']:,}.")


@panel.command("audit list", member="NAME")
def _entries(result: Result) -> None:
    def details(entry: Result) -> str:
        shown = (f"{name}: {value}" for name, value in entry["details"].items() if value not in (None, [], {}))
        return joined(*shown, entry["reason"])

    who = ("By", lambda entry: joined(entry["member"], entry["agent"], entry["acting_for"]))
    page(result, "Nothing was logged.", ("When", lambda entry: when(entry["time"])), "Event", who, ("What", details))


def _exported(result: Result) -> None:
    say(f"Wrote {result['file']}. Entries: {result['entries']:,}.")


@panel.by_hand(
    "audit export FILE",
    _exported,
    doing="Exporting",
    member="NAME",
    limit=None,
    after=None,
    format=Spelling("FORMAT", "jsonl or csv. By default, csv if the file's name ends so."),
)
def _export(workspace: Workspace, given: Result, file: Annotated[Path, "A new file, on this machine."]) -> Result:
    """Write the audit log to a file, as JSON Lines or CSV."""
    require_absent(file)
    asked, entries = {"format": "csv" if file.suffix.lower() == ".csv" else "jsonl", **given}, 0
    with drafting(file, replace=False) as out:
        while True:
            found = workspace.call("audit_export", **asked)
            out.write(found["text"].encode())
            entries, asked["after"] = entries + found["entries"], found["next"]
            if not found["next"]:
                return {"file": str(file.resolve()), "entries": entries}
