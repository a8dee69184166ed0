"""Making a workspace and its members' principals, offline."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from federation import clock
from federation.core.keys import PrivateKey
from federation.core.principal import Principal
from federation.files import StoredKey
from federation.service.transactions import Connection
from node.access import contacts, grants, member_states, members
from node.access.grants import GrantTerms
from node.access.members import MemberAdded, MemberAddressed
from node.custody import recovery_files
from node.custody.recovery_files import RecoveryFile
from node.custody.vault import CUSTODY_KEYS, CustodyState, Vault
from node.errors import invalid
from node.home import Home
from node.installation.key_files import InstallationFile, path_of
from node.store.events import Origin
from node.workspace.opening import has_workspace, open_file


def create_workspace(
    home: Home, vault: Vault, name: str, recovery_file: Path | None, channel: str, *, protect: bool
) -> bool:
    """False if the home has a workspace already, which is then left as it is."""
    if has_workspace(home):
        return False
    passphrase = vault.passphrases.get(CUSTODY_KEYS, new=True) if protect else None
    newcomer = _Newcomer(home, name, recovery_file)
    home.make()
    with home.identity_lock.hold(), closing(open_file(home)) as db:
        if members.present(db):
            return False
        with newcomer.entering(db, vault, Origin.of_node(newcomer.principal.id, channel), passphrase):
            return True


def enrol(
    home: Home, db: Connection, vault: Vault, origin: Origin, name: str, recovery_file: Path | None
) -> tuple[bytes, Path, str, bytes]:
    """Add a member, protected as the owner is. Return their principal, recovery file, token and grant."""
    passphrase = None
    if vault.label(origin.actor).protected:
        vault.load(origin.actor)
        passphrase = vault.passphrases.get(CUSTODY_KEYS)
    with home.identity_lock.hold():
        if members.named(db, name):
            raise invalid(f"A member or an agent is or was named {name}. Choose another name.")
        with (newcomer := _Newcomer(home, name, recovery_file)).entering(db, vault, origin, passphrase):
            token, grant = grants.issue(db, origin, newcomer.principal.id, None, GrantTerms(risk="person-only"))
    return newcomer.principal.id, newcomer.path, token, grant


class _Newcomer:
    def __init__(self, home: Home, name: str, recovery_file: Path | None) -> None:
        self._home, self._name = home, name
        self._recovery, self._installation = PrivateKey.generate("recovery"), PrivateKey.generate("installation")
        self.principal = Principal.create(self._recovery.public, self._installation.public, clock.now())
        self.path = recovery_files.place(recovery_file, home.path, name, self.principal.id)

    @contextmanager
    def entering(self, db: Connection, vault: Vault, origin: Origin, passphrase: str | None) -> Iterator[None]:
        id_ = self.principal.id
        RecoveryFile(key=StoredKey.of(self._recovery), history=self.principal.history.entries).save(
            self.path, replace=False
        )
        vault.save_under(CustodyState(self.principal, self.path), passphrase)
        InstallationFile(principal=id_, key=StoredKey.of(self._installation)).save(
            path_of(self._home.installation, id_)
        )
        # A crash before this commit leaves keys of a principal that nobody knows, and the next attempt makes another.
        with db.transaction():
            MemberAdded(cause=origin, principal=id_, name=self._name).write(db)
            member_states.update(db, id_, state="active")
            yield


def enrol_again(db: Connection, principal: bytes, addresses: list[str], channel: str) -> None:
    """An empty workspace for a principal that is being recovered. Mail to its earlier addresses is still for it."""
    with db.transaction():
        origin, name = Origin.of_node(principal, channel), (addresses or ["owner"])[0]
        MemberAdded(cause=origin, principal=principal, name=name.partition("@")[0]).write(db)
        for address in addresses:
            MemberAddressed(cause=origin, principal=principal, address=address).write(db)
            contacts.pin(db, origin, address, principal)
        member_states.update(db, principal, state="arriving")
