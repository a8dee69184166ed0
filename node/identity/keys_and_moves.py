"""What a person can do to their keys and their address while the root key is theirs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from federation import clock
from federation.core import limits
from federation.core.entries import Action, Link
from federation.core.entries import Home as Domicile
from federation.core.errors import TidingsError
from federation.core.ids import cid, cid_range
from federation.core.invite import Invite
from federation.core.keys import PrivateKey, Purpose
from federation.core.principal import CUSTODY, Principal
from federation.service.config import NetworkFile
from node.custody import recovery_files
from node.custody.vault import Change, Kept, Pending
from node.errors import NodeCode
from node.access import member_states
from node.identity import installations
from node.identity import monitor
from node.identity.key_changes import Keeper
from node.identity.key_changes import staged
from node.access import members


def renewed(kept: Kept, base: Principal, action: Action = "update", since: int | None = None) -> Kept:
    """Custody with a pending change that replaces every key but the recovery key."""
    installation = PrivateKey.generate("installation")
    proposal = base.propose(
        clock.now(), action=action, since=since, replace=CUSTODY, installations=[installation.public]
    )
    return staged(kept, base, proposal, installation=installation, notify=True)


async def rotate(keeper: Keeper, purposes: Sequence[Purpose]) -> None:
    if keeper.vault.label(keeper.member).change:  # running it again after an interruption must not make a second
        before = keeper.vault.label(keeper.member).history.current
        await keeper.settle()
        if all(before.key(each) != keeper.vault.label(keeper.member).history.current.key(each) for each in purposes):
            return
    kept = await ready(keeper)
    await keeper.make(staged(kept, kept.principal, kept.principal.propose(clock.now(), replace=purposes)))


async def revoke(keeper: Keeper, since: int) -> None:
    """It builds on a thief's entries too, so long as they left us the root and the home."""
    member_states.require_active(keeper.db, keeper.member, "fenced")
    await keeper.settle()
    kept = keeper.vault.load(keeper.member)
    base = kept.principal
    if base.history.home:
        base = base.following((await monitor.inspect(keeper)).history)
    if not base.holds("root") or base.history.home != kept.principal.history.home:
        raise member_states.refusal("fenced")
    await keeper.make(renewed(kept, base, "revoke", since))


async def add_installation(keeper: Keeper, folder: Path) -> bytes:
    kept = await ready(keeper)
    listed = [key for key in kept.principal.history.current.keys if key.purpose == "installation"]
    folders = installations.folders(keeper.home, keeper.db, keeper.member)
    if added := [key.kid for key in listed if folders.get(key.kid) == folder != keeper.home.path]:
        return added[0]  # by an earlier run, which was interrupted
    if len(listed) >= limits.INSTALLATIONS:
        raise TidingsError(NodeCode.INPUT_INVALID, f"A principal has at most {limits.INSTALLATIONS} installations.")
    key = installations.prepare(keeper.home, keeper.db, keeper.member, folder)
    proposal = kept.principal.propose(clock.now(), installations=[*listed, key.public])
    await keeper.make(staged(kept, kept.principal, proposal))
    return key.kid


async def revoke_installation(keeper: Keeper, which: str) -> bytes:
    """`which` is a key's id or a folder. The home's own installation gets a new key."""
    kept = await ready(keeper)
    listed = [key for key in kept.principal.history.current.keys if key.purpose == "installation"]
    own, (low, high) = installations.own_key(keeper.home, keeper.member), cid_range(which) or (b"\1", b"")
    places = installations.folders(keeper.home, keeper.db, keeper.member)
    folder = Path(which).expanduser().resolve()
    going = [key for key in listed if low <= key.kid <= high or places.get(key.kid) == folder]
    if len(going) != 1:
        code = NodeCode.ID_AMBIGUOUS if going else NodeCode.NOT_FOUND
        raise TidingsError(code, f"{which!r} is not one installation's id or folder. See `tidings keys list`.")
    new = PrivateKey.generate("installation") if going[0].kid == own else None
    staying = [key for key in listed if key not in going] + ([new.public] if new else [])
    proposal = kept.principal.propose(clock.now(), installations=staying)
    await keeper.make(staged(kept, kept.principal, proposal, installation=new, notify=True))
    return going[0].kid


async def join(keeper: Keeper, invite: Invite, recovery_file: Path | None) -> None:
    member, kept = members.member(keeper.db, keeper.member), keeper.vault.load(keeper.member)
    home = kept.principal.history.current.home
    if member.address and not kept.pending:
        if home and member.address == f"{invite.name}@{invite.domain}":
            await keeper.resolver.domains.introduce(invite.domain, invite.authority)
            return
        raise TidingsError(
            NodeCode.ALREADY_JOINED,
            f"This workspace is already {member.address}. To change its address, run `tidings move INVITE`. "
            "For a second one, name another folder with --home.",
        )
    await move(keeper, invite, recovery_file)


async def move(keeper: Keeper, invite: Invite, recovery_file: Path | None) -> None:
    """To a first home, to another, or to another name at the same one."""
    member_states.require_active(keeper.db, keeper.member)
    kept = keeper.vault.load(keeper.member)
    refile = recovery_file is not None or kept.principal.history.home is None
    if recovery_file:
        path = recovery_files.relocate(kept.recovery_file, recovery_file, keeper.home.path, keeper.member)
        keeper.vault.save(kept := replace(kept, recovery_file=path))
    if kept.pending and kept.pending.invite:
        bound_for = Link.parse(kept.pending.change.entries[-1]).entry.home
        if bound_for and bound_for.domain != invite.domain:
            raise TidingsError(
                NodeCode.CHANGE_UNFINISHED,
                f"Going to {bound_for.domain} was interrupted, and may have succeeded there. Run the command again "
                "with an invite of that domain. If it is gone, run `tidings keys recover --invite INVITE`.",
            )
        NetworkFile(keeper.home.path).add_peer(invite.domain, invite.url)
        change = kept.pending.change.model_copy(update={"refile": refile or kept.pending.change.refile})
        await keeper.make(replace(kept, pending=replace(kept.pending, change=change, invite=invite.text())))
        return
    try:
        kept = await ready(keeper)
    except TidingsError as error:
        if not error.retryable:
            raise
        advice = "If your present domain is gone for good, run `tidings keys recover --invite INVITE`."
        raise TidingsError(error.code, f"{error} {advice}", retryable=True) from None
    new_home, me = await vetted(keeper, invite), kept.principal
    if new_home == me.history.current.home:
        change = Change(entries=me.history.entries[-1:], via=None, notify=True, refile=refile)
        await keeper.make(replace(kept, pending=Pending(change, invite=invite.text())))
    else:
        relay = (await keeper.resolver.domains.descriptor(new_home.domain)).relay_domain
        await keeper.make(
            staged(kept, me, me.propose_home(new_home, clock.now(), relay), invite=invite, notify=True, refile=refile)
        )


async def vetted(keeper: Keeper, invite: Invite) -> Domicile:
    network = NetworkFile(keeper.home.path)
    before = network.read().peers.get(invite.domain)
    network.add_peer(invite.domain, invite.url)
    try:
        descriptor = await keeper.resolver.directories.vet(invite, keeper.member)
    except TidingsError:
        if before:  # a false invite must not redirect a domain that we know
            network.add_peer(invite.domain, before)
        else:
            network.remove_peer(invite.domain)
        raise
    return Domicile(domain=invite.domain, authority=descriptor.authority)


async def ready(keeper: Keeper) -> Kept:
    """Custody, once it is known that nobody else has written to the history and that the clock is right."""
    member_states.require_active(keeper.db, keeper.member)
    keeper.vault.load(keeper.member)
    await keeper.settle()
    if keeper.vault.label(keeper.member).history.home:
        shown = (await monitor.inspect(keeper)).history
        member_states.require_active(keeper.db, keeper.member)
        if shown.head != keeper.vault.label(keeper.member).history.head:
            raise TidingsError(
                NodeCode.FOREIGN_ENTRY,
                f"Someone else has written entry {cid(shown.head)} of your history. Run `tidings keys revoke` first.",
            )
    return keeper.vault.load(keeper.member)
