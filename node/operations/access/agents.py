"""Agents, and the grants through which they act."""

import os
import sys
from typing import Annotated, Any, Literal

from pydantic import Field

from federation import clock
from federation.core import names
from federation.core.ids import record_id
from node.access import contacts, grants, members
from node.access.folder_policies import PolicySet
from node.access.grants import GrantTerms, RiskClass
from node.access.members import AgentAdded
from node.errors import denied, invalid, not_found
from node.fields import ById, Future, Id, Input, Moment, Name, Output, Paging, Reason, Text, Tidied, Word
from node.mail.inbound import ingest
from node.operations.access.members import Issued, require_depth
from node.operations.context import Context
from node.operations.records.writing import FIELDS
from node.operations.registry import operation, operations
from node.records.record import Shape
from node.records.record_content import Content
from node.records.record_events import Created
from node.records.vocabulary import FOLDER
from node.store import contents, short_ids

_MOST = 1000
_Some = Field(max_length=_MOST)


class Narrowing(Input):
    """What is left out is as the giver has it."""

    recipients: Annotated[list[Text], _Some] | None = Field(default=None, description="Addresses, domains or members.")
    operations: Annotated[list[Word], _Some] | None = None
    folders: Annotated[list[Text], _Some] | None = Field(default=None, description="With all that is in them.")
    fields: Annotated[list[Word], _Some] | None = Field(default=None, description=f"Of: {', '.join(FIELDS)}.")
    risk: Annotated[Literal["read", "write", "outward"], Tidied] | None = None
    budget: int | None = Field(default=None, ge=0, le=10**9, description="Messages a day, counted for each recipient.")
    chain: int | None = Field(default=None, ge=0, le=10**6, description="Messages in a row by agents alone.")
    expires: Future | None = Field(default=None, description="A time, or a span such as 30d.")


class AddAgent(Narrowing):
    name: Name


class RevokeGrant(ById):
    reason: Reason | None = None


class Granted(Output):
    id: Id
    parent: Id | None
    member: str
    agent: str | None
    state: Literal["live", "expired", "revoked"]
    recipients: list[str]
    operations: list[str] | None
    folders: list[Id] | None
    fields: list[str] | None
    risk: RiskClass
    budget: int
    chain: int
    expires: Moment | None


class Grants(Output):
    items: list[Granted]
    next: str | None


class AddedAgent(Issued):
    folder: Id
    mcp: dict[str, Any] = Field(description="For an MCP client's configuration.")


class Revoked(Output):
    id: Id
    revoked: int = Field(description="How many grants ended, with its descendants.")


@operation("agent_add", "person-only")
def agent_add(context: Context, request: AddAgent) -> AddedAgent:
    """Issue a grant to an agent of yours, making the agent if it is new. Mail from its recipients is allowed."""
    db = context.db
    with context.changing():
        caller, origin, terms = context.caller, context.origin(), _terms(context, request, GrantTerms())
        require_depth(context)
        if (known := members.named(db, request.name)) is None:
            _enrol(context, request.name)
        elif known != (caller.member.principal, True):
            raise invalid(f"A member, or another member's agent, is named {request.name}.")
        token, id_ = grants.issue(
            db, origin, origin.actor, request.name, terms, caller.grant.id if caller.grant else None
        )
        for who in terms.recipients:
            contacts.set_rule(db, origin, who, "accept")
        ingest.reconsider(db, origin, context.member)
        folder = db.execute("SELECT folder FROM agents WHERE name = ?", (request.name,)).get
    mcp = client_configuration(token, TIDINGS_HOME=str(context.home.path))
    return AddedAgent(name=request.name, token=token, grant=id_, folder=folder, mcp=mcp)


@operation("grant_delegate", "write")
def grant_delegate(context: Context, request: Narrowing) -> Issued:
    """Issue a token that can do no more than your own, and ends with it. Its holder acts under your name."""
    with context.changing():
        caller = context.caller
        if not caller.grant or not caller.agent:
            raise invalid("This is for agents. A person uses `tidings agent add`.")
        require_depth(context)
        terms = _terms(context, request, caller.terms)
        if beyond := grants.wider(terms, caller.terms):
            raise denied(f"You can delegate only a narrower grant, and this is wider in: {', '.join(beyond)}.")
        if (
            context.db.execute("SELECT count(*) FROM grants WHERE agent = ? AND revoked IS NULL", (caller.agent,)).get
            >= grants.LIVE_PER_AGENT
        ):
            raise denied(f"An agent has at most {grants.LIVE_PER_AGENT:,} grants. Revoke some.")
        token, id_ = grants.issue(
            context.db, context.origin(), caller.member.principal, caller.agent, terms, caller.grant.id
        )
    return Issued(name=caller.agent, token=token, grant=id_)


@operation("grant_list", "person-only", writes=False)
def grant_list(context: Context, request: Paging) -> Grants:
    """Your tokens and your agents' grants, the newest first. The home's owner sees everyone's."""
    where = "member = coalesce(:member, member) AND seq < :before ORDER BY seq DESC LIMIT :limit"
    found = grants.select(context.db, where, member=_whose(context), before=request.before, limit=request.limit + 1)
    page, cursor = request.cut(found, lambda grant: grant.seq)
    return Grants(items=[granted(context, grant) for grant in page], next=cursor)


@operation("grant_revoke", "person-only")
def grant_revoke(context: Context, request: RevokeGrant) -> Revoked:
    """End a grant and all that descend from it, at once."""
    with context.db.transaction():  # whatever the member's standing
        id_ = short_ids.match_id(
            context.db, request.id, "grants", "member = coalesce(:member, member)", member=_whose(context)
        )
        if id_ is None:
            raise not_found(f"No grant of yours has the id {request.id[:80]!r}. See `tidings grant list`.")
        return Revoked(id=id_, revoked=grants.revoke(context.db, context.origin(), id_, request.reason))


def client_configuration(token: str, **where: str) -> dict[str, Any]:
    """It names this very interpreter, since a client's PATH seldom has the `tidings` command."""
    server = {
        "command": sys.executable,
        "args": ["-P", "-m", "tidings", "mcp"],
        "env": {**where, "TIDINGS_TOKEN": token},
    }
    return {"mcpServers": {"tidings": server}}


def granted(context: Context, grant: grants.Grant) -> Granted:
    state = "live" if grant.is_live(clock.now()) else "expired" if grant.revoked is None else "revoked"
    member = members.by_principal(context.db, grant.member).name
    more = {"member": member, "state": state, "recipients": [*grant.terms.members, *grant.terms.recipients]}
    return Granted.model_validate({**vars(grant), **vars(grant.terms), **more})


def _whose(context: Context) -> bytes | None:
    return context.caller.member.principal if context.caller.grant else None


def _terms(context: Context, request: Narrowing, giver: GrantTerms) -> GrantTerms:
    given: dict[str, Any] = request.model_dump(exclude_none=True, exclude={"name"})
    for_agents = [name for name, each in operations().items() if each.risk != "person-only"]
    for name, known in (("operations", for_agents), ("fields", FIELDS)):
        if unknown := [each for each in given.get(name, ()) if each not in known]:
            raise invalid(f"{name}: an agent can have no {unknown[0]}.")
    if request.recipients is not None:
        parts = dict.fromkeys(part.strip().lower() for each in request.recipients for part in names.split(each))
        if len(parts) > _MOST:
            raise invalid(f"A grant names at most {_MOST:,} recipients. Use domains.")
        named = given["members"] = [each.name for each in members.present(context.db) if each.name in parts]
        given["recipients"] = [names.parse_address_or_domain(part) for part in parts if part not in named]
    if request.folders is not None:
        reader = context.reader()
        given["folders"] = [reader.find_folder(each).id for each in request.folders]
    return GrantTerms.model_validate(vars(giver) | given)


def _enrol(context: Context, name: str) -> None:
    """Its private folder is seen by it and its member, and by no other agent."""
    db, origin, member = context.db, context.origin(), context.caller.member.name
    said, id_ = Content(title=f"Scratch of {name}"), record_id(origin.actor, salt := os.urandom(16))
    shape = Shape(type="Collection", kind=FOLDER, owner=name)
    Created(cause=origin, record=id_, salt=salt, content=contents.put(db, said.encode()), shape=shape).write(db, said)
    PolicySet(cause=origin, folder=id_, levels={member: "manage"}).write(db)
    AgentAdded(cause=origin, name=name, folder=id_).write(db)
