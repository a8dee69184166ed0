"""A PostgreSQL server, its standby, a PgBouncer and an nginx of the tests' own, on loopback."""

import itertools
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
import trustme

from tests.world import free_port, is_listening, until

_NUMBERS = itertools.count(1)


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; see the README")
    return found


class Postgres:
    def __init__(self, *, durable=False):
        self.pg_ctl = program("pg_ctl", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="tidings-pg-")), free_port()
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self.options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -N 300" + ("" if durable else " -F")
        self.url = f"postgresql://tidings:xqpassword@127.0.0.1:{self.port}"

    def __enter__(self):
        with ExitStack() as undo:
            undo.push(self)
            self.make()
            self.control("start", "-o", self.options)
            undo.pop_all()
        return self

    def __exit__(self, *_):
        self.control("stop", "-m", "immediate", check=False)
        shutil.rmtree(self.folder, ignore_errors=True)

    def make(self):
        self.control("initdb", "-o", "--no-sync --auth=trust --username=tidings --encoding=UTF8 --locale=C")

    def sql(self, *statements):
        """Run them as the superuser, and give the last one's rows."""
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            cursor = [connection.execute(each) for each in statements][-1]
            return cursor.fetchall() if cursor.description else None

    def configure(self, name, value):
        self.sql(f"ALTER SYSTEM SET {name} = '{value}'", "SELECT pg_reload_conf()")

    def control(self, *arguments, check=True):
        line = [self.pg_ctl, "-D", self.folder / "data", "-l", self.folder / "log", "-w", *arguments]
        subprocess.run(line, user=self.user, cwd=self.folder, check=check, stdout=subprocess.DEVNULL)

    def crash(self):
        self.control("stop", "-m", "immediate")

    def start(self):
        self.control("start", "-o", self.options)

    def database(self):
        """The URL of a new, empty one."""
        self.sql(f"CREATE DATABASE {(name := f'test{next(_NUMBERS)}')}")
        return f"{self.url}/{name}"


class Standby(Postgres):
    """It follows a primary by streaming replication, asynchronously unless the primary is told otherwise."""

    def __init__(self, primary):
        super().__init__()
        self.primary = primary
        self.options += " -c wal_retrieve_retry_interval=100ms"

    def make(self):
        line = [Path(self.pg_ctl).with_name("pg_basebackup"), "-d", self.primary.url, "-D", "data", "-RN", "-cfast"]
        subprocess.run(line, user=self.user, cwd=self.folder, check=True)

    def catch_up(self):
        [(written,)] = self.primary.sql("SELECT pg_current_wal_flush_lsn()")
        until(lambda: self.sql(f"SELECT pg_last_wal_replay_lsn() >= '{written}'") == [(True,)])

    def cut_off(self):
        """It gets nothing more from the primary."""
        self.configure("primary_conninfo", "")
        until(lambda: not self.primary.sql("SELECT 1 FROM pg_stat_replication"))

    def promote(self):
        self.control("promote")


class Pooler:
    """A PgBouncer in front of every database of one server."""

    def __init__(self, server, mode="session", **settings):
        self.program, self.port, self.process = program("pgbouncer", "/usr/sbin"), free_port(), None
        self.folder, self.user, self.settings = server.folder, server.user, {"pool_mode": mode, **settings}
        self.point_at(server)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.kill()
            self.process.wait(10)

    def point_at(self, server):
        self.__exit__()
        users, file = self.folder / "users.txt", self.folder / f"pgbouncer{self.port}.ini"
        users.write_text('"tidings" ""\n"plain" ""\n')
        settings = {"listen_addr": "127.0.0.1", "listen_port": self.port, "unix_socket_dir": "", **self.settings}
        lines = "".join(f"{name} = {value}\n" for name, value in settings.items())
        file.write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
            f"[pgbouncer]\nauth_type = trust\nauth_file = {users}\n{lines}"
        )
        self.process = subprocess.Popen([self.program, "-q", file], user=self.user, cwd=self.folder)
        until(lambda: self.process.poll() is not None or is_listening(self.port))
        assert self.process.poll() is None

    def url(self, database):
        """That of a database, through the pooler."""
        return re.sub(r":\d+/", f":{self.port}/", database)


class Authority:
    """A private certificate authority."""

    def __init__(self, folder):
        self.authority, self.file = trustme.CA(), folder / "ca.pem"
        self.certificate, self.key = folder / "fullchain.pem", folder / "key.pem"
        self.authority.cert_pem.write_to_path(self.file)
        self.issue()

    def issue(self, **how):
        issued = self.authority.issue_cert("localhost", **how)
        issued.private_key_pem.write_to_path(self.key)
        issued.cert_chain_pems[0].write_to_path(self.certificate)

    def trust(self, folder):
        file = folder / "network.toml"
        file.write_text(f'ca_file = "{self.file}"\n{file.read_text()}')


class Nginx:
    """It runs the shipped configuration, with only its ports and paths changed."""

    def __init__(self, folder):
        self.program, self.folder, self.port, self.process = program("nginx", "/usr/sbin"), folder, free_port(), None
        self.url = f"https://localhost:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.terminate()
            self.process.wait(10)

    def start(self, directories, relays, *changes):
        self.__exit__()
        site = (Path(__file__).parents[1] / "deploy/nginx.conf").read_text()
        for ports in (directories, relays):
            lines = " ".join(f"server 127.0.0.1:{port} fail_timeout=2s;" for port in ports)
            site = site.replace("server 127.0.0.1:7001 fail_timeout=2s;", lines, 1)
        for old, new in (("listen 443", f"listen 127.0.0.1:{self.port}"), ("/etc/tidings", str(self.folder)), *changes):
            assert old in site
            site = site.replace(old, new)
        temporary = " ".join(
            f"{kind}_temp_path nginx-{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (self.folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {temporary}\n{site} }}"
        )
        self.process = subprocess.Popen([self.program, "-p", self.folder, "-c", "nginx.conf", "-e", "nginx.errors"])
        until(lambda: self.process.poll() is not None or is_listening(self.port))
        assert self.process.poll() is None, (self.folder / "nginx.errors").read_text()
