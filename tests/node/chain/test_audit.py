"""A buyer asks three suppliers for a decision. An order relies on one answer, which is then superseded."""

import json
import re

import pytest

from federation import TidingsError
from federation.core.ids import cid_range
from node import verify_chain
from node.chain import chain_file
from tests.kit import flip, refused
from tests.node.team import files_with
from tests.world import run, run_json, settle

HOSTILE = 'x"] --> evil["<script>\x1b[2J`%%{init}%%'


@pytest.fixture(scope="module")
def story(three, shared_world):
    buyer, suppliers = three[0].person(), [three[1].person(), three[1].person(), three[2].person()]
    everyone, (north, south, east) = [buyer, *suppliers], suppliers
    spec = buyer.cli("new", "note", "--title", "Bolt specification", "--body", "M8, zinc.")["id"]
    asking = ["--expect", "decision", "--need", "2", "--separately", "--share", spec]
    request = buyer.cli("send", *(each.address for each in suppliers), "--subject", "Supply?", "--body", "", *asking)[
        "id"
    ]
    settle(*everyone)
    asked = {}
    for each in suppliers:
        [held] = each.call("held_list")["items"]  # the specification goes with the request, and is not listed apart
        assert [one["subject"] for one in each.call("held_show", id=held["id"])["shares"]] == ["Bolt specification"]
        each.call("held_accept", id=(asked.setdefault(each, held["id"])))
        assert (each.show(spec)["body"], each.show(spec)["ref"]) == ("M8, zinc.", buyer.show(spec)["ref"])
        assert each.call("inbox")["owed"] == 1
    answer = north.cli("answer", asked[north], "--title", "Yes, at 12", "--body", "xqprice")["id"]
    settle(*everyone)
    assert (buyer.call("status", id=request)["expectation"], buyer.call("inbox")["awaited"]) == ("open", 1)
    east.cli("answer", asked[east], "--title", HOSTILE)
    order = buyer.cli("new", "decision", "--title", "Order", "--relies-on", answer)["id"]
    invoice = buyer.new(title=HOSTILE, relies_on=[order])
    settle(*everyone)
    assert buyer.standing(order) == ("current", False)
    successor = north.cli("new", "decision", "--title", "xqsuccessor", "--body", "xqdearer", "--supersedes", answer)[
        "id"
    ]
    settle(*everyone)
    file = shared_world.folder / "order.chain"
    buyer.cli("export", "--chain", order, file)
    return type("Story", (), {**locals(), "south": south})


def test_two_answers_meet_it_and_the_third_supplier_is_told(story):
    status = story.buyer.cli("status", story.request)
    assert (status["expectation"], status["need"], status["satisfied"]) == ("satisfied", 2, 2)
    assert [each["expectation"] for each in status["recipients"]] == ["satisfied", "closed", "satisfied"]
    assert status["recipients"][0]["evidence"] == story.successor
    assert story.south.cli("status", story.asked[story.south])["expectation"] == "closed"
    assert [each.cli("status")["items"] for each in story.everyone] == [[]] * 4


def test_the_order_is_at_risk_with_the_path_that_explains_it(story):
    buyer = story.buyer
    assert (buyer.standing(story.answer), buyer.show(story.answer)["superseded_by"]) == (
        ("superseded", False),
        [story.successor],
    )
    assert buyer.show(story.invoice)["risks"] == [{"path": [story.order, story.answer], "cause": "superseded"}]
    assert [each["id"] for each in buyer.call("list", at_risk=True)["items"]] == [story.invoice, story.order]
    assert buyer.call("search", text="order")["items"][0]["at_risk"]
    assert buyer.cli("ref", "check", story.north.show(story.answer)["ref"])["freshness"] == "superseded"
    ahead = [each["title"] for each in buyer.cli("impact", story.spec)["items"]]
    assert ahead == ["Yes, at 12", HOSTILE, "Order", HOSTILE]
    assert files_with(buyer.home, "xqsuccessor") == files_with(buyer.home, "xqdearer") == []


def test_no_suppliers_files_have_anothers_address_principal_or_request(story):
    for one in story.suppliers:
        one.workspace.close()
        everything = b"".join(path.read_bytes() for path in one.home.rglob("*") if path.is_file())
        assert story.buyer.address.encode() in everything
        for other in set(story.suppliers) - {one}:
            for secret in (other.address.encode(), cid_range(other.principal)[0], cid_range(story.asked[other])[0]):
                assert secret not in everything


def test_why_crosses_domains_as_a_tree_and_as_mermaid_and_text_stays_text(story):
    def printed(*arguments, person=story.buyer):
        done = run(*arguments, "--home", person.home)
        assert (done.returncode, done.stderr) == (0, b"")
        assert not re.search(b"[\x00-\x09\x0b-\x1f]", done.stdout)
        return done.stdout.decode()

    tree = printed("why", story.invoice)
    assert re.search(
        rf"AT RISK.*\n└─ relies on decision .*\n   └─ relies on decision \w+ by {story.north.address} \[external, "
        rf"superseded\].*\n      ├─ relies on note .*\n      └─ derived from message ",
        tree,
    ), tree
    drawn = printed("why", story.invoice, "--mermaid")
    assert re.search(r'subgraph d1\["b.test"\]\n    r2\[".*SUPERSEDED"\]:::warned', drawn)
    assert 'r1 -.->|"relies_on: superseded"| r2' in drawn
    assert not re.search("<script|evil\\[|%%|`", drawn)
    assert "At risk: it relies on" in printed("show", story.order)
    for line in (
        f"status {story.request}",
        "status",
        "inbox",
        f"impact {story.spec}",
        f"verify {story.file}",
        f"ref make {story.spec}",
        "ref scan",
    ):
        assert printed(*line.split()).strip()


def test_an_auditor_verifies_the_chain_with_no_workspace(story, tmp_path):
    audit = run_json("verify", story.file, "--home", tmp_path / "none")
    found = [(each["title"], each["from"], each["freshness"], each["at_risk"]) for each in audit["items"]]
    assert found == [
        ("Order", story.buyer.address, "current", True),
        ("Yes, at 12", story.north.address, "superseded", False),
        ("Bolt specification", story.buyer.address, "current", False),
        ("Supply?", story.buyer.address, "current", False),
    ]
    assert (audit["exporter"]["address"], audit["signatures"], audit["receipts"]) == (story.buyer.address, 4, 1)
    assert [each["address"] for each in audit["signers"]] == [story.north.address]
    assert story.east.address not in story.file.read_text()
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "saved").write_text(story.file.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")
    assert verify_chain(tmp_path / "saved") == audit


def test_changing_one_byte_fails_and_names_the_record(story):
    data, start = story.file.read_bytes(), 0
    for line in data.splitlines(keepends=True):
        id_ = json.loads(line).get("id", story.order)
        places = {*range(150), *range(150, len(line), 97), len(line) - 2, len(line) - 1}
        for place in sorted(places):
            for changed in (flip(data, start + place), data[: start + place] + b"\n" + data[start + place + 1 :]):
                if changed != data:
                    with pytest.raises(TidingsError) as caught:
                        chain_file.check(changed)
                    assert id_ in caught.value.message, (place, caught.value.message)
        start += len(line)
    for changed in (data + b"x", data[: data.rindex(b"\n", 0, -1)]):
        with refused("verify_failed"):
            chain_file.check(changed)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda line: setattr(line.revisions[0], "body", "Free"), "not those that its author signed"),
        (lambda line: setattr(line, "freshness", "current"), "has said that it is superseded"),
        (lambda line: setattr(line, "by", "chief@b.test"), "not from the address"),
        (lambda line: setattr(line.links[0], "relation", "implements"), "did not sign the link"),
        (lambda line: setattr(line, "units", []), "not from the address"),
    ],
)
def test_an_exporter_cannot_seal_what_the_supplier_did_not_sign(story, change, cause):
    lines, context = chain_file.check(story.file.read_bytes()).lines, story.buyer.workspace._context
    change(lines[1])
    forged = chain_file.write(lines, context.vault.load(context.member.principal).principal, None, None, 0)
    with refused("verify_failed") as caught:
        chain_file.check(forged.encode())
    assert story.answer in caught.value.message
    assert cause in caught.value.message
