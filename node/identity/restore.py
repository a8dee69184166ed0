"""Filling an empty home: by adoption, from a backup, or with only the recovery file.

Nothing is written until the package has been read to its end and the directory has been asked. The home is then
`arriving` until the directory has taken its entry. Custody is written last, so with no pending change there, no entry
has been taken, and the home can be emptied again. The other members follow once the owner's entry is taken.
"""

import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError

from federation import clock
from federation.client.pins import MemoryPins
from federation.client.resolver import Resolver
from federation.core.entries import Membership
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory, reread_history
from federation.files import FileCode, drafting, write_file
from federation.service.config import NetworkConfig, NetworkFile
from federation.service.sqlite import scrub
from federation.service.transactions import Connection
from node.access import grants, heirs, member_states, members
from node.attention import alarms
from node.custody.package import Package
from node.custody.vault import CUSTODY_KEYS, CustodyState, Vault
from node.errors import NodeCode, invalid
from node.home import Home
from node.identity import bringing, creating, holding, installations, leaving, recovering
from node.identity.backup import PACKAGE, Manifest
from node.identity.bringing import Bringer, Counter, Muster
from node.identity.key_changes import KeyChanger, advised, changing_keys
from node.identity.keys_and_moves import check_turn, renewed
from node.identity.recovering import Recovery
from node.identity.resolvers import trial_resolver
from node.installation.spool import Spool
from node.mail import gaps
from node.store.events import Origin
from node.workspace import rolling_back
from node.workspace.opening import has_workspace, open_file, open_workspace

Prepare = Callable[[Resolver, CustodyState], Awaitable[CustodyState]]

_CERTIFICATES = "certificates.pem"


@dataclass
class Restorer:
    home: Home
    vault: Vault
    channel: str
    progress: Counter
    keep: Collection[str] = ()
    """Members whose marks of removal are a thief's."""
    muster: Muster = field(default_factory=Muster)
    _marks: set[bytes] = field(default_factory=set)
    """The removals that the owner's history showed, before a recovery could override them."""
    _shown: TrustedHistory | None = None
    """That history."""

    async def adopt(self, path: Path) -> None:
        package, manifest = self._open(path)
        if manifest.kind != "eject":
            raise invalid(f"{path} is a backup. Use `tidings restore`.")

        async def prepare(resolver: Resolver, custody: CustodyState) -> CustodyState:
            ours = custody.principal.history
            if (await _latest(resolver, ours, follow=False)).head != ours.head:
                raise TidingsError(Code.HEAD_CONFLICT, "Its position is taken.")
            return renewed(custody, custody.principal)

        try:
            await self._unpack(package, manifest, prepare, {})
        except TidingsError as error:
            if error.code != Code.HEAD_CONFLICT:
                raise
            raise TidingsError(
                NodeCode.PACKAGE_SPENT, f"{path} has been adopted elsewhere, or its eject was cancelled."
            ) from None
        with self.home.identity_lock.hold():
            async with self._bringing(None) as bringer:
                await bringer.after_arrival()

    async def restore(self, path: Path, recovery: Recovery | None, *, insist: bool) -> None:
        """Restore a backup. `recovery` serves if its root key has been replaced or, with `insist`, in any case."""
        package, manifest = self._open(path)
        recovery = recovery and replace(recovery, since=min(recovery.since, manifest.time))
        if recovery and recovery.history.principal != reread_history(manifest.owner.history[:1]).principal:
            raise invalid(f"{recovery.path} is not the recovery file of this backup.")

        async def prepare(resolver: Resolver, custody: CustodyState) -> CustodyState:
            if not insist:
                try:
                    base = custody.principal.following(await _latest(resolver, custody.principal.history, follow=True))
                except TidingsError as error:
                    advice = "If your domain is gone for good, add --recovery-file FILE --invite INVITE."
                    raise advised(error, advice) from None
                if base.holds("root"):
                    return renewed(custody, base, "restore", min(manifest.time, clock.now()))
            if recovery:
                return await recovering.prepare(resolver, recovery, custody)
            raise TidingsError(
                NodeCode.RECOVERY_NEEDED,
                "The root key in this backup has been replaced since. Add --recovery-file FILE to restore it.",
            )

        if recovery and insist and self._has_unpacked(manifest) and self.vault.has(recovery.history.principal):
            await self.recover(recovery, discard_keys=False)
            return
        await self._unpack(package, manifest, prepare, recovery.peers({}) if recovery else {})
        if not insist:
            self._report_move(reread_history(manifest.owner.history))
        with self.home.identity_lock.hold():
            async with self._bringing(recovery) as bringer:
                await self._catch_up(bringer, min(manifest.time, clock.now()))
                await (bringer.after_theft(recovery.since) if recovery and insist else bringer.after_arrival())

    async def recover(self, recovery: Recovery, *, discard_keys: bool, alone: bool = False) -> None:
        """Recover a principal into its own home, or an empty one. The members follow the owner, unless `alone`."""
        principal, network = recovery.history.principal, NetworkFile(self.home.path)
        config = network.read()
        config.peers = recovery.peers(config.peers)
        if has_workspace(self.home):
            with closing(open_workspace(self.home)) as db:
                if principal not in [each.principal for each in members.present(db)]:
                    whose = f"{members.owner(db).name}, or of another member here"
                    raise invalid(f"{recovery.path} is not the recovery file of {whose}.")
                if heirs.of(db, principal):
                    raise invalid(
                        f"{recovery.path} is the file of a member who has left with it. An heir has the name."
                    )
                if principal != (owner := members.owner(db).principal):
                    recovery = replace(recovery, membership=Membership(owner=owner, personal=True))
        else:
            self._require_empty()
        with ExitStack() as stack:
            if existed := self.home.path.exists():
                stack.enter_context(self.home.identity_lock.hold())
            custody = self.vault.load(principal) if self.vault.has(principal) and not discard_keys else None
            is_begun = bool(custody and custody.pending and custody.recovery_file == recovery.new_file)
            is_begun = is_begun or self._has_replaced_key(recovery)
            if not is_begun:
                passphrase = self._new_passphrase(principal) if custody is None else None
                async with _preflight(self.home, config, None) as resolver:
                    staged = await recovering.prepare(resolver, recovery, custody)
                    await self._note_marks(resolver, custody.principal.history if custody else None, principal)
                if not existed:
                    self.home.make()
                    stack.enter_context(self.home.identity_lock.hold())
                config.save(network.path)
                with closing(open_file(self.home)) as db:
                    if not members.present(db):
                        creating.enrol_again(db, principal, recovery.file.addresses, self.channel)
                    elif custody:
                        async with self._changing(db, principal) as own:
                            await check_turn(own)
                            self.muster.doubts += filter(None, [own.doubt])
                    if principal == members.owner(db).principal and not alone:
                        with db.transaction():
                            bringing.list_everyone(db, "keys recover")
                if custody:
                    self.vault.save(staged)
                else:
                    self.vault.save_under(staged, passphrase)
            await self._settle(principal)
            async with self._bringing(recovery, discard_keys=discard_keys) as bringer:
                if principal != bringer.owner.member:
                    with bringer.owner.db.transaction():
                        bringing.strike_off(bringer.owner.db, principal)
                elif bringer.owner.standing().state == "active" and not alone:
                    await bringer.after_theft(recovery.since, is_resumed=is_begun)
                    await self._catch_up(bringer, None)
                    await bringer.after_theft(recovery.since, is_resumed=True)

    async def recover_member(self, recovery: Recovery, name: str, *, discard_keys: bool) -> None:
        """Recover one held member with the owner's file, and leave everyone else as they are."""
        with self.home.identity_lock.hold():
            async with self._bringing(None, discard_keys=discard_keys) as bringer:
                db, bringer.recovery = bringer.owner.db, recovery
                if recovery.history.principal != bringer.owner.member:
                    raise invalid(f"--member needs the owner's recovery file, and {recovery.path} is not that.")
                await bringer.recover_one(holding.by_name(db, self.vault, name), recovery.since)

    @asynccontextmanager
    async def _bringing(self, recovery: Recovery | None, *, discard_keys: bool = False) -> AsyncIterator[Bringer]:
        """Give a `Bringer` to a caller who has the identity lock. The owner's invite is for nobody else."""
        plan = recovery and replace(recovery, invite=None)
        with closing(open_workspace(self.home)) as db:
            async with self._changing(db, members.owner(db).principal) as owner:
                yield Bringer(owner, self.progress, plan, self.keep, discard_keys, self.muster)

    def _changing(self, db: Connection, member: bytes) -> AbstractAsyncContextManager[KeyChanger]:
        return changing_keys(self.home, db, self.vault, member, self.channel, locked=True)

    async def _note_marks(self, resolver: Resolver, known: TrustedHistory | None, principal: bytes) -> None:
        if shown := await resolver.directories.pinned(principal):
            self._shown = shown
            self._marks = leaving.marks_since(known or shown.through(0), shown) - {principal}

    async def _catch_up(self, bringer: Bringer, since: int | None) -> None:
        """Learn who has been added, and write again the marks of removal that a recovery has overridden."""
        owner = bringer.owner
        await bringer.add_unlisted(self._marks | leaving.marks(owner.history()), since, self._shown)
        here = {each.principal: each.name for each in members.present(owner.db)}
        for name in (here[each] for each in self._marks & here.keys() if here[each] not in self.keep):
            message = f"Another copy of this home removed {name}. Unless that was a thief, run `tidings member remove`."
            self.muster.doubts.append(TidingsError(NodeCode.FOREIGN_ENTRY, message))
        with suppress(TidingsError):  # the periodic check writes those of the members who are known here
            await leaving.mark(owner, self._marks - here.keys())

    def _has_replaced_key(self, recovery: Recovery) -> bool:
        """Say whether an earlier run with these two files has finished with the owner, and not with every member."""
        with suppress(TidingsError), closing(open_workspace(self.home)) as db:
            history = self.vault.label(recovery.history.principal).history
            is_unfinished = alarms.subjects(db, NodeCode.CHANGE_UNFINISHED) or holding.under_old_key(db, self.vault)
            return bool(is_unfinished) and recovery.has_replaced_key_of(history)
        return False

    def _new_passphrase(self, principal: bytes) -> str | None:
        """Get a passphrase for keys that replace protected ones, if one can be had."""
        with suppress(TidingsError):
            if self.vault.label(principal).protected:
                return self.vault.passphrases.get(CUSTODY_KEYS, new=True)
        return None

    def _report_move(self, backed_up: TrustedHistory) -> None:
        """Raise an alarm if the root signed a move after the backup, since that may not have been the owner."""
        history = self.vault.label(backed_up.principal).history
        if history.home != backed_up.home:
            with closing(open_workspace(self.home)) as db, db.transaction():
                alarms.sound(db, *bringing.foreign_move(backed_up, history, "you"), member=history.principal)

    def _open(self, path: Path) -> tuple[Package, Manifest]:
        package = Package(path, lambda: self.vault.passphrases.get(PACKAGE))
        try:
            return package, Manifest.model_validate_json(package.first)
        except ValidationError:
            raise TidingsError(
                FileCode.FILE_FOREIGN,
                f"{path} is not a workspace's. For a domain's backup, use `tidings domain restore`.",
            ) from None

    async def _unpack(self, package: Package, manifest: Manifest, prepare: Prepare, peers: dict[str, str]) -> None:
        history, network = reread_history(manifest.owner.history), NetworkFile(self.home.path)
        if await self._resume(manifest, history.principal):
            return
        self._require_empty()
        config, listed = manifest.network.model_copy(update={"ca_file": None}), network.read()
        config = config.model_copy(update={name: getattr(listed, name) for name in listed.model_fields_set})
        config.peers = peers | manifest.network.peers | listed.peers
        async with _preflight(self.home, config, manifest.certificates) as resolver:
            custody = await prepare(resolver, manifest.owner.custody())
            await self._note_marks(resolver, history, history.principal)
        others = [each.custody() for each in manifest.others]
        made = [path for path in (network.path, self.home.path / _CERTIFICATES, self.home.path) if not path.exists()]
        self.home.make()
        with self.home.identity_lock.hold():
            self._require_empty()
            try:
                self._install(package, manifest, config, [*others, custody])
                await self._settle(history.principal)
            except BaseException:
                self._empty_unless_offered(history.principal, made)
                raise

    def _has_unpacked(self, manifest: Manifest) -> bool:
        if not has_workspace(self.home):
            return False
        state = self._standing()
        if state.package != manifest.id or state.state not in ("active", "arriving"):
            raise self._occupied()
        return True

    async def _resume(self, manifest: Manifest, principal: bytes) -> bool:
        """Finish the arrival of this package, if it is here already. True if that is now complete."""
        if not self._has_unpacked(manifest):
            return False
        with self.home.identity_lock.hold():
            try:
                if self.vault.has(principal):
                    await self._settle(principal)
                elif self._standing().state == "active":
                    raise TidingsError(
                        NodeCode.RECOVERY_NEEDED,
                        f"{self.home.path} has its workspace, and has lost its keys. Run `tidings keys recover`.",
                    )
            finally:
                self._empty_unless_offered(principal, [])
        return has_workspace(self.home)

    def _standing(self) -> member_states.MemberState:
        with closing(open_workspace(self.home)) as db:
            return member_states.of(db, members.present(db)[0].principal)

    def _install(
        self, package: Package, manifest: Manifest, config: NetworkConfig, everyone: list[CustodyState]
    ) -> None:
        """Put the package's files in place, and then custody, with the owner's last."""
        with self.home.scratch() as folder:
            workspace, spooled = folder / "workspace.db", folder / "spool.db"
            with drafting(workspace) as first, drafting(spooled) as second:
                package.extract([first, second])
            with closing(Spool(folder)) as copy:
                copy.forget_emptied()
                scrub(copy.db, patient=True)
            with closing(open_file(self.home, workspace)) as db:
                with db.transaction():
                    self._reset(db, manifest)
                scrub(db, patient=True)  # only the file itself is moved, so nothing may stay in its write-ahead log
            for leftover in self.home.path.glob("workspace.db*"):  # one with no member, which a crash left
                leftover.unlink()
            workspace.replace(self.home.workspace)
            self.home.installation.mkdir(mode=0o700, exist_ok=True)
            spooled.replace(self.home.installation / "spool.db")
        if manifest.certificates and config.ca_file is None:
            write_file(self.home.path / _CERTIFICATES, manifest.certificates, mode=0o644)
            config = config.model_copy(update={"ca_file": Path(_CERTIFICATES)})
        config.save(NetworkFile(self.home.path).path)
        passphrase = self.vault.passphrases.get(PACKAGE) if manifest.protected else None
        for custody in everyone:
            self.vault.save_under(custody, passphrase)

    def _reset(self, db: Connection, manifest: Manifest) -> None:
        """Stop every member until they have new keys, and end what a later copy of the workspace may have ended."""
        owner, is_backup = members.owner(db).principal, manifest.kind == "backup"
        origin = Origin.of_node(owner, self.channel)
        installations.forget(db)
        for member in members.everyone(db):
            grants.revoke_all(db, origin, f"The workspace came from a package ({manifest.kind}).", member.principal)
        for name in self.keep:
            members.by_name(db, name)
        self.muster.removed += leaving.remove_again(db, origin, self._marks, self.keep)
        member_states.update(db, owner, state="arriving", package=manifest.id, due=0)
        for member in members.everyone(db)[1:]:
            if member_states.of(db, member.principal).state != "removed":
                member_states.update(db, member.principal, state="arriving", package=manifest.id, due=0)
        for member in bringing.others(db) if is_backup else ():
            gaps.open_at(db, member.principal, min(manifest.time, clock.now()))
        if is_backup:
            rolling_back.begin(db, origin, min(manifest.time, clock.now()))
        bringing.list_everyone(db, "restore" if is_backup else "adopt", searches=is_backup)

    async def _settle(self, principal: bytes) -> None:
        with closing(open_workspace(self.home)) as db:
            async with self._changing(db, principal) as changer:
                await changer.settle()

    def _empty_unless_offered(self, principal: bytes, made: list[Path]) -> None:
        if has_workspace(self.home) and self._standing().state != "arriving":
            return
        if self.vault.has(principal) and self.vault.label(principal).change:
            return
        for folder in (self.home.custody, self.home.installation):
            shutil.rmtree(folder, ignore_errors=True)
        for path in (*self.home.path.glob("workspace.db*"), *made):
            if path.is_dir():
                shutil.rmtree(self.home.bell.path.parent)
                with suppress(OSError):
                    path.rmdir()
            else:
                path.unlink(missing_ok=True)

    def _require_empty(self) -> None:
        self.home.require_no_domain()
        if has_workspace(self.home) or any(self.home.custody.glob("*")) or any(self.home.installation.glob("*")):
            raise self._occupied()

    def _occupied(self) -> TidingsError:
        return TidingsError(
            NodeCode.ALREADY_INITIALISED,
            f"{self.home.path} already holds a workspace or keys, and is left as it is. "
            "Name an empty folder with --home.",
        )


def _preflight(home: Home, config: NetworkConfig, certificates: bytes | None) -> AbstractAsyncContextManager[Resolver]:
    return trial_resolver(replace(config.network(home.path), certificates=certificates), MemoryPins())


async def _latest(resolver: Resolver, ours: TrustedHistory, *, follow: bool) -> TrustedHistory:
    """Return the history as the directories have it now, or ours if they are behind."""
    if (home := ours.current.home) is None:
        return ours
    await resolver.domains.introduce(home.domain, home.authority)
    try:
        shown = (await resolver.directories.lookup(home.domain, ours.principal)).history
    except TidingsError as error:
        if error.code != Code.PRINCIPAL_UNKNOWN:
            raise
        return ours
    if ours.has(shown.head):
        return ours
    return (await resolver.by_principal(ours.principal, home.domain)).history if follow else shown
