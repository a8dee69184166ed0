"""Works the outbox over the network: looks up, packs, seals, submits, and asks the relay what followed.

Mail is given up only for a permanent error, or after 30 days by a date that a directory confirms. A unit that meets an
unexpected error is set aside, and the rest of its route goes on.
"""

import asyncio
import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import apsw

from federation import clock
from federation.client.memo import Recent
from federation.client.relays import Relays
from federation.client.resolver import Resolver
from federation.core import limits
from federation.core.attestation import TrustedIdentity
from federation.core.bookmark_lists import Bookmarks
from federation.core.envelope import CAPACITY, Envelope, seal
from federation.core.errors import Code, TidingsError
from federation.core.names import domain_of
from federation.core.principal import Principal
from federation.core.proofs import Prover
from federation.core.units import Disposition
from federation.service.errors import Damaged
from federation.service.running import backoff, in_background
from federation.service.transactions import Connection
from node.access import contacts, heirs, member_states, members
from node.attention import faults
from node.attention.faults import Unexpected
from node.custody.vault import Vault
from node.errors import NodeCode
from node.mail import bookmarks, correspondents, updates
from node.mail.identifying import Identifier
from node.mail.inbound import ingest
from node.mail.outbound import blocking, bookmark_pace, endings, outbox, packing
from node.mail.outbound.outbox import Chores, Route, Waiting
from node.mail.stints import Stint
from node.records.record_events import RecordEvent
from node.store import events
from node.store.events import Origin

log = logging.getLogger(__name__)

_TOO_LARGE_PAUSE = 3600
_FEW_BYTES = 32 * limits.KIB

# Everything else is tried again, whoever calls it permanent. A relay's verdict is on one envelope, and a fresh
# lookup, a fresh seal or an operator's repair may cure it; giving up wrongly would lose a message.
_PERMANENT = (
    Code.NAME_UNKNOWN,
    Code.DOMAIN_UNLISTED,
    Code.VERSION_UNSUPPORTED,
    Code.CAPABILITY_UNSUPPORTED,
    Code.ENVELOPE_TOO_LARGE,
    NodeCode.NAME_CHANGED,
)
# Their readers take these as the last word of the one home, and stop offering or asking.
_ANSWERS = ("disposition", "confirmation", "disclaimer")
_PASSING = (Code.QUOTA_EXCEEDED, Code.RATE_LIMITED, Code.BUSY)
_OUR_KEY_REFUSED = (Code.KEY_INACTIVE, Code.HEAD_UNKNOWN, Code.NAME_SUSPENDED, Code.PRINCIPAL_UNKNOWN)


@dataclass(frozen=True)
class Parcel:
    envelope: Envelope
    units: list[Waiting]
    bookmarks: Bookmarks | None
    is_trailed: bool
    """Its bookmarks were left for a later envelope to carry."""


class TurnKeeper(Protocol):
    """What keeps two copies of a home from both sending. `node/identity/turn_taking.py` has the rules."""

    async def before_sending(self, member: bytes) -> None: ...

    async def before_answering(self, member: bytes, delivery: int, *, insist: bool) -> int: ...

    def after_sending(self, member: bytes, delivery: int) -> None: ...


class OutboxSender:
    def __init__(self, db: Connection, vault: Vault, resolver: Resolver, relays: Relays, turns: TurnKeeper) -> None:
        self._db, self._vault, self._resolver, self._relays, self._turns = db, vault, resolver, relays, turns
        self._identifier = Identifier(db, resolver)
        self._unanswered: Recent[Route, tuple[tuple[bytes, bytes], list[Parcel]]] = Recent(32)
        self._bookmarks = bookmark_pace.BookmarkPace()
        self._room: Recent[str, tuple[int, float]] = Recent(1024)

    async def work(self, route: Route, stint: Stint) -> Route | None:
        """Do what is due on a route. Return the route that has more to do at once, if one has."""
        try:
            with faults.unexpected_errors():
                return await self._work(route, stint)
        except Unexpected as fault:
            await self._db.write(partial(self._set_aside, route=route, fault=fault))
            return None

    async def _work(self, route: Route, stint: Stint) -> Route | None:
        try:
            if route.principal is None and (await self._chores(route)).has_work:
                return await self._look_up(route)
            await stint.repeat(partial(self._pass, route, stint))
        except Damaged:
            raise
        except TidingsError as error:
            await self._failed(route, error)
            return None
        return route if outbox.is_due(self._db, route, clock.exact()) else None

    async def _pass(self, route: Route, stint: Stint) -> None:
        is_scheduled = False
        if route.principal and (chores := await self._chores(route)).has_work:
            recipient = await self._identifier.recipient(route.principal, route.home)
            if recipient.author == route.principal and correspondents.has_changed(self._db, route.author, recipient):
                await self._db.write(lambda db: correspondents.heed(db, Origin.of_node(route.author), recipient))
            if blocking.is_blocked(self._db, recipient.home):
                await self._db.write(partial(blocking.stop, route=route, home=recipient.home))
            is_scheduled = await self._send(route, recipient, stint)
            if chores.has_questions:
                is_scheduled |= await self._follow_up(route, recipient)
        if not is_scheduled:
            stint.note(self._db, partial(outbox.reschedule, route=route))

    async def _chores(self, route: Route) -> Chores:
        """End what has expired on the route, and return what it needs then."""
        chores = outbox.chores(self._db, route, now := clock.exact())
        if chores.is_overdue:
            own = domain_of(members.by_principal(self._db, route.author).address or "")
            await self._resolver.logs.confirm_date(own, route.home)
            await self._db.write(lambda db: endings.expire(db, route, min(now, clock.exact())))
        if chores.is_overdue or chores.is_untidy:
            await self._db.write(lambda db: endings.tidy(db, route, clock.exact()))
            return outbox.chores(self._db, route, clock.exact())
        return chores

    async def _look_up(self, route: Route) -> Route:
        async with in_background(self._turns.before_sending(self._signer(route))):  # it goes on after the lookup
            principal = contacts.pinned(self._db, route.target) or await self._identifier.holder(route.target)

        def bind(db: Connection) -> Route:
            origin = Origin.of_node(route.author)
            writers = _writers(db, route, origin)
            bound = outbox.bind(db, route, contacts.pin(db, origin, route.target, principal))
            if sum(contacts.note_written_to(db, each, route.target) for each in writers):
                ingest.reconsider(db, origin, members.by_principal(db, route.author))
            return bound

        return await self._db.write(bind)

    def _author(self, route: Route) -> Principal:
        """Load the author's keys. Call it just before each request, since an eject may come during any wait."""
        member_states.require_active(self._db, route.author)
        if (signer := self._signer(route)) != route.author:
            member_states.require_active(self._db, signer)
        return self._vault.load(signer).principal

    def _signer(self, route: Route) -> bytes:
        return heirs.signer(self._db, route.author)

    async def _send(self, route: Route, recipient: TrustedIdentity, stint: Stint) -> bool:
        """Submit what waits. True if the route is rescheduled, in the commit that notes what the relay took."""
        if not (parcels := await self._parcels(route, recipient, stint.through)):
            return False
        units = [unit for parcel in parcels for unit in parcel.units]
        self._turns.after_sending(self._signer(route), last := max(unit.id for unit in units))
        try:
            answers = await self._relays.submit(recipient.relay, [parcel.envelope for parcel in parcels])
        except TidingsError as error:
            if error.code != Code.REQUEST_TOO_LARGE:
                raise
            await self._send_less(route, recipient.relay, parcels, error)
            return False

        refusals = [each for each in answers if isinstance(each, TidingsError) and not _is_permanent(each)]

        is_taken = not all(isinstance(each, TidingsError) for each in answers)
        if is_taken and parcels[0].bookmarks and stint.is_patient:
            self._bookmarks.note_given(route)

        def note(db: Connection) -> None:
            withdrawn = []
            for parcel, answer in zip(parcels, answers, strict=True):
                if not isinstance(answer, TidingsError):
                    withdrawn += outbox.submitted(db, route, parcel.envelope, parcel.units, answer, clock.exact())
                elif _is_permanent(answer):
                    endings.give_up(db, parcel.units, answer)
            if is_taken and parcels[0].bookmarks:
                bookmark_pace.note_sent(db, route, parcels[0].bookmarks)
            elif is_taken and parcels[0].is_trailed:
                bookmark_pace.trail(db, route)
            if any(unit.address for unit in units):
                correspondents.note(db, route.author, recipient, clock.now())
            if withdrawn:  # whoever withdrew or erased it took it that nothing had left
                updates.review(db, withdrawn)
            if not refusals:
                outbox.reschedule(db, route)

        def forget_parcels(noting: asyncio.Future[None]) -> None:
            is_noted = not noting.cancelled() and not noting.exception()
            if is_noted and (earlier := self._unanswered.get(route)) and earlier[1] is parcels:
                self._unanswered.pop(route)

        # A crash before that commit leaves the units waiting. They are sealed afresh, and are then duplicates.
        may_be_more = packing.size(*units) > _FEW_BYTES
        stint.note(self._db, note, last, at_once=may_be_more).add_done_callback(forget_parcels)
        if refusals:
            raise refusals[-1]
        return True

    async def _parcels(self, route: Route, recipient: TrustedIdentity, after: int) -> list[Parcel]:
        """Seal what waits. If that meets a fault, seal the first unit alone, or set it aside if it is the cause."""
        try:
            return await self._seal(route, recipient, after, packing.UNITS_PER_REQUEST)
        except (TidingsError, OSError, apsw.Error):
            raise
        except Exception:  # noqa: BLE001 - it is met again below, once its unit comes first
            try:
                with faults.unexpected_errors():
                    return await self._seal(route, recipient, after, 1)
            except Unexpected as fault:
                await self._db.write(partial(self._set_aside, route=route, fault=fault, first_only=True))
                return []

    async def _seal(self, route: Route, recipient: TrustedIdentity, after: int, most: int) -> list[Parcel]:
        accepts = (await self._resolver.domains.descriptor(recipient.relay)).fields.limits
        room = packing.payload_of(min(limits.REQUEST_BYTES, accepts.request_bytes))
        if (found := self._room.get(recipient.relay)) and clock.elapsed() < found[1]:
            room = min(room, found[0])
        due = await self._in_turn(route, after, most, room)
        if not (units := await self._still_addressed(await self._signable(route, due, recipient), recipient)):
            return []
        home = self._vault.load(self._signer(route)).principal.home
        checkpoints = [each.encode() for each in await self._resolver.logs.pinned(home, recipient.home)]
        author, now = self._author(route), clock.now()
        # If a request went unanswered, the relay may have it. The same bytes again then take no second place there.
        heads, earlier = (author.history.head, recipient.history.head), self._unanswered.get(route)
        if (
            earlier
            and earlier[0] == heads
            and all(outbox.are_waiting(self._db, each.units, after) for each in earlier[1])
        ):
            return earlier[1]
        parcels, is_trailed = [], self._bookmarks.can_wait(route, units)
        enclosed = None if is_trailed else bookmarks.enclose(self._db, route, author, recipient, now)
        for pack in packing.packs(units, min(CAPACITY, packing.payload_of(accepts.envelope_bytes)), room):
            expires = min(now + limits.ENVELOPE_LIFETIME, *(unit.expires for unit in pack))
            envelope = seal([unit.payload for unit in pack], author, recipient, now, expires, checkpoints, enclosed)
            parcels.append(Parcel(envelope, pack, enclosed, is_trailed))
        self._unanswered.put(route, (heads, parcels))
        return parcels

    async def _in_turn(self, route: Route, after: int, most: int, room: int) -> list[Waiting]:
        """List what waits and may leave now. An answer leaves only after a turn that came after it."""
        await self._turns.before_sending(signer := self._signer(route))
        due = outbox.waiting(self._db, route, clock.exact(), after=after, units=most, size=room)
        if not (answers := [unit.id for unit in due if unit.kind in _ANSWERS]):
            return due
        covered = await self._turns.before_answering(signer, max(answers), insist=len(answers) == len(due))
        # Some may have been withdrawn meanwhile.
        due = outbox.waiting(self._db, route, clock.exact(), after=after, units=most, size=room)
        return [unit for unit in due if unit.kind not in _ANSWERS or unit.id <= covered]

    def _set_aside(self, db: Connection, route: Route, fault: Unexpected, *, first_only: bool = False) -> None:
        until = clock.exact() + faults.SET_ASIDE_SECONDS
        if not (first_only and (unit := outbox.put_aside(db, route, fault, until))):
            outbox.count_failure(db, route, fault)
            outbox.put_off(db, route, until)
            unit = route.author + route.target.encode()
        faults.report(db, fault, f"Some mail for {route.home}", unit, route.author)

    async def _send_less(self, route: Route, relay: str, parcels: list[Parcel], error: TidingsError) -> None:
        """Halve the next request, since a proxy may take less than its relay. A lone unit is put aside."""
        units = [unit for parcel in parcels for unit in parcel.units]
        self._unanswered.pop(route)
        if len(units) > 1:
            self._room.put(relay, (packing.size(*units) // 2, clock.elapsed() + _TOO_LARGE_PAUSE))
        else:
            await self._db.write(lambda db: outbox.put_aside(db, units[0], error, clock.exact() + _TOO_LARGE_PAUSE))

    async def _signable(self, route: Route, units: list[Waiting], recipient: TrustedIdentity) -> list[Waiting]:
        """Give up what an heir would sign for someone who knows nothing of heirs. Its answers are given as its own."""
        if recipient.history.lists("workspace"):
            return units
        if (signer := self._signer(route)) == route.author or not units:
            return units
        problem = (
            f"{recipient.address or 'The recipient'} runs an earlier version of Tidings, and cannot be written to in "
            "the name of a member who has taken their keys away. Write from another address."
        )
        lost = [each for each in units if each.kind != "disposition"]
        error = TidingsError(Code.CAPABILITY_UNSUPPORTED, problem)
        await self._db.write(partial(endings.give_up, which=lost, error=error))
        return [_as_own(each, signer) for each in units if each.kind == "disposition"]

    async def _still_addressed(self, units: list[Waiting], recipient: TrustedIdentity) -> list[Waiting]:
        """Give up new mail whose address now means someone else, and return the rest."""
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
            await self._db.write(
                partial(endings.give_up, which=lost, error=TidingsError(NodeCode.NAME_CHANGED, problem))
            )
            units = [unit for unit in units if unit.address != address or not _is_new_mail(unit)]
        return units

    async def _follow_up(self, route: Route, recipient: TrustedIdentity) -> bool:
        """Ask the relay for due receipts. True if the route was rescheduled."""
        due = outbox.to_ask_about(self._db, route, clock.exact())
        if not due:
            return False
        names = [name for name, relay in due if relay == recipient.relay]
        author = self._author(route)
        prover = Prover(author.id, author.home, author.key("signing"))
        answers = await self._relays.status(recipient.relay, prover, names) if names else []
        moved = TidingsError(Code.ENVELOPE_MISADDRESSED, "The recipient has changed relay.")

        def note(db: Connection) -> None:
            now = clock.exact()
            for name, answer in (dict.fromkeys(dict(due), moved) | dict(zip(names, answers, strict=True))).items():
                if isinstance(answer, TidingsError):
                    outbox.seal_afresh(db, name, answer, now)
                else:
                    outbox.note_receipt(db, answer, now)
            outbox.reschedule(db, route)

        await self._db.write(note)
        return True

    async def _failed(self, route: Route, error: TidingsError) -> None:
        if route.principal and error.code not in _PASSING:
            self._identifier.forget(route.principal)

        def note(db: Connection) -> int:
            """Return how often in a row the route has failed, or 0 if it has nothing left."""
            if _is_permanent(error):
                endings.give_up(db, route, error)
                if not outbox.chores(db, route, clock.exact()).has_work:
                    outbox.reschedule(db, route)
                    return 0
            if error.code in _OUR_KEY_REFUSED:
                member_states.update(db, self._signer(route), due=0)
            failures = outbox.count_failure(db, route, error)
            outbox.put_off(db, route, clock.exact() + backoff(failures))
            return failures

        if (failures := await self._db.write(note)) <= 1:
            log.warning("Mail for %s %s: %r", route.home, "waits" if failures else "cannot be delivered", error.message)


def _as_own(answer: Waiting, author: bytes) -> Waiting:
    return replace(answer, payload=Disposition.decode(answer.payload).model_copy(update={"author": author}).encode())


def _writers(db: Connection, route: Route, origin: Origin) -> list[Origin]:
    """Give the origin once for each who wrote the mail on a route: the member, or an agent under its grant."""
    sql = (
        "SELECT max(seq) FROM changes WHERE seq IN (SELECT max(seq) FROM changes WHERE actor = :author "
        f"AND action IN ('sent', 'shared') AND num IN (SELECT num FROM deliveries WHERE {outbox.ROUTE} AND open) "
        "GROUP BY num) GROUP BY agent"
    )
    causes = [events.read(db, seq, RecordEvent).cause for (seq,) in db.rows(sql, route._asdict())]
    return [origin.model_copy(update={"agent": each.agent, "grant": each.agent and each.grant}) for each in causes]


def _is_new_mail(unit: Waiting) -> bool:
    return unit.kind in ("message", "record") and not unit.seals


def _is_permanent(error: TidingsError) -> bool:
    return error.code in _PERMANENT and not error.retryable
