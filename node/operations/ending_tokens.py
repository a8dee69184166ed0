"""Ends the tokens and sign-ins that a thief may have, when a member says that their keys were stolen.

All but the caller's own end before the keys are replaced, since that can fail or wait for a directory. The caller's
may be the stolen one too. It is exchanged for a new one afterwards, when there is a result in which to hand that over.
"""

from dataclasses import dataclass

from federation import clock
from node.access import grants, members
from node.operations import signing_in
from node.operations.context import Context
from node.workspace.opening import has_workspace

_REASON = "The keys were reported stolen."


@dataclass
class TokenEnder:
    context: Context
    member: bytes
    since: int
    ended: int = 0
    token: str | None = None
    """The caller's new one."""

    def end_others(self) -> None:
        context = self.context
        if has_workspace(context.home) and self.member in (each.principal for each in members.present(context.db)):
            with context.db.transaction():
                grant = context.caller.grant
                self._end(spared=[each.id for each in grants.lineage(context.db, grant)] if grant else [])
            if self.member == members.owner(context.db).principal:
                signing_in.sign_owner_out(context.home)

    def exchange_own(self) -> None:
        """End what is left, with whatever it has issued meanwhile. A caller whose token that ends gets another."""
        context = self.context
        with context.db.transaction():
            caller, origin = context.caller, context.origin()
            self._end(spared=[])
            if caller.grant and caller.member.principal == self.member:
                self.token, _ = grants.issue(context.db, origin, self.member, None, grants.UNRESTRICTED, as_root=True)
        if self.token:
            context.token = self.token
            context.forget_caller()

    def _end(self, spared: list[bytes]) -> None:
        db, origin, now = self.context.db, self.context.origin(), clock.now()
        exposed = [each for each in grants.exposed_by_theft(db, self.member, self.since) if each.id not in spared]
        self.ended += sum(grant.is_live(now) for grant in exposed)
        for grant in exposed:
            grants.revoke(db, origin, grant.id, _REASON)
