"""A member's rule file as TOML: reading it, trying it out on their mail, and applying it.

A file is kept as it was written, with its comments, and each that is applied has the next version number.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from federation.core import limits, names
from federation.core.errors import TidingsError
from federation.core.ids import cid, cid_range
from federation.core.units import Expectation
from federation.core.wire import first_fault
from federation.files import FileCode
from federation.service.config import FORMAT, Section, parse_toml
from node.access import contacts, desks
from node.access.contacts import Sender
from node.errors import not_found
from node.fields import Id, Name, Output, Page, Text, Tidied
from node.mail import inbox
from node.mail.inbound import hold, ingest, rule_files
from node.mail.inbound.rule_files import ANYONE, Clause, Facts, RuleFile, RulesApplied, SenderRules
from node.records.call_context import CallContext
from node.records.items import AsDesk
from node.records.writer import Writer
from node.store import contents

_TEMPLATE = """\
# The first rule that matches decides. What you have blocked stays refused, and what no rule matches is accepted from
# those whom you have allowed or written to, and held from everyone else.
#
# [[rule]]
# from = ["acme.example", "bob@b.example"]
# expect = ["decision", "action"]
# max_bytes = 100_000
# action = "accept"
# folder = "Suppliers"
"""
_Many = BeforeValidator(lambda value: [value] if isinstance(value, str | dict) else value)
_File = Annotated[str, Field(max_length=256 * limits.KIB, description="The file's text.")]
_Size = Annotated[int, Field(ge=0, le=limits.INTEGER)]


class _Rule(Section):
    senders: Annotated[list[str], _Many, Field(min_length=1)] | None = Field(default=None, alias="from")
    kind: Annotated[list[Annotated[Literal["message", "record"], Tidied]], _Many] | None = None
    expect: Annotated[list[Annotated[Expectation, Tidied]], _Many] | None = None
    min_bytes: _Size | None = None
    max_bytes: _Size | None = None
    action: Annotated[Literal["accept", "hold", "refuse"], Tidied]
    folder: str | None = None
    audience: Annotated[list[Name], _Many] = []

    @model_validator(mode="after")
    def _files_only_what_it_accepts(self) -> Self:
        if self.action != "accept" and (self.folder or self.audience):
            raise ValueError("folder and audience go with accept")
        if self.max_bytes is not None and (self.min_bytes or 0) > self.max_bytes:
            raise ValueError("min_bytes is more than max_bytes, so nothing would match")
        return self


class _Rules(Section):
    version: int = Field(default=FORMAT, le=FORMAT, alias="format")
    rule: Annotated[list[dict[str, Any]], Field(max_length=1000), _Many] = []


class Version(AsDesk):
    version: int | None = Field(default=None, ge=1, le=10**9, description="By default, the latest.")


class ApplyRules(AsDesk):
    text: _File


class Try(ApplyRules):
    sender: Text | None = Field(default=None, description="Try a made-up message from this address instead.")
    expect: Annotated[Expectation, Tidied] = "none"
    bytes: _Size = 0
    limit: int = Field(default=50, ge=1, le=1000, description="How many held and how many admitted messages.")


class RuleFileText(Output):
    version: int
    text: str


class Applied(Output):
    version: int
    rules: int
    ingested: int
    refused: int


class Tried(Output):
    id: Id | None
    sender: str | None = Field(serialization_alias="from")
    subject: str | None
    external: Literal[True] = True
    was: Literal["held", "ingested"] | None
    action: Literal["accept", "hold", "refuse"]
    rule: int | None = Field(description="Its number in the file. Null if none of them decides.")
    folder: Id | None
    seen_by: list[str] = Field(description="The members who could then read it.")


def _clauses(context: CallContext, text: str) -> list[Clause]:
    clauses = []
    for number, fields in enumerate(parse_toml(text, _Rules, "The rule file").rule, start=1):
        try:
            clauses.append(_clause(context, _Rule.model_validate(fields)))
        except ValidationError as error:
            raise TidingsError(FileCode.CONFIG_INVALID, f"Rule {number}: {first_fault(error)}.") from None
        except TidingsError as error:
            raise error.within(f"Rule {number}") from None
    if sum(20 + len(each.senders or ()) + len(each.audience) for each in clauses) > limits.CBOR_ITEMS // 2:
        raise TidingsError(FileCode.CONFIG_INVALID, "The rules name too many senders. Use domains, or `tidings allow`.")
    return clauses


def _clause(context: CallContext, rule: _Rule) -> Clause:
    reader, known = context.reader(), desks.present_names(context.db, rule.audience, with_people=False)
    if strangers := [name for name in rule.audience if name not in known]:
        raise not_found(f"No member is named {strangers[0]}.")
    return Clause(
        senders=[_sender(each) for each in rule.senders] if rule.senders else None,
        kinds=None if rule.kind is None else list(rule.kind),
        expects=rule.expect,
        min_bytes=rule.min_bytes,
        max_bytes=rule.max_bytes,
        action=rule.action,
        folder=Writer(reader, context.origin()).place(reader.find_folder(rule.folder)) if rule.folder else None,
        audience=rule.audience,
    )


def _sender(text: str) -> str:
    low, high = cid_range(text) or (None, b"")
    return ANYONE if text.strip() == ANYONE else cid(high) if low == high else names.parse_address_or_domain(text)


def export(context: CallContext, request: Version) -> RuleFileText:
    db, member = context.db, context.caller.member.principal
    file = rule_files.rule_file(db, member, request.version)
    if file is None and request.version:
        raise not_found(f"Your rules have no version {request.version}.")
    text = contents.get(db, file.text).decode() if file and file.text else _TEMPLATE
    return RuleFileText(version=request.version or rule_files.versions(db, member), text=text)


def trial(context: CallContext, request: Try) -> Page[Tried]:
    db, member, reader = context.db, context.caller.member.principal, context.reader()
    file = RuleFile(limits.INTEGER, _clauses(context, request.text))

    def tried(sender: Sender, facts: Facts, **about: Any) -> Tried:
        decision = SenderRules(db, member, sender, file).decide(facts)
        viewers = reader.access.viewers(reader.access.tree.num_of(decision.folder))
        about |= {"seen_by": sorted({context.member.name, *decision.audience, *viewers}), "folder": decision.folder}
        return Tried(**about, sender=sender.address, action=decision.action, rule=decision.clause)

    if request.sender:
        address = names.parse_address(request.sender)
        made_up = Sender(contacts.pinned(db, address) or bytes(32), address, names.domain_of(address))
        return Page(items=[tried(made_up, Facts(request.expect, request.bytes), id=None, subject=None, was=None)])
    items = [
        tried(held.sender, Facts.of(hold.judged(db, held)), id=held.id, subject=held.subject, was="held")
        for held in hold.page(db, member, limits.INTEGER, request.limit)
    ]
    for _, record in inbox.of_member(
        reader, context.member.principal, 0, limits.INTEGER, request.limit, only_external=True
    ):
        sender = Sender(record.author, record.author_address, names.domain_of(record.author_address or ""))
        items.append(
            tried(
                sender,
                Facts.of(reader.message(record))
                if record.expect
                else Facts("none", len(reader.said(record).body.encode()), "record"),
                id=record.id,
                subject=record.title,
                was="ingested",
            )
        )
    return Page(items=items)


def apply(context: CallContext, request: ApplyRules) -> Applied:
    db = context.db
    with context.changing():
        clauses, origin = _clauses(context, request.text), context.origin()
        RulesApplied(cause=origin, clauses=clauses, text=contents.put(db, request.text.encode())).write(db)
        counts, version = ingest.reconsider(db, origin, context.member), rule_files.versions(db, origin.actor)
    return Applied(version=version, rules=len(clauses), ingested=counts["ingested"], refused=counts["refused"])
