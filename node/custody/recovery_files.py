"""Reads and writes the recovery file, which holds the one key that the node never keeps. It lies outside the home."""

from contextlib import suppress
from pathlib import Path
from typing import Self

from federation.core.errors import TidingsError
from federation.core.history import TrustedHistory, reread_history
from federation.core.ids import cid
from federation.files import FileCode, SecretFile, StoredKey
from federation.system import real_path
from node.errors import denied, invalid


class HeldNotice(SecretFile):
    """What stands in for the recovery file of a held member. It has no secret."""

    KIND = "held"
    principal: bytes
    note: str = "The workspace holds this identity. Only its owner's recovery file recovers it."


class RecoveryFile(SecretFile):
    KIND = "recovery"
    key: StoredKey
    history: list[bytes]
    home_url: str | None = None
    addresses: list[str] = []

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return super().load(path)
        except TidingsError as error:
            try:
                HeldNotice.load(path)
            except TidingsError:
                raise error from None
        raise denied(
            f"{path} has no key: the workspace holds this identity, and only its owner's recovery file recovers it. "
            "If your token was stolen, run `tidings keys revoke`, or ask an administrator."
        )


def place(chosen: Path | None, home: Path, name: str, principal: bytes) -> Path:
    """Choose where the file goes: outside the node's folder, and over no file but this principal's own."""
    path = real_path(chosen or Path.home() / f"tidings-recovery-{name}-{cid(principal)[7:15]}.json")
    require_outside(path, home, "--recovery-file")
    if path.exists() and read(path, principal) is None:
        raise TidingsError(
            FileCode.FILE_EXISTS, f"{path} already exists, and is left as it is. Name a new file with --recovery-file."
        )
    return path


def require_outside(path: Path, home: Path, option: str) -> None:
    if path.is_relative_to(home):
        raise invalid(
            f"The recovery file must outlive the node's folder, so it cannot be {path}. Name another with {option}."
        )


def relocate(written: Path, chosen: Path, home: Path, principal: bytes) -> Path:
    """Find the file at `chosen`, where the person has put it since it was written, or else copy it there."""
    path = place(chosen, home, "", principal)
    if not path.exists():
        if (file := read(written, principal)) is None:
            raise invalid(
                f"The recovery file is neither at {path} nor at {written}, where it was written. "
                "Name it where it is now, or leave --recovery-file out."
            )
        file.save(path, replace=False)
    return path


def refresh(path: Path, history: TrustedHistory, home_url: str | None, addresses: list[str]) -> None:
    """Bring the file up to date, if it is at hand and can be written."""
    if (file := read(path, history.principal)) and file.key.key().public == history.current.key("recovery"):
        addresses = list(dict.fromkeys([*file.addresses, *addresses]))
        with suppress(OSError):
            RecoveryFile(key=file.key, history=history.entries, home_url=home_url, addresses=addresses).save(path)


def is_current(path: Path, history: TrustedHistory) -> bool:
    """Say whether the file has the last recovery, and the present home."""
    filed = reread_history(file.history) if (file := read(path, history.principal)) else None
    return filed is not None and filed.has(history.links[history.recovered].name) and filed.home == history.home


def read(path: Path, principal: bytes) -> RecoveryFile | None:
    """Read the file, if it is there and is this principal's."""
    try:
        file = RecoveryFile.load(path)
        return file if reread_history(file.history).principal == principal else None
    except (TidingsError, OSError):
        return None
