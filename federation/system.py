"""What Linux and macOS do differently with files and paths."""

import errno
import fcntl
import os
import resource
from contextlib import suppress
from pathlib import Path

from federation.core.errors import Code, TidingsError

PATH_CHARACTERS, PATH_PARTS = 4096, 128

_OPEN_MAX = 10_240  # the most open files that macOS is sure to grant, although it says that it has no limit
_LONGEST_PATH = 1024  # on macOS
_NOT_OFFERED = (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL)


def sync_file(descriptor: int) -> None:
    """Put a file or a folder on the disk itself. On macOS, `fsync` leaves it in the drive's cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:
            if error.errno not in _NOT_OFFERED:  # as by a network share
                raise
    os.fsync(descriptor)


def real_path(path: str | Path) -> Path:
    """Make a path absolute, follow its links, and spell its folders as the disk does.

    On macOS one folder answers to its name in any letter case and in either normal form, so two paths can be compared
    only after this.
    """
    text = os.fspath(path)
    if len(text) > PATH_CHARACTERS or text.count("/") > PATH_PARTS:
        raise _no_path(text, f"a path has at most {PATH_CHARACTERS:,} characters and {PATH_PARTS} parts")
    try:
        whole = Path(text).expanduser().resolve()
    except ValueError:
        raise _no_path(text, "it has a NUL, or something else that is no character") from None
    except RuntimeError:
        raise _no_path(text, "it names the home of no user, or its links go round in a circle") from None
    if get_path := getattr(fcntl, "F_GETPATH", None):
        for folder in (whole, *whole.parents):
            with suppress(OSError):  # it is not there yet, or is no folder
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                try:
                    spelled = fcntl.fcntl(descriptor, get_path, bytes(_LONGEST_PATH)).rstrip(b"\0")
                finally:
                    os.close(descriptor)
                return Path(os.fsdecode(spelled), whole.relative_to(folder))
    return whole


def _no_path(text: str, why: str) -> TidingsError:
    return TidingsError(Code.NAME_INVALID, f"{text[:80]!r} is not a path: {why}.")


def allow_open_files(wanted: int) -> int:
    """Raise this process's limit on open files toward that number, and return the limit. macOS starts at 256."""
    soft, hard = (each % 2**63 for each in resource.getrlimit(resource.RLIMIT_NOFILE))  # Linux gives -1 for none
    for limit in (min(wanted, hard), min(wanted, hard, _OPEN_MAX)):
        if limit > soft:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
                return limit
    return soft
