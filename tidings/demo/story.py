"""The story that the demo tells. It checks each thing that it says."""

from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from typing import Any

from tidings.demo.narrator import Narrator
from tidings.demo.stage import Stage, free_ports, is_listening

_PEOPLE = {"buyer": "a.test", "north": "b.test", "south": "b.test", "east": "c.test"}
_SUPPLIERS = ("north", "south", "east")
_ADDRESS = {name: f"{name}@{domain}" for name, domain in _PEOPLE.items()}

_SPECIFICATION = "M8 bolts, zinc plated, 40,000 by March."
_SUBJECT = "Can you supply this?"
_ANSWERS = {"north": "Yes, at 12 cents", "east": "Yes, at 14 cents"}
_SECOND_THOUGHT = "Only from May, at 15 cents"


def tell(*, keep: bool, quiet: bool) -> dict[str, Any]:
    with Stage() as stage:
        narrator = Narrator(stage, quiet=quiet)
        _set_up(stage, narrator, with_pages=keep)
        request, north = _ask(stage, narrator)
        order = _order(stage, narrator, north)
        _audit(stage, narrator, north, order)
        links = {name: stage.call(name, "web")["url"] for name in _PEOPLE if keep}
        stage.kept = keep
    pids = {name: process.pid for name, process in stage.processes.items()}
    narrator.end(list(pids.values()), (f"status {request[:16]}", f"why {order[:16]} --mermaid"), "buyer", links)
    folder = str(stage.folder) if keep else None
    return {"ok": True, "checks": narrator.checks, "processes": pids, "links": links, "folder": folder}


def _set_up(stage: Stage, tell: Narrator, *, with_pages: bool) -> None:
    tell.scene("A buyer and three suppliers, at three domains that share nothing.")
    *ports, relay_port = free_ports(4)
    urls = {f"{name}.test": f"http://127.0.0.1:{port}" for name, port in zip("abc", ports, strict=True)}

    def start(domain: str) -> list[tuple[str, str]]:
        apart = ("--relay-url", f"http://127.0.0.1:{relay_port}") if domain == "a.test" else ()
        stage.run("domain", "init", domain, "--dir", domain, "--url", urls[domain], *apart)
        for other in urls.keys() - {domain}:
            stage.run("domain", "peer", "add", other, urls[other], "--dir", domain)
        for role in ("directory", "relay") if apart else ("domain",):
            stage.start(f"{domain}-{role}", role, "serve", "--dir", domain)
        names = [name for name, home in _PEOPLE.items() if home == domain]
        return [(name, stage.run("domain", "invite", name, "--dir", domain)["invite"]) for name in names]

    with ThreadPoolExecutor() as pool:
        invites = [each for some in pool.map(start, urls) for each in some]
    stage.until("the daemons to listen", lambda: all(map(is_listening, (*ports, relay_port))))
    for name, invite in invites:
        for domain, url in urls.items():
            stage.call(name, "peer_add", domain=domain, url=url)
        joined = stage.call(name, "join", invite=invite, recovery_file=stage.folder / f"{name}-recovery.json")
        tell.check(f"{name.title()} joins as {_ADDRESS[name]}.", joined["address"] == _ADDRESS[name])
    roles = [("buyer", "installation"), *((name, "node") for name in _PEOPLE)]
    for (name, role), port in zip(roles, free_ports(len(roles)), strict=True):
        pages = ("--listen", f"127.0.0.1:{port}") if role == "node" and with_pages else ()
        stage.start(f"{name}-{role}", role, "serve", "--home", name, *pages)
    logs = [stage.folder / f"{name}-{role}.log" for name, role in roles]
    stage.until("the nodes to start", lambda: all("is running" in log.read_text() for log in logs))
    tell.say(f"Running: {', '.join(f'{name} ({each.pid})' for name, each in stage.processes.items())}.")


def _ask(stage: Stage, tell: Narrator) -> tuple[str, str]:
    """Follow a request until it is met. Return its id, and that of North's answer."""
    tell.scene("The buyer asks each supplier, separately, for a decision on one specification, and needs two.")
    spec = tell.type("buyer", "new", "note", "--title", "Bolt specification", "--body", _SPECIFICATION)["id"]
    how = ("--expect", "decision", "--need", "2", "--separately", "--share", spec[:16])
    sent = tell.type("buyer", "send", *(_ADDRESS[name] for name in _SUPPLIERS), "--subject", _SUBJECT, *how)
    request, asked = sent["id"], dict(zip(_SUPPLIERS, sent["ids"], strict=True))

    def wait(claim: str, question: str, answers: list[str]) -> None:
        def is_so() -> bool:
            return [each[question] for each in stage.call("buyer", "status", id=request)["recipients"]] == answers

        tell.check(claim, stage.until(f"{question} to be {', '.join(answers)}", is_so))

    wait("The buyer is a stranger to them, and has each one's signed word that it is held.", "admission", ["held"] * 3)

    tell.scene("Each supplier's own policy decides what enters their workspace.")
    tell.type("north", "held", "accept", asked["north"][:16])
    for name in _SUPPLIERS[1:]:
        stage.call(name, "held_accept", id=asked[name])
    wait("All three accept it.", "admission", ["ingested"] * 3)
    shown = stage.until("the specification", lambda: stage.call("north", "search", text="zinc")["items"])[0]
    is_marked = shown["id"] == spec and shown["external"]
    tell.check("North has the specification under the buyer's id, marked external.", is_marked)

    tell.scene("Saying so is not enough. A request is closed by the recipient's own work.")
    tell.type("south", "send", "--reply-to", asked["south"][:16], "--body", "Done!")
    stage.until("the reply", lambda: stage.call("buyer", "inbox")["items"])
    wait("South's reply meets nothing.", "expectation", ["open"] * 3)
    ids = {name: tell.type(name, "answer", asked[name][:16], "--title", text)["id"] for name, text in _ANSWERS.items()}
    states = ["satisfied", "closed", "satisfied"]
    wait("Two decisions meet it, and South is told that it is closed.", "expectation", states)
    stage.until("South to be told", lambda: not stage.call("south", "obligations")["items"])
    tell.show("buyer", "status", request[:16])
    return request, ids["north"]


def _order(stage: Stage, tell: Narrator, north: str) -> str:
    """Place an order on North's answer, and have North take that back. Return the order's id."""
    tell.scene("The buyer places an order that relies on North's answer.")
    stage.until("the answer", lambda: stage.call("buyer", "search", text=_ANSWERS["north"])["items"])
    title = "Order 40,000 bolts from North"
    order: str = tell.type("buyer", "new", "decision", "--title", title, "--relies-on", north[:16])["id"]
    tell.check("The order is not at risk.", not stage.call("buyer", "show", id=order)["at_risk"])

    tell.scene("North changes its mind, in its own workspace. It has never heard of the order.")
    tell.type("north", "new", "decision", "--title", _SECOND_THOUGHT, "--supersedes", north[:16])
    risks = stage.until("the correction", lambda: stage.call("buyer", "show", id=order)["risks"])
    is_found = risks == [{"path": [north], "cause": "superseded"}]
    tell.check("The correction finds the order, which is now at risk.", is_found)
    tell.check("It carried none of North's new words.", not stage.has(["buyer"], [_SECOND_THOUGHT]))
    tell.show("buyer", "why", order[:16])
    return order


def _audit(stage: Stage, tell: Narrator, north: str, order: str) -> None:
    tell.scene("An auditor checks the chain behind the order, with no workspace and no network.")
    tell.type("buyer", "export", "order.chain", "--chain", order[:16])
    tell.show("auditor", "verify", "order.chain")
    file = stage.folder / "order.chain"
    file.with_name("forged.chain").write_bytes(file.read_bytes().replace(b"at 12 cents", b"at 11 cents"))
    refusal = stage.run("verify", "forged.chain", status=1)["error"]["message"]
    tell.check("With one byte of North's price changed, it fails and names North's answer.", north in refusal)
    words = [_SPECIFICATION, _SUBJECT, *_ANSWERS.values()]
    tell.check("No directory or relay has a word of any of this.", not stage.has(sorted(set(_PEOPLE.values())), words))
    leaks = (stage.has([one], [_ADDRESS[other]]) for one, other in permutations(_SUPPLIERS, 2))
    tell.check("No supplier's files have another's address.", not any(leaks))
