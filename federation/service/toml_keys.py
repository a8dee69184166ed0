"""Finds a TOML key with too many parts before `tomllib` does, whose time and memory grow with the square of them."""

import re

KEY_PARTS = 16

# No alternative can fail once it has begun, so a string that never ends is read only once.
_NOT_SYNTAX = re.compile(
    r"#[^\n]*"
    r'|"""(?:[^"\\]+|\\.|"(?!""))*"{0,5}'
    r"|'''(?:[^']+|'(?!''))*'{0,5}"
    r'|"(?:[^"\\\n]+|\\.)*"?'
    r"|'[^'\n]*'?",
    re.S,
)
_LONG_KEY = re.compile(rf"(?:^|[\n=,])[^.\n=,]*(?:\.[^.\n=,]*){{{KEY_PARTS}}}")


def has_long_key(text: str) -> bool:
    """Whether a key, or a table's name, has more than `KEY_PARTS` parts. Dots in strings and comments do not count."""
    return bool(_LONG_KEY.search(_NOT_SYNTAX.sub("", text)))
