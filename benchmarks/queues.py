"""A relay alone, and NATS JetStream: ready-made envelopes go in with 64 in flight, and come out 64 at a time."""

import asyncio
import resource
import time
from contextlib import AsyncExitStack

import nats
import uvloop
from nats.js.api import RetentionPolicy, StorageType

from benchmarks.domains import Domain
from benchmarks.rig import body, median_ms, require_once
from federation import Account, Client, Message, clock
from federation.core.proofs import Prover
from federation.core.receipts import TrustedReceipt
from federation.core.requests import Collect, Settlement
from federation.core.units import Party
from federation.service.running import stop
from tidings.demo.stage import free_ports, is_listening

_AT_ONCE = 64
_AHEAD = 2048  # under a sender's quota of waiting envelopes


class Relay:
    def __init__(self, rig, database=None):
        self._rig, self._domain = rig, Domain(rig, "a.test", database).start()
        self._sender, self._recipient = uvloop.run(self._join("alice")), uvloop.run(self._join("bob"))

    def envelopes(self, count):
        async def make():
            async with Client(self._sender) as client:
                recipient = await client.resolve(self._recipient.address)
                return [one_message(client, recipient) for _ in range(count)]

        return uvloop.run(make())

    def carry(self, envelopes):
        """Envelopes a second. The sender verifies every receipt."""

        async def run():
            async with Client(self._sender) as sender, Client(self._recipient) as recipient:
                me, arrived = self._recipient.principal, []
                prover = Prover(me.id, me.home, self._recipient.installation)

                async def put(some):
                    if not all(isinstance(each, TrustedReceipt) for each in await sender.relays.submit(me.home, some)):
                        raise RuntimeError("The relay refused an envelope.")

                async def take():
                    request = Collect(limit=_AT_ONCE, wait=10, reclaim=False, skip=[])
                    leased = (await recipient.relays.collect(me.home, prover, request)).envelopes
                    settlements = [Settlement(envelope=each.envelope) for each in leased]
                    if any(each.problem for each in await recipient.relays.acknowledge(me.home, prover, settlements)):
                        raise RuntimeError("The relay refused an acknowledgement.")
                    return [each.data for each in leased]

                rate = await _pump(envelopes, put, take, arrived)
                require_once(
                    (each.data for each in envelopes), arrived + [each.data for each in await recipient.collect()]
                )
                return rate

        return uvloop.run(run())

    def idle_collectors(self, count, seconds):
        """With each waiting on a mailbox of its own: the relay's MiB, its share of a core, and ms to wake one."""

        async def wait(client, woken):
            while True:
                for leased in await client.collect(wait=25):
                    woken.put_nowait((leased.envelope, time.monotonic()))
                    await client.acknowledge(leased)

        async def run():
            accounts, woken, times = [await self._join(f"idle{number}") for number in range(count)], asyncio.Queue(), []
            async with Client(self._sender) as sender, AsyncExitStack() as stack:
                for account in accounts:
                    client = await stack.enter_async_context(Client(account))
                    await client.collect()
                    stack.push_async_callback(stop, asyncio.create_task(wait(client, woken)))
                before = self._rig.cpu()
                await asyncio.sleep(seconds)
                share = (self._rig.cpu() - before)["a.test relay"] / seconds
                for account in accounts[:: max(1, count // 100)]:
                    envelope = one_message(sender, recipient := await sender.resolve(account.address))
                    start = time.monotonic()
                    await sender.submit(envelope, recipient)
                    name, when = await asyncio.wait_for(woken.get(), 30)
                    require_once([envelope.name], [name])
                    times.append(when - start)
                    await asyncio.sleep(0.02)
                return self._rig.memory()["a.test relay"], share * 100, median_ms(times)

        resource.setrlimit(
            resource.RLIMIT_NOFILE, (min(hard := resource.getrlimit(resource.RLIMIT_NOFILE)[1], 65536), hard)
        )
        return uvloop.run(run())

    async def _join(self, name):
        async with Client(Account.create()) as client:
            await client.join(self._domain.invite(name))
            return client.account


class JetStream:
    """A file-backed work queue with a durable pull consumer."""

    def __init__(self, rig, program):
        [self._port] = free_ports(1)
        rig.start(
            "nats", program, "--jetstream", "--store_dir", "nats", "--addr", "127.0.0.1", "--port", str(self._port)
        )
        rig.until(lambda: is_listening(self._port))

    def carry(self, envelopes):
        async def run():
            async with await nats.connect(f"nats://127.0.0.1:{self._port}") as connection:
                stream, arrived = connection.jetstream(), []
                await stream.add_stream(
                    name="mail", subjects=["mail"], retention=RetentionPolicy.WORK_QUEUE, storage=StorageType.FILE
                )
                consumer = await stream.pull_subscribe("mail", durable="bob")

                async def put(some):
                    await asyncio.gather(*(stream.publish("mail", each.data) for each in some))

                async def take():
                    for each in (messages := await consumer.fetch(_AT_ONCE, timeout=10)):
                        await each.ack()
                    return [each.data for each in messages]

                rate = await _pump(envelopes, put, take, arrived)
                require_once((each.data for each in envelopes), arrived)
                return rate

        return uvloop.run(run())


def one_message(client, recipient):
    said = {"subject": "Message", "body": body(), "expect": "none", "salt": bytes(16), "time": clock.now()}
    message = Message(author=client.account.principal.id, audience=[Party(principal=recipient.principal)], **said)
    return client.seal([message], recipient)


async def _pump(envelopes, put, take, arrived):
    """Two halves are in flight, so that the client and the server work at the same time."""
    progress, starts = asyncio.Condition(), iter(range(0, len(envelopes), _AT_ONCE // 2))

    async def produce():
        for first in starts:
            async with progress:
                await progress.wait_for(lambda first=first: first - len(arrived) < _AHEAD)
            await put(envelopes[first : first + _AT_ONCE // 2])

    async def consume():
        while len(arrived) < len(envelopes):
            arrived.extend(await take())
            async with progress:
                progress.notify()

    start = time.monotonic()
    await asyncio.gather(produce(), produce(), consume())
    return len(envelopes) / (time.monotonic() - start)
