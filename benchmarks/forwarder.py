"""A TCP forwarder on loopback that stands for a network: it takes its targets in turn, and can be slow or fail."""

import asyncio
import itertools
import threading
from contextlib import suppress

HANG_SECONDS = 15  # longer than a client's deadline for a small request


class Forwarder:
    def __init__(self, port, targets=()):
        self.port, self.url, self.targets = port, f"http://127.0.0.1:{port}", list(targets)
        self.round_trip = 0
        """In seconds. Every byte is held for half of it, in each direction."""
        self.handshakes = 0
        """How many round trips pass before a new connection carries anything: 1 for TCP, and 2 with TLS 1.3."""
        self.rate = None
        """The bytes that it carries in a second, in each direction, for all connections together."""
        self._busy_until = {True: 0, False: 0}
        self.watch = lambda data, is_request: None
        """Told of bytes as they enter."""
        self._loop, self._turn, self._fault, self._writers = asyncio.new_event_loop(), itertools.count(), None, set()
        self._thread, self._server = threading.Thread(target=self._loop.run_forever, daemon=True), None

    def __enter__(self):
        self._thread.start()
        self.begin(None)
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._end(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def begin(self, fault):
        """Fail in one way from now on, or with None, no longer.

        "cut" resets every open connection, once. "refuse" does so too, and takes no new one. "hang" swallows what a
        client says, and "lose" what a server says; either spoils that connection for good.
        """
        asyncio.run_coroutine_threadsafe(self._begin(fault), self._loop).result()

    async def _begin(self, fault):
        self._fault = fault
        if fault in ("cut", "refuse"):
            for writer in self._writers:
                writer.transport.abort()
        if fault == "refuse":
            self._server.close()
        elif not (self._server and self._server.is_serving()):
            self._server = await asyncio.start_server(self._connect, "127.0.0.1", self.port)

    async def _end(self):
        await self._begin("refuse")
        for task in (others := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _connect(self, requests, client):
        self._writers.update(ends := [client])
        opens = self._loop.time() + self.handshakes * self.round_trip
        with suppress(asyncio.CancelledError):  # Python 3.11 would log it
            for _ in self.targets:
                with suppress(OSError):
                    port = self.targets[next(self._turn) % len(self.targets)]
                    answers, server = await asyncio.open_connection("127.0.0.1", port)
                    ends.append(server)
                    self._writers.add(server)
                    await asyncio.gather(
                        self._pass(requests, server, opens, is_request=True),
                        self._pass(answers, client, opens, is_request=False),
                    )
                    break
        for end in ends:
            self._writers.discard(end)
            end.close()

    async def _take_turn(self, size, is_request):
        self._busy_until[is_request] = max(self._busy_until[is_request], self._loop.time()) + size / self.rate
        await asyncio.sleep(self._busy_until[is_request] - self._loop.time())

    async def _pass(self, reader, writer, opens, *, is_request):
        under_way = asyncio.Queue(1024)

        async def enter():
            with suppress(OSError):
                while data := await reader.read(2**12 if self.rate else 2**16):
                    if self._fault == ("hang" if is_request else "lose"):
                        await asyncio.sleep(HANG_SECONDS * is_request)
                        break
                    if self.rate:
                        await self._take_turn(len(data), is_request)
                    if writer.is_closing():  # it was cut, and what is still buffered here is lost
                        break
                    self.watch(data, is_request)
                    await under_way.put((max(self._loop.time(), opens) + self.round_trip / 2, data))
            await under_way.put(None)

        entering = asyncio.create_task(enter())
        with suppress(OSError):
            while piece := await under_way.get():
                await asyncio.sleep(piece[0] - self._loop.time())
                writer.write(piece[1])
                await writer.drain()
        entering.cancel()
        writer.close()
