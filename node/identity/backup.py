"""Backups and ejects: a workspace, its spool, its peers and keys, in one encrypted package."""

import io
import os
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import BinaryIO, Literal, Self

from federation import clock
from federation.core.errors import Code, TidingsError
from federation.core.history import reread_history
from federation.core.principal import Principal
from federation.files import FileCode, Stored, StoredKey, drafting, require_absent
from federation.service.config import NetworkConfig, NetworkFile
from node.access import member_states, members
from node.custody import package
from node.custody.vault import CustodyState
from node.errors import NodeCode, invalid
from node.identity import installations
from node.identity.key_changes import KeyChanger
from node.identity.keys_and_moves import ready, renewed
from node.installation.spool import Spool

PACKAGE = "the package"

Kind = Literal["backup", "eject"]


class PackedKeys(Stored):
    history: list[bytes]
    keys: list[StoredKey]
    retired: list[tuple[bytes, int]]
    recovery_file: Path

    @classmethod
    def of(cls, kept: CustodyState) -> Self:
        return cls(
            history=kept.principal.history.entries,
            keys=[StoredKey.of(key) for key in kept.principal.keys],
            retired=list(kept.retired.items()),
            recovery_file=kept.recovery_file,
        )

    def kept(self) -> CustodyState:
        principal = Principal(reread_history(self.history), tuple(stored.key() for stored in self.keys))
        return CustodyState(principal, self.recovery_file, dict(self.retired))


class Manifest(Stored):
    """A package's first file. The workspace and the spool follow."""

    kind: Kind
    id: bytes
    time: int
    owner: PackedKeys
    others: list[PackedKeys]
    """Of the other members, in a backup."""
    protected: bool
    network: NetworkConfig
    certificates: bytes | None


async def backup(changer: KeyChanger, path: Path, *, replace: bool) -> None:
    member_states.require_active(changer.db, changer.member, "fenced", "ejected")
    passphrase = _prepare(changer, path, replace=replace)
    with suppress(TidingsError):  # custody has the keys of a pending change too, so the backup serves either way
        await changer.settle()
    await _pack(changer, "backup", path, passphrase, replace=replace)


async def eject(changer: KeyChanger, path: Path) -> None:
    """Running it again writes another package for the same position, so still only one can be adopted."""
    member_states.require_active(changer.db, changer.member, "ejected")
    if changer.vault.label(changer.member).history.home is None:
        raise TidingsError(NodeCode.NOT_JOINED, "With no domain, nobody can decide between adopters. Use `backup`.")
    passphrase = _prepare(changer, path, replace=False)
    await changer.settle()
    if member_states.of(changer.db, changer.member).state == "active":
        try:
            await ready(changer)
        except TidingsError as error:
            if not error.retryable:  # an eject needs no network
                raise
    with changer.db.transaction():
        member_states.update(changer.db, changer.member, state="ejected", due=0)
    await installations.halt(changer.home, changer.db, changer.member)
    try:
        await _pack(changer, "eject", path, passphrase, replace=False)
    except (TidingsError, OSError) as error:
        raise TidingsError(
            getattr(error, "code", NodeCode.EJECTED),
            f"The workspace has stopped, but its package was not written: {error} "
            "Run `tidings eject FILE` again, or `tidings eject --cancel`.",
        ) from None


async def cancel(changer: KeyChanger) -> None:
    """Take the package's position, so that no copy of it can be adopted."""
    if member_states.of(changer.db, changer.member).state != "ejected":
        raise invalid("This workspace has not been ejected.")
    try:
        if (kept := changer.vault.load(changer.member)).pending:
            await changer.settle()
        else:
            base = kept.principal.following((await changer.look()).history)
            if base.holds("root") and base.home == kept.principal.home:  # an adoption would have replaced the root
                await changer.make(renewed(kept, base))
    except TidingsError as error:
        if error.code != Code.HEAD_CONFLICT:
            raise
    if member_states.of(changer.db, changer.member).state != "active":
        raise TidingsError(
            NodeCode.PACKAGE_SPENT,
            "The package has been adopted, so it is too late to cancel. "
            "If that was not you, run `tidings keys recover`.",
        )


def _prepare(changer: KeyChanger, path: Path, *, replace: bool) -> str:
    """All that can fail for a reason that a person can mend, before anything is stopped or written."""
    if not replace:
        require_absent(path)
    elif path.exists():
        package.require_package(path)
    if not os.access(path.parent, os.W_OK):
        raise TidingsError(FileCode.FILE_MISSING, f"{path.parent} is not a folder that can be written to.")
    changer.vault.load(changer.member)
    return changer.vault.passphrases.get(PACKAGE, new=True)


async def _pack(changer: KeyChanger, kind: Kind, path: Path, passphrase: str, *, replace: bool) -> None:
    home, kept, network = changer.home, changer.vault.load(changer.member), NetworkFile(changer.home.path)
    ca_file, others = network().ca_file, [member.principal for member in members.present(changer.db)[1:]]
    manifest = Manifest(
        kind=kind,
        id=os.urandom(16),
        time=clock.now(),
        owner=PackedKeys.of(kept),
        others=[
            PackedKeys.of(changer.vault.load(each)) for each in others if kind == "backup" and changer.vault.has(each)
        ],
        protected=changer.vault.label(changer.member).protected,
        network=network.read(),
        certificates=ca_file.read_bytes() if ca_file else None,
    )
    with home.scratch() as folder, ExitStack() as stack:
        copies = [folder / "workspace.db", folder / "spool.db"]
        # The spool first. Mail moves from it into the workspace, so it may be in both copies, and never in neither.
        with closing(Spool(home.installation)) as spool:
            await installations.gather(changer.db, spool)
            spool.db.copy_to(copies[1])
        changer.db.copy_to(copies[0])
        files: list[BinaryIO] = [
            io.BytesIO(manifest.model_dump_json().encode()),
            *(stack.enter_context(each.open("rb")) for each in copies),
        ]
        with drafting(path, replace=replace) as target:
            package.write(target, passphrase, files)
