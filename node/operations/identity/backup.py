"""Carrying a workspace elsewhere: backups, and ejects that exactly one home can adopt."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from federation.core.invite import Invite
from node.custody.recovery_files import RecoveryFile
from node.fields import Input, LocalPath, Past, Text
from node.operations.context import Context
from node.operations.identity.addresses import IdentityChanged, Me, Moved, changed, me, moved, with_changer
from node.operations.registry import operation


class ByFile(Input):
    file: LocalPath


class Backup(ByFile):
    replace: bool = Field(default=False, description="Write over an earlier backup.")


class Eject(Input):
    file: LocalPath | None = None
    cancel: bool = False

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        if self.cancel == (self.file is not None):
            raise ValueError("give a file, or cancel")
        return self


class Restore(ByFile):
    recovery_file: LocalPath | None = Field(
        default=None, description="Used if the backup's root key has been replaced."
    )
    invite: Text | None = Field(default=None, description="For a new home, if the old is gone.")
    since: Past | None = Field(default=None, description="The old home was stolen: recover, and not only restore.")

    @model_validator(mode="after")
    def _has_its_key(self) -> Self:
        if (self.invite or self.since is not None) and not self.recovery_file:
            raise ValueError("--invite and --since need --recovery-file")
        return self


class Packed(Me):
    file: Path | None
    bytes: int | None


@operation("backup", "person-only", owner=True)
def backup(context: Context, request: Backup) -> Packed:
    """Write the workspace and its keys to one file, encrypted under a passphrase."""
    from node.identity import backup

    with_changer(context, lambda changer: backup.backup(changer, request.file, replace=request.replace))
    return Packed(**vars(me(context)), file=request.file, bytes=request.file.stat().st_size)


@operation("eject", "person-only", owner=True)
def eject(context: Context, request: Eject) -> Packed:
    """Stop this home for good, and write a package that one other home can adopt. Or cancel that."""
    from node.identity import backup

    if file := request.file:
        with_changer(context, lambda changer: backup.eject(changer, file))
        return Packed(**vars(me(context)), file=file, bytes=file.stat().st_size)
    with_changer(context, backup.cancel)
    return Packed(**vars(changed(context)), file=None, bytes=None)


@operation("adopt", "person-only", owner=True)
def adopt(context: Context, request: ByFile) -> IdentityChanged:
    """Fill an empty home from an ejected package, under new keys."""
    from federation.service.running import run
    from node.identity.restore import Restorer

    run(Restorer(context.home, context.vault, context.channel).adopt(request.file))
    return changed(context)


@operation("restore", "person-only", owner=True)
def restore(context: Context, request: Restore) -> Moved:
    """Fill an empty home from a backup, under new keys. Contacts send again what they have sent since."""
    from federation.service.running import run
    from node.identity.recovering import Recovery
    from node.identity.restore import Restorer

    path, invite = request.recovery_file, Invite.parse(request.invite) if request.invite else None
    file = RecoveryFile.load(path) if path else None

    def recovery(backed_up: int) -> Recovery | None:
        return (
            Recovery(path, file, backed_up if request.since is None else min(backed_up, request.since), invite)
            if path and file
            else None
        )

    arrival = Restorer(context.home, context.vault, context.channel)
    run(arrival.restore(request.file, recovery, insist=invite is not None or request.since is not None))
    return moved(context, path)
