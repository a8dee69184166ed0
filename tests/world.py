"""Domains and people on loopback. Every daemon is a real process, started as an operator would start it."""

import asyncio
import itertools
import json
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from federation import Account, Client
from federation.service.sql import once, rows
from node import Workspace
from tests import processes, thieves
from tidings.domain.domain_file import DomainConfig
from tidings.domain.folder import DomainFolder

# Below the range that the system gives to outgoing connections, and apart for each worker: a stopped daemon's port
# must still be free when it starts again.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_PORTS = itertools.count(int(os.environ.get("FIRST_PORT", "12000")) + os.getpid() % 4 * 400 + _WORKER % 10 * 2000)
_NUMBERS = itertools.count(1)

PASSPHRASE = "crème brûlée"


def free_port():
    for port in _PORTS:
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return port
    raise AssertionError


def until(look, seconds=60):
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, f"not so after {seconds} seconds"
        time.sleep(0.05)
    return seen


def exchange(*people):
    for person in people:
        assert "error" not in (result := person.sync()), result


def settle(*people, rounds=12):
    """Exchange mail until nobody has anything new to say or to hear."""

    def state():
        queued = "(SELECT seq FROM sqlite_sequence WHERE name = 'deliveries')"
        sql = f"SELECT (SELECT count(*) FROM events), {queued}, count(*), sum(seals), sum(open) FROM deliveries"
        return [person.rows(sql) for person in people]

    for _ in range(rounds):
        before = state()
        exchange(*people)
        if state() == before:
            return
    raise AssertionError(f"they were still talking after {rounds} rounds")


def next_second():
    """Times on the wire are whole seconds. It returns one that is later than all that has happened."""
    time.sleep(1.01 - time.time() % 1)
    return int(time.time())


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def get(url, body=None, headers=None, context=None):
    """The status and the text."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
    try:
        with opener.open(urllib.request.Request(url, body, headers or {}), timeout=30) as answer:
            return answer.status, answer.read().decode(errors="replace")
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def query(path, sql, values=()):
    with closing(apsw.Connection(str(path))) as db:
        db.set_busy_timeout(30_000)
        return db.execute(sql, values).fetchall()


def run(*arguments, stdin=b"", **how):
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        files[0].write_bytes(stdin)
        status = processes.start(arguments, files, **how).wait(120)
        done = subprocess.CompletedProcess(arguments, status, files[1].read_bytes(), files[2].read_bytes())
    assert b"Traceback" not in done.stderr
    return done


def run_json(*arguments, status=0, **how):
    done = run(*arguments, "--json", **how)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)


class Daemon:
    def __init__(self, world, log, arguments, ports=()):
        self.log, self.arguments, self.ports, self.process = log, arguments, ports, None
        world.daemons.append(self)

    def start(self, wait=True, **how):
        self.mark = self.log.stat().st_size if self.log.exists() else 0
        self.process = processes.start(self.arguments, [Path(os.devnull), self.log, self.log], **how)
        return self.ready() if wait else self

    def ready(self):
        def is_up():
            if (
                all(map(is_listening, self.ports))
                if self.ports
                else b"is running" in self.log.read_bytes()[self.mark :]
            ):
                return True
            assert self.process.poll() is None, self.log.read_text()
            return False

        until(is_up)
        return self

    def stop(self, number=signal.SIGTERM):
        if self.process:
            self.process.send_signal(number)
            return self.process.wait(30)
        return None

    def kill(self):
        self.stop(signal.SIGKILL)

    def memory(self, field="VmRSS"):
        """In MiB."""
        return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024

    @contextmanager
    def disk_full(self):
        """No file of its can be written beyond the first byte."""
        before = resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        yield
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, before)


class World:
    def __init__(self, folder, database=None):
        self.database = database
        self.folder, self.daemons, self.domains, self.people = folder, [], [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for daemon in self.daemons:
            daemon.kill()
        for person in self.people:
            person.workspace.close()
        for log in self.folder.glob("*.log"):
            assert "Traceback" not in log.read_text(), log.read_text()

    def domain(self, name, **how):
        domain = Domain(self, name, **how)
        self.domains.append(domain)
        for one, other in itertools.permutations(self.domains, 2):
            one.folder.network.add_peer(other.name, other.url)
        return domain

    def home(self):
        """A folder that does not exist yet."""
        return Person(self, self.folder / f"home{next(_NUMBERS)}")

    def two_domains(self, **how):
        return self.start(self.domain("a.test", **how), self.domain("b.test", **how))

    def start(self, *domains, **how):
        for daemon in [daemon.start(wait=False, **how) for domain in domains for daemon in domain.daemons]:
            daemon.ready()
        return domains


class Domain:
    def __init__(self, world, name, *, apart=False, url=None, relay_url=None, port=None, relay_port=None, **settings):
        """`apart` runs the directory and the relay as two processes. `url` is for a domain behind a proxy."""
        self.world, self.name, self.port = world, name, port or free_port()
        self.relay_port = relay_port or (free_port() if apart else self.port)
        self.url = url or f"http://127.0.0.1:{self.port}"
        self.relay_url = relay_url or (f"http://127.0.0.1:{self.relay_port}" if apart else self.url)
        self.folder = DomainFolder(world.folder / name)
        relay = {} if "relay_domain" in settings else {"relay_url": self.relay_url}
        self.folder.create(DomainConfig(domain=name, url=self.url, **{"database": world.database, **relay, **settings}))
        self.directory = self._daemon("directory" if apart else "domain", self.port)
        self.relay = self._daemon("relay", self.relay_port) if apart else self.directory
        self.daemons = [self.directory, self.relay] if apart else [self.directory]

    def invite(self, name=None, seconds=3600):
        return self.folder.invite(name or f"person{next(_NUMBERS)}", seconds).text()

    def person(self, name=None):
        person = self.world.home()
        for domain in self.world.domains:
            person.call("peer_add", domain=domain.name, url=domain.url)
        joined = person.call("join", invite=self.invite(name))
        person.address, person.principal, person.recovery_file = (
            joined[k] for k in ("address", "principal", "recovery_file")
        )
        return person

    def cli(self, *arguments, **how):
        return run_json("domain", *arguments, "--dir", self.folder.path, **how)

    async def client(self, name=None):
        """A principal that has only the library. Close it with `async with`."""
        client = Client(Account.create(), peers={domain.name: domain.url for domain in self.world.domains})
        await client.join(self.invite(name))
        return client

    def relay_rows(self, sql, values=()):
        with once(self.folder.store("relay"), writing=False) as db:
            return rows(db, sql, values)

    def relay_state(self):
        tables = ("envelopes", "ciphertexts", "usage", "nonces")
        return {table: sorted(self.relay_rows(f"SELECT * FROM {table}")) for table in tables}

    def replica(self, role):
        self.daemons.append(daemon := self._daemon(role, port := free_port(), f"-{port}"))
        return daemon

    def _daemon(self, role, port, suffix=""):
        arguments = [role, "serve", "--dir", self.folder.path, "--listen", f"127.0.0.1:{port}"]
        return Daemon(self.world, self.world.folder / f"{self.name}-{role}{suffix}.log", arguments, [port])


class Person:
    def __init__(self, world, home):
        self.world, self.home, self.address, self.workspace = world, home, None, Workspace(home, passphrase=PASSPHRASE)
        self.call = self.workspace.call
        self.node, self.installation = (
            Daemon(world, world.folder / f"{home.name}-{role}.log", [role, "serve", "--home", home])
            for role in ("node", "installation")
        )
        world.people.append(self)

    def cli(self, *arguments, env=None, **how):
        return run_json(*arguments, "--home", self.home, env={"TIDINGS_PASSPHRASE": PASSPHRASE, **(env or {})}, **how)

    def copy(self):
        """The whole home, as a thief would take it. A thief's program takes no turns, and so never stops itself."""
        thieves.steal((thief := self.twin()).home)
        return thief

    def twin(self):
        """The whole home, as its owner might copy it."""
        self.workspace.close()
        other = self.world.home()
        shutil.copytree(self.home, other.home, ignore=shutil.ignore_patterns("run"))
        return other

    def alarms(self):
        return {alarm["code"] for alarm in self.call("whoami").get("alarms", ())}

    def suspects(self, operation="inbox"):
        return [item["subject"] for item in reversed(self.call(operation)["items"]) if item["suspect"]]

    def send(self, to, subject="Hello", **fields):
        return self.call("send", to=getattr(to, "address", to), subject=subject, **fields)["id"]

    def sync(self):
        return self.call("sync")

    async def sync_in_thread(self):
        return await asyncio.to_thread(self.sync)

    def status(self, id_):
        [recipient] = self.call("status", id=id_)["recipients"]
        return recipient

    def stands(self, id_):
        recipient = self.status(id_)
        return recipient["delivery"], recipient["admission"]

    def problem(self, id_):
        return (self.status(id_)["problem"] or {}).get("code")

    def subjects(self, operation="inbox"):
        """The oldest first."""
        return [item["subject"] for item in reversed(self.call(operation, limit=100_000)["items"])]

    def rows(self, sql, values=()):
        return query(self.home / "workspace.db", sql, values)

    def new(self, kind="note", title="Title", **fields):
        return self.call("new", kind=kind, title=title, **fields)["id"]

    def show(self, id_):
        return self.call("show", id=id_)

    def standing(self, id_):
        shown = self.show(id_)
        return shown["freshness"], shown["at_risk"]

    def agent(self, name="bot", **terms):
        agent = self.world.home()
        agent.workspace = Workspace(self.home, token=self.call("agent_add", name=name, **terms)["token"])
        agent.call = agent.workspace.call
        return agent
