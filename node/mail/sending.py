"""One transaction's messages and shares: all are committed, or all wait for a person.

A key that has been used before gives the earlier messages, and sends nothing again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from federation.core.errors import TidingsError
from node.fields import ErrorReport
from node.mail import agent_limits, posting, referrals
from node.mail.company_limits import CompanyLimits
from node.mail.drafts import Drafter
from node.mail.inbound import ingest
from node.mail.message import Outgoing
from node.mail.posting import Poster
from node.records.call_context import CallContext


@dataclass
class SendTransaction:
    """What one transaction sends."""

    context: CallContext
    drafter: Drafter
    before: int
    mark: int
    repeated: list[bytes] = field(default_factory=list)
    """The units that had been sent under their keys already."""
    paused: TidingsError | None = None
    error: ErrorReport | None = None

    def post(self, drafts: Sequence[tuple[str, Callable[[], Outgoing]]]) -> list[list[bytes]]:
        """Commit the drafts, and return each one's ids. Each comes with its place in the batch, for errors."""
        drafter, caller, poster = self.drafter, self.context.caller, Poster(self.drafter)
        outgoing, keys = [], dict[str, tuple[Outgoing, str]]()
        for place, draft in drafts:
            try:
                outgoing.append((each := draft(), poster.earlier(each)))
                if each.key:
                    posting.require_same(*keys.setdefault(each.key, (each, place.removesuffix(": ").lower())), each)
            except TidingsError as fault:
                raise TidingsError(fault.code, f"{place}{fault} Nothing was sent.") from None
        self.repeated = [record.content for _, earlier in outgoing for record in earlier]
        new = [each for each, earlier in outgoing if not earlier]
        if new and (paused := self._pause(poster, new)):
            self.paused = paused
            return []
        chains = [agent_limits.chain_of(drafter, each) if caller.agent else None for each, _ in outgoing]
        # Asked again, since a batch may repeat a key.
        ids = [
            [record.id for record in poster.earlier(each)] or poster.commit(each, chain)
            for (each, _), chain in zip(outgoing, chains, strict=True)
        ]
        if poster.changed_rules:
            ingest.reconsider(self.context.db, drafter.origin, caller.member)
        return ids

    def _pause(self, poster: Poster, new: list[Outgoing]) -> TidingsError | None:
        """Put the messages before whoever must approve them: the agent's member first, and then a second person."""
        db, drafter, grant = self.context.db, self.drafter, self.context.caller.grant
        company = CompanyLimits(db, drafter.origin)
        company.require_unblocked(new)
        why = agent_limits.objections(drafter, grant, new) if grant and grant.agent else []
        referral = company.referral(new)
        for each in new if why or referral else ():  # nobody is asked to approve what could not be sent
            poster.require_first(each)
        if referral:
            referrals.require_someone(referral)
        if why:
            return agent_limits.pause(drafter, new, why)
        if referral:
            approval = agent_limits.ask(drafter, new, referral.why, of_member=False)
            referrals.refer(db, drafter.origin, approval, referral)
            return referrals.waiting(db, approval, referral)
        return None
