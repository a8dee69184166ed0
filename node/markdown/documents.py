"""Reads one Markdown file as a record's fields, and makes the least change that gives it other values.

A change is refused unless it reads back as it was meant.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, Final, Literal, NamedTuple, get_args

import yaml

from federation.core import limits
from federation.core.parts import Facet
from federation.unicode import normalize
from node.limits import FRONT_MATTER_BYTES, FRONT_MATTER_DEPTH, FRONT_MATTER_EXPANDED

FACET: Final = "facets."
"""The start of a facet's name, among the fields `title`, `body` and `lifecycle`."""
Kind = Literal["note", "task", "decision", "goal", "person"]
"""A file is never a `rule`, since anything may have written it, and a rule instructs agents."""

Fields = dict[str, Facet]

_OPENING = re.compile(r"\s*^---[ \t]*\n", re.M)
_CLOSING = re.compile(r"^(---|\.\.\.)[ \t]*(\n|\Z)", re.M)
_HEADING = re.compile(r"\s*^# +(\S.*)", re.M)
_STATUS = re.compile(
    r"^(?:#{1,6} status:? ?\n[^\w#]{0,40}|[-*| ]{0,6}status[* ]{0,3}[:|][^\w\n]{0,9})_?([a-z]+)", re.I | re.M
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_COMMENT = re.compile(r"[ \t]+#.*")
_LIFECYCLES = {
    "open": ("open", "todo", "to_do", "backlog"),
    "in_progress": ("in_progress", "doing", "started", "active"),
    "blocked": ("blocked", "waiting"),
    "completed": ("completed", "complete", "done"),
    "closed": ("closed", "cancelled", "canceled", "dropped"),
}


class Fault(Exception):
    def __init__(self, message: str, line: int | None = None) -> None:
        self.message, self.line = message, line


class Span(NamedTuple):
    """A key as it was spelled, its lines in the file, and the comment that ends the last."""

    key: str
    start: int
    end: int
    comment: str = ""


@dataclass(frozen=True)
class Document:
    name: str
    head: str
    """Its front matter with both fences, if it has any. Lines end with LF, here and in the body."""
    body: str
    matter: Fields = field(default_factory=dict)
    spans: dict[str, Span] = field(default_factory=dict)
    newline: str = "\n"
    mark: str = ""

    @property
    def kind(self) -> str | None:
        return next((word(str(self.matter[key])) for key in self._kind_keys), None)

    @property
    def is_private(self) -> bool:
        private, visibility = (
            {word(str(each)) for each in listed(self.matter.get(key, ""))} for key in ("private", "visibility")
        )
        return bool(private - {"", "false", "no", "off", "0"}) or "private" in visibility

    @property
    def is_external(self) -> bool:
        return self.matter.get("external") is True

    def fields(self, kind: str) -> Fields:
        """Return a record's fields. The title is the front matter's, the opening heading, or the file's name."""
        heading = _HEADING.match(self.body)
        titles = (self.matter.get("title", ""), heading[1] if heading else "", PurePosixPath(self.name).stem)
        spelled = (" ".join(" ".join(map(str, listed(each))).split()) for each in titles)
        found: Fields = {"title": next(filter(None, spelled), "Untitled")[:1000].strip()}
        used = {"title", *self._kind_keys}
        if kind == "task":
            key, found["lifecycle"] = self._lifecycle
            used.add(key)
        if kind == "decision" and (status := _STATUS.search("".join(re.split("```|~~~", self.body)[::2]))):
            found[f"{FACET}status"] = status[1].lower()
        facets = {FACET + key: value for key, value in self.matter.items() if key not in used}
        return found | facets | {"body": self.body}

    def changed(self, kind: str, changes: Mapping[str, Facet | None]) -> bytes:
        """Return the file with those fields set or removed. All other lines stay, with their comments."""
        lines = (self.head or "---\n---\n").splitlines(keepends=True)
        for name, value in changes.items():
            if name != "body":
                key = self._lifecycle[0] if name == "lifecycle" else name.removeprefix(FACET)
                spelled, start, end, comment = self.spans.get(key, Span(key, len(lines) - 1, len(lines) - 1))
                text = "" if value is None else dump({spelled: value}).removesuffix("\n") + comment + "\n"
                lines[start : max(end, start + 1)] = (
                    [text, *[""] * (end - start - 1)] if end > start else [text + lines[start]]
                )
        head = "".join(lines)
        text = (head if self.head or head != "---\n---\n" else "") + str(changes.get("body", self.body))
        data = (self.mark + text.replace("\n", self.newline)).encode()
        before = self.fields(kind)
        wanted = {FACET + key: before.get(FACET + key) for key in self.matter} | dict(changes)
        if (after := parse(self.name, data)).is_private or after.is_external:
            raise Fault("With its record's facets, it would no longer come in.")
        got = after.fields(kind)
        if differing := [name for name, value in wanted.items() if repr(got.get(name)) != repr(value)]:
            raise Fault(f"Its {differing[0].removeprefix(FACET)} cannot be written so that it reads back the same.")
        return data

    @property
    def _kind_keys(self) -> list[str]:
        return [key for key in ("kind", "type") if word(str(self.matter.get(key))) in get_args(Kind)][:1]

    @property
    def _lifecycle(self) -> tuple[str, str]:
        """The key that has it, or that it would be written under, and its value."""
        for key in ("lifecycle", "status"):
            for lifecycle, words in _LIFECYCLES.items():
                if word(str(self.matter.get(key))) in words:
                    return key, lifecycle
        return "lifecycle" if "status" in self.matter else "status", "open"


def listed(value: Facet) -> Sequence[bool | int | str]:
    return value if isinstance(value, list) else [value]


def word(text: str) -> str:
    """Spell a key as a facet's name: `Due-Date` is `due_date`."""
    return re.sub(r"\W+", "_", normalize("NFC", text).strip().lower())


def dump(fields: Mapping[str, object]) -> str:
    return yaml.safe_dump(dict(fields), allow_unicode=True, sort_keys=False, width=limits.INTEGER)


def parse(name: str, data: bytes) -> Document:
    try:
        raw = data.decode()
    except UnicodeDecodeError as error:
        raise Fault("It is not UTF-8. Save it as UTF-8.", data.count(b"\n", 0, error.start) + 1) from None
    text = raw.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    newline = "\r\n" if 2 * raw.count("\r\n") > raw.count("\n") else "\n"
    mark = "\ufeff" if raw.startswith("\ufeff") else ""
    name = normalize("NFC", name)
    if (opening := _OPENING.match(text)) is None:
        return Document(name, "", text, {}, {}, newline, mark)
    first = opening[0].count("\n")
    if (closing := _CLOSING.search(text, opening.end(), FRONT_MATTER_BYTES)) is None:
        raise Fault("Its front matter has no closing --- within 64 KiB.", first)
    matter, spans = _front_matter(text[opening.end() : closing.start()], first)
    head = text[: closing.end()]
    return Document(name, head.removesuffix("\n") + "\n", text[closing.end() :], matter, spans, newline, mark)


class _Composer(yaml.BaseLoader):
    """It stops at a depth, since the scanner looks at every open bracket for each token."""

    def fetch_more_tokens(self) -> None:
        if self.flow_level + len(self.indents) > FRONT_MATTER_DEPTH:
            raise RecursionError
        super().fetch_more_tokens()


def _front_matter(text: str, first: int) -> tuple[Fields, dict[str, Span]]:
    """Read YAML by only composing it, so that no tag runs and no alias is multiplied out."""
    try:
        root = yaml.compose(text, _Composer)
    except yaml.MarkedYAMLError as error:
        at = error.context_mark if error.problem_mark and error.problem_mark.index >= len(text) else None
        line = mark.line if (mark := at or error.problem_mark) else 0
        raise Fault(f"Its front matter is not YAML: {error.problem}.", first + line + 1) from None
    except yaml.reader.ReaderError as error:
        line = first + text.count("\n", 0, error.position) + 1
        raise Fault("Its front matter has a control character.", line) from None
    except (ValueError, OverflowError):
        raise Fault("Its front matter has an escape that is no character.", first + 1) from None
    except RecursionError:
        raise Fault(f"Its front matter is nested too deep: more than {FRONT_MATTER_DEPTH} levels.", first + 1) from None
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise Fault("Its front matter is not lines of `name: value`.", first + root.start_mark.line + 1)
    matter: Fields = {}
    spans: dict[str, Span] = {}
    size = 0
    for key, value in root.value if root else ():
        start, name = first + key.start_mark.line, word(key.value) if isinstance(key.value, str) else ""
        if not 0 < len(name) <= 64 or name in spans:
            what = f"{name} twice" if name in spans else "a key that is no name"
            raise Fault(f"Its front matter has {what}.", start + 1)
        mark = _end(value)
        comment = _COMMENT.match(text, mark.index)
        end = max(start + 1, first + mark.line + bool(mark.column))
        spans[name] = Span(key.value, start, end, comment[0] if comment else "")
        items = value.value[:1000] if isinstance(value, yaml.SequenceNode) else [value]
        if (
            size := size + sum(1 + each.end_mark.index - each.start_mark.index for each in items)
        ) > FRONT_MATTER_EXPANDED:
            raise Fault(
                f"Its front matter's aliases come to more than {FRONT_MATTER_EXPANDED:,} characters.", start + 1
            )
        if isinstance(value, yaml.SequenceNode):
            matter[name] = [_scalar(text, each) for each in items]
        elif value.value != "" or value.style:
            matter[name] = _scalar(text, value)
    return matter, spans


def _end(node: yaml.Node) -> Any:
    """Find where a value ends, before any comments after it. An alias leads back, and may do so for ever."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
        if last.start_mark.index <= node.start_mark.index:
            break
        node = last
    return node.end_mark


def _scalar(text: str, node: yaml.Node) -> bool | int | str:
    """Keep a value as it was typed, unless it reads back the same as a whole number, true or false."""
    if not isinstance(node, yaml.ScalarNode):
        return text[node.start_mark.index : _end(node).index].strip()
    if _SURROGATE.search(node.value):
        return _paired(text, node)
    if node.style is None and re.fullmatch("0|-?[1-9][0-9]{0,14}", node.value):
        return int(node.value)
    return node.value == "true" if node.style is None and node.value in ("true", "false") else str(node.value)


def _paired(text: str, node: yaml.ScalarNode) -> str:
    """Join escaped surrogates, with which JSON writes an emoji. Half of a pair is no character, so is kept as typed."""
    try:
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        return text[node.start_mark.index : node.end_mark.index]
