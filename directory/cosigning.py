"""Gets the directory's log cosigned by its witnesses: after every change, once a minute, and when a reader needs it."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from directory import cosigners
from directory.cosigners import Cosigner
from directory.errands import Errands
from directory.notary import Notary
from federation import clock
from federation.client.domains import Domains
from federation.client.http import DEADLINE, Http, read_body
from federation.client.network import Network
from federation.core import limits
from federation.core.cosignatures import SIZE, AddCheckpoint, TreeHead, claimed_time, judge_cosignature, witness_key
from federation.core.errors import Code, TidingsError, any_fault
from federation.core.notes import SignatureLine, SignedNote, VerifierKey
from federation.core.quorums import label
from federation.service.sql import Sql
from federation.service.sql_pins import PinStorage, SqlPins

_REFRESH_SECONDS = 60
_TRIES = 4  # replicas may each get in first

_FORKED = (
    "It has cosigned a log of this generation that this one did not grow from. If the database was put back from a "
    "copy, or the attestation key was stolen, run `tidings domain rotate log`."
)


class Cosigning:
    def __init__(self, database: PinStorage, notary: Notary, network: Callable[[], Network]) -> None:
        self._database, self._notary, self._network = database, notary, network
        self._urls: dict[str, str] = {}
        self._domains = Domains(Http(self._with_outside_witnesses), SqlPins(database))
        self._errands = Errands("The witness %s has not cosigned the log: %r")

    async def run_forever(self) -> None:
        await self._errands.run_forever(self._due)

    def log_grew(self) -> None:
        self._errands.wake()

    async def catch_up(self, leaves: int, since: int) -> None:
        """Ask the witnesses that have not cosigned so many leaves since that time. Wait `WITNESS_WAIT` at most.

        One that was slow last time, or has just failed, is asked, and not waited for.
        """
        deadline = clock.elapsed() + limits.WITNESS_WAIT
        for _ in range(2):  # a request that is under way may be older than the leaves
            behind = [each for each in await self._database.read(self._listing) if not each.covers(leaves, since)]
            asked = {self._errands.start(each.name, partial(self.obtain, each)): each.name for each in behind}
            if not (awaited := [task for task, name in asked.items() if self._errands[name].is_prompt]):
                return
            _, late = await asyncio.wait(awaited, timeout=max(0, deadline - clock.elapsed()))
            for task in late:
                self._errands[asked[task]].is_slow = True
            if late:
                return

    async def obtain(self, cosigner: Cosigner) -> Cosigner:
        """Have one witness cosign the log as it is now, and store the note."""
        url, key = await self._find(cosigner)
        old = cosigner.size
        for _ in range(_TRIES):
            generation, request = await self._database.read(partial(self._request, old=old))
            await self._notary.continuity.secure(self._database, request.tree)
            status, body = await self._post(cosigner, url, request)
            if status == 409 and re.fullmatch(f"({SIZE})\n".encode(), body) and int(body) != old:
                old = int(body)
            elif status == 200:
                note = await self._verified(cosigner, key, request.note, body)
                size, time = request.tree.size, claimed_time(note.lines[-1])
                await self._database.write(
                    partial(
                        cosigners.keep, witness=cosigner.witness, generation=generation, size=size, time=time, note=note
                    )
                )
                return replace(cosigner, size=size, time=time, note=note.encode())
            else:
                raise self._refusal(cosigner, url, status)
        raise TidingsError(Code.BUSY, f"{url} gave another size each time that it was asked.")

    async def close(self) -> None:
        await self._domains.close()

    def _with_outside_witnesses(self) -> Network:
        """The operator gave their URLs, so they are reached as peers are."""
        network = self._network()
        return replace(network, peers={**network.peers, **self._urls})

    def _listing(self, db: Sql) -> list[Cosigner]:
        return cosigners.listing(db, self._notary.descriptor())

    async def _due(self) -> dict[str, Callable[[], Awaitable[object]]]:
        def read(db: Sql) -> list[Cosigner]:
            size, long_ago = self._notary.log(db).size, clock.elapsed() - _REFRESH_SECONDS
            return [
                each
                for each in self._listing(db)
                if not each.covers(size)
                or self._errands[each.name].failures
                or self._errands[each.name].started < long_ago
            ]

        return {each.name: partial(self.obtain, each) for each in await self._database.read(read)}

    async def _find(self, cosigner: Cosigner) -> tuple[str, VerifierKey]:
        """Find where a witness takes requests, and its key."""
        if isinstance(cosigner.witness, VerifierKey):
            self._urls[cosigner.name] = cosigner.url or ""
            return f"{cosigner.url}/add-checkpoint", cosigner.witness
        descriptor = await self._domains.descriptor(cosigner.witness, lambda known: bool(witness_key(known)))
        if (key := witness_key(descriptor)) is None:
            raise self._refusal(cosigner, descriptor.fields.directory, 404)
        return f"{descriptor.fields.directory}/v1/witness/add-checkpoint", key

    def _request(self, db: Sql, old: int) -> tuple[int, AddCheckpoint]:
        log, now = self._notary.log(db), clock.now()
        if old > log.size:
            raise TidingsError(
                Code.LOG_ROLLBACK, f"The log has {log.size:,} entries, and the witness {old:,}. {_FORKED}"
            )
        key = self._notary.keys.signer(self._notary.descriptor(), now)
        return log.generation, AddCheckpoint(old, log.path_from(old), TreeHead(*log.checkpoint(now).tree).signed(key))

    async def _post(self, cosigner: Cosigner, url: str, request: AddCheckpoint) -> tuple[int, bytes]:
        try:
            async with self._domains.http.response(
                cosigner.name, url, request.encode(), DEADLINE, "text/plain; charset=utf-8"
            ) as response:
                return response.status, await read_body(url, response, limits.CHECKPOINT_BYTES)
        except TidingsError as error:
            self._domains.doubt(cosigner.name, error)
            raise

    async def _verified(self, cosigner: Cosigner, key: VerifierKey, note: SignedNote, body: bytes) -> SignedNote:
        """Add the witness's cosignature to the note. Lines by other keys are left out."""
        with any_fault(Code.RESPONSE_INVALID, f"The answer of {label(cosigner.witness)} is refused"):
            lines = SignatureLine.parse_all(body.decode(errors="surrogateescape"))
            if isinstance(cosigner.witness, str) and not any(map(key.is_named_by, lines)):  # it may have a new key
                key = witness_key(await self._domains.descriptor(cosigner.witness, lambda _: False)) or key
            return replace(note, lines=(*note.lines, judge_cosignature(replace(note, lines=lines), key)))

    def _refusal(self, cosigner: Cosigner, url: str, status: int) -> TidingsError:
        name = label(cosigner.witness)
        if status in (409, 422):  # version 1.0.0 of `tlog-witness` has 409 for two roots of one size
            return TidingsError(Code.LOG_SPLIT, f"{name} refuses the log. {_FORKED}")
        if status not in (403, 404):
            error = TidingsError(Code.RESPONSE_INVALID, f"{url} answered HTTP {status}.")
            self._domains.doubt(cosigner.name, error)
            return error
        advice = (
            f"Its operator must run `tidings domain witnessing start {self._notary.descriptor().domain}`. If they "
            "have, `tidings domain doctor` there says what is wrong."
            if isinstance(cosigner.witness, str)
            else "Check its URL, and give its operator the origin and the key that `tidings domain witness list` shows."
        )
        return TidingsError(Code.LOG_UNWITNESSED, f"{name} does not know this log, or its present key. {advice}")
