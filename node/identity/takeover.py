"""Makes this copy of a home the one that speaks, by a `restore` entry for each member.

The entry replaces the keys, which fences every other copy, and makes contacts offer their mail again. The gaps are
opened first and in one transaction, so a takeover that is interrupted goes on with the members whom it had not reached.
"""

from dataclasses import dataclass, field

from federation.client.resolver import Resolver
from federation.core.errors import TidingsError
from federation.service.errors import Damaged
from federation.service.transactions import Connection
from node.access import grants, member_states, members
from node.access.members import Member
from node.custody.vault import Vault
from node.errors import NodeCode, not_joined
from node.home import Home
from node.identity import gaps, installations
from node.identity.key_changes import KeyChanger
from node.identity.keys_and_moves import renewed
from node.identity.resolvers import resolving
from node.store.events import Origin


@dataclass
class TakeoverReport:
    since: int
    """From when contacts offer their mail again."""
    members: list[Member] = field(default_factory=list)
    left_out: list[tuple[Member, TidingsError]] = field(default_factory=list)
    tokens: int = 0
    installations: list[Home] = field(default_factory=list)


async def take_over(home: Home, db: Connection, vault: Vault, origin: Origin, earlier: int | None) -> TakeoverReport:
    """Take over for everyone who can be. Raise the first failure if that is nobody."""
    with home.identity_lock.hold():
        everyone, before = _concerned(db, vault), installations.elsewhere(db)
        for member in everyone:
            vault.load(member.principal)  # a wrong passphrase must change nothing
        with db.transaction():
            starts = [gaps.open_gap(db, vault.label(each.principal).history, earlier) for each in everyone]
        outcome = TakeoverReport(min(starts))
        async with resolving(home, db) as resolver:
            for member, since in zip(everyone, starts, strict=True):
                changer = KeyChanger(home, db, vault, resolver, Origin.of_node(member.principal, origin.channel))
                try:
                    outcome.tokens += await _restore(changer, resolver, origin, since)
                    outcome.members.append(member)
                except Damaged:
                    raise
                except TidingsError as error:
                    outcome.left_out.append((member, error))
    if not outcome.members:
        raise outcome.left_out[0][1]
    outcome.installations = [place for key, place in before.items() if key not in installations.elsewhere(db)]
    return outcome


def _concerned(db: Connection, vault: Vault) -> list[Member]:
    """List the members who are stopped or have a gap or, if there are none, all who have a mailbox."""
    present, with_gaps = members.present(db), gaps.members_with_one(db)
    states = {each.principal: member_states.of(db, each.principal).state for each in present}
    able = [
        each
        for each in present
        if each.address and vault.has(each.principal) and states[each.principal] in ("active", "behind", "fenced")
    ]
    if not able:
        member_states.require_active(db, present[0].principal)
        raise not_joined()
    return [each for each in able if each.principal in with_gaps or states[each.principal] != "active"] or able


async def _restore(changer: KeyChanger, resolver: Resolver, origin: Origin, since: int) -> int:
    """Write the member's entry on their history as it is now. Return how many tokens were revoked."""
    try:
        await changer.settle()
    except TidingsError:
        if changer.summary().change:  # otherwise it was a change that another copy's entry has made void
            raise
    if changer.member not in gaps.members_with_one(changer.db):
        return 0  # that was this very entry, from a run that was interrupted
    custody, shown = changer.custody(), (await changer.look()).history
    if shown.home != custody.principal.home:
        shown = (await resolver.by_principal(changer.member, custody.principal.home)).history
    if not (base := custody.principal.following(shown)).holds("root"):
        raise TidingsError(
            NodeCode.RECOVERY_NEEDED,
            "Another copy has taken over or replaced the root key, so this one no longer can. Use that copy or, if it "
            "is gone or is not yours, run `tidings keys recover --recovery-file FILE` here.",
        )
    with changer.db.transaction():  # this copy does not know which tokens the other has revoked
        tokens = grants.revoke_all(changer.db, origin, "This copy of the home has taken over.", changer.member)
    await changer.make(renewed(custody, base, "restore", since))
    return tokens
