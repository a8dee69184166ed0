"""Operations that remove a member, and hand on what someone leaves behind."""

from typing import TYPE_CHECKING

from pydantic import Field

from federation import clock
from federation.core.errors import TidingsError
from node.access import member_states, members
from node.access.members import Member
from node.errors import denied
from node.fields import ErrorReport, Fallible, Input, Name, Page, Reason, Text
from node.mail import leavers
from node.mail.outbound import delivery_status
from node.operations.context import Context
from node.operations.registry import operation
from node.records import work
from node.records.items import Item
from node.records.work import Succeed
from node.records.writer import Writer
from node.workspace import offboarding
from node.workspace.offboarding import Business

if TYPE_CHECKING:
    from node.identity.key_changes import KeyChanger


class RemoveMember(Input):
    name: Name
    to: Text | None = Field(default=None, description="Their successor. With none, their address takes no new mail.")
    close: bool = Field(default=False, description="Refuse new mail to their address, even if they have a successor.")
    dry_run: bool = Field(default=False, description="Only say what would happen.")
    reason: Reason | None = None


class Removed(Fallible):
    name: str
    dry_run: bool
    revoked: int = Field(description="How many grants have ended.")
    agents: list[str] = Field(description="Their agents, which end.")
    posts: list[str] = Field(description="The roles and appointments that end.")
    need_tokens: list[str] = Field(description="Members who lose a token, since the leaver issued it and has seen it.")
    successor: str
    takes_new_mail: bool
    handed_over: Business
    told: list[str] = Field(description="The correspondents who are told who acts now.")
    reachable: list[str] = Field(description="Those whose programs cannot shut out a leaver who has a recovery file.")
    escaped: bool = Field(description="They recovered before their name was claimed, so nobody can shut them out.")
    directory: str | None = Field(description="Why the leaver's own directory may not keep their name from them.")


class Succeeded(Page[Item]):
    """Its items are the tasks that were handed on."""

    holder: str
    successor: str
    handed_over: Business | None = Field(default=None, description="All that they had, if they have left.")
    told: list[str] = Field(default=[], description="The correspondents who are told who acts now.")


@operation("member_remove", "person-only", admin=True)
def member_remove(context: Context, request: RemoveMember) -> Removed:
    """End a member's access, hand their business to a successor, and tell their correspondents. It can be repeated."""
    from node.identity import succession

    db, revoked, error = context.db, 0, None
    leaver = offboarding.leaver_named(db, request.name)
    successor = offboarding.successor_for(db, leaver, request.to, clock.now())
    business = offboarding.business_of(db, leaver)
    seen = {members.by_principal(db, each.member).name for each in offboarding.tokens_seen_by(db, leaver)}
    agents = list(members.agents(db, leaver.principal)) if leaver in members.present(db) else []
    posts = offboarding.posts_of(db, leaver, clock.now())
    is_open = not request.close and bool(request.to or leavers.named_successor(db, leaver.principal))
    if not request.dry_run:
        with context.changing():
            revoked = offboarding.shut_out(db, context.origin(), leaver, request.reason)
            db.after_commit(context.home.bell.ring)
            writer = Writer(context.reader(), context.origin(), request.reason)
            offboarding.hand_over(writer, leaver, request.to)
            if not is_open:
                leavers.close(db, context.origin(), leaver.principal)
        error = _finish(context, leaver)
    exposure = context.change_keys(succession.exposure, leaver.principal)
    return Removed(
        name=leaver.name,
        dry_run=request.dry_run,
        revoked=revoked,
        agents=agents,
        posts=posts,
        need_tokens=sorted(seen),
        successor=successor.name,
        takes_new_mail=is_open,
        handed_over=business,
        told=_told(context, leaver),
        reachable=exposure.peers,
        escaped=exposure.has_escaped,
        directory=exposure.directory,
        error=error,
    )


@operation("succeed", "person-only")
def succeed(context: Context, request: Succeed) -> Succeeded:
    """Hand on a member's or an agent's unfinished tasks, and end their claims. Of one who has left, hand on all."""
    db = context.db
    leaver = next((each for each in members.removed(db) if each.name == request.holder), None)
    if leaver is None or members.is_agent(db, request.successor):
        return Succeeded(
            items=work.hand_over(context, request).items, holder=request.holder, successor=request.successor
        )
    with context.writer(request) as writer:
        caller = context.caller
        successor = offboarding.successor_for(db, leaver, None, clock.now())
        if not caller.is_administrator and caller.person != successor:
            raise denied("What a leaver had is for an administrator to hand on, or for their successor.")
        business = offboarding.business_of(db, leaver)
        tasks = offboarding.hand_over(writer, leaver, request.successor)
    _finish(context, leaver)
    return Succeeded(
        items=[Item.of(seen) for each in tasks if (seen := context.reader().by_id(each.id))],
        holder=leaver.name,
        successor=offboarding.successor_for(db, leaver, request.successor, clock.now()).name,
        handed_over=business,
        told=_told(context, leaver),
    )


def _told(context: Context, leaver: Member) -> list[str]:
    desks = offboarding.with_predecessors(context.db, leaver, clock.now())
    return sorted({address for each in desks for address in offboarding.correspondents_of(context.db, each)})


def _finish(context: Context, leaver: Member) -> ErrorReport | None:
    """Do the steps that follow the hand-over. Return what kept one from being done, which a node then does."""
    from node.identity import installations, leaving, succession
    from node.runtime import lifecycle

    db, mark, error = context.db, delivery_status.last_id(context.db), None

    if member_states.of(db, leaver.principal).state == "removed" and context.vault.has(leaver.principal):
        with db.transaction():
            member_states.update(db, leaver.principal, state="active")

    async def seal(changer: "KeyChanger") -> None:
        await installations.halt_elsewhere(context.home, db, leaver.principal)
        has_departed = await succession.secure(changer)
        await leaving.seal(changer.acting_for(members.owner(db).principal) if has_departed else changer)

    try:
        context.change_keys(seal, leaver.principal)
    except TidingsError as failure:
        advice = f"{leaver.name} is shut out here, and their directory has yet to be told. `tidings sync` tries again"
        error = ErrorReport.of(failure.within(advice))
    for each in offboarding.with_predecessors(db, leaver, clock.now()):
        has_escaped = context.change_keys(succession.has_escaped, each.principal)
        offboarding.tell_correspondents(context, each, has_escaped=has_escaped)
    if not error and not context.home.is_served() and (homes := delivery_status.homes(db, mark, [])):
        context.run(lifecycle.deliver(context.home, db, context.vault, homes))
        context.has_news = False
    return error
