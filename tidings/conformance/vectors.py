"""The published vectors, and how an implementation's answers are held against them."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib import resources
from typing import Any

from federation.core.errors import TidingsError
from node.errors import NodeCode
from tidings.conformance.report import Report

Json = dict[str, Any]
Ask = Callable[[str, Json], Json]
"""From an operation and its input to a `result`, an `error`, or the `fault` of an adapter that gave neither."""

RUN = re.compile(r"\(([0-9a-f]{2})\*([0-9]{1,9})\)")


@dataclass(frozen=True)
class Vector:
    name: str
    operation: str
    input: Json
    expected: Json
    keys: dict[str, str]


def expand(text: str) -> str:
    return RUN.sub(lambda run: run[1] * int(run[2]), text)


def published() -> Iterator[Vector]:
    with resources.files(__package__).joinpath("vectors.jsonl").open(encoding="ascii") as file:
        for line in file:
            fields = json.loads(expand(line))
            expected = {name: fields[name] for name in ("result", "error") if name in fields}
            yield Vector(fields["name"], fields["operation"], fields["input"], expected, fields["keys"])


def run(vectors: list[Vector], ask: Ask, expected_failures: Collection[str] = ()) -> Report:
    report = Report()
    for vector in vectors:
        answer = ask(vector.operation, vector.input)
        wanted, given = _spelled(vector.expected), _spelled(answer)
        if vector.name not in expected_failures:
            reason = f"No answer: {answer['fault']}." if "fault" in answer else f"Wanted {wanted}. Got {given[:1000]}."
            report.add(vector.name, None if wanted == given else reason)
        elif wanted == given:
            report.add(vector.name, "It passes, so take it off the list of expected failures.")
        else:
            report.excused.append(vector.name)
    return report


def matching(vectors: list[Vector], patterns: list[str]) -> list[Vector]:
    """Select vectors by operation or by name, in which `*` stands for anything."""
    names = set()
    for pattern in (each.strip().lower() for each in patterns):
        found = {each.name for each in vectors if fnmatchcase(each.name, pattern) or each.operation == pattern}
        if not found:
            raise TidingsError(NodeCode.INPUT_INVALID, f"No vector is named {pattern!r}.")
        names |= found
    return [each for each in vectors if each.name in names]


def _spelled(answer: Json) -> str:
    """Write an answer as text, to compare it, since in Python 1 equals true."""
    return json.dumps(answer, sort_keys=True)
