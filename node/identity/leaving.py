"""Marks a member's removal in the public histories, where a restore from an earlier backup can see it.

The owner's history has every mark, so it also serves for a leaver who has no domain or takes their identity away. The
leaver's own has theirs, in case the owner has no domain. A mark that cannot be written now is written by a later check.
"""

from collections.abc import Iterable

from federation import clock
from federation.core import limits
from federation.core.history import TrustedHistory
from federation.core.keys import PrivateKey
from node.access import members
from node.identity.key_changes import KeyChanger, staged


async def seal(changer: KeyChanger) -> None:
    """Mark the removal of the changer's member, and replace their installations. It can be repeated.

    Call it once the removal is committed. If it raises, the node's periodic checks finish it.
    """
    for each in (changer.acting_for(members.owner(changer.db).principal), changer):
        if each.vault.has(each.member) and each.standing().state == "active":
            await each.settle()
            if each.history().home and (await each.look()).history.head == each.history().head:
                await mark(each)


async def mark(changer: KeyChanger, also: Iterable[bytes] = ()) -> None:
    """Write the marks that the member's history lacks. The caller has seen that nobody else has written to it."""
    is_owner = changer.member == members.owner(changer.db).principal
    gone = [each.principal for each in members.removed(changer.db) if is_owner or each.principal == changer.member]
    while lacking := sorted({*gone, *also} - marks(changer.history())):
        custody = changer.custody()
        # The root stays, since a leaver never had it, and an earlier backup needs it.
        installation = None if is_owner else PrivateKey.generate("installation")
        proposal = custody.principal.propose(
            clock.now(),
            installations=[installation.public] if installation else None,
            removed=lacking[: limits.REMOVALS],
        )
        await changer.make(staged(custody, proposal, installation=installation))


def marks(history: TrustedHistory) -> set[bytes]:
    """Return the principals whose removal the history records."""
    return {principal for link in history.links for principal in link.entry.removed or ()}
