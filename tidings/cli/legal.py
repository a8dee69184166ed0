"""Commands for disclosure, legal holds and retention."""

from pathlib import Path
from typing import Annotated

from node import Workspace
from node.errors import invalid
from tidings.cli.declaring import COUNTING, Panel
from tidings.cli.options import Spelling
from tidings.cli.printing import Result, count, fields, page, say, table, when

panel = Panel("Disclosure and retention")


def _once(usage: str, meaning: str) -> Spelling:
    """Spell an option that is refused if it is repeated, since to take the last would leave mail out unnoticed."""

    def only(given: list[str]) -> str | None:
        if len(given) > 1:
            raise invalid(f"Give {usage.partition(' ')[0]} once. For several, run the command for each.")
        return given[0] if given else None

    return Spelling(usage, meaning, typed_as=list[str], read=only)


_SELECTING: dict[str, Spelling | str | None] = {
    "correspondent": _once("--with WHO", "An address, a domain or a principal's id."),
    "folder": _once("--in FOLDER", "A folder, with those in it."),
}
_MATTER: dict[str, Spelling | str | None] = {
    **_SELECTING,
    "member": _once("--member NAME", "A member or a shared address, present or removed."),
    "since": "WHEN",
    "until": "WHEN",
}
_KEPT = {
    "legal_hold": "under a legal hold",
    "undelivered": "until they are delivered",
    "open": "while they are open",
    "relied_on": "for something that relies on them",
}


def disclosure_verified(result: Result) -> None:
    sealer = result["sealed_by"]
    signers = (each for each in (sealer, *result["signers"]) if each["address"])
    keys = (f"{each['address'].partition('@')[2]} has the authority key {each['authority']}" for each in signers)
    fields(
        {"Mail": result["selection"], "Reason": result["reason"], "Made": f"{when(result['time'])} by {result['by']}"}
    )
    fields({"Sealed by": sealer["address"] or sealer["principal"], "Domain": dict.fromkeys(keys)})
    for problem in result["problems"]:
        say(problem, "red")
    if result["ok"]:
        checks = f"{count(result['files'], 'file')} and {count(result['signatures'], 'foreign signature')}"
        say(f"The disclosure is sound: its seals, {checks} hold.", "green")
        say(
            "Compare each authority key with the one that its domain publishes. The folder cannot vouch for those.",
            "dim",
        )


def _disclosed(result: Result) -> None:
    counts = result["counts"]
    what = f"{count(counts['messages'], 'message')} and {count(counts['records'], 'shared record')}"
    say(f"Disclosed {what} ({result['selection']}): {counts['erased']} erased, and {counts['unadmitted']} more held.")
    if not result["parts"]:
        say("No mail matches. Check the spelling and the dates.", "yellow")
    for caution in result["cautions"]:
        say(caution, "yellow")
    say(f"Open {result['dir']}/index.html. The folder is not encrypted.")
    say(f"Anyone can check it, offline, with `tidings verify {result['dir']}`.", "dim")


@panel.by_hand("disclose DIR", _disclosed, doing=COUNTING, calls=None, **_MATTER)
def _disclose(workspace: Workspace, given: Result, dir: Annotated[Path, "A new folder, on this machine."]) -> Result:
    """Write all mail with a correspondent, of a member or of a period, for a lawyer to read and `verify` to check."""
    return workspace.disclose(dir, **given)


panel.group("legal-hold", "Keep mail and records from being destroyed.")
panel.group("retention", "Have mail and records erased after a period.")


@panel.command("legal-hold add", doing=None, **_MATTER)
@panel.command("legal-hold release ID", id=Spelling(help="Its number."))
def _hold(result: Result) -> None:
    fields({"Legal hold": str(result["id"]), "Covers": result["selection"], "Reason": result["reason"]})
    say("It is released." if result["released"] else "Nothing that it covers can be destroyed until it is released.")
    _coverage(result)


def _coverage(result: Result) -> None:
    if result.get("covers_now") == 0:
        say("It covers nothing so far. Check the spelling and the dates.", "yellow")
    elif "covers_now" in result:
        say(f"Messages and records that it covers so far: {result['covers_now']:,}.")


@panel.command("legal-hold list")
def _holds(result: Result) -> None:
    number, placed = ("No.", lambda each: str(each["id"])), ("Placed", lambda each: _done(each, "placed"))
    released = ("Released", lambda each: _done(each, "released"))
    page(result, "There has been no legal hold.", number, ("Covers", "selection"), "Reason", placed, released)


def _done(hold: Result, what: str) -> str:
    return f"{when(hold[what])} by {hold[f'{what}_by']}" if hold[what] else ""


@panel.command("retention add PERIOD", doing="Counting", **_SELECTING)
@panel.command("retention remove ID", id=Spelling(help="Its number."))
@panel.command("retention run", doing=COUNTING)
def _lapsing(result: Result) -> None:
    if rule := result["rule"]:
        name = f"Rule {rule['id']} erases" if rule["id"] else "Nothing was changed. The rule would erase"
        say(f"{name} mail and records ({rule['selection']}) {rule['period']} after their last change.")
        _coverage(result)
        if result["first_due"]:
            say(f"The first is past its period at {when(result['first_due'])}.")
    if result["items"]:
        arrived, title = ("Arrived", lambda each: when(each["arrived"])), ("Title", lambda each: each["title"] or "")
        table(result["items"], "Id", "Kind", arrived, title)
    say(f"Erased now: {result['erased']}. Due at the next run: {result['due']}.", "yellow" if result["due"] else "")
    for why, number in result["kept"].items():
        say(f"Past their period, and kept {_KEPT[why]}: {number}.")


@panel.command("retention list")
def _rules(result: Result) -> None:
    number = ("No.", lambda each: str(each["id"]))
    in_use = ("In use", lambda each: "erased too" if each["even_in_use"] else "kept")
    reason = ("Reason", lambda each: each["reason"] or "")
    page(result, "There is no rule, so nothing is erased.", number, ("Covers", "selection"), "Period", in_use, reason)
