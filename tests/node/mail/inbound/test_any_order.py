"""The units that real nodes sent in a story are ingested again, in any order and any number of times."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from federation import clock
from federation.core import cose
from federation.core.units import decode_unit
from node import Workspace
from node.access import members
from node.access.contacts import Sender
from node.mail.inbound.hold import OpenedUnit
from node.mail.inbound.ingest import Intake
from node.mail.mail_events import Received
from node.mail.provenance import Provenance
from node.store import contents
from node.store.events import Origin
from node.workspace import replay
from tests.world import settle


def units_of(person):
    db, found = person.workspace._context.db, []
    for (data,) in person.rows("SELECT data FROM events"):
        if isinstance(event := replay.decode("events", data), Received):
            signed = cose.Signed("unit", event.kid, contents.get(db, event.content), event.signature)
            found.append(
                OpenedUnit(signed, decode_unit(signed.payload), Provenance.fetch(db, event.provenance), event.origin)
            )
    return found


def ingest(workspace, mail):
    db = workspace._context.db
    with db.transaction():
        me, sender = members.owner(db), Sender(mail.unit.author, mail.origin, mail.origin.split("@")[1])
        intake = Intake(db, Origin(actor=me.principal, channel="exchange", time=clock.now()), me, sender)
        intake.offer(mail, bytes(32))
        intake.answer()


def state(workspace):
    """All that a person can read, but for when things came. Lists are sorted, since they follow that too."""

    def tidy(value):
        if isinstance(value, dict):
            return {
                key: tidy(each)
                for key, each in value.items()
                if key not in ("head", "as_of", "risks", "delivery", "admission", "waiting_for")
            }
        return sorted(map(tidy, value), key=json.dumps) if isinstance(value, list) else value

    items = workspace.call("list", limit=1000)["items"]
    reads = [workspace.call("show", id=each["id"]) for each in items]
    reads += [workspace.call("status", id=each["id"]) for each in items if each["expect"]]
    reads += [workspace.call(name) for name in ("inbox", "held_list", "obligations")]
    return tidy(reads + [{word: workspace.call("search", text=word)} for word in ("first", "second", "third")])


@pytest.fixture(scope="module")
def story(three):
    """For each of two people: their home before the units came, the units, and what their real node made of them."""
    buyer, bob, carol = everyone = [domain.person() for domain in three]
    before_bob = bob.copy()
    spec, terms = buyer.new(body="first"), buyer.new(title="Terms")
    buyer.call("link", source=spec, relation="relies_on", target=terms)
    asking = {"subject": "S", "expect": "decision", "separately": True, "share": [spec, terms], "follow": True}
    asked = buyer.call("send", to=[bob.address, carol.address], need=1, **asking)["ids"]
    action = buyer.send(bob, expect="action")
    settle(*everyone)
    for each in (bob, carol):
        each.call("allow", who="a.test")
    answer, offer = bob.call("answer", id=asked[0], title="first")["id"], bob.new(body="first")
    bob.call("share", ids=[offer], to=buyer.address, follow=True)
    settle(*everyone)
    for relied_on in (answer, offer):
        buyer.new(relies_on=[buyer.new("decision", relies_on=[relied_on])])
    buyer.call("verdict", id=answer, verdict="verified")
    buyer.call("edit", id=spec, body="second")
    buyer.call("edit", id=terms, body="second", minor=True)
    buyer.call("edit", id=spec, body="third")
    buyer.call("send", supersedes=(wrong := buyer.send(bob, "Wrong", expect="ack")), body="Right")
    buyer.call("delete", id=wrong)
    buyer.call("delete", id=terms)
    before_buyer = buyer.copy()
    settle(*everyone)

    bob.call("reaffirm", id=answer, reason="It holds.")
    task = bob.new("task", derived_from=[action])
    for lifecycle in ("completed", "open", "closed", "completed"):
        bob.call("edit", id=task, lifecycle=lifecycle)
    bob.call("link", source=offer, relation="relates_to", target=answer)
    bob.call("edit", id=offer, body="second", relies_on=[answer])
    bob.call("unlink", source=offer, relation="relates_to", target=answer)
    bob.call("edit", id=offer, body="third", minor=True)
    bob.call("answer", id=asked[0], title="second", relies_on=[spec])
    carol.call("decline", id=asked[1], reason="Busy.")
    carol.call("delete", id=carol.call("answer", id=asked[1], title="third")["id"])
    settle(*everyone)
    return {"buyer": (before_buyer, units_of(buyer), buyer), "supplier": (before_bob, units_of(bob), None)}


@pytest.mark.parametrize("who", ["buyer", "supplier"])
@pytest.mark.slow
def test_every_order_ends_in_the_same_state(story, who, tmp_path):
    before, units, real = story[who]
    assert {each.unit.kind for each in units} >= {"record", "correction", "evidence" if real else "closure"}

    def after(order, allowed_at):
        home = Path(tempfile.mkdtemp(dir=tmp_path)) / "home"
        shutil.copytree(before.home, home)
        with Workspace(home) as workspace:
            workspace._context.db.pragma("synchronous", "OFF")
            for place, number in enumerate([*order, None]):
                if place == min(allowed_at, len(order)):  # until then, a stranger's mail is held
                    workspace.call("allow", who="a.test")
                if number is not None:
                    ingest(workspace, units[number])
            assert workspace.call("verify")["problems"] == []
            found = state(workspace)
        shutil.rmtree(home)
        return found

    in_order = list(range(len(units)))
    expected = after(in_order, 0)
    assert expected == after(in_order[::-1], 0) == after(in_order[::-1], len(units))
    assert not real or state(real.workspace) == expected

    @settings(max_examples=25, phases=[Phase.generate])
    @given(
        st.lists(st.sampled_from(in_order), max_size=8).flatmap(lambda again: st.permutations(in_order + again)),
        st.integers(0, len(units)),
    )
    def check(order, allowed_at):
        assert after(order, allowed_at) == expected

    check()
