import json
import subprocess
from datetime import UTC, datetime

import pytest

from tests.kit import refused
from tests.node.team import Team, files_with
from tests.world import next_second, settle


def test_a_correction_has_no_content_and_only_a_follower_gets_the_words(trio):
    alice, bob, carol = trio
    spec = alice.new(body="First")
    alice.cli("share", spec, "--to", bob.address)
    alice.cli("share", spec, "--to", carol.address, "--follow")
    settle(*trio)
    ref, plans = bob.show(spec)["ref"], [each.new(relies_on=[spec]) for each in (bob, carol)]
    with refused("sealed"):
        bob.call("edit", id=spec, body="Mine")

    def after(*arguments):
        alice.cli(*arguments)
        settle(*trio)
        return [
            (each.show(spec)["body"], each.call("ref_check", ref=ref)["freshness"], each.show(plan)["at_risk"])
            for each, plan in zip((bob, carol), plans, strict=True)
        ]

    assert after("edit", spec, "--in", alice.new("folder")) == [("First", "current", False)] * 2
    assert after("edit", spec, "--body", "xqtypo", "--minor") == [
        ("First", "revised", False),
        ("xqtypo", "revised", False),
    ]
    assert after("edit", spec, "--body", "xqsecond") == [("First", "revised", True), ("xqsecond", "revised", True)]
    assert (bob.standing(spec)[0], carol.standing(spec)[0]) == ("revised", "current")
    bob.cli("reaffirm", plans[0], "--reason", "It makes no difference.")
    assert after("new", "note", "--title", "xqnext", "--supersedes", spec)[0] == ("First", "superseded", True)
    assert after("erase", spec, "--yes")[0] == ("First", "retracted", True)
    assert [files_with(bob.home, f"xq{word}") for word in ("typo", "second", "next")] == [[]] * 3
    assert files_with(alice.home, "xqsecond") == files_with(carol.home, "xqnext") == []
    carol.call("erase", id=spec, yes=True)
    assert files_with(carol.home, "xqtypo") == files_with(carol.home, "xqsecond") == []


def test_a_correction_travels_on_and_each_writer_reaffirms_their_own(trio):
    alice, bob, carol = trio
    spec = alice.new()
    alice.call("share", ids=[spec], to=bob.address)
    settle(*trio)
    quote = bob.new(relies_on=[spec])
    bob.call("share", ids=[quote], to=carol.address)
    settle(*trio)
    order = carol.new(relies_on=[quote])
    assert bob.call("impact", id=spec)["items"][0]["to"] == [carol.address]
    alice.call("delete", id=spec)
    settle(*trio)
    assert carol.show(order)["risks"] == [{"path": [quote], "cause": "reported"}]
    assert files_with(carol.home, alice.address) == carol.show(quote)["relies_on"] == []
    with refused("sealed"):
        carol.call("reaffirm", id=quote, reason="Not hers to say.")
    bob.call("reaffirm", id=quote, reason="It holds.")
    settle(*trio)
    assert (carol.show(quote)["at_risk"], carol.show(order)["at_risk"]) == (False, True)
    carol.call("reaffirm", id=order, reason="So does this.")
    assert not carol.show(order)["at_risk"]


def test_an_answer_is_at_risk_as_soon_as_its_request_is_revised_even_if_its_sender_is_silent(trio):
    alice, bob, _ = trio
    request = alice.send(bob, expect="decision", share=[spec := alice.new()])
    settle(alice, bob)
    answer = bob.call("answer", id=request, title="Yes")["id"]
    settle(bob, alice)
    order = alice.new(relies_on=[answer])
    for body in ("Second", "Third"):
        alice.call("edit", id=spec, body=body)
    assert alice.show(order)["risks"][0] == {"path": [answer, spec], "cause": "revised"}
    alice.call("reaffirm", id=order, reason="I changed it myself.")
    settle(alice, bob)
    assert (bob.standing(answer), alice.standing(order)) == (("current", True), ("current", False))
    bob.call("reaffirm", id=answer, reason="Still yes.")
    settle(bob, alice)
    assert alice.standing(answer) == ("current", False)


def test_corrections_in_a_cycle_across_domains_come_to_rest(trio):
    ids, ground = [each.new() for each in trio], trio[0].new()
    for number, person in enumerate(trio):
        person.call("share", ids=[ids[number]], to=trio[(number + 1) % 3].address, follow=True)
    settle(*trio)
    for number, person in enumerate(trio):
        person.call("link", source=ids[number], relation="relies_on", target=ids[number - 1])
    trio[0].call("link", source=ids[0], relation="relies_on", target=ground)
    trio[0].call("edit", id=ground, body="Changed")
    trio[0].call("reaffirm", id=ids[0], reason="At once, so that a mark and its clearing chase each other.")
    settle(*trio)
    assert [person.show(id_)["at_risk"] for person, id_ in zip(trio, ids, strict=True)] == [True] * 3
    assert all(person.show(id_)["risks"] for person, id_ in zip(trio, ids, strict=True))
    for person, id_ in zip(trio, ids, strict=True):
        person.call("reaffirm", id=id_, reason="It holds.")
    settle(*trio)
    assert [each.call("list", at_risk=True)["items"] + each.call("outbox")["items"] for each in trio] == [[]] * 3


def test_a_record_passed_on_travels_under_its_senders_id_and_names_its_creator_as_a_claim(trio):
    alice, bob, carol = trio
    spec = alice.new(title="Spec")
    alice.call("share", ids=[spec], to=bob.address)
    settle(*trio)
    bob.call("share", ids=[spec], to=carol.address)
    settle(*trio)
    [copy] = carol.call("inbox")["items"]
    assert (copy["id"] != spec, copy["from"], carol.show(copy["id"])["creator"]) == (True, bob.address, alice.address)
    reply = carol.call("send", reply_to=copy["id"], body="Thanks", relies_on=[copy["id"]])["id"]
    settle(*trio)
    assert bob.show(copy["id"])["id"] == spec
    assert {each["id"] for each in bob.show(reply)["links"]} == {spec}
    alice.call("edit", id=spec, body="Changed")
    settle(*trio)
    assert (carol.standing(copy["id"]), carol.standing(reply), bob.standing(reply)) == (
        ("revised", False),
        ("current", True),
        ("current", True),
    )


def test_an_agents_edit_of_a_followed_record_leaves_only_with_approval(trio):
    alice, bob, _ = trio
    spec, agent = alice.new(body="First"), alice.agent(recipients=[bob.address])
    alice.call("share", ids=[spec], to=bob.address, follow=True)
    agent.call("edit", id=spec, body="xqagent", if_version=agent.show(spec)["version"])
    alice.call("edit", id=spec, title="A person's later edit")
    settle(alice, bob)
    assert (bob.standing(spec)[0], files_with(bob.home, "xqagent")) == ("revised", [])
    [approval] = alice.call("approvals_list")["items"]
    [shown] = approval["messages"][0]["shares"]
    assert (approval["agent"], shown["title"], shown["body"]) == ("bot", "A person's later edit", "xqagent")
    alice.cli("approvals", "approve", approval["id"])
    settle(alice, bob)
    assert (bob.standing(spec)[0], bob.show(spec)["body"]) == ("current", "xqagent")
    agent.call("edit", id=spec, title="xqdeclined")
    alice.call("approvals_decline", id=alice.call("approvals_list")["items"][0]["id"])
    alice.call("archive", id=spec)
    settle(alice, bob)
    assert files_with(bob.home, "xqdeclined") == alice.call("approvals_list")["items"] == []


def test_an_agent_needs_a_person_to_pass_on_what_is_private_and_exactly_what_was_shown_leaves(trio):
    alice, bob, carol = trio
    alice.call("share", ids=[secret := alice.new()], to=bob.address, boundary="private")
    request = alice.send(bob, expect="decision")
    settle(*trio)
    agent, own = bob.agent(recipients=[carol.address]), bob.new(body="As shown")
    agent.call("share", ids=[own], to=carol.address)
    for operation, arguments in (
        ("share", {"ids": [secret], "to": carol.address}),
        ("share", {"ids": [own], "to": carol.address, "follow": True}),
        ("answer", {"id": request, "title": "xqanswer"}),
        ("share", {"ids": [own], "to": alice.address}),
    ):
        with refused("approval_required"):
            agent.call(operation, **arguments)
    bob.call("edit", id=own, body="xqlater")
    bob.call("approvals_approve", id=bob.call("approvals_list")["items"][0]["id"])
    settle(*trio)
    assert (alice.show(own)["body"], alice.standing(own)[0]) == ("As shown", "revised")
    assert (
        len(carol.call("list")["items"]),
        files_with(alice.home, "xqanswer"),
        files_with(alice.home, "xqlater"),
    ) == (1, [], [])


def test_nothing_is_said_of_what_never_left_or_was_refused(trio):
    alice, bob, _ = trio
    bob.call("block", who=alice.address)
    alice.call("share", ids=[spec := alice.new()], to=[bob.address, "nobody@b.test"])
    alice.call("edit", id=spec, body="Second")
    settle(alice, bob)
    alice.call("dismiss", id=spec)
    alice.call("delete", id=spec)
    assert alice.rows("SELECT count(*) FROM deliveries WHERE open") == [(0,)]


@pytest.fixture
def team(tmp_path):
    with Team(tmp_path / "home").found() as team:
        yield team
        assert team.ann.call("verify")["problems"] == []


def test_a_hidden_cause_is_withheld_and_uncounted(team):
    ann, ben = team.ann, team.member("ben")
    private = ann.new("folder", private=True)
    hidden = [ann.new(folder=private) for _ in range(2)]
    seen = ann.new(relies_on=hidden)
    for id_ in hidden:
        ann.call("delete", id=id_)
    assert (ben.show(seen)["risks"], ben.show(seen)["relies_on"]) == ([{"path": ["withheld"], "cause": "withheld"}], [])
    assert ben.show(ben.new(relies_on=[seen]))["risks"] == [{"path": [seen, "withheld"], "cause": "withheld"}]


def test_a_long_chain_and_a_local_cycle_are_marked_once(team):
    ids = [team.ann.new()]
    for _ in range(60):
        ids.append(team.ann.new(relies_on=ids[-2:]))
    team.ann.call("link", source=ids[0], relation="relies_on", target=ids[-1])
    team.ann.call("edit", id=ids[0], body="Changed")
    assert team.rows("SELECT count(*), count(DISTINCT num) FROM risks") == [(120, 61)]
    assert team.ann.show(ids[-1])["risks"][0]["path"][-1] == ids[0]


def test_files_and_commits_are_checked_here_and_nothing_is_fetched(team, tmp_path):
    ann, file = team.ann, tmp_path / "a, b@c é.txt"

    def commit(text):
        file.write_text(text)
        for words in (
            ["init"],
            ["add", file.name],
            ["-c", "user.name=T", "-c", "user.email=t@a.test", "commit", "-m", "M"],
        ):
            subprocess.run(["git", "-C", tmp_path, *words], check=True, capture_output=True)

    def check(caller=ann):
        return [caller.call("ref_check", ref=ref)["freshness"] for ref in refs]

    commit("One")
    made = [ann.call("ref_make", what=str(what)) for what in (file, tmp_path)]
    made.append(ann.call("ref_make", what="https://a.test/x?y=1,2", version='W/"7"', role="Price list"))
    refs = [each["ref"] for each in made]
    for each in made:
        assert ann.call("ref_check", ref=json.dumps(each["reference"]))["ref"] == each["ref"]
    id_ = ann.new(relies_on=refs)
    assert (check(), check(team.agent("bot")), ann.call("ref_scan")["items"]) == (
        ["current", "current", "unknown"],
        ["unknown"] * 3,
        [],
    )
    commit("Two")
    assert (check()[:2], ann.titles("ref_scan"), ann.titles("ref_scan")) == (["revised"] * 2, ["Title"], [])
    assert ann.show(id_)["risks"] == [{"path": [], "cause": "source_changed"}]
    file.unlink()
    assert check()[0] == "retracted"
    with refused("input_invalid"):
        ann.call("ref_check", ref="tidings:nonsense")


def test_relying_on_a_suspect_record_is_a_risk_here_and_wherever_that_has_gone(trio):
    alice, bob, carol = trio
    bob.call("share", ids=[price := bob.new()], to=alice.address)
    settle(*trio)
    order = alice.new(relies_on=[price])
    alice.call("share", ids=[price], to=carol.address)
    settle(*trio)
    theirs = carol.new(relies_on=[carol.call("inbox")["items"][0]["id"]])
    next_second()
    bob.call("keys_revoke")
    settle(*trio)
    later = alice.new(relies_on=[price])
    assert (alice.show(price)["suspect"], alice.show(price)["risks"], carol.show(theirs)["at_risk"]) == (True, [], True)
    assert [alice.show(each)["risks"] for each in (order, later)] == [[{"path": [price], "cause": "suspect"}]] * 2
    alice.call("reaffirm", id=order, reason="Bob has confirmed it by telephone.")
    settle(*trio)
    assert [each["id"] for each in alice.call("list", at_risk=True)["items"]] == [later]


def test_a_suspect_record_is_a_risk_as_of_a_later_time_and_after_a_rebuild(trio):
    alice, bob, _ = trio
    order = alice.new(relies_on=[(bob.send(alice), settle(alice, bob))[0]])
    next_second()
    bob.call("keys_revoke")
    settle(alice, bob)
    then = datetime.fromtimestamp(next_second(), UTC).isoformat()
    for _ in range(2):
        assert alice.call("show", id=order, as_of=then)["at_risk"]
        next_second()
        alice.new()
        alice.call("rebuild")
