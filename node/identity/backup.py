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
from federation.service.sqlite import transaction
from node.custody import package
from node.custody.vault import Kept
from node.errors import NodeCode
from node.access import member_states
from node.identity import installations
from node.identity.keys_and_moves import ready
from node.identity.keys_and_moves import renewed
from node.identity.key_changes import Keeper
from node.installation.spool import Spool
from node.access import members

PACKAGE = "the package"

Kind = Literal["backup", "eject"]


class Keys(Stored):
    history: list[bytes]
    keys: list[StoredKey]
    retired: list[tuple[bytes, int]]
    recovery_file: Path

    @classmethod
    def of(cls, kept: Kept) -> Self:
        return cls(
            history=kept.principal.history.entries,
            keys=[StoredKey.of(key) for key in kept.principal.keys],
            retired=list(kept.retired.items()),
            recovery_file=kept.recovery_file,
        )

    def kept(self) -> Kept:
        principal = Principal(reread_history(self.history), tuple(stored.key() for stored in self.keys))
        return Kept(principal, self.recovery_file, dict(self.retired))


class Manifest(Stored):
    """A package's first file. The workspace and the spool follow."""

    kind: Kind
    id: bytes
    time: int
    owner: Keys
    others: list[Keys]
    """Of the other members, in a backup."""
    protected: bool
    network: NetworkConfig
    certificates: bytes | None


async def backup(keeper: Keeper, path: Path, *, replace: bool) -> None:
    member_states.require_active(keeper.db, keeper.member, "fenced", "ejected")
    passphrase = _prepare(keeper, path, replace=replace)
    with suppress(TidingsError):  # custody has the keys of a pending change too, so the backup serves either way
        await keeper.settle()
    _pack(keeper, "backup", path, passphrase, replace=replace)


async def eject(keeper: Keeper, path: Path) -> None:
    """Running it again writes another package for the same position, so still only one can be adopted."""
    member_states.require_active(keeper.db, keeper.member, "ejected")
    if keeper.vault.label(keeper.member).history.home is None:
        raise TidingsError(NodeCode.NOT_JOINED, "With no domain, nobody can decide between adopters. Use `backup`.")
    passphrase = _prepare(keeper, path, replace=False)
    await keeper.settle()
    if member_states.of(keeper.db, keeper.member).state == "active":
        try:
            await ready(keeper)
        except TidingsError as error:
            if not error.retryable:  # an eject needs no network
                raise
    with transaction(keeper.db):
        member_states.update(keeper.db, keeper.member, state="ejected", due=0)
    installations.halt(keeper.home, keeper.db, keeper.member)
    try:
        _pack(keeper, "eject", path, passphrase, replace=False)
    except (TidingsError, OSError) as error:
        raise TidingsError(
            getattr(error, "code", NodeCode.EJECTED),
            f"The workspace has stopped, but its package was not written: {error} "
            "Run `tidings eject FILE` again, or `tidings eject --cancel`.",
        ) from None


async def cancel(keeper: Keeper) -> None:
    """Take the package's position, so that no copy of it can be adopted."""
    if member_states.of(keeper.db, keeper.member).state != "ejected":
        raise TidingsError(NodeCode.INPUT_INVALID, "This workspace has not been ejected.")
    try:
        if (kept := keeper.vault.load(keeper.member)).pending:
            await keeper.settle()
        else:
            base = kept.principal.following((await keeper.look()).history)
            if base.holds("root") and base.home == kept.principal.home:  # an adoption would have replaced the root
                await keeper.make(renewed(kept, base))
    except TidingsError as error:
        if error.code != Code.HEAD_CONFLICT:
            raise
    if member_states.of(keeper.db, keeper.member).state != "active":
        raise TidingsError(
            NodeCode.PACKAGE_SPENT,
            "The package has been adopted, so it is too late to cancel. "
            "If that was not you, run `tidings keys recover`.",
        )


def _prepare(keeper: Keeper, path: Path, *, replace: bool) -> str:
    """All that can fail for a reason that a person can mend, before anything is stopped or written."""
    if not replace:
        require_absent(path)
    elif path.exists():
        package.require_package(path)
    if not os.access(path.parent, os.W_OK):
        raise TidingsError(FileCode.FILE_MISSING, f"{path.parent} is not a folder that can be written to.")
    keeper.vault.load(keeper.member)
    return keeper.vault.passphrases.get(PACKAGE, new=True)


def _pack(keeper: Keeper, kind: Kind, path: Path, passphrase: str, *, replace: bool) -> None:
    home, kept, network = keeper.home, keeper.vault.load(keeper.member), NetworkFile(keeper.home.path)
    ca_file, others = network().ca_file, [member.principal for member in members.members(keeper.db)[1:]]
    manifest = Manifest(
        kind=kind,
        id=os.urandom(16),
        time=clock.now(),
        owner=Keys.of(kept),
        others=[Keys.of(keeper.vault.load(each)) for each in others if kind == "backup" and keeper.vault.has(each)],
        protected=keeper.vault.label(keeper.member).protected,
        network=network.read(),
        certificates=ca_file.read_bytes() if ca_file else None,
    )
    with home.scratch() as folder, ExitStack() as stack:
        copies = [folder / "workspace.db", folder / "spool.db"]
        # The spool first. Mail moves from it into the workspace, so it may be in both copies, and never in neither.
        with closing(Spool(home.installation)) as spool:
            installations.gather(keeper.db, spool)
            spool.db.execute("VACUUM INTO ?", (str(copies[1]),))
        keeper.db.execute("VACUUM INTO ?", (str(copies[0]),))
        files: list[BinaryIO] = [
            io.BytesIO(manifest.model_dump_json().encode()),
            *(stack.enter_context(each.open("rb")) for each in copies),
        ]
        with drafting(path, replace=replace) as target:
            package.write(target, passphrase, files)
