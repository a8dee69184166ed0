"""Finds whose keys speak for a correspondent: their own, or an heir's if they have left their workspace.

Mail looks nobody up in any other way. A history with no recovery costs nothing more than its lookup.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from federation import clock
from federation.client import tenures
from federation.client.memo import Recent
from federation.client.resolver import Resolver
from federation.client.tenures import TenureFinding
from federation.core import cbor, workspaces
from federation.core.attestation import TrustedIdentity
from federation.core.envelope import Envelope
from federation.core.errors import Code, TidingsError
from federation.core.history import TrustedHistory
from federation.core.recoveries import is_accepted
from federation.core.workspaces import TrustedSuccession
from federation.service.transactions import Connection
from node.errors import NodeCode
from node.mail import correspondents, departures
from node.mail.departures import Departure, Ruling

_REMEMBERED = 4096


class Identifier:
    def __init__(self, db: Connection, resolver: Resolver) -> None:
        self._db, self._resolver = db, resolver
        self._judged: Recent[bytes, bytes] = Recent(_REMEMBERED)
        """The attestation under which each principal's former homes were last asked."""
        self._successions: Recent[bytes, TrustedSuccession] = Recent(64)

    async def recipient(self, principal: bytes, home: str) -> TrustedIdentity:
        """Return the identity to seal for. It raises `name_withheld` while a workspace has yet to appoint an heir."""
        known = departures.find(self._db, principal)
        if known and known.principal != principal:
            return await self._resolver.by_principal(known.principal, home)
        if not (known and known.verdict == "withheld"):
            try:
                identity = await self._resolver.by_principal(principal, home)
            except TidingsError:  # a leaver's new home need not answer for the heir to be found
                pinned = await self._resolver.directories.pinned(principal)
                if not (pinned and await self._is_withheld(pinned, None)):
                    raise
            else:
                if not await self._is_withheld(identity.history, identity.attestation_data):
                    return identity
        return await self._heir_of(principal, home)

    async def sender(self, envelope: Envelope) -> tuple[TrustedIdentity, bool]:
        """Return the sender's identity, and whether it is a leaver's, who has no say here."""
        identity = await self._resolver.sender_of(envelope)
        if identity.history.succeeds:
            return await self._as_heir(identity), False
        return identity, await self._is_withheld(identity.history, identity.attestation_data)

    async def holder(self, address: str) -> bytes:
        """Return the principal whom an address means here."""
        held = await self._resolver.holder(address)
        history = await self._resolver.directories.pinned(held.principal)
        if history and history.succeeds:
            return (await self._as_heir(await self._resolver.by_principal(held.principal, held.domain))).author
        if history and await self._is_withheld(history, None):
            known = departures.find(self._db, held.principal)
            if known and (branch := known.claimed()) and held.domain not in branch.homes():
                problem = f"{address} has left a workspace, and their identity is still that workspace's here."
                raise TidingsError(NodeCode.NAME_CHANGED, f"{problem} They can `tidings join` with a new one.")
        return held.principal

    def forget(self, principal: bytes) -> None:
        """Ask again next time, about the principal or its heir."""
        succession = self._succession(departures.find(self._db, principal))
        self._resolver.forget(succession.appointment.heir if succession else principal)

    async def _is_withheld(self, history: TrustedHistory, attestation: bytes | None) -> bool:
        """Judge a principal's recoveries. Until that is settled, the former homes are asked once an attestation."""
        if not history.recovered:
            return False
        known = departures.find(self._db, history.principal)
        is_settled = known and known.verdict in ("own", "stranger") and known.recovery == _last_recovery(history)
        if is_settled or not (known or workspaces.doubtful_recoveries(history)):
            return False
        if not (known and attestation and self._judged.get(history.principal) == attestation):
            known = await self._judge(history)
            self._judged.put(history.principal, attestation or b"")
        return bool(known and known.verdict == "withheld")

    async def _heir_of(self, principal: bytes, home: str) -> TrustedIdentity:
        heir = await self._appointed(principal)
        if heir is None or self._judged.get(heir.principal) != heir.attestation_data:
            known = await self._judge_afresh(principal, home, heir.home if heir else None, look=heir is None)
            if known and known.verdict != "withheld":
                return await self._resolver.by_principal(principal, home)
            heir = await self._appointed(principal)
        if heir is None:
            raise _no_heir()
        self._judged.put(heir.principal, heir.attestation_data)
        return heir

    async def _as_heir(self, heir: TrustedIdentity) -> TrustedIdentity:
        """Let an heir speak for its member. It is only itself if the member, or it, is known here in another way."""
        member = heir.history.succeeds or b""
        known = departures.find(self._db, member)
        succession = self._succession(known)
        is_appointed = succession and succession.appointment.heir == heir.principal
        if not is_appointed and departures.is_pinned(self._db, heir.principal):
            return heir
        if not is_appointed or self._judged.get(heir.principal) != heir.attestation_data:
            known = await self._judge_afresh(member, heir.home, heir.home, look=not is_appointed)
            succession = self._succession(known)
        if known and known.verdict == "stranger":
            return heir
        if succession is None or succession.appointment.heir != heir.principal:
            problem = "The sender says that it is a member's heir, and no appointment of it could be confirmed."
            raise TidingsError(Code.SUCCESSION_INVALID, problem, retryable=True)
        self._judged.put(heir.principal, heir.attestation_data)
        return succession.vouch_for(heir)

    async def _appointed(self, principal: bytes) -> TrustedIdentity | None:
        known = departures.find(self._db, principal)
        if not (known and (succession := self._succession(known))):
            return None
        return succession.vouch_for(await self._resolver.by_principal(succession.appointment.heir, known.home or ""))

    def _succession(self, known: Departure | None) -> TrustedSuccession | None:
        if not (known and known.succession and known.verdict == "withheld"):
            return None
        succession = self._successions.get(known.principal)
        if succession is None or succession.data != known.succession:
            succession = workspaces.reread_succession(known.succession)
            self._successions.put(known.principal, succession)
        return succession

    async def _judge_afresh(self, member: bytes, home: str, heirs_home: str | None, *, look: bool) -> Departure | None:
        """Judge a member's pinned history again. With `look`, a later one is asked for first."""
        if look:
            self._resolver.forget(member)
            await self._resolver.at_former_home(home, partial(self._resolver.directories.lookup, home, member))
            if not ((history := await self._resolver.directories.pinned(member)) and history.recovered):
                with suppress(TidingsError):
                    await self._resolver.by_principal(member, home)
        history = await self._resolver.directories.pinned(member)
        known = departures.find(self._db, member)
        if history is None or not history.recovered or (known and _is_final(known, history)):
            return known
        return await self._judge(history, heirs_home)

    async def _judge(self, history: TrustedHistory, heirs_home: str | None = None) -> Departure:
        before = departures.find(self._db, history.principal)
        finding = await tenures.inquire(self._resolver, history, before.claimed() if before else None, heirs_home)
        branch = None if finding.is_void else finding.branch
        appointed = await self._latest_appointed(finding, self._succession(before)) if branch else None

        def note(db: Connection) -> Departure:
            known = departures.find(db, history.principal)
            if known and known != before:
                return known  # another task has judged it meanwhile
            verdict = _verdict(db, known, branch, finding, is_by_heir=bool(heirs_home and appointed))
            found = Departure(history.principal, verdict, _last_recovery(history), _first_seen(known, history))
            if branch and verdict == "withheld":
                home, succession = appointed or (None, None)
                home = home or (known.home if known else None)
                found = replace(found, home=home, branch=cbor.encode(branch.entries), succession=succession)
            if found != known:
                departures.store(db, found)
                _take_effect(db, known, found, history, branch)
            return found

        return await self._db.write(note)

    async def _latest_appointed(
        self, finding: TenureFinding, earlier: TrustedSuccession | None
    ) -> tuple[str | None, bytes] | None:
        """Return the succession that stands, with the domain that has shown it if it is new."""
        assert finding.branch
        best, home = earlier if earlier and earlier.rests_on(finding.branch) else None, None
        for domain, data in finding.successions.items():
            if not (best and best.data == data):
                with suppress(TidingsError):
                    succession = await tenures.confirm(self._resolver, data, finding.branch, domain)
                    if best:
                        succession.require_no_older_than(best)
                    best, home = succession, domain
        return (home, best.data) if best else None


def _verdict(
    db: Connection, known: Departure | None, branch: TrustedHistory | None, finding: TenureFinding, *, is_by_heir: bool
) -> Ruling:
    if branch is None:
        return "own" if finding.is_complete or finding.is_void else "open"
    if known and known.verdict == "withheld":
        return "withheld"
    how = departures.how_known(db, branch)
    return "withheld" if how == "as a member" or (is_by_heir and how is None) else "stranger"


def _take_effect(
    db: Connection, known: Departure | None, found: Departure, history: TrustedHistory, branch: TrustedHistory | None
) -> None:
    """Undo the trust in whoever has spoken for the principal here, and no longer does."""
    was_withheld = bool(known and known.verdict == "withheld")
    if branch and found.verdict == "withheld" and not was_withheld:
        correspondents.disown_leaver(db, history, branch, found.seen)
    elif known and was_withheld and known.succession and found.verdict != "withheld":
        correspondents.disown_heirs(db, history, known.seen)


def _is_final(known: Departure, history: TrustedHistory) -> bool:
    """Say whether a home that knows of workspaces has let the principal go. It cannot claim them afterwards."""
    is_stamped = all(
        is_accepted(history.links, each.entry.position) for each in workspaces.doubtful_recoveries(history)
    )
    return known.verdict == "own" and known.recovery == _last_recovery(history) and is_stamped


def _first_seen(known: Departure | None, history: TrustedHistory) -> int:
    """Say since when the recovery may have been followed here. An earlier version kept no note of that."""
    if known and (known.verdict != "own" or known.recovery == _last_recovery(history)):
        return known.seen
    last = history.links[history.recovered]
    return min(clock.now(), last.stamp.time if last.stamp else last.entry.time)


def _last_recovery(history: TrustedHistory) -> bytes:
    return history.links[history.recovered].name


def _no_heir() -> TidingsError:
    return TidingsError(
        Code.NAME_WITHHELD, "The holder of that name has left its workspace. Mail waits until the workspace takes over."
    )
