import pytest

from node import verify_chain
from tests.kit import refused
from tests.node.team import Team, files_with
from tests.world import next_second, settle


def progress(sender, id_):
    status = sender.call("status", id=id_)
    return status["expectation"], status["recipients"][0]["expectation"]


def test_only_the_recipients_own_task_meets_an_action_and_nothing_of_it_leaves(trio):
    alice, bob, _ = trio
    action, decision = (alice.send(bob, expect=expect) for expect in ("action", "decision"))
    settle(alice, bob)
    for id_ in (action, decision):
        bob.call("send", reply_to=id_, body="done")
    task = bob.new("task", "xqtitle", body="xqbody", facets={"cost": "xqfacet"}, derived_from=[action, decision])
    for lifecycle, expected in (
        ("in_progress", ("open", "open")), ("completed", ("satisfied", "satisfied")), ("open", ("open", "open")),
        ("closed", ("closed", "failed")), ("completed", ("satisfied", "satisfied")),
    ):  # fmt: skip
        bob.call("edit", id=task, lifecycle=lifecycle, reason="xqreason")
        settle(bob, alice)
        assert (progress(alice, action), progress(alice, decision)) == (expected, ("open", "open"))
        assert [each["id"] for each in bob.call("obligations")["items"]] == [decision] + [action] * (
            expected[0] == "open"
        )
    assert (alice.status(action)["evidence"], alice.status(action)["evidence_ref"]) == (task, bob.show(task)["ref"])
    assert [files_with(alice.home, f"xq{word}") for word in ("title", "body", "facet", "reason")] == [[]] * 4
    with refused("not_found"):
        alice.show(task)


def test_a_decision_is_sealed_once_it_has_served_and_a_successor_takes_its_place(trio):
    alice, bob, _ = trio
    request = alice.send(bob, expect="decision")
    settle(alice, bob)
    first = bob.new("decision", derived_from=[request])
    for operation, arguments in (
        ("edit", {"id": first, "body": "Other"}), ("retype", {"id": first, "type": "Document"}),
        ("unlink", {"source": first, "relation": "derived_from", "target": request}),
    ):  # fmt: skip
        with refused("sealed"):
            bob.call(operation, **arguments)
    settle(bob, alice)
    alice.cli("verdict", request, "not_met", "--reason", "Too dear.")
    settle(alice, bob)
    assert [bob.status(request)[name] for name in ("expectation", "verdict", "verdict_reason")] == [
        "satisfied",
        "not_met",
        "Too dear.",
    ]
    second = bob.call("answer", id=request, title="Cheaper")["id"]
    assert bob.call("answer", id=request, title="Cheaper")["id"] == second
    settle(bob, alice)
    assert (alice.status(request)["evidence"], alice.status(request)["verdict"]) == (second, "unverified")
    alice.call("verdict", id=second, verdict="verified")
    bob.call("delete", id=second)
    settle(bob, alice)
    assert (progress(alice, request), alice.status(request)["verdict"], alice.standing(second)[0]) == (
        ("open", "open"),
        "unverified",
        "retracted",
    )


def test_an_acknowledgement_a_refusal_and_a_closure(trio):
    alice, bob, carol = trio
    both = alice.send([bob.address, carol.address], expect="ack")
    reply, unwanted = alice.send(bob, expect="reply"), alice.send(bob, expect="action")
    settle(*trio)
    bob.cli("ack", both)
    with refused("input_invalid"):
        bob.call("ack", id=reply)
    bob.cli("decline", reply, "--reason", "xqaway")
    carol.call("send", to=bob.address, reply_to=both, body="Not to Alice")
    closure = alice.cli("close", unwanted)["id"]
    settle(*trio)
    assert (progress(alice, both), progress(alice, reply)) == (("open", "satisfied"), ("closed", "declined"))
    assert (alice.status(reply)["reason"], progress(bob, unwanted)) == ("xqaway", ("closed", "closed"))
    carol.call("send", reply_to=both, body="Seen")
    bob.call("send", reply_to=reply, body="Back after all")
    alice.call("delete", id=closure)
    settle(*trio)
    assert [progress(alice, id_)[0] for id_ in (both, reply, unwanted)] == ["satisfied", "satisfied", "open"]
    assert [each["id"] for each in bob.call("bootstrap")["owed"]["items"]] == [unwanted]
    alice.call("erase", id=reply, yes=True)
    assert files_with(alice.home, "xqaway") == []


def test_a_request_sent_separately_is_corrected_separately_and_its_answers_share_its_folder(trio):
    alice, bob, carol = trio
    folder, asking = alice.new("folder"), {"expect": "decision", "need": "any", "separately": True, "key": "k"}
    first = alice.call("send", to=[bob.address, carol.address], subject="S", folder=folder, **asking)
    assert alice.call("send", to=[bob.address, carol.address], subject="S", **asking)["ids"] == first["ids"]
    second = alice.call("send", supersedes=first["id"], body="Better")["ids"]
    settle(*trio)
    for person, old, new in zip((bob, carol), first["ids"], second, strict=True):
        assert (person.show(old)["superseded_by"], person.show(new)["to"]) == ([new], [person.address])
        assert [each["id"] for each in person.call("obligations")["items"]] == [new]
    answer = carol.call("answer", id=second[1], title="Yes")["id"]
    settle(*trio)
    assert (progress(alice, first["id"]), progress(alice, second[0])) == (("closed", "closed"), ("satisfied", "closed"))
    assert alice.show(answer)["folder"] == folder


def test_evidence_that_a_thief_gave_stops_counting_and_the_owners_stands(trio):
    alice, bob, _ = trio
    honest, stolen = (alice.send(bob, expect="decision") for _ in range(2))
    settle(alice, bob)
    bob.call("answer", id=honest, title="Mine")
    settle(alice, bob)
    thief = bob.copy()
    thief.call("answer", id=stolen, title="Forged")
    alice.sync()
    assert progress(alice, stolen)[0] == "satisfied"
    next_second()
    bob.call("keys_revoke")
    settle(bob, alice)
    assert [progress(alice, id_)[0] for id_ in (honest, stolen)] == ["satisfied", "open"]


@pytest.fixture
def team(tmp_path):
    with Team(tmp_path / "home").found() as team:
        yield team
        assert team.ann.call("verify")["problems"] == []


def test_members_are_asked_and_counted_as_outsiders_are(team):
    ann, ben, cat, dan = team.ann, *map(team.member, ("ben", "cat", "dan"))
    spec = ann.new(title="Spec", folder=ann.new("folder", private=True))
    sent = ann.call(
        "send", to="ben, cat", subject="S", expect="action", need=1, separately=True, share=[spec], judges=["dan"]
    )
    assert [each["address"] for each in ben.call("status", id=sent["ids"][0])["recipients"]] == ["ben"]
    with refused("denied"):
        dan.call("answer", id=sent["id"], title="Not mine to do")
    dan.call("edit", id=dan.new("task", derived_from=[sent["id"]]), lifecycle="completed")
    assert (progress(ann, sent["id"]), cat.call("inbox")["owed"]) == (("open", "open"), 1)
    task = ben.call("answer", id=sent["ids"][0], title="Done")["id"]
    assert (progress(ann, sent["id"]), cat.call("inbox")["owed"]) == (("satisfied", "satisfied"), 0)
    assert (ann.show(task)["seen_by"], ann.show(task)["relies_on"][0]["id"]) == (["ann", "ben", "dan"], spec)
    for judge in (ben, team.agent("bot")):
        with refused("denied"):
            judge.call("verdict", id=sent["id"], verdict="verified")
    dan.call("verdict", id=sent["id"], verdict="verified", recipient="ben")
    assert ben.call("status", id=sent["id"])["recipients"][0]["verdict"] == "verified"
    ben.call("edit", id=task, lifecycle="open")
    assert (progress(ann, sent["id"]), cat.call("inbox")["owed"]) == (("open", "open"), 1)
    for wrong in ({"need": 3, "expect": "ack"}, {"need": "any"}):
        with refused("input_invalid"):
            ann.call("send", to="ben, cat", subject="S", **wrong)


def test_a_member_who_is_only_shown_a_request_owes_nothing_and_a_judge_reads_the_answer(tmp_path):
    with Team(tmp_path / "home").found() as team:
        ann, ben, cat = team.ann, team.member("ben"), team.member("cat")
        ann.call("share", ids=[ann.call("send", to="ben", subject="S", expect="ack")["id"]], to="cat")
        assert cat.call("inbox")["owed"] == 0
        request = ann.call("send", to="ben", subject="S", expect="decision", judges=["cat"])["id"]
        assert cat.call("show", id=ben.call("answer", id=request, title="Y")["id"])["title"] == "Y"


def test_an_answer_that_comes_after_the_closure_is_shown_and_does_not_count(trio):
    alice, bob, carol = trio
    request = alice.send([bob.address, carol.address], expect="decision")
    settle(*trio)
    bob.call("answer", id=request, title="In time")
    settle(*trio)
    closure = alice.call("close", id=request)["id"]
    settle(*trio)
    late = carol.call("answer", id=request, title="Late")["id"]
    settle(*trio)
    alice.call("verdict", id=late, verdict="verified")
    settle(*trio)
    status = alice.call("status", id=request)
    assert (status["expectation"], status["satisfied"], status["recipients"][1]["evidence"]) == ("closed", 1, late)
    assert [each["expectation"] for each in status["recipients"]] == ["satisfied", "closed"]
    assert [progress(each, request)[1] for each in (bob, carol)] == ["satisfied", "closed"]
    alice.call("delete", id=closure)
    settle(*trio)
    assert [progress(each, request)[0] for each in (alice, carol)] == ["satisfied", "satisfied"]


@pytest.mark.parametrize("expect", ["decision", pytest.param("reply", marks=pytest.mark.slow)])
def test_an_answer_that_crosses_the_closure_is_closed_at_both_ends(trio, expect):
    alice, bob, _ = trio
    request = alice.send(bob, expect=expect)
    settle(alice, bob)
    alice.call("close", id=request)
    bob.call("answer", id=request, title="Yes") if expect == "decision" else bob.send(alice, reply_to=request)
    assert progress(bob, request)[1] == "satisfied"
    settle(alice, bob)
    assert [progress(each, request) for each in (alice, bob)] == [("closed", "closed")] * 2


@pytest.mark.slow
def test_an_answer_that_was_in_time_is_replaced_alike_at_both_ends_though_its_retraction_crossed_the_closure(trio):
    alice, bob, carol = trio
    request = alice.send([bob.address, carol.address], expect="reply")
    settle(*trio)
    first = bob.send(alice, "Yes", reply_to=request)
    settle(*trio)
    alice.call("close", id=request)
    bob.call("delete", id=first)
    settle(*trio)
    bob.send(alice, "No", reply_to=request)
    settle(*trio)
    assert [progress(each, request)[1] for each in (alice, bob)] == ["satisfied"] * 2


def test_a_corrected_reply_becomes_the_evidence_and_needs_a_verdict_of_its_own(trio):
    alice, bob, _ = trio
    request = alice.send(bob, expect="reply", folder=(folder := alice.new("folder")))
    settle(alice, bob)
    reply = bob.call("send", reply_to=request, body="10 EUR")["id"]
    settle(alice, bob)
    alice.call("verdict", id=request, verdict="verified")
    for price in ("50 EUR", "99 EUR"):
        reply = bob.call("send", supersedes=reply, body=price)["id"]
        settle(alice, bob)
        assert [alice.status(request)[name] for name in ("evidence", "verdict")] == [reply, "unverified"]
    assert (alice.show(reply)["folder"], bob.status(request)["evidence"]) == (folder, reply)


def test_whoever_is_left_out_of_a_correction_is_told_and_owes_nothing(trio, tmp_path):
    alice, bob, carol = trio
    asking = {"subject": "S", "expect": "decision", "separately": True}
    first = alice.call("send", to=[bob.address, carol.address], **asking)["ids"]
    settle(*trio)
    second = alice.call("send", supersedes=first[0], to=bob.address, body="xqterms")["id"]
    settle(*trio)
    assert [bob.show(first[0])["superseded_by"], carol.show(first[1])["superseded_by"]] == [[second], ["withheld"]]
    owed = [[each["id"] for each in person.call("obligations")["items"]] for person in trio]
    assert (owed, files_with(carol.home, "xqterms")) == ([[second], [second], []], [])
    (tmp_path / "chain").write_text(alice.call("export_chain", id=second)["text"])
    assert verify_chain(tmp_path / "chain")["ok"]


def test_a_member_who_is_left_out_of_a_correction_owes_nothing(team):
    ann, _, cat = team.ann, team.member("ben"), team.member("cat")
    first = ann.call("send", to="ben, cat", subject="S", expect="ack", separately=True)["ids"]
    ann.call("send", supersedes=first[0], to="ben")
    assert (cat.show(first[1])["superseded_by"], cat.call("inbox")["owed"]) == (["withheld"], 0)


def test_a_second_closure_does_not_make_a_late_answer_count(team):
    ann, ben, cat = team.ann, team.member("ben"), team.member("cat")
    request = ann.call("send", to="ben", subject="S", expect="decision", judges=["cat"])["id"]
    ann.call("close", id=request)
    ben.call("answer", id=request, title="Late")
    cat.call("close", id=request)
    assert ann.call("status", id=request)["expectation"] == "closed"


@pytest.mark.parametrize("to", ["ben", "cat", "dan, cat"])
def test_a_correction_to_other_recipients_can_be_repeated_under_its_key(team, to):
    ann, *_ = team.ann, *map(team.member, ("ben", "cat", "dan"))
    first, other = (ann.call("send", to="ben, cat", subject="S", separately=True)["id"] for _ in range(2))
    sent = ann.call("send", supersedes=first, to=to, key="k")["ids"]
    assert ann.call("send", supersedes=first, to=to, key="k")["ids"] == sent
    with refused("key_conflict"):
        ann.call("send", supersedes=other, to=to, key="k")
