"""Every change to a member's history goes through here, under the home's identity lock.

A change is saved in custody with its keys, then offered, and then made to take effect here. Each step can be
repeated, so whoever next holds the lock finishes it. An entry is never made twice: that would fork the history.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, nullcontext
from dataclasses import replace
from functools import partial

from federation import clock
from federation.client.directories import Word
from federation.client.pins import MemoryPins
from federation.client.relays import Relays
from federation.client.resolver import Resolver
from federation.core.attestation import Attestation, TrustedIdentity
from federation.core.entries import RESETS, Link
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory, reread_history
from federation.core.invite import Invite
from federation.core.keys import PrivateKey
from federation.core.principal import Principal, Proposal
from federation.core.proofs import Prover
from federation.service.config import NetworkFile
from federation.service.transactions import Connection
from node.access import contacts, heirs, member_states, members
from node.access.members import MemberAddressed
from node.attention import alarms
from node.custody import recovery_files
from node.custody.vault import CustodyState, CustodySummary, KeyChange, Pending, Vault
from node.errors import NodeCode
from node.home import Home
from node.identity import former_homes, installations
from node.identity.resolvers import resolving, trial_resolver
from node.installation.spool import Spool
from node.mail import correspondents, gaps, updates
from node.mail.outbound import outbox
from node.mail.standing import disputes
from node.store.events import Origin

INVITE_REFUSED = (Code.INVITE_INVALID, Code.INVITE_EXPIRED, Code.INVITE_USED, Code.NAME_TAKEN)
FORGOTTEN = (Code.PRINCIPAL_UNKNOWN, Code.HISTORY_ROLLBACK, Code.HISTORY_FORK, Code.RECOVERY_VOID)


def staged(
    custody: CustodyState,
    proposal: Proposal,
    *,
    installation: PrivateKey | None = None,
    invite: Invite | None = None,
    notify: bool = False,
    refile: bool = False,
) -> CustodyState:
    """Return the custody with a proposal as its pending change."""
    reseal = notify or any(key.purpose == "signing" for key in proposal.keys)
    base = custody.principal
    change = KeyChange(entries=[proposal.entry], via=base.history.home, notify=notify, reseal=reseal, refile=refile)
    principal = Principal(base.history, (*base.keys, *proposal.keys))
    pending = Pending(change, installation, invite.text() if invite else None)
    return replace(custody, principal=principal, pending=pending)


def advised(error: TidingsError, advice: str) -> TidingsError:
    return TidingsError(error.code, f"{error} {advice}", retryable=error.retryable)


class KeyChanger:
    def __init__(self, home: Home, db: Connection, vault: Vault, resolver: Resolver, origin: Origin) -> None:
        self.home, self.db, self.vault, self.resolver, self.origin = home, db, vault, resolver, origin
        self.member = origin.actor
        self.doubt: TidingsError | None = None
        """What could not be checked before the change, for whoever asked for it."""

    def acting_for(self, member: bytes) -> "KeyChanger":
        """Give a changer of another member's history, under the same lock."""
        return KeyChanger(self.home, self.db, self.vault, self.resolver, Origin.of_node(member, self.origin.channel))

    def custody(self) -> CustodyState:
        return self.vault.load(self.member)

    def summary(self) -> CustodySummary:
        return self.vault.label(self.member)

    def history(self) -> TrustedHistory:
        return self.summary().history

    def standing(self) -> member_states.MemberState:
        return member_states.of(self.db, self.member)

    def require_active(self, *also: member_states.Activity) -> None:
        member_states.require_active(self.db, self.member, *also)

    async def make(self, custody: CustodyState) -> None:
        self.vault.save(custody)
        await self.settle()

    async def settle(self) -> None:
        """Finish the pending change, if there is one."""
        if self.summary().change is None:
            return
        try:
            history, answer = await self._offer()
        except TidingsError as error:
            if self.summary().change is None:
                raise
            advice = "The change is saved. Run the command again, or `tidings sync`, to finish it."
            raise advised(error, advice) from None
        await self._take_effect(history, answer)

    async def look(self) -> Word:
        """Ask the home about the member. A home that was restored from a backup is reminded first."""
        history = self.history()
        home = history.home or ""
        self.resolver.forget(self.member)
        try:
            answer = await self.resolver.directories.lookup(home, self.member)
        except TidingsError as error:
            if error.code not in FORGOTTEN:
                raise
            await self.resolver.logs.refresh(home)  # a refusal has no checkpoint to show the generation by
            if reminder := await self._reminder(history):
                return await self.resolver.directories.reinstate(reminder, history)
            raise
        reminder = await self._reminder(history)
        if reminder and Attestation.peek(reminder).name != answer.attestation.name:
            return await self.resolver.directories.reinstate(reminder, history)
        return answer

    async def alarm(self, error: TidingsError, subject: str, *, again: bool = False) -> None:
        subject = f"{self.member.hex()} {subject}"
        await self.db.write(lambda db: alarms.sound(db, error, subject, member=self.member, again=again))

    async def note(self, **columns: object) -> None:
        """Change the member's row of `member_states`."""
        await self.db.write(lambda db: member_states.update(db, self.member, **columns))

    def remember(self, db: Connection, identity: TrustedIdentity) -> None:
        """Keep the attestation of our own head."""
        first = member_states.of(db, self.member).binding
        member_states.update(db, self.member, attestation=identity.attestation_data)
        earlier, latest = first and Attestation.peek(first), identity.attestation
        is_same = earlier and (earlier.address, earlier.generation) == (latest.address, latest.generation)
        if latest.name and not is_same:
            member_states.update(db, self.member, binding=identity.attestation_data)

    @asynccontextmanager
    async def trying(self, invite: Invite) -> AsyncIterator[Resolver]:
        """Give a resolver that looks for the invite's domain where the invite says, and stores nothing."""
        network, pins = self.resolver.domains.http.network(), MemoryPins()
        if pinned := await self.resolver.domains.pins.descriptor(invite.domain):
            await pins.pin_descriptor(pinned)
        peers = {**network.peers, invite.domain: invite.url}
        async with trial_resolver(replace(network, peers=peers), pins) as resolver:
            yield resolver

    async def _list_peer(self, invite: Invite) -> None:
        """List the invite's URL, once the domain is known to be there. A false invite must redirect no domain."""
        if self.resolver.domains.http.network().peers.get(invite.domain) != invite.url:
            async with self.trying(invite) as resolver:
                await resolver.domains.introduce(invite.domain, invite.authority)
            NetworkFile(self.home.path).add_peer(invite.domain, invite.url)
        await self.resolver.domains.introduce(invite.domain, invite.authority)

    def _store(self, db: Connection, history: TrustedHistory, answer: Word | None, change: KeyChange) -> None:
        """Make a change that the directory has taken take effect in the workspace."""
        installations.forget(db, history)
        recoveries, position = history.epoch
        member_states.update(db, self.member, state="active", due=0)
        member_states.update(db, author := heirs.author(db, self.member), recoveries=recoveries, position=position)
        if isinstance(answer, TrustedIdentity) and answer.history.head == history.head:
            self.remember(db, answer)
            if answer.address and answer.address != members.by_principal(db, author).address:
                MemberAddressed(cause=self.origin, principal=author, address=answer.address).write(db)
                contacts.repin(db, self.origin, answer.address, author)
                alarms.resolve(db, self.member, [Code.NAME_SUSPENDED])
            if answer.address:  # it may be the very name that was lost
                alarms.resolve(db, self.member, [NodeCode.NAME_LOST])
        if history.current.action in RESETS:
            alarms.resolve(db, self.member, [NodeCode.FOREIGN_ENTRY, Code.RECOVERY_VOID])
            gaps.close(db, self.member, history.current)
            disputes.open_after_theft(db, self.origin.model_copy(update={"actor": author}), history)
            updates.restate(db, author)
        former_homes.note(db, history, change.tell)
        if change.reseal:
            outbox.reseal(db, author)
        if change.notify:
            correspondents.notify(db, author, clock.now())

    async def _reminder(self, history: TrustedHistory) -> bytes | None:
        """Return our last attestation, if it is from before the home's present log began."""
        data = self.standing().attestation
        if not data or (attested := Attestation.peek(data)).domain != history.home or not history.has(attested.head):
            return None
        descriptor = await self.resolver.domains.descriptor(attested.domain)
        return data if attested.generation < descriptor.fields.generation else None

    async def _offer(self) -> tuple[TrustedHistory, Word | None]:
        custody, answer = self.custody(), None
        pending = custody.pending
        assert pending
        last = Link.parse(pending.change.entries[-1])
        if pending.invite and last.entry.action != "recover":  # a recovery has listed its peers already
            await self._list_peer(Invite.parse(pending.invite))
        if pending.change.via:
            answer = await self._append(custody, pending.change, last)
            history = answer.history.through(last.entry.position)
            if pending.invite:  # the old home's acceptance must outlast the old home
                change = pending.change.model_copy(update={"entries": history.entries[-1:], "via": None})
                custody = replace(custody, pending=replace(pending, change=change))
                self.vault.save(custody)
        else:
            start = Link.parse(pending.change.entries[0]).entry.position
            history = reread_history([*custody.principal.history.entries[:start], *pending.change.entries])
        if pending.invite:
            answer = await self._register(custody, history, Invite.parse(pending.invite))
        return history, answer

    async def _append(self, custody: CustodyState, change: KeyChange, last: Link) -> Word:
        append = partial(self.resolver.directories.append, change.via or "", self.member, change.entries)
        try:
            answer = await append()
        except TidingsError as error:
            if error.retryable or error.code not in (Code.HEAD_CONFLICT, *FORGOTTEN):
                raise
            if last.entry.action == "recover":
                self._abandon(custody)
                raise
            # The new keys are let go only on proof that another entry has the position.
            answer = await self.look()
            if answer.history.head == last.entry.previous:
                answer = await append()
        if not answer.history.has(last.name):
            if answer.history.head != last.entry.previous:
                self._abandon(custody)
            raise TidingsError(
                Code.HEAD_CONFLICT, f"Someone else has written entry {last.entry.position} of the history."
            )
        return answer

    async def _register(self, custody: CustodyState, history: TrustedHistory, invite: Invite) -> Word:
        try:
            claim = custody.principal.following(history).claim(invite.name)
            return await self.resolver.directories.register(invite, history, claim)
        except TidingsError as error:
            has_left = history.links[-1].accepted and not custody.principal.history.has(history.head)
            if error.code in INVITE_REFUSED and has_left:
                advice = f"The old home has let go, so `tidings move` needs another invite of {invite.domain}."
                raise TidingsError(error.code, f"{error} {advice}") from None
            if error.code in (*INVITE_REFUSED, Code.HISTORY_FORK, Code.RECOVERY_VOID) and not error.retryable:
                self._abandon(custody)
            raise

    def _abandon(self, custody: CustodyState) -> None:
        self.vault.save(_advanced(custody, custody.principal.history, pending=None))

    async def _take_effect(self, history: TrustedHistory, answer: Word | None) -> None:
        custody = self.custody()
        pending = custody.pending
        assert pending
        # The new keys come first: a notice that was signed with the old would tell nobody anything.
        custody = _advanced(custody, history, pending)
        self.vault.save(custody)
        installations.follow(self.home, self.db, history, pending.installation)
        with closing(Spool(self.home.installation)) as spool:
            await installations.gather(self.db, spool)
        await self.db.write(lambda db: self._store(db, history, answer, pending.change))
        if pending.change.refile:
            url = self.resolver.domains.http.network().peers.get(history.home or "")
            recovery_files.refresh(custody.recovery_file, history, url, members.addresses(self.db, self.member))
        await asyncio.gather(
            *(former_homes.remind(self.db, self.resolver, history, each) for each in pending.change.tell)
        )
        await self._wake_relays(custody.principal)
        self.vault.save(replace(custody, pending=None))
        self.home.bell.ring()

    async def _wake_relays(self, me: Principal) -> None:
        """Show the relays the new head, so that they look us up now, and not when their attestation lapses."""

        async def wake(relay: str) -> None:
            ask = partial(Relays(self.resolver.domains).status, relay, prover, [bytes(32)])
            await self.resolver.at_former_home(relay, ask)

        if me.history.home:
            prover = Prover(me.id, me.home, me.key("signing"), me.history.head)
            await asyncio.gather(*map(wake, {link.entry.relay for link in me.history.links[-2:] if link.entry.relay}))


def _advanced(custody: CustodyState, history: TrustedHistory, pending: Pending | None) -> CustodyState:
    """Return the custody as of `history`, noting when each earlier encryption key was retired."""
    principal, active = custody.principal.following(history), history.current.key("encryption").kid
    earlier = (key.kid for key in principal.keys if key.purpose == "encryption" and key.kid != active)
    retired = {kid: custody.retired.get(kid, clock.now()) for kid in earlier}
    return CustodyState(principal, custody.recovery_file, retired, pending)


@asynccontextmanager
async def changing_keys(
    home: Home, db: Connection, vault: Vault, member: bytes, channel: str, *, locked: bool = False
) -> AsyncIterator[KeyChanger]:
    """Give a `KeyChanger` under the identity lock. `locked` says that the caller holds that already.

    If the member has an heir, the history is the heir's, since those are the keys that sign for the member.
    """
    with nullcontext() if locked else home.identity_lock.hold():
        async with resolving(home, db) as resolver:
            yield KeyChanger(home, db, vault, resolver, Origin.of_node(heirs.signer(db, member), channel))
