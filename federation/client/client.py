"""The library's front door: one principal's whole side of the protocol, with no workspace and no retries."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from federation import clock
from federation.client.account import Account
from federation.client.domains import Domains
from federation.client.http import Http
from federation.client.network import Network, parse_scope
from federation.client.relays import Relays
from federation.client.resolver import Resolver
from federation.core import cose, limits, names
from federation.core.attestation import TrustedIdentity
from federation.core.entries import Domicile
from federation.core.envelope import Envelope, authenticate, check_times, parse_envelope, seal, unseal
from federation.core.errors import Code, TidingsError
from federation.core.invite import Invite
from federation.core.proofs import Prover
from federation.core.quorums import Quorum
from federation.core.receipts import TrustedReceipt
from federation.core.requests import Collect, Leased, Settlement
from federation.core.units import (
    Admission,
    Content,
    Disposition,
    Expectation,
    Message,
    Outcome,
    Party,
    Unanswered,
    Unit,
    judge_unit,
)


@dataclass(frozen=True)
class Mail:
    """One unit of a verified envelope. `name` is the same each time it is sent, so it tells a duplicate."""

    sender: TrustedIdentity
    name: bytes
    content: Content | TidingsError
    """An error stands for a unit that is faulty or of an unknown kind. Its neighbours are as good as ever."""


class Client:
    def __init__(
        self,
        account: Account,
        *,
        peers: Mapping[str, str] | None = None,
        ca_file: Path | None = None,
        quorum: Mapping[str, Quorum] | None = None,
        trust_proxy: bool = False,
    ) -> None:
        """`peers` gives the URLs of domains that have no public address, and `ca_file` a private authority to trust.

        `quorum` gives the witnesses that a domain's log must have. That of `*` is for every other domain.
        With `trust_proxy`, an outbound proxy resolves names, and must itself keep requests from private addresses.
        """
        quorums = {parse_scope(scope): each for scope, each in (quorum or {}).items()}
        self.account = account
        account.peers.update({names.parse_domain(name): names.parse_url(url) for name, url in (peers or {}).items()})
        http = Http(lambda: Network(account.peers, ca_file=ca_file, quorums=quorums, trust_proxy=trust_proxy))
        domains = Domains(http, account.pins)
        self.resolver = Resolver(domains)
        self.relays = Relays(domains)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.resolver.close()

    async def join(self, invite: str) -> TrustedIdentity:
        """Register at the invite's domain. After a failure, call it again."""
        parsed, account = Invite.parse(invite), self.account
        account.peers[parsed.domain] = parsed.url
        if (home := account.principal.history.home) not in (None, parsed.domain):
            raise TidingsError(Code.ATTESTATION_NOT_HOME, f"The home of this principal is {home}.")
        descriptor = await self.resolver.directories.vet(parsed, account.principal.id)
        if home is None:
            first = Domicile(domain=parsed.domain, authority=descriptor.authority)
            proposal = account.principal.propose_home(first, clock.now(), descriptor.relay_domain)
            account.principal = account.principal.after(proposal, clock.now())
        me = account.principal
        await self.resolver.directories.register(parsed, me.history, me.claim(parsed.name))
        identity = await self.resolver.by_principal(me.id, me.home)
        account.address = identity.address
        return identity

    async def resolve(self, address: str) -> TrustedIdentity:
        return await self.resolver.by_address(names.parse_address(address))

    def seal(self, units: Sequence[Unit], recipient: TrustedIdentity) -> Envelope:
        now = clock.now()
        me, payloads, pinned = self.account.principal, [unit.encode() for unit in units], self.account.pins.checkpoints
        checkpoints = [pinned[domain] for domain in {me.home, recipient.home} if domain in pinned]
        return seal(payloads, me, recipient, now, now + limits.ENVELOPE_LIFETIME, checkpoints)

    async def submit(self, envelope: Envelope, recipient: TrustedIdentity) -> TrustedReceipt:
        [answer] = await self.relays.submit(recipient.relay, [envelope])
        if isinstance(answer, TidingsError):
            raise answer
        return answer

    async def send(
        self, address: str, *, subject: str, body: str, expect: Expectation = "none", reply_to: bytes | None = None
    ) -> Message:
        """Resolve, seal and submit one message. When this returns, the recipient's relay has it on disk."""
        recipient = await self.resolve(address)
        fields = {"subject": subject, "body": body, "expect": expect, "reply_to": reply_to}
        message = Message.read({**self._addressed(recipient), **fields})
        await self.submit(self.seal([message], recipient), recipient)
        return message

    async def collect(self, *, wait: int = 0) -> list[Leased]:
        """The envelopes that wait in the mailbox. Each comes back until it is acknowledged."""
        request = Collect.read({"limit": limits.REQUEST_ENVELOPES, "wait": wait, "reclaim": False, "skip": []})
        return (await self.relays.collect(self._relay(), self._installation(), request)).envelopes

    async def open(self, leased: Leased) -> list[Mail]:
        """Verify an envelope and all its units."""
        me, envelope = self.account.principal, parse_envelope(leased.data)
        check_times(envelope, clock.now())
        sender = await self.resolver.sender_of(envelope)
        trusted = authenticate(envelope, sender, clock.now())
        mail = []
        for signed in [cose.parse("unit", data) for data in unseal(trusted, me.id, me.keys).units]:
            try:
                unit = judge_unit(signed, trusted.key, sender.history, me.id, [self.account.address])
                mail.append(Mail(sender, unit.name, unit.content))
            except TidingsError as fault:
                mail.append(Mail(sender, signed.name, fault))
        return mail

    async def acknowledge(self, leased: Leased) -> None:
        """Tell the relay that the envelope is stored. The relay then deletes it."""
        settlement = Settlement(envelope=leased.envelope)
        [result] = await self.relays.acknowledge(self._relay(), self._installation(), [settlement])
        if result.problem:
            raise result.problem.error("The relay")

    async def confirm(self, mail: Mail, admission: Admission = "ingested") -> None:
        """Tell a message's sender what became of it. A node keeps sending it until it hears."""
        if isinstance(mail.content, Unanswered):
            return
        sender = await self.resolver.by_principal(mail.sender.principal, mail.sender.home)
        code = str(mail.content.code) if isinstance(mail.content, TidingsError) else None
        outcomes = [Outcome(unit=mail.name, admission="refused" if code else admission, code=code)]
        disposition = Disposition.read({**self._addressed(sender), "outcomes": outcomes, "resend": []})
        await self.submit(self.seal([disposition], sender), sender)

    def _addressed(self, recipient: TrustedIdentity) -> dict[str, object]:
        audience = [Party(address=recipient.address, principal=recipient.principal)]
        return {"author": self.account.principal.id, "audience": audience, "salt": os.urandom(16), "time": clock.now()}

    def _relay(self) -> str:
        if (relay := self.account.principal.history.current.relay) is None:
            raise TidingsError(Code.MAILBOX_UNKNOWN, "This principal has not joined a domain.")
        return relay

    def _installation(self) -> Prover:
        return Prover(self.account.principal.id, self.account.principal.home, self.account.installation)
