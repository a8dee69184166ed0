"""Watches over the node's own members: their history, their name, and the life of their encryption keys.

The node never builds by itself on an entry that it did not write.
"""

from dataclasses import replace

from federation import clock
from federation.client.directories import Word
from federation.core.attestation import TrustedIdentity, TrustedPointer
from federation.core.capabilities import CAPABILITIES
from federation.core.entries import Domicile
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory
from federation.core.ids import cid
from federation.core.principal import CUSTODY
from federation.core.workspaces import deciding_entry
from federation.service.transactions import Connection
from node.access import heirs, members
from node.attention import alarms
from node.errors import NodeCode
from node.identity import former_homes, holding, installations, leaving, lifetimes
from node.identity.key_changes import FORGOTTEN, KeyChanger, staged
from node.installation.collector import undrained
from node.installation.key_files import STALE_VIEW
from node.installation.spool import Spool

_EFFECTS = {
    "update": "changes your keys or your home",
    "revoke": "revokes your keys",
    "restore": "restores your workspace elsewhere",
    "recover": "was made with your recovery key",
}


async def inspect(changer: KeyChanger) -> Word:
    """Compare what the home says with what this node wrote. A difference raises an alarm, and may stop the member."""
    ours = changer.history()
    try:
        answer = await changer.look()
    except TidingsError as error:
        if error.code == Code.ATTESTATION_NOT_HOME and await _follow_home(changer):
            return await changer.look()
        if error.code in (*FORGOTTEN, Code.AUTHORITY_CHANGED, Code.LOG_ROLLBACK, Code.LOG_PROOF_INVALID):
            told = error.within("About your own domain")
            if error.code == Code.LOG_ROLLBACK:
                told.message += " If it was put back from a copy, its operator should run `tidings domain rotate log`."
            await changer.alarm(told, ours.home or "", again=True)
        raise
    if answer.history.hearings:
        answer = await _consult_arbiters(changer, answer)
    if answer.history.is_rival_of(ours):
        await _report_void_recovery(changer, answer.history)
    elif answer.history.head != ours.head:
        await _report_foreign_entry(changer, ours, answer.history)
    elif isinstance(answer, TrustedIdentity):
        await _check_name(changer, answer)
        await _check_witnesses(changer, answer.home)
    return answer


async def tend(changer: KeyChanger, answer: Word) -> None:
    """Keep the entry up to date: its encryption key, the capabilities, the home's authority key, and removals."""
    history, now = answer.history, clock.now()
    if history.head != changer.history().head:
        return  # building on someone else's entry is for a person to decide
    if now - lifetimes.listed_since(history)[history.current.key("encryption").kid] >= lifetimes.ACTIVE:
        custody = changer.custody()
        await changer.make(staged(custody, custody.principal.propose(now, replace=["encryption"])))
    # The first entry to list them all would make a member their own for good, so `succession` writes that one.
    is_decided = deciding_entry(history) or changer.member == members.owner(changer.db).principal
    if is_decided and set(history.current.capabilities or ()) != set(CAPABILITIES):
        custody = changer.custody()
        await changer.make(staged(custody, custody.principal.propose(now, capabilities=CAPABILITIES)))
    await _follow_home(changer)
    await leaving.mark(changer)
    await _check_held(changer)


async def destroy_spent_keys(changer: KeyChanger, spool: Spool) -> None:
    """Destroy each encryption key whose envelopes have all been opened or have expired, if the date is confirmed."""
    summary, now = changer.summary(), clock.now()
    if summary.change or not any(now >= time + STALE_VIEW for time in summary.retired.values()):
        return
    if not clock.agrees_with(summary.history.home or ""):
        return
    # In this order: an envelope is in some spool before it leaves the mailbox.
    boxes = [box for box in undrained(spool) if box.prover.principal == changer.member]
    emptied = min((spool.seen_empty(changer.member, box.relay) for box in boxes), default=0)
    if not await installations.gather(changer.db, spool):
        emptied = 0
    spent = {
        kid
        for kid, time in summary.retired.items()
        if now >= time + lifetimes.RETIRED or (emptied >= time + STALE_VIEW and not spool.waits_for(kid))
    }
    if spent:
        custody = changer.custody()
        keys = tuple(key for key in custody.principal.keys if key.kid not in spent)
        retired = {kid: time for kid, time in custody.retired.items() if kid not in spent}
        changer.vault.save(replace(custody, principal=replace(custody.principal, keys=keys), retired=retired))


def foreign_entry(name: bytes, doing: str, *, recovery: bool = False) -> TidingsError:
    options = "--since WHEN --new-recovery-file NEW" if recovery else "--since WHEN"
    return TidingsError(
        NodeCode.FOREIGN_ENTRY,
        f"Your key history has an entry that this node did not write ({cid(name)}). It {doing}. If that was not you, "
        f"your keys are stolen: run `tidings keys recover --recovery-file FILE {options}`.",
    )


def void_recovery(winner: TrustedHistory) -> TidingsError:
    return TidingsError(
        Code.RECOVERY_VOID,
        f"Your recovery is void, so this home has stopped: another, which makes {winner.home} your home, was logged "
        "first. Contacts mark as suspect what was sent from here. If the other was yours too, use the home that made "
        "it, or run `tidings keys recover` with your newest recovery file. If not, someone has a copy of your file.",
    )


async def _report_foreign_entry(changer: KeyChanger, ours: TrustedHistory, shown: TrustedHistory) -> None:
    last, current = shown.links[-1], shown.current
    doing = f"moves you to {shown.home}" if shown.home != ours.home else _EFFECTS[current.action]
    await changer.alarm(foreign_entry(last.name, doing, recovery=shown.recovered > ours.recovered), last.name.hex())
    needed = {installations.own_key(changer.home, changer.member), *(ours.current.key(each).kid for each in CUSTODY)}
    if shown.home != ours.home or not needed <= {key.kid for key in current.keys}:
        await _stop(changer)


async def _consult_arbiters(changer: KeyChanger, answer: Word) -> Word:
    """Ask those who may have logged a rival of our recovery, as our contacts do."""
    history = await changer.resolver.ask_around(answer.history)
    return answer if history.head == answer.history.head else TrustedPointer(history, answer.attestation)


async def _report_void_recovery(changer: KeyChanger, winner: TrustedHistory) -> None:
    await changer.alarm(void_recovery(winner), winner.head.hex())
    await changer.db.write(lambda db: former_homes.forget(db, changer.member))
    await _stop(changer)


async def _stop(changer: KeyChanger) -> None:
    await changer.note(state="fenced")
    await installations.halt(changer.home, changer.db, changer.member, elsewhere_too=False)


async def _check_name(changer: KeyChanger, identity: TrustedIdentity) -> None:
    member = members.by_principal(changer.db, heirs.author(changer.db, changer.member))
    address, option = member.address or "", "" if member == members.owner(changer.db) else f" --member {member.name}"

    def store(db: Connection) -> None:
        changer.remember(db, identity)
        if not identity.attestation.suspended:
            alarms.resolve(db, changer.member, [Code.NAME_SUSPENDED, Code.AUTHORITY_CHANGED, Code.PRINCIPAL_UNKNOWN])

    await changer.db.write(store)
    if identity.address != address:
        message = (
            f"{identity.home} no longer gives you the name {address}. Your keys and workspace are still yours: "
            f"ask its operator why, or take another address with `tidings move INVITE{option}`."
        )
        await changer.alarm(TidingsError(NodeCode.NAME_LOST, message), address)
    if identity.attestation.suspended:
        message = f"The operator of {identity.home} has suspended {address}. Mail waits, both ways."
        await changer.alarm(TidingsError(Code.NAME_SUSPENDED, message), address, again=True)


async def _check_held(changer: KeyChanger) -> None:
    """Keep an alarm standing while a file that the owner has replaced still recovers the member."""
    db, member = changer.db, changer.member
    owner = (
        changer.vault.label(members.owner(db).principal).history if holding.is_held(db, changer.vault, member) else None
    )
    if owner and owner.current.key("recovery") != changer.history().current.key("recovery"):
        message = (
            f"The owner's old recovery file still recovers {members.by_principal(db, member).name}. Run "
            "`tidings keys recover --recovery-file OLD --new-recovery-file NEW` again, with the same two files."
        )
        error = TidingsError(NodeCode.CHANGE_UNFINISHED, message)
        await db.write(lambda db: alarms.sound(db, error, member.hex(), member=member, again=True))


async def _check_witnesses(changer: KeyChanger, home: str) -> None:
    """Hold the member's own home to the quorum. Without that, the log that this node reads may be one made for it."""
    if shortfall := changer.resolver.directories.witnesses.last_shortfall(home, changer.member):
        await changer.alarm(shortfall.within("Others may be shown another log of your domain"), home, again=True)
    else:
        await changer.db.write(lambda db: alarms.resolve(db, changer.member, [Code.LOG_UNWITNESSED]))


async def _follow_home(changer: KeyChanger) -> bool:
    """Record the home's present fingerprint, which we know by a handover or a person's repin; and its present relay."""
    current = changer.history().current
    if current.home is None:
        return False
    descriptor = await changer.resolver.domains.descriptor(current.home.domain)
    if (descriptor.authority, descriptor.relay_domain) == (current.home.authority, current.relay):
        return False
    custody, home = changer.custody(), Domicile(domain=descriptor.domain, authority=descriptor.authority)
    await changer.make(
        staged(custody, custody.principal.propose(clock.now(), home=home, relay=descriptor.relay_domain))
    )
    return True
