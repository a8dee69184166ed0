"""Domains for the workloads. Their settings are the defaults, but for rate limits."""

import tomlkit

from benchmarks.rig import TIDINGS
from tidings.demo.stage import free_ports, is_listening
from tidings.domain.folder import DomainFolder

QUOTAS = ("sender", "domain_in_mailbox", "mailbox", "domain", "total")
_NO_LIMIT = 1_000_000


class Domain:
    def __init__(self, rig, name, database=None, label=None):
        self.rig, self.name, self.label, self.ports = rig, name, label or name, free_ports(2)
        self.folder = DomainFolder(rig.folder / self.label)
        self.url, relay_url = (f"http://127.0.0.1:{port}" for port in self.ports)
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
        for role in ("directory", "relay"):
            self.rig.start(f"{self.label} {role}", *TIDINGS, role, "serve", "--dir", self.label)
        self.rig.until(lambda: all(map(is_listening, self.ports)))
        return self

    def invite(self, name):
        return self.folder.invite(name, 3600).text()
