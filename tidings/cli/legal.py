"""Commands for disclosure, legal holds and retention."""

from pathlib import Path
from typing import Annotated

from node import Workspace
from tidings.cli.declaring import COUNTING, Panel
from tidings.cli.options import Spelling
from tidings.cli.printing import Result, count, fields, say, when

panel = Panel("Disclosure and retention")

_SELECTING: dict[str, Spelling | str | None] = {"correspondent": "--with WHO", "folder": "--in FOLDER"}
_MATTER = _SELECTING | {"member": "NAME", "since": "WHEN", "until": "WHEN"}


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
    say(f"Open {result['dir']}/index.html. The folder is not encrypted.")
    say(f"Anyone can check it, offline, with `tidings verify {result['dir']}`.", "dim")


@panel.by_hand("disclose DIR", _disclosed, doing=COUNTING, calls=None, **_MATTER)
def _disclose(workspace: Workspace, given: Result, dir: Annotated[Path, "A new folder, on this machine."]) -> Result:
    """Write all mail with a correspondent, of a member or of a period, for a lawyer to read and `verify` to check."""
    return workspace.disclose(dir, **given)
