"""Several members' mail on one node, and receiver rules."""

import pytest

from node import Workspace
from tests.kit import refused
from tests.node.team import files_with
from tests.world import PASSPHRASE, exchange


def join(owner, domain, name):
    added = owner.call("member_add", name=name, invite=domain.invite())
    member = owner.world.home()
    member.workspace = Workspace(owner.home, token=added["token"], passphrase=PASSPHRASE)
    member.call, member.address, member.principal = member.workspace.call, added["address"], added["principal"]
    return member


def test_each_member_has_a_mailbox_and_rules_and_a_message_to_both_is_stored_once(domains, pair):
    alice, bob = pair
    ben = join(bob, domains[1], "ben")
    bob.call("allow", who=alice.address)
    both, his = alice.send([bob.address, ben.address], "Both"), alice.send(ben, "xqhis")
    exchange(bob)
    assert (bob.subjects(), ben.subjects(), ben.subjects("held_list")) == (["Both"], [], ["Both", "xqhis"])
    ben.call("allow", who="a.test")
    assert bob.rows("SELECT count(*) FROM records") == [(2,)]
    with refused("not_found"):
        bob.call("show", id=his)
    reply = ben.call("send", reply_to=both, body="From Ben")["id"]
    exchange(ben, alice)
    assert [each["admission"] for each in alice.call("status", id=both)["recipients"]] == ["ingested"] * 2
    assert alice.call("show", id=reply)["author"] == ben.principal != bob.principal
    assert bob.call("verify")["signatures"] == 3


def test_erased_mail_is_in_no_file_does_not_come_back_and_an_unsent_copy_never_leaves(domains, pair):
    alice, bob = pair
    bob.call("allow", who=alice.address)
    id_ = alice.send(bob, "xqsubject", body="xqbody")
    exchange(bob)
    bob.call("erase", id=id_, yes=True)
    alice.rows("UPDATE deliveries SET envelope = NULL, due = 0")
    exchange(alice, bob)
    assert (files_with(bob.home, "xq" + "body"), files_with(bob.home, "xqsubject")) == ([], [])
    assert bob.call("show", id=id_)["status"] == "erased"

    with alice.workspace._context.home.node_lock.hold():  # so that `send` leaves delivery to a node
        alice.call("erase", id=alice.send(bob, "xqunsent"), yes=True)
    exchange(alice, bob)
    assert files_with(alice.home, "xqunsent") == files_with(bob.home, "xqunsent") == []
    assert alice.call("verify")["ok"]
    assert bob.call("verify")["ok"]


RULES = """\
# Large mail waits for me.
[[rule]]
min_bytes = 100
action = "hold"

[[rule]]
from = "a.test"
expect = ["decision"]
action = "accept"
folder = "Suppliers"

[[rule]]
from = ["a.test"]
expect = "ack"
action = "accept"
audience = ["ben"]

[[rule]]
expect = "action"
action = "refuse"
"""


def test_a_rule_file_is_tried_out_then_applied_and_each_ingest_records_its_rule(domains, pair, tmp_path):
    alice, bob = pair
    ben, folder = join(bob, domains[1], "ben"), bob.call("new", kind="folder", title="Suppliers")["id"]
    ids = {expect: alice.send(bob, expect, expect=expect) for expect in ("decision", "ack", "action", "none")}
    alice.send(bob, "large", expect="decision", body="x" * 100)
    exchange(bob)
    file = tmp_path / "rules.toml"
    messy = RULES.replace("action =", "Action =").replace('"accept"', '"Accept"').replace("a.test", " A.Test")
    file.write_text(messy.replace("[[rule]]", "[[Rule]]"), encoding="utf-8-sig", newline="\r\n")
    tried = {item["subject"]: (item["action"], item["rule"]) for item in bob.cli("rules", "try", file)["items"]}
    assert tried == {
        "large": ("hold", 1), "decision": ("accept", 2), "ack": ("accept", 3), "action": ("refuse", 4),
        "none": ("hold", None),
    }  # fmt: skip
    assert bob.subjects() == []
    assert bob.call("rules_apply", text=RULES) == {
        "version": 1,
        "rules": 4,
        "ingested": 2,
        "refused": 1,
        "unsent": True,
    }
    assert bob.call("show", id=ids["decision"])["folder"] == folder
    assert sorted(ben.subjects("list"), key=str) == [None, "ack", "decision"]
    assert bob.call("history", id=ids["ack"])["items"][0]["rule"] == "rule 3 of version 1 of the rule file"
    bob.call("block", who=alice.address)
    later = alice.send(bob, "later", expect="decision")
    exchange(bob, alice)
    assert [alice.stands(id_)[1] for id_ in (later, ids["action"], ids["ack"])] == ["refused", "refused", "ingested"]
    bob.call("rules_apply", text="")
    assert (bob.call("rules_export", version=1)["text"], bob.call("rules_export")["version"]) == (RULES, 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[rule]", "not TOML"),
        ('[[rule]]\naction = "hold"\n[[rule]]\nform = "a.test"\naction = "accept"', "Rule 2: form"),
        ('[[rule]]\nfrom = []\naction = "accept"', "Rule 1: from"),
        ('[[rule]]\naction = "hold"\nfolder = "F"', "go with accept"),
        ('[[rules]]\naction = "accept"', "rules"),
        ("format = 2", "format"),
    ],
)
def test_a_mistake_in_a_rule_file_is_named_and_changes_nothing(team, text, cause):
    before = team.state()
    with refused("config_invalid") as caught:
        team.ann.call("rules_apply", text=text)
    assert cause in caught.value.message
    assert team.state() == before


def test_an_agent_sees_only_that_mail_is_held(pair):
    alice, bob = pair
    alice.send(bob, "xqheld")
    exchange(bob)
    with Workspace(bob.home, token=bob.call("agent_add", name="bot")["token"]) as agent:
        seen = [agent.call(name) for name in ("bootstrap", "inbox", "changes")] + [agent.call("search", text="xqheld")]
    assert (seen[0]["held"], seen[1]["held"], "xqheld" in str(seen)) == (1, 1, False)


@pytest.mark.parametrize(("out", "back"), [("backup", "restore"), ("eject", "adopt")])
def test_every_id_is_the_same_after_a_restore_or_an_adoption(domains, pair, tmp_path, out, back):
    alice, bob = pair
    ben, agent = join(bob, domains[1], "ben"), bob.call("agent_add", name="bot")
    for member in (bob, ben):
        member.call("allow", who=alice.address)
    id_ = alice.send(bob)
    exchange(bob)
    bob.call("new", kind="decision", title="Yes", derived_from=[id_])
    before = bob.call("list")["items"]
    bob.call(out, file=tmp_path / "package")
    new = bob.world.home()
    new.call(back, file=tmp_path / "package")
    assert new.call("list")["items"] == before
    assert new.call("verify")["ok"]
    alice.send(ben, "To Ben")
    with Workspace(new.home, token=agent["token"]) as old, refused("token_ended"):
        old.call("whoami")
    exchange(new, alice, new)
    with Workspace(new.home, token=new.call("member_token", name="ben")["token"]) as his:
        assert [item["subject"] for item in his.call("inbox")["items"]] == ["To Ben"]
