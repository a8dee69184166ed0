"""Operations on shared addresses and delegates: making them, saying who acts for them, and sharing out their mail."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from federation import clock
from federation.core import names
from federation.core.errors import TidingsError
from federation.core.invite import Invite
from federation.service.transactions import Connection
from node.access import appointing, desks, member_states, members
from node.access.desks import AddressShared, Role
from node.attention import notices
from node.errors import invalid
from node.fields import ErrorReport, Fallible, Future, Id, Input, Moment, Name, Nothing, Output, Page, Text
from node.operations.context import Context
from node.operations.registry import operation
from node.records import work
from node.records.work import Assign, Taken


def _several(given: object) -> object:
    texts = [given] if isinstance(given, str) else given
    return [part for each in texts for part in names.split(str(each))] if isinstance(texts, list) else given


Names = Annotated[list[Name], Field(max_length=1000), BeforeValidator(_several)]


class AddDesk(Input):
    name: Name
    invite: Text | None = Field(default=None, description="For its address. Without one, only members write to it.")
    staff: Names = Field(default=[], description="The members and agents who act for it.")


class Relieve(Input):
    name: Text = Field(description="A shared address or a member, by name or address.")
    who: Names = Field(min_length=1, description="Members or agents.")


class Appoint(Relieve):
    until: Future | None = Field(default=None, description="A time, or a span such as 14d. A delegate needs one.")


class Delegate(Input):
    who: Names = Field(min_length=1, description="The members who answer your mail while you are away.")
    until: Future = Field(description="A time, or a span such as 14d.")


class Acting(Output):
    member: str
    agent: str | None
    role: Role
    until: Moment | None


class ShownDesk(Fallible):
    name: str
    principal: Id
    address: str | None
    kind: Literal["shared", "absent", "left"]
    yours: bool = Field(description="You act for it.")
    acting: list[Acting]


@operation("desk_add", "person-only", admin=True)
def desk_add(context: Context, request: AddDesk) -> ShownDesk:
    """Make a shared address, such as orders@, for members and agents to answer. Run again, it does what is left."""
    from node.identity import creating, keys_and_moves

    db, invite, error = context.db, Invite.parse(request.invite) if request.invite else None, None
    member_states.require_active(db, context.member.principal)

    def staff(desk: bytes) -> None:
        appointing.appoint(db, context.caller, context.origin(), desk, request.staff, None)

    def share(desk: bytes) -> None:
        AddressShared(cause=context.origin(), desk=desk).write(db)
        staff(desk)

    if (desk := appointing.shared_address(db, request.name)) is None:
        appointing.require_staff(db, request.staff)  # before any key is made
        home, vault, origin = context.home, context.vault, context.origin()
        desk = creating.enrol(home, db, vault, origin, request.name, shared=True, also=share).principal
    else:
        has = members.by_principal(db, desk).address
        if invite and has not in (None, f"{invite.name}@{invite.domain}"):
            raise invalid(f"{request.name} has the address {has} already. Choose another name.")
        with context.changing():
            staff(desk)
    try:
        if invite and members.by_principal(db, desk).address is None:
            context.change_keys(lambda changer: keys_and_moves.join(changer, invite, None), desk)
    except TidingsError as failure:
        error = ErrorReport.of(failure.within("It is made, with no address yet. Run this again with an invite"))
    return _shown(context, desk).model_copy(update={"error": error})


@operation("desk_list", "read")
def desk_list(context: Context, request: Nothing) -> Page[ShownDesk]:
    """The shared addresses, the members who have a delegate, and those who have left; each with who acts for it."""
    db = context.db
    listed = {each for each in desks.shared(db) if members.is_present(db, each)}
    listed |= {each.desk.principal for each in desks.in_force(db, clock.now()) if not each.agent}
    return Page(items=sorted((_shown(context, each) for each in listed), key=lambda each: each.name))


@operation("desk_appoint", "person-only")
def desk_appoint(context: Context, request: Appoint) -> ShownDesk:
    """Let members or agents act for a shared address, or for a member who is away."""
    with context.changing():
        desk = appointing.find(context.db, request.name)
        _appoint(context, desk, request.who, request.until)
    return _shown(context, desk)


@operation("desk_relieve", "person-only")
def desk_relieve(context: Context, request: Relieve) -> ShownDesk:
    """End an appointment now. They see no more of that mail, and nor do their agents."""
    with context.changing():
        desk = appointing.find(context.db, request.name)
        appointing.relieve(context.db, context.caller, context.origin(), desk, request.who)
    return _shown(context, desk)


@operation("delegate", "person-only")
def delegate(context: Context, request: Delegate) -> ShownDesk:
    """Let colleagues read and answer your mail until a time. They see none of your private folders."""
    with context.changing():
        me = context.member.principal
        _appoint(context, me, request.who, request.until)
    return _shown(context, me)


@operation("assign", "write")
def assign(context: Context, request: Assign) -> Taken:
    """Give a shared address's mail to one of those who act for it. It is a claim in their name that does not lapse."""
    return work.assign(context, request)


def _appoint(context: Context, desk: bytes, who: list[str], until: int | None) -> None:
    """Appoint them, and tell a member whose delegates someone else may have named."""
    db, origin = context.db, context.origin()
    appointing.appoint(db, context.caller, origin, desk, who, until)
    for name in () if desks.is_shared(db, desk) else who:
        if not members.is_agent(db, name):
            notices.of_delegate(db, origin, desk, name)


def _shown(context: Context, desk: bytes) -> ShownDesk:
    db, now = context.db, clock.now()
    acting = [
        Acting(member=members.by_principal(db, each.member).name, agent=each.agent, role=each.role, until=each.until)
        for each in desks.at(db, desk, now)
        if desk in desks.of_member(db, each.member, now)  # an agent's appointment counts only with its member's
    ]
    yours = desk in desks.of_caller(db, context.caller, now)
    return ShownDesk(**vars(members.by_principal(db, desk)), kind=_kind(db, desk), yours=yours, acting=acting)


def _kind(db: Connection, desk: bytes) -> Literal["shared", "absent", "left"]:
    return "left" if desks.has_successor(db, desk) else "shared" if desks.is_shared(db, desk) else "absent"
