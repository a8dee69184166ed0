"""Works the outbox over the network: look up, pack, seal, submit, and ask the relay what followed."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import apsw

from federation import clock
from federation.client.memo import Recent
from federation.client.relays import Relays
from federation.client.resolver import Resolver
from federation.core import limits
from federation.core.attestation import TrustedIdentity
from federation.core.envelope import CAPACITY, UNIT_OVERHEAD, Envelope, seal
from federation.core.errors import Code, TidingsError
from federation.core.names import domain_of
from federation.core.principal import Principal
from federation.core.proofs import Prover
from federation.service.commits import Commits
from federation.service.running import backoff
from federation.service.sqlite import transaction
from node.custody.vault import Vault
from node.errors import NodeCode
from node.mail import correspondents
from node.mail.inbound import ingest
from node.mail.outbound import outbox
from node.access import member_states
from node.mail import updates
from node.mail.outbound.outbox import Route
from node.mail.outbound.outbox import Waiting
from node.access import members
from node.records.record_events import Cause

log = logging.getLogger(__name__)

_ENVELOPES_PER_REQUEST = 16
_TOO_LARGE_PAUSE = 3600

# Everything else is tried again, whoever calls it permanent. A relay's verdict is on one envelope, and a fresh
# lookup, a fresh seal or an operator's repair may cure it; giving up wrongly would lose a message.
_PERMANENT = (
    Code.NAME_UNKNOWN,
    Code.DOMAIN_UNLISTED,
    Code.VERSION_UNSUPPORTED,
    Code.CAPABILITY_UNSUPPORTED,
    Code.ENVELOPE_TOO_LARGE,
)
_PASSING = (Code.QUOTA_EXCEEDED, Code.RATE_LIMITED, Code.BUSY)
_OUR_KEY_REFUSED = (Code.KEY_INACTIVE, Code.HEAD_UNKNOWN, Code.NAME_SUSPENDED, Code.PRINCIPAL_UNKNOWN)


@dataclass(frozen=True)
class Parcel:
    envelope: Envelope
    units: list[Waiting]


class Courier:
    def __init__(self, db: apsw.Connection, commits: Commits, vault: Vault, resolver: Resolver, relays: Relays) -> None:
        self._db, self._commits = db, commits
        self._vault = vault
        self._resolver = resolver
        self._relays = relays
        self._unanswered: Recent[Route, tuple[tuple[bytes, bytes], list[Parcel]]] = Recent(32)
        self._room: Recent[str, tuple[int, float]] = Recent(1024)

    async def work(self, route: Route) -> Route | None:
        """One pass over a route. It returns the route that has more to do at once, if one has."""
        is_scheduled = False
        try:
            if outbox.may_expire(self._db, route, time.time()):
                with transaction(self._db):
                    outbox.expire(self._db, route, time.time())
            if outbox.has_work(self._db, route):
                if route.principal is None:
                    return await self._look_up(route)
                recipient = await self._resolver.by_principal(route.principal, route.home)
                if correspondents.has_changed(self._db, route.author, recipient):
                    with transaction(self._db):
                        correspondents.heed(self._db, _cause(route), recipient)
                is_scheduled = await self._send(route, recipient) | await self._follow_up(route, recipient)
        except TidingsError as error:
            self._failed(route, error)
            return None
        if not is_scheduled:
            await self._commits.write(lambda: outbox.reschedule(self._db, route))
        return route if outbox.is_due(self._db, route, time.time()) else None

    async def _look_up(self, route: Route) -> Route:
        principal = members.pinned(self._db, route.target) or (await self._resolver.holder(route.target)).principal
        with transaction(self._db):
            cause = _cause(route)
            bound = outbox.bind(self._db, route, members.pin(self._db, cause, route.target, principal))
            if members.note_written_to(self._db, cause, route.target):
                ingest.reconsider(self._db, cause, members.member(self._db, route.author))
                updates.settle(self._db)
        return bound

    def _author(self, route: Route) -> Principal:
        """Asked for just before each request, since an eject may have come during any wait."""
        member_states.require_active(self._db, route.author)
        return self._vault.load(route.author).principal

    async def _send(self, route: Route, recipient: TrustedIdentity) -> bool:
        """True if it has rescheduled the route, in the commit that notes what the relay took."""
        parcels = await self._parcels(route, recipient)
        if not parcels:
            return False
        try:
            answers = await self._relays.submit(recipient.relay, [parcel.envelope for parcel in parcels])
        except TidingsError as error:
            if error.code != Code.REQUEST_TOO_LARGE:
                raise
            self._send_less(route, recipient.relay, parcels, error)
            return False

        refusals = [each for each in answers if isinstance(each, TidingsError) and not _is_permanent(each)]

        def note() -> None:
            for parcel, answer in zip(parcels, answers, strict=True):
                if not isinstance(answer, TidingsError):
                    outbox.submitted(self._db, route, parcel.envelope, parcel.units, answer, time.time())
                elif _is_permanent(answer):
                    outbox.give_up(self._db, parcel.units, answer)
            if any(unit.address for parcel in parcels for unit in parcel.units):
                correspondents.note(self._db, route.author, recipient, clock.now())
            if not refusals:
                outbox.reschedule(self._db, route)

        # A crash here leaves the units waiting. They are sealed afresh, and the recipient drops the duplicates.
        await self._commits.write(note)
        self._unanswered.pop(route)
        if refusals:
            raise refusals[-1]
        return True

    async def _parcels(self, route: Route, recipient: TrustedIdentity) -> list[Parcel]:
        accepts = (await self._resolver.domains.descriptor(recipient.relay)).fields.limits
        room = _payload_of(min(limits.REQUEST_BYTES, accepts.request_bytes))
        if (found := self._room.get(recipient.relay)) and time.monotonic() < found[1]:
            room = min(room, found[0])
        most = _ENVELOPES_PER_REQUEST * limits.ENVELOPE_UNITS
        units = await self._still_addressed(
            outbox.waiting(self._db, route, time.time(), units=most, size=room), recipient
        )
        if not units:
            return []
        checkpoints = [
            each.encode() for each in await self._resolver.logs.pinned(self._author(route).home, recipient.home)
        ]
        author, now = self._author(route), clock.now()
        # If a request went unanswered, the relay may have it. The same bytes again then take no second place there.
        heads, earlier = (author.history.head, recipient.history.head), self._unanswered.get(route)
        if earlier and earlier[0] == heads and all(outbox.are_waiting(self._db, each.units) for each in earlier[1]):
            return earlier[1]
        parcels = []
        for pack in _packs(units, min(CAPACITY, _payload_of(accepts.envelope_bytes)), room):
            expires = min(now + limits.ENVELOPE_LIFETIME, *(unit.expires for unit in pack))
            parcels.append(
                Parcel(seal([unit.payload for unit in pack], author, recipient, now, expires, checkpoints), pack)
            )
        self._unanswered.put(route, (heads, parcels))
        return parcels

    def _send_less(self, route: Route, relay: str, parcels: list[Parcel], error: TidingsError) -> None:
        """A proxy may take less than its relay does. A unit that is too large alone then holds up no other."""
        units = [unit for parcel in parcels for unit in parcel.units]
        self._unanswered.pop(route)
        if len(units) > 1:
            self._room.put(relay, (sum(map(_size, units)) // 2, time.monotonic() + _TOO_LARGE_PAUSE))
        else:
            with transaction(self._db):
                outbox.put_aside(self._db, units[0], error, time.time() + _TOO_LARGE_PAUSE)

    async def _still_addressed(self, units: list[Waiting], recipient: TrustedIdentity) -> list[Waiting]:
        """Mail follows a principal to another address. New mail stops if the old address now means someone else."""
        for address in {unit.address for unit in units if unit.address and _is_new_mail(unit)} - {recipient.address}:
            ask = partial(self._resolver.holder, address)
            holder = await self._resolver.at_former_home(domain_of(address), ask)
            if recipient.address and (holder is None or holder.principal == recipient.principal):
                continue
            earlier = f"is now {recipient.address}" if recipient.address else "has no address now"
            problem = (
                f"{address} is no longer the address of the principal that you know by it, who {earlier}. "
                f"To write to whoever holds it now, run `tidings contact repin {address}`, and send again."
            )
            lost = [unit for unit in units if unit.address == address and _is_new_mail(unit)]
            with transaction(self._db):
                outbox.give_up(self._db, lost, TidingsError(NodeCode.NAME_CHANGED, problem))
            units = [unit for unit in units if unit.address != address or not _is_new_mail(unit)]
        return units

    async def _follow_up(self, route: Route, recipient: TrustedIdentity) -> bool:
        """It returns what `_send` does."""
        due = outbox.to_ask_about(self._db, route, time.time())
        if not due:
            return False
        names = [name for name, relay in due if relay == recipient.relay]
        author = self._author(route)
        prover = Prover(author.id, author.home, author.key("signing"))
        answers = await self._relays.status(recipient.relay, prover, names) if names else []
        moved = TidingsError(Code.ENVELOPE_MISADDRESSED, "The recipient has changed relay.")

        def note() -> None:
            now = time.time()
            for name, answer in (dict.fromkeys(dict(due), moved) | dict(zip(names, answers, strict=True))).items():
                if isinstance(answer, TidingsError):
                    outbox.seal_afresh(self._db, name, answer, now)
                else:
                    outbox.note_receipt(self._db, answer, now)
            outbox.reschedule(self._db, route)

        await self._commits.write(note)
        return True

    def _failed(self, route: Route, error: TidingsError) -> None:
        if route.principal and error.code not in _PASSING:
            self._resolver.forget(route.principal)
        with transaction(self._db):
            if _is_permanent(error):
                outbox.give_up(self._db, route, error)
                if not outbox.has_work(self._db, route):
                    outbox.reschedule(self._db, route)
                    log.warning("Mail for %s cannot be delivered: %r", route.home, error.message)
                    return
            if error.code in _OUR_KEY_REFUSED:
                member_states.update(self._db, route.author, due=0)
            failures = outbox.count_failure(self._db, route, error)
            outbox.put_off(self._db, route, time.time() + backoff(failures))
        if failures == 1:
            log.warning("Mail for %s waits: %r", route.home, error.message)


def _is_new_mail(unit: Waiting) -> bool:
    return unit.kind in ("message", "record") and not unit.seals


def _is_permanent(error: TidingsError) -> bool:
    return error.code in _PERMANENT and not error.retryable


def _cause(route: Route) -> Cause:
    return Cause(actor=route.author, channel="exchange", time=clock.now())


def _payload_of(wire_bytes: int) -> int:
    """What is left for units, after padding and framing."""
    return wire_bytes * CAPACITY // limits.ENVELOPE_BYTES


def _size(unit: Waiting) -> int:
    return len(unit.payload) + UNIT_OVERHEAD


def _packs(units: Sequence[Waiting], capacity: int, room: int) -> list[list[Waiting]]:
    """One request's worth, in order, in as few envelopes as it fits. A lone unit waits for no company."""
    packs, left = [[units[0]]], capacity - _size(units[0])
    room -= _size(units[0])
    for unit in units[1:]:
        if (room := room - _size(unit)) < 0:
            break
        if _size(unit) > left or len(packs[-1]) == limits.ENVELOPE_UNITS:
            if len(packs) == _ENVELOPES_PER_REQUEST:
                break
            packs.append([])
            left = capacity
        packs[-1].append(unit)
        left -= _size(unit)
    return packs
