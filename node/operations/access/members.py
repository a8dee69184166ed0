"""Members, and the policies of folders."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from federation.core import names
from federation.core.errors import TidingsError
from federation.core.invite import Invite
from federation.service.sql import rows
from node.access import grants, member_states, members
from node.access.folder_policies import EVERYONE, TOP, FolderTree, Level, PolicySet
from node.access.grants import GrantTerms
from node.access.members import Member, MemberRemoved
from node.errors import denied, invalid, not_found
from node.fields import ErrorReport, Fallible, Id, Input, LocalPath, Name, Nothing, Output, Reason, Text, Tidied
from node.operations.context import Context
from node.operations.registry import operation
from node.records.reader import Reader
from node.records.record import Record

_Who = Annotated[
    str, BeforeValidator(lambda who: EVERYONE if str(who).strip() == EVERYONE else names.parse_name(str(who)))
]


class AddMember(Input):
    name: Name
    invite: Text | None = Field(default=None, description="For their address. They can also `join` later.")
    recovery_file: LocalPath | None = None


class RemoveMember(Input):
    name: Name
    reason: Reason | None = None


class NewToken(Input):
    name: Name | None = Field(default=None, description="By default, yourself.")


class Issued(Output):
    name: str
    token: str
    grant: Id


class Added(Issued, Fallible):
    principal: Id
    address: str | None
    recovery_file: Path


class Removed(Output):
    name: str
    revoked: int


class ListedMember(Output):
    name: str
    principal: Id
    address: str | None
    agents: list[str]


class Members(Output):
    items: list[ListedMember]
    next: None = None


class ByFolder(Input):
    folder: Text = Field(description="Its id or path, or / for the top.")


class SetPolicy(ByFolder):
    levels: dict[_Who, Annotated[Level, Tidied]] | None = Field(
        description="view, edit or manage, by member, or * for all. It replaces the policy above. Null inherits again."
    )


class Policy(Output):
    folder: Id | None
    levels: dict[str, Level]
    inherited: bool


@operation("member_add", "person-only", owner=True)
def member_add(context: Context, request: AddMember) -> Added:
    """Add a person, with a principal of their own and a token."""
    from node.identity import creating, keys_and_moves
    from node.operations.identity.addresses import with_changer

    invite, error = Invite.parse(request.invite) if request.invite else None, None
    member_states.require_active(context.db, context.caller.member.principal, "fenced")
    principal, path, token, grant = creating.enrol(
        context.home, context.db, context.vault, context.origin(), request.name, request.recovery_file
    )
    try:
        if invite:
            with_changer(context, lambda changer: keys_and_moves.join(changer, invite, None), principal)
    except TidingsError as failure:
        error = ErrorReport.of(
            failure.within("They are a member, with no address yet. With their token, run `tidings join`")
        )
    address = members.by_principal(context.db, principal).address
    return Added(
        name=request.name,
        token=token,
        grant=grant,
        principal=principal,
        address=address,
        recovery_file=path,
        error=error,
    )


@operation("member_remove", "person-only", owner=True)
def member_remove(context: Context, request: RemoveMember) -> Removed:
    """End a member's tokens, agents and mailbox here. Their records stay. `succeed` hands over their work."""
    from federation.service.running import run
    from node.identity import installations

    db = context.db
    with context.changing():
        member, owner, origin = _member(context, request.name), members.owner(db), context.origin()
        if member.principal == owner.principal:
            raise invalid("The home's owner cannot be removed.")
        revoked = grants.revoke_all(db, origin, request.reason or "The member was removed.", member.principal)
        MemberRemoved(cause=origin, principal=member.principal).write(db)
        member_states.update(db, member.principal, state="removed", due=0)
        db.wake()  # if this command is interrupted, the node stops their installations
        tree, staying = FolderTree(db), [each.name for each in members.present(db)]
        for id_, num in (*tree.nums.items(), (None, TOP)):
            if (governed := tree.governed[num]).by == num and not _has_manager(governed.levels, staying):
                PolicySet(cause=origin, folder=id_, levels=governed.levels | {owner.name: "manage"}).write(db)
    with context.home.identity_lock.hold():
        run(installations.halt(context.home, db, member.principal))
    return Removed(name=member.name, revoked=revoked)


@operation("member_token", "person-only")
def member_token(context: Context, request: NewToken) -> Issued:
    """Issue another token for yourself. One that a token issues ends with it."""
    with context.changing():
        caller = context.caller
        if caller.grant and request.name not in (None, caller.name):
            raise denied("Another member's token is for the home's owner to issue.")
        member, parent = _member(context, request.name or caller.name), caller.grant.id if caller.grant else None
        require_depth(context)
        token, grant = grants.issue(
            context.db, context.origin(), member.principal, None, GrantTerms(risk="person-only"), parent
        )
    return Issued(name=member.name, token=token, grant=grant)


@operation("member_list", "read")
def member_list(context: Context, request: Nothing) -> Members:
    """The members, the owner first, with their agents."""
    sql = "SELECT name FROM agents WHERE member = ? ORDER BY name"
    return Members(
        items=[
            ListedMember(**vars(each), agents=[name for (name,) in rows(context.db, sql, (each.principal,))])
            for each in members.present(context.db)
        ]
    )


@operation("policy_show", "read")
def policy_show(context: Context, request: ByFolder) -> Policy:
    """Who may view, edit and manage what is in a folder."""
    return _policy(reader := context.reader(), _folder(reader, request.folder))


@operation("policy_set", "person-only")
def policy_set(context: Context, request: SetPolicy) -> Policy:
    """Give a folder a policy of its own, which replaces those above it."""
    with context.changing():
        folder = _folder(reader := context.reader(), request.folder)
        if not reader.access.allows(folder.num if folder else TOP, "manage"):
            raise denied("A folder's policy is for someone who manages it.")
        if request.levels is not None:
            for name in request.levels.keys() - {EVERYONE}:
                _member(context, name)
            if not _has_manager(request.levels, [each.name for each in members.present(context.db)]):
                raise invalid("Someone must manage it, or nobody could change its policy again.")
        PolicySet(cause=context.origin(), folder=folder.id if folder else None, levels=request.levels).write(context.db)
        return _policy(context.reader(), folder)


def require_depth(context: Context) -> None:
    if context.caller.grant and len(grants.lineage(context.db, context.caller.grant)) >= grants.DEPTH:
        raise denied(f"A grant is at most {grants.DEPTH} deep.")


def _member(context: Context, name: str) -> Member:
    for member in members.present(context.db):
        if member.name == name:
            return member
    raise not_found(f"No member is named {name}. See `tidings member list`.")


def _has_manager(levels: dict[str, Level], members: list[str]) -> bool:
    return any((levels.get(name) or levels.get(EVERYONE)) == "manage" for name in members)


def _folder(reader: Reader, text: str) -> Record | None:
    if text.strip() != "/":
        return reader.find_folder(text)
    if TOP not in reader.access.levels:
        raise denied("You cannot see the top folder.")
    return None


def _policy(reader: Reader, folder: Record | None) -> Policy:
    governed = reader.access.tree.governed[num := folder.num if folder else TOP]
    return Policy(folder=folder.id if folder else None, levels=governed.levels, inherited=governed.by != num)
