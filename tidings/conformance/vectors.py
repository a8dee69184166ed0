"""The published vectors, and how an implementation's answers are held against them."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from importlib import resources
from typing import Any

from tidings.conformance.report import Report

Json = dict[str, Any]
Ask = Callable[[str, Json], Json]
"""From an operation and its input to a `result`, an `error`, or the `fault` of an adapter that gave neither."""

_RUN = re.compile(r"\(([0-9a-f]{2})\*([0-9]+)\)")


@dataclass(frozen=True)
class Vector:
    name: str
    operation: str
    input: Json
    expected: Json
    keys: dict[str, str]


def published() -> Iterator[Vector]:
    with resources.files(__package__).joinpath("vectors.jsonl").open(encoding="ascii") as file:
        for line in file:
            fields = json.loads(_RUN.sub(lambda run: run[1] * int(run[2]), line))
            expected = {name: fields[name] for name in ("result", "error") if name in fields}
            yield Vector(fields["name"], fields["operation"], fields["input"], expected, fields["keys"])


def run(vectors: list[Vector], ask: Ask, expected_failures: Collection[str] = ()) -> Report:
    report = Report()
    for vector in vectors:
        answer = ask(vector.operation, vector.input)
        wanted, given = _spelled(vector.expected), _spelled(answer)
        if vector.name not in expected_failures:
            report.add(vector.name, None if wanted == given else f"Wanted {wanted}. Got {given[:1000]}.")
        elif wanted == given:
            report.add(vector.name, "It passes, so take it off the list of expected failures.")
        else:
            report.excused.append(vector.name)
    return report


def _spelled(answer: Json) -> str:
    """As text, since in Python 1 equals true."""
    return f"no answer: {answer['fault']}" if answer.keys() == {"fault"} else json.dumps(answer, sort_keys=True)
