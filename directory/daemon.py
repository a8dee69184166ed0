"""The directory's operations, and the two files by which others find the domain."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from aiohttp import web

from directory import cosigners, histories, kept_names, name_bindings
from directory.cosigning import Cosigning
from directory.dating import Dating
from directory.notary import Notary
from directory.settings import DirectorySettings
from directory.witness import WitnessService
from federation import clock
from federation.client.memo import Recent, off_the_loop
from federation.client.network import Network
from federation.core import cose, introductions, limits, workspaces
from federation.core.attestation import signed_by
from federation.core.checkpoints import Checkpoint
from federation.core.cosignatures import TreeHead
from federation.core.descriptor import DESCRIPTOR_PATH, WELL_KNOWN_PATH
from federation.core.entries import Link
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory, judge_history, read_branch, reread_history
from federation.core.introductions import Introduction
from federation.core.recoveries import unasked
from federation.core.requests import (
    AboutPrincipal,
    Append,
    AppointHeir,
    Attested,
    LogPage,
    Lookup,
    NameClaim,
    Problem,
    ReadLog,
    ReadTenure,
    Register,
    Reinstate,
    TenureShown,
    Vet,
)
from federation.core.wire import Wire
from federation.keyring import Keyring
from federation.service import observing, rates
from federation.service.database import Database
from federation.service.rates import Rate
from federation.service.serving import CLIENT, Endpoint, for_outsiders, operation
from federation.service.sql import Sql, Store
from federation.service.writing import Writing

T = TypeVar("T")
Signed = TypeVar("Signed", Attested, LogPage)
Decide = Callable[[TrustedHistory | None], Awaitable[TrustedHistory]]

_SMALL = 4 * limits.KIB
_OPENING_SECONDS = limits.WITNESS_WAIT + 1  # so that a database which hangs keeps nobody from finding the relay
_WITH_HISTORY = limits.HISTORY_BYTES + limits.MIB


class Directory:
    def __init__(
        self,
        store: Store,
        notary: Notary,
        settings: DirectorySettings,
        witness_keys: Keyring,
        network: Callable[[], Network],
    ) -> None:
        self._database = Database(store)
        self._notary = notary
        self._settings = settings
        self._domain = notary.descriptor().domain
        self._histories: Recent[tuple[int, bytes], TrustedHistory] = Recent(8 * limits.MIB, lambda each: each.size)
        """By generation too, since a new log may lack a history that the last one had."""
        self._dating = Dating(self._database)
        self.cosigning = Cosigning(self._database, notary, network)
        self.witness = WitnessService(self._database, witness_keys, notary, self._dating, network)

    def routes(self) -> Iterable[Endpoint]:
        return (
            Endpoint("GET", WELL_KNOWN_PATH, 0, self._serve_well_known),
            Endpoint("GET", DESCRIPTOR_PATH, 0, self._serve_descriptor),
            operation("/v1/directory/lookup", _SMALL, self.lookup),
            operation("/v1/directory/log", _SMALL, self.log),
            operation("/v1/directory/vet", _SMALL, self.vet),
            operation("/v1/directory/register", _WITH_HISTORY, self.register),
            operation("/v1/directory/append", _WITH_HISTORY, self.append),
            operation("/v1/directory/reinstate", _WITH_HISTORY, self.reinstate),
            operation("/v1/directory/tenure", _SMALL, self.tenure),
            operation("/v1/directory/appoint", _WITH_HISTORY, self.appoint),
            *self.witness.routes(),
        )

    async def lookup(self, body: bytes) -> Attested:
        request = Lookup.decode(body)
        return await self._attest(request.principal or request.name or "", request)

    async def log(self, body: bytes) -> LogPage:
        request = ReadLog.decode(body)
        return await self._sign(lambda db, now: self._notary.read(db, now, request), request.date)

    async def vet(self, body: bytes) -> Wire:
        request = Vet.decode(body)
        await self._check_invite(request.name, request.secret, request.principal)
        return Wire()

    async def register(self, body: bytes) -> Attested:
        request = Register.decode(body)
        principal = Link.parse(request.entries[0]).name
        await self._check_invite(request.name, request.secret, principal)  # only the invited get a history judged

        async def decide(standing: TrustedHistory | None) -> TrustedHistory:
            history, claim = await _judge(standing, request.entries), cose.parse("claim", request.claim)
            self._require_at_home(history)
            history.authenticate(claim, "root")
            wanted = NameClaim.decode(claim.payload)
            if (wanted.domain, wanted.name, wanted.head) != (self._domain, request.name, history.head):
                raise TidingsError(Code.CLAIM_INVALID, "The root key has claimed another name, or for another head.")
            return history

        await self._change(
            principal,
            decide,
            lambda db, _: name_bindings.redeem(db, request.name, request.secret, principal, clock.now()),
        )
        return await self._attest(principal, request)

    async def append(self, body: bytes) -> Attested:
        request = Append.decode(body)
        rate = Rate("appends to one history", request.principal, self._settings.appends_per_second)

        def count(db: Writing, is_new: bool) -> None:
            if is_new and Link.parse(request.entries[-1]).entry.action != "recover":
                rates.take(db, rate)

        await self._change(request.principal, lambda standing: self._appended(standing, request.entries), count)
        return await self._attest(request.principal, request)

    async def reinstate(self, body: bytes) -> Attested:
        request, descriptor = Reinstate.decode(body), self._notary.descriptor()
        attestation = signed_by(descriptor, request.attestation)
        if attestation.generation >= descriptor.fields.generation:
            raise TidingsError(Code.NOT_RESTORED, "The attestation is of this generation of the log, so none is lost.")

        async def decide(standing: TrustedHistory | None) -> TrustedHistory:
            if standing and standing.has(attestation.head):
                return standing
            history = await _judge(standing and standing.doubting(self._domain, clock.now()), request.entries)
            if (history.principal, history.head) != (attestation.principal, attestation.head):
                raise TidingsError(Code.ATTESTATION_MISMATCH, "The entries do not end at the attested head.")
            return history

        await self._change(attestation.principal, decide, lambda db, _: name_bindings.reinstate(db, attestation))
        return await self._attest(attestation.principal, request)

    async def tenure(self, body: bytes) -> TenureShown:
        principal = ReadTenure.decode(body).principal
        await self._dating.date()
        history = await self._history(principal)  # first, so that a departure cannot fall between the two
        kept = await self._read(lambda db: kept_names.find(db, principal))
        is_claimed = history and workspaces.membership_of(history) and self._domain in history.homes()
        return self._notary.tenure(principal, kept, kept.entries or (history.entries if history and is_claimed else []))

    async def appoint(self, body: bytes) -> Attested:
        request = AppointHeir.decode(body)
        heir, claimed = Link.parse(request.entries[0]).name, workspaces.Succession.decode(request.succession)
        member = await self._history(principal := Link.parse(claimed.member[0]).name)
        if member is None and await self._history(heir) is None:  # only a party known here gets histories judged
            raise TidingsError(Code.PRINCIPAL_UNKNOWN, "Neither the member nor the heir is registered here.")
        kept = await self._database.read(lambda db: kept_names.find(db, principal))
        owner = await self._history(Link.parse(claimed.owner[0]).name)
        succession = await off_the_loop(
            len(claimed.member) + len(claimed.owner), lambda: self._judge_succession(request.succession, kept, owner)
        )

        async def decide(standing: TrustedHistory | None) -> TrustedHistory:
            history = standing or await _judge(None, request.entries)
            self._require_at_home(history)
            succession.require_heir(history)
            return history

        await self._change(heir, decide, lambda db, _: kept_names.seat(db, succession, member, kept, clock.now()))
        return await self._attest(heir, request)

    async def check(self) -> None:
        await self._database.read(self._notary.log)
        await self._database.check()

    async def measure(self) -> None:
        observing.LEAVES.set(await self._database.read(lambda db: self._notary.log(db).size))

    def drain(self) -> None:
        """No request to a directory waits long."""

    async def close(self) -> None:
        await self.cosigning.close()
        await self.witness.close()
        await self._dating.close()
        await self._database.close()

    def _require_at_home(self, history: TrustedHistory) -> None:
        home = history.current.home
        if not home or home.domain != self._domain or home.authority not in self._notary.descriptor().lineage:
            raise TidingsError(Code.ATTESTATION_NOT_HOME, f"The history does not name {self._domain} as its home.")

    def _judge_succession(
        self, data: bytes, kept: kept_names.Kept, owner: TrustedHistory | None
    ) -> workspaces.TrustedSuccession:
        """Judge it against what is known here. Of an owner who lives elsewhere, that may be only the first entries."""
        succession = workspaces.judge_succession(data, clock.now())
        if owner is None or (owner.home != self._domain and succession.owner.supersedes(owner)):
            owner = succession.owner
        succession.require_standing(reread_history(kept.entries) if kept.branch else succession.member, owner)
        if kept.succession:
            succession.require_no_older_than(workspaces.reread_succession(kept.succession))
        return succession

    async def _appended(self, standing: TrustedHistory | None, entries: list[bytes]) -> TrustedHistory:
        if standing is None:
            raise TidingsError(Code.PRINCIPAL_UNKNOWN, "No such principal is registered here.")
        last, home = Link.parse(entries[-1]), standing.current.home
        if standing.has(last.name) and last.entry.action == "recover":  # it may have been accepted since
            shown = await off_the_loop(len(entries), lambda: read_branch(standing, entries, clock.now()))
            return standing.with_acceptances_of(shown)
        if standing.has(last.name):
            return standing  # the first answer was lost
        if last.entry.action == "recover":
            return await _judge(standing, entries)
        if len(entries) > 1 or last.entry.previous != standing.head:
            raise TidingsError(
                Code.HEAD_CONFLICT, f"The entry does not follow the head, which is entry {standing.current.position}."
            )
        if home is None or home.domain != self._domain:
            raise TidingsError(Code.MOVED, f"This principal has moved to {standing.home}.")
        # The acceptance leaves only if the entry is stored, so no two moves from one head ever have one.
        return await _judge(standing, entries if last.entry.home == home else [self._notary.accepted(last, home).data])

    async def _change(self, principal: bytes, decide: Decide, also: Callable[[Writing, bool], None]) -> None:
        """Compare and swap. If another change comes first, this one is decided again, against the new head."""

        async def attempt() -> bool:
            await self._dating.date(growing=True)
            standing = await self._history(principal)
            decided = await decide(standing)
            history = await off_the_loop(len(decided.links), lambda: self._notary.stamped(standing, decided))

            def store(db: Writing) -> bool:
                self._notary.log(db)
                if swapped := histories.swap(db, standing, history):
                    kept_names.note(db, standing, history, clock.now())
                    also(db, standing is None or standing.head != history.head)
                return swapped

            return await self._database.write(store)

        while not await attempt():
            pass
        self.cosigning.log_grew()

    async def _history(self, principal: bytes) -> TrustedHistory | None:
        known = self._histories.get(key := (self._notary.descriptor().fields.generation, principal))
        head = known.settled if known else None
        entries = await self._read(lambda db: histories.entries_after(db, principal, head))
        if known is None and not entries:
            return None

        def read() -> TrustedHistory:
            branch = read_branch(known, entries, limits.INTEGER)
            return replace(branch, hearings=unasked(branch.links, self._domain)) if entries else branch

        history = await off_the_loop(len(entries), read)
        self._histories.put(key, history)
        return history

    async def _check_invite(self, name: str, secret: bytes, principal: bytes) -> None:
        now = await self._dating.date()
        await self._read(lambda db: name_bindings.check_invite(db, name, secret, principal, now))

    async def _attest(self, who: bytes | str, request: AboutPrincipal) -> Attested:
        def attest(db: Sql, now: int) -> Attested:
            return self._notary.attest(db, now, who, request)

        def with_cosignatures(db: Sql, now: int) -> Attested:
            return attest(db, now).model_copy(update={"cosigned": cosigners.shown(db, self._notary.descriptor())})

        answer = await self._sign(attest)
        if request.cosigned_since is None:
            return answer
        await self.cosigning.catch_up(answer.leaves, min(request.cosigned_since, clock.now()))
        return await self._sign(with_cosignatures)

    async def _sign(self, job: Callable[[Sql, int], Signed], said: int | None = None) -> Signed:
        """Make an answer that has a checkpoint, and hold it back until a failover can no longer contradict it."""
        answer = await self._dating.run(job, said=said)
        await self._notary.continuity.secure(self._database, TreeHead(*Checkpoint.parse(answer.checkpoint).tree))
        return answer

    async def _read(self, job: Callable[[Sql], T]) -> T:
        """Read what an answer or a refusal will rest on, from a database that is known to be whole."""

        def read(db: Sql) -> T:
            self._notary.log(db)
            return job(db)

        return await self._database.read(read)

    async def _serve_well_known(self, _: bytes) -> web.Response:
        return await self._introduce() or web.json_response(self._notary.descriptor().well_known().model_dump())

    async def _serve_descriptor(self, _: bytes) -> web.Response:
        plain = web.Response(body=self._notary.descriptor().data, content_type="application/cose")
        return await self._introduce() or plain

    async def _introduce(self) -> web.Response | None:
        """Answer the request's opening, if it has one that is meant for this directory's URL."""
        descriptor = self._notary.descriptor()
        opening = introductions.read_opening(text := CLIENT.get().headers.get(introductions.HEADER, ""))
        if opening is None or opening.directory != descriptor.fields.directory:
            return None
        bare = Introduction(descriptor=descriptor.data, opening=bytes.fromhex(text))
        whole = bare.model_copy(update=await self._reply(opening.lookup) if opening.lookup else {}).encode()
        body = whole if len(whole) <= limits.INTRODUCTION_BYTES else bare.encode()
        return web.Response(body=body, content_type="application/cbor", headers={"Cache-Control": "no-store"})

    async def _reply(self, lookup: bytes) -> dict[str, object]:
        """Give the field of an introduction that answers or refuses a lookup."""
        try:
            async with asyncio.timeout(_OPENING_SECONDS):
                return {"answer": (await self.lookup(lookup)).encode()}
        except TimeoutError:
            return {"problem": Problem.of(TidingsError(Code.BUSY, "The directory is slow to answer."))}
        except TidingsError as error:
            return {"problem": Problem.of(for_outsiders(error))}


async def _judge(standing: TrustedHistory | None, entries: Sequence[bytes]) -> TrustedHistory:
    return await off_the_loop(len(entries), lambda: judge_history(standing, entries, clock.now()))
