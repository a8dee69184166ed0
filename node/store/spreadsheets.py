"""Keeps a spreadsheet from running users' text that is in a CSV file."""

import re

_FORMULA = re.compile('(^|[;\t\r\n])(?=[\\s"]*[-=+@\uff0b\uff0d\uff1d\uff20])')


def without_formulas(text: str) -> str:
    """Put an apostrophe before whatever starts like a formula. Some programs start a cell at a semicolon or a tab."""
    return _FORMULA.sub(r"\1'", text)
