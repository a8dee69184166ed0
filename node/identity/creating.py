"""Making a workspace and its members' principals, offline."""

from contextlib import closing
from pathlib import Path

import apsw

from federation import clock
from federation.core.errors import TidingsError
from federation.core.keys import PrivateKey
from federation.core.principal import Principal
from federation.files import StoredKey
from federation.service.sqlite import connect, transaction
from node.custody import recovery_files
from node.custody.recovery_files import RecoveryFile
from node.custody.vault import CUSTODY_KEYS, Kept, Vault
from node.errors import NodeCode
from node.access import member_states
from node.workspace.opening import SCHEMA
from node.workspace.opening import has_workspace
from node.home import Home
from node.installation.key_files import InstallationFile
from node.installation.key_files import path_of
from node.store import events
from node.access import members
from node.records.record_events import Cause
from node.store.policy_events import MemberAdded, MemberAddressed


def found(home: Home, vault: Vault, name: str, recovery_file: Path | None, channel: str, *, protect: bool) -> bool:
    """False if the home has a workspace already, which is then left as it is."""
    if has_workspace(home):
        return False
    passphrase = vault.passphrases.get(CUSTODY_KEYS, new=True) if protect else None
    newcomer = _Newcomer(home, name, recovery_file)
    home.make()
    with home.identity_lock.hold(), closing(connect(home.workspace, SCHEMA)) as db:
        if members.members(db):
            return False
        newcomer.enter(db, vault, Cause(actor=newcomer.principal.id, channel=channel, time=clock.now()), passphrase)
    return True


def enrol(
    home: Home, db: apsw.Connection, vault: Vault, cause: Cause, name: str, recovery_file: Path | None
) -> tuple[bytes, Path]:
    """Another member, whose keys are protected as the owner's are. It returns their principal and recovery file."""
    passphrase = None
    if vault.label(cause.actor).protected:
        vault.load(cause.actor)
        passphrase = vault.passphrases.get(CUSTODY_KEYS)
    with home.identity_lock.hold():
        if members.named(db, name):
            raise TidingsError(
                NodeCode.INPUT_INVALID, f"A member or an agent is or was named {name}. Choose another name."
            )
        (newcomer := _Newcomer(home, name, recovery_file)).enter(db, vault, cause, passphrase)
    return newcomer.principal.id, newcomer.path


class _Newcomer:
    def __init__(self, home: Home, name: str, recovery_file: Path | None) -> None:
        self._home, self._name = home, name
        self._recovery, self._installation = PrivateKey.generate("recovery"), PrivateKey.generate("installation")
        self.principal = Principal.create(self._recovery.public, self._installation.public, clock.now())
        self.path = recovery_files.place(recovery_file, home.path, name, self.principal.id)

    def enter(self, db: apsw.Connection, vault: Vault, cause: Cause, passphrase: str | None) -> None:
        id_ = self.principal.id
        RecoveryFile(key=StoredKey.of(self._recovery), history=self.principal.history.entries).save(
            self.path, replace=False
        )
        vault.save_under(Kept(self.principal, self.path), passphrase)
        InstallationFile(principal=id_, key=StoredKey.of(self._installation)).save(
            path_of(self._home.installation, id_)
        )
        # A crash before this commit leaves keys of a principal that nobody knows, and the next attempt makes another.
        with transaction(db):
            events.decide(db, MemberAdded(cause=cause, principal=id_, name=self._name))
            member_states.update(db, id_, state="active")


def enrol_again(db: apsw.Connection, principal: bytes, addresses: list[str], channel: str) -> None:
    """An empty workspace for a principal that is being recovered. Mail to its earlier addresses is still for it."""
    with transaction(db):
        cause, name = Cause(actor=principal, channel=channel, time=clock.now()), (addresses or ["owner"])[0]
        events.decide(db, MemberAdded(cause=cause, principal=principal, name=name.partition("@")[0]))
        for address in addresses:
            events.decide(db, MemberAddressed(cause=cause, principal=principal, address=address))
            members.pin(db, cause, address, principal)
        member_states.update(db, principal, state="arriving")
