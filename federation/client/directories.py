"""The client of directories. Each answer is judged against the pins and the log, and then pinned."""

import asyncio
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakValueDictionary

from federation import clock
from federation.client.domains import Domains, answer_of
from federation.client.logs import Alarm, Logs
from federation.client.memo import Recent, off_the_loop
from federation.client.witnesses import Witnesses
from federation.core import cose, limits
from federation.core.answers import check_logged
from federation.core.attestation import Attestation, TrustedIdentity, TrustedPointer, judge_answer, judge_attestation
from federation.core.attestation import Word as Word
from federation.core.descriptor import TrustedDescriptor
from federation.core.entries import Link
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory, judge_mirrored, read_branch
from federation.core.ids import cid
from federation.core.invite import Invite
from federation.core.misconduct import accuse
from federation.core.requests import AboutPrincipal, Append, AppointHeir, Attested, Lookup, Register, Reinstate, Vet
from federation.core.wire import Wire

_CACHED_BYTES = 32 * limits.MIB
_FORKED = (Code.HISTORY_FORK, Code.RECOVERY_VOID)
_WENT_BACK = (Code.HISTORY_ROLLBACK, *_FORKED)


@dataclass(frozen=True)
class _Known:
    history: TrustedHistory
    identity: TrustedIdentity | None
    lapses: float = 0
    """When its attestation ends, by `clock.elapsed`, so that no setting of the clock lengthens its life."""


class Directories:
    def __init__(self, domains: Domains, alarm: Alarm, served: Container[str] = ()) -> None:
        """`served` are the domains whose mailboxes the reader keeps, if it is a relay."""
        self._served = served
        self.logs = Logs(domains, alarm)
        self.witnesses = Witnesses(domains)
        self._domains = domains
        self._alarm = alarm
        self._known: Recent[bytes, _Known] = Recent(_CACHED_BYTES, lambda known: known.history.size)
        self._rivals: Recent[bytes, TrustedIdentity] = Recent(limits.MIB, lambda rival: rival.history.size)
        self._locks: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()

    async def lookup(self, domain: str, principal: bytes, *, witnessed: bool = False) -> Word:
        """With `witnessed`, an answer that falls short of the reader's quorum is refused. Mail goes by no other.

        Without, it is heard and not remembered as an identity, so that no outage of witnesses hides a theft.
        """
        return await self._ask(domain, "lookup", Lookup(principal=principal), principal, witnessed=witnessed)

    async def lookup_name(self, domain: str, name: str, expected: bytes | None) -> Word:
        """`expected` only saves fetching entries that we have."""
        word = await self._ask(domain, "lookup", Lookup(name=name), expected, anyone=True, witnessed=True)
        if word.attestation.name != name:
            raise TidingsError(Code.ATTESTATION_MISMATCH, f"{domain} answered about another name.", retryable=True)
        return word

    async def vet(self, invite: Invite, principal: bytes) -> TrustedDescriptor:
        """The invite's domain, if it is the one that the invite means and would take the invite now."""
        descriptor = await self._domains.introduce(invite.domain, invite.authority)
        request = Vet(name=invite.name, secret=invite.secret, principal=principal)
        await self._domains.call(invite.domain, "directory", "vet", request.encode(), Wire)
        await self.logs.refresh(invite.domain)  # so that a wrong clock shows before an entry is dated by it
        return descriptor

    async def register(self, invite: Invite, history: TrustedHistory, claim: bytes) -> Word:
        request = Register(name=invite.name, secret=invite.secret, entries=history.entries, claim=claim)
        return await self._ask(invite.domain, "register", request, history.principal)

    async def append(self, domain: str, principal: bytes, entries: Sequence[bytes]) -> Word:
        return await self._ask(domain, "append", Append(principal=principal, entries=list(entries)), principal)

    async def appoint(self, succession: bytes, heir: TrustedHistory) -> Word:
        request = AppointHeir(succession=succession, entries=heir.entries)
        return await self._ask(heir.home or "", "appoint", request, heir.principal)

    async def reinstate(self, attestation: bytes, history: TrustedHistory) -> Word:
        claimed = Attestation.peek(attestation)
        request = Reinstate(attestation=attestation, entries=history.through(claimed.position).entries)
        return await self._ask(claimed.domain, "reinstate", request, history.principal)

    async def hear_witness(self, witness: str, principal: bytes, entries: Sequence[bytes]) -> None:
        """Judge what a witness has mirrored of a pinned principal. It can only add an acceptance, or show a rival."""
        while pinned := await self.pinned(principal):
            judge = partial(judge_mirrored, pinned, entries, witness, clock.now())
            if await self._pin(pinned, await off_the_loop(len(entries), judge), b"", None):
                return

    def latest(self, principal: bytes) -> TrustedIdentity | None:
        """The identity in the last answer, fresh or not."""
        known = self._known.get(principal)
        return known.identity if known else None

    def fresh(self, principal: bytes) -> TrustedIdentity | None:
        """The identity in the last answer, unless its attestation has lapsed, by the date or by the time since."""
        known = self._known.get(principal)
        if known and known.identity and clock.elapsed() < known.lapses and known.identity.is_fresh(int(clock.exact())):
            return known.identity
        return None

    def undecided_rival(self, principal: bytes) -> TrustedIdentity | None:
        """The last identity that was refused for want of an arbiter, as its own home attested it. It is not pinned."""
        return self._rivals.get(principal)

    def head(self, principal: bytes) -> bytes | None:
        known = self._known.get(principal)
        return known.history.head if known else None

    def forget(self, principal: bytes) -> None:
        """Ask again next time. What is pinned stays pinned."""
        if known := self._known.get(principal):
            self._known.put(principal, _Known(known.history, None))

    async def pinned(self, principal: bytes) -> TrustedHistory | None:
        """The pins decide, since another process may share them. A relay keeps a stranger's only in memory."""
        head, known = await self._domains.pins.head(principal), self._known.get(principal)
        if known and (head is None or (head == known.history.head and not known.history.hearings)):
            return known.history
        if pin := await self._domains.pins.history(principal):
            if known and head == known.history.head and pin.hearings in (None, list(known.history.hearings)):
                return known.history
            self._known.put(principal, _Known(history := await pin.history(), None))
            return history
        return None

    async def _ask(
        self,
        domain: str,
        operation: str,
        request: AboutPrincipal,
        principal: bytes | None,
        *,
        anyone: bool = False,
        witnessed: bool = False,
    ) -> Word:
        pinned, seen = await self.pinned(principal) if principal else None, await self.logs.pinned(domain)
        known = {
            "head": pinned.settled if pinned else None,
            "seen": [each.size for each in seen],
            "cosigned_since": self.witnesses.cosigned_since(domain),
        }
        body, cap = request.model_copy(update=known).encode(), limits.HISTORY_BYTES + limits.MIB
        answer = await self._domains.call(domain, "directory", operation, body, Attested, cap=cap)
        _, checkpoint = await self.logs.accept(domain, answer, seen)
        with answer_of(domain):
            claimed, kid = Attestation.peek(answer.attestation), cose.parse("attestation", answer.attestation).kid
            check_logged(claimed, answer, checkpoint)
            if not anyone and claimed.principal != principal:
                raise TidingsError(Code.ATTESTATION_MISMATCH, "The attestation is about another principal.")
            home = Link.parse(answer.entries[-1]).entry.home if answer.entries else None
        if (shortfall := await self.witnesses.shortfall(claimed.principal, answer, checkpoint)) and witnessed:
            raise shortfall
        authority = {home.authority} if home and home.domain == domain else set()
        descriptor = await self._domains.descriptor(domain, lambda d: d.lists(kid) and authority <= set(d.lineage))
        while not (word := await self._judge(descriptor, claimed.principal, answer)):
            pass  # another answer was pinned meanwhile, so this one is judged again, against that
        if shortfall:
            self.forget(claimed.principal)
        return word

    async def _judge(self, descriptor: TrustedDescriptor, principal: bytes, answer: Attested) -> Word | None:
        pinned = await self.pinned(principal)

        def judge() -> Word:
            known, now = pinned, clock.now()
            # A relay that kept a recovery which its restored directory has given up would open the mailbox to nobody.
            is_served = descriptor.domain in self._served
            if known and is_served and known.home == descriptor.domain and _is_rival(known, answer, now):
                known = known.doubting(descriptor.domain, now)
            return judge_answer(answer.attestation, answer.entries, descriptor, known, now, self.witnesses.trusted)

        try:
            word = await off_the_loop(len(answer.entries), judge)
        except TidingsError as error:
            if error.code in _WENT_BACK and (pin := await self._domains.pins.history(principal)):
                start = Link.parse(answer.entries[0]).entry.position if answer.entries else len(pin.entries)
                shown = [*pin.entries[:start], *answer.entries][: Attestation.peek(answer.attestation).position + 1]
                attestations = [pin.attestation, answer.attestation]
                accuse(error, descriptor, kind="history", attestations=attestations, histories=[pin.entries, shown])
            if error.code == Code.HISTORY_FORK and pinned:
                await self._note_rival(descriptor, pinned, answer)
            if error.code in _FORKED and not error.proof:
                context = (
                    f"{descriptor.domain} shows a second history of {cid(principal)}, so a key of theirs was stolen"
                )
                self._alarm(descriptor.domain, error.within(context))
            with self.logs.judging(descriptor.domain):
                raise
        identity = word if isinstance(word, TrustedIdentity) else None
        if not await self._pin(pinned, word.history, answer.attestation, identity):
            return None
        if isinstance(word, TrustedPointer) and word.shows_void_recovery:
            self._alarm(descriptor.domain, _void_recovery(descriptor.domain, word.history))
        return word

    async def _note_rival(self, descriptor: TrustedDescriptor, pinned: TrustedHistory, answer: Attested) -> None:
        with suppress(TidingsError):
            shown = await off_the_loop(len(answer.entries), lambda: read_branch(pinned, answer.entries, clock.now()))
            if shown.is_rival_of(pinned):
                self._rivals.put(
                    pinned.principal, judge_attestation(answer.attestation, descriptor, shown, clock.now())
                )

    async def _pin(
        self,
        pinned: TrustedHistory | None,
        history: TrustedHistory,
        attestation: bytes,
        identity: TrustedIdentity | None,
    ) -> bool:
        """Replace `pinned`, against which the history was judged. False if something else was pinned meanwhile."""
        pins, principal, over = self._domains.pins, history.principal, pinned.head if pinned else None
        if not _differs(pinned, history):
            return self._remember(pinned, history, identity)
        async with self._locks.setdefault(principal, asyncio.Lock()):
            if (latest := await self.pinned(principal)) and _differs(pinned, latest):
                return False
            if (over == history.head or not attestation) and (pin := await pins.history(principal)):
                attestation = pin.attestation
            if not await pins.pin_history(history, attestation, over) or not self._remember(pinned, history, identity):
                return False
        if pinned and pinned.displaced != history.displaced:
            self._alarm(pinned.home or "", _displacement(history))
        return True

    def _remember(
        self, pinned: TrustedHistory | None, history: TrustedHistory, identity: TrustedIdentity | None
    ) -> bool:
        known = self._known.get(history.principal)
        if (
            known
            and pinned is not known.history
            and _differs(pinned, known.history)
            and _differs(history, known.history)
        ):
            return False
        lapses = lapse_of(identity.attestation) if identity else 0
        if identity is None and known and known.identity and known.history.head == history.head:
            identity, lapses = replace(known.identity, history=history), known.lapses
        self._known.put(history.principal, _Known(history, identity, lapses))
        return True


def lapse_of(attestation: Attestation) -> float:
    """Return when an attestation that has just been accepted ends, by `clock.elapsed`."""
    return clock.elapsed() + attestation.expires + 1 - clock.exact()


def _is_rival(pinned: TrustedHistory, answer: Attested, now: int) -> bool:
    return bool(pinned.recovered and answer.entries) and read_branch(pinned, answer.entries, now).is_rival_of(pinned)


def _differs(pinned: TrustedHistory | None, history: TrustedHistory) -> bool:
    return pinned is None or pinned.hearings != history.hearings or pinned != history


def _displacement(history: TrustedHistory) -> TidingsError:
    return TidingsError(
        Code.RECOVERY_VOID,
        f"A recovery of {cid(history.principal)} that was followed here has turned out void: another was logged first. "
        "Whoever made it had a copy of their recovery file. Mail that came under it is suspect.",
    )


def _void_recovery(domain: str, history: TrustedHistory) -> TidingsError:
    return TidingsError(
        Code.RECOVERY_VOID,
        f"{domain} shows a recovery of {cid(history.principal)} that was made with a recovery file which had been "
        "replaced. It is ignored here. Someone has a copy of that file, and may mislead those who know no better.",
    )
