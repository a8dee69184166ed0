"""Messages from a workspace at one domain into a workspace at another. Each of the eight roles is a process."""

import time
from contextlib import closing

import apsw

from benchmarks.domains import Domain
from benchmarks.rig import TIDINGS, body, median_ms, require_once
from node import Workspace

_ARRIVED = "SELECT seq, title FROM changes JOIN revisions USING (num, seq) WHERE seq > ? AND action = 'received'"
_UNSETTLED = "SELECT EXISTS (SELECT 1 FROM deliveries WHERE open) OR EXISTS (SELECT 1 FROM envelopes WHERE due >= 0)"
_UNCONFIRMED = "SELECT EXISTS (SELECT 1 FROM deliveries WHERE open)"
_BATCH = 1000
_LOOK_SECONDS = 0.0005
_CONFIRMATION_LOOK_SECONDS = 0.005
_START_UP_SECONDS = 2  # for what a node does by itself once it runs


class Tidings:
    def __init__(self, rig, pairs=1, *, strangers=False):
        """Each workspace has that many members, each with a principal and a mailbox.

        Each pair has exchanged a message, unless they are `strangers`, whose daemons are behind forwarders.
        """
        self._rig, self._sent, self._seen = rig, [], 0
        a, b = (Domain(rig, name, forwarded=strangers) for name in ("a.test", "b.test"))
        self.forwarders = a.forwarders | b.forwarders
        for domain, other in ((a, b), (b, a)):
            domain.folder.network.add_peer(other.name, other.url)
            domain.start()
        self._senders, _ = self._workspace("alice", a, b, pairs), self._workspace("bob", b, a, pairs)
        self._outbox, self._inbox = (
            rig.enter_context(closing(apsw.Connection(f"{rig.folder}/{name}/workspace.db", apsw.SQLITE_OPEN_READONLY)))
            for name in ("alice", "bob")
        )
        if not strangers:
            for pair in range(pairs):
                self._send(pair)
            self._settle()

    def bulk(self, count):
        """Messages a second, and each process's CPU microseconds a message until the last is confirmed."""
        drafts = [self._draft(0) for _ in range(count)]
        before, start = self._rig.cpu(), time.monotonic()
        for first in range(0, count, _BATCH):
            self._senders[0].call("send_batch", messages=drafts[first : first + _BATCH])
        self._rig.until(lambda: self._inbox.execute("SELECT count(*) FROM inbox").get >= len(self._sent))
        rate = count / (time.monotonic() - start)
        self._settle()
        return rate, {name: seconds / count * 1e6 for name, seconds in (self._rig.cpu() - before).items()}

    def chatty(self, seconds):
        start, count = time.monotonic(), 0
        awaited = {self._send(pair): pair for pair in range(len(self._senders))}
        while time.monotonic() - start < seconds:
            for subject in self._await_any():
                pair, count = awaited.pop(subject), count + 1
                awaited[self._send(pair)] = pair
        rate = count / (time.monotonic() - start)
        self._settle()
        return rate

    def latency(self, count, pause):
        """Median milliseconds from the start of `send` until the message is committed at its recipient."""
        times = []
        for _ in range(count):
            time.sleep(pause)
            times.append(self._time_one())
        self._settle()
        return median_ms(times)

    def lone(self, count, pause, *, in_turn):
        """Each process's CPU microseconds a message, until the last is confirmed.

        Each is sent `pause` after the last was sent, or with `in_turn`, after it was confirmed. The caller is charged
        for its calls of `send`, and not for watching the outbox.
        """
        drafts, calling, before = [self._draft(0) for _ in range(count)], 0, self._rig.cpu()
        for draft in drafts:
            time.sleep(pause)
            start = time.process_time()
            self._senders[0].call("send", **draft)
            calling += time.process_time() - start
            if in_turn or draft is drafts[-1]:
                self._await_confirmation()
        spent = self._rig.cpu() - before
        spent["caller"] = calling
        self._settle()
        return {name: seconds / count * 1e6 for name, seconds in spent.items()}

    def first_message(self, round_trip, handshakes):
        """Seconds from the start of `send` until strangers' first message has arrived, and until it is confirmed."""
        time.sleep(_START_UP_SECONDS)
        for forwarder in self.forwarders.values():
            forwarder.round_trip, forwarder.handshakes = round_trip, handshakes
        start, arrived = time.monotonic(), self._time_one()
        self._await_confirmation()
        confirmed = time.monotonic() - start
        for forwarder in self.forwarders.values():
            forwarder.round_trip = 0
        self._settle()
        return arrived, confirmed

    def _time_one(self):
        draft, start = self._draft(0), time.monotonic()
        self._senders[0].call("send", **draft)
        self._await_any()
        return time.monotonic() - start

    def _workspace(self, home, domain, other, members):
        rig, owner = self._rig, self._rig.enter_context(Workspace(self._rig.folder / home))
        owner.call("join", invite=domain.invite(f"{home}0"), recovery_file=rig.folder / f"{home}0.json")
        owner.call("peer_add", domain=other.name, url=other.url)
        everyone = [owner]
        for name in (f"{home}{number}" for number in range(1, members)):
            added = owner.call("member_add", name=name, invite=domain.invite(name), recovery_file=rig.folder / name)
            everyone.append(rig.enter_context(Workspace(rig.folder / home, token=added["token"])))
        for member in everyone:
            member.call("allow", who=other.name)
        for role in ("installation", "node"):
            rig.start(name := f"{domain.name} {role}", *TIDINGS, role, "serve", "--home", home)
            rig.until(lambda name=name: "is running" in rig.log(name))
        return everyone

    def _draft(self, pair):
        self._sent.append(subject := f"Message {len(self._sent)}")
        return {"to": [f"bob{pair}@b.test"], "subject": subject, "body": body()}

    def _send(self, pair):
        self._senders[pair].call("send", **(draft := self._draft(pair)))
        return draft["subject"]

    def _await_any(self):
        arrived = []
        self._rig.until(lambda: arrived.extend(self._inbox.execute(_ARRIVED, (self._seen,))) or arrived, _LOOK_SECONDS)
        self._seen = max(seq for seq, _ in arrived)
        return [subject for _, subject in arrived]

    def _await_confirmation(self):
        self._rig.until(lambda: not self._outbox.execute(_UNCONFIRMED).get, _CONFIRMATION_LOOK_SECONDS)

    def _settle(self):
        """Until every message is confirmed, and the relay has been asked about every envelope."""
        self._rig.until(lambda: not self._outbox.execute(_UNSETTLED).get)
        arrived = self._inbox.execute(_ARRIVED, (0,)).fetchall()
        require_once(self._sent, (subject for _, subject in arrived))
        self._seen = max(seq for seq, _ in arrived)
