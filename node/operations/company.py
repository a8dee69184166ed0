"""Operations for those who run a company's workspace: its administrators, its rules and its audit log."""

from contextlib import suppress
from itertools import islice
from typing import Annotated

from pydantic import Field

from federation.core.errors import TidingsError
from node.access import administrators, appointing, audit_formats, audit_log, desks, grants, member_states, members
from node.access.administrators import AdministratorAdded, AdministratorRemoved
from node.access.audit_formats import Format
from node.access.audit_log import AuditEntry, Wanted
from node.errors import invalid
from node.fields import Input, Name, Output, Page, Paging, Past, Tidied, Until
from node.operations.context import Context
from node.operations.registry import operation
from node.workspace import company_file
from node.workspace.company_file import ApplyCompanyRules, CompanyApplied, CompanyText, ShowRules


class ByMember(Input):
    name: Name


class Administrators(Output):
    administrators: list[str] = Field(description="The owner first.")
    revoked: int = Field(default=0, description="The tokens that they had issued in others' names, which have ended.")


class ReadAudit(Paging):
    limit: int = Field(default=1000, ge=1, le=10_000)
    since: Past | None = Field(default=None, description="A date, a time, or an age such as 30d.")
    until: Until | None = Field(default=None, description="The same. A date includes its whole day.")
    member: Name | None = Field(default=None, description="Only what they did, and what was done to them.")


class ExportAudit(ReadAudit):
    format: Annotated[Format, Tidied] = "jsonl"


class AuditText(Output):
    text: str = Field(description="The pages, joined as they are, make the file.")
    entries: int
    next: str | None


@operation("admin_add", "person-only", admin=True)
def admin_add(context: Context, request: ByMember) -> Administrators:
    """Make a member an administrator, with each of their personal tokens and none of their agents'."""
    with context.changing():
        if not administrators.includes(context.db, member := _person(context, request.name)):
            AdministratorAdded(cause=context.origin(), member=member).write(context.db)
    return Administrators(administrators=[each.name for each in members.administrators(context.db)])


@operation("admin_remove", "person-only", admin=True)
def admin_remove(context: Context, request: ByMember) -> Administrators:
    """Make an administrator an ordinary member, from their next call. The owner is always an administrator."""
    from node.identity import leaving

    db, revoked = context.db, 0
    with context.changing():
        member, origin = _person(context, request.name), context.origin()
        if member == members.owner(db).principal:
            raise invalid("The home's owner is always an administrator.")
        if administrators.includes(db, member):
            AdministratorRemoved(cause=origin, member=member).write(db)
            appointing.end_self_named(db, origin, member)
            revoked = grants.revoke_lent(db, origin, member)
            member_states.update(db, members.owner(db).principal, due=0)
    with suppress(TidingsError):  # the node's next check marks it, for a restore to see
        context.change_keys(leaving.seal, members.owner(db).principal)
    return Administrators(administrators=[each.name for each in members.administrators(db)], revoked=revoked)


@operation("company_show", "read")
def company_show(context: Context, request: ShowRules) -> CompanyText:
    """The company's rules, as they were written: allowed and blocked domains, and what needs a second person."""
    return company_file.show(context.db, request)


@operation("company_apply", "person-only", admin=True)
def company_apply(context: Context, request: ApplyCompanyRules) -> CompanyApplied:
    """Make a file the company's rules. They bind every member at once, with all that is held or waits to leave."""
    return company_file.apply(context, request)


@operation("audit_list", "person-only", admin=True, writes=False)
def audit_list(context: Context, request: ReadAudit) -> Page[AuditEntry]:
    """Sign-ins, tokens, grants, approvals, disclosures and every other change of authority, the oldest first."""
    if request.member:
        members.require_named(context.db, request.member)
    if request.until is not None and (request.since or 0) > request.until:
        raise invalid("since is later than until.")
    found = audit_log.entries(context.db, Wanted(request.since, request.until, request.member), int(request.after or 0))
    return request.page(list(islice(found, request.limit + 1)), lambda entry: entry.seq, lambda entry: entry)


@operation("audit_export", "person-only", admin=True, writes=False)
def audit_export(context: Context, request: ExportAudit) -> AuditText:
    """The audit log as JSON Lines or CSV, a page at a time."""
    found = audit_list(context, request)
    text = audit_formats.write(found.items, request.format, is_first=request.after is None)
    return AuditText(text=text, entries=len(found.items), next=found.next)


def _person(context: Context, name: str) -> bytes:
    _, is_agent = members.find_named(context.db, name)
    if is_agent or desks.is_shared(context.db, (member := members.by_name(context.db, name)).principal):
        raise invalid(f"Only a person can be an administrator, and {name} is not one.")
    return member.principal
