"""Checks a workspace against itself, offline: both chains, all content, every signature, and every projection."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice, zip_longest

import apsw

from federation.core import cbor, cose
from federation.core.attestation import TrustedIdentity
from federation.core.errors import TidingsError
from federation.core.ids import cid, digest
from federation.core.units import Message, Revision, Statement, Unit, judge_unit
from federation.service.sqlite import apply, snapshot
from node.mail import arrivals
from node.records import record_content
from node.store import attachments
from node.store import events
from node.access import members
from node.store import policy_projections
from node.store import projections
from node.records.record_content import Content
from node.records.record_events import RECORD_EVENT
from node.records.record_events import Created
from node.records.record_events import Erased
from node.records.record_events import MessageReceived
from node.records.record_events import MessageSent
from node.records.record_events import Received
from node.records.record_events import RecordEvent
from node.records.record_events import Revised
from node.store.policy_events import POLICY_EVENT
from node.mail.provenance import Provenance
from node.store.tables import STORE

_REPORTED = 20


@dataclass
class Findings:
    events: int = 0
    signatures: int = 0
    problems: list[str] = field(default_factory=list)


def verify(db: apsw.Connection) -> Findings:
    findings = Findings()
    # An empty name makes a private temporary file, so replay needs no more memory for a large workspace.
    with snapshot(db), closing(apsw.Connection("")) as fresh, fresh:
        apply(fresh, STORE)
        findings.problems = list(islice(_Verifier(db, fresh, findings).problems(), _REPORTED))
    return findings


class _Verifier:
    def __init__(self, live: apsw.Connection, fresh: apsw.Connection, findings: Findings) -> None:
        self._live, self._fresh, self._findings = live, fresh, findings
        self._identity = lru_cache(maxsize=256)(self._judge_provenance)
        self._erasures: dict[bytes, Erased] = {}

    def problems(self) -> Iterator[str]:
        for name, data in self._live.execute("SELECT digest, data FROM contents"):
            if digest(data) != name:
                yield f"The content {cid(name)} does not match its digest."
        # Content may be missing only where the log itself says, later, that it was erased.
        for (data,) in self._live.execute("SELECT data FROM events WHERE instr(data, CAST('record.erased' AS BLOB))"):
            with suppress(TidingsError, ValueError):
                if isinstance(event := RECORD_EVENT.validate_python(cbor.decode(data)), Erased):
                    self._erasures[event.record] = event
        yield from self._replay("policy_events", self._policy_event)
        yield from self._replay("events", self._record_event)
        for table, key in (projections.TABLES | policy_projections.TABLES).items():
            yield from self._compare(f"The table {table}", f"SELECT {key}, * FROM {table} ORDER BY {key}", key)
        for db in (self._live, self._fresh):
            db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS temp.words USING fts5vocab(main, search, instance)")
        yield from self._compare("The full-text index", "SELECT doc, term, col, offset FROM temp.words", "seq")

    def _replay(self, name: events.Log, project: Callable[[int, object], None]) -> Iterator[str]:
        previous = events.START
        for seq, data, link in self._live.execute(f"SELECT seq, data, hash FROM {name} ORDER BY seq"):
            self._findings.events += 1
            if events.chain(previous, data) != link:
                yield f"Row {seq} of {name} was altered, or a row before it was removed."
            previous = link
            try:
                project(seq, cbor.decode(data))
            except (TidingsError, ValueError, TypeError, apsw.ConstraintError) as error:
                yield f"Row {seq} of {name} cannot be replayed: {str(error).splitlines()[0]}"

    def _policy_event(self, seq: int, fields: object) -> None:
        policy_projections.project(self._fresh, seq, POLICY_EVENT.validate_python(fields))

    def _record_event(self, seq: int, fields: object) -> None:
        event = RECORD_EVENT.validate_python(fields)
        try:
            said = self._said(event)
        except (TidingsError, ValueError) as error:
            raise ValueError(f"the record {cid(event.record)} is not as it was written. {error}") from None
        projections.project(self._fresh, seq, event, said)

    def _said(self, event: RecordEvent) -> Message | Content | None:
        erasure = self._erasures.get(event.record)
        if event.note and not erasure and not events.get(self._live, event.note):
            raise ValueError("The reason for a change is missing.")
        if isinstance(event, Created | Revised) and event.content:
            return record_content.ERASED if erasure else Content.decode(events.get(self._live, event.content))
        if not isinstance(event, MessageSent | Received):
            return None
        if erasure:
            is_message = isinstance(event, MessageSent | MessageReceived)
            return Message.decode(erasure.remains or b"") if is_message else record_content.ERASED
        payload = events.get(self._live, event.content)
        unit = self._check_signature(event, payload) if isinstance(event, Received) else Message.decode(payload)
        if arrivals.subject(unit) != event.record:
            raise ValueError("Its id is not the one that its content gives.")
        if isinstance(unit, Message):
            self._check_files(unit)
            return unit
        if not isinstance(unit, Statement) or any(
            getattr(event, name, None) != value for name, value in arrivals.stated(unit, event.content).items()
        ):
            raise ValueError("The event does not say what was signed.")
        return record_content.of_revision(unit) if isinstance(unit, Revision) else None

    def _check_signature(self, event: Received, payload: bytes) -> Unit:
        sender, signed = self._identity(event.provenance), cose.Signed("unit", event.kid, payload, event.signature)
        if (sender.address, sender.history.current.key("signing").kid) != (event.origin, event.kid):
            raise ValueError("Its origin or key is not the one that was attested.")
        addresses = members.addresses(self._fresh, event.member)
        unit = judge_unit(signed, sender.history.current.key("signing"), sender.history, event.member, addresses)
        self._findings.signatures += 1
        return unit.content

    def _check_files(self, message: Message) -> None:
        for attachment in message.attachments or ():
            if not all(attachment.has(*chunk) for chunk in attachments.stored(self._live, attachment.id(message.author))):
                raise ValueError(f"Its attachment {attachment.name!r} does not match its digests.")

    def _judge_provenance(self, name: bytes) -> TrustedIdentity:
        return Provenance.fetch(self._live, name).identity()

    def _compare(self, what: str, sql: str, key: str) -> Iterator[str]:
        for live, replayed in zip_longest(self._live.execute(sql), self._fresh.execute(sql)):
            if live != replayed:
                values = (replayed or live or ())[: key.count(",") + 1]
                shown = ", ".join(cid(value) if isinstance(value, bytes) else str(value) for value in values)
                yield f"{what} differs from the log, first at {key} = {shown}."
                return
