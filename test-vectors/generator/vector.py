"""A vector, and its line in the file."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from generator.wire import KEYS, WORKINGS, Map

Outcome = Map | str
"""A result, or an error's code."""

_RUN = re.compile(rb"((.)\2{63,})", re.DOTALL)


@dataclass(frozen=True)
class Vector:
    operation: str
    what: str
    input: Map
    outcome: Outcome
    about: bytes | None = None
    """The object under test, if that is not the input's `data`."""

    def line(self) -> str:
        intermediate = WORKINGS.get(self.about or self.input.get("data", b""), {})
        every = b"".join(_bytes_in([self.input, intermediate]))
        fields = {
            "name": self.operation + "/" + re.sub("[',]", "", self.what).replace(" ", "-"),
            "operation": self.operation,
            "error" if isinstance(self.outcome, str) else "result": self.outcome,
            "input": self.input,
            "keys": {label: key.seed for label, key in sorted(KEYS.items()) if key.public in every or key.kid in every},
            "intermediate": intermediate,
        }
        return json.dumps(fields, default=_hex) + "\n"


Vectors = Iterator[Vector]


def _hex(data: bytes) -> str:
    *parts, rest = _RUN.split(data)
    runs = zip(parts[::3], parts[1::3], strict=True)
    return "".join(f"{before.hex()}({run[:1].hex()}*{len(run)})" for before, run in runs) + rest.hex()


def _bytes_in(value: object) -> Iterator[bytes]:
    if isinstance(value, bytes):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _bytes_in(each)
