"""Does for the other members what a restore, an adoption, a revocation or a recovery has done for the owner.

Each member is listed first, by an alarm that is withdrawn when their turn is done. So a run that is killed, or fails
for someone, cannot go unnoticed, and the next goes on from there. One member's failure holds up no other.
"""

from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace

from federation import clock
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory
from federation.core.keys import PrivateKey
from federation.core.names import domain_of
from federation.core.principal import Principal
from federation.service.config import NetworkFile
from federation.service.errors import Damaged
from federation.service.transactions import Connection
from node.access import heirs, member_states, members
from node.access.members import Member
from node.attention import alarms
from node.custody.vault import CustodyState
from node.errors import NodeCode
from node.identity import former_homes, holding, leaving, recovering, searching
from node.identity.key_changes import KeyChanger, advised
from node.identity.keys_and_moves import check_turn, renewed, revoke
from node.identity.monitor import foreign_entry
from node.identity.recovering import Recovery
from node.identity.searching import Unlisted
from node.mail import gaps

Counter = Callable[[str, int, int], None]
"""Is told of a stage of the work, how many members are done, and how many there are."""

_SEARCH = "search"


@dataclass
class Muster:
    """What has become of the other members, by name."""

    brought: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    """Those whom this copy of the workspace did not know."""
    removed: list[str] = field(default_factory=list)
    """Those whose removal it did not know."""
    left_behind: dict[str, TidingsError] = field(default_factory=dict)
    doubts: list[TidingsError] = field(default_factory=list)


def others(db: Connection) -> list[Member]:
    """List the principals besides the owner's for which the workspace speaks, or should."""
    return [each for each in holding.signers(db)[1:] if member_states.of(db, each.principal).state != "removed"]


def list_everyone(db: Connection, command: str, *, searches: bool = True) -> None:
    """Raise the alarms that stand until each member's turn is done. It runs inside the caller's transaction."""
    again = f"`tidings {command}` was interrupted, or is still at work. Run it again, with the same options"
    for member in (listed := others(db)):
        _sound(db, member.principal, f"{member.name} has no new keys yet: {again}.", quietly=True)
    if listed and searches:
        _sound(db, None, f"The domain has not been searched for members whom this home lacks: {again}.", quietly=True)


def strike_off(db: Connection, member: bytes) -> None:
    """Note that the member's turn is done. If they are an heir, this home speaks again for the one they stand for."""
    alarms.withdraw(db, NodeCode.CHANGE_UNFINISHED, member.hex())
    author = heirs.author(db, member)
    if author != member and member_states.of(db, member).state == "active":
        if member_states.of(db, author).state != "removed":
            member_states.update(db, author, state="active")
        gaps.forget(db, author)


async def revoke_everyone(owner: KeyChanger, since: int, progress: Counter) -> Muster:
    """Revoke the owner's keys, and then every member's."""
    owner.require_active("fenced")
    owner.custody()  # a wrong passphrase must raise no alarm
    with owner.db.transaction():
        list_everyone(owner.db, "keys revoke", searches=False)
    await revoke(owner, since)
    await (bringer := Bringer(owner, progress)).after_theft(since)
    return bringer.muster


async def latest(changer: KeyChanger) -> TrustedHistory:
    """Return the member's history as it is now, wherever it has gone, and even if it has only since got a home."""
    ours = changer.history()
    if ours.home:
        shown = (await changer.look()).history
    elif domain := _domain(changer):
        try:
            shown = (await changer.resolver.directories.lookup(domain, changer.member)).history
        except TidingsError as error:
            if error.code != Code.PRINCIPAL_UNKNOWN:
                raise
            return ours
    else:
        return ours
    if shown.home and shown.home != ours.home:
        return (await changer.resolver.by_principal(changer.member, shown.home)).history
    return ours if ours.has(shown.head) else shown


def foreign_move(backed_up: TrustedHistory, shown: TrustedHistory, whom: str) -> tuple[TidingsError, str]:
    """Make the alarm for a move that came after the backup, since a thief may have signed it. Give its subject too."""
    moved = [link for link in shown.links if link.entry.home == backed_up.current.home][-1].entry.position + 1
    name = shown.links[moved].name
    return foreign_entry(name, f"came after the backup, and moves {whom} to {shown.home}"), name.hex()


async def finish_pending(changer: KeyChanger) -> None:
    """Finish the member's interrupted change, or drop it if another copy's entry has made it void."""
    try:
        await changer.settle()
    except TidingsError:
        if changer.summary().change:
            raise


@dataclass
class Bringer:
    """Works through the members, under the identity lock, once the owner's own entry has been taken."""

    owner: KeyChanger
    progress: Counter
    recovery: Recovery | None = None
    """The owner's, if the file is at hand."""
    keep: Collection[str] = ()
    """Members whose marks of removal are a thief's."""
    discard_keys: bool = False
    muster: Muster = field(default_factory=Muster)
    _tried: set[bytes] = field(default_factory=set)
    _unreachable: dict[str, TidingsError | None] = field(default_factory=dict)

    async def after_arrival(self) -> None:
        """Give new keys to those who came in a package. Contacts mark nothing as suspect."""
        db = self.owner.db
        listed = alarms.subjects(db, NodeCode.CHANGE_UNFINISHED)
        waiting = [each for each in others(db) if each.principal.hex() in listed]
        await self._each(waiting, self._arrive)

    async def after_theft(self, since: int, *, is_resumed: bool = False) -> None:
        """Replace every member's keys as stolen, since they lie in the same home as the owner's."""
        db = self.owner.db
        listed = alarms.subjects(db, NodeCode.CHANGE_UNFINISHED)
        wanted = {each.principal for each in others(db) if not is_resumed or each.principal.hex() in listed}
        wanted |= {each.principal for each in holding.under_old_key(db, self.owner.vault) if self.recovery}
        waiting = [each for each in holding.signers(db) if each.principal in wanted - self._tried]
        await self._each(waiting, lambda changer: self._take_back(changer, since))

    async def recover_one(self, member: Member, since: int) -> None:
        """Recover one held member, or raise."""
        changer = self.owner.acting_for(member.principal)
        if changer.standing().state == "active":
            await check_turn(changer)
            self.muster.doubts += filter(None, [changer.doubt])
        await self._take_back(changer, since)
        self._tick_off(member)

    async def add_unlisted(
        self, marks: Collection[bytes], since: int | None, overridden: TrustedHistory | None = None
    ) -> None:
        """Enrol the held members whom this copy lacks, or name them if the recovery file is not at hand.

        `marks` are the removals that are known. Contacts offer again the mail since `since`, if there is one.
        `overridden` is the owner's history as it was before a recovery.
        """
        db, doubts = self.owner.db, len(self.muster.doubts)
        for each in await self._search(overridden):
            principal, is_removed = each.history.principal, each.history.principal in marks
            if each.has_departed or (self.recovery and each.is_held):
                await self._enrol(each, is_removed=is_removed, since=since)
                continue
            if is_removed and not each.is_held:
                continue
            remedy = "Run the command again with --recovery-file FILE, or run `tidings keys recover`."
            if not each.is_held:
                remedy = "Their identity is personal, so only their own recovery file has a key to it."
            message = f"{each.address} was made a member after this copy of the workspace was made. {remedy}"
            error = TidingsError(NodeCode.RECOVERY_NEEDED, message)
            self.muster.left_behind[each.address] = error
            with db.transaction():
                _sound(db, None, error.message, about=principal.hex())
        with db.transaction():
            alarms.withdraw(db, NodeCode.CHANGE_UNFINISHED, _SEARCH)
            if new := self.muster.doubts[doubts:]:
                _sound(db, None, " ".join(error.message for error in new))

    async def _take_back(self, changer: KeyChanger, since: int) -> None:
        """Replace a member's keys as stolen: by a recovery if they are held and the file is at hand, or by a revoke."""
        since, custody, shown = min(since, clock.now()), None, None
        with suppress(TidingsError):  # a recovery overrides it, and goes on where the home is gone
            await changer.settle()
        try:
            custody = changer.custody()
        except TidingsError:
            if not self.discard_keys:
                raise
        if not (self.recovery and self.recovery.invite):
            shown = await latest(changer)
            self._heed_mark(changer, shown)
        if key := self._key_of(changer, shown):
            await self._recover(changer, custody, changer.history(), key, since)
        elif (
            custody
            and shown
            and shown.home == changer.history().home
            and not (self.recovery and holding.is_held(changer.db, changer.vault, changer.member))
            and (base := custody.principal.following(shown)).holds("root")
        ):
            await changer.make(renewed(custody, base, "revoke", since))
        else:
            raise self._out_of_reach(changer)
        await _close_gap(changer)

    async def _arrive(self, changer: KeyChanger) -> None:
        await finish_pending(changer)
        if changer.standing().state != "active":
            before, shown = changer.history(), await latest(changer)
            self._heed_mark(changer, shown)
            custody = changer.custody()
            if (base := custody.principal.following(shown)).holds("root"):
                since = gaps.start(changer.db, changer.member)
                await changer.make(renewed(custody, base, "update" if since is None else "restore", since))
            elif key := self._key_of(changer, shown):
                # This is no theft, so the recovery keeps their entries and doubts nothing. A `restore` follows it.
                await self._recover(changer, replace(custody, principal=base), shown, key, clock.now())
            else:
                raise self._out_of_reach(changer)
            if before.home and shown.home not in (before.home, self.owner.history().home):
                await changer.alarm(*foreign_move(before, shown, members.by_principal(changer.db, changer.member).name))
        await _close_gap(changer)

    async def _each(self, waiting: list[Member], work: Callable[[KeyChanger], Awaitable[None]]) -> None:
        for done, member in enumerate(waiting):
            self.progress("Members", done, len(waiting))
            changer = self.owner.acting_for(member.principal)
            self._tried.add(member.principal)
            try:
                await self._require_within_reach(changer)
                await work(changer)
            except Damaged:
                raise
            except TidingsError as error:
                if error.retryable and not self._unreachable.get(domain := _domain(changer) or ""):
                    self._unreachable.pop(domain, None)  # it may have gone down meanwhile
                self._leave_behind(changer, member, error)
            else:
                self._tick_off(member)

    def _tick_off(self, member: Member) -> None:
        with self.owner.db.transaction():
            strike_off(self.owner.db, member.principal)
        self.muster.brought.append(member.name)

    async def _require_within_reach(self, changer: KeyChanger) -> None:
        """Raise if there are no keys, or no directory. A domain that is down is waited for once, and not for each."""
        if not changer.vault.has(changer.member):
            raise TidingsError(
                NodeCode.RECOVERY_NEEDED,
                "This home does not have their keys. A package of the earlier release has its owner's alone, and "
                "its other members go on in the old home.",
            )
        if (domain := _domain(changer)) is None:
            return
        if domain not in self._unreachable:
            self._unreachable[domain] = None
            try:
                await changer.resolver.logs.refresh(domain)
            except TidingsError as error:
                advice = "If it is gone for good, run `tidings keys recover --member NAME --invite INVITE` for each."
                self._unreachable[domain] = advised(error, f"Run the command again when it is back. {advice}")
        if failure := self._unreachable[domain]:
            raise failure

    def _leave_behind(self, changer: KeyChanger, member: Member, error: TidingsError) -> None:
        db = changer.db
        is_gone = member in members.removed(db) and not holding.is_held(db, changer.vault, member.principal)
        is_gone |= heirs.is_latest(db, member.principal) and changer.standing().state == "arriving"
        with db.transaction():
            if not error.retryable and changer.standing().state == "arriving":
                member_states.update(db, member.principal, state="fenced")
                former_homes.forget(db, member.principal)
            if is_gone and not error.retryable:  # they took their own keys along, and the node will appoint an heir
                strike_off(db, member.principal)
                return
            failure = self.muster.left_behind[member.name] = error.within(f"{member.name} has no new keys")
            _sound(db, member.principal, failure.message)

    def _key_of(self, changer: KeyChanger, shown: TrustedHistory | None) -> PrivateKey | None:
        """Choose, of the owner's new and old recovery keys, the one that the member's history lists."""
        summary = changer.summary()
        histories = [*recovering.pending_recovery(summary.change), shown or summary.history]
        listed = [history.current.key("recovery") for history in histories]
        return (
            next((key for key in self.recovery.keys_at_hand() if key.public in listed), None) if self.recovery else None
        )

    async def _recover(
        self, changer: KeyChanger, custody: CustodyState | None, base: TrustedHistory, key: PrivateKey, since: int
    ) -> None:
        assert self.recovery
        plan = self.recovery.of_member(base, key, since, self.owner.history(), _domain(changer))
        if invite := plan.invite:
            async with changer.trying(invite) as resolver:
                staged = await recovering.prepare(resolver, plan, custody)
            NetworkFile(changer.home.path).add_peer(invite.domain, invite.url)
        else:
            staged = await recovering.prepare(changer.resolver, plan, custody)
        changer.vault.save_like(replace(staged, recovery_file=self.owner.summary().recovery_file), self.owner.member)
        await changer.settle()

    def _out_of_reach(self, changer: KeyChanger) -> TidingsError:
        if not holding.is_held(changer.db, changer.vault, changer.member):
            why = (
                "Their identity is personal, and its root key is not at hand. Unless they have taken it elsewhere, "
                "run `tidings keys recover` here with their own recovery file."
            )
        elif self.recovery is None:
            why = (
                "Their root key has been replaced elsewhere, so this needs the owner's file. Run `tidings restore` "
                "again with --recovery-file FILE or, after a theft, `tidings keys recover --recovery-file FILE`."
            )
        else:
            why = (
                "Their recovery key is not the one in this file. If replacing the file was interrupted, run "
                "`tidings keys recover --recovery-file OLD --new-recovery-file NEW` again. If not, someone has "
                "recovered them with a copy of the old file."
            )
        return TidingsError(NodeCode.RECOVERY_NEEDED, why)

    def _heed_mark(self, changer: KeyChanger, shown: TrustedHistory) -> None:
        """Remove a member who has just arrived, if their own history says that they were removed."""
        if changer.member in leaving.marks_since(changer.history(), shown) and changer.standing().state == "arriving":
            with changer.db.transaction():
                self.muster.removed += leaving.remove_again(changer.db, self.owner.origin, [changer.member], self.keep)

    async def _search(self, overridden: TrustedHistory | None) -> list[Unlisted]:
        """Search wherever a member is, and wherever the owner has been. A former home may well be gone."""
        everyone, found = members.everyone(self.owner.db), list[Unlisted]()
        present = {domain_of(each.address) for each in everyone if each.address}
        for domain in sorted({*present, *self.owner.history().homes()}):
            try:
                await searching.search(self.owner, domain, found, overridden)
            except TidingsError as error:
                if domain in present and (len(everyone) > 1 or found):
                    self.muster.doubts.append(error.within(f"{domain} may have members whom this home lacks"))
        return found[::-1]

    async def _enrol(self, found: Unlisted, *, is_removed: bool, since: int | None) -> None:
        db, principal = self.owner.db, found.history.principal
        # What came after the last recovery may be a thief's, so it is not filed as this home's own.
        ours = found.history if found.has_departed else found.history.through(found.history.recovered)
        keyless = Principal(ours, ())
        self.owner.vault.save_like(CustodyState(keyless, self.owner.summary().recovery_file), self.owner.member)
        with db.transaction():
            name = searching.enrol(db, self.owner.origin, found)
            if is_removed:
                self.muster.removed += leaving.remove_again(db, self.owner.origin, [principal], self.keep)
            else:
                self.muster.added.append(name)
            if found.has_departed:
                return  # the node's next check appoints an heir
            if since is not None:
                gaps.open_at(db, principal, since)
            _sound(db, principal, f"{name} has no new keys yet. Run the command again.", quietly=True)


async def _close_gap(changer: KeyChanger) -> None:
    if (since := gaps.start(changer.db, changer.member)) is not None:
        custody = changer.custody()
        await changer.make(renewed(custody, custody.principal, "restore", since))


def _domain(changer: KeyChanger) -> str | None:
    """Say where to ask about a member. One who had no home when this copy was made may have joined the owner's."""
    owner = members.owner(changer.db)
    address = members.by_principal(changer.db, changer.member).address or owner.address
    return changer.history().home or (domain_of(address) if address else None)


def _sound(db: Connection, member: bytes | None, message: str, *, about: str = _SEARCH, quietly: bool = False) -> None:
    subject = member.hex() if member else about
    alarms.withdraw(db, NodeCode.CHANGE_UNFINISHED, subject)
    alarms.sound(db, TidingsError(NodeCode.CHANGE_UNFINISHED, message), subject, member=member, quietly=quietly)
