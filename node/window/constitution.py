"""The constitution: the rules of the window, as a person writes them in TOML.

Each that is applied has the next version number and keeps its comments, and every record is then judged by it.
"""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field

from federation.core import limits
from federation.core.errors import TidingsError
from federation.files import FileCode
from federation.service.config import FORMAT, Listed, Section, parse_toml
from node.access.folder_policies import TOP
from node.errors import denied, not_found
from node.fields import SECONDS_IN, Input, Output, Tidied, Word
from node.records import vocabulary
from node.records.call_context import CallContext
from node.store import contents
from node.window import places
from node.window.gate import Gate
from node.window.gate_events import Constitution, ConstitutionApplied, HaltCause

Budget = Annotated[int, Field(ge=300, le=16 * limits.MIB)]

DEFAULT = """\
format = 1
budget = 24_000  # bytes of JSON

# Kinds of record. A task counts while it is unfinished, and an obligation while it is owed or awaited.
roots = ["task", "obligation", "decision", "rule", "goal"]
# These go to the gate by themselves. All else is scratch until someone proposes it.
propose = ["task", "obligation", "decision", "rule", "goal"]
# A record whose `status` facet starts with one of these does not stand.
unsettled = ["draft", "proposed", "rejected", "withdrawn", "abandoned", "deprecated", "obsolete", "superseded"]

halt = ["two_successors", "same_subject", "stale_ground", "returning"]

# The links that keep an admitted record resident, and for how long after they were made or it was last proposed.
[keep]
relies_on = "always"
depends_on = "always"
implements = "always"
part_of = "always"
encloses = "always"
proposed_for = "30d"
derived_from = "14d"
cites = "7d"
relates_to = "7d"
"""


def _lease(given: object) -> int:
    if (found := re.fullmatch(r"([1-9][0-9]{0,3}) ?([smhdw])|always", str(given).strip().lower())) is None:
        raise ValueError('give "always", or a span such as "7d" or "12h"')
    return int(found[1]) * SECONDS_IN[found[2]] if found[1] else 0


_Words = Annotated[list[Word], Listed, Field(max_length=64)]


class _ConstitutionFile(Section):
    """What it leaves out is as in the default."""

    format: int = FORMAT
    budget: Budget | None = None
    roots: _Words | None = None
    propose: _Words | None = None
    unsettled: _Words | None = None
    halt: Annotated[list[Annotated[HaltCause, Tidied]], Listed] | None = None
    keep: Annotated[dict[Word, Annotated[int, BeforeValidator(_lease)]], Field(max_length=64)] | None = None


class ShowConstitution(Input):
    version: int | None = Field(default=None, ge=0, le=10**9, description="By default, the latest.")


class ApplyConstitution(Input):
    text: Annotated[str, Field(max_length=64 * limits.KIB, description="The file's text.")]


class ConstitutionText(Output):
    version: int
    text: str


def parse(text: str) -> Constitution:
    if not text.strip("\ufeff \t\r\n"):
        raise TidingsError(FileCode.CONFIG_INVALID, "The constitution is empty. Version 0 has the default.")
    typed = parse_toml(text, _ConstitutionFile, "The constitution")
    rules = Constitution(**typed.model_dump(exclude_none=True, exclude={"format"}))
    misspelled = [(each, vocabulary.near_miss(each)) for each in rules.keep if each != places.FOR]
    misspelled += [(each, each[:-1]) for each in (*rules.roots, *rules.propose) if each[:-1] in Constitution().roots]
    for word, usual in misspelled:
        if usual:
            raise TidingsError(FileCode.CONFIG_INVALID, f"The constitution has {word}. Did you mean {usual}?")
    return rules


def show(context: CallContext, request: ShowConstitution) -> ConstitutionText:
    version, _, name = places.constitution(context.db, request.version)
    if request.version not in (None, version):
        raise not_found(f"The constitution has no version {request.version}.")
    return ConstitutionText(version=version, text=contents.get(context.db, name).decode() if name else DEFAULT)


def apply(context: CallContext, request: ApplyConstitution) -> ConstitutionText:
    with context.changing():
        reader = context.reader()
        if not reader.access.allows(TOP, "manage"):
            raise denied("The constitution is for someone who manages the top folder.")
        rules, text = parse(request.text), request.text.removeprefix("\ufeff")
        if (now := show(context, ShowConstitution())).text == text:
            return now
        name = contents.put(context.db, text.encode())
        ConstitutionApplied(cause=context.origin(), constitution=rules, text=name).write(context.db)
        concerned = (
            "v.type != 'Message' OR r.id IN (SELECT id FROM placements) OR r.num IN (SELECT num FROM obligations)"
        )
        Gate(reader).review(reader.unrestricted().select(f"v.status = 'live' AND ({concerned})"))
    return ConstitutionText(version=now.version + 1, text=text)
