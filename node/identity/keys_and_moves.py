"""What a person can do to their keys and their address while the root key is theirs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from federation import clock
from federation.core import limits
from federation.core.entries import Action, Domicile, Link
from federation.core.errors import TidingsError
from federation.core.ids import cid
from federation.core.invite import Invite
from federation.core.keys import PrivateKey, Purpose
from federation.core.principal import CUSTODY, Principal
from node.access import member_states, members
from node.custody import recovery_files
from node.custody.vault import CustodyState, KeyChange, Pending
from node.errors import NodeCode, invalid
from node.identity import installations, monitor
from node.identity.key_changes import KeyChanger, staged
from node.store.short_ids import id_range


def renewed(kept: CustodyState, base: Principal, action: Action = "update", since: int | None = None) -> CustodyState:
    """Custody with a pending change that replaces every key but the recovery key."""
    installation = PrivateKey.generate("installation")
    proposal = base.propose(
        clock.now(), action=action, since=since, replace=CUSTODY, installations=[installation.public]
    )
    return staged(kept, base, proposal, installation=installation, notify=True)


async def rotate(changer: KeyChanger, purposes: Sequence[Purpose]) -> None:
    if changer.vault.label(changer.member).change:  # running it again after an interruption must not make a second
        before = changer.vault.label(changer.member).history.current
        await changer.settle()
        if all(before.key(each) != changer.vault.label(changer.member).history.current.key(each) for each in purposes):
            return
    kept = await ready(changer)
    await changer.make(staged(kept, kept.principal, kept.principal.propose(clock.now(), replace=purposes)))


async def revoke(changer: KeyChanger, since: int) -> None:
    """It builds on a thief's entries too, so long as they left us the root and the home."""
    member_states.require_active(changer.db, changer.member, "fenced")
    await changer.settle()
    kept = changer.vault.load(changer.member)
    base = kept.principal
    if base.history.home:
        base = base.following((await monitor.inspect(changer)).history)
    if not base.holds("root") or base.history.home != kept.principal.history.home:
        raise member_states.refusal("fenced")
    await changer.make(renewed(kept, base, "revoke", since))


async def add_installation(changer: KeyChanger, folder: Path) -> bytes:
    kept = await ready(changer)
    listed = [key for key in kept.principal.history.current.keys if key.purpose == "installation"]
    folders = installations.folders(changer.home, changer.db, changer.member)
    if added := [key.kid for key in listed if folders.get(key.kid) == folder != changer.home.path]:
        return added[0]  # by an earlier run, which was interrupted
    if len(listed) >= limits.INSTALLATIONS:
        raise invalid(f"A principal has at most {limits.INSTALLATIONS} installations.")
    key = installations.prepare(changer.home, changer.db, changer.member, folder)
    proposal = kept.principal.propose(clock.now(), installations=[*listed, key.public])
    await changer.make(staged(kept, kept.principal, proposal))
    return key.kid


async def revoke_installation(changer: KeyChanger, which: str) -> bytes:
    """`which` is a key's id or a folder. The home's own installation gets a new key."""
    kept = await ready(changer)
    listed = [key for key in kept.principal.history.current.keys if key.purpose == "installation"]
    own, (low, high) = installations.own_key(changer.home, changer.member), id_range(which)
    places = installations.folders(changer.home, changer.db, changer.member)
    folder = Path(which).expanduser().resolve()
    going = [key for key in listed if low <= key.kid <= high or places.get(key.kid) == folder]
    if len(going) != 1:
        code = NodeCode.ID_AMBIGUOUS if going else NodeCode.NOT_FOUND
        raise TidingsError(code, f"{which!r} is not one installation's id or folder. See `tidings keys list`.")
    new = PrivateKey.generate("installation") if going[0].kid == own else None
    staying = [key for key in listed if key not in going] + ([new.public] if new else [])
    proposal = kept.principal.propose(clock.now(), installations=staying)
    await changer.make(staged(kept, kept.principal, proposal, installation=new, notify=True))
    return going[0].kid


async def join(changer: KeyChanger, invite: Invite, recovery_file: Path | None) -> None:
    member, kept = members.by_principal(changer.db, changer.member), changer.vault.load(changer.member)
    home = kept.principal.history.current.home
    if member.address and not kept.pending:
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
    """To a first home, to another, or to another name at the same one."""
    member_states.require_active(changer.db, changer.member)
    kept = changer.vault.load(changer.member)
    refile = recovery_file is not None or kept.principal.history.home is None

    def refiled(kept: CustodyState) -> CustodyState:
        if recovery_file is None:
            return kept
        return replace(
            kept,
            recovery_file=recovery_files.relocate(kept.recovery_file, recovery_file, changer.home.path, changer.member),
        )

    if kept.pending and kept.pending.invite:
        bound_for = Link.parse(kept.pending.change.entries[-1]).entry.home
        if bound_for and bound_for.domain != invite.domain:
            raise TidingsError(
                NodeCode.CHANGE_UNFINISHED,
                f"Going to {bound_for.domain} was interrupted, and may have succeeded there. Run the command again "
                "with an invite of that domain. If it is gone, run `tidings keys recover --invite INVITE`.",
            )
        change = kept.pending.change.model_copy(update={"refile": refile or kept.pending.change.refile})
        await changer.make(replace(refiled(kept), pending=replace(kept.pending, change=change, invite=invite.text())))
        return
    try:
        kept = await ready(changer)
    except TidingsError as error:
        if not error.retryable:
            raise
        advice = "If your present domain is gone for good, run `tidings keys recover --invite INVITE`."
        raise TidingsError(error.code, f"{error} {advice}", retryable=True) from None
    async with changer.trying(invite) as resolver:
        descriptor = await resolver.directories.vet(invite, changer.member)
    # Nothing has been written so far. Once the change is saved, it is finished by whoever next holds the lock.
    new_home, me, kept = Domicile(domain=invite.domain, authority=descriptor.authority), kept.principal, refiled(kept)
    if new_home == me.history.current.home:
        change = KeyChange(entries=me.history.entries[-1:], via=None, notify=True, refile=refile)
        await changer.make(replace(kept, pending=Pending(change, invite=invite.text())))
    else:
        relay = descriptor.relay_domain
        await changer.make(
            staged(kept, me, me.propose_home(new_home, clock.now(), relay), invite=invite, notify=True, refile=refile)
        )


async def ready(changer: KeyChanger) -> CustodyState:
    """Custody, once it is known that nobody else has written to the history and that the clock is right."""
    member_states.require_active(changer.db, changer.member)
    changer.vault.load(changer.member)
    await changer.settle()
    if changer.vault.label(changer.member).history.home:
        shown = (await monitor.inspect(changer)).history
        member_states.require_active(changer.db, changer.member)
        if shown.head != changer.vault.label(changer.member).history.head:
            raise TidingsError(
                NodeCode.FOREIGN_ENTRY,
                f"Someone else has written entry {cid(shown.head)} of your history. Run `tidings keys revoke` first.",
            )
    return changer.vault.load(changer.member)
