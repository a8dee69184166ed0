"""Runs a domain's directory, its relay, or both, from its folder."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

from federation import clock
from federation.core.errors import TidingsError
from federation.core.keys import PrivateKey
from federation.files import FileCode
from federation.service.running import Listen, in_background
from federation.service.serving import Daemon, serving, serving_metrics
from federation.service.tls import server_context
from tidings.domain.domain_file import DomainConfig, Role
from tidings.domain.folder import DomainFolder

log = logging.getLogger(__name__)


async def serve_roles(
    folder: DomainFolder, wanted: Sequence[Role], listen: Listen | None, metrics: Listen | None
) -> None:
    config, http = folder.config(), folder.config().http
    folder.require_published()
    if not (roles := [role for role in wanted if role in config.urls]):
        raise TidingsError(
            FileCode.CONFIG_INVALID,
            f"relay_domain: {config.domain} uses the relay of {config.relay_domain}, and has none to run.",
        )
    tls = (
        server_context(folder.path / http.certificate.expanduser(), folder.path / http.key.expanduser())
        if http.certificate and http.key
        else None
    )
    sites: dict[Listen, list[Role]] = defaultdict(list)
    for role in roles:
        sites[listen or Listen.of_url(config.urls[role])].append(role)
    async with AsyncExitStack() as stack:
        stack.enter_context(folder.held(alone=False))
        daemons = {role: await _start(stack, folder, config, role) for role in roles}
        if metrics:
            await stack.enter_async_context(serving_metrics(list(daemons.values()), metrics))
        for address, here in sites.items():
            prefixes = [urlsplit(config.urls[role]).path for role in here]
            await stack.enter_async_context(serving([daemons[role] for role in here], address, http, prefixes, tls))
            log.info("Serving the %s of %s on %s.", " and ".join(here), config.domain, address)
        await asyncio.Event().wait()


def _no_earlier_than_its_keys(folder: DomainFolder) -> int:
    """Give the date at which to check the keys. A slow clock is no reason not to start: it may soon be put right."""
    return max(clock.now(), *(max(key.not_before, (key.not_after or 0) + 1) for key in folder.descriptor().fields.keys))


async def _start(stack: AsyncExitStack, folder: DomainFolder, config: DomainConfig, role: Role) -> Daemon:
    folder.network()  # a mistake in a file stops us here, and not at the first message
    if role == "directory":
        from directory.daemon import Directory

        folder.keys["attestation"].signer(folder.descriptor(), _no_earlier_than_its_keys(folder))
        directory = Directory(
            folder.store(role), folder.notary(), config.directory, folder.witness_keys, folder.network
        )
        stack.push_async_callback(directory.close)
        await directory.check()
        await stack.enter_async_context(in_background(directory.cosigning.run_forever()))
        await stack.enter_async_context(in_background(directory.witness.mirror.run_forever()))
        return directory
    from relay.daemon import Relay

    def signer(time: int) -> PrivateKey:
        return folder.keys["receipt"].signer(folder.descriptor(), time)

    signer(_no_earlier_than_its_keys(folder))
    relay = Relay(config.domain, folder.store(role), signer, config.relay, folder.network)
    stack.push_async_callback(relay.close)
    await stack.enter_async_context(in_background(relay.sweep_forever()))
    await stack.enter_async_context(in_background(relay.listen_forever()))
    return relay
