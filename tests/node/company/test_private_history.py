"""What a member can observe of a record that left a private folder does not depend on what was done to it there."""

import json
import random
import re

import pytest

from federation import TidingsError
from node.chain import chain_file
from tests.kit import refused
from tests.node.team import Team

WORDS = ("oak", "ash", "xqsecret")


def in_private(ann, id_, other, chance):
    """Do some things to a record, each of which has the secret in it."""
    steps = [
        lambda: ann.call("edit", id=id_, title="xqsecret", body=f"xqsecret {chance.random()}", reason="xqsecret"),
        lambda: ann.call("edit", id=id_, facets={"wood": "xqsecret"}, reason="xqsecret"),
        lambda: [
            ann.call(name, source=source, relation="blocks", target=target, reason="xqsecret")
            for source, target in ((id_, other), (other, id_))
            for name in ("link", "unlink")
        ],
        lambda: [ann.call(name, id=id_, reason="xqsecret") for name in ("archive", "unarchive")],
        lambda: ann.call("suggest", id=id_, body="xqsecret too", reason="xqsecret"),
        lambda: ann.call("reaffirm", id=id_, reason="xqsecret"),
        lambda: ann.call("view_freeze", id=ann.view, folder=ann.private),
    ]
    versions = []
    for step in chance.sample(steps, len(steps)):
        step()
        versions.append(ann.show(id_)["version"])
    return versions


def reads(caller, ids, versions):
    """Every distinct answer that the caller can get, as of any moment."""

    def ask(operation, **arguments):
        try:
            return caller.call(operation, **arguments)
        except TidingsError as error:
            return error.code

    seen = [ask("changes", limit=1000), ask("suggestion_list"), ask("find", text="xqsecret")]
    for id_ in ids:
        seen += [ask("diff", id=id_), ask("export_chain", id=id_)["text"].count("xqsecret")]
        seen += [ask("diff", id=id_, start=each) for each in versions]
        seen += [ask("edit", id=id_, title="T", if_version=each) for each in versions]
    for moment in range(1, seen[0]["head"] + 1):
        seen += [ask(name, id=id_, as_of=moment) for id_ in ids for name in ("show", "history", "why")]
        seen += [ask("diff", id=id_, start=str(moment)) for id_ in ids]
        seen += [ask("search", text=word, as_of=moment) for word in WORDS]
        seen += [ask("list", archived=True, as_of=moment), ask("list", relation="blocks", as_of=moment)]
    counted = (
        r'"(seq|as_of|head)": \d+|bafyrei\w+|\d{4}-\d\d-\d\dT[\d:]+Z'  # these count everyone's changes, or are salted
    )
    return {re.sub(counted, "", json.dumps(each)) for each in seen}


def bens_reads(home, way, seed, *, has_a_past):
    with Team(home).found() as team:
        ann, ben = team.ann, team.member("ben")
        ann.private, other = ann.new("folder", "Private", private=True), ann.new(title="ash")
        ann.view = ann.call("view_new", title="All", query=[{}], folder=ann.private)["id"]
        inner = ann.new("folder", "Inner", folder=ann.private)
        id_ = ann.new(title="oak", folder={"record": ann.private, "folder": inner, "there and back": "/"}[way])
        if way == "there and back":
            ann.call("edit", id=id_, folder=ann.private)
        first = ann.call("edit", id=id_, body="draft")["version"]
        versions = [first, *(in_private(ann, id_, other, random.Random(seed)) if has_a_past else ())]
        ann.call("edit", id=id_, title="oak", body="final", facets={"wood": None})
        ann.call("edit", id=inner if way == "folder" else id_, folder="/")
        assert ben.call("share", ids=[id_], to="ann")["id"] == id_
        assert has_a_past == ("xqsecret" in json.dumps(ann.call("history", id=id_)))
        assert ann.call("verify")["problems"] == []
        return reads(ben, [id_, other], versions)


@pytest.mark.parametrize("seed", [1, *(pytest.param(each, marks=pytest.mark.slow) for each in (2, 3))])
@pytest.mark.parametrize("way", ["record", "folder", "there and back"])
def test_a_private_past_makes_no_difference_to_others(tmp_path, way, seed):
    seen = bens_reads(tmp_path / "with", way, seed, has_a_past=True)
    assert "final" in "".join(seen)
    assert [each for each in seen if "xqsecret" in each or "draft" in each] == []
    assert seen == bens_reads(tmp_path / "without", way, seed, has_a_past=False)


def test_whoever_could_read_it_then_keeps_its_past_and_a_later_reader_does_not_gain_it(team):
    ann, (ben, cat) = team.ann, (team.member(name) for name in ("ben", "cat"))
    first, second = (ann.new("folder", name, private=True) for name in "AB")
    id_ = ann.new(body="xqsecret", folder=first)
    ann.call("share", ids=[id_], to="ben")
    moment = ann.call("edit", id=id_, body="final")["before"]
    ann.call("edit", id=id_, folder=second)
    ann.call("share", ids=[id_], to="cat")
    assert ben.show(id_, as_of=moment)["body"] == "xqsecret"
    with refused("not_found"):
        cat.show(id_, as_of=moment)
    ann.call("policy_set", folder=first, levels={"ann": "manage", "cat": "view"})
    assert cat.show(id_, as_of=moment)["body"] == "xqsecret"


@pytest.mark.slow
def test_a_chain_has_no_revision_from_outside_that_came_while_the_record_was_private(firm):
    ann, ben, client = firm.ann, firm.member("ben"), firm.client
    ann.call("allow", who="b.test")
    client.call("share", ids=[id_ := client.new(body="xqsecret")], to=ann.address, follow=True)
    firm.settle()
    ann.call("edit", id=id_, folder=ann.new("folder", "Private", private=True))
    client.call("edit", id=id_, body="xqsecret too")
    firm.settle()
    client.call("edit", id=id_, body="final")
    firm.settle()
    ann.call("edit", id=id_, folder=ann.new("folder", "Open"))

    def signed_words(caller):
        audit = chain_file.check(caller.call("export_chain", id=id_)["text"].encode())
        return b"".join(unit.signed for line in audit.lines for unit in line.units)

    assert [b"xqsecret" in signed_words(each) for each in (ann, ben)] == [True, False]
    assert b"final" in signed_words(ben)
    assert "xqsecret" not in "".join(reads(ben, [id_], []))
