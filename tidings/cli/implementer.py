"""Commands for those who implement the protocol."""

import shlex
import sys
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from federation.core import limits
from federation.core.errors import Code, TidingsError
from federation.files import read_text
from tidings.cli.declaring import Panel
from tidings.cli.inputs import STDIN
from tidings.cli.options import Spelling
from tidings.cli.printing import Result, plainly, say
from tidings.cli.shell import working

if TYPE_CHECKING:
    from federation.core.invite import Invite

_LARGEST = 2 * (limits.HISTORY_BYTES + limits.MIB)  # the largest request, in hex

Invites = Annotated[list[str], Spelling("INVITE", "It is spent, on a principal whose keys are thrown away.")]
More = Annotated[list[str] | None, "Further invites."]
CaFile = Annotated[Path | None, "A private certificate authority to trust."]

panel = Panel("Implementers")
panel.group("conformance", "Test an implementation against the specification.")


@panel.by_hand("inspect FILE", plainly)
def _inspect(file: Annotated[Path, "Its bytes, or their hex. - is the standard input."]) -> Result:
    """Explain any object of the protocol, and say whether it is well-formed. Nobody is contacted."""
    from tidings.conformance import explaining

    with sys.stdin.buffer if file == STDIN else file.expanduser().open("rb") as source:
        if len(data := source.read(_LARGEST + 1)) > _LARGEST:
            raise TidingsError(Code.OBJECT_TOO_LARGE, f"No object has more than {_LARGEST:,} bytes, even in hex.")
    found = explaining.explain(data)
    return found | ({"error": faults[0]} if (faults := explaining.faults(found)) else {})


def _tally(result: Result) -> None:
    for reason, alike in groupby(result["failures"], lambda failure: failure["reason"]):
        first, *rest = alike
        say(f"FAILED {first['name']}" + (f" and the next {len(rest):,}" if rest else ""), "red")
        say(f"  {reason}")
    for check in result["skipped"]:
        say(f"Skipped {check['name']}: {check['reason']}")
    excused = f", {result['expected_failures']:,} failed as expected" if result["expected_failures"] else ""
    say(f"{result['passed']:,} passed, {result['failed']:,} failed{excused}.", "" if result["failed"] else "green")


@panel.by_hand("conformance vectors", _tally)
def _vectors(
    adapter: Annotated[str | None, Spelling("COMMAND", "Another implementation's. Default: this one.")] = None,
    only: Annotated[list[str] | None, Spelling("NAME", "An operation, or a name in which `*` is anything.")] = None,
    expected_failures: Annotated[Path | None, "Such names, one a line. Each must fail."] = None,
) -> Result:
    """Run the test vectors."""
    from tidings.conformance import library, vectors
    from tidings.conformance.adapter import Adapter

    every = list(vectors.published())
    lines = read_text(expected_failures.expanduser()).splitlines() if expected_failures else []
    patterns = [pattern for line in lines if (pattern := line.partition("#")[0].strip())]
    excused = {each.name for each in vectors.matching(every, patterns)}
    chosen = vectors.matching(every, only) if only else every
    if adapter is None:
        return vectors.run(chosen, library.answer, excused).result()
    with Adapter(_words("--adapter", adapter)) as other, working("Asking the adapter"):
        return vectors.run(chosen, other.ask, excused).result()


@panel.by_hand("conformance directory [MORE...]", _tally, doing="Testing the directory")
def _directory(invite: Invites, more: More = None, ca_file: CaFile = None) -> Result:
    """Test a live directory, through the protocol alone. It needs one invite."""
    from federation.service.running import run
    from tidings.conformance import directory

    if len(invites := _parsed(invite, more)) > 1:
        raise typer.BadParameter("give one invite.")
    return run(directory.examine(invites[0], ca_file)).result()


@panel.by_hand("conformance relay [MORE...]", _tally, doing="Testing the relay")
def _relay(invite: Invites, more: More = None, ca_file: CaFile = None) -> Result:
    """Test a live relay, through the protocol alone. It needs two invites: a recipient's there, and a sender's."""
    from federation.service.running import run
    from tidings.conformance import relay

    if len(invites := _parsed(invite, more)) != 2:
        raise typer.BadParameter("give two different invites: --invite RECIPIENT --invite SENDER.")
    return run(relay.examine(invites[0], invites[1], ca_file)).result()


@panel.by_hand("conformance node ADDRESS [MORE...]", _tally, doing="Testing the node")
def _node(
    address: Annotated[str, "A member of the node, which must be running."],
    invite: Invites,
    more: More = None,
    peer: Annotated[list[str] | None, Spelling("DOMAIN=URL", "Where a domain with no public address is.")] = None,
    share: Annotated[
        str | None, Spelling("COMMAND", "It makes the member share a record with the address that is added to it.")
    ] = None,
    ca_file: CaFile = None,
) -> Result:
    """Test a live node, through the protocol alone. It needs two invites: one whose mail it accepts, and another."""
    from federation.service.running import run
    from tidings.conformance import live_node

    if len(invites := _parsed(invite, more)) != 2:
        raise typer.BadParameter("give two different invites: --invite ACCEPTED --invite STRANGER.")
    if any("=" not in each for each in peer or ()):
        raise typer.BadParameter("--peer takes DOMAIN=URL.")
    peers = dict(each.split("=", 1) for each in peer or ())
    command = None if share is None else _words("--share", share)
    return run(live_node.examine(address, (invites[0], invites[1]), peers, command, ca_file)).result()


def _parsed(texts: list[str], more: list[str] | None) -> list["Invite"]:
    from federation.core.invite import Invite

    return list({invite.secret: invite for invite in map(Invite.parse, [*texts, *(more or [])])}.values())


def _words(option: str, line: str) -> list[str]:
    try:
        if words := shlex.split(line):
            return words
    except ValueError as error:
        raise typer.BadParameter(f"{option}: {error}.") from None
    raise typer.BadParameter(f"{option} needs a command.")
