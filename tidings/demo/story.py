"""The story that the demo tells. It checks each thing that it says."""

from functools import partial
from typing import Any

from tidings.demo.narrator import Narrator
from tidings.demo.stage import Stage, free_ports, is_listening, together

_PEOPLE = {"buyer": "a.test", "north": "b.test", "south": "b.test", "east": "c.test"}
_SUPPLIERS = ("north", "south", "east")
_ADDRESS = {name: f"{name}@{domain}" for name, domain in _PEOPLE.items()}

_SPECIFICATION = "M8 bolts, zinc plated, 40,000 by March."
_SUBJECT = "Can you supply this?"
_ANSWERS = {"north": "Yes, at 12 cents", "east": "Yes, at 14 cents"}
_SECOND_THOUGHT = "Only from May, at 15 cents"


def tell(*, keep: bool, quiet: bool) -> dict[str, Any]:
    with Stage() as stage:
        story = _Story(stage, narrator := Narrator(stage, quiet=quiet))
        story.set_up(with_pages=keep)
        story.ask()
        story.admit()
        story.answer()
        story.order()
        story.supersede()
        story.audit()
        links = {name: stage.call(name, "web")["url"] for name in _PEOPLE if keep}
        stage.kept = keep
    pids = {name: process.pid for name, process in stage.processes.items()}
    narrator.end(
        list(pids.values()),
        (f"status {story.request[:16]}", f"why {story.ids['order'][:16]} --mermaid"),
        "buyer",
        links,
    )
    return {
        "ok": True,
        "checks": narrator.checks,
        "processes": pids,
        "links": links,
        "folder": str(stage.folder) if keep else None,
    }


class _Story:
    def __init__(self, stage: Stage, narrator: Narrator) -> None:
        self._stage, self._tell, self._check = stage, narrator, narrator.check
        self._asked: dict[str, str] = {}
        self.request = ""
        self.ids: dict[str, str] = {}

    def set_up(self, *, with_pages: bool) -> None:
        self._tell.scene("A buyer and three suppliers, at three domains that share nothing.")
        stage, (*ports, relay_port) = self._stage, free_ports(4)
        urls = {
            domain: f"http://127.0.0.1:{port}"
            for domain, port in zip(("a.test", "b.test", "c.test"), ports, strict=True)
        }

        def found(domain: str) -> list[tuple[str, str]]:
            apart = ("--relay-url", f"http://127.0.0.1:{relay_port}") if domain == "a.test" else ()
            stage.run("domain", "init", domain, "--dir", domain, "--url", urls[domain], *apart)
            for other in urls.keys() - {domain}:
                stage.run("domain", "peer", "add", other, urls[other], "--dir", domain)
            for role in ("directory", "relay") if apart else ("domain",):
                stage.start(f"{domain}-{role}", role, "serve", "--dir", domain)
            names = [name for name, home in _PEOPLE.items() if home == domain]
            return [(name, stage.run("domain", "invite", name, "--dir", domain)["invite"]) for name in names]

        invites = [each for some in together(*(partial(found, domain) for domain in urls)) for each in some]
        stage.until("the daemons to listen", lambda: all(map(is_listening, (*ports, relay_port))))
        for name, invite in invites:
            for domain, url in urls.items():
                stage.call(name, "peer_add", domain=domain, url=url)
            joined = stage.call(name, "join", invite=invite, recovery_file=stage.folder / f"{name}-recovery.json")
            self._check(f"{name.title()} joins as {_ADDRESS[name]}.", joined["address"] == _ADDRESS[name])
        roles = [("buyer", "installation"), *((name, "node") for name in _PEOPLE)]
        for (name, role), port in zip(roles, free_ports(len(roles)), strict=True):
            pages = ("--listen", f"127.0.0.1:{port}") if role == "node" and with_pages else ()
            stage.start(f"{name}-{role}", role, "serve", "--home", name, *pages)
        logs = [stage.folder / f"{name}-{role}.log" for name, role in roles]
        stage.until("the nodes to start", lambda: all("is running" in log.read_text() for log in logs))
        self._tell.say(f"Running: {', '.join(f'{name} ({each.pid})' for name, each in stage.processes.items())}.")

    def ask(self) -> None:
        self._tell.scene(
            "The buyer asks each supplier, separately, for a decision on one specification, and needs two."
        )
        spec = self.ids["spec"] = self._tell.type(
            "buyer", "new", "note", "--title", "Bolt specification", "--body", _SPECIFICATION
        )["id"]
        how = ("--expect", "decision", "--need", "2", "--separately", "--share", spec[:16])
        sent = self._tell.type("buyer", "send", *map(_ADDRESS.__getitem__, _SUPPLIERS), "--subject", _SUBJECT, *how)
        self.request, self._asked = sent["id"], dict(zip(_SUPPLIERS, sent["ids"], strict=True))
        self._await(
            "The buyer is a stranger to them, and has each one's signed word that it is held.",
            "admission",
            ["held"] * 3,
        )

    def admit(self) -> None:
        self._tell.scene("Each supplier's own policy decides what enters their workspace.")
        self._tell.type("north", "held", "accept", self._asked["north"][:16])
        for name in _SUPPLIERS[1:]:
            self._stage.call(name, "held_accept", id=self._asked[name])
        self._await("All three accept it.", "admission", ["ingested"] * 3)
        shown = self._stage.until(
            "the specification", lambda: self._stage.call("north", "search", text="zinc")["items"]
        )[0]
        self._check(
            "North has the specification under the buyer's id, marked external.",
            (shown["id"], shown["external"]) == (self.ids["spec"], True),
        )

    def answer(self) -> None:
        self._tell.scene("Saying so is not enough. A request is closed by the recipient's own work.")
        self._tell.type("south", "send", "--reply-to", self._asked["south"][:16], "--body", "Done!")
        self._stage.until("the reply", lambda: self._stage.call("buyer", "inbox")["items"])
        self._await("South's reply meets nothing.", "expectation", ["open"] * 3)
        for name, title in _ANSWERS.items():
            self.ids[name] = self._tell.type(name, "answer", self._asked[name][:16], "--title", title)["id"]
        self._await(
            "Two decisions meet it, and South is told that it is closed.",
            "expectation",
            ["satisfied", "closed", "satisfied"],
        )
        self._stage.until("South to be told", lambda: not self._stage.call("south", "obligations")["items"])
        self._tell.show("buyer", "status", self.request[:16])

    def order(self) -> None:
        self._tell.scene("The buyer places an order that relies on North's answer.")
        self._stage.until("the answer", lambda: self._stage.call("buyer", "search", text=_ANSWERS["north"])["items"])
        self.ids["order"] = self._tell.type(
            "buyer",
            "new",
            "decision",
            "--title",
            "Order 40,000 bolts from North",
            "--relies-on",
            self.ids["north"][:16],
        )["id"]
        self._check("The order is not at risk.", not self._stage.call("buyer", "show", id=self.ids["order"])["at_risk"])

    def supersede(self) -> None:
        self._tell.scene("North changes its mind, in its own workspace. It has never heard of the order.")
        self._tell.type("north", "new", "decision", "--title", _SECOND_THOUGHT, "--supersedes", self.ids["north"][:16])
        risks = self._stage.until(
            "the correction", lambda: self._stage.call("buyer", "show", id=self.ids["order"])["risks"]
        )
        self._check(
            "The correction finds the order, which is now at risk.",
            risks == [{"path": [self.ids["north"]], "cause": "superseded"}],
        )
        self._check("It carried none of North's new words.", not self._stage.has(["buyer"], [_SECOND_THOUGHT]))
        self._tell.show("buyer", "why", self.ids["order"][:16])

    def audit(self) -> None:
        self._tell.scene("An auditor checks the chain behind the order, with no workspace and no network.")
        self._tell.type("buyer", "export", "order.chain", "--chain", self.ids["order"][:16])
        self._tell.show("auditor", "verify", "order.chain")
        file = self._stage.folder / "order.chain"
        file.with_name("forged.chain").write_bytes(file.read_bytes().replace(b"at 12 cents", b"at 11 cents"))
        refusal = self._stage.run("verify", "forged.chain", status=1)["error"]["message"]
        self._check(
            "With one byte of North's price changed, it fails and names North's answer.", self.ids["north"] in refusal
        )
        words = [_SPECIFICATION, _SUBJECT, *_ANSWERS.values()]
        self._check(
            "No directory or relay has a word of any of this.",
            not self._stage.has(sorted(set(_PEOPLE.values())), words),
        )
        others = ([_ADDRESS[other] for other in _SUPPLIERS if other != name] for name in _SUPPLIERS)
        self._check(
            "No supplier's files have another's address.",
            not any(map(self._stage.has, ([name] for name in _SUPPLIERS), others)),
        )

    def _await(self, claim: str, question: str, answers: list[str]) -> None:
        def is_so() -> bool:
            return [
                each[question] for each in self._stage.call("buyer", "status", id=self.request)["recipients"]
            ] == answers

        self._check(claim, self._stage.until(f"{question} to be {', '.join(answers)}", is_so))
