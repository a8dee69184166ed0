"""Reads a file that should be small, and words the system's refusals."""

from pathlib import Path

from federation.core.errors import TidingsError
from federation.core.limits import KIB, MIB
from federation.files import FileCode

SMALL_FILE_BYTES = 4 * MIB
"""Of settings, ignore patterns or a passphrase."""

_PIECE_BYTES = 64 * KIB


def read_small(path: Path, most: int = SMALL_FILE_BYTES) -> bytes:
    """Read a whole file, or refuse it for its size. It may be a pipe or a device, whose size is not known before."""
    data = bytearray()
    with path.open("rb") as file:
        while piece := file.read(_PIECE_BYTES):
            if len(data) + len(piece) > most:
                raise TidingsError(FileCode.FILE_INVALID, f"{path} is too large: the limit is {most:,} bytes.")
            data += piece
    return bytes(data)


def file_error(error: OSError) -> TidingsError:
    """Say what the system refused, and for which file."""
    if isinstance(error, FileNotFoundError):
        return TidingsError(FileCode.FILE_MISSING, f"{error.filename} does not exist.")
    said = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
    return TidingsError("system", said)
