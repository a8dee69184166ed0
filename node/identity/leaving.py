"""Marks a member's removal in the public histories, where a restore from an earlier backup can see it.

The owner's history has every mark, so it also serves for a leaver who has no domain or takes their identity away. The
leaver's own has theirs, in case the owner has no domain. A mark that cannot be written now is written by a later check.
An administrator's dismissal is marked in the same way, in the owner's history alone.
"""

from collections.abc import Collection, Iterable

from federation import clock
from federation.core import limits
from federation.core.history import TrustedHistory
from federation.core.keys import PrivateKey
from federation.service.transactions import Connection
from node.access import administrators, members
from node.access.administrators import AdministratorRemoved
from node.identity.key_changes import KeyChanger, staged
from node.mail.leavers import AddressReopened
from node.records.reader import reader_for
from node.store.events import Origin


async def seal(changer: KeyChanger) -> None:
    """Mark the removal of the changer's member, and replace their installations. It can be repeated.

    Call it once the removal is committed. If it raises, the node's periodic checks finish it.
    """
    for each in map(changer.acting_for, dict.fromkeys([members.owner(changer.db).principal, changer.member])):
        if each.vault.has(each.member) and each.standing().state == "active":
            await each.settle()
            if each.history().home and (await each.look()).history.head == each.history().head:
                await mark(each)


async def mark(changer: KeyChanger, also: Iterable[bytes] = ()) -> None:
    """Write the marks that the member's history lacks. The caller has seen that nobody else has written to it."""
    is_owner = changer.member == members.owner(changer.db).principal
    gone = [each.principal for each in members.removed(changer.db) if is_owner or each.principal == changer.member]
    gone += administrators.marks_of_dismissed(changer.db) if is_owner else []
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


def remove_again(db: Connection, origin: Origin, marked: Collection[bytes], keep: Collection[str] = ()) -> list[str]:
    """Remove the members whom a later copy of the workspace has removed, and name them. It needs a transaction.

    The owner succeeds them, with their address open, so that the mail which contacts offer again is not refused.
    Administrators whom that copy has dismissed are dismissed too.
    """
    from node.records.writer import Writer  # a running node never loads these
    from node.workspace import offboarding

    owner, *others = members.present(db)
    for term, administrator in administrators.by_mark(db).items():
        if term in marked and members.by_principal(db, administrator).name not in keep:
            AdministratorRemoved(cause=origin, member=administrator).write(db)
    going = [each for each in others if each.principal in marked and each.name not in keep]
    for member in going:
        offboarding.shut_out(db, origin, member, "The member was removed in a later copy of the workspace.")
        offboarding.hand_over(Writer(reader_for(db, owner), origin), member, None)
        AddressReopened(cause=origin, leaver=member.principal).write(db)
    return [member.name for member in going]


def marks_since(known: TrustedHistory, shown: TrustedHistory | None) -> set[bytes]:
    """Return the removals that `shown` records, and that a workspace with the history `known` has not seen."""
    return marks(shown) - marks(known) if shown else set()


def marks(history: TrustedHistory) -> set[bytes]:
    """Return the principals whose removal the history records."""
    return {principal for link in history.links for principal in link.entry.removed or ()}
