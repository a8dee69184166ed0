"""Makes this copy of a home the one that speaks, by a `restore` entry for each member.

The entry replaces the keys, which fences every other copy, and makes contacts offer their mail again. The gaps are
opened first and in one transaction, so a takeover that is interrupted goes on with the members whom it had not reached.
"""

from dataclasses import dataclass, field

from federation.core.errors import TidingsError
from federation.service.errors import Damaged
from federation.service.transactions import Connection
from node.access import grants, heirs, member_states, members
from node.access.members import Member
from node.custody.vault import Vault
from node.errors import NodeCode, not_joined
from node.home import Home
from node.identity import bringing, holding, installations, leaving
from node.identity.bringing import Bringer, Counter, Muster
from node.identity.key_changes import KeyChanger
from node.identity.keys_and_moves import renewed
from node.identity.resolvers import resolving
from node.mail import gaps
from node.store.events import Origin
from node.workspace import rolling_back


@dataclass
class TakeoverReport:
    since: int
    """From when contacts offer their mail again."""
    members: list[Member] = field(default_factory=list)
    left_out: list[tuple[Member, TidingsError]] = field(default_factory=list)
    muster: Muster = field(default_factory=Muster)
    """Whom the other copy has removed or added."""
    tokens: int = 0
    installations: list[Home] = field(default_factory=list)


async def take_over(
    home: Home, db: Connection, vault: Vault, origin: Origin, earlier: int | None, progress: Counter
) -> TakeoverReport:
    """Take over for everyone who can be. Raise the first failure if that is nobody."""
    with home.identity_lock.hold():
        everyone, before = _concerned(db, vault), installations.elsewhere(db)
        for member in everyone:
            vault.load(member.principal)  # a wrong passphrase must change nothing
        if earlier is not None:
            earlier = _quiet_since(db, vault, earlier)
        with db.transaction():
            starts = [gaps.open_gap(db, vault.label(each.principal).history, earlier) for each in everyone]
        outcome = TakeoverReport(min(starts))
        async with resolving(home, db) as resolver:
            owner = KeyChanger(home, db, vault, resolver, origin)
            for done, (member, since) in enumerate(zip(everyone, starts, strict=True)):
                progress("Members", done, len(everyone))
                try:
                    await _restore(owner.acting_for(member.principal), origin, since, outcome)
                    outcome.members.append(member)
                except Damaged:
                    raise
                except TidingsError as error:
                    outcome.left_out.append((member, error))
            if not outcome.members:
                raise outcome.left_out[0][1]
            await Bringer(owner, progress, muster=outcome.muster).add_unlisted(leaving.marks(owner.history()), None)
    outcome.installations = [place for key, place in before.items() if key not in installations.elsewhere(db)]
    return outcome


def _quiet_since(db: Connection, vault: Vault, time: int) -> int:
    """Go back to the last change before that time.

    A home that was put back has no change from the stretch that it lost, so any time within that gets all of it.
    """
    last: int | None = db.execute("SELECT max(time) FROM changes WHERE time <= ?", (time,)).get
    return last or min(time, vault.label(members.owner(db).principal).history.links[0].entry.time)


def _concerned(db: Connection, vault: Vault) -> list[Member]:
    """List the members who are stopped or have a gap or, if there are none, all who have a mailbox."""
    owner, with_gaps = members.owner(db), gaps.members_with_one(db)
    states = {each.principal: member_states.of(db, each.principal).state for each in members.everyone(db)}
    able = [
        each
        for each in (owner, *bringing.others(db))
        if each.address and vault.has(each.principal) and states[each.principal] in ("active", "behind", "fenced")
    ]
    if not able:
        member_states.require_active(db, owner.principal)
        raise not_joined()
    return [each for each in able if each.principal in with_gaps or states[each.principal] != "active"] or able


async def _restore(changer: KeyChanger, origin: Origin, since: int, outcome: TakeoverReport) -> None:
    """Write the member's entry on their history as it is now."""
    await bringing.finish_pending(changer)
    if changer.member not in gaps.members_with_one(db := changer.db):
        return  # that was this very entry, from a run that was interrupted
    custody, shown, is_owner = changer.custody(), await bringing.latest(changer), changer.member == origin.actor
    if not (base := custody.principal.following(shown)).holds("root"):
        option = f" --member {members.by_principal(db, heirs.author(db, changer.member)).name}"
        raise TidingsError(
            NodeCode.RECOVERY_NEEDED,
            "Another copy has taken over or replaced the root key, so this one no longer can. Use that copy or, if it "
            "is gone or is not yours, run `tidings keys recover --recovery-file FILE"
            f"{option if holding.is_held(db, changer.vault, changer.member) else ''}` here.",
        )
    with db.transaction():  # this copy does not know which tokens the other has revoked, nor whom it has removed
        for each in members.everyone(db):
            if is_owner or each.principal == changer.member or each.address is None:
                outcome.tokens += grants.revoke_all(db, origin, "This copy of the home has taken over.", each.principal)
        marked = leaving.marks_since(custody.principal.history, shown)
        outcome.muster.removed += leaving.remove_again(db, origin, marked if is_owner else marked & {changer.member})
        if not outcome.members:
            rolling_back.begin(db, origin, outcome.since)
    await changer.make(renewed(custody, base, "restore", since))
    with db.transaction():
        bringing.strike_off(db, changer.member)
