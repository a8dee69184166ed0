"""Commands that run a node's own processes, and the demo."""

import os
from pathlib import Path
from typing import Annotated

import typer

from federation.core.errors import TidingsError
from node import Workspace
from node.errors import NodeCode
from node.home import Home
from tidings.cli.shell import (
    HomeOption,
    PassphraseFile,
    Result,
    app,
    command,
    group,
    invocation,
    log_as_daemon,
    passphrases,
)

_PANEL = "Running"


@command(app, "demo", "nothing", _PANEL)
def demo(keep: Annotated[bool, typer.Option("--keep", help="Leave it running, to try commands on.")] = False) -> Result:
    """Watch a request, its answers and a correction cross three domains, with every role a real process."""
    from tidings.demo.story import tell

    return tell(keep=keep, quiet=invocation.as_json)


@command(group(app, "node", "Exchange mail continuously.", _PANEL), "serve", "nothing")
def serve_node(
    folder: HomeOption = None,
    passphrase_file: PassphraseFile = None,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Also serve the pages, the HTTP API and MCP.")
    ] = None,
    url: Annotated[
        str | None, typer.Option(help="Where people reach those, if it is through a proxy or by a name.")
    ] = None,
) -> Result:
    """Send, collect, ingest and answer, until stopped."""
    from federation.service.running import Listen, serve
    from node.custody.vault import Vault
    from node.runtime import lifecycle

    _require_no_token("node serve")
    log_as_daemon()
    home, secrets, surface = Home.find(folder or invocation.home), passphrases(passphrase_file), None
    if url and not listen:
        raise typer.BadParameter("--url goes with --listen.")
    if listen:
        from node.api.calls import Calls
        from node.api.http_server import listening

        surface = listening(Calls(home, secrets), Listen.parse(listen), url)
    serve(lifecycle.serve(home, Vault(home.custody, secrets), surface))
    return {"stopped": True}


@command(app, "web", "link", _PANEL)
def web(workspace: Workspace) -> Result:
    """Print a link that signs you in to the running node's pages. It works once, within an hour."""
    result = workspace.call("web")
    if workspace.remote:  # the node may not know the address by which we reach it
        result["url"] = f"{workspace.remote.url}/{result['url'].rpartition('/')[2]}"
    return result


@command(app, "mcp", "nothing", _PANEL)
def mcp(folder: HomeOption = None, passphrase_file: PassphraseFile = None) -> Result:
    """Serve the workspace to an agent over MCP, on standard input and output. `agent add` prints its configuration."""
    from federation.service.running import run, settle_in
    from node.api import stdio

    log_as_daemon()
    settle_in()
    run(stdio.serve(Home.find(folder or invocation.home), passphrases(passphrase_file)))
    return {"stopped": True}


installation = group(app, "installation", "Collect mail in a process of its own.", _PANEL)


@command(installation, "add", "installation")
def add_installation(workspace: Workspace, folder: Path) -> Result:
    """Make a new folder from which another installation can collect your mailbox."""
    return workspace.call("installation_add", folder=folder)


@command(installation, "revoke", "installation")
def revoke_installation(workspace: Workspace, which: Annotated[str, typer.Argument(metavar="ID_OR_FOLDER")]) -> Result:
    """Revoke an installation's key. The home's own installation gets a new one."""
    return workspace.call("installation_revoke", id=which)


@command(installation, "serve", "nothing")
def serve_installation(folder: HomeOption = None) -> Result:
    """Collect the mailbox into the spool, with no key that can open or write mail."""
    from federation.service.running import serve
    from node.installation import collector

    log_as_daemon()
    serve(collector.serve(Home.find(folder or invocation.home)))
    return {"stopped": True}


def _require_no_token(what: str) -> None:
    if "TIDINGS_TOKEN" in os.environ or os.environ.get("TIDINGS_URL"):
        raise TidingsError(NodeCode.DENIED, f"`{what}` is for the home's owner. Unset TIDINGS_TOKEN and TIDINGS_URL.")
