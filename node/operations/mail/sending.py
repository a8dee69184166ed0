"""Sending messages, and sharing records."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any

from pydantic import Field, ValidationError

from federation.core.errors import TidingsError
from federation.core.ids import cid
from federation.core.parts import Boundary
from federation.core.wire import first_fault
from node.access import member_states
from node.errors import invalid
from node.fields import ErrorReport, Fallible, Id, Ids, Input, Reason, RunKey, Tidied
from node.limits import BATCH_MESSAGES
from node.mail import agent_limits, posting
from node.mail.drafts import Addressed, Draft, Drafter
from node.mail.inbound import ingest
from node.mail.message import Outgoing
from node.mail.outbound import delivery_status
from node.mail.posting import Poster
from node.operations.context import Context
from node.operations.mail import progress
from node.operations.mail.progress import Recipient
from node.operations.registry import operation
from node.records.items import Write, Written
from node.store import events


class Batch(Input):
    messages: list[Any] = Field(max_length=BATCH_MESSAGES, description="Each is the input of `send`.")
    lines: list[int] | None = Field(default=None, description="Where each came from, for errors to say.")


class Share(Addressed):
    ids: Ids
    follow: bool = Field(default=False, description="Later revisions go too. Sharing it again without this ends that.")
    boundary: Annotated[Boundary, Tidied] | None = Field(default=None, description="`private` marks their copy so.")
    reason: Reason | None = None
    run: RunKey | None = None


class Sent(Written, Fallible):
    ids: list[Id] = Field(description="One for each recipient, if it was sent separately.")
    recipients: list[Recipient]


class SentBatch(Fallible):
    ids: list[Id]


class SharedOut(SentBatch):
    id: Id
    recipients: list[Recipient] = Field(description="Of the first.")


@dataclass
class SendTransaction:
    """What one transaction sends."""

    context: Context
    drafter: Drafter
    before: int
    mark: int
    repeated: list[bytes] = field(default_factory=list)
    """The units that had been sent under their keys already."""
    paused: TidingsError | None = None
    error: ErrorReport | None = None

    def post(self, drafts: Sequence[tuple[str, Callable[[], Outgoing]]]) -> list[list[bytes]]:
        """Each has its place in the batch. All are committed, or all wait for a person."""
        drafter, caller, poster = self.drafter, self.context.caller, Poster(self.drafter)
        prepared, keys = [], dict[str, tuple[Outgoing, str]]()
        for place, draft in drafts:
            try:
                prepared.append((each := draft(), poster.earlier(each)))
                if each.key:
                    posting.require_same(*keys.setdefault(each.key, (each, place.removesuffix(": ").lower())), each)
            except TidingsError as fault:
                raise TidingsError(fault.code, f"{place}{fault} Nothing was sent.") from None
        self.repeated = [record.content for _, earlier in prepared for record in earlier]
        new = [each for each, earlier in prepared if not earlier]
        if caller.grant and caller.agent and new and (why := agent_limits.objections(drafter, caller.grant, new)):
            self.paused = agent_limits.pause(drafter, new, why)
            return []
        chains = [agent_limits.chain_of(drafter, each) if caller.agent else None for each, _ in prepared]
        # Asked again, since a batch may repeat a key.
        ids = [
            [record.id for record in poster.earlier(each)] or poster.commit(each, chain)
            for (each, _), chain in zip(prepared, chains, strict=True)
        ]
        if poster.changed_rules:
            ingest.reconsider(self.context.db, drafter.origin, caller.member)
        return ids


@contextmanager
def sending(context: Context, run: str | None = None) -> Iterator[SendTransaction]:
    """One transaction. Once it is committed, what it queued is tried, and a permanent failure is its `error`."""
    with context.changing():
        member_states.require_active(context.db, context.caller.member.principal)
        drafter = Drafter(context.reader(), context.origin(run))
        yield (out := SendTransaction(context, drafter, events.head(context.db), delivery_status.last_id(context.db)))
    out.error, context.has_news = _deliver(context, out.mark, out.repeated), False
    if out.paused:
        raise out.paused


@operation("send", "outward")
def send(context: Context, request: Draft) -> Sent:
    """Send a message. It succeeds once that is in the outbox; beyond an agent's grant, it waits for a person."""
    with sending(context) as out:
        found = out.post([("", lambda: out.drafter.message(request))])
    record = (reader := context.reader()).find(cid(found[0][0]))
    written = {"id": record.id, "version": record.version, "before": out.before, "seq": max(out.before, record.num)}
    return Sent.model_validate(
        {**written, "ids": found[0], "recipients": progress.recipients(reader, record), "error": out.error}
    )


@operation("send_batch", "outward")
def send_batch(context: Context, request: Batch) -> SentBatch:
    """Send many messages. All are committed, or none is."""
    drafts, lines = [], dict(enumerate(request.lines or ()))
    for index, fields in enumerate(request.messages):
        place = f"Line {lines[index]}: " if index in lines else f"Message {index + 1}: "
        try:
            drafts.append((place, Draft.model_validate(fields)))
        except ValidationError as fault:
            raise invalid(f"{place}{first_fault(fault)}. Nothing was sent.") from None
        except TidingsError as fault:
            raise TidingsError(fault.code, f"{place}{fault} Nothing was sent.") from None
    with sending(context) as out:
        found = out.post([(place, partial(out.drafter.message, draft)) for place, draft in drafts])
    return SentBatch(ids=[ids[0] for ids in found], error=out.error)


@operation("share", "outward")
def share(context: Context, request: Share) -> SharedOut:
    """Send records as they are now. Recipients are told when they change, and get new words only with `follow`."""
    with sending(context) as out:
        how = Write(reason=request.reason, run=request.run)
        found = out.post(
            [
                (
                    "",
                    lambda: out.drafter.share(
                        request.ids, request.to, follow=request.follow, boundary=request.boundary, how=how
                    ),
                )
            ]
        )
    first = (reader := context.reader()).find(cid(found[0][0]))
    return SharedOut(id=first.id, ids=found[0], recipients=progress.recipients(reader, first), error=out.error)


def _deliver(context: Context, mark: int, repeated: list[bytes]) -> ErrorReport | None:
    """Wake the node or, with none running, try now. Only a permanent failure is returned: to wait is success."""
    db, member = context.db, context.caller.member.principal
    if context.home.is_served():
        return None
    if homes := delivery_status.homes(db, mark, repeated):
        from federation.service.running import run  # only now is the HTTP client worth loading
        from node.runtime import lifecycle

        try:
            run(lifecycle.deliver(context.home, db, context.vault, homes))
        except TidingsError as error:
            with db.transaction():
                delivery_status.note_untried(db, member, error)
    if (state := member_states.of(db, member).state) == "fenced":
        return ErrorReport.of(member_states.refusal(state).within("The mail stays in the outbox"))
    if not (failed := delivery_status.failures(db, member, mark, repeated)):
        return None
    first = failed[0]
    id_ = cid(db.execute("SELECT id FROM records WHERE num = ?", (first.num,)).get)
    earlier = " That is the earlier result for this key: use a new key to try again." * bool(
        delivery_status.failures(db, member, delivery_status.last_id(db), repeated)
    )
    others = f" {len(failed) - 1} more failed too: see `tidings outbox`." if len(failed) > 1 else ""
    return ErrorReport(
        code=first.code or "", message=f"{id_} cannot reach {first.address}. {first.problem}{earlier}{others}"
    )
