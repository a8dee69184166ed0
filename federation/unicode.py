"""Unicode's normal forms, at a cost in proportion to the text.

`unicodedata.normalize` orders a run of combining marks by insertion, in time that grows with the square of its length.
The results here are the same as its own, so whatever was indexed or derived with it still matches.
"""

import re
import unicodedata
from typing import Literal

Form = Literal["NFC", "NFD", "NFKC", "NFKD"]

_PIECE = 128
_LONG_RUN = re.compile(rb"[^\0]{32,}")


def normalize(form: Form, text: str) -> str:
    """Return the text in that normal form."""
    apart: Form = "NFKD" if "K" in form else "NFD"
    if len(text) > _PIECE and not unicodedata.is_normalized(apart, text):
        text = "".join(unicodedata.normalize(apart, text[at : at + _PIECE]) for at in range(0, len(text), _PIECE))
        if not unicodedata.is_normalized(apart, text):  # a run of marks crosses from one piece into the next
            text = _with_long_runs_sorted(text)
    return unicodedata.normalize(form, text)


def _with_long_runs_sorted(text: str) -> str:
    pieces, done = [], 0
    for run in _LONG_RUN.finditer(bytes(map(unicodedata.combining, text))):
        pieces += [text[done : run.start()], "".join(sorted(text[run.start() : run.end()], key=unicodedata.combining))]
        done = run.end()
    return "".join([*pieces, text[done:]])
