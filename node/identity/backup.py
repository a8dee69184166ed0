"""Writes backups and ejects: a workspace, its spool, its peers and its keys, in one encrypted package.

An eject stops every member first, so that nothing happens here which the package lacks. A damaged workspace is refused,
since its package might take the place of a sound one.
"""

import io
import os
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import BinaryIO, Literal, Self

from federation import clock
from federation.core.errors import Code, TidingsError
from federation.core.history import reread_history
from federation.core.principal import Principal
from federation.files import FileCode, Stored, StoredKey, drafting
from federation.service.config import NetworkConfig, NetworkFile
from node.access import heirs, member_states, members
from node.access.members import Member
from node.custody import package
from node.custody.vault import CustodyState
from node.errors import NodeCode, invalid
from node.identity import installations
from node.identity.bringing import Counter, Muster, others, strike_off
from node.identity.key_changes import KeyChanger, advised
from node.identity.keys_and_moves import ready, renewed
from node.installation.spool import Spool
from node.workspace import verifying

PACKAGE = "the package"

Kind = Literal["backup", "eject"]


class PackedKeys(Stored):
    history: list[bytes]
    keys: list[StoredKey]
    retired: list[tuple[bytes, int]]
    recovery_file: Path

    @classmethod
    def of(cls, custody: CustodyState) -> Self:
        return cls(
            history=custody.principal.history.entries,
            keys=[StoredKey.of(key) for key in custody.principal.keys],
            retired=list(custody.retired.items()),
            recovery_file=custody.recovery_file,
        )

    def custody(self) -> CustodyState:
        principal = Principal(reread_history(self.history), tuple(stored.key() for stored in self.keys))
        return CustodyState(principal, self.recovery_file, dict(self.retired))


class Manifest(Stored):
    """A package's first file. The workspace and the spool follow."""

    kind: Kind
    id: bytes
    time: int
    owner: PackedKeys
    others: list[PackedKeys]
    """Of the workspace's other principals. An eject of the earlier release has none."""
    protected: bool
    network: NetworkConfig
    certificates: bytes | None


async def backup(changer: KeyChanger, path: Path, *, replace: bool) -> None:
    changer.require_active("fenced", "ejected")
    passphrase = _prepare(changer, path, replace=replace)
    with suppress(TidingsError):  # custody has the keys of a pending change too, so the backup serves either way
        await changer.settle()
    await _pack(changer, "backup", path, passphrase, replace=replace)


async def eject(changer: KeyChanger, path: Path) -> None:
    """Stop every member, and write a package. A second one has the same position, so only one can be adopted."""
    changer.require_active("ejected")
    if changer.history().home is None:
        raise TidingsError(NodeCode.NOT_JOINED, "With no domain, nobody can decide between adopters. Use `backup`.")
    passphrase = _prepare(changer, path, replace=False)
    await changer.settle()
    if changer.standing().state == "active":
        try:
            await ready(changer)
        except TidingsError as error:
            if not error.retryable:  # an eject needs no network
                raise
    going = [changer, *_in_state(changer, members.everyone(changer.db)[1:], "active", "ejected")]
    for each in going[1:]:
        each.custody()
        with suppress(TidingsError):  # the package has the keys of a pending change too
            await each.settle()
    with changer.db.transaction():
        for each in going:
            member_states.update(changer.db, each.member, state="ejected", due=0)
    for each in going:
        await installations.halt(changer.home, changer.db, each.member)
    try:
        await _pack(changer, "eject", path, passphrase, replace=False)
    except (TidingsError, OSError) as error:
        raise TidingsError(
            getattr(error, "code", NodeCode.EJECTED),
            f"The workspace has stopped, but its package was not written: {error} "
            "Run `tidings eject FILE` again, or `tidings eject --cancel`.",
        ) from None


async def cancel(changer: KeyChanger, progress: Counter) -> Muster:
    """Take the package's position, so that no copy of it can be adopted, and replace everyone's keys that it has."""
    if changer.standing().state == "ejected":
        if not await _take_position(changer):
            raise TidingsError(
                NodeCode.PACKAGE_SPENT,
                "The package has been adopted, so it is too late to cancel. "
                "If that was not you, run `tidings keys recover`.",
            )
    elif not _in_state(changer, others(changer.db), "ejected"):
        raise invalid("This workspace has not been ejected.")
    muster, waiting = Muster(), _in_state(changer, others(changer.db), "ejected")
    for done, each in enumerate(waiting):
        progress("Members", done, len(waiting))
        name = members.by_principal(each.db, heirs.author(each.db, each.member)).name
        try:
            if not await _take_position(each):
                raise member_states.refusal("fenced")
            with each.db.transaction():
                strike_off(each.db, each.member)
            muster.brought.append(name)
        except TidingsError as error:
            muster.left_behind[name] = advised(error.within(f"{name} is still stopped"), "Run the command again.")
    return muster


async def _take_position(changer: KeyChanger) -> bool:
    """Write the member's next entry. False if an adopter has."""
    try:
        if (custody := changer.custody()).pending:
            await changer.settle()
        else:
            ours = changer.history()
            base = custody.principal.following((await changer.look()).history if ours.home else ours)
            if base.holds("root") and base.history.home == ours.home:  # an adoption would have replaced the root
                await changer.make(renewed(custody, base))
    except TidingsError as error:
        if error.code != Code.HEAD_CONFLICT:
            raise
    return changer.standing().state == "active"


def _in_state(owner: KeyChanger, among: list[Member], *states: member_states.Activity) -> list[KeyChanger]:
    """Give a changer for each of them who is in one of the states."""
    everyone = (owner.acting_for(each.principal) for each in among)
    return [each for each in everyone if each.standing().state in states and owner.vault.has(each.member)]


def _prepare(changer: KeyChanger, path: Path, *, replace: bool) -> str:
    """Check what a person can mend, before anything is stopped or written. Return the passphrase."""
    package.require_room(path, replace=replace)
    if not os.access(path.parent, os.W_OK):
        raise TidingsError(FileCode.FILE_MISSING, f"{path.parent} is not a folder that can be written to.")
    changer.custody()
    return changer.vault.passphrases.get(PACKAGE, new=True)


async def _pack(changer: KeyChanger, kind: Kind, path: Path, passphrase: str, *, replace: bool) -> None:
    home, custody, network = changer.home, changer.custody(), NetworkFile(changer.home.path)
    ca_file, others = network().ca_file, [member.principal for member in members.everyone(changer.db)[1:]]
    manifest = Manifest(
        kind=kind,
        id=os.urandom(16),
        time=clock.now(),
        owner=PackedKeys.of(custody),
        others=[PackedKeys.of(changer.vault.load(each)) for each in others if changer.vault.has(each)],
        protected=changer.summary().protected,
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
        if (found := verifying.find_damage(changer.db, values_too=True)).problems:
            raise TidingsError(NodeCode.VERIFY_FAILED, f"Nothing was written. {found.problems[0]} {found.remedy}")
        files: list[BinaryIO] = [
            io.BytesIO(manifest.model_dump_json().encode()),
            *(stack.enter_context(each.open("rb")) for each in copies),
        ]
        with drafting(path, replace=replace) as target:
            package.write(target, passphrase, files)
