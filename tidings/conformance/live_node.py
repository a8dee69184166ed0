"""Tests a live node by exchanging mail with one of its members, as two principals that are made for the purpose."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from federation import Account, Client
from federation.core.capabilities import CAPABILITIES
from federation.core.errors import Code, TidingsError
from federation.core.invite import Invite
from federation.core.units import Disposition
from node.errors import NodeCode
from tidings.conformance.live import Nonconforming, expect, run_checks, vet
from tidings.conformance.node_as_author import AuthorChecks
from tidings.conformance.node_as_reader import ReaderChecks
from tidings.conformance.pen_pal import PenPal
from tidings.conformance.report import Report


async def examine(
    address: str,
    invites: tuple[Invite, Invite],
    peers: Mapping[str, str],
    share: list[str] | None,
    ca_file: Path | None,
) -> Report:
    """The node must accept mail from the address of the first invite."""
    if share and not shutil.which(share[0]):
        raise TidingsError(NodeCode.INPUT_INVALID, f"The command {share[0]!r} of --share was not found.")
    peers = {**peers, **{each.domain: each.url for each in invites}}
    async with (
        Client(Account.create(), peers=peers, ca_file=ca_file) as one,
        Client(Account.create(), peers=peers, ca_file=ca_file) as other,
    ):
        node = await one.resolve(address)
        await vet((one, invites[0]), (other, invites[1]))
        friend, stranger = PenPal(one, node), PenPal(other, node)
        for pal, invite in zip((friend, stranger), invites, strict=True):
            await pal.client.join(invite.text())
            await pal.change_history(capabilities=CAPABILITIES)
        await _greet(friend)
        report = await run_checks(ReaderChecks(friend, stranger), at_once=True)
        for suite in (AuthorChecks(friend, stranger, share), _LastChecks(friend, stranger)):
            await run_checks(suite, report=report)
        return report


async def _greet(friend: PenPal) -> None:
    """Stop early if no check could pass, since each would wait for its answer in vain."""
    needs = f"{friend.node.address} must be running, reach the invites' domains, and accept mail from the first"
    try:
        await friend.gets("ingested", "A sound message", friend.message())
    except (Nonconforming, TidingsError) as error:
        advice = f"Nothing was tested. {needs}, {friend.client.account.address}. {error}"
        raise TidingsError(NodeCode.NOT_CONFORMING, advice) from None


class _LastChecks:
    def __init__(self, friend: PenPal, stranger: PenPal) -> None:
        self._friend, self._stranger = friend, stranger

    async def follows_a_senders_history(self) -> None:
        pal = self._friend
        recoveries, position = pal.client.account.principal.history.epoch
        early = pal.record(order=[recoveries, position + 1, 0])
        await pal.gets(Code.OBJECT_INVALID, "A statement from the next entry", early)
        await pal.change_history(replace=["signing"])
        await pal.gets("ingested", "That statement, under the next entry and its key,", early)

    async def sends_only_what_is_sound(self) -> None:
        for pal in (self._friend, self._stranger):
            for fault in pal.of_kind(TidingsError):
                expect(fault.code == Code.UNIT_UNSUPPORTED, f"It sent a faulty unit: {fault.message} [{fault.code}]")
            answered = {each.unit for disposition in pal.of_kind(Disposition) for each in disposition.outcomes}
            expect(answered <= pal.sent, "It answered a principal about a unit which that one had not sent.")
