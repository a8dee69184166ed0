"""Reads a `.gitignore` or a `.tidingsignore` into patterns that match without backtracking for long."""

import re
from pathlib import Path

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from federation.core.errors import TidingsError
from federation.files import FileCode, read_small
from node import limits

_ANY = re.escape("[^/]*")
_STAR_BEFORE_A_STAR = re.compile(rf"{_ANY}((?:\[\^/\](?!\*)|[^/])*?)(?={_ANY})")


def read(path: Path) -> GitIgnoreSpec:
    """Read one file. One that is past a limit is refused whole, since any line of it may keep something private."""
    lines = read_small(path).decode("utf-8-sig", errors="surrogateescape").splitlines()
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    if len(lines) > limits.IGNORE_PATTERNS:
        raise _past(path, f"more than {limits.IGNORE_PATTERNS:,} patterns")
    if any(len(line) > limits.IGNORE_PATTERN_CHARACTERS for line in lines):
        raise _past(path, f"a pattern of more than {limits.IGNORE_PATTERN_CHARACTERS:,} characters")
    if any(line.removeprefix("!").rstrip().split("/").count("**") > limits.IGNORE_DOUBLE_STARS for line in lines):
        raise _past(path, f"a pattern with more than {limits.IGNORE_DOUBLE_STARS} of **")
    return GitIgnoreSpec([each for line in lines for each in _pattern(line)], backend="simple")


def _pattern(line: str) -> list[GitIgnoreSpecPattern]:
    """Compile a line, if it is well formed. To git, any other matches nothing.

    Where a name has several stars, each but the last stops at the first place that suits it, and is never tried again.
    That matches the same names, as it does in `fnmatch`.
    """
    try:
        found = GitIgnoreSpecPattern(line)
    except (ValueError, re.error):
        return []
    if found.regex:
        found.regex = re.compile(_STAR_BEFORE_A_STAR.sub(r"(?>[^/]*?\1)", found.regex.pattern), found.regex.flags)
    return [found]


def _past(path: Path, what: str) -> TidingsError:
    return TidingsError(FileCode.FILE_INVALID, f"{path} has {what}.")
