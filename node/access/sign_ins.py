"""Notes in the policy log who came in, and how. Nothing is derived from these events: they are for the audit log."""

from typing import Literal

from federation import clock
from federation.service.transactions import Connection
from node.access import grants, members
from node.store.events import Origin, PolicyEvent

Way = Literal["token", "link"]
Step = Literal["session.started", "session.ended", "session.refused"]


class SignInNoted(PolicyEvent):
    type: Step
    way: Way

    def project(self, db: Connection, seq: int) -> None:
        pass


def note(db: Connection, step: Step, token: str | None, channel: str, way: Way = "token") -> None:
    """Log a step of a token's holder or, with no token, the owner's. A token that was never issued leaves nothing."""
    if token is None:
        origin = Origin.of_node(members.owner(db).principal, channel)
    elif grant := grants.of_token(db, token):
        origin = Origin(actor=grant.member, channel=channel, time=clock.now(), agent=grant.agent, grant=grant.id)
    else:
        return
    with db.transaction():
        SignInNoted(type=step, cause=origin, way=way).write(db)
