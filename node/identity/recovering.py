"""Taking a principal back with its recovery key, from whoever has its other keys and wherever they have taken it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from federation import clock
from federation.client.resolver import Resolver
from federation.core.capabilities import CAPABILITIES
from federation.core.entries import Domicile
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory, judge_history, reread_history
from federation.core.invite import Invite
from federation.core.keys import PrivateKey
from federation.core.principal import CUSTODY, Principal
from federation.files import StoredKey, require_absent
from node.custody.recovery_files import RecoveryFile
from node.custody.vault import CustodyState, KeyChange, Pending
from node.errors import NodeCode

_SEARCH_SECONDS = 15
_HOMES_TOLD = 16


@dataclass(frozen=True)
class Recovery:
    path: Path
    file: RecoveryFile
    since: int
    invite: Invite | None
    new_file: Path | None = None
    """Where a new recovery key goes, if the old is to be replaced."""

    @property
    def history(self) -> TrustedHistory:
        return reread_history(self.file.history)

    def peers(self, listed: dict[str, str]) -> dict[str, str]:
        """Add the URLs of the file and the invite to those that a person has listed."""
        home = self.history.home
        return (
            ({home: self.file.home_url} if home and self.file.home_url else {})
            | listed
            | ({self.invite.domain: self.invite.url} if self.invite else {})
        )


async def prepare(resolver: Resolver, recovery: Recovery, custody: CustodyState | None) -> CustodyState:
    """Return the custody, which is new if there was none, with the recovery as its pending change."""
    filed, now = recovery.history, clock.now()
    if recovery.new_file:
        require_absent(recovery.new_file)
    own = [] if custody is None else [custody.principal.history, *_pending_recovery(custody)]
    shown = await _published(resolver, [filed, *own])
    base = _trusted(recovery, own, shown)
    home = await _home(resolver, recovery, base)
    installation = PrivateKey.generate("installation")
    new_key = PrivateKey.generate("recovery") if recovery.new_file else None
    proposal = Principal(base, ()).propose(
        now,
        action="recover",
        since=min(recovery.since, now),
        replace=CUSTODY,
        installations=[installation.public],
        home=home,
        relay=(await resolver.domains.descriptor(home.domain)).relay_domain if home else None,
        recovery=new_key.public if new_key else None,
        capabilities=CAPABILITIES,
        signer=recovery.file.key.key(),
    )
    history = judge_history(base, [proposal.entry], now)
    if new_key and recovery.new_file:  # on disk before the entry that needs it leaves
        file = recovery.file.model_copy(update={"key": StoredKey.of(new_key), "history": history.entries})
        file.save(recovery.new_file, replace=False)
    others = dict.fromkeys(domain for each in (*shown, base, *own) for domain in each.homes() if domain != history.home)
    change = KeyChange(
        entries=history.entries,
        via=None if recovery.invite else history.home,
        notify=True,
        reseal=True,
        refile=True,
        tell=list(others)[:_HOMES_TOLD],
    )
    pending = Pending(change, installation, recovery.invite.text() if recovery.invite else None)
    custody = custody or CustodyState(Principal(base, ()), recovery.path)
    principal = replace(custody.principal, keys=(*custody.principal.keys, *proposal.keys))
    return replace(custody, principal=principal, recovery_file=recovery.new_file or recovery.path, pending=pending)


def _pending_recovery(custody: CustodyState) -> list[TrustedHistory]:
    """List an interrupted recovery. It may have been taken, and nothing can override it, so the next follows it."""
    with suppress(TidingsError):
        if custody.pending and (history := reread_history(custody.pending.change.entries)).current.action == "recover":
            return [history]
    return []


async def _published(resolver: Resolver, histories: list[TrustedHistory]) -> list[TrustedHistory]:
    """Ask the directories that can still be reached for the history."""
    principal = histories[0].principal

    async def ask(home: str) -> None:
        with suppress(TidingsError, TimeoutError):
            async with asyncio.timeout(_SEARCH_SECONDS):
                await resolver.directories.lookup(home, principal)
                await resolver.by_principal(principal, home)

    await asyncio.gather(*map(ask, {history.home for history in histories if history.home}))
    pinned = await resolver.directories.pinned(principal)
    return [pinned] if pinned else []


def _trusted(recovery: Recovery, own: list[TrustedHistory], shown: list[TrustedHistory]) -> TrustedHistory:
    """Choose the entries to keep: the file's, this home's, any recovery's, and moves from before `since`."""
    base, key = recovery.history, recovery.file.key.key().public
    for history in (*own, *shown):
        recovered = history.through(history.recovered)
        if history.recovered and not base.has(recovered.head):
            if recovered.current.key("recovery") == key:
                base = recovered
            elif any(link.entry.key("recovery") == key for link in recovered.links):
                raise TidingsError(
                    Code.KEY_INACTIVE, f"A later recovery has replaced the key in {recovery.path}. Use the newer file."
                )
        if history.has(base.head) and history in own:
            base = history
        elif history.has(base.head):
            for link in history.links[base.current.position + 1 :]:
                if link.entry.home != base.current.home:
                    if base.home and (link.accepted or 0) >= recovery.since:
                        break
                    base = history.through(link.entry.position)
    return base


async def _home(resolver: Resolver, recovery: Recovery, base: TrustedHistory) -> Domicile | None:
    """Find the home to recover at. It is asked first, so that no entry is made which it would refuse."""
    if invite := recovery.invite:
        descriptor = await resolver.directories.vet(invite, base.principal)
        return Domicile(domain=invite.domain, authority=descriptor.authority)
    advice = "If it is gone or hostile, get an invite from any domain, and add --invite INVITE."
    if (home := base.current.home) is None:
        raise TidingsError(
            NodeCode.NOT_JOINED, f"{recovery.path} does not say where your home is. Add --invite INVITE."
        )
    try:
        await resolver.domains.introduce(home.domain, home.authority)
        await resolver.logs.refresh(home.domain)
    except TidingsError as error:
        message = f"Your home is {home.domain}. {error} {advice}"
        raise TidingsError(error.code, message, retryable=error.retryable) from None
    return home
