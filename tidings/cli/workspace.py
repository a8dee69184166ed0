"""Commands for setting a workspace up, checking it and exporting it."""

import json
from pathlib import Path
from typing import Annotated

import typer

import node
from federation.files import require_absent, write_file
from node import Workspace
from node.errors import invalid
from tidings.cli import inputs
from tidings.cli.declaring import Panel
from tidings.cli.options import Spelling
from tidings.cli.printing import Result, count, fields, joined, page, problems, say, says, table, to_check, when
from tidings.cli.shell import counting, working

panel = Panel("Workspace")

_MARKS = {
    "at_risk": "AT RISK",
    "suspect": "SUSPECT",
    "silent": "SILENT",
    "lost_by_author": "LOST BY ITS AUTHOR",
    "state_disputed": "DISPUTED",
}


@panel.command("join INVITE")
@panel.command("init")
def _created(result: Result) -> None:
    me(result)
    if result["recovery_file"] is None:
        return
    fields({"Recovery": result["recovery_file"]})
    if result["home"] is None:
        say("That is where the recovery file was written, on the node's machine. Its owner hands it over to you.")
    else:
        say("The recovery file holds the one key that outranks all others. Move it somewhere safe, off this machine.")


@panel.command("whoami")
def me(result: Result) -> None:
    address = result["address"] or "none yet: run `tidings join INVITE`"
    fields({"Address": address, "Principal": result["principal"], "Folder": result["home"] or "the node's"})
    if result["agent"]:
        say(f"You are the agent {result['agent']}, and act for {result['name']}.")
    if result.get("provisional"):
        say("Your recovery is provisional: the home that you left has not logged it. See `tidings doctor`.", "yellow")
    if result["standing"] != "active":
        say(f"This home is {result['standing']}: it neither sends nor collects.", "bold red")
    if result["standing"] == "behind":
        say("Another copy of it has spoken since. Use that one or, to go on here, run `tidings takeover`.")


@panel.command("takeover", doing="Taking over")
def _taken_over(result: Result) -> None:
    me(result)
    say(f"This home now speaks for {', '.join(result['members'])}, under new keys. Any other copy of it stops.")
    say(
        f"Contacts send again what they have sent since {when(result['since'])}. Run `tidings sync`, and make a backup."
    )
    if result["removed"]:
        say(f"The other copy had removed {', '.join(result['removed'])}, and so has this one now.")
    say("What it cannot get back:", "bold")
    for loss in result["missing"]:
        say(f"- {loss['message']}")
    to_check(result)
    problems(result)


peer_added = says("{domain} will be looked for at {url}.")
peer_removed = says("{domain} is no longer listed.")

panel.group("peer", "Reach domains that have no public address.")
panel.command("peer add DOMAIN URL", peer_added)
panel.command("peer remove DOMAIN", peer_removed)


@panel.command("peer list")
def peers(result: Result) -> None:
    page(result, "No domain is listed.", "Domain", "URL")


@panel.command("peer repin DOMAIN")
def repinned(result: Result) -> None:
    fields({"Domain": result["domain"], "Was": result["previous"] or "not pinned", "Now": result["authority"]})
    problems(result)


def _verified(result: Result) -> None:
    if "sealed_by" in result:
        from tidings.cli.legal import disclosure_verified

        disclosure_verified(result)
        return
    if "exporter" in result:
        _chain_verified(result)
        return
    for problem in result["problems"]:
        say(problem, "red")
    if result["ok"]:
        events, signatures = count(result["events"], "event"), count(result["signatures"], "foreign signature")
        say(f"The workspace is sound: {events} replayed, {signatures} checked.", "green")


def _chain_verified(result: Result) -> None:
    def notes(item: Result) -> str:
        marks = [mark for name, mark in _MARKS.items() if item[name]]
        return joined(item["freshness"].removeprefix("current"), *marks)

    confirmed = ("Confirmed", lambda item: when(item["confirmed"]) if item["confirmed"] else "")
    table(
        result["items"], "Id", "Kind", ("By", "from"), "Title", ("Signed by", "signed_by"), confirmed, ("Notes", notes)
    )
    say()
    exporter = result["exporter"]
    fields({"Exported": f"{when(result['time'])} by {exporter['address'] or exporter['principal']}"})
    signers = (each for each in (exporter, *result["signers"]) if each["address"])
    keys = (f"{each['address'].partition('@')[2]} has the authority key {each['authority']}" for each in signers)
    fields({"Domain": dict.fromkeys(keys)})
    checks = f"{count(result['signatures'], 'foreign signature')} and {count(result['receipts'], 'receipt')}"
    say(f"The chain is sound: its seal, {checks} hold.", "green")
    say("Compare each authority key with the one that its domain publishes. The file cannot vouch for those.", "dim")


@panel.by_hand("verify [FILE]", _verified, doing="Verifying")
def _verify(
    workspace: Workspace,
    given: Result,
    file: Annotated[
        Path | None, "A chain from `export --chain`, or a folder from `disclose`. It needs no workspace."
    ] = None,
    chain: Annotated[Path | None, "The same."] = None,
) -> Result:
    """Check every table, replay the logs and check each foreign signature, offline. Or a chain, or a disclosure."""
    import zipfile

    if file and file.is_file() and zipfile.is_zipfile(file):
        raise invalid(f"{file} is a ZIP file. Unzip it into a new folder, and run `tidings verify` on that folder.")
    if file and file.is_dir():
        return node.verify_disclosure(file, workspace.progress)
    return node.verify_chain(path) if (path := file or chain) else workspace.call("verify", **given)


@panel.command("rebuild", doing="Rebuilding")
def rebuilt(result: Result) -> None:
    for each in result["mended"]:
        say(f"Mended: {each}")
    say(f"Replayed {count(result['events'], 'event')}. Every table and index is now as the log has it.")


@panel.command("doctor [ADDRESS]", doing="Checking")
def diagnosis(result: Result) -> None:
    for step in result["steps"]:
        verdict, style = ("ok", "") if step["ok"] else ("FAILED", "red")
        say(f"{verdict:<7}{step['domain']}, {step['step']}: {step['message']}", style)
        if step["side"]:
            say(f"       Whose side: {step['side']}.")
        if step["remedy"]:
            say(f"       {step['remedy']}", "yellow")


def _exported(result: Result) -> None:
    if "dir" in result:
        say(f"Wrote {count(len(result['items']), 'file')} in {result['dir']}. They are not encrypted.")
    elif "records" in result:
        say(f"Wrote {result['file']}, with {count(result['records'], 'record')}. It is not encrypted.")
        say(f"Anyone can check it, offline, with `tidings verify {result['file']}`.", "dim")
    else:
        say(f"Wrote {result['file']}, and verified its {count(result['events'], 'event')}. It is not encrypted.")
        say(f"Read it with `tidings list --home {result['file']}`.", "dim")


@panel.by_hand("export FILE", _exported)
def _export(
    workspace: Workspace,
    given: Result,
    chain: Annotated[str | None, Spelling("ID", "Only the chain behind that, for an auditor.")] = None,
    markdown: Annotated[bool, "FILE is a new folder, for a file a record."] = False,
    folder: Annotated[str | None, Spelling("--in FOLDER", "With --markdown: only that.")] = None,
) -> Result:
    if (markdown and chain) or (folder and not markdown):
        raise typer.BadParameter("--in goes with --markdown, and --chain with neither.")
    file = given["file"]
    with counting(workspace) if markdown else working("Exporting"):
        if markdown:
            return workspace.call("export_markdown", dir=file, folder=folder)
        if chain is None:
            return workspace.call("export", **given)
        require_absent(file)
        result = workspace.call("export_chain", id=chain)
        write_file(file, result.pop("text").encode(), replace=False)
        return {"ok": True, "file": str(file.resolve()), **result}


@panel.by_hand("call OPERATION [ARGUMENTS]", lambda result: print(json.dumps(result, indent=2)))
def _call(workspace: Workspace, operation: str, arguments: Annotated[str, "A JSON object."] = "{}") -> Result:
    """Call any operation by name."""
    if not isinstance(given := inputs.parse_json(arguments), dict):
        raise typer.BadParameter("""the arguments are one JSON object, such as '{"limit": 5}'.""")
    return workspace.call(operation, **given)
