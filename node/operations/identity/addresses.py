"""Who the workspace's owner is, and where they live."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pydantic import Field

from federation.core import names
from federation.core.errors import TidingsError
from federation.core.invite import Invite
from federation.files import FileCode
from federation.service.config import NetworkFile
from node.access import member_states
from node.errors import NodeCode, denied
from node.fields import ErrorReport, Id, Input, LocalPath, Nothing, Output, Text
from node.mail.outbound import delivery_status
from node.operations.context import Context
from node.operations.registry import dispatch, operation

if TYPE_CHECKING:
    from node.identity.key_changes import KeyChanger

T = TypeVar("T")


class Founding(Input):
    recovery_file: LocalPath | None = None
    protect: bool = Field(default=False, description="Encrypt the custody keys under a passphrase.")


class Init(Founding):
    name: Text


class Join(Founding):
    invite: Text


class Move(Input):
    invite: Text
    recovery_file: LocalPath | None = Field(default=None, description="To write the new home into.")


class Me(Output):
    principal: Id
    name: str
    address: str | None
    home: Path | None = Field(description="Null for a caller from afar.")
    standing: member_states.Activity
    agent: str | None


class Founded(Me):
    recovery_file: Path


class IdentityChanged(Me):
    problems: list[ErrorReport]
    """Why some contact has not been told yet."""


class Moved(IdentityChanged):
    recovery_file_is_current: bool | None
    """Null if none was given."""


@operation("init", "person-only", owner=True)
def init(context: Context, request: Init) -> Founded:
    """Make a workspace and a principal, with no domain yet."""
    if not _found(context, names.parse_name(request.name), request):
        raise TidingsError(
            NodeCode.ALREADY_INITIALISED,
            f"{context.home.path} is already the workspace of {context.member.name}. Name another folder with --home.",
        )
    return _founded(context)


@operation("join", "person-only")
def join(context: Context, request: Join) -> Founded:
    """Take the address that an invite offers, making the workspace first if there is none."""
    from node.identity import keys_and_moves

    invite = _invite(context, request.invite)
    is_new = _found(context, invite.name, request)
    if request.protect and not context.vault.label(context.member.principal).protected:
        dispatch(context, "keys_protect", {})
    try:
        with_changer(context, lambda changer: keys_and_moves.join(changer, invite, request.recovery_file))
    except TidingsError as error:
        if not is_new:
            raise
        made = f"The workspace was made, with the recovery file {_founded(context).recovery_file}."
        raise TidingsError(error.code, f"{error} {made} Run `tidings join` again.", retryable=error.retryable) from None
    return _founded(context)


@operation("move", "person-only")
def move(context: Context, request: Move) -> Moved:
    """Take the address that an invite offers, in place of the present one. Contacts follow of their own accord."""
    from node.identity import keys_and_moves

    invite = _invite(context, request.invite)
    with_changer(context, lambda changer: keys_and_moves.move(changer, invite, request.recovery_file))
    return moved(context, request.recovery_file)


@operation("whoami", "read")
def whoami(context: Context, request: Nothing) -> Me:
    """The caller's principal and address, and whether this home speaks for them."""
    return me(context)


def me(context: Context) -> Me:
    member = context.member
    return Me(
        **vars(member),
        home=None if context.is_remote else context.home.path,
        standing=member_states.of(context.db, member.principal).state,
        agent=context.caller.agent,
    )


def with_changer(context: Context, work: "Callable[[KeyChanger], Awaitable[T]]", member: bytes | None = None) -> T:
    from federation.service.running import run
    from node.identity.key_changes import changing_keys

    async def main() -> T:
        async with changing_keys(
            context.home, context.db, context.vault, member or context.member.principal, context.channel
        ) as changer:
            return await work(changer)

    return run(main())


def changed(context: Context) -> IdentityChanged:
    """After a change of history: send the notices now, unless a running node will."""
    from federation.service.running import run
    from node.runtime import lifecycle

    with suppress(TidingsError):  # they are in the outbox, and the change has been made
        run(lifecycle.deliver(context.home, context.db, context.vault, None))
    return IdentityChanged(**vars(me(context)), problems=obstacles(context))


def obstacles(context: Context) -> list[ErrorReport]:
    from node.identity import former_homes, installations

    waiting = [
        ErrorReport(code=code, message=message)
        for code, message in delivery_status.obstacles(context.home, context.db, context.member.principal)
    ]
    waiting += [
        ErrorReport(
            code=FileCode.FILE_MISSING, message=f"The installation in {place.path} is not there, and may have mail."
        )
        for place in installations.elsewhere(context.db).values()
        if context.token is None
        if not place.installation.is_dir()
    ]
    return waiting + [
        ErrorReport(
            code=NodeCode.RECOVERY_UNTOLD,
            message=f"{domain}, an earlier home, has not taken your recovery, and is being tried again. "
            "Unless it is gone for good, it may still show your old keys to those whom you have not told.",
        )
        for domain in former_homes.untold(context.db, context.member.principal)
    ]


def moved(context: Context, recovery_file: Path | None) -> Moved:
    from node.custody import recovery_files

    history = context.vault.label(context.member.principal).history
    is_current = recovery_files.is_current(recovery_file, history) if recovery_file else None
    return Moved(**vars(changed(context)), recovery_file_is_current=is_current)


def _invite(context: Context, text: str) -> Invite:
    """Joining lists the invite's URL for the whole node, so a member's invite must lead where the owner has listed."""
    invite = Invite.parse(text)
    if context.token is not None and NetworkFile(context.home.path).read().peers.get(invite.domain) != invite.url:
        raise denied(f"First ask the home's owner to run `tidings peer add {invite.domain} {invite.url}`.")
    return invite


def _found(context: Context, name: str, request: Founding) -> bool:
    from node.identity.creating import create_workspace

    return create_workspace(
        context.home, context.vault, name, request.recovery_file, context.channel, protect=request.protect
    )


def _founded(context: Context) -> Founded:
    return Founded(**vars(me(context)), recovery_file=context.vault.label(context.member.principal).recovery_file)
