"""Writes a disclosure to a folder of the caller's own machine, a part at a time, and checks such a folder."""

import base64
import fcntl
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from federation.core import limits
from federation.core.errors import Code, TidingsError
from federation.files import FileCode, sync_folder
from federation.system import sync_file
from node.api.file_transfer import Call
from node.disclosure.exhibits import CONTENTS, UNFINISHED
from node.errors import NodeCode
from node.fields import moment

Stages = Callable[[str, int, int], None]

_NOTICE = b"This disclosure was not written to its end. Run the same `tidings disclose` again.\n"
_PROBLEMS_NAMED = 10


def write(call: Call, folder: Path, request: dict[str, Any], progress: Stages) -> dict[str, Any]:
    """Write a new disclosure. The folder must be absent, or empty, or have one that was left unfinished."""
    _require_free(folder)
    begun = call("disclose", **request)
    with _unfinished(folder):
        for number in range(begun["parts"] + 1):
            for path, pieces in additions(call, begun["id"], number):
                _append(folder, path, pieces)
            progress("Writing pages", number, begun["parts"])
    return {**begun, "dir": str(folder.resolve())}


def additions(call: Call, id_: int, number: int) -> Iterator[tuple[str, Iterable[str]]]:
    """Yield each file that a part adds to, with its pieces in Base64. Read those before asking for the next file."""
    part = call("disclosure_part", id=id_, part=number)
    for file in part["attachments"]:
        where = {"id": id_, "exhibit": file["exhibit"], "place": file["place"]}
        indexes = range(-(-file["size"] // limits.CHUNK_BYTES))
        yield file["path"], (call("disclosure_chunk", **where, index=at)["data"] for at in indexes)
    for path, data in part["files"].items():
        yield path, [data]


def verify_disclosure(path: str | Path, progress: Stages = lambda *_: None) -> dict[str, Any]:
    """Check a disclosure, and return what `tidings verify DIR --json` prints. `problems` names each file at fault."""
    from node.disclosure import checking

    audit = checking.check(Path(path), progress)
    result = {
        "ok": not audit.problems,
        "problems": audit.problems,
        **audit.cover.model_dump(include={"by", "reason", "selection", "counts"}),
        "time": moment(audit.cover.time),
        "sealed_by": vars(audit.sealed_by),
        "signers": [vars(each) for each in audit.signers],
        "signatures": audit.signatures,
        "files": audit.files,
    }
    if audit.problems:
        message = f"The disclosure does not verify. {' '.join(audit.problems[:_PROBLEMS_NAMED])}"
        result["error"] = {"code": NodeCode.VERIFY_FAILED, "message": message}
    return result


def _require_free(folder: Path) -> None:
    names = {each.name for each in folder.iterdir()} if folder.is_dir() else set()
    is_ours = UNFINISHED in names and names <= {UNFINISHED, *CONTENTS}
    if (names and not is_ours) or (folder.exists() and not folder.is_dir()):
        raise TidingsError(FileCode.FILE_EXISTS, f"{folder} is not an empty folder, and is left as it is.")


@contextmanager
def _unfinished(folder: Path) -> Iterator[None]:
    """Mark the folder until all of it is on disk, and clear what an earlier attempt left."""
    _require_free(folder)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / UNFINISHED).open("wb", buffering=0) as mark:
        try:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TidingsError(NodeCode.ALREADY_RUNNING, f"Another disclosure is being written to {folder}.") from None
        mark.write(_NOTICE)
        sync_folder(folder)
        for path in (folder / name for name in CONTENTS):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
        yield
        for path in filter(Path.is_dir, folder.iterdir()):
            sync_folder(path)
        (folder / UNFINISHED).unlink()
    sync_folder(folder)


def _append(folder: Path, name: str, pieces: Iterable[str]) -> None:
    if not re.fullmatch(r"[\w.]+(/[0-9][\w.-]*)?", name, re.ASCII) or name.partition("/")[0] not in CONTENTS:
        raise TidingsError(Code.RESPONSE_INVALID, f"The node named a file {name[:80]!r}, which no disclosure has.")
    (path := folder / name).parent.mkdir(mode=0o700, exist_ok=True)
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        for piece in pieces:
            file.write(base64.b64decode(piece))
        file.flush()
        sync_file(file.fileno())
