"""The company's rules as TOML: reading the file, and putting it in force for every member at once.

A file is kept as it was written, with its comments, and each that is applied has the next version number.
"""

from collections import Counter
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from federation.core import limits
from federation.core.errors import TidingsError
from federation.core.names import domain_of
from federation.core.units import Admission
from federation.service.config import ConfigFile, Listed, Section, TypedDomain, parse_toml
from federation.service.transactions import Connection
from node.access import company_rules, desks, members
from node.access.company_rules import CompanyRules, CompanyRulesApplied, InForce, Outward
from node.errors import NodeCode, invalid, not_found
from node.fields import Input, Name, Output, Tidied
from node.mail import updates
from node.mail.inbound import ingest
from node.mail.outbound import blocking
from node.records.call_context import CallContext
from node.store.events import Origin

_TEMPLATE = """\
# The company's rules stand above every member's. A domain stands for its subdomains too.
#
# blocked = ["rival.example"]   # no mail passes, in either direction
# allowed = ["acme.example"]    # its mail is accepted for every member
# only_allowed = false          # true blocks every domain that is not allowed
#
# [[second_person]]
# actions = ["attach", "answer"]   # of send, attach, share and answer; by default, all
# except_to = ["acme.example"]
# approvers = ["ann", "ben"]       # by default, the administrators
"""
_LISTED = 10_000
_Domains = Annotated[list[TypedDomain], Field(max_length=_LISTED), Listed]
_Names = Annotated[list[Name], Field(min_length=1, max_length=1000), Listed]


class _SecondPerson(Section):
    actions: Annotated[list[Annotated[Outward, Tidied]], Field(min_length=1), Listed] | None = None
    members: _Names | None = None
    to: Annotated[_Domains, Field(min_length=1)] | None = None
    except_to: _Domains = []
    approvers: _Names | None = None


class _File(ConfigFile):
    allowed: _Domains = []
    blocked: _Domains = []
    only_allowed: bool = False
    second_person: Annotated[
        list[_SecondPerson], Field(max_length=100), BeforeValidator(lambda one: [one] if isinstance(one, dict) else one)
    ] = []

    @model_validator(mode="after")
    def _says_one_thing_of_each(self) -> Self:
        if both := set(self.allowed) & set(self.blocked):
            raise ValueError(f"{min(both)} is both allowed and blocked")
        return self


class ShowRules(Input):
    version: int | None = Field(default=None, ge=1, le=10**9, description="By default, the latest.")


class ApplyCompanyRules(Input):
    text: str = Field(max_length=256 * limits.KIB, description="The file's text.")
    if_version: int | None = Field(
        default=None, ge=0, lt=2**53, description="Apply it only if that version is still in force."
    )


class CompanyText(Output):
    version: int
    text: str


class CompanyApplied(Output):
    version: int
    ingested: int = Field(description="Of the held mail of all members.")
    refused: int
    stopped: int = Field(description="Messages and records that were on their way to a domain that is now blocked.")


def show(db: Connection, request: ShowRules) -> CompanyText:
    latest = company_rules.versions(db)
    if (request.version or 0) > latest:
        raise not_found(f"The company's rules are only at version {latest}.")
    text = company_rules.in_force(db, request.version).text.decode() if latest else _TEMPLATE
    return CompanyText(version=request.version or latest, text=text)


def apply(context: CallContext, request: ApplyCompanyRules) -> CompanyApplied:
    db, text = context.db, request.text.removeprefix("\ufeff")
    if not text.strip():  # as a failed copy leaves it
        raise invalid("The file is empty. To have no company rules, apply one that says only `format = 1`.")
    rules = CompanyRules.model_validate(
        parse_toml(text, _File, "The company's rule file").model_dump(exclude={"format"})
    )
    with context.changing():
        before, version, origin = company_rules.in_force(db), company_rules.versions(db), context.origin()
        if request.if_version not in (None, version):
            message = f"The company's rules are now at version {version}. Nothing was changed: read them again."
            raise TidingsError(NodeCode.VERSION_CONFLICT, message)
        _require_known(db, rules)
        if not version or before.text != text.encode():
            CompanyRulesApplied(cause=origin, rules=rules, text=text.encode()).write(db)
        counts = Counter[Admission]()
        for member in members.everyone(db):
            counts += ingest.reconsider(db, Origin.of_node(member.principal, origin.channel), member)
        stopped = blocking.stop_all(db)
        _answer_what_was_withheld(db, before)
        version = company_rules.versions(db)
    return CompanyApplied(version=version, ingested=counts["ingested"], refused=counts["refused"], stopped=stopped)


def _require_known(db: Connection, rules: CompanyRules) -> None:
    everyone, people = ([each.name for each in found] for found in (members.everyone(db), desks.people(db)))
    for number, rule in enumerate(rules.second_person, start=1):
        if unknown := [name for name in rule.members or () if name not in everyone]:
            raise not_found(f"Rule {number}: no member or shared address is named {unknown[0]}.")
        if unfit := [name for name in rule.approvers or () if name not in people]:
            raise invalid(f"Rule {number}: {unfit[0]} cannot approve, since only a person who is a member can.")


def _answer_what_was_withheld(db: Connection, before: InForce) -> None:
    """Tell those who asked where their requests stand, if the earlier rules may have kept that from them."""
    if before.seq:
        asked = db.rows("SELECT num, author_address FROM records WHERE external AND expect != 'none'")
        is_all = bool(before.rules.second_person)
        updates.review(db, [num for num, address in asked if is_all or before.blocks(domain_of(address or ""))])
