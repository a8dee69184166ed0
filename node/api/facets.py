"""Facets as people type them: `NAME=VALUE`."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from federation import json_text


def parse(given: Iterable[str]) -> dict[str, Any]:
    """Read facets. A value is text unless it is plainly a whole number, true, false or JSON: 007 and 1.10 are text."""
    facets: dict[str, Any] = {}
    for name, equals, text in (each.partition("=") for each in given):
        if not equals:
            raise ValueError("a facet is NAME=VALUE")
        value: Any = {"true": True, "false": False, "": None}.get(text.lower(), text)
        if re.fullmatch(r'0|-?[1-9][0-9]{0,14}|\[.*\]|".*"', text, re.S):
            with suppress(ValueError):
                value = json_text.read(text, parse_float=str)
        if (name := name.strip().lower()) in facets:
            more, value = value, facets[name] if isinstance(facets[name], list) else [facets[name]]
            value += more if isinstance(more, list) else [more]
        facets[name] = value
    return facets


def spell(name: str, value: object) -> str:
    """Write a facet as one line, which `parse` reads as the same value."""
    is_plain = isinstance(value, str) and value.isprintable() and parse([f"v={value.strip()}"]) == {"v": value}
    return f"{name}={value if is_plain else json.dumps(value, ensure_ascii=False)}"
