"""What follows when the workspace goes on from a backup or an older copy, which cannot know what has changed since.

What is lent for a time ends. What a company cannot work without stays, and the owner is asked to check it.
"""

from federation import clock
from federation.core.errors import TidingsError
from federation.service.transactions import Connection
from node.access import company_rules, desks, members
from node.attention import alarms
from node.errors import NodeCode
from node.fields import moment
from node.legal import legal_holds, retention_rules
from node.legal.rollbacks import RolledBack
from node.store.events import Origin


def begin(db: Connection, origin: Origin, since: int) -> None:
    """Log it, end every delegation, and raise the alarm that suspends retention. It needs a transaction."""
    RolledBack(cause=origin, since=since).write(db)
    desks.end_delegations(db, origin)
    if found := to_check(db):
        message = (
            f"This workspace is back as it was at {moment(since)}, and lacks any later change to its administrators, "
            f"staff, company rules, legal holds and retention. {' '.join(found)} Check those, make again what is "
            "missing, and then run `tidings alarms clear`. Until then, retention erases nothing."
        )
        alarms.withdraw(db, NodeCode.SETTINGS_RESTORED, "")  # an earlier one would keep its words
        alarms.sound(db, TidingsError(NodeCode.SETTINGS_RESTORED, message), "")


def to_check(db: Connection) -> list[str]:
    """Describe the company's settings as they stand. A workspace that has none of them has nothing to check."""
    present = {each.principal: each.name for each in members.present(db)}
    others = [each.name for each in members.administrators(db) if each != members.owner(db)]
    staff = [f"{name} ({_staff(db, desk)})" for desk, name in present.items() if desks.is_shared(db, desk)]
    holds = [legal_holds.read(db, each) for each in legal_holds.numbers(db)]
    settings = {
        "Administrators besides the owner": others,
        "Staff of shared addresses": staff,
        "Company rules": [f"version {version}"] if (version := company_rules.versions(db)) else [],
        "Legal holds": [placed.selection.in_words(db) for placed, released in holds if not released],
        "Retention": [
            f"{each.period}, {each.selection.in_words(db)}" for each in retention_rules.in_force(db).values()
        ],
    }
    if not any(settings.values()):
        return []
    return [f"{name}: {'; '.join(found) or 'none'}." for name, found in settings.items()]


def _staff(db: Connection, desk: bytes) -> str:
    names = (each.agent or members.by_principal(db, each.member).name for each in desks.at(db, desk, clock.now()))
    return ", ".join(names) or "nobody"
