"""Makes a workspace and its members' principals, offline. The keys are on disk before the member exists."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from federation import clock
from federation.core.capabilities import CAPABILITIES
from federation.core.entries import Link, Membership
from federation.core.errors import TidingsError
from federation.core.keys import PrivateKey
from federation.core.principal import Principal
from federation.files import StoredKey
from federation.service.transactions import Connection
from node.access import contacts, grants, member_states, members
from node.access.heirs import HeirMade
from node.access.members import MemberAdded, MemberAddressed
from node.custody import recovery_files
from node.custody.recovery_files import HeldNotice, RecoveryFile
from node.custody.vault import CUSTODY_KEYS, CustodyState, CustodySummary, Vault
from node.errors import NodeCode, invalid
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


@dataclass(frozen=True)
class Enrolled:
    principal: bytes
    recovery_file: Path | None
    """A personal identity's; or the notice that stands in for a held one's, if a path was given."""
    token: str | None
    grant: bytes | None


def enrol(
    home: Home,
    db: Connection,
    vault: Vault,
    origin: Origin,
    name: str,
    recovery_file: Path | None = None,
    *,
    personal: bool = False,
    shared: bool = False,
    also: Callable[[bytes], None] = lambda principal: None,
) -> Enrolled:
    """Add a member, protected as the owner is. `also` runs in the transaction that adds them.

    A `shared` address gets no token.
    """
    passphrase, token, grant = _owners_passphrase(db, vault), None, None
    membership = Membership(owner=members.owner(db).principal, personal=personal, shared=shared)
    with home.identity_lock.hold():
        if members.named(db, name):
            raise invalid(f"A member or an agent is or was named {name}. Choose another name.")
        holder, owner = None if personal else _holder(db, vault), vault.load(membership.owner).principal
        newcomer = _Newcomer(home, name, recovery_file, holder, membership, owner)
        with newcomer.entering(db, vault, origin, passphrase):
            if not shared:
                token, grant = grants.issue(db, origin, newcomer.principal.id, None, grants.UNRESTRICTED)
            also(newcomer.principal.id)
    return Enrolled(newcomer.principal.id, newcomer.path, token, grant)


def enrol_heir(home: Home, db: Connection, vault: Vault, origin: Origin) -> bytes:
    """Make a held principal to sign in the place of the origin's actor. The caller holds the identity lock."""
    membership = Membership(owner=members.owner(db).principal, succeeds=origin.actor)
    newcomer = _Newcomer(home, "heir", None, _holder(db, vault), membership, vault.load(membership.owner).principal)
    with newcomer.entering(db, vault, origin, _owners_passphrase(db, vault)):
        return newcomer.principal.id


def _owners_passphrase(db: Connection, vault: Vault) -> str | None:
    if not vault.label(owner := members.owner(db).principal).protected:
        return None
    vault.load(owner)
    return vault.passphrases.get(CUSTODY_KEYS)


def _holder(db: Connection, vault: Vault) -> CustodySummary:
    """Return the owner's custody, if its recovery key is sure to be the one that counts."""
    owner = members.owner(db).principal
    member_states.require_active(db, owner)
    summary = vault.label(owner)
    if summary.change and Link.parse(summary.change.entries[-1]).entry.action == "recover":
        raise TidingsError(
            NodeCode.CHANGE_UNFINISHED, "The owner's `keys recover` was interrupted. Run it again first."
        )
    return summary


class _Newcomer:
    """A new principal. With a `holder` it lists that one's recovery key, and otherwise has its own."""

    def __init__(
        self,
        home: Home,
        name: str,
        recovery_file: Path | None,
        holder: CustodySummary | None = None,
        membership: Membership | None = None,
        owner: Principal | None = None,
    ) -> None:
        self._home, self._name, self._holder = home, name, holder
        own, self._installation = PrivateKey.generate("recovery"), PrivateKey.generate("installation")
        recovery = holder.history.current.key("recovery") if holder else own.public
        self.principal = Principal.create(
            recovery, self._installation.public, clock.now(), CAPABILITIES, membership, owner
        )
        id_, entries = self.principal.id, self.principal.history.entries
        self._file = HeldNotice(principal=id_) if holder else RecoveryFile(key=StoredKey.of(own), history=entries)
        self.path = recovery_files.place(recovery_file, home.path, name, id_) if recovery_file or not holder else None

    @contextmanager
    def entering(self, db: Connection, vault: Vault, origin: Origin, passphrase: str | None) -> Iterator[None]:
        id_, recovered_by = self.principal.id, self._holder.recovery_file if self._holder else self.path
        assert recovered_by
        if self.path:
            self._file.save(self.path, replace=False)
        vault.save_under(CustodyState(self.principal, recovered_by), passphrase)
        installations.save_key(self._home, id_, self._installation)
        # A crash before this commit leaves keys of a principal that nobody knows, and the next attempt makes another.
        with db.transaction():
            if member := self.principal.history.succeeds:
                HeirMade(cause=origin, principal=id_, member=member).write(db)
            else:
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
