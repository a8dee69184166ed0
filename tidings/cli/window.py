"""Commands for the window, its gate and its constitution."""

from pathlib import Path
from typing import Annotated

import typer

from node import Workspace
from tidings.cli import inputs
from tidings.cli.shell import IdArgument, Reason, Result, Run, app, command, group

_PANEL = "The window"

Budget = Annotated[int | None, typer.Option(metavar="BYTES", help="Of the reply as JSON. Default: the constitution's.")]


@command(app, "window", "packet", _PANEL)
def window(workspace: Workspace, budget: Budget = None) -> Result:
    """Show the records that current work needs, and why each is there."""
    return workspace.call("window", budget=budget)


@command(app, "find", "packet", _PANEL)
def find(workspace: Workspace, text: list[str], budget: Budget = None) -> Result:
    """Search for what is current, within a budget. It admits nothing."""
    return workspace.call("find", text=" ".join(text), budget=budget)


@command(app, "propose", "proposals", _PANEL)
def propose(
    workspace: Workspace,
    ids: Annotated[list[str], typer.Argument(metavar="ID…", help="They enter together, or halt together.")],
    kept_by: Annotated[str | None, typer.Option("--for", metavar="ID", help="A root that keeps them resident.")] = None,
    supersedes: Annotated[list[str] | None, typer.Option(metavar="ID", help="What the first replaces.")] = None,
    reason: Reason = None,
    run: Run = None,
) -> Result:
    """Ask the gate to admit records to the window, or renew their leases."""
    return workspace.call("propose", ids=ids, kept_by=kept_by, supersedes=supersedes or [], reason=reason, run=run)


@command(app, "dead-end", "proposals", _PANEL)
def dead_end(workspace: Workspace, id_: IdArgument, reason: Annotated[str, typer.Option(help="Why.")]) -> Result:
    """Tag a record as tried and given up. It leaves the window, and stays in the store."""
    return workspace.call("dead_end", id=id_, reason=reason)


@command(app, "halts", "halt_figures", _PANEL)
def halts(
    workspace: Workspace, since: Annotated[str | None, typer.Option(help="A time, or such as 30d.")] = None
) -> Result:
    """Show how often the gate halts, why, and for how long."""
    return workspace.call("halts", since=since)


constitution = group(app, "constitution", "The rules of the window, in a TOML file.", _PANEL)


@command(constitution, "show", "rule_file")
def constitution_show(workspace: Workspace, version: Annotated[int | None, typer.Option(metavar="N")] = None) -> Result:
    """Print it, to read or to edit."""
    return workspace.call("constitution_show", version=version)


@command(constitution, "apply", "constitution_applied")
def constitution_apply(workspace: Workspace, file: Path) -> Result:
    """Make a file the constitution, and judge every record by it."""
    return workspace.call("constitution_apply", text=inputs.read_body(file))
