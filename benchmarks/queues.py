"""A relay alone, and NATS JetStream: ready-made envelopes go in with 64 in flight, and come out 64 at a time."""

import asyncio
import resource
import time
from contextlib import AsyncExitStack

import nats
import uvloop
from nats.js.api import RetentionPolicy, StorageType

from benchmarks.domains import Domain
from benchmarks.rig import TIDINGS, body, median_ms, require_once
from federation import Account, Client, Message, clock
from federation.core.proofs import Prover
from federation.core.receipts import TrustedReceipt
from federation.core.requests import Collect, Settlement
from federation.core.units import Party
from federation.service.running import stop
from tidings.demo.stage import free_ports, is_listening

_AT_ONCE = 64
_AHEAD = 2048  # under a sender's quota of waiting envelopes
_BALANCER = """daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off; client_body_buffer_size 1m; proxy_buffering off; proxy_http_version 1.1;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    upstream replicas { %s keepalive 64; }
    server {
        listen 127.0.0.1:%d;
        location / {
            proxy_pass http://replicas;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection $http_connection;
        }
    }
}"""


class Relay:
    def __init__(self, rig, database=None, *, mailboxes=1, replicas=1, nginx=None):
        """Each mailbox has a sender of its own. With `nginx`, that program stands before the replicas."""
        self._rig, self._domain = rig, Domain(rig, "a.test", database)
        if nginx:
            self._start_behind(nginx, replicas)
        else:
            self._domain.start()
        self._pairs = [
            (uvloop.run(self._join(f"alice{number}")), uvloop.run(self._join(f"bob{number}")))
            for number in range(mailboxes)
        ]

    def envelopes(self, count):
        """Make that many in all, in one list for each mailbox."""

        async def make(sender, recipient):
            async with Client(sender) as client:
                found = await client.resolve(recipient.address)
                return [one_message(client, found) for _ in range(max(1, count // len(self._pairs)))]

        return [uvloop.run(make(*pair)) for pair in self._pairs]

    def carry(self, envelopes):
        """Envelopes a second, for all mailboxes together."""

        async def run():
            async with AsyncExitStack() as stack:
                clients = [[await stack.enter_async_context(Client(each)) for each in pair] for pair in self._pairs]
                start = time.monotonic()
                carried = await asyncio.gather(*map(_carry, *zip(*clients, strict=True), envelopes))
                seconds = time.monotonic() - start
                for (_, recipient), sent, arrived in zip(clients, envelopes, carried, strict=True):
                    left = [each.data for each in await recipient.collect()]
                    require_once((each.data for each in sent), arrived + left)
                return sum(map(len, envelopes)) / seconds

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
            async with Client(self._pairs[0][0]) as sender, AsyncExitStack() as stack:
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

    def _start_behind(self, nginx, replicas):
        rig, domain = self._rig, self._domain
        front, ports = domain.ports[1], free_ports(replicas)
        domain.ports = [domain.ports[0], ports[0]]
        domain.start()
        for port in ports[1:]:
            where = ("--dir", domain.label, "--listen", f"127.0.0.1:{port}")
            rig.start(f"{domain.label} relay {port}", *TIDINGS, "relay", "serve", *where)
        servers = " ".join(f"server 127.0.0.1:{port};" for port in ports)
        (rig.folder / "nginx.conf").write_text(_BALANCER % (servers, front))
        rig.start("nginx", nginx, "-p", str(rig.folder), "-c", "nginx.conf", "-e", "stderr")
        rig.until(lambda: all(map(is_listening, (front, *ports))))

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
                stream = connection.jetstream()
                await stream.add_stream(
                    name="mail", subjects=["mail"], retention=RetentionPolicy.WORK_QUEUE, storage=StorageType.FILE
                )
                consumer = await stream.pull_subscribe("mail", durable="bob")

                async def put(some):
                    await asyncio.gather(*(stream.publish("mail", each.data) for each in some))

                async def take(arrive):
                    for each in (messages := await consumer.fetch(_AT_ONCE, timeout=10)):
                        await each.ack()
                    await arrive([each.data for each in messages])

                start = time.monotonic()
                arrived = await _pump(envelopes, put, take)
                rate = len(envelopes) / (time.monotonic() - start)
                require_once((each.data for each in envelopes), arrived)
                return rate

        return uvloop.run(run())


def one_message(client, recipient):
    said = {"subject": "Message", "body": body(), "expect": "none", "salt": bytes(16), "time": clock.now()}
    message = Message(author=client.account.principal.id, audience=[Party(principal=recipient.principal)], **said)
    return client.seal([message], recipient)


async def _carry(sender, recipient, envelopes):
    """Pass the envelopes through one mailbox, and return what arrived. The sender verifies every receipt."""
    me = recipient.account.principal
    prover = Prover(me.id, me.home, recipient.account.installation)

    async def put(some):
        if not all(isinstance(each, TrustedReceipt) for each in await sender.relays.submit(me.home, some)):
            raise RuntimeError("The relay refused an envelope.")

    async def acknowledge(leased):
        settlements = [Settlement(envelope=each.envelope) for each in leased]
        if any(each.problem for each in await recipient.relays.acknowledge(me.home, prover, settlements)):
            raise RuntimeError("The relay refused an acknowledgement.")

    async def take(arrive):
        request, leased = Collect(limit=_AT_ONCE, wait=10, reclaim=False, skip=[]), []

        async def keep(part):
            leased.extend(part.envelopes)
            await arrive([each.data for each in part.envelopes])

        try:
            await keep(await recipient.relays.collect(me.home, prover, request, keep))
        finally:
            if leased:
                behind.create_task(acknowledge(leased))

    # As with an installation, and with JetStream, the next collect does not wait for the acknowledgement.
    async with asyncio.TaskGroup() as behind:
        return await _pump(envelopes, put, take)


async def _pump(envelopes, put, take):
    """Return what arrived. Two halves are in flight, so that the client and the server work at the same time."""
    arrived, progress, starts = [], asyncio.Condition(), iter(range(0, len(envelopes), _AT_ONCE // 2))

    async def produce():
        for first in starts:
            async with progress:
                await progress.wait_for(lambda first=first: first - len(arrived) < _AHEAD)
            await put(envelopes[first : first + _AT_ONCE // 2])

    async def arrive(some):
        arrived.extend(some)
        async with progress:
            progress.notify_all()

    async def consume():
        while len(arrived) < len(envelopes):
            await take(arrive)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(produce()), tasks.create_task(produce())
        consuming = tasks.create_task(consume())
        async with progress:
            await progress.wait_for(lambda: len(arrived) >= len(envelopes))
        consuming.cancel()  # its last batch may not be full
    return arrived
