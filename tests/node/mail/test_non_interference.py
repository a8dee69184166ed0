"""What a member can observe of foreign records is the same whether or not other members were sent other revisions.

A real sender writes a seeded story to two members. Its units are then ingested again, in a seeded order: all of them
into one copy of their home, and only one member's into another, as if that member had the workspace alone.
"""

import json
import random
import re

import pytest

from federation import TidingsError
from node import Workspace
from node.access import members
from node.access.contacts import Sender
from node.mail.inbound.ingest import Intake
from node.store.events import Origin
from tests.node.mail.inbound.test_any_order import units_of
from tests.node.mail.test_team_mail import join
from tests.world import PASSPHRASE, exchange, settle

KINDS = ("note", "offer", "quote")
# Sequence numbers count everyone's changes, and who has a record is no secret from those who have it.
SHARED = {"head", "as_of", "seq", "before", "next", "seen_by", "unsent"}
# These are the same for all, so they may come before the member's own correction does.
WARNINGS = {"at_risk", "risks", "mermaid", "freshness"}


class Story:
    def __init__(self, alice, bob, cy, view, chance, steps):
        self.view = view
        self.records = [alice.new(title=f"t{number}", body="w0") for number in range(3)]
        self.words, self.versions = ["w0"], {(id_, alice.show(id_)["version"]) for id_ in self.records}
        for step in range(1, steps):
            (id_, other), word = chance.sample(self.records, 2), f"w{step}"
            self.words.append(word)
            changes = {"title": f"t {word}", "facets": {"mark": word}, "kind": chance.choice(KINDS)}
            changes = {name: value for name, value in changes.items() if chance.random() < 0.5}
            if chance.random() < 0.5:
                changes["relies_on"] = [other]
            self.versions.add((id_, alice.call("edit", id=id_, body=word, **changes)["version"]))
            alice.call(chance.choice(["link", "link", "unlink"]), source=id_, relation="relates_to", target=other)
            to = chance.choice([[bob], [bob], [cy], [cy], [bob, cy]])
            alice.call("share", ids=[id_], to=[each.address for each in to])
            exchange(bob)
        settle(alice, bob)

    def questions(self, as_of):
        """Yield each read, with its arguments."""
        for id_ in self.records:
            yield from ((name, {"id": id_, **as_of}) for name in ("show", "history", "why", "impact"))
            yield "list", {"linked_to": id_, **as_of}
        yield from ((name, as_of) for name in ("list", "inbox"))
        yield "view_show", {"id": self.view, **as_of}
        yield from (("list", {"kind": kind, **as_of}) for kind in KINDS)
        yield from (("list", {"relation": relation, **as_of}) for relation in ("relates_to", "relies_on"))
        for word in self.words:
            yield from (("search", {"text": word, **as_of}), ("list", {"facets": {"mark": word}, **as_of}))
        if not as_of:
            yield from ((name, {"id": id_}) for id_ in self.records for name in ("diff", "status", "export_chain"))
            yield from (("ref_make", {"what": id_}) for id_ in self.records)
            yield from (("find", {"text": word}) for word in self.words)
            for id_, version in sorted(self.versions):
                yield "diff", {"id": id_, "start": version}
                yield "ref_check", {"ref": f"tidings:{id_}@{version}"}
            yield "changes", {"limit": 1000}


def tidy(value, dropped):
    if isinstance(value, dict):
        return {key: tidy(each, dropped) for key, each in value.items() if key not in dropped}
    if isinstance(value, list):  # records are listed by when they first came to anyone
        return sorted((tidy(each, dropped) for each in value), key=json.dumps)
    return value


def observe(workspace, story, as_of, dropped):
    seen = {}
    for operation, arguments in story.questions({"as_of": as_of} if as_of else {}):
        try:
            answer = workspace.call(operation, **arguments)
        except TidingsError as error:
            answer = str(error)
        if operation == "export_chain" and isinstance(answer, dict):
            answer = [json.loads(line) for line in answer["text"].splitlines()[1:]]
        seen[operation, json.dumps(arguments | {"as_of": None})] = tidy(answer, dropped)
    return seen


def deliver(home, token, me, units):
    """Ingest the units into that home. Return the member's way in, and the head after each unit of theirs."""
    workspace, heads = Workspace(home, token=token, passphrase=PASSPHRASE), []
    db = workspace._context.db
    for mail in units:
        with db.transaction():
            to = members.by_principal(db, mail.unit.audience[0].principal or me[mail.unit.audience[0].address])
            origin = Origin(actor=to.principal, channel="exchange", time=mail.unit.time)
            intake = Intake(db, origin, to, Sender(mail.unit.author, mail.origin, "a.test"))
            intake.offer(mail, bytes(32))
        if to.principal == workspace._context.caller.member.principal:
            heads.append(workspace.call("list", limit=1)["head"])
    return workspace, heads


@pytest.mark.parametrize("seed", [1, *(pytest.param(each, marks=pytest.mark.slow) for each in range(2, 6))])
def test_a_member_observes_the_same_as_in_a_workspace_of_their_own(domains, pair, seed):
    (alice, bob), chance = pair, random.Random(seed)
    cy = join(bob, domains[1], "cy")
    for member in (bob, cy):
        member.call("allow", who="a.test")
    view = cy.call("view_new", title="All", layout="board", group_by="mark", query=[{"type": "Document"}])["id"]
    token, before = bob.call("member_token", name="cy")["token"], bob.copy()
    story = Story(alice, bob, cy, view, chance, steps=14)
    units = units_of(bob)
    principals = {each.address: each.principal for each in members.present(bob.workspace._context.db)}
    if seed % 2:
        chance.shuffle(units)

    for member, its_token in ((cy, token), (bob, None)):
        mine = (member.address, principals[member.address])
        own = [each for each in units if {each.unit.audience[0].address, each.unit.audience[0].principal} & set(mine)]
        assert 0 < len(own) < len(units)
        shared_home, own_home = before.copy(), before.copy()
        together, heads = deliver(shared_home.home, its_token, principals, units)
        alone, own_heads = deliver(own_home.home, its_token, principals, own)
        with together, alone:
            seen = observe(together, story, None, SHARED)
            assert seen == observe(alone, story, None, SHARED)
            assert re.search(r'"body": "w\d+"', json.dumps(list(seen.values())))
            for head, own_head in chance.sample(list(zip(heads, own_heads, strict=True)), 3):
                if own_head:
                    dropped = SHARED | WARNINGS
                    assert observe(together, story, head, dropped) == observe(alone, story, own_head, dropped)
        assert shared_home.call("verify")["problems"] == []
