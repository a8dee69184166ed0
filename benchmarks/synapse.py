"""The same workloads between two Synapse servers on SQLite, on loopback, with no key server and no rate limits."""

import asyncio
import itertools
import json
import subprocess
import sys
import time
import venv
from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import trustme
import uvloop

from benchmarks.rig import body, median_ms, require_once
from federation.service.running import stop
from tidings.demo.stage import free_ports, is_listening

_IN_FLIGHT = 16
_EVENT = "m.room.encrypted"
_RATE = {"per_second": 100_000, "burst_count": 100_000}
_NOTHING = {"not_types": ["*"]}
_FILTER = {"presence": _NOTHING, "account_data": _NOTHING, "room": {"timeline": {"limit": 100}, "ephemeral": _NOTHING}}
_LIFTED = {
    **dict.fromkeys(("rc_message", "rc_registration", "rc_room_creation", "rc_joins_per_room"), _RATE),
    "rc_login": dict.fromkeys(("address", "account", "failed_attempts"), _RATE),
    "rc_joins": dict.fromkeys(("local", "remote"), _RATE),
    "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), _RATE),
    "rc_federation": dict.fromkeys(("sleep_limit", "reject_limit"), 100_000)
    | {"window_size": 1000, "sleep_delay": 1, "concurrent": 100},
}


@dataclass
class User:
    url: str
    id: str = ""
    device: str = ""
    token: str = ""
    since: str | None = None


def install():
    """The Python of an environment that has Synapse, or None if pip cannot install it."""
    folder = Path(__file__).parents[1] / ".synapse"
    python = folder / "bin/python"
    if not (folder / "installed").exists():
        print(f"   Installing Synapse into {folder} ...", file=sys.stderr)
        venv.create(folder, with_pip=True, symlinks=True)
        if subprocess.run(
            [python, "-m", "pip", "install", "-q", "matrix-synapse==1.163.*"], stdout=sys.stderr
        ).returncode:
            return None
        (folder / "installed").touch()
    return python


class Synapse:
    def __init__(self, rig, python, pairs):
        self._rig, self._numbers, self._session = rig, itertools.count(), None
        ports = free_ports(4)
        trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(rig.folder / "tls.pem")
        (rig.folder / "log.json").write_text(json.dumps({"version": 1, "root": {"level": "WARNING"}}))
        for name, client, federation in (("a", *ports[::2]), ("b", *ports[1::2])):
            (rig.folder / f"{name}.json").write_text(json.dumps(_settings(name, client, federation, ports[2:])))
            line = (python, "-m", "synapse.app.homeserver", "--config-path", f"{name}.json")
            rig.run(*line, "--generate-keys")
            rig.start(f"synapse {name}", *line)
        rig.until(lambda: all(map(is_listening, ports)))
        self._pairs = [[User(f"http://127.0.0.1:{port}") for port in ports[:2]] for _ in range(pairs)]
        uvloop.run(self._register())

    def bulk(self, count, *, rooms=False):
        """To-device messages from one user to one. With `rooms`, each request in flight has a room of its own."""

        async def run():
            (sender, recipient), numbers = self._pairs[0], iter(range(count))

            async def send(room):
                for _ in numbers:
                    await self._send(sender, recipient, room)

            async with self._talking([recipient]):
                places = [await self._room(sender, recipient) if rooms else None for _ in range(_IN_FLIGHT)]
                start = time.monotonic()
                await asyncio.gather(*map(send, places))
                await asyncio.gather(*(self._arrivals[number].wait() for number in self._sent))
                return count / (time.monotonic() - start)

        return uvloop.run(run())

    def chatty(self, seconds):
        async def run():
            async def talk(pair):
                while time.monotonic() - start < seconds:
                    await self._arrivals[await self._send(*pair)].wait()

            async with self._talking([recipient for _, recipient in self._pairs]):
                start = time.monotonic()
                await asyncio.gather(*map(talk, self._pairs))
                return len(self._sent) / (time.monotonic() - start)

        return uvloop.run(run())

    def latency(self, count, pause):
        async def run():
            times = []
            async with self._talking([self._pairs[0][1]]):
                for _ in range(count):
                    await asyncio.sleep(pause)
                    start = time.monotonic()
                    await self._arrivals[await self._send(*self._pairs[0])].wait()
                    times.append(time.monotonic() - start)
            return median_ms(times)

        return uvloop.run(run())

    async def _register(self):
        async with self._talking([]):
            for number, user in enumerate(itertools.chain(*self._pairs)):
                made = await self._call(
                    user, "POST", "register", username=f"u{number}", password="none", auth={"type": "m.login.dummy"}
                )
                user.id, user.device, user.token = made["user_id"], made["device_id"], made["access_token"]
        async with self._talking([recipient for _, recipient in self._pairs]):
            for pair in self._pairs:  # so that the servers have each other's keys
                await self._arrivals[await self._send(*pair)].wait()

    @asynccontextmanager
    async def _talking(self, recipients):
        self._sent, self._arrived, self._arrivals = [], [], defaultdict(asyncio.Event)
        async with aiohttp.ClientSession() as self._session, asyncio.timeout(1800), asyncio.TaskGroup() as group:
            listeners = [group.create_task(self._listen(user)) for user in recipients]
            yield
            await stop(*listeners)
        require_once(self._sent, self._arrived)

    async def _listen(self, user):
        while True:
            query = {"timeout": 30_000, "filter": json.dumps(_FILTER)} | ({"since": user.since} if user.since else {})
            answer = await self._call(user, "GET", "sync", query)
            user.since, rooms = answer["next_batch"], answer.get("rooms", {}).get("join", {}).values()
            for timeline in (answer.get("to_device", {}), *(room["timeline"] for room in rooms)):
                for event in (each for each in timeline.get("events", ()) if each["type"] == _EVENT):
                    self._arrived.append(number := event["content"]["number"])
                    self._arrivals[number].set()

    async def _send(self, sender, recipient, room=None):
        self._sent.append(number := next(self._numbers))
        content = {"algorithm": "m.olm.v1.curve25519-aes-sha2", "ciphertext": body(), "number": number}
        if room:
            await self._call(sender, "PUT", f"rooms/{room}/send/{_EVENT}/{number}", **content)
        else:
            messages = {recipient.id: {recipient.device: content}}
            await self._call(sender, "PUT", f"sendToDevice/{_EVENT}/{number}", messages=messages)
        return number

    async def _room(self, sender, recipient):
        room = (await self._call(sender, "POST", "createRoom", invite=[recipient.id]))["room_id"]
        await self._call(recipient, "POST", f"join/{room}")
        return room

    async def _call(self, user, method, path, query=None, **fields):
        headers = {"Authorization": f"Bearer {user.token}"} if user.token else {}
        url, sent = f"{user.url}/_matrix/client/v3/{path}", None if method == "GET" else fields
        async with self._session.request(method, url, params=query, json=sent, headers=headers) as response:
            if response.status != 200:
                raise RuntimeError(f"Synapse refused {path}: {await response.text()}")
            return await response.json()


def _settings(name, client, federation, peers):
    def listener(port, resource, **more):
        return {
            "port": port,
            "bind_addresses": ["127.0.0.1"],
            "type": "http",
            "resources": [{"names": [resource]}],
        } | more

    return _LIFTED | {
        "server_name": f"127.0.0.1:{federation}",
        "report_stats": False,
        "bcrypt_rounds": 4,
        "database": {"name": "sqlite3", "args": {"database": f"{name}.db"}},
        "signing_key_path": f"{name}.key",
        "media_store_path": f"{name}-media",
        "log_config": "log.json",
        "macaroon_secret_key": name * 32,
        "listeners": [listener(client, "client"), listener(federation, "federation", tls=True)],
        "tls_certificate_path": "tls.pem",
        "tls_private_key_path": "tls.pem",
        "federation_verify_certificates": False,
        "ip_range_blacklist": [],
        "trusted_key_servers": [],
        "federation_domain_whitelist": [f"127.0.0.1:{port}" for port in peers],
        "presence": {"enabled": False},
        "enable_registration": True,
        "enable_registration_without_verification": True,
    }
