"""Carries files between the caller's machine and a workspace, a chunk at a time. A saved file replaces nothing."""

import base64
import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from federation.core import limits
from federation.core.errors import TidingsError
from federation.files import DRAFT
from federation.system import sync_file
from node.errors import NodeCode, incomplete, invalid, not_found

Call = Callable[..., dict[str, Any]]
Progress = Callable[[int, int], None]

_NAME_BYTES = 200


def upload(call: Call, path: Path, progress: Progress | None) -> dict[str, str]:
    with path.open("rb") as file:
        name = os.fsencode(path.name).decode(errors="replace")
        return upload_open(call, file, name, os.fstat(file.fileno()).st_size, progress)


def upload_open(call: Call, file: BinaryIO, name: str, size: int, progress: Progress | None = None) -> dict[str, str]:
    if size > limits.ATTACHMENT_BYTES:
        raise invalid(f"{name} has {size:,} bytes, and an attachment at most {limits.ATTACHMENT_BYTES:,}.")
    key = None
    for index in count():
        if not (data := file.read(limits.CHUNK_BYTES)) and key:
            break
        key = call("upload", upload=key, index=index, data=base64.b64encode(data).decode())["upload"]
        if progress:
            progress(index * limits.CHUNK_BYTES + len(data), size)
    return {"upload": str(key), "name": name}


def save(call: Call, id_: str, folder: Path, progress: Progress | None) -> list[dict[str, Any]]:
    if not (found := call("attachment_list", id=id_)["items"]):
        raise not_found("That has no attachments.")
    for file in found:
        if not file["complete"]:
            raise incomplete(file["name"], file["received"], file["size"])
    folder.mkdir(parents=True, exist_ok=True)
    return [{**file, "path": str(_save_one(call, file, folder, progress))} for file in found]


def chunks(call: Call, id_: str) -> Iterator[bytes]:
    offset = 0
    while offset is not None:
        piece = call("attachment_read", id=id_, offset=offset, length=limits.CHUNK_BYTES)
        yield base64.b64decode(piece["data"])
        offset = piece["next"]


def safe_name(name: str) -> str:
    """Make a file name that stays in its folder, is not hidden, is no option, and shows as what it is."""
    plain = "".join(each if each.isprintable() else "_" for each in re.split(r"[/\\]", name)[-1]).strip()
    stem, suffix = os.path.splitext(re.sub(r"^[.~-]", "_", plain) or "attachment")  # noqa: PTH122 - it is not a path yet
    suffix = suffix.encode()[:20].decode(errors="ignore")
    return stem.encode()[:_NAME_BYTES].decode(errors="ignore") + suffix


def _save_one(call: Call, file: dict[str, Any], folder: Path, progress: Progress | None) -> Path:
    whole, wanted = hashlib.sha256(), Path(safe_name(file["name"]))
    with tempfile.TemporaryDirectory(dir=folder, prefix=DRAFT) as scratch, Path(scratch, "file").open("wb") as draft:
        for data in chunks(call, file["id"]):
            draft.write(data)
            whole.update(data)
            if progress:
                progress(draft.tell(), file["size"])
        if whole.hexdigest() != file["sha256"]:
            raise TidingsError(
                NodeCode.VERIFY_FAILED, f"{file['name']!r} does not match its digest, and was not saved."
            )
        draft.flush()
        sync_file(draft.fileno())
        for number in count(1):
            path = folder / (wanted if number == 1 else f"{wanted.stem} ({number}){wanted.suffix}")
            with suppress(FileExistsError):
                path.touch(exist_ok=False)  # it claims a name that nothing has, and follows no link
                break
        return Path(draft.name).replace(path)
