"""Carries messages through injected faults, accounts for every one, and checks that memory and disk level off.

a.test is a directory and a relay on SQLite. b.test is two replicas on PostgreSQL. Each is behind a forwarder that can
cut, refuse or hang connections, or lose answers. Alice at a.test and Bob at b.test write to each other, in batches and
in conversation, and Alice to Carol at b.test, who restores her node from backups.

The run has four quarters. Processes are killed only in the first two, so that the others show their memory. A relay
remembers an envelope for 37 days, so once a quarter's mail is confirmed, everybody's date is put forward by 40. It is
also put forward by a minute whenever nothing moves, so that the run does not sit out the pauses between retries.
"""

import argparse
import itertools
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from benchmarks import levels
from benchmarks.dates import SharedDate
from benchmarks.forwarder import Forwarder
from benchmarks.gauges import Gauges
from federation.core import limits
from tests.processes import command_line
from tests.servers import Postgres
from tests.world import PASSPHRASE, World, free_port

SECRET = {"TIDINGS_PASSPHRASE": PASSPHRASE}
BODY = "The quick brown fox jumps over the lazy dog. " * 6
BACKLOG = 20_000  # enough to go on sending while a connection hangs
BATCH = 1000
LONE_MESSAGES = 20  # during one fault, at most
STILL_SECONDS, PATIENCE_SECONDS, PROGRESS_SECONDS, SWEEP_SECONDS = 1.5, 600, 10, 2
QUARTER_DAYS = 40
QUICK_SWEEPS = f"import relay.daemon; assert relay.daemon._SWEEP_SECONDS; relay.daemon._SWEEP_SECONDS = {SWEEP_SECONDS}"


class Soak:
    """The domains and people, their mail, and the faults."""

    def __init__(self, stack, folder, seed):
        self.chance, self.faults = random.Random(seed), Counter()
        self.sent, self.written = Counter(), Counter()  # to each person, and by each
        self.lone_messages, self._last_said = 0, {}
        self.postgres = Postgres(durable=True)
        self.postgres.options += " -c autovacuum_naptime=5"  # its minute is too large a part of a quarter
        stack.enter_context(self.postgres)
        self.database, self.world = self.postgres.database(), stack.enter_context(World(folder))
        self.date = SharedDate(folder / "date", self.database)
        self.links = [stack.enter_context(Forwarder(free_port())) for _ in range(3)]
        urls, leases = [each.url for each in self.links], {"lease_seconds": 10}
        self.a = self.world.domain("a.test", apart=True, url=urls[0], relay_url=urls[1], relay=leases)
        self.b = self.world.domain("b.test", url=urls[2], database=self.database, relay=leases)
        self.b.replica("domain")
        for link, daemons in zip(self.links, ([self.a.directory], [self.a.relay], self.b.daemons), strict=True):
            link.targets = [each.ports[0] for each in daemons]
        self._start(*self.a.daemons, *self.b.daemons)
        self.people = {"alice": self.a.person("alice"), "bob": self.b.person("bob"), "carol": self.b.person("carol")}
        for person in self.people.values():
            person.call("allow", who="a.test"), person.call("allow", who="b.test")
        self._start(*(person.node for person in self.people.values()))
        self._counted = {}

    @property
    def daemons(self):
        names = ("a.test directory", "a.test relay", "b.test replica 1", "b.test replica 2")
        nodes = {f"{name}'s node": person.node for name, person in self.people.items()}
        return dict(zip(names, (*self.a.daemons, *self.b.daemons), strict=True)) | nodes

    def send(self, count):
        """Send so many messages in batches."""
        for sender, to, share in (
            ("alice", "carol", tenth := count // 10),
            ("alice", "bob", half := (count - tenth) // 2),
            ("bob", "alice", count - tenth - half),
        ):
            drafts = [self._draft(sender, to) for _ in range(share)]
            for first in range(0, share, BATCH):
                self.people[sender].call("send_batch", messages=drafts[first : first + BATCH])

    def converse(self):
        """Let a fault last for a moment, while Alice and Bob add lone messages to their threads."""
        ends = time.monotonic() + self.chance.uniform(0.2, 0.6)
        for left in range(self.lone_messages, 0, -1):
            sender, to = ("alice", "bob") if left % 2 else ("bob", "alice")
            thread = {"reply_to": self._last_said[sender]} if sender in self._last_said else {}
            self._last_said[sender] = self.people[sender].call("send", **self._draft(sender, to), **thread)["id"]
            time.sleep(max(0, ends - time.monotonic()) / left)
        self._last_said.clear()
        time.sleep(max(0, ends - time.monotonic()))

    def arrived(self):
        """Count what is in the inboxes, reading only what is new."""
        for person in self.people.values():
            count, last = self._counted.get(person, (0, 0))
            sql = "SELECT count(*), max(seq) FROM inbox WHERE member IN (SELECT member FROM member_states) AND seq > ?"
            [(more, latest)] = person.rows(sql, (last,))
            self._counted[person] = count + more, latest or last
        return sum(self._counted[person][0] for person in self.people.values())

    def unsettled(self):
        """Count the deliveries that await an answer, and the envelopes about which a relay is still to be asked."""
        sql = "SELECT (SELECT count(*) FROM deliveries WHERE open) + (SELECT count(*) FROM envelopes WHERE due >= 0)"
        return sum(person.rows(sql)[0][0] for person in self.people.values())

    def inject(self, fault):
        self.faults[fault.__name__.replace("_", " ")] += 1
        fault()

    def kill(self):
        (victim := self.chance.choice(list(self.daemons.values()))).kill()
        self._start(victim, meanwhile=self.converse)

    def cut_connections(self):
        self._network("cut")

    def refused_connections(self):
        self._network("refuse")

    def hanging_connections(self):
        self._network("hang")

    def lost_replies(self):
        self._network("lose")

    def full_disk(self):
        with self.chance.choice([self.a.relay, *(each.node for each in self.people.values())]).disk_full():
            self.converse()

    def database_crash(self):
        self.postgres.crash()
        self.converse()
        self.postgres.start()

    def domain_restore(self):
        domain = (self.a, self.b)[self.faults["domain restore"] % 2]
        for daemon in domain.daemons:
            daemon.kill()
        self._with_backup(domain, "restore")
        self._start(*domain.daemons, meanwhile=self.converse)

    def node_restore(self):
        old, new = self.people["carol"], self.world.home()
        old.node.kill()
        new.call("restore", file=self.world.folder / "carol.backup", recovery_file=old.recovery_file)
        new.address, new.recovery_file, self.people["carol"] = old.address, old.recovery_file, new
        self._start(new.node, meanwhile=self.converse)
        self.back_up()

    def back_up(self):
        for domain in (self.a, self.b):
            self._with_backup(domain, "backup")
        self.people["carol"].call("backup", file=self.world.folder / "carol.backup", replace=True)

    def _with_backup(self, domain, command):
        file = self.world.folder / f"{domain.name}.backup"
        domain.cli(command, file, "--replace", env=SECRET, prelude=self.date.prelude)

    def _start(self, *daemons, meanwhile=lambda: None):
        for daemon in daemons:
            sweeps = QUICK_SWEEPS if daemon.arguments[0] in ("relay", "domain") else ""
            daemon.start(wait=False, afresh=True, prelude=self.date.prelude + sweeps)
        meanwhile()
        for daemon in daemons:
            daemon.ready()

    def _draft(self, sender, to):
        self.written[sender] += 1
        self.sent[to] += 1
        return {"to": self.people[to].address, "subject": str(self.sent[to] - 1), "body": BODY}

    def _network(self, fault):
        (link := self.chance.choice(self.links)).begin(fault)
        self.converse()
        link.begin(None)


def schedule(run, count):
    """Choose the faults."""
    gentle = [run.cut_connections, run.refused_connections, run.hanging_connections, run.lost_replies, run.full_disk]
    gentle = [*gentle * 4, run.database_crash]
    faults = [run.chance.choice(gentle + [run.kill] * 16 * (number < count // 2)) for number in range(count)]
    restores = itertools.cycle([run.domain_restore, run.domain_restore, run.node_restore])
    for number in range(step := max(2, count // 16), count // 2, step):
        faults[number] = next(restores)
    return faults


class Course:
    """Takes a soak through its four quarters, and prints its progress."""

    def __init__(self, run):
        self._run, self.gauges = run, Gauges(run)
        self._started = self._said = time.monotonic()
        self._quarter = self._minutes_skipped = 0

    def carry(self, messages, count):
        run, faults = self._run, schedule(self._run, count)
        for self._quarter in range(levels.QUARTERS):
            if self._quarter < levels.QUARTERS // 2:
                run.back_up()
            for number in range(*(count * each // levels.QUARTERS for each in (self._quarter, self._quarter + 1))):
                self._wait(lambda: max(0, run.sent.total() - run.arrived() - BACKLOG))
                share = messages * (number + 1) // count - run.sent.total()
                run.lone_messages = min(LONE_MESSAGES, share // 10)
                run.send(share - run.lone_messages)
                run.inject(faults[number])
                self.gauges.note_peaks(self._quarter)
            self._wait(lambda: max(0, run.sent.total() - run.arrived()) + run.unsettled())
            self._say(f"all of quarter {self._quarter + 1} is confirmed")
            self._rest()

    def _rest(self):
        """Let so many days pass that the relays may forget the quarter's envelopes, and wait until they have."""
        run = self._run
        self.gauges.note_peaks(self._quarter)
        run.date.move(QUARTER_DAYS * limits.DAY)
        left = None
        while left != (left := [each.relay_rows("SELECT count(*) FROM envelopes") for each in (run.a, run.b)]):
            time.sleep(SWEEP_SECONDS + 0.5)
        self.gauges.note_rest(self._quarter)

    def _wait(self, remaining):
        """Wait until nothing remains. It fails once the count has not fallen for a long time."""
        least, fell, moved = float("inf"), 0, 0
        while True:
            if (now := time.monotonic()) - self._said > PROGRESS_SECONDS:
                self._say(f"{self._minutes_skipped} minutes skipped")
            if not (left := remaining()):
                return
            if left < least:
                least, fell, moved = left, now, now
            elif now - fell > PATIENCE_SECONDS:
                raise TimeoutError(f"{left:,} have been waiting for {PATIENCE_SECONDS} seconds.")
            elif now - moved > STILL_SECONDS:
                self._run.date.move(60)
                moved, self._minutes_skipped = now, self._minutes_skipped + 1
            time.sleep(0.2)

    def _say(self, more):
        run, self._said = self._run, time.monotonic()
        counts = f"{run.faults.total():,} faults, {run.sent.total():,} sent, {run.arrived():,} arrived"
        print(f"{self._said - self._started:5.0f} s: {counts}; {more}", flush=True)


def report(run, found):
    """Print the outcome, and return whether all is well."""

    def verify(person):
        line = command_line(["verify", "--home", person.home, "--json"], run.date.prelude)
        return json.loads(subprocess.run(line, capture_output=True).stdout)["problems"]

    print(*found.lines(), "Verifying the workspaces ...", sep="\n", flush=True)
    lost = doubled = 0
    for name, person in run.people.items():
        got = Counter(title for (title,) in person.rows("SELECT title FROM inbox JOIN revisions USING (num)"))
        lost += sum(str(each) not in got for each in range(run.sent[name]))
        doubled += got.total() - len(got)
    with ThreadPoolExecutor() as pool:
        problems = [each for some in pool.map(verify, run.people.values()) for each in some]
    print(f"{run.sent.total():,} messages: {lost} lost, {doubled} doubled. `verify` found {len(problems)} problems.")
    print(f"{run.faults.total():,} faults: {', '.join(f'{count} {name}' for name, count in run.faults.most_common())}.")
    print(f"Still rising: {'; '.join(rising)}." if (rising := found.rising()) else "Memory and disk have levelled off.")
    return not (lost or doubled or problems or rising)


def main():
    parser = argparse.ArgumentParser(
        prog="scripts/soak", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--messages", type=int, default=1_000_000, metavar="N", help="by default 1,000,000")
    parser.add_argument("--faults", type=int, default=1000, metavar="N", help="by default 1,000")
    parser.add_argument("--seed", type=int, default=1, help="it chooses the faults")
    if (options := parser.parse_args()).faults < 16 or options.messages < 100 * options.faults:
        parser.error("--faults is at least 16, and --messages at least 100 for each fault")
    folder = Path(tempfile.mkdtemp(prefix="tidings-soak-"))
    print(f"The logs are in {folder}, which is kept if the soak fails.", flush=True)
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("HOME", str(folder))  # for the recovery files
        course = Course(run := Soak(stack, folder, options.seed))
        course.carry(options.messages, options.faults)
        is_well = report(run, course.gauges.levels)
    if not is_well:
        sys.exit("The soak failed.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
