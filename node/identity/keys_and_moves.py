"""What a person can do to their keys and their address while the root key is theirs.

Each change first finishes any that was interrupted. Only a revocation builds on an entry that someone else wrote.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from federation import clock
from federation.client.relays import Relays
from federation.core import limits
from federation.core.entries import Action, Domicile, Link
from federation.core.errors import Code, TidingsError
from federation.core.ids import cid
from federation.core.invite import Invite
from federation.core.keys import PrivateKey, Purpose
from federation.core.principal import CUSTODY, Principal
from federation.system import real_path
from node.access import member_states, members
from node.custody import recovery_files
from node.custody.vault import CustodyState, KeyChange, Pending
from node.errors import NodeCode, invalid
from node.fields import moment
from node.identity import installations, monitor
from node.identity.key_changes import KeyChanger, advised, staged
from node.identity.turn_taking import TurnTaker
from node.store.short_ids import id_range


def renewed(
    custody: CustodyState, base: Principal, action: Action = "update", since: int | None = None
) -> CustodyState:
    """Return the custody with a pending change on `base`, which replaces every key but the recovery key."""
    installation = PrivateKey.generate("installation")
    proposal = base.propose(
        clock.now(), action=action, since=since, replace=CUSTODY, installations=[installation.public]
    )
    return staged(replace(custody, principal=base), proposal, installation=installation, notify=True)


async def rotate(changer: KeyChanger, purposes: Sequence[Purpose]) -> None:
    if changer.summary().change:  # running it again after an interruption must not make a second
        before = changer.history().current
        await changer.settle()
        if all(before.key(each) != changer.history().current.key(each) for each in purposes):
            return
    custody = await ready(changer)
    await changer.make(staged(custody, custody.principal.propose(clock.now(), replace=purposes)))


async def revoke(changer: KeyChanger, since: int) -> None:
    """Replace every key, even after a thief's entries, so long as those left us the root and the home."""
    changer.require_active("fenced")
    await changer.settle()
    custody = changer.custody()
    base = custody.principal
    if base.history.home:
        base = base.following((await monitor.inspect(changer)).history)
        await check_turn(changer)
    if not base.holds("root") or base.history.home != custody.principal.history.home:
        raise member_states.refusal("fenced")
    await changer.make(renewed(custody, base, "revoke", since))


async def add_installation(changer: KeyChanger, folder: Path) -> bytes:
    custody = await ready(changer)
    listed = [key for key in custody.principal.history.current.keys if key.purpose == "installation"]
    folders = installations.folders(changer.home, changer.db, changer.member)
    if added := [key.kid for key in listed if folders.get(key.kid) == folder and folder != changer.home.path]:
        return added[0]  # by an earlier run, which was interrupted
    if len(listed) >= limits.INSTALLATIONS:
        raise invalid(f"A principal has at most {limits.INSTALLATIONS} installations.")
    key = installations.prepare(changer.home, changer.db, changer.member, folder)
    proposal = custody.principal.propose(clock.now(), installations=[*listed, key.public])
    await changer.make(staged(custody, proposal))
    return key.kid


async def revoke_installation(changer: KeyChanger, which: str) -> bytes:
    """Revoke the installation that has that id or folder. The home's own gets a new key."""
    custody = await ready(changer)
    listed = [key for key in custody.principal.history.current.keys if key.purpose == "installation"]
    own, (low, high) = installations.own_key(changer.home, changer.member), id_range(which)
    places = installations.folders(changer.home, changer.db, changer.member)
    folder = real_path(which)
    going = [key for key in listed if low <= key.kid <= high or places.get(key.kid) == folder]
    if len(going) != 1:
        code = NodeCode.ID_AMBIGUOUS if going else NodeCode.NOT_FOUND
        raise TidingsError(code, f"{which!r} is not one installation's id or folder. See `tidings keys list`.")
    new = PrivateKey.generate("installation") if going[0].kid == own else None
    staying = [key for key in listed if key not in going] + ([new.public] if new else [])
    proposal = custody.principal.propose(clock.now(), installations=staying)
    await changer.make(staged(custody, proposal, installation=new, notify=True))
    return going[0].kid


async def join(changer: KeyChanger, invite: Invite, recovery_file: Path | None) -> None:
    member, custody = members.by_principal(changer.db, changer.member), changer.custody()
    home = custody.principal.history.current.home
    if member.address and not custody.pending:
        if home and member.address == f"{invite.name}@{invite.domain}":
            await changer.resolver.domains.introduce(invite.domain, invite.authority)
            return
        raise TidingsError(
            NodeCode.ALREADY_JOINED,
            f"This workspace is already {member.address}. To change its address, run `tidings move INVITE`. "
            "For a second one, name another folder with --home.",
        )
    await move(changer, invite, recovery_file)


async def move(changer: KeyChanger, invite: Invite, recovery_file: Path | None) -> None:
    """Move to a first home, to another, or to another name at the same one."""
    changer.require_active()
    custody = changer.custody()
    refile = recovery_file is not None or custody.principal.history.home is None

    def refiled(custody: CustodyState) -> CustodyState:
        if recovery_file is None:
            return custody
        path = recovery_files.relocate(custody.recovery_file, recovery_file, changer.home.path, changer.member)
        return replace(custody, recovery_file=path)

    if custody.pending and custody.pending.invite:
        bound_for = Link.parse(custody.pending.change.entries[-1]).entry.home
        if bound_for and bound_for.domain != invite.domain:
            raise TidingsError(
                NodeCode.CHANGE_UNFINISHED,
                f"Going to {bound_for.domain} was interrupted, and may have succeeded there. Run the command again "
                "with an invite of that domain. If it is gone, run `tidings keys recover --invite INVITE`.",
            )
        change = custody.pending.change.model_copy(update={"refile": refile or custody.pending.change.refile})
        pending = replace(custody.pending, change=change, invite=invite.text())
        await changer.make(replace(refiled(custody), pending=pending))
        return
    try:
        custody = await ready(changer)
    except TidingsError as error:
        if not error.retryable:
            raise
        advice = "If your present domain is gone for good, run `tidings keys recover --invite INVITE`."
        raise advised(error, advice) from None
    async with changer.trying(invite) as resolver:
        descriptor = await resolver.directories.vet(invite, changer.member)
    # Nothing has been written so far. Once the change is saved, it is finished by whoever next holds the lock.
    new_home = Domicile(domain=invite.domain, authority=descriptor.authority)
    if (made := custody.principal.history.current.time) > clock.now() + limits.CLOCK_SKEW:
        raise TidingsError(
            Code.CLOCK_SKEW,
            f"These keys were made while this machine's clock was fast, and no domain takes them before "
            f"{moment(made)}. To join now, make a new workspace with --home, or a new member.",
        )
    me, custody = custody.principal, refiled(custody)
    if new_home == me.history.current.home:
        change = KeyChange(entries=me.history.entries[-1:], via=None, notify=True, refile=refile)
        await changer.make(replace(custody, pending=Pending(change, invite=invite.text())))
    else:
        proposal = me.propose_home(new_home, clock.now(), descriptor.relay_domain)
        await changer.make(staged(custody, proposal, invite=invite, notify=True, refile=refile))


async def check_turn(changer: KeyChanger) -> None:
    """Find out whether the home is behind. New keys begin a new series of turns, so afterwards it is too late."""
    async with TurnTaker(changer.home, changer.db, changer.vault, Relays(changer.resolver.domains)) as turns:
        if not await turns.check(changer.member) and changer.standing().state == "active":
            changer.doubt = TidingsError(  # the change goes on, since it may be the way out of a relay that is gone
                NodeCode.TURN_UNCHECKED,
                "Your relay could not say whether another copy of this home has spoken. If this one is a snapshot, "
                "run `tidings takeover --since WHEN`, with the time when it was made.",
            )


async def ready(changer: KeyChanger) -> CustodyState:
    """Return the custody, having checked that nobody else has written to the history, and the clock is right."""
    changer.require_active()
    changer.custody()
    await changer.settle()
    if changer.history().home:
        shown = (await monitor.inspect(changer)).history
        await check_turn(changer)
        changer.require_active()
        if shown.head != changer.history().head:
            raise TidingsError(
                NodeCode.FOREIGN_ENTRY,
                f"Someone else has written entry {cid(shown.head)} of your history. Run `tidings keys revoke` first.",
            )
    return changer.custody()
