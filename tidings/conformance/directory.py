"""Tests a live directory with one invite. Every answer also passes the client's own checks, against its pins."""

import asyncio
import os
from pathlib import Path

from federation import Account, Client, clock
from federation.core import cose
from federation.core.attestation import TrustedPointer
from federation.core.checkpoints import Checkpoint
from federation.core.entries import Domicile
from federation.core.errors import Code, TidingsError
from federation.core.invite import Invite
from federation.core.keys import PrivateKey
from federation.core.log import Leaf
from federation.core.principal import CUSTODY, Principal, Proposal
from federation.core.requests import Append, Attested, LogPage, Lookup, ReadLog, Register, Reinstate, Vet
from federation.core.wire import Wire
from tidings.conformance.live import LiveServer, expect, patiently, refused, run_checks
from tidings.conformance.report import Report

_RACERS = 4
_NOWHERE = Domicile(domain="elsewhere.invalid", authority=bytes(32))


async def examine(invite: Invite, ca_file: Path | None) -> Report:
    async with Client(Account.create(), peers={invite.domain: invite.url}, ca_file=ca_file) as client:
        descriptor = await client.resolver.directories.vet(invite, client.account.principal.id)
        home = Domicile(domain=invite.domain, authority=descriptor.authority)
        return await run_checks(_DirectoryChecks(client, invite, home))


class _DirectoryChecks:
    def __init__(self, client: Client, invite: Invite, home: Domicile) -> None:
        self._server, self._judged = LiveServer(client, invite.domain, "directory"), client.resolver.directories
        self._invite, self._home, self._recovery = invite, home, client.account.recovery
        self._homeless = client.account.principal
        self._me = self._first = self._at_home(self._homeless)

    async def reads_strictly(self) -> None:
        await self._server.reads_strictly("log", {"seen": []})

    async def keeps_the_http_binding(self) -> None:
        await self._server.keeps_the_binding("log", {"seen": []})

    async def refuses_a_wrong_invite(self) -> None:
        sound = Vet(name=self._invite.name, secret=self._invite.secret, principal=self._me.id)
        for change, what in (
            ({"secret": os.urandom(32)}, "Another secret"),
            ({"name": "another.name"}, "Another name"),
        ):
            await refused(Code.INVITE_INVALID, self._server.call("vet", sound.model_copy(update=change), Wire), what)

    async def registers_only_on_the_roots_claim(self) -> None:
        me = self._me
        forged = cose.sign(
            "claim", cose.parse("claim", me.claim(self._invite.name)).payload, PrivateKey.generate("root")
        )
        await refused(Code.CLAIM_INVALID, self._register(me, me.claim("another.name")), "A claim of another name")
        await refused(Code.KEY_UNKNOWN, self._register(me, forged), "Another root's claim")
        away = self._homeless.after(self._homeless.propose_home(_NOWHERE, clock.now()), clock.now())
        await refused(Code.ATTESTATION_NOT_HOME, self._register(away), "A history with another home")

    async def registers_once(self) -> None:
        for _ in range(2):
            answer = await patiently(
                lambda: self._judged.register(self._invite, self._me.history, self._me.claim(self._invite.name))
            )
            expect(answer.attestation.name == self._invite.name, "The attestation must have the invite's name.")
        await refused(Code.INVITE_USED, self._register(self._at_home(Account.create().principal)), "A second principal")

    async def looks_up(self) -> None:
        named = await patiently(lambda: self._judged.lookup_name(self._home.domain, self._invite.name, None))
        expect(named.history.head == self._me.history.head, "The name must lead to the registered history.")
        entries = self._me.history.entries
        for head, wanted in ((None, entries), (self._me.id, entries[1:]), (os.urandom(32), entries)):
            answer = await self._server.call("lookup", Lookup(principal=self._me.id, head=head), Attested)
            expect(answer.entries == wanted, "A lookup must give the entries after `head`, or all if it is unknown.")
        for code, request in (
            (Code.NAME_UNKNOWN, Lookup(name=os.urandom(16).hex())),
            (Code.PRINCIPAL_UNKNOWN, Lookup(principal=os.urandom(32))),
        ):
            await refused(code, self._server.call("lookup", request, Attested), "A lookup of nobody")

    async def appends(self) -> None:
        proposal = self._me.propose(clock.now(), replace=CUSTODY)
        for _ in range(2):
            await self._append(proposal)
        await self._stands_at(self._me.after(proposal, clock.now()))

    async def refuses_a_forged_entry(self) -> None:
        forged = self._me.propose(clock.now(), replace=["signing"], signer=PrivateKey.generate("root"))
        await refused(Code.KEY_UNKNOWN, self._append(forged), "An entry that another root signed")
        await self._stands_at(self._me)

    async def refuses_a_fork(self) -> None:
        one, other = (self._me.propose(clock.now(), replace=["signing"]) for _ in range(2))
        await self._append(one)
        await self._stands_at(self._me.after(one, clock.now()))
        await refused(Code.HEAD_CONFLICT, self._append(other), "A second entry at one position")
        await self._stands_at(self._me)

    async def lets_one_racer_win(self) -> None:
        racers = [self._me.propose(clock.now(), replace=["signing"]) for _ in range(_RACERS)]
        answers = await asyncio.gather(*map(self._append, racers), return_exceptions=True)
        winners = [racer for racer, answer in zip(racers, answers, strict=True) if isinstance(answer, Attested)]
        lost = sum(isinstance(answer, TidingsError) and answer.code == Code.HEAD_CONFLICT for answer in answers)
        expect(
            (len(winners), lost) == (1, _RACERS - 1),
            f"Of {_RACERS} racing appends, {len(winners)} won and {lost} got head_conflict.",
        )
        await self._stands_at(self._me.after(winners[0], clock.now()))

    async def logs_what_it_stores(self) -> None:
        answer = await self._server.call("lookup", Lookup(principal=self._me.id), Attested)
        page = await self._server.call("log", ReadLog(start=answer.head.index), LogPage)
        wanted = Leaf(kind="entry", principal=self._me.id, subject=self._me.history.head).encode()
        expect(page.leaves[:1] == [wanted], "The log must give the head's leaf at its index.")
        shown = Checkpoint.parse(page.checkpoint)
        ends = [prefix for prefix in page.prefixes if prefix.size == answer.head.index + len(page.leaves)]
        expect(ends, "The log must give a prefix for the size at which the leaves end.")
        ends[0].check(shown.size, shown.root)

    async def reinstates_only_after_a_restore(self) -> None:
        answer = await self._server.call("lookup", Lookup(principal=self._me.id), Attested)
        request = Reinstate(attestation=answer.attestation, entries=answer.entries)
        await refused(Code.NOT_RESTORED, self._server.call("reinstate", request, Attested), "A present attestation")

    async def accepts_a_move_and_points_on(self) -> None:
        await self._append(self._me.propose(clock.now(), home=_NOWHERE))
        answer = await patiently(lambda: self._judged.lookup(self._home.domain, self._me.id))
        expect(isinstance(answer, TrustedPointer), "After a move, the answer must be a pointer.")
        later = self._me.following(answer.history).propose(clock.now(), replace=["signing"])
        await refused(Code.MOVED, self._append(later), "An append after a move")

    async def lets_a_recovery_override(self) -> None:
        now = clock.now()
        recovery = self._first.propose(
            now, action="recover", since=now, replace=CUSTODY, installations=[], signer=self._recovery
        )
        await self._append(recovery)
        await self._stands_at(self._first.after(recovery, now))

    def _at_home(self, principal: Principal) -> Principal:
        return principal.after(principal.propose_home(self._home, clock.now()), clock.now())

    async def _register(self, who: Principal, claim: bytes | None = None) -> Attested:
        name, secret = self._invite.name, self._invite.secret
        request = Register(name=name, secret=secret, entries=who.history.entries, claim=claim or who.claim(name))
        return await self._server.call("register", request, Attested)

    async def _append(self, proposal: Proposal) -> Attested:
        return await self._server.call("append", Append(principal=self._me.id, entries=[proposal.entry]), Attested)

    async def _stands_at(self, me: Principal) -> None:
        self._me = me
        attested = (await patiently(lambda: self._judged.lookup(self._home.domain, me.id))).attestation
        expect(
            attested.head == me.history.head,
            f"The head must be the entry that was taken at {me.history.current.position}.",
        )
