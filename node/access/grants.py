"""Grants: what a token stands for. Only a token's digest is kept, and that is the grant's id."""

import secrets
from dataclasses import dataclass
from functools import lru_cache

import apsw

from federation.core import cbor
from federation.core.errors import TidingsError
from federation.core.ids import digest
from federation.core.names import domain_of
from federation.service.sql import rows
from node.errors import NodeCode
from node.store import attachments
from node.store import events
from node.access import members
from node.records.record_events import Cause
from node.access.members import Member
from node.store.policy_events import ApprovalDecided, GrantIssued, GrantRevoked, Terms
from node.store.policy_projections import FAMILY
from node.records.vocabulary import RISKS

DEPTH = 8
LIVE_PER_AGENT = 1000

_PREFIX = "tdg_"


@dataclass(frozen=True)
class Grant:
    id: bytes
    seq: int
    parent: bytes | None
    member: bytes
    agent: str | None
    terms: Terms
    revoked: int | None

    def is_live(self, now: int) -> bool:
        """A child expires no later than its parent, and is revoked with it, so no other grant need be asked."""
        return self.revoked is None and (self.terms.expires is None or now < self.terms.expires)


_ALL = Terms.model_construct(risk="person-only")


@dataclass(frozen=True)
class Caller:
    """With no grant, it is the home's owner, who has its files."""

    member: Member
    grant: Grant | None = None

    @property
    def agent(self) -> str | None:
        return self.grant.agent if self.grant else None

    @property
    def name(self) -> str:
        return self.agent or self.member.name

    @property
    def terms(self) -> Terms:
        return self.grant.terms if self.grant else _ALL


def authenticate(db: apsw.Connection, token: str, now: int) -> Caller:
    grant = by_id(db, digest(token.strip().encode(errors="replace")))
    if grant is None:
        raise TidingsError(NodeCode.TOKEN_UNKNOWN, "This workspace issued no such token. Ask your member for one.")
    if not grant.is_live(now):
        how = "has expired" if grant.revoked is None else "was revoked"
        raise TidingsError(NodeCode.TOKEN_ENDED, f"The token's grant {how}. Ask whoever gave it to you for another.")
    return Caller(members.member(db, grant.member), grant)


def issue(
    db: apsw.Connection, cause: Cause, member: bytes, agent: str | None, terms: Terms, parent: bytes | None = None
) -> tuple[str, bytes]:
    """The token, which is not seen again, and the grant's id."""
    token = _PREFIX + secrets.token_hex(24)
    id_ = digest(token.encode())
    events.decide(db, GrantIssued(cause=cause, id=id_, parent=parent, member=member, agent=agent, terms=terms))
    return token, id_


def revoke(db: apsw.Connection, cause: Cause, id_: bytes, reason: str | None) -> int:
    """It returns how many grants that ended. What they were waiting to have approved is void."""
    ending = rows(db, f"SELECT id FROM grants WHERE revoked IS NULL AND id IN ({FAMILY})", {"id": id_})
    if ending:
        events.decide(db, GrantRevoked(cause=cause, id=id_, note=events.put_note(db, reason)))
    for (approval,) in rows(
        db, f"SELECT id FROM approvals WHERE state = 'pending' AND grant IN ({FAMILY})", {"id": id_}
    ):
        events.decide(db, ApprovalDecided(cause=cause, id=approval, outcome="void"))
        events.destroy(db, approval)
        attachments.drop(db, "approval = ?", approval)
    return len(ending)


def revoke_all(db: apsw.Connection, cause: Cause, reason: str, member: bytes | None = None) -> int:
    sql = "SELECT id FROM grants WHERE parent IS NULL AND revoked IS NULL AND member = coalesce(?, member)"
    return sum(revoke(db, cause, id_, reason) for (id_,) in rows(db, sql, (member,)))


def by_id(db: apsw.Connection, id_: bytes) -> Grant | None:
    return next(iter(select(db, "id = :id", id=id_)), None)


def select(db: apsw.Connection, where: str, **values: object) -> list[Grant]:
    found = rows(db, f"SELECT * FROM grants WHERE {where}", values)
    return [Grant(*row[:5], _terms(row[5]), row[6]) for row in found]  # type: ignore[call-arg]


@lru_cache(maxsize=256)
def _terms(data: bytes) -> Terms:
    return Terms.model_validate(cbor.decode(data))


def lineage(db: apsw.Connection, grant: Grant) -> list[Grant]:
    """The grant, and then its ancestors."""
    parent = by_id(db, grant.parent) if grant.parent else None
    return [grant, *(lineage(db, parent) if parent else ())]


def wider(child: Terms, parent: Terms) -> list[str]:
    """The terms in which `child` allows more. Folders are for the caller to judge, by what it can see."""

    def exceeds(mine: list[str] | None, theirs: list[str] | None) -> bool:
        return theirs is not None and (mine is None or not set(mine) <= set(theirs))

    faults = {
        "operations": exceeds(child.operations, parent.operations),
        "fields": exceeds(child.fields, parent.fields),
        "recipients": any({each, domain_of(each)}.isdisjoint(parent.recipients) for each in child.recipients),
        "members": exceeds(child.members, parent.members),
        "risk": RISKS.index(child.risk) > RISKS.index(parent.risk),
        "budget": child.budget > parent.budget,
        "chain": child.chain > parent.chain,
        "expires": parent.expires is not None and (child.expires is None or child.expires > parent.expires),
    }
    return [name for name, is_wider in faults.items() if is_wider]
