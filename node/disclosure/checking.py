"""Checks a disclosure's folder, with no workspace and no network. The steps are those of `specs/disclosure.md`."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from federation import json_text
from federation.core import cose, limits
from federation.core.attestation import TrustedIdentity
from federation.core.errors import TidingsError
from federation.core.history import reread_history
from federation.core.ids import cid, digest
from federation.core.units import Message
from federation.files import FileCode, refuse_newer
from node.chain.chain_file import Signer
from node.disclosure import exhibits, rendering, sealing
from node.disclosure.exhibits import MANIFEST, Cover, DisclosedItem, PartSeal, SealedPiece, Volume
from node.errors import NodeCode
from node.limits import FOLDER_DEPTH
from node.mail.inbound import handlers
from node.mail.provenance import Provenance

_LINE_BYTES = 64 * limits.MIB
_FAULTS = (TidingsError, ValueError, TypeError, LookupError, OverflowError, RecursionError)


@dataclass
class DisclosureAudit:
    cover: Cover
    sealed_by: Signer
    signers: dict[Signer, None] = field(default_factory=dict)
    signatures: int = 0
    files: int = 0
    problems: list[str] = field(default_factory=list)


def check(folder: Path, progress: Callable[[str, int, int], None]) -> DisclosureAudit:
    if (folder / exhibits.UNFINISHED).exists():
        raise _failure(f"It has {exhibits.UNFINISHED}, so it was not written to its end. Run `tidings disclose` again.")
    if not (folder / MANIFEST).is_file():
        if (folder / exhibits.INDEX).exists():
            raise _failure(f"{MANIFEST} was removed.")
        raise TidingsError(FileCode.FILE_FOREIGN, f"{folder} is not a folder from `tidings disclose`.")
    # 1. One key sealed every part of one disclosure.
    first = next(seals := _seals(folder / MANIFEST))
    assert first.cover is not None
    audit, present = DisclosureAudit(first.cover, _sealer(first.cover)), dict(_files(folder))
    read, faults = {MANIFEST: present.get(MANIFEST, 0)}, dict[str, str]()
    for seal in (each for some in ([first], seals) for each in some):
        # 2. Each file is the pieces that were sealed.
        for piece in seal.pieces:
            start = read.get(piece.path, 0)
            read[piece.path] = start + piece.size
            if piece.path not in present:
                faults[piece.path] = "was removed"
            elif present[piece.path] < 0 or not _has(folder / piece.path, start, piece):
                faults[piece.path] = "was altered"
        # 3 and 4. Foreign words are as their authors signed them, and the readable files show those words.
        if exhibits.data_path(seal.part) not in faults:
            audit.problems += _check_part(folder, seal, audit)
        progress("Checking pages", seal.part, seal.parts)
    # 5. There is nothing else.
    faults |= {
        path: "was altered" if path in read else "was added" for path, size in present.items() if size != read.get(path)
    }
    audit.problems[:0] = [f"{json.dumps(path)[1:-1]} {what}." for path, what in sorted(faults.items())]
    audit.files = len(read)
    return audit


def _seals(manifest: Path) -> Iterator[PartSeal]:
    first, number = None, -1
    with manifest.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(_LINE_BYTES), b"")):
            try:
                refuse_newer(manifest, (fields := json_text.read(line))["format"], exhibits.FORMAT)
                signed = cose.parse("chain", sealed := bytes.fromhex(fields["seal"]))
                seal = PartSeal.decode(signed.payload)
                if (first := first or seal).cover is None:
                    raise ValueError
                signed.verify(reread_history(first.cover.history).current.key("signing"))
                _sealer(first.cover)
                place = (first.disclosure, first.parts, number, exhibits.FORMAT)
                if (seal.disclosure, seal.parts, seal.part, seal.format) != place or line != sealing.manifest_line(
                    sealed
                ):
                    raise ValueError
            except _FAULTS as error:
                if getattr(error, "code", None) == FileCode.FORMAT_NEWER:
                    raise
                raise _failure(f"{MANIFEST} was altered, at line {number + 1}.") from None
            yield seal
    if first is None or number != first.parts:
        raise _failure(f"{MANIFEST} was altered: the lines after line {number + 1} were removed.")


def _sealer(cover: Cover) -> Signer:
    history = reread_history(cover.history)
    if cover.provenance is None:
        return Signer(cid(history.principal), None, None)
    if (identity := _identity(cover.provenance)).history.head != history.head:
        raise ValueError
    return Signer.of(identity)


def _files(folder: Path) -> Iterator[tuple[str, int]]:
    """Yield each file's path and size. A link, or anything else that is no plain file, has the size -1."""
    waiting = [""]
    while waiting:
        with os.scandir(folder / (prefix := waiting.pop())) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) and prefix.count("/") < FOLDER_DEPTH:
                    waiting.append(f"{prefix}{entry.name}/")
                else:
                    yield prefix + entry.name, entry.stat().st_size if entry.is_file(follow_symlinks=False) else -1


def _has(path: Path, start: int, piece: SealedPiece) -> bool:
    whole, left = hashlib.sha256(), piece.size
    with path.open("rb") as file:
        file.seek(start)
        while data := file.read(min(left, limits.MIB)):
            whole.update(data)
            left -= len(data)
    return not left and whole.digest() == piece.digest


def _check_part(folder: Path, seal: PartSeal, audit: DisclosureAudit) -> Iterator[str]:
    sealed, path = {piece.path: piece.digest for piece in seal.pieces}, exhibits.data_path(seal.part)
    try:
        if seal.part == 0:
            made, due = rendering.of_cover(audit.cover, seal.parts), {}
        else:
            due = {path: sealed[path]}
            volume = Volume.model_validate_json((folder / path).read_bytes())
            for exhibit in volume.exhibits:
                due |= {file.path: file.sha256 for file in exhibit.files if file.path}
                try:
                    _check_exhibit(exhibit, volume, audit)
                except _FAULTS as error:
                    yield f"Exhibit {exhibit.number} in {path} is not what its author signed. {error}"
            made = rendering.of_volume(volume, seal.part, seal.parts)
    except _FAULTS:
        yield f"{path} cannot be read."
        return
    due |= {name: digest(data) for name, data in made.items()}
    for name in sorted(due.keys() | sealed.keys()):
        if due.get(name) != sealed.get(name) or len(sealed) != len(seal.pieces):
            yield f"{json.dumps(name)[1:-1]} was sealed, but is not what the data of part {seal.part} gives."


def _check_exhibit(exhibit: DisclosedItem, volume: Volume, audit: DisclosureAudit) -> None:
    senders, files = set(), []
    for step in exhibit.steps:
        if isinstance(step.unit, Message):
            files = [(each.name, each.size, each.digest) for each in step.unit.attachments or ()]
        if step.signed and step.unit and step.provenance is not None:
            identity = _identity(volume.provenances[step.provenance])
            cose.parse("unit", step.signed).verify(identity.history.current.key("signing"))
            if (step.unit.author, step.by) != (identity.author, identity.address):
                raise ValueError("A unit is from another sender than is shown.")
            if cid(handlers.for_stored(step.unit).subject) != exhibit.id:
                raise ValueError("A unit is about another record.")
            senders |= {identity.address, cid(step.unit.author)}
            audit.signers[Signer.of(identity)] = None
            audit.signatures += 1
        elif step.signed or (exhibit.external and (step.words or isinstance(step.unit, Message))):
            raise ValueError("It has words from outside with no proof.")
    if exhibit.external and any(step.unit for step in exhibit.steps if step.signed) and exhibit.author not in senders:
        raise ValueError("It is from another sender than is shown.")
    if files != [(each.name, each.size, each.sha256) for each in exhibit.files]:
        raise ValueError("Its attachments are not those that its message names.")


@lru_cache(maxsize=256)
def _identity(provenance: bytes) -> TrustedIdentity:
    return Provenance.decode(provenance).identity()


def _failure(why: str) -> TidingsError:
    return TidingsError(NodeCode.VERIFY_FAILED, f"The disclosure does not verify. {why}")
