"""Every change to a member's history goes through here, under the home's identity lock.

A change is saved in custody with its keys, then offered, and then made to take effect here. Each step can be
repeated, so whoever next holds the lock finishes it. An entry is never made twice: that would fork the history.
"""

import asyncio
from contextlib import closing
from dataclasses import replace
from functools import partial

import apsw

from federation import clock
from federation.client.directories import Word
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
from federation.service.sqlite import transaction
from node.custody import recovery_files
from node.custody.vault import Change, Kept, Pending, Vault
from node.errors import NodeCode
from node.attention import alarms
from node.mail import correspondents
from node.mail.outbound import outbox
from node.access import member_states
from node.mail import updates
from node.identity import former_homes
from node.identity import installations
from node.home import Home
from node.installation.spool import Spool
from node.store import events
from node.access import members
from node.records.record_events import Cause
from node.store.policy_events import MemberAddressed

INVITE_REFUSED = (Code.INVITE_INVALID, Code.INVITE_EXPIRED, Code.INVITE_USED, Code.NAME_TAKEN)
FORGOTTEN = (Code.PRINCIPAL_UNKNOWN, Code.HISTORY_ROLLBACK, Code.HISTORY_FORK)


def staged(
    kept: Kept,
    base: Principal,
    proposal: Proposal,
    *,
    installation: PrivateKey | None = None,
    invite: Invite | None = None,
    notify: bool = False,
    refile: bool = False,
) -> Kept:
    """Custody with a proposal on `base` as its pending change."""
    reseal = notify or any(key.purpose == "signing" for key in proposal.keys)
    change = Change(entries=[proposal.entry], via=base.history.home, notify=notify, reseal=reseal, refile=refile)
    principal = Principal(base.history, (*base.keys, *proposal.keys))
    return replace(kept, principal=principal, pending=Pending(change, installation, invite.text() if invite else None))


class Keeper:
    def __init__(self, home: Home, db: apsw.Connection, vault: Vault, resolver: Resolver, cause: Cause) -> None:
        self.home, self.db, self.vault, self.resolver, self.cause = home, db, vault, resolver, cause
        self.member = cause.actor
        self._directories = resolver.directories

    async def make(self, kept: Kept) -> None:
        self.vault.save(kept)
        await self.settle()

    async def settle(self) -> None:
        """Finish the pending change, if there is one."""
        if self.vault.label(self.member).change is None:
            return
        try:
            history, word = await self._offer()
        except TidingsError as error:
            if self.vault.label(self.member).change is None:
                raise
            advice = "The change is saved. Run the command again, or `tidings sync`, to finish it."
            raise TidingsError(error.code, f"{error} {advice}", retryable=error.retryable) from None
        await self._take_effect(history, word)

    async def look(self) -> Word:
        """What the home says of the member now. A home that was restored from a backup is reminded first."""
        history = self.vault.label(self.member).history
        home = history.home or ""
        self.resolver.forget(self.member)
        try:
            word = await self._directories.lookup(home, self.member)
        except TidingsError as error:
            if error.code not in FORGOTTEN:
                raise
            await self.resolver.logs.refresh(home)  # a refusal has no checkpoint to show the generation by
            if reminder := await self._reminder(history):
                return await self._directories.reinstate(reminder, history)
            raise
        reminder = await self._reminder(history)
        if reminder and Attestation.peek(reminder).name != word.attestation.name:
            return await self._directories.reinstate(reminder, history)
        return word

    def alarm(self, error: TidingsError, subject: str, *, again: bool = False) -> None:
        alarms.sound(self.db, error, f"{self.member.hex()} {subject}", member=self.member, again=again)

    def remember(self, identity: TrustedIdentity) -> None:
        """Keep the attestation of our own head."""
        first = member_states.of(self.db, self.member).binding
        member_states.update(self.db, self.member, attestation=identity.attestation_data)
        earlier, latest = first and Attestation.peek(first), identity.attestation
        if latest.name and not (
            earlier and (earlier.address, earlier.generation) == (latest.address, latest.generation)
        ):
            member_states.update(self.db, self.member, binding=identity.attestation_data)

    async def _reminder(self, history: TrustedHistory) -> bytes | None:
        """Our last attestation, if it is from before the home's present log began."""
        data = member_states.of(self.db, self.member).attestation
        if not data or (attested := Attestation.peek(data)).domain != history.home or not history.has(attested.head):
            return None
        descriptor = await self.resolver.domains.descriptor(attested.domain)
        return data if attested.generation < descriptor.fields.generation else None

    async def _offer(self) -> tuple[TrustedHistory, Word | None]:
        kept, word = self.vault.load(self.member), None
        pending = kept.pending
        assert pending
        last = Link.parse(pending.change.entries[-1])
        if pending.change.via:
            word = await self._append(kept, pending.change, last)
            history = word.history.through(last.entry.position)
            if pending.invite:  # the old home's acceptance must outlast the old home
                change = pending.change.model_copy(update={"entries": history.entries[-1:], "via": None})
                self.vault.save(kept := replace(kept, pending=replace(pending, change=change)))
        else:
            start = Link.parse(pending.change.entries[0]).entry.position
            history = reread_history([*kept.principal.history.entries[:start], *pending.change.entries])
        if pending.invite:
            word = await self._register(kept, history, Invite.parse(pending.invite))
        return history, word

    async def _append(self, kept: Kept, change: Change, last: Link) -> Word:
        append = partial(self._directories.append, change.via or "", self.member, change.entries)
        try:
            word = await append()
        except TidingsError as error:
            if error.retryable or error.code not in (Code.HEAD_CONFLICT, *FORGOTTEN):
                raise
            if last.entry.action == "recover":
                self._abandon(kept)
                raise
            # The new keys are let go only on proof that another entry has the position.
            word = await self.look()
            if word.history.head == last.entry.previous:
                word = await append()
        if not word.history.has(last.name):
            if word.history.head != last.entry.previous:
                self._abandon(kept)
            raise TidingsError(
                Code.HEAD_CONFLICT, f"Someone else has written entry {last.entry.position} of the history."
            )
        return word

    async def _register(self, kept: Kept, history: TrustedHistory, invite: Invite) -> Word:
        try:
            return await self._directories.register(
                invite, history, kept.principal.following(history).claim(invite.name)
            )
        except TidingsError as error:
            has_left = history.links[-1].accepted and not kept.principal.history.has(history.head)
            if error.code in INVITE_REFUSED and has_left:
                raise TidingsError(
                    error.code,
                    f"{error} The old home has let go, so `tidings move` needs another invite of {invite.domain}.",
                ) from None
            if error.code in (*INVITE_REFUSED, Code.HISTORY_FORK) and not error.retryable:
                self._abandon(kept)
            raise

    def _abandon(self, kept: Kept) -> None:
        self.vault.save(_tidied(kept, kept.principal.history, pending=None))

    async def _take_effect(self, history: TrustedHistory, word: Word | None) -> None:
        kept = self.vault.load(self.member)
        pending = kept.pending
        assert pending
        # The new keys come first: a notice that was signed with the old would tell nobody anything.
        self.vault.save(kept := _tidied(kept, history, pending=pending))
        installations.follow(self.home, self.db, history, pending.installation)
        with closing(Spool(self.home.installation)) as spool:
            installations.forget_revoked(self.db, spool, history)
        with transaction(self.db):
            recoveries, position = history.epoch
            member_states.update(self.db, self.member, state="active", due=0, recoveries=recoveries, position=position)
            if isinstance(word, TrustedIdentity) and word.history.head == history.head:
                self._take_address(word)
            if history.current.action in RESETS:
                alarms.resolve(self.db, self.member, [NodeCode.FOREIGN_ENTRY])
                updates.restate(self.db, self.member)
            former_homes.note(self.db, history, pending.change.tell)
            if pending.change.reseal:
                outbox.reseal(self.db, self.member)
            if pending.change.notify:
                correspondents.notify(self.db, self.member, clock.now())
        if pending.change.refile:
            url = self.resolver.domains.http.network().peers.get(history.home or "")
            recovery_files.refresh(kept.recovery_file, history, url, members.addresses(self.db, self.member))
        await asyncio.gather(*(former_homes.remind(self.db, self.resolver, history, each) for each in pending.change.tell))
        await self._wake_relays(kept.principal)
        self.vault.save(replace(kept, pending=None))
        self.home.bell.ring()

    async def _wake_relays(self, me: Principal) -> None:
        """A proof with the new head makes a relay look us up now, and not when its attestation lapses."""

        async def wake(relay: str) -> None:
            ask = partial(Relays(self.resolver.domains).status, relay, prover, [bytes(32)])
            await self.resolver.at_former_home(relay, ask)

        if me.history.home:
            prover = Prover(me.id, me.home, me.key("signing"), me.history.head)
            await asyncio.gather(*map(wake, {link.entry.relay for link in me.history.links[-2:] if link.entry.relay}))

    def _take_address(self, identity: TrustedIdentity) -> None:
        self.remember(identity)
        if identity.address and identity.address != members.member(self.db, self.member).address:
            events.decide(self.db, MemberAddressed(cause=self.cause, principal=self.member, address=identity.address))
            members.repin(self.db, self.cause, identity.address, self.member)
            alarms.resolve(self.db, self.member, [NodeCode.NAME_LOST, Code.NAME_SUSPENDED])


def _tidied(kept: Kept, history: TrustedHistory, pending: Pending | None) -> Kept:
    principal, active = kept.principal.following(history), history.current.key("encryption").kid
    earlier = (key.kid for key in principal.keys if key.purpose == "encryption" and key.kid != active)
    return Kept(principal, kept.recovery_file, {kid: kept.retired.get(kid, clock.now()) for kid in earlier}, pending)
