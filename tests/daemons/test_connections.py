"""An open connection to a relay: what it saves, what it refuses, and how it ends."""

import asyncio
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from functools import partial

import aiohttp
import pytest
from aiohttp import web

from federation import Account, Client, clock
from federation.client import calling
from federation.core import cbor, limits
from federation.core.frames import Call, Greeting, Reply
from federation.core.requests import Collect, Collected, Submit
from federation.core.turns import make_beacon, next_turn
from federation.service.connections import listening
from federation.service.running import Listen
from tests.daemons.test_relay import Post
from tests.kit import header_of, refused, wrap
from tests.proxy import Proxy
from tests.servers import Authority, Nginx
from tests.world import free_port, get

IMPATIENT = "from federation.core import limits; limits.CONNECTION_SILENCE = 1"
NARROW = "from federation.core import limits; limits.CONNECTION_CALLS, limits.CONNECTION_MAILBOXES = 4, 1"
UPGRADE = (
    b"GET /v1/relay/connect HTTP/1.1\r\nHost: b.test\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)


@pytest.fixture(scope="module")
def engine():
    """A connection has no SQL of its own. `test_replicas` takes one through PostgreSQL."""
    return "sqlite"


@pytest.fixture(scope="module")
def domains(shared_world):
    a, b = shared_world.domain("a.test"), shared_world.domain("b.test")
    return shared_world.start(a, b, prelude=NARROW)


@asynccontextmanager
async def posting(a, b):
    async with await a.client() as alice, await b.client() as bob:
        yield Post(alice, bob, await alice.resolve(bob.account.address))


@pytest.fixture
async def post(domains):
    async with posting(*domains) as post:
        yield post


def collecting(wait=0, **changes):
    return Collect(**{"limit": 256, "wait": wait, "reclaim": False, "skip": [], **changes})


async def no_more(part):
    raise AssertionError(part)


async def stay(post, wait=0, early=no_more, **changes):
    collected = await post.bob.relays.collect("b.test", post.installation, collecting(wait, **changes), early)
    return names(collected)


async def begin_to_wait(post, early, **changes):
    """Give the task of a stream that has found nothing free. Calls are begun in their order."""
    await stay(post)
    waiting = asyncio.create_task(stay(post, 10, early, **changes))
    await asyncio.sleep(0.05)
    await stay(post)
    return waiting


def names(collected):
    return [leased.envelope for leased in collected.envelopes]


class Line:
    """A connection, frame by frame."""

    def __init__(self, socket, greeting):
        self.socket, self.greeting = socket, greeting

    async def send(self, id_, operation, body, by=None):
        fields = {"mailbox": by.principal, "time": clock.now()} if by else {}
        await self.socket.send_bytes(Call(id=id_, operation=operation, body=body, **fields).encode())

    async def reply(self):
        return Reply.decode(await self.socket.receive_bytes(timeout=10))

    async def attach(self, prover):
        await self.send(0, "attach", prover.prove("attach", "b.test", self.greeting, clock.now()))
        return (problem := (await self.reply()).problem) and problem.code


@asynccontextmanager
async def line_to(domain):
    async with aiohttp.ClientSession() as session, session.ws_connect(f"{domain.url}/v1/relay/connect") as opened:
        yield Line(opened, Greeting.decode(await opened.receive_bytes()))


async def test_an_attached_mailbox_is_collected_and_acknowledged_with_no_nonce(post, domains):
    nonces, waiting = domains[1].relay_state()["nonces"], asyncio.create_task(stay(post, 10, limit=1))
    await asyncio.sleep(0.1)
    await post.submit(small := post.seal())
    assert await waiting == [small.name]
    await post.submit(large := post.seal(body="x" * 300_000))
    assert await stay(post) == [large.name]
    assert [await post.settle(small), await post.settle(large)] == [None, None]
    assert domains[1].relay_state()["nonces"] == nonces
    assert (await post.status(large)).state == "acknowledged"


async def test_a_stream_pushes_mail_as_it_arrives_and_no_more_than_one_batch(post):
    parts = asyncio.Queue()
    waiting = await begin_to_wait(post, parts.put, limit=3, reclaim=True)
    for _ in range(2):
        await post.submit(envelope := post.seal())
        assert names(await parts.get()) == [envelope.name]
    await post.submit(last := post.seal(), beyond := post.seal())
    assert (await waiting, (await post.status(beyond)).state) == ([last.name], "queued")
    assert await stay(post, 10) == [beyond.name], "what is free already is the whole answer"

    waiting = await begin_to_wait(post, parts.put)
    for envelope in (large := [post.seal(body="x" * 400_000) for _ in range(4)]):
        await post.submit(envelope)
    handed = [*names(await parts.get()), *names(await parts.get()), *await waiting]
    assert (handed, (await post.status(large[3])).state) == ([each.name for each in large[:3]], "queued")


@pytest.mark.slow
async def test_a_stream_hands_over_again_what_it_has_pushed_when_the_lease_lapses(world):
    async with posting(*world.two_domains(relay={"lease_seconds": 1})) as post:
        parts = asyncio.Queue()
        waiting = await begin_to_wait(post, parts.put, limit=2)
        await post.submit(envelope := post.seal())
        assert names(await parts.get()) == await asyncio.wait_for(waiting, 5) == [envelope.name]


async def test_news_of_a_turn_comes_before_any_mail(post):
    me = post.bob.account.principal
    request = collecting(10, turn=bytes(16))
    waiting = asyncio.create_task(post.bob.relays.collect("b.test", post.installation, request, no_more))
    await asyncio.sleep(0.1)
    await post.submit(make_beacon(me, turn := next_turn(me, None), clock.now()), mail := post.seal())
    assert ((told := await waiting).turn, told.envelopes) == (turn.id, [])
    assert await stay(post, turn=turn.id) == [mail.name]


@pytest.mark.parametrize(
    ("frame", "status"),
    [
        (b"", 1002),
        (cbor.encode({"id": 1, "operation": "submit", "body": b""}) + b"\0", 1002),
        (cbor.encode({"id": 1, "operation": "collect", "body": b"", "mailbox": bytes(32)}), 1002),
        ("text", 1003),
        (bytes(limits.FRAME_BYTES + 1), 1009),
    ],
    ids=["empty", "trailing-byte", "undated", "text", "too-large"],
)
async def test_a_faulty_frame_ends_the_connection(domains, frame, status):
    async with line_to(domains[1]) as line:
        await (line.socket.send_str if isinstance(frame, str) else line.socket.send_bytes)(frame)
        assert (await line.socket.receive(10)).data == status


async def test_calls_and_mailboxes_are_bounded_and_a_refusal_ends_nothing(post, domains):
    async with line_to(domains[1]) as line, posting(*domains) as other:
        assert [await line.attach(each.installation) for each in (post, other, post)] == [None, "busy", None]
        for id_ in range(1, 6):
            await line.send(id_, "collect", collecting(10).encode(), post.installation)
        assert ((reply := await line.reply()).id, reply.problem.code) == (5, "busy")
        for id_ in (1, 2, 3):
            await line.send(id_, "cancel", b"")
        await post.submit(envelope := post.seal())
        assert ((reply := await line.reply()).id, Collected.decode(reply.body).envelopes[0].data) == (4, envelope.data)
        for _ in range(2):
            await line.send(6, "collect", collecting(10).encode(), post.installation)
        assert (await line.socket.receive(10)).data == 1002, "an id that is under way"


async def test_a_call_for_which_there_is_no_room_is_made_as_a_request(post, domains):
    async with posting(*domains) as other:
        await stay(post)
        await other.submit(envelope := other.seal())
        collected = await post.bob.relays.collect("b.test", other.installation, collecting(), no_more)
    assert names(collected) == [envelope.name]


def test_a_flood_of_pings_holds_up_nobody_else(domains):
    def keep(step):
        with suppress(OSError):
            while step() != b"":
                pass

    with socket.create_connection(("127.0.0.1", domains[1].port)) as line, ThreadPoolExecutor(2) as threads:
        line.sendall(UPGRADE)
        assert b" 101 " in line.recv(1024)
        threads.submit(keep, partial(line.sendall, b"\x89\x80\0\0\0\0" * 50_000))
        threads.submit(keep, partial(line.recv, limits.MIB))
        time.sleep(0.2)
        start = time.monotonic()
        status, took = get(f"{domains[1].url}/healthz")[0], time.monotonic() - start
        line.shutdown(socket.SHUT_RDWR)
    assert status == 200
    assert took < 2


async def test_a_relay_that_floods_its_client_with_pongs_holds_up_no_other_work():
    async def flood(request):
        await (line := web.WebSocketResponse()).prepare(request)
        request.transport.write(b"\x8a\0" * 50_000)
        await line.close()
        return line

    (app := web.Application()).router.add_get("/", flood)
    async with (
        listening(app, listen := Listen("127.0.0.1", free_port()), 16),
        aiohttp.ClientSession() as session,
        session.ws_connect(f"http://{listen}/", autoping=False) as opened,
    ):
        connection = calling.RelayConnection(opened, Greeting(challenge=bytes(16)), "b.test", str(listen))
        running, turns = asyncio.create_task(connection.run()), 0
        while not running.done():
            turns += await asyncio.sleep(0, 1)
    assert turns > 1000


@pytest.mark.slow
async def test_a_sender_who_cancels_and_then_hangs_up_does_not_get_its_turn_back_early(world):
    with Proxy() as proxy:
        a, b = world.start(world.domain("a.test", url=proxy.url, port=proxy.target), world.domain("b.test"))
        async with posting(a, b) as post:
            slow, proxy.fault = post.seal(), lambda _: "hang"
            async with line_to(b) as line:
                for id_ in range(16):
                    await line.send(id_, "submit", Submit(envelopes=[slow.data] * 8).encode())
                await asyncio.sleep(0.3)
                for id_ in range(16):
                    await line.send(id_, "cancel", b"")
                await asyncio.sleep(0.3)
            header = header_of(slow, recipient_home="a.test")  # it needs no lookup to be refused
            quick = wrap(header, slow.sealed.ciphertext, post.principal.key("signing"))
            async with line_to(b) as line:
                await line.send(0, "submit", Submit(envelopes=[quick]).encode())
                done, _ = await asyncio.wait([reply := asyncio.create_task(line.reply())], timeout=1)
                proxy.released.set()
                assert (await reply).body and not done


@pytest.mark.slow
async def test_frames_that_never_end_count_against_the_room_for_bodies(world):
    a, b = world.two_domains(http={"body_bytes": 8 * limits.MIB})
    async with posting(a, b) as post:
        ends, writers = [], []
        for _ in range(160):
            reader, writer = await asyncio.open_connection("127.0.0.1", b.port)
            writer.write(UPGRADE)
            await reader.readuntil(b"challenge")
            writer.write(b"\x82\xfe\xff\xff" + bytes(2**16 - 4))  # all but the last bytes of a frame
            ends.append(asyncio.gather(reader.read(), return_exceptions=True))
            writers.append(writer)
        await asyncio.sleep(0.5)
        assert sum(not each.done() for each in ends) == 128
        await post.submit(envelope := post.seal())
        assert await stay(post) == [envelope.name]
        for writer in writers:
            writer.close()
        await asyncio.gather(*ends)


async def test_a_collector_that_has_gone_is_leased_nothing(post, domains):
    async with line_to(domains[1]) as line:
        await line.attach(post.installation)
        await line.send(1, "collect", collecting(10).encode(), post.installation)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(stay(post, 10), 0.2)
    await asyncio.sleep(0.1)
    await post.submit(envelope := post.seal())
    assert (await post.status(envelope)).state == "queued"


async def test_a_sender_asks_for_a_connection_only_after_repeated_traffic_and_remembers_a_refusal(world):
    with Proxy() as proxy:
        a, b = world.start(world.domain("a.test"), world.domain("b.test", url=proxy.url, port=proxy.target))
        async with posting(a, b) as post:
            asked = []
            for _ in range(20):
                assert await post.submit(post.seal()) == ["queued"]
                asked.append(proxy.count("connect"))
            assert (asked[7], asked[-1]) == (0, 1)
            assert [len(await stay(post, limit=1)) for _ in range(3)] == [1, 1, 1]
            assert proxy.count("connect") == 2


async def test_an_upgrade_follows_no_redirect(world):
    with Proxy() as proxy:
        a, b = world.start(world.domain("a.test"), world.domain("b.test", url=proxy.url, port=proxy.target))
        proxy.fault = lambda path: "redirect" if path.endswith("connect") else None
        async with posting(a, b) as post:
            assert await stay(post) == []
        assert (proxy.count("connect"), proxy.count("elsewhere"), proxy.count("collect")) == (1, 0, 1)


@pytest.mark.slow
async def test_a_relay_that_stops_answers_first_and_one_that_is_killed_is_connected_to_again(world):
    a, b = world.two_domains()
    async with posting(a, b) as post, line_to(b) as line:
        await line.attach(post.installation)
        await line.send(1, "collect", collecting(30).encode(), post.installation)
        waiting = asyncio.create_task(stay(post, 30))
        await asyncio.sleep(0.2)
        stopping = asyncio.create_task(asyncio.to_thread(b.relay.stop))
        assert Collected.decode((await line.reply()).body).empty
        assert ((await line.socket.receive(10)).data, await waiting, await stopping) == (4000, [], 0)

        await asyncio.to_thread(b.relay.start)
        await asyncio.sleep(0.5)
        waiting = asyncio.create_task(stay(post, 30))
        await asyncio.sleep(0.5)
        b.relay.kill()
        with refused("unreachable"):
            await waiting
        await asyncio.to_thread(b.relay.start)
        for _ in range(12):
            await stay(post), await asyncio.sleep(0.1)
        nonces = b.relay_state()["nonces"]
        await stay(post)
        assert b.relay_state()["nonces"] == nonces != []


@pytest.mark.slow
async def test_each_end_gives_up_on_silence_and_not_on_total_time(world, monkeypatch):
    monkeypatch.setattr(calling, "HEARTBEAT_SECONDS", 0.3)
    a, b = world.start(world.domain("a.test"), world.domain("b.test"), prelude=IMPATIENT)
    async with posting(a, b) as post, line_to(b) as silent:
        assert await stay(post, 3) == [], "its pings keep a call open for longer than the relay bears silence"
        assert (await silent.socket.receive(1)).type is aiohttp.WSMsgType.CLOSED
        waiting = asyncio.create_task(stay(post, 30))
        await asyncio.sleep(0.2)
        b.relay.process.send_signal(signal.SIGSTOP)
        with refused("unreachable"):
            await asyncio.wait_for(waiting, 5)


@pytest.mark.slow
async def test_a_client_that_pings_and_never_reads_is_cut_off(world):
    a, b = world.start(world.domain("a.test"), world.domain("b.test"), prelude=IMPATIENT)
    async with posting(a, b) as post, line_to(b) as line:
        for _ in range(6):
            await post.submit(*(post.seal(body="x" * 500_000) for _ in range(4)))
        await line.attach(post.installation)
        for id_ in (1, 2, 3, 4):
            await line.send(id_, "collect", collecting().encode(), post.installation)
        with pytest.raises(ConnectionError):
            for _ in range(50):
                await line.socket.ping(), await asyncio.sleep(0.2)


@pytest.mark.slow
async def test_a_connection_passes_an_outbound_proxy(world, monkeypatch):
    async def tunnel(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        answers, upstream = await asyncio.open_connection("127.0.0.1", nginx.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(carry(reader, upstream), carry(answers, writer))

    async def carry(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)

    heads = []
    with Nginx(world.folder) as nginx:
        authority, b = Authority(world.folder), world.domain("b.test", url=nginx.url)
        authority.trust(b.folder.path)
        world.start(b), nginx.start([b.port], [b.port])
        async with await asyncio.start_server(tunnel, "127.0.0.1", port := free_port()):
            monkeypatch.setattr(
                aiohttp, "ClientSession", partial(aiohttp.ClientSession, proxy=f"http://127.0.0.1:{port}")
            )
            async with Client(Account.create(), peers={"b.test": b.url}, ca_file=authority.file) as bob:
                post = Post(bob, bob, await bob.join(b.invite()))
                await post.submit(envelope := post.seal())
                assert (await stay(post), b.relay_state()["nonces"]) == ([envelope.name], [])
    assert {head.split()[0] for head in heads} == {b"CONNECT"}
