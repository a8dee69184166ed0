"""Three organisations write, share, rely and correct at random, through outages, restores and thefts."""

import random
import shutil
from contextlib import suppress
from dataclasses import dataclass, field

from federation import TidingsError
from tests.world import next_second

STEPS = {
    "write": 8, "share": 8, "edit": 3, "supersede": 2, "retract": 2, "reaffirm": 2, "sync": 14, "outage": 2,
    "back_up": 2, "restore": 2, "be_robbed": 1, "reinstate": 2,
}  # fmt: skip
"""How often each is taken."""


@dataclass
class Party:
    domain: object
    person: object = None
    release: object = None
    backup: object = None
    is_down: bool = False
    was_restored: bool = False
    reaffirmed: set = field(default_factory=set)

    def call(self, operation, **arguments):
        return self.person.call(operation, **arguments)

    def new_home(self):
        home = self.domain.world.home()
        return self.release.take_over(home) if self.release else home

    def records(self):
        """Each record that it has, whole. The oldest comes first, so that a seed gives the same story."""
        titles = {each["title"]: each["id"] for each in self.call("changes", limit=100_000)["items"]}
        return [self.call("show", id=id_) for _, id_ in sorted(titles.items())]


class Story:
    def __init__(self, world, seed, release=None):
        """With a `release`, the first party runs that."""
        self.random, self.told, self._words = random.Random(seed), [], iter(range(100, 1000))
        self.said_elsewhere = set()
        """What a thief has withdrawn, or a home that has since been restored."""
        self.parties = [Party(world.domain(f"{name}.test")) for name in "abc"]
        if release:
            self.parties[0].release = release
            release.serve(self.parties[0].domain)
        world.start(*world.domains)
        for party in self.parties:
            party.person = party.new_home()
            for domain in world.domains:
                party.call("peer_add", domain=domain.name, url=domain.url)
            joined = party.call("join", invite=party.domain.invite("clerk"))
            party.address, party.recovery_file = joined["address"], joined["recovery_file"]
            for domain in world.domains:
                party.call("allow", who=domain.name)

    def tell(self, length):
        for party in self.parties * 2:  # so that there is something to lose from the start
            for step in (self.sync, self.write, self.share, self.sync):
                step(party)
        for _ in range(length):
            [step], party = self.random.choices(list(STEPS), STEPS.values()), self.random.choice(self.parties)
            self.told.append((party.address, step, getattr(self, step)(party)))

    def come_to_rest(self):
        for party in (each for each in self.parties if each.is_down):
            self.outage(party)

        def state():
            sql = "SELECT (SELECT count(*) FROM events), (SELECT seq FROM sqlite_sequence WHERE name = 'deliveries')"
            return [(each.person.rows(sql), each.call("outbox")["items"]) for each in self.parties]

        for _ in range(30):
            before = state()
            for party in self.parties:
                assert "error" not in party.call("sync")
            if state() == before and not any(waiting for _, waiting in before):
                return
        raise AssertionError(f"they are still talking: {state()}")

    def write(self, party, **more):
        grounds = [each["id"] for each in party.records() if each["freshness"] == "current"]
        relies_on = self.random.sample(grounds[-5:], min(len(grounds), self.random.randint(1, 2)))
        return party.call("new", kind="decision", title=f"{next(self._words)}", relies_on=relies_on, **more)["id"]

    def share(self, party, id_=None):
        if id_ := id_ or self._own(party):
            to = [each.address for each in self.parties if each is not party]
            party.call("share", ids=[id_], to=self.random.sample(to, self.random.randint(1, 2)))
        return id_

    def edit(self, party):
        if id_ := self._own(party):
            party.call("edit", id=id_, body=f"{next(self._words)}")
            return self.share(party, id_) if self.random.random() < 0.5 else id_
        return None

    def supersede(self, party):
        if id_ := self._own(party):
            self.share(party, self.write(party, supersedes=[id_]))
        return id_

    def retract(self, party):
        if id_ := self._own(party, "superseded"):
            party.call("delete", id=id_)
        return id_

    def reaffirm(self, party):
        for each in [each for each in party.records() if each["at_risk"] and not each["external"]][-1:]:
            party.call("reaffirm", id=each["id"], reason="It holds.")
            party.reaffirmed.add(each["id"])

    def sync(self, party):
        with suppress(TidingsError):
            party.call("sync")

    def outage(self, party):
        party.domain.directory.start() if party.is_down else party.domain.directory.kill()
        party.is_down = not party.is_down

    def back_up(self, party):
        self._ensure_up(party)
        party.backup = party.person.home.with_suffix(".backup")
        party.call("backup", file=party.backup, replace=True)

    def restore(self, party):
        if not party.backup:
            return self.back_up(party)
        self._ensure_up(party)
        self.said_elsewhere |= {each["id"] for each in party.records() if each["freshness"] != "current"}
        party.person = party.new_home()
        party.call("restore", file=party.backup)
        party.backup, party.was_restored = None, True
        return None

    def be_robbed(self, party):
        self._ensure_up(party)
        owner, since = party.person, next_second()
        owner.workspace.close()
        party.person = party.new_home()
        shutil.copytree(owner.home, party.person.home, ignore=shutil.ignore_patterns("run"))
        self.said_elsewhere.add(withdrawn := self.random.choice([self.retract, self.supersede])(party))
        for each in (party, *self.parties):
            self.sync(each)
        party.person, party.backup = owner, None
        party.call("keys_recover", recovery_file=party.recovery_file, since=since)
        return withdrawn

    def reinstate(self, party):
        for each in () if party.release else party.call("disputes")["items"]:
            with suppress(TidingsError):  # there may have been a restore, and no theft
                party.call("reinstate", id=each["id"])

    def _own(self, party, *also):
        own = [each for each in party.records() if not each["external"] and each["freshness"] in ("current", *also)]
        return self.random.choice(own)["id"] if own else None

    def _ensure_up(self, party):
        if party.is_down:
            self.outage(party)
