"""Keeps a spreadsheet from running users' text that is in a CSV file."""

import re

# The space is always consumed, so that a long run of line ends is read once.
_CELL = re.compile('(^|[;\t\r\n])([\\s"]*)(?=([-=+@\uff0b\uff0d\uff1d\uff20])?)')


def without_formulas(text: str) -> str:
    """Put an apostrophe before whatever starts like a formula. Some programs start a cell at a semicolon or a tab."""
    return _CELL.sub(_disarmed, text)


def _disarmed(cell: re.Match[str]) -> str:
    return cell[1] + "'" + re.sub("[\t\r\n]", r"\g<0>'", cell[2]) if cell[3] else cell[0]
