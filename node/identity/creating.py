"""Makes a workspace and its members' principals, offline. The keys are on disk before the member exists."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from federation import clock
from federation.core.capabilities import CAPABILITIES
from federation.core.keys import PrivateKey
from federation.core.principal import Principal
from federation.files import StoredKey
from federation.service.transactions import Connection
from node.access import contacts, grants, member_states, members
from node.access.members import MemberAdded, MemberAddressed
from node.custody import recovery_files
from node.custody.recovery_files import RecoveryFile
from node.custody.vault import CUSTODY_KEYS, CustodyState, Vault
from node.errors import invalid
from node.home import Home
from node.identity import installations
from node.store.events import Origin
from node.workspace.opening import has_workspace, open_file


def create_workspace(
    home: Home, vault: Vault, name: str, recovery_file: Path | None, channel: str, *, protect: bool
) -> bool:
    """Make the workspace and its owner. False if the home has one already, which is left as it is."""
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
        newcomer = _Newcomer(home, name, recovery_file)
        with newcomer.entering(db, vault, origin, passphrase):
            token, grant = grants.issue(db, origin, newcomer.principal.id, None, grants.UNRESTRICTED)
    return newcomer.principal.id, newcomer.path, token, grant


class _Newcomer:
    def __init__(self, home: Home, name: str, recovery_file: Path | None) -> None:
        self._home, self._name = home, name
        self._recovery, self._installation = PrivateKey.generate("recovery"), PrivateKey.generate("installation")
        self.principal = Principal.create(self._recovery.public, self._installation.public, clock.now(), CAPABILITIES)
        self.path = recovery_files.place(recovery_file, home.path, name, self.principal.id)

    @contextmanager
    def entering(self, db: Connection, vault: Vault, origin: Origin, passphrase: str | None) -> Iterator[None]:
        id_, entries = self.principal.id, self.principal.history.entries
        RecoveryFile(key=StoredKey.of(self._recovery), history=entries).save(self.path, replace=False)
        vault.save_under(CustodyState(self.principal, self.path), passphrase)
        installations.save_key(self._home, id_, self._installation)
        # A crash before this commit leaves keys of a principal that nobody knows, and the next attempt makes another.
        with db.transaction():
            MemberAdded(cause=origin, principal=id_, name=self._name).write(db)
            member_states.update(db, id_, state="active")
            yield


def enrol_again(db: Connection, principal: bytes, addresses: list[str], channel: str) -> None:
    """Make a recovered principal the owner of an empty workspace. Mail to its earlier addresses is still for it."""
    with db.transaction():
        origin, name = Origin.of_node(principal, channel), (addresses or ["owner"])[0]
        MemberAdded(cause=origin, principal=principal, name=name.partition("@")[0]).write(db)
        for address in addresses:
            MemberAddressed(cause=origin, principal=principal, address=address).write(db)
            contacts.pin(db, origin, address, principal)
        member_states.update(db, principal, state="arriving")
