"""What the company's rules say of words that would leave: they are blocked, need a second person, or may go.

Corrections carry no words, so they never come here, and nothing stops them.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from federation.core.names import domain_of
from federation.service.transactions import Connection
from node.access import company_rules, contacts, desks, members, token_holders
from node.access.company_rules import Outward, SecondPerson
from node.errors import denied
from node.mail.message import Outgoing
from node.store.events import Origin

_HOW_TO_CORRECT = (
    " To tell them only that the earlier message is superseded, leave them out of --to, or give your own name there."
)


@dataclass(frozen=True)
class Referral:
    why: list[str]
    seconds: set[bytes]
    """The members who may approve it."""


class CompanyLimits:
    """The rules in force, for what one person does in one name. `others` have had a hand in it too."""

    def __init__(self, db: Connection, origin: Origin, others: Collection[bytes] = ()) -> None:
        self._db, self._origin, self._others, self._company = db, origin, others, company_rules.in_force(db)

    def blocked(self, label: str) -> str | None:
        """Return the blocked domain that a recipient has, or has moved to."""
        return next(filter(self._company.blocks, self._domains(label)), None)

    def require_unblocked(self, messages: list[Outgoing]) -> None:
        for each in messages if self._company.seq else ():
            if domain := next(filter(None, map(self.blocked, each.to)), None):
                raise company_rules.refusal(domain, f" Nothing was sent.{_HOW_TO_CORRECT if each.supersedes else ''}")

    def require_may_give_reason(self, to: list[str]) -> None:
        """Refuse the reason of a refusal or a verdict wherever a message could not leave at once."""
        if domain := next(filter(None, map(self.blocked, to)), None):
            raise company_rules.refusal(domain, " Leave the reason out.")
        if any(any(self._covering({"send", "answer"}, label)) for label in to):
            raise denied(
                "A reason leaves as a message would, and that needs a second person. Leave it out, or `send` it."
            )

    def withholds_answer(self, label: str) -> bool:
        """Say whether a decision or a completed task counts with them only once a second person has let it go."""
        return any(self._covering({"answer"}, label))

    def referral(self, messages: list[Outgoing]) -> Referral | None:
        """Say why those need a second person, and who can be one: someone whom every rule that applies accepts."""
        if not self._company.rules.second_person:
            return None
        found = [
            (label, number, rule)
            for each in messages
            for label in each.to
            for number, rule in self._covering(self._actions(each), label)
        ]
        if not found:
            return None
        db, people = self._db, desks.people(self._db)
        seconds = {each.principal for each in people} - self._first()
        for rule in {number: rule for _, number, rule in found}.values():
            named = [each for each in people if each.name in (rule.approvers or ())]
            seconds &= {each.principal for each in (named if rule.approvers else members.administrators(db))}
        why = (f"company rule {number} asks a second person for what goes to {label}" for label, number, _ in found)
        return Referral(list(dict.fromkeys(why))[:10], seconds)

    def _first(self) -> set[bytes]:
        """Return everyone who may have had a hand in it, with whoever lent the token."""
        return {*token_holders.behind(self._db, self._origin.person, self._origin.grant), *self._others}

    def _covering(self, actions: set[Outward], label: str) -> Iterator[tuple[int, SecondPerson]]:
        """Yield the rules that ask a second person for those actions toward a recipient, with their numbers."""
        if not (rules := self._company.rules.second_person) or not (domains := self._domains(label)):
            return
        involved = (self._origin.actor, *self._first())
        names = {members.by_principal(self._db, each).name for each in involved}
        for number, rule in enumerate(rules, start=1):
            if any(rule.covers(actions, names, domain) for domain in domains):
                yield number, rule

    def _domains(self, label: str) -> list[str]:
        """List the domain of an outsider's address, and where they are known to be now. A member has none."""
        if "@" not in label or not self._company.seq:
            return []
        principal = contacts.pinned(self._db, label)
        if self._db.rows("SELECT 1 FROM members WHERE principal = ?", (principal,)):
            return []
        sql = "SELECT home FROM correspondents WHERE member = ? AND principal = ?"
        return [domain_of(label), *(home for (home,) in self._db.rows(sql, (self._origin.actor, principal)))]

    def _actions(self, outgoing: Outgoing) -> set[Outward]:
        asked = "SELECT 1 FROM records WHERE id = ? AND external AND expect != 'none'"
        is_answer = self._db.rows(asked, (outgoing.reply_to,)) or any(
            self._db.rows(_ANSWERS, (each.id,)) for each in outgoing.shares
        )
        does: dict[Outward, object] = {
            "send": outgoing.subject is not None,
            "attach": outgoing.attached,
            "share": outgoing.shares,
            "answer": is_answer,
        }
        return {action for action, is_done in does.items() if is_done}


_ANSWERS = """
    WITH RECURSIVE lineage (id) AS (
        SELECT ? UNION SELECT target_id FROM lineage JOIN links ON source_id = id WHERE relation = 'supersedes'
    )
    SELECT 1 FROM lineage JOIN links ON source_id = lineage.id JOIN records AS asked ON asked.num = target
    WHERE relation = 'derived_from' AND asked.external AND asked.expect != 'none' LIMIT 1
"""
"""Whether a record, or one that it replaces, was made for a request from outside."""
