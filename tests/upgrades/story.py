"""Runs one release of Tidings through a story, and leaves all that it stored in a folder, with its own answers.

It is run by that release's interpreter, so it uses only the commands and the Python names that the docs show. Its clock
is set years back, so that the tests which open the folder can never depend on the date.
"""

import base64
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from federation import TidingsError
from node import Workspace, verify_chain

BEGINS = 1_622_548_800  # noon on 1 June 2021
PASSPHRASE = "crème brûlée"
DOMAINS = ("a.test", "b.test", "c.test")
DRAWING = bytes(range(256)) * 12

OF_THE_WORKSPACE = """
    whoami inbox outbox obligations list window halts member_list grant_list constitution_show
    rules_list rules_export spool_waiting spool_dropped keys_list alarms_list suggestion_list peer_list
"""
OF_A_RECORD = "show history why impact diff"
OF_A_KIND = {"message": "status thread attachment_list", "folder": "policy_show", "view": "view_show"}
RULES = """# What asks for an acknowledgement goes to one folder.
[[rule]]
from = ["b.test"]
expect = ["ack"]
action = "accept"
folder = "Suppliers"
"""
NOTES = {
    "README.md": "# Handbook\n\nSee [[Packing]] and [the first decision](decisions/0001-rail.md).\n",
    "Packing.md": "---\ntags: [crates, größe]\n---\n# Packing\n\nUse crates.\n",
    "decisions/0001-rail.md": "---\nstatus: accepted\n---\n# Use pallets\n\nThey stack.\n",
}


class Person:
    def __init__(self, home, token=None):
        self.home, self.token = home, token
        self.workspace = Workspace(home, token=token, passphrase=PASSPHRASE)
        self.call = self.workspace.call

    def new(self, kind, title, **fields):
        return self.call("new", kind=kind, title=title, **fields)["id"]

    def send(self, to, subject, **fields):
        return self.call("send", to=to, subject=subject, **fields)["id"]

    def attachment(self, name, data):
        return [{"upload": self.call("upload", data=base64.b64encode(data).decode())["upload"], "name": name}]

    def refused(self, code, operation, **arguments):
        try:
            self.call(operation, **arguments)
        except TidingsError as error:
            assert error.code == code, error
        else:
            raise AssertionError(f"{operation} was not refused")

    def waiting(self):
        return self.call("approvals_list")["items"][0]["id"]


class Story:
    def __init__(self, folder, running):
        self.folder, self.running = folder, running
        self.urls, self.daemons, self.ids, self.tokens = {}, {}, {}, {}
        self.offset, true_time = BEGINS - int(time.time()), time.time
        time.time = lambda: true_time() + self.offset
        time.time_ns = lambda: int(time.time() * 1e9)

    def command(self, *arguments):
        clock = f"import time; true_time = time.time; time.time = lambda: true_time() + {self.offset}"
        return [sys.executable, "-P", "-c", f"{clock}; from tidings.main import main; main()", *map(str, arguments)]

    def domain(self, name, *arguments):
        line = self.command("domain", *arguments, "--dir", self.folder / name, "--json")
        done = subprocess.run(line, stdout=subprocess.PIPE, env={**os.environ, "TIDINGS_PASSPHRASE": PASSPHRASE})
        assert done.returncode == 0, done.stdout
        return json.loads(done.stdout)

    def serve(self, *arguments):
        process = subprocess.Popen(self.command(*arguments), stderr=subprocess.DEVNULL)
        self.running.callback(kill, process)
        return process

    def start_domains(self):
        with ExitStack() as ports:
            for name in DOMAINS:
                port = ports.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                self.urls[name] = f"http://127.0.0.1:{port}"
        for name in DOMAINS:
            self.domain(name, "init", name, "--url", self.urls[name])
            for other in set(DOMAINS) - {name}:
                self.domain(name, "peer", "add", other, self.urls[other])
            self.daemons[name] = self.serve("domain", "serve", "--dir", self.folder / name)
        until(lambda: all(is_listening(url) for url in self.urls.values()))

    def join(self, name, domain):
        person = Person(self.folder / name)
        for each, url in self.urls.items():
            person.call("peer_add", domain=each, url=url)
        invite = self.domain(domain, "invite", name)["invite"]
        person.call("join", invite=invite, recovery_file=self.folder / f"{name}-recovery.json")
        return person

    def tell(self):
        self.start_domains()
        self.ann, self.bob = self.join("ann", "a.test"), self.join("bob", "b.test")
        self.cy, self.dan, self.eve = self.join("cy", "c.test"), self.join("dan", "b.test"), self.join("eve", "b.test")
        self.build_a_team()
        self.keep_records()
        self.halt()
        self.trade()
        self.change_keys()
        self.leave_work_waiting()
        self.pack()

    def settle(self):
        for _ in range(3):
            for person in (self.ann, self.ben, self.bob, self.cy, self.dan):
                assert "error" not in (result := person.call("sync")), result

    def build_a_team(self):
        ann, invite = self.ann, self.domain("a.test", "invite", "ben")["invite"]
        ben = ann.call("member_add", name="ben", invite=invite, recovery_file=self.folder / "ben-recovery.json")
        ann.call("member_add", name="cat", recovery_file=self.folder / "cat-recovery.json")
        self.ben = Person(ann.home, ben["token"])
        self.suppliers, self.private = ann.new("folder", "Suppliers"), ann.new("folder", "Private", private=True)
        ann.call("policy_set", folder=self.suppliers, levels={"ann": "manage", "ben": "manage"})
        self.bot = Person(ann.home, ann.call("agent_add", name="bot", recipients=["bob@b.test"], budget=9)["token"])
        reader = self.bot.call("grant_delegate", risk="read")
        gone = ann.call("agent_add", name="intern", folders=[self.suppliers], expires="30d")
        ann.call("grant_revoke", id=gone["grant"], reason="The summer is over.")
        self.tokens = {"ben": ben["token"], "bot": self.bot.token, "reader": reader["token"], "intern": gone["token"]}
        ann.call("rules_apply", text="# No rules yet.\n")
        ann.call("rules_apply", text=RULES)
        ann.call("block", who="spam.test")
        ann.call("constitution_apply", text="format = 1\n# Ours.\nbudget = 20_000\n")

    def keep_records(self):
        ann, ben, bot = self.ann, self.ben, self.bot
        ann.new("rule", "Quote in euros")
        ann.new("goal", "Ship by spring")
        self.spec = ann.new(
            "note", "Bolt specification", body="M8, zinc.", facets={"size": 8, "tags": ["größe", "螺栓"]}
        )
        ann.call("edit", id=self.spec, body="M8, zinc, 40 mm.", reason="The length was missing.", key="once")
        ann.new("note", "Salaries", body="Only for Ann.", folder=self.private)
        task = ann.new("task", "Choose a carrier", owner="ben", relies_on=[self.spec])
        ben.call("claim", id=task)
        bot.call("run_start", intent="Compare carriers", run="first-run")
        prices = bot.new("note", "Carrier prices", derived_from=[self.spec], run="first-run")
        bot.call("propose", ids=[prices], kept_by=task)
        ann.call("link", source=task, relation="cites", target=prices)
        ben.call("stance", id=self.spec, view="Steel would do.")
        ann.call("endorse", id=prices)
        ann.call("suggestion_accept", id=ben.call("suggest", id=prices, body="Rail is cheaper.")["id"])
        ben.call("suggest", id=self.spec, title="Bolts")
        view = ann.call("view_new", title="Tasks", query=[{"kind": "task"}])["id"]
        ann.call("view_freeze", id=view)
        ann.call("archive", id=ann.new("note", "Last year's prices"))
        ann.call("delete", id=ann.new("note", "A slip"))
        ann.call("dead_end", id=ann.new("decision", "By airship"), reason="There are none.")
        ann.call("erase", id=ann.new("note", "xqerased title", body="xqerased body"), yes=True)
        ann.send("ben", "For a member", expect="ack")
        ann.call("member_remove", name="cat", reason="She has left.")
        for name, text in NOTES.items():
            (file := self.folder / "handbook" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
        ann.call("folder_adopt", dir=self.folder / "handbook", apply=True)

    def halt(self):
        ann = self.ann
        rivals = [ann.new("decision", title, facets={"subject": "paint"}) for title in ("Red", "Blue")]
        ann.call("approvals_approve", id=ann.waiting(), keep=rivals[:1], reason="It is cheaper.")
        self.ids["by rail"] = ann.new("decision", "By rail", facets={"subject": "freight"})
        self.bot.new("decision", "By road", facets={"subject": "freight"})
        self.ids["halt"] = ann.waiting()

    def trade(self):
        ann, bob, dan = self.ann, self.bob, self.dan
        bob.call("allow", who="a.test")
        attach = ann.attachment("drawing.bin", DRAWING)
        request = ann.send("bob@b.test", "Supply?", expect="decision", share=[self.spec], follow=True, attach=attach)
        self.ben.send("bob@b.test", "From Ben")
        self.bot.send("bob@b.test", "From an agent", expect="reply")
        dan.send("ann@a.test", "Please confirm", expect="ack")
        self.settle()
        answer = bob.call("answer", id=request, title="Yes, at 12", body="Twelve cents each.")["id"]
        doomed = bob.send("ann@a.test", "xqerased subject", body="xqerased mail")
        self.ids["to ann"] = bob.send("ann@a.test", "Our terms", attach=bob.attachment("terms.txt", b"Net 30.\n"))
        self.settle()
        order = ann.new("decision", "Order", relies_on=[answer])
        ann.new("note", "Invoice", relies_on=[order])
        kept = ann.new("note", "Budget", relies_on=[answer])
        ann.call("erase", id=doomed, yes=True)
        ann.call("edit", id=self.spec, body="M8, zinc, 45 mm.")
        bob.new("decision", "Yes, at 15", supersedes=[answer])
        ann.call("close", id=ann.send("bob@b.test", "Never mind", expect="action"))
        ann.call("send", to="nobody@b.test", subject="To nobody")
        self.settle()
        ann.call("reaffirm", id=kept, reason="The budget has room.")
        self.ids |= {"order": order, "request": request, "spec": self.spec}

    def change_keys(self):
        self.ann.call("keys_rotate")
        self.bob.call("keys_rotate", only=["encryption"])
        self.domain("b.test", "rotate", "receipt")
        self.domain("a.test", "block", "spam.test")
        self.domain("a.test", "invite", "unused")
        self.dan.call("keys_protect")
        self.settle()
        # Eve's keys are used from a copy of her home, and her own home raises the alarm.
        self.eve.workspace.close()
        subprocess.run(["cp", "-R", self.eve.home, copy := self.folder.parent / "copy"], check=True)
        Person(copy).call("installation_add", folder=self.folder.parent / "installation")
        self.eve = Person(self.eve.home)
        assert self.eve.call("sync")["alarms"]

    def leave_work_waiting(self):
        ann, bob, cy = self.ann, self.bob, self.cy
        unwanted = cy.send("ann@a.test", "Refused")
        self.ids["held"] = cy.send("ann@a.test", "From a stranger", attach=cy.attachment("offer.txt", b"An offer.\n"))
        self.settle()
        ann.call("held_refuse", id=unwanted)
        self.bot.refused("approval_required", "send", to="dan@b.test", subject="Declined")
        ann.call("approvals_decline", id=ann.waiting(), reason="Not now.")
        attach = self.bot.attachment("plan.bin", DRAWING[::-1])
        self.bot.refused("approval_required", "send", to="bob@b.test, dan@b.test", subject="Approved", attach=attach)
        self.ids["approval"] = ann.waiting()
        self.settle()

        self.ids["spooled"] = ann.send("bob@b.test", "In the spool")
        installation = self.serve("installation", "serve", "--home", bob.home)
        until(lambda: not self.domain("b.test", "status")["waiting"]["envelopes"])
        kill(installation)
        self.ids["at the relay"] = cy.send("bob@b.test", "At the relay")
        kill(self.daemons["c.test"])
        self.ids["in the outbox"] = self.ben.send("cy@c.test", "In the outbox")
        assert self.domain("b.test", "status")["waiting"]["envelopes"] == 1

    def pack(self):
        self.ann.call("export", file=self.folder / "ann.export")
        self.ann.call("backup", file=self.folder / "ann.backup")
        chain = self.ann.call("export_chain", id=self.ids["order"])["text"]
        (self.folder / "order.chain").write_text(chain, encoding="utf-8")
        self.dan.call("eject", file=self.folder / "dan.package")
        self.domain("b.test", "backup", self.folder / "b.backup")
        for daemon in self.daemons.values():
            kill(daemon)  # which leaves their write-ahead logs, as a crash would

    def record(self):
        now = int(time.time()) + 1
        self.offset = f"{now} - true_time()"
        time.time = lambda: float(now)
        callers = {"ann": self.ann, "ben": self.ben, "bot": self.bot, "export": Person(self.folder / "ann.export")}
        callers |= {"bob": self.bob, "cy": self.cy, "dan": self.dan, "eve": self.eve}
        answers = {name: list(ask_everything(caller)) for name, caller in callers.items()}
        reads = {each["name"] for each in self.ann.call("describe")["items"] if each["risk"] == "read"}
        answered = {operation for operation, _, answer in answers["ann"] if "refused" not in answer}
        assert reads - answered == {"describe"}, reads - answered
        return {
            "folder": str(self.folder),
            "time": now,
            "ids": self.ids,
            "tokens": self.tokens,
            "answers": answers,
            "chain": verify_chain(self.folder / "order.chain"),
            "domains": {name: {each: self.domain(name, each) for each in ("status", "names")} for name in DOMAINS},
        }


def ask_everything(caller):
    """Give the operation, the arguments and the answer of every read that the caller's records allow."""
    asked = []

    def ask(operation, **arguments):
        try:
            answer = caller.call(operation, **arguments)
        except TidingsError as error:
            answer = {"refused": error.code}
        asked.append((operation, arguments, answer))
        return answer

    def items(operation, **arguments):
        return ask(operation, **arguments).get("items", ())

    for operation in OF_THE_WORKSPACE.split():
        ask(operation)
    ask("bootstrap", run="first-run")
    ask("run_show", run="first-run")
    ask("rules_try", text=RULES)
    ask("rules_export", version=1)
    ask("list", at_risk=True)
    for text in ("zinc", "größe", "carrier", "xqerased"):
        ask("search", text=text)
        ask("find", text=text)
    for each in items("approvals_list", state="all"):
        ask("approvals_show", id=each["id"])
    for each in items("held_list"):
        ask("held_show", id=each["id"])
    changes = items("changes", limit=1000)
    for change in changes[::10]:
        ask("list", as_of=change["seq"], limit=5)
    for id_ in dict.fromkeys(change["id"] for change in changes):
        shown, *_ = (ask(operation, id=id_) for operation in OF_A_RECORD.split())
        for operation in OF_A_KIND.get(shown.get("kind"), "").split():
            ask(operation, **{"folder" if operation == "policy_show" else "id": id_})
        for attachment in shown.get("attachments") or ():
            ask("attachment_read", id=attachment["id"])
        if made := ask("ref_make", what=id_).get("ref"):
            ask("ref_check", ref=made)
        if shown.get("at_risk"):
            ask("export_chain", id=id_)
    return asked


def kill(process):
    process.kill()
    process.wait()


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) == 0


def until(look):
    deadline = time.monotonic() + 60
    while not look():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def main(folder):
    with ExitStack() as running:
        story = Story(folder, running)
        story.tell()
        (folder / "story.json").write_text(json.dumps(story.record()), encoding="utf-8")
    for person in (story.cy, story.dan, story.eve):
        person.workspace.close()
    os._exit(0)  # Ann's and Bob's workspaces are left as by a crash, with commits in their write-ahead logs


if __name__ == "__main__":
    main(Path(sys.argv[1]))
