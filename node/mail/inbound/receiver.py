"""Works the spool: verify each envelope against its sender's fresh identity, open it, and pass its units on."""

import logging
import time
from dataclasses import dataclass, field
from itertools import groupby

import apsw

from federation import clock
from federation.client.memo import Recent
from federation.client.resolver import Resolver
from federation.core import cose
from federation.core.attestation import TrustedIdentity
from federation.core.envelope import Envelope, authenticate, check_times, parse_envelope, unseal
from federation.core.errors import Code, TidingsError
from federation.core.keys import PrivateKey
from federation.core.names import domain_of
from federation.core.units import Chunk, Disposition, Message, Notice, Statement, TrustedUnit, judge_unit
from federation.service.commits import Commits
from federation.service.running import backoff
from node.custody.vault import Vault
from node.mail.inbound import dispositions
from node.mail import correspondents
from node.attention import hooks
from node.mail.outbound import outbox
from node.runtime import periodic_checks
from node.mail import updates
from node.mail.outbound import chunk_window
from node.mail.inbound.hold import Opened
from node.mail.inbound.ingest import Intake
from node.installation.spool import Source, Spool, Spooled
from node.access import members
from node.records.record_events import Cause
from node.access.members import Member
from node.access.members import Sender
from node.mail.provenance import Provenance

log = logging.getLogger(__name__)

# The sender did sign these, so it can be told, and a fresh seal may cure them.
_ASK_AGAIN = (Code.KEY_INACTIVE, Code.ENVELOPE_UNOPENABLE)
_ANSWER_GAP = 1.0
_FEW = 64


@dataclass
class Reading:
    """What came of one envelope. With a `fault` it is dropped, or waits if the fault may pass."""

    spooled: Spooled
    sender: TrustedIdentity | None = None
    fault: TidingsError | None = None
    units: list[TrustedUnit] = field(default_factory=list)
    faulty_units: dict[bytes, str] = field(default_factory=dict)
    checkpoints: list[bytes] = field(default_factory=list)


class Receiver:
    def __init__(self, db: apsw.Connection, commits: Commits, vault: Vault, spool: Spool, resolver: Resolver) -> None:
        self._db, self._commits = db, commits
        self._vault = vault
        self._spool = spool
        self._resolver = resolver
        self._answered: Recent[Source, float] = Recent(4096)

    async def work(self, source: Source, *, pacing: bool = False) -> Source | None:
        """One pass over a sender's envelopes. It returns the source if that may have more to do at once.

        `pacing` is for a node that stays running, and so can answer later.
        """
        member, readings, blocked = members.member(self._db, source.recipient), [], None
        taken = self._spool.take(source, time.time())
        try:
            for spooled in taken:
                readings.append(await self._read(spooled, member))
        except TidingsError as error:
            blocked = error
        failures = taken[len(readings)].failures + 1 if blocked else 0

        def admit() -> int:
            # What was read under keys that have been replaced during a wait stays in the spool, to be read again.
            readings[:] = [each for each in readings if each.sender is None or self._resolver.is_latest(each.sender)]
            held = self._admit(member, readings, self._answers_due(source, readings) if pacing else 0)
            updates.settle(self._db)
            return held

        def dispose() -> None:
            for reading in readings:
                self._dispose(source, reading)
            if blocked:
                self._spool.defer(source, blocked, time.time() + backoff(failures))
                if failures == 1:
                    log.warning("Mail from %s waits to be verified: %r", source.home, blocked.message)

        if await self._commits.write(admit):
            hooks.awaiting(self._db, "held", member.name)
        # A crash here leaves the envelopes in the spool. Their units are then duplicates, and are answered again.
        await self._spool.commits.write(dispose)
        return source if taken and not blocked else None

    async def _read(self, spooled: Spooled, member: Member) -> Reading:
        """It raises only if the sender cannot be looked up, which holds up all of that sender's mail."""
        reading = Reading(spooled)
        try:
            envelope = parse_envelope(spooled.data)
            check_times(envelope, clock.now())
        except TidingsError as fault:
            reading.fault = fault
            return reading
        reading.sender = await self._resolver.sender_of(envelope)
        keys = self._vault.load(member.principal).principal.keys
        try:
            self._open(reading, envelope, reading.sender, member, keys)
        except TidingsError as fault:
            reading.fault = fault
        return reading

    def _open(
        self,
        reading: Reading,
        envelope: Envelope,
        sender: TrustedIdentity,
        member: Member,
        keys: tuple[PrivateKey, ...],
    ) -> None:
        trusted = authenticate(envelope, sender, clock.now())
        contents, addresses = unseal(trusted, member.principal, keys), members.addresses(self._db, member.principal)
        reading.checkpoints = contents.checkpoints
        for signed in [cose.parse("unit", data) for data in contents.units]:
            try:
                reading.units.append(judge_unit(signed, trusted.key, sender.history, member.principal, addresses))
            except TidingsError as fault:
                reading.faulty_units[signed.name] = fault.code

    def _answers_due(self, source: Source, readings: list[Reading]) -> float:
        """The first answers leave at once, and those that follow closely wait for one another.

        Chunks do not, since their sender's window moves only on the answer.
        """
        units = [unit.content for reading in readings for unit in reading.units]
        if len(units) > _FEW or not all(isinstance(each, Message | Statement) for each in units):
            return 0
        now, last = time.time(), self._answered.get(source) or 0
        due = last if now < last <= now + _ANSWER_GAP else last + _ANSWER_GAP if 0 <= now - last < _ANSWER_GAP else 0
        self._answered.put(source, due or now)
        return due

    def _admit(self, member: Member, readings: list[Reading], due: float) -> int:
        """It returns how many messages were held."""
        cause = Cause(actor=member.principal, channel="exchange", time=clock.now())
        runs = groupby(readings, lambda reading: reading.sender)
        return sum(self._admit_from(identity, cause, member, list(alike), due) for identity, alike in runs if identity)

    def _admit_from(
        self, identity: TrustedIdentity, cause: Cause, member: Member, readings: list[Reading], due: float
    ) -> int:
        correspondents.heed(self._db, cause, identity)
        sender, provenance = Sender(identity.principal, identity.address, identity.home), Provenance.of(identity)
        intake, answered = Intake(self._db, cause, member, sender), False
        for reading in readings:
            if reading.fault and reading.fault.code in _ASK_AGAIN:
                intake.ask_again(reading.spooled.name, reading.fault.code)
            for name, code in reading.faulty_units.items():
                intake.turn_away(name, code)
            for unit in reading.units:
                if isinstance(unit.content, Chunk):
                    intake.offer_chunk(unit.name, unit.content)
                elif isinstance(unit.content, Disposition):
                    answered |= dispositions.take(self._db, member.principal, sender, unit.content, time.time())
                    if unit.content.resend:
                        self._resolver.forget(sender.principal)  # it may have a new encryption key
                elif not isinstance(unit.content, Notice):
                    intake.offer(Opened(unit.signed, unit.content, provenance, sender.address), reading.spooled.name)
        intake.answer(due)
        route = outbox.Route(member.principal, sender.principal.hex(), sender.home)
        if answered:
            chunk_window.feed(self._db, route, cause.time)
        # Its answers may have been in what would not open, and our mail with an installation that it has just revoked.
        noticed = any(isinstance(unit.content, Notice) for reading in readings for unit in reading.units)
        if noticed or any(reading.fault and reading.fault.code in _ASK_AGAIN for reading in readings):
            outbox.ask_again(self._db, route, time.time())
        if answered or intake.counts["ingested"] or intake.counts["held"]:
            correspondents.note(self._db, member.principal, identity, cause.time)
        heard = list(dict.fromkeys(data for reading in readings for data in reading.checkpoints))
        periodic_checks.hear(self._db, sender.principal, {sender.home, domain_of(member.address or "")}, heard, cause.time)
        return intake.counts["held"]

    def _dispose(self, source: Source, reading: Reading) -> None:
        spooled, fault = reading.spooled, reading.fault
        if fault and fault.retryable:
            self._spool.defer(spooled, fault, time.time() + backoff(spooled.failures + 1))
            return
        if fault:
            self._spool.note_drop(spooled.name, source.recipient, source.home, fault, clock.now())
            log.warning("An envelope from %s was dropped: %r", source.home, fault.message)
        self._spool.remove(spooled)
