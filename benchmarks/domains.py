"""Domains for the workloads. Their settings are the defaults, but for rate limits."""

import tomlkit

from benchmarks.forwarder import Forwarder
from benchmarks.rig import TIDINGS
from tidings.demo.stage import free_ports, is_listening
from tidings.domain.folder import DomainFolder

QUOTAS = ("sender", "domain_in_mailbox", "mailbox", "domain", "total")
_ROLES = ("directory", "relay")
_NO_LIMIT = 1_000_000


class Domain:
    def __init__(self, rig, name, database=None, label=None, *, forwarded=False):
        """With `forwarded`, everyone reaches each daemon through a forwarder of its own, in `forwarders`."""
        self.rig, self.name, self.label, self.ports = rig, name, label or name, free_ports(2)
        self.folder = DomainFolder(rig.folder / self.label)
        public, self.forwarders = self.ports, {}
        if forwarded:
            public, self.ports = (ports := free_ports(4))[:2], ports[2:]
            for role, front, back in zip(_ROLES, public, self.ports, strict=True):
                self.forwarders[f"{name} {role}"] = rig.enter_context(Forwarder(front, [back]))
        self.url, relay_url = (f"http://127.0.0.1:{port}" for port in public)
        urls = ("--url", self.url, "--relay-url", relay_url)
        if self.folder.exists:
            self.command("publish", *urls)
        else:
            self.command("init", name, *urls, *(("--database", database) if database else ()))
            self.configure(proofs_per_second=_NO_LIMIT, **{quota: {"per_second": _NO_LIMIT} for quota in QUOTAS})

    def command(self, *arguments):
        return self.rig.tidings("domain", *arguments, "--dir", self.label)

    def configure(self, **relay):
        document = tomlkit.parse((path := self.folder.path / "domain.toml").read_text())
        for name, value in relay.items():
            section = document.setdefault("relay", {})
            section[name] = {**section.get(name, {}), **value} if isinstance(value, dict) else value
        path.write_text(tomlkit.dumps(document))

    def start(self):
        for role, port in zip(_ROLES, self.ports, strict=True):
            where = ("--dir", self.label, "--listen", f"127.0.0.1:{port}")
            self.rig.start(f"{self.label} {role}", *TIDINGS, role, "serve", *where)
        self.rig.until(lambda: all(map(is_listening, self.ports)))
        return self

    def invite(self, name):
        return self.folder.invite(name, 3600).text()
