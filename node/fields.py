"""What the inputs and outputs of operations share."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StrictBool,
    StrictInt,
    StrictStr,
    WithJsonSchema,
)

from federation import clock
from federation.core import limits, names
from federation.core.errors import TidingsError
from federation.core.ids import cid
from federation.core.units import Expectation, Subject
from node.records import vocabulary
from node.records.reader import Record
from node.reliance.references import Freshness

if TYPE_CHECKING:
    from node.records.writer import Outcome

T = TypeVar("T")

Id = Annotated[bytes, PlainSerializer(cid, return_type=str)]
Moment = Annotated[
    int, PlainSerializer(lambda time: datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"), return_type=str)
]
Text = Annotated[str, Field(min_length=1, max_length=4096)]
Ids = Annotated[
    list[Text], Field(max_length=limits.REFERENCES), BeforeValidator(lambda ids: [ids] if isinstance(ids, str) else ids)
]
Place = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]

SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": limits.DAY, "w": 7 * limits.DAY}


def _past(given: object) -> int:
    """From a date, a date and time (local, unless it has an offset), an age such as 3d, or `now`."""
    text, now = str(given).strip(), clock.now()
    if age := re.fullmatch(r"([0-9]{1,6}) ?([smhdw])|now", text.lower()):
        return max(0, now - (int(age[1]) * SECONDS_IN[age[2]] if age[1] else 0))
    try:
        time = given if isinstance(given, int) else int(datetime.fromisoformat(text.upper()).timestamp())
    except (ValueError, OverflowError):
        raise ValueError("give a time such as 2026-03-01, 2026-03-01T14:00, 3d, 12h or now") from None
    if not 0 <= time <= now + limits.CLOCK_SKEW:
        raise ValueError("it must be in the past, and after 1970")
    return min(time, now)


def _future(given: object) -> int:
    text, now = str(given).strip(), clock.now()
    if span := re.fullmatch(r"([0-9]{1,4}) ?([smhdw])", text.lower()):
        return now + int(span[1]) * SECONDS_IN[span[2]]
    try:
        time = int(datetime.fromisoformat(text.upper()).timestamp())
    except (ValueError, OverflowError):
        raise ValueError("give a time such as 2030-03-01, or a span such as 30d or 12h") from None
    if not now < time < 2**37:
        raise ValueError("it must be in the future")
    return time


def _moment(given: object) -> tuple[str, int]:
    return ("seq", int(text)) if re.fullmatch("[0-9]{1,15}", text := str(given).strip()) else ("time", _past(text))


def _type(given: object) -> object:
    return {each.lower(): each for each in vocabulary.TYPES}.get(vocabulary.tidy(str(given)).replace("_", ""), given)


def _listed(value: object) -> object:
    """A decimal stays the text that it was."""
    if isinstance(value, list):
        return [repr(each) if isinstance(each, float) else each for each in value]
    return repr(value) if isinstance(value, float) else value


Past = Annotated[int, BeforeValidator(_past, json_schema_input_type=str)]
Future = Annotated[int, BeforeValidator(_future, json_schema_input_type=str)]
Tidied = BeforeValidator(lambda word: vocabulary.tidy(word) if isinstance(word, str) else word)
Word = Annotated[str, Field(max_length=64, pattern=r"^\w+$"), Tidied]
Relation = Word
Name = Annotated[str, BeforeValidator(lambda text: names.parse_name(str(text)))]
TypeName = Annotated[vocabulary.Type, BeforeValidator(_type)]
LifecycleName = Annotated[vocabulary.Lifecycle, Tidied]
Title = Annotated[Subject, BeforeValidator(lambda text: text.strip() if isinstance(text, str) else text)]
Reason = Text
RunKey = Annotated[str, Field(max_length=64, pattern=r"^[\w.:-]+$")]
Successor = Annotated[bytes, PlainSerializer(lambda id_: cid(id_) if id_ else "withheld", return_type=str)]

FACETS = 64
_Value = (
    StrictBool
    | Annotated[StrictInt, Field(ge=-limits.INTEGER, le=limits.INTEGER)]
    | Annotated[StrictStr, Field(max_length=4096)]
)
Facets = Annotated[
    dict[Word, Annotated[_Value | Annotated[list[_Value], Field(max_length=256)] | None, BeforeValidator(_listed)]],
    Field(max_length=FACETS),
    WithJsonSchema(
        {"type": "object", "additionalProperties": {"type": ["string", "integer", "boolean", "array", "null"]}}
    ),
]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, coerce_numbers_to_str=True)


class Output(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Nothing(Input):
    pass


class ById(Input):
    id: Text = Field(description="An id, or the start of one.")


class AsOf(Input):
    as_of: Annotated[tuple[str, int], BeforeValidator(_moment, json_schema_input_type=int | str)] | None = Field(
        default=None, description="A sequence number or a time."
    )


class Write(Input):
    reason: Reason | None = None
    key: Text | None = Field(default=None, description="The same key and request again changes nothing more.")
    run: RunKey | None = None


class OfRecord(Write):
    id: Text


class Written(Output):
    id: Id
    version: Id
    before: int
    seq: int

    @classmethod
    def of(cls, outcome: "Outcome") -> Self:
        return cls(**vars(outcome))


class Dated(Output):
    as_of: int
    head: int


class Paging(Input):
    limit: int = Field(default=50, ge=1, le=1_000_000)
    after: Annotated[str, Field(pattern="^[0-9]{1,15}$")] | None = Field(default=None, description="A page's `next`.")

    @property
    def before(self) -> int:
        return int(self.after) if self.after else limits.INTEGER

    def cut(self, found: Sequence[T], place: Callable[[T], int]) -> tuple[Sequence[T], str | None]:
        """A page and its cursor, from a list that was asked for one item more than the limit."""
        page = found[: self.limit]
        return page, str(place(page[-1])) if len(found) > self.limit else None


class Problem(Output):
    code: str
    message: str

    @classmethod
    def of(cls, error: TidingsError) -> Self:
        return cls(code=error.code, message=error.message)


class Alarm(Problem):
    id: int
    time: Moment
    has_proof: bool
    cleared: bool


class Fallible(Output):
    """The result of work that can partly fail. With an `error`, a command prints all of it and exits 1."""

    error: Problem | None = None


class Item(Output):
    """A record in a list, with its warnings."""

    id: Id
    version: Id
    type: vocabulary.Type
    kind: str
    title: str
    subject: str | None = Field(description="A message's title.")
    sender: str | None = Field(serialization_alias="from")
    author: Id
    agent: str | None
    edited_by_agent: str | None
    time: Moment
    expect: Expectation | None
    lifecycle: vocabulary.Lifecycle | None
    owner: str | None
    folder: Id | None
    status: vocabulary.Status
    external: bool
    suspect: bool
    other_holder: bool
    superseded_by: list[Successor]
    freshness: Freshness
    at_risk: bool

    @classmethod
    def of(cls, record: Record, **more: object) -> Self:
        subject = record.title if record.type == "Message" else None
        sender = record.author_address or record.author_name
        return cls.model_validate(
            {
                **vars(record),
                "subject": subject,
                "sender": sender,
                "freshness": record.freshness,
                "at_risk": record.at_risk,
                **more,
            }
        )


class Items(Dated):
    items: list[Item]
    next: str | None


def compact_schema(model: type[Input]) -> dict[str, Any]:
    """An input's JSON Schema, less what says nothing: titles, empty defaults, and null for a field left out."""

    def trim(schema: dict[str, Any]) -> dict[str, Any]:
        if len(options := [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]) == 1:
            schema = {key: value for key, value in schema.items() if key != "anyOf"} | options[0]
        kept = {key: value for key, value in schema.items() if key not in ("title", "minLength", "maxItems")}
        if kept.get("maxLength") == 4096:
            del kept["maxLength"]
        if "default" in kept and kept["default"] in (None, "", [], {}, False):
            del kept["default"]
        if "$ref" in kept:
            return trim(whole["$defs"][kept["$ref"].rpartition("/")[2]])
        if "items" in kept:
            kept["items"] = trim(kept["items"])
        if "properties" in kept:
            kept["properties"] = {name: trim(each) for name, each in kept["properties"].items()}
        return kept

    whole = model.model_json_schema()
    return {key: value for key, value in trim(whole).items() if key not in ("description", "$defs")}
