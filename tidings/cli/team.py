"""Commands for members, agents, grants, folder policies and approvals."""

from pathlib import Path
from typing import Annotated

import typer

from node import Workspace
from tidings.cli.shell import After, IdArgument, Limit, Reason, Result, app, command, group

_PANEL = "People and agents"

Folder = Annotated[str, typer.Argument(metavar="FOLDER", help="Its id or path, or / for the top.")]

member = group(app, "member", "Share the workspace with other people.", _PANEL)


@command(member, "add", "member")
def member_add(
    workspace: Workspace,
    name: str,
    invite: Annotated[str | None, typer.Option("--invite", metavar="INVITE", help="For their address.")] = None,
    recovery_file: Annotated[Path | None, typer.Option(help="Default: a new file in your home folder.")] = None,
) -> Result:
    """Add a person, and print their token."""
    return workspace.call("member_add", name=name, invite=invite, recovery_file=recovery_file)


@command(member, "remove", "member_removed")
def member_remove(workspace: Workspace, name: str, reason: Reason = None) -> Result:
    """End a member's tokens, agents and mailbox here. Their records stay."""
    return workspace.call("member_remove", name=name, reason=reason)


@command(member, "token", "token")
def member_token(workspace: Workspace, name: Annotated[str | None, typer.Argument()] = None) -> Result:
    """Issue another token for yourself or, as the home's owner, for any member."""
    return workspace.call("member_token", name=name)


@command(member, "list", "members")
def member_list(workspace: Workspace) -> Result:
    """List the members and their agents."""
    return workspace.call("member_list")


@command(group(app, "agent", "Let an agent act for you.", _PANEL), "add", "agent")
def agent_add(
    workspace: Workspace,
    name: str,
    recipients: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="WHO", help="It may write to them unasked, and their mail is allowed."),
    ] = None,
    folders: Annotated[
        list[str] | None, typer.Option("--in", metavar="FOLDER", help="Keep it to these folders.")
    ] = None,
    operations: Annotated[list[str] | None, typer.Option("--operation", help="Keep it to these operations.")] = None,
    fields: Annotated[list[str] | None, typer.Option("--field", help="Let it change only these fields.")] = None,
    risk: Annotated[str | None, typer.Option(help="read, write or outward. Default: outward.")] = None,
    budget: Annotated[int | None, typer.Option(min=0, help="Messages a day. Default: 100.")] = None,
    chain: Annotated[int | None, typer.Option(min=0, help="Messages in a row by agents alone. Default: 20.")] = None,
    expires: Annotated[str | None, typer.Option(metavar="WHEN", help="Such as 30d or 2030-03-01.")] = None,
) -> Result:
    """Issue a grant to an agent, and print its token and its MCP client's configuration."""
    lists = {"recipients": recipients, "folders": folders, "operations": operations, "fields": fields}
    result = workspace.call("agent_add", name=name, **lists, risk=risk, budget=budget, chain=chain, expires=expires)
    if workspace.remote:
        from node.operations.access import client_configuration

        result["mcp"] = client_configuration(result["token"], TIDINGS_URL=workspace.remote.url)
    return result


grant = group(app, "grant", "See and revoke tokens.", _PANEL)


@command(grant, "list", "grants")
def grant_list(workspace: Workspace, limit: Limit = 50, after: After = None) -> Result:
    """List your tokens and your agents' grants."""
    return workspace.call("grant_list", limit=limit, after=after)


@command(grant, "revoke", "revoked")
def grant_revoke(workspace: Workspace, id_: IdArgument, reason: Reason = None) -> Result:
    """End a grant and all that descend from it, at once."""
    return workspace.call("grant_revoke", id=id_, reason=reason)


policy = group(app, "policy", "Say who may view, edit and manage a folder.", _PANEL)


@command(policy, "show", "policy")
def policy_show(workspace: Workspace, folder: Folder) -> Result:
    """Show the policy that a folder is under."""
    return workspace.call("policy_show", folder=folder)


@command(policy, "set", "policy")
def policy_set(
    workspace: Workspace,
    folder: Folder,
    levels: Annotated[
        list[str] | None, typer.Argument(metavar="NAME=LEVEL...", help="Such as ann=manage '*=view'.")
    ] = None,
    inherit: Annotated[bool, typer.Option("--inherit", help="Take its own policy away.")] = False,
) -> Result:
    """Give a folder a policy, which replaces those above it. Whoever it leaves out cannot see the folder."""
    if inherit == bool(levels) or not all("=" in each for each in levels or ()):
        raise typer.BadParameter("give NAME=LEVEL for each member, with view, edit or manage; or --inherit.")
    return workspace.call(
        "policy_set", folder=folder, levels=dict(each.split("=", 1) for each in levels) if levels else None
    )


approvals = group(app, "approvals", "Decide on what your agents wait to do, and on the gate's halts.", _PANEL)


@command(approvals, "list", "approvals")
def approvals_list(
    workspace: Workspace,
    state: Annotated[str, typer.Option(help="pending, approved, declined, void or all.")] = "pending",
    limit: Limit = 50,
    after: After = None,
) -> Result:
    """List the paused actions and the halts."""
    return workspace.call("approvals_list", state=state, limit=limit, after=after)


@command(approvals, "show", "approval")
def approvals_show(workspace: Workspace, id_: IdArgument) -> Result:
    """Show exactly what would leave."""
    return workspace.call("approvals_show", id=id_)


@command(approvals, "approve", "approval")
def approvals_approve(
    workspace: Workspace,
    id_: IdArgument,
    keep: Annotated[list[str] | None, typer.Option(metavar="ID", help="Of a halt: admit only these.")] = None,
    reason: Reason = None,
) -> Result:
    """Send that one action, or admit a halt's proposals."""
    return workspace.call("approvals_approve", id=id_, keep=keep or [], reason=reason)


@command(approvals, "decline", "approval")
def approvals_decline(workspace: Workspace, id_: IdArgument, reason: Reason = None) -> Result:
    """Discard it. The agent can read the reason."""
    return workspace.call("approvals_decline", id=id_, reason=reason)
