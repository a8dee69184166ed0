"""A domain's service as the witness of other domains: C2SP's `tlog-witness`, and the recoveries that it mirrors."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from aiohttp import web

from directory import witnessed_logs
from directory.dating import Dating
from directory.mirror import Mirror
from directory.notary import Notary
from federation import clock
from federation.client.domains import Domains
from federation.client.http import Http
from federation.client.network import Network
from federation.client.witnesses import recent_or_pinned
from federation.core import limits
from federation.core.checkpoints import ORIGIN, Checkpoint
from federation.core.cosignatures import AddCheckpoint, NotCosigned, cosign, log_keys, witness_name
from federation.core.descriptor import TrustedDescriptor
from federation.core.errors import Code, TidingsError
from federation.core.keys import PrivateKey
from federation.core.notes import SignatureLine, SignedNote
from federation.core.requests import LogPage, ReadLog, ReadRecoveries, Recoveries
from federation.files import FileCode
from federation.keyring import Keyring
from federation.service.database import Database
from federation.service.serving import CLIENT, Endpoint, operation
from federation.service.sql_pins import SqlPins
from federation.service.writing import Writing

_SMALL = 4 * limits.KIB


def cosigning_key(keys: Keyring, descriptor: TrustedDescriptor) -> PrivateKey:
    """Find the private half of the descriptor's witness key."""
    for key in keys.held() if keys.path.exists() else ():
        if key.public.key == descriptor.fields.witness_key:
            return key
    raise TidingsError(
        FileCode.FILE_MISSING,
        f"The witness key of {descriptor.domain} is not on this host. Its operator must copy directory/witness.key and "
        "descriptor.cose here, or run `tidings domain rotate witness`.",
    )


class WitnessService:
    def __init__(
        self,
        database: Database,
        keys: Keyring,
        notary: Notary,
        dating: Dating,
        network: Callable[[], Network],
    ) -> None:
        self._database, self._keys, self._notary = database, keys, notary
        self._dating = dating
        self._domains = Domains(Http(network), SqlPins(database))
        self.mirror = Mirror(database, self._domains)

    def routes(self) -> Iterable[Endpoint]:
        return (
            Endpoint("POST", "/v1/witness/add-checkpoint", limits.CHECKPOINT_BYTES + _SMALL, self.add_checkpoint),
            Endpoint("GET", "/v1/witness/{origin:[0-9a-f]{64}}/checkpoint", 0, self.checkpoint),
            operation("/v1/witness/recoveries", _SMALL, self.recoveries),
        )

    async def add_checkpoint(self, body: bytes) -> web.Response:
        try:
            return _text(200, (await self._cosign(AddCheckpoint.parse(body))).encode())
        except NotCosigned as refusal:
            return _text(refusal.status, f"{refusal.text}\n".encode())

    async def checkpoint(self, _: bytes) -> web.Response:
        origin_hash = bytes.fromhex(CLIENT.get().path.split("/")[-2])
        note = await self._database.read(lambda db: witnessed_logs.latest_note(db, origin_hash))
        return _text(200, note) if note else _text(404, b"No checkpoint of that log has been cosigned here.\n")

    async def recoveries(self, body: bytes) -> Recoveries:
        request = ReadRecoveries.decode(body)
        _, kept = await self._database.read(lambda db: witnessed_logs.mirrored(db, request.domain, request.principal))
        return Recoveries.decode(kept) if kept else Recoveries(entries=[])

    async def close(self) -> None:
        await self._domains.close()

    async def _cosign(self, request: AddCheckpoint) -> SignatureLine:
        theirs = await self._descriptor_for(request)
        note = request.authenticate(log_keys(theirs, clock.now()))
        await self._confirm_date(theirs.domain)
        line = await self._database.write(lambda db: self._advance(db, theirs, request, note))
        await self._notary.continuity.remember(request.tree)
        # The tree is on disk. A crash here leaves the log without its answer: it asks again, and learns the size.
        self.mirror.tree_grew()
        return line

    async def _confirm_date(self, witnessed: str) -> None:
        """Raise unless the date may be signed. A witness may have no readers, so it asks the domain that it serves."""
        try:
            await self._dating.date()
        except TidingsError as error:
            if error.code != Code.CLOCK_SKEW:
                raise
            page = await self._domains.call(witnessed, "directory", "log", ReadLog().encode(), LogPage)
            await self._dating.date(said=Checkpoint.parse(page.checkpoint).time)

    async def _descriptor_for(self, request: AddCheckpoint) -> TrustedDescriptor:
        def will_do(known: TrustedDescriptor) -> bool:
            return any(key.is_named_by(line) for key in log_keys(known, clock.now()) for line in request.note.lines)

        # 2. The origin is the present log of a domain that is witnessed. No other domain is contacted.
        origin = re.fullmatch(ORIGIN, request.tree.origin)
        listed = await self._database.read(lambda db: witnessed_logs.listing(db, origin[1])) if origin else []
        if listed:
            descriptor = await recent_or_pinned(self._domains, listed[0].domain, will_do)
            if descriptor and descriptor.origin == request.tree.origin:
                return descriptor
        raise _unknown()

    def _advance(
        self, db: Writing, theirs: TrustedDescriptor, request: AddCheckpoint, note: SignedNote
    ) -> SignatureLine:
        """Compare and store in one transaction, so that racing requests cannot take the tree back, or fork it."""
        self._notary.log(db)  # a database that may have lost our own log's entries may have lost cosigned trees too
        generation, found = theirs.fields.generation, witnessed_logs.listing(db, theirs.domain)
        if not found or (found[0].generation or 0) > generation:  # or a domain could keep two logs cosigned at once
            raise _unknown()
        stored = found[0].tree if found[0].generation == generation else None
        known = filter(None, (self._notary.continuity.remembered(theirs.origin), stored))
        request.check_follows(max(known, key=lambda tree: tree.size, default=None))
        ours, time = self._notary.descriptor(), int(db.now)
        line = cosign(note, witness_name(ours.domain), cosigning_key(self._keys, ours), time)
        cosigned = replace(note, lines=(*note.lines, line))
        witnessed_logs.advance(db, theirs.domain, generation, request.tree.size, time, cosigned)
        return line


def _unknown() -> NotCosigned:
    return NotCosigned(404, "That is not the present log of a domain that is witnessed here.")


def _text(status: int, body: bytes) -> web.Response:
    content_type = "text/x.tlog.size" if status == 409 else "text/plain; charset=utf-8"
    return web.Response(status=status, body=body, headers={"Content-Type": content_type})
