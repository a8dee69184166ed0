"""Commands for setting a workspace up and checking it."""

import json
from pathlib import Path
from typing import Annotated

import typer

from federation.files import require_absent, write_file
from node import Workspace
from tidings.cli.shell import Authority, Quick, Result, app, command, counting, group, working

_PANEL = "Workspace"

RecoveryFile = Annotated[
    Path | None, typer.Option(help="Where to write the recovery key. Default: a new file in your home folder.")
]
Protect = Annotated[bool, typer.Option("--protect", help="Encrypt the keys under a passphrase.")]


@command(app, "join", "founded", _PANEL)
def join(workspace: Workspace, invite: str, recovery_file: RecoveryFile = None, protect: Protect = False) -> Result:
    """Take the address that an invite offers. It makes the workspace if there is none."""
    return workspace.call("join", invite=invite, recovery_file=recovery_file, protect=protect)


@command(app, "init", "founded", _PANEL)
def init(
    workspace: Workspace,
    name: Annotated[str, typer.Option(help="Your name.")],
    recovery_file: RecoveryFile = None,
    protect: Protect = False,
) -> Result:
    """Make a workspace and a principal, with no domain yet."""
    return workspace.call("init", name=name, recovery_file=recovery_file, protect=protect)


@command(app, "whoami", "me", _PANEL)
def whoami(workspace: Workspace) -> Result:
    """Show your address and principal."""
    return workspace.call("whoami")


peer = group(app, "peer", "Reach domains that have no public address.", _PANEL)


@command(peer, "add", "peer")
def peer_add(workspace: Workspace, domain: str, url: str) -> Result:
    """Say at which URL a domain is found."""
    return workspace.call("peer_add", domain=domain, url=url)


@command(peer, "list", "peers")
def peer_list(workspace: Workspace) -> Result:
    """List the domains whose URLs are given."""
    return workspace.call("peer_list")


@command(peer, "remove", "peer_removed")
def peer_remove(workspace: Workspace, domain: str) -> Result:
    """Look for a domain at its public address again."""
    return workspace.call("peer_remove", domain=domain)


@command(peer, "repin", "repinned")
def peer_repin(workspace: Workspace, domain: str, authority: Authority = None) -> Result:
    """Accept the authority key that a domain shows now. First ask its operator, by another way, if it is theirs."""
    return workspace.call("peer_repin", domain=domain, authority=authority)


@command(app, "verify", "verified", _PANEL)
def verify(
    workspace: Workspace,
    file: Annotated[Path | None, typer.Argument(help="A chain from `export --chain`. It needs no workspace.")] = None,
    chain: Annotated[Path | None, typer.Option(metavar="FILE", help="The same.")] = None,
) -> Result:
    """Replay the logs and check every foreign signature, offline. Or check an exported chain."""
    with working("Verifying"):
        if path := file or chain:
            from node.api.chain_check import verify_chain

            return verify_chain(path)
        return workspace.call("verify")


@command(app, "doctor", "diagnosis", _PANEL)
def doctor(
    workspace: Workspace,
    address: Annotated[str | None, typer.Argument(help="Check the way to them too.")] = None,
    quick: Quick = False,
) -> Result:
    """Try each step that mail takes, and say whose side is broken and how to mend it."""
    with working("Checking"):
        return workspace.call("doctor", address=address, quick=quick)


@command(app, "export", "exported", _PANEL)
def export(
    workspace: Workspace,
    file: Path,
    chain: Annotated[str | None, typer.Option(metavar="ID", help="Only the chain behind that, for an auditor.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="FILE is a new folder, for a file a record.")] = False,
    folder: Annotated[str | None, typer.Option("--in", metavar="FOLDER", help="With --markdown: only that.")] = None,
) -> Result:
    """Write a verified copy of the workspace, with no keys, that can be read as a standby."""
    if (markdown and chain) or (folder and not markdown):
        raise typer.BadParameter("--in goes with --markdown, and --chain with neither.")
    if markdown:
        with counting(workspace):
            return workspace.call("export_markdown", dir=file, folder=folder)
    with working("Exporting"):
        if chain is None:
            return workspace.call("export", file=file)
        require_absent(file)
        result = workspace.call("export_chain", id=chain)
        write_file(file, result.pop("text").encode(), replace=False)
        return {"ok": True, "file": str(file.resolve()), **result}


@command(app, "call", "raw", _PANEL)
def call(
    workspace: Workspace, operation: str, arguments: Annotated[str, typer.Argument(help="A JSON object.")] = "{}"
) -> Result:
    """Call any operation by name."""
    try:
        fields = json.loads(arguments, parse_float=str)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise typer.BadParameter("""the arguments are one JSON object, such as '{"limit": 5}'.""")
    return workspace.call(operation, **fields)
