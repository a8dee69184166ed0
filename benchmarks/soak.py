"""Carries messages through injected faults, and accounts for every one.

a.test is a directory and a relay on SQLite. b.test is two replicas on PostgreSQL. Each is behind a proxy that can
refuse, hang or lose answers. Alice at a.test and Bob at b.test write to each other, and Alice to Carol at b.test, who
restores her node from backups. Processes are killed only in the first half, so that the second shows their memory.
"""

import argparse
import itertools
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from benchmarks.forwarder import Forwarder
from tests.servers import Postgres
from tests.world import PASSPHRASE, World, free_port, until

SECRET = {"TIDINGS_PASSPHRASE": PASSPHRASE}
BODY = "The quick brown fox jumps over the lazy dog. " * 6
BACKLOG = 5000
FLAT_MIB = 16


class Soak:
    def __init__(self, stack, folder, seed):
        self.chance, self.faults, self.sent = random.Random(seed), Counter(), Counter()
        self.postgres, self.world = stack.enter_context(Postgres(durable=True)), stack.enter_context(World(folder))
        self.proxies = [stack.enter_context(Forwarder(free_port())) for _ in range(3)]
        urls, leases = [each.url for each in self.proxies], {"lease_seconds": 10}
        self.a = self.world.domain("a.test", apart=True, url=urls[0], relay_url=urls[1], relay=leases)
        self.b = self.world.domain("b.test", url=urls[2], database=self.postgres.database(), relay=leases)
        self.b.replica("domain")
        for proxy, ports in zip(
            self.proxies, ([self.a.port], [self.a.relay_port], [each.ports[0] for each in self.b.daemons]), strict=True
        ):
            proxy.targets = ports
        self.world.start(self.a, self.b, afresh=True)
        self.people = {
            name: domain.person(name) for name, domain in (("alice", self.a), ("bob", self.b), ("carol", self.b))
        }
        for person in self.people.values():
            person.call("allow", who="a.test"), person.call("allow", who="b.test")
            person.node.start(afresh=True)
        self.back_up()

    @property
    def daemons(self):
        names = ("a.test directory", "a.test relay", "b.test replica 1", "b.test replica 2")
        nodes = {f"{name}'s node": person.node for name, person in self.people.items()}
        return dict(zip(names, (*self.a.daemons, *self.b.daemons), strict=True)) | nodes

    def send(self, count):
        for sender, to, share in (("alice", "bob", 9), ("bob", "alice", 9), ("alice", "carol", 2)):
            numbers = range(self.sent[to], self.sent[to] + count * share // 20)
            drafts = [{"to": self.people[to].address, "subject": str(each), "body": BODY} for each in numbers]
            self.people[sender].call("send_batch", messages=drafts)
            self.sent[to] += len(drafts)

    def arrived(self):
        return sum(person.rows("SELECT count(*) FROM inbox")[0][0] for person in self.people.values())

    def unconfirmed(self):
        sql = "SELECT count(*) FROM deliveries WHERE kind = 'message' AND admission != 'ingested'"
        return sum(person.rows(sql)[0][0] for person in self.people.values())

    def inject(self, fault):
        self.faults[fault.__name__.replace("_", " ")] += 1
        fault()

    def pause(self):
        time.sleep(self.chance.uniform(0.2, 0.8))

    def kill(self):
        (victim := self.chance.choice(list(self.daemons.values()))).kill()
        victim.start(afresh=True)

    def refused_connections(self):
        self._network("refuse")

    def hanging_connections(self):
        self._network("hang")

    def lost_replies(self):
        self._network("lose")

    def full_disk(self):
        with self.chance.choice([self.a.relay, *(each.node for each in self.people.values())]).disk_full():
            self.pause()

    def database_crash(self):
        self.postgres.crash()
        self.pause()
        self.postgres.start()

    def back_up(self):
        for each in (self.a, self.b):
            each.cli("backup", self.world.folder / f"{each.name}.backup", "--replace", env=SECRET)
        self.people["carol"].call("backup", file=self.world.folder / "carol.backup", replace=True)

    def domain_restore(self):
        domain = (self.a, self.b)[self.faults["domain restore"] % 2]
        for daemon in domain.daemons:
            daemon.kill()
        domain.cli("restore", self.world.folder / f"{domain.name}.backup", "--replace", env=SECRET)
        self.world.start(domain, afresh=True)

    def node_restore(self):
        old, new = self.people["carol"], self.world.home()
        old.node.kill()
        arguments = {"file": self.world.folder / "carol.backup", "recovery_file": old.recovery_file}
        new.call("restore", **arguments)
        new.address, new.recovery_file, self.people["carol"] = old.address, old.recovery_file, new
        new.node.start(afresh=True)

    def _network(self, fault):
        (proxy := self.chance.choice(self.proxies)).begin(fault)
        self.pause()
        proxy.begin(None)


def soak(run, messages, rounds):
    gentle = [run.refused_connections, run.hanging_connections, run.lost_replies, run.full_disk] * 4 + [
        run.database_crash
    ]
    restores = dict(
        zip(
            range(rounds // 16, rounds // 2, rounds // 16),
            itertools.cycle([run.domain_restore, run.domain_restore, run.node_restore]),
        )
    )
    samples, started = [], time.monotonic()
    for number in range(rounds):
        until(lambda: run.sent.total() - run.arrived() < BACKLOG, 900)
        run.send(messages // rounds)
        run.inject(restores.get(number) or run.chance.choice(gentle + [run.kill] * 16 * (number < rounds // 2)))
        if restores.get(number) == run.node_restore:
            run.back_up()
        samples.append({name: daemon.memory() for name, daemon in run.daemons.items()})
        if number % 25 == 24:
            print(
                f"{time.monotonic() - started:4.0f} s: {run.sent.total():,} sent, {run.arrived():,} arrived", flush=True
            )
    until(lambda: time.sleep(1) or (not run.unconfirmed() and run.arrived() >= run.sent.total()), 3600)
    print(f"All were confirmed after {time.monotonic() - started:.0f} s.")
    return samples


def report(run, samples):
    """It returns whether all is well."""
    lost = doubled = 0
    for name, person in run.people.items():
        got = Counter(title for (title,) in person.rows("SELECT title FROM inbox JOIN revisions USING (num)"))
        lost += sum(str(each) not in got for each in range(run.sent[name]))
        doubled += got.total() - len(got)
    problems = [each for person in run.people.values() for each in person.call("verify")["problems"]]
    print(f"{run.sent.total():,} messages: {lost} lost, {doubled} doubled. `verify` found {len(problems)} problems.")
    print(f"{run.faults.total()} faults: {', '.join(f'{count} {name}' for name, count in run.faults.most_common())}.")
    print("Peak resident MiB in the third quarter of the run, and in the last:")
    quarter, growth = len(samples) // 4, []
    for name in samples[-1]:
        before, after = (
            max(each[name] for each in part) for part in (samples[-2 * quarter : -quarter], samples[-quarter:])
        )
        print(f"  {name:<18}{before:5.0f}{after:5.0f}")
        growth.append(after - before)
    return not (lost or doubled or problems) and max(growth) < FLAT_MIB


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--faults", type=int, default=250, choices=range(16, 100_000), metavar="N")
    parser.add_argument("--seed", type=int, default=1)
    options, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="tidings-soak-"))
    print(f"The logs are in {folder}, which is kept if the soak fails.", flush=True)
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("HOME", str(folder))  # for the recovery files
        run = Soak(stack, folder, options.seed)
        is_well = report(run, soak(run, options.messages, options.faults))
    if not is_well:
        sys.exit("The soak failed.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
