"""Tells a member that someone else has been given a way into their mail.

A notice is an alarm that only its member sees, and not with the token that it is about.
"""

from federation.core import limits
from federation.core.errors import TidingsError
from federation.core.ids import cid
from federation.service.transactions import Connection
from node.access import members, token_holders
from node.attention import alarms
from node.attention.alarms import Alarm
from node.errors import NodeCode, denied
from node.fields import moment
from node.store.events import Origin

_KEPT = 7 * limits.DAY


def of_token(db: Connection, origin: Origin, member: bytes, grant: bytes) -> None:
    if origin.person != member and origin.person in token_holders.behind(db, member, grant):
        advice = f"If that was not wanted, run `tidings grant revoke {cid(grant)}`."
        _tell(db, origin, member, "issued a token in the name of", advice, grant.hex())


def of_delegate(db: Connection, origin: Origin, member: bytes, delegate: str) -> None:
    """Tell the member, unless it is sure to have been they who named the delegate."""
    if token_holders.behind(db, origin.person, origin.grant) != {member}:
        advice = (
            f"If that was not wanted, run `tidings desk relieve {members.by_principal(db, member).name} {delegate}`."
        )
        subject = f"{member.hex()} {delegate} {origin.time}"
        _tell(db, origin, member, f"let {delegate} read and answer the mail of", advice, subject)


def require_may_clear(db: Connection, origin: Origin, alarm: Alarm) -> None:
    """Keep whoever has borrowed a member's name from clearing a notice before that member has seen it."""
    is_lent = token_holders.behind(db, origin.person, origin.grant) != {origin.person}
    if alarm.code == NodeCode.ACCESS_GIVEN and is_lent and origin.time < alarm.time + _KEPT:
        raise denied(f"With a token that another member issued, this can be cleared from {moment(alarm.time + _KEPT)}.")


def _tell(db: Connection, origin: Origin, member: bytes, what: str, advice: str, subject: str) -> None:
    by, whose = (members.by_principal(db, each).name for each in (origin.person, member))
    by = "someone with a lent token" if origin.person == member else by
    notice = TidingsError(NodeCode.ACCESS_GIVEN, f"At {moment(origin.time)}, {by} {what} {whose}. {advice}")
    alarms.sound(db, notice, subject, member=member)
