"""Retention erases what is past its period and tells nobody, and a legal hold outranks every way of destroying."""

from contextlib import suppress

import pytest

from federation import TidingsError, clock
from federation.core.limits import DAY
from node.legal import retention_rules
from node.workspace import retention
from tests.kit import refused
from tests.node.api.clients import listen
from tests.node.legal.test_disclosure import attach, subjects, text_of
from tests.node.team import files_with
from tests.node.web.people import Visitor
from tests.world import PASSPHRASE, until


@pytest.fixture
def later(monkeypatch):
    monkeypatch.setattr(clock, "_moved", 0.0)
    return lambda days: clock.move(days * DAY)


@pytest.fixture
def at_once(monkeypatch):
    """Any period is over at once, by the date that the directories have."""
    monkeypatch.setitem(retention_rules.UNIT_SECONDS, "day", 0)


def erased(person, *ids):
    return [person.show(each)["status"] == "erased" for each in ids]


def test_what_a_slow_clock_has_dated_is_not_erased_before_its_time(team, ann, later):
    folder = ann.new("folder", "Short")
    ann.call("retention_add", period="30d", folder="Short")
    later(-400)
    note = ann.new(folder=folder)
    later(429)
    assert ann.call("retention_run")["erased"] == 0
    later(2)
    assert (ann.call("retention_run")["erased"], erased(ann, note)) == (1, [True])


def test_it_erases_by_the_longest_rule_and_spares_what_is_in_use(team, ann, later, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    ben, outer = team.member("ben"), ann.new("folder", "Outer")
    inner = ann.new("folder", "Inner", folder=outer)
    old, edited, ground, task = (ann.new(kind, body="xq-old", folder=outer) for kind in ("note",) * 3 + ("task",))
    middle = ann.new(folder=outer, relies_on=[ground])
    longer, elsewhere = ann.new(folder=inner), ann.new(relies_on=[middle])
    asked, declined = (ann.call("send", to="ben", subject="S", expect="reply", folder=outer)["id"] for _ in range(2))
    ben.call("decline", id=declined, reason="xq-reason")
    later(5000)
    assert ann.call("retention_run")["erased"] == 0
    before = team.state()
    tried = ann.call("retention_add", period="30d", folder="Outer", dry_run=True)
    assert (tried["due"], tried["kept"], team.state()) == (4, {"open": 2, "relied_on": 2}, before)
    ann.call("retention_add", period="30 Days", folder="Outer")
    rule = ann.call("retention_add", period="20y", folder="Inner")["rule"]["id"]
    ann.call("edit", id=edited, body="new")
    assert ann.call("retention_run")["erased"] == 2
    assert erased(ann, old, declined) == [True] * 2
    assert erased(ann, edited, ground, middle, task, asked, longer, elsewhere, inner) == [False] * 8
    assert [each["id"] for each in ben.call("obligations")["items"]] == [asked]
    assert ann.call("retention_remove", id=rule)["due"] == 1
    for each in ann.call("retention_list")["items"]:
        ann.call("retention_remove", id=each["id"])
    ann.call("retention_add", period="1d", folder="Outer", even_in_use=True)
    later(2)
    assert ann.call("retention_run")["erased"] == 6
    assert (ann.show(elsewhere)["at_risk"], ben.call("obligations")["items"]) == (False, [])
    assert files_with(team.home, "xq-") == []


def test_what_has_lapsed_can_be_looked_at_and_not_acted_on(team, ann, later):
    ben, bot, folder = team.member("ben"), team.agent("bot"), ann.new("folder", "F")
    note = bot.new(folder=folder)
    asked = ann.call("send", to="ben", subject="S", expect="decision", folder=folder, share=[note])["id"]
    with refused("approval_required"):
        bot.call("share", ids=[note], to="ben")
    ann.call("retention_add", period="1d", folder="F", even_in_use=True)
    later(2)
    assert ann.call("retention_run")["erased"] == 2
    for name in ("show", "why", "history", "impact", "export_chain", "thread", "status"):
        assert "error" not in ann.call(name, id=asked)
    assert ann.call("status", id=asked)["recipients"][0]["expectation"] == "closed"
    assert "(erased)" not in str([ben.call(name) for name in ("inbox", "window", "obligations")])
    [approval] = ann.call("approvals_list")["items"]
    attempts = (
        (ann, "approvals_approve", {"id": approval["id"]}),
        (ann, "share", {"ids": [note], "to": "ben"}),
        (ann, "close", {"id": asked}),
        (ann, "edit", {"id": note, "title": "T"}),
        (ben, "answer", {"id": asked, "title": "T"}),
        (ben, "decline", {"id": asked}),
    )
    done = []
    for caller, name, arguments in attempts:
        with suppress(TidingsError):
            caller.call(name, **arguments)
            done.append(name)
    assert done == []


def test_old_mail_that_is_only_filed_stays_out_of_a_later_period(team, ann, later, tmp_path):
    team.member("ben")
    old = ann.call("send", to="ben", subject="Old")["id"]
    later(10)
    ann.call("edit", id=old, folder=ann.new("folder", "F"))
    ann.call("send", to="ben", subject="New")
    assert subjects(ann, tmp_path / "since", since="5d") == ["New"]
    assert subjects(ann, tmp_path / "until", until="5d") == ["Old"]


@pytest.mark.parametrize("period", ["6m", "0d", "-1d", "7", "soon"])
def test_a_period_that_could_be_misread_is_refused(ann, period):
    with refused("input_invalid"):
        ann.call("retention_add", period=period, everything=True)


def test_what_changes_between_batches_is_reckoned_again(team, ann, later, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 1)
    ben, folder = team.member("ben"), ann.new("folder", "F")
    ids = [ben.new(folder=folder), *(ann.new(folder=folder) for _ in range(4))]
    ann.call("retention_add", period="1d", folder="F")
    later(2)
    meanwhile = [lambda: ann.call("legal_hold_add", member="ben", reason="R"), lambda: ben.new(relies_on=[ids[1]])]
    ann.workspace.watch(lambda *_: meanwhile and meanwhile.pop()())
    assert ann.call("retention_run")["kept"] == {"legal_hold": 1, "relied_on": 1}
    assert erased(ann, *ids) == [False, False, True, True, True]


@pytest.mark.slow
def test_outsiders_are_told_nothing_and_can_still_be_told_later(firm, at_once, tmp_path):
    ann, client = firm.ann, firm.client
    ann.call("allow", who="b.test")
    terms = ann.new("decision", "Terms", body="xq-terms")
    ann.call("share", ids=[terms], to=client.address, follow=True)
    ours = ann.send(client, expect="decision", body="xq-ask", attach=[attach(ann, tmp_path, "a", b"xq-file")])
    theirs, declined = (client.send(ann, expect=each, body="xq-theirs") for each in ("reply", "action"))
    firm.settle()
    order = client.new(relies_on=[terms])
    client.call("answer", id=ours, title="Yes")
    reply = ann.call("send", reply_to=theirs, body="xq-reply")["id"]
    ann.call("decline", id=declined, reason="xq-no")
    firm.settle()
    ann.call("verdict", id=ours, verdict="verified", reason="xq-good")
    firm.settle()
    heard = client.call("changes", limit=1000)["items"]
    ann.call("retention_add", period="1d", correspondent="b.test")
    firm.settle()
    assert erased(ann, terms, ours, theirs, declined, reply) == [True] * 5
    assert files_with(ann.home, "xq-") == []
    client.call("confirm", id=terms)
    firm.settle()
    assert client.call("changes", limit=1000)["items"] == heard
    assert (client.standing(terms), client.standing(order)) == (("current", False),) * 2
    subjects(ann, tmp_path / "out", correspondent="b.test")
    assert "of retention keeps it for 1 day" in text_of(tmp_path / "out")
    ann.call("erase", id=terms, yes=True)
    ann.call("erase", id=reply, yes=True)
    firm.settle()
    assert (client.standing(terms)[0], client.standing(order)[1]) == ("retracted", True)


@pytest.mark.slow
def test_it_waits_for_a_directory_to_confirm_the_date_and_a_node_runs_it(firm, at_once, later):
    ann = firm.ann
    note = ann.new()
    ann.call("retention_add", period="1d", everything=True)
    later(400)
    with refused("clock_skew"):
        ann.call("retention_run")
    ann.sync()
    assert erased(ann, note) == [False]
    later(-400)
    ann.node.start()
    until(lambda: erased(ann, note) == [True])
    ann.node.stop()


@pytest.mark.slow
def test_a_hold_outranks_every_way_of_destroying_and_comes_through_a_restore(firm, at_once, tmp_path):
    ann, ben, cat, client = firm.ann, firm.member("ben"), firm.member("cat", allows=False), firm.client
    hold = ann.cli("legal-hold", "add", "--with", client.address, "--reason", "xq-matter")["id"]
    kept, retracted = (client.send(ben, each, body=f"xq-{each}") for each in ("kept", "retracted"))
    by_hand, _ = (client.send(cat, each, body=f"xq-{each}") for each in ("refused", "blocked"))
    firm.settle()
    with refused("denied") as caught:
        ben.call("erase", id=kept, yes=True)
    assert "hold" not in str(caught.value) and "matter" not in str(caught.value)
    ben.call("delete", id=kept)
    client.call("erase", id=retracted, yes=True)
    cat.call("held_refuse", id=by_hand)
    cat.call("block", who="b.test")
    ann.call("retention_add", period="1d", everything=True, even_in_use=True)
    firm.settle()
    assert (client.stands(by_hand)[1], cat.call("held_list")["items"]) == ("refused", [])
    ann.call("member_remove", name="ben")
    firm.settle()
    ann.call("backup", file=tmp_path / "backup")
    firm.ann = ann = ann.world.home()
    ann.cli("restore", tmp_path / "backup", env={"TIDINGS_PASSPHRASE": PASSPHRASE})
    ann.call("rebuild")
    ann.call("alarms_clear", id=ann.call("alarms_list")["items"][0]["id"])
    assert ann.call("retention_run")["kept"]["legal_hold"] >= 2
    subjects(ann, tmp_path / "out", correspondent="b.test")
    words = [f"xq-{each}" for each in ("kept", "retracted", "refused", "blocked")]
    assert [each for each in words if each not in text_of(tmp_path / "out")] == []
    assert ann.cli("legal-hold", "release", str(hold), "--reason", "Settled")["released"]
    ann.call("retention_run")
    assert [each for each in words if files_with(ann.home, each)] == []


@pytest.mark.slow
@pytest.mark.parametrize("way", ["restore", "takeover"])
def test_retention_waits_in_a_copy_that_may_lack_a_later_hold(domains, at_once, tmp_path, way):
    ann = domains[0].person()
    note = ann.new()
    ann.call("retention_add", period="1d", everything=True)
    if way == "restore":
        ann.call("backup", file=tmp_path / "backup")
        ann.call("legal_hold_add", since="1d", reason="R")
        ann = ann.world.home()
        result = ann.cli("restore", tmp_path / "backup", env={"TIDINGS_PASSPHRASE": PASSPHRASE})
    else:
        result = ann.call("takeover")
    [alarm] = result["alarms"]
    ann.sync()
    with refused("retention_suspended", "legal-hold list"):
        ann.call("retention_run")
    assert erased(ann, note) == [False]
    ann.call("alarms_clear", id=alarm["id"])
    assert ann.call("retention_run")["erased"] == 1


@pytest.mark.slow
def test_a_rule_for_mail_among_members_leaves_what_they_only_wrote_down(firm, at_once):
    ann, ben = firm.ann, firm.member("ben")
    note, mail = ann.new(), ann.send(ben)
    ann.call("retention_add", period="1d", correspondent="a.test")
    assert (ann.call("retention_run")["erased"], erased(ann, note, mail)) == (1, [False, True])


@pytest.mark.slow
@pytest.mark.parametrize("lapsing", ["requests", "answers"])
def test_neither_side_sees_a_request_change_when_half_of_it_lapses(firm, at_once, lapsing):
    ann, client = firm.ann, firm.client
    ann.call("allow", who="b.test")
    kinds = ("reply", "decision", "action")
    pairs = [(a, b, kind, a.send(b, expect=kind)) for a, b in ((ann, client), (client, ann)) for kind in kinds]
    firm.settle()
    answers = [
        (b.call("send", reply_to=id_, body="Yes") if kind == "reply" else b.call("answer", id=id_, title="Yes"))["id"]
        for _, b, kind, id_ in pairs
    ]
    firm.settle()
    for asker, _, _, id_ in pairs:
        asker.call("verdict", id=id_, verdict="verified")
    folder, going = ann.new("folder", "Old"), answers if lapsing == "answers" else [each[3] for each in pairs]
    for each in going:
        ann.call("edit", id=each, folder=folder)
    firm.settle()

    def outside():
        standing = [client.standing(each) for each in (*answers, *(pair[3] for pair in pairs))]
        return standing, [[client.status(pair[3])[name] for name in ("expectation", "verdict")] for pair in pairs]

    before = outside()
    ann.call("retention_add", period="1d", folder="Old", even_in_use=True)
    ann.call("retention_run")
    assert erased(ann, *going) == [True] * 6
    firm.settle()
    assert (outside(), ann.call("obligations")["items"]) == (before, [])


def test_nothing_gets_out_of_a_hold_by_being_moved(team, ann, later):
    ben, outer, other = team.member("ben"), ann.new("folder", "Outer"), ann.new("folder", "Other")
    inner = ann.new("folder", "Inner", folder=outer)
    moved, within, free, bens = ann.new(folder=outer), ann.new(folder=inner), ann.new(folder=other), ben.new()
    hold = ann.call("legal_hold_add", folder="Outer", reason="R")["id"]
    assert ann.call("legal_hold_add", member="ben", reason="R")["covers_now"] == 1
    assert ann.call("legal_hold_add", correspondent="misspelt.test", reason="R")["covers_now"] == 0
    for each in (moved, inner):
        ann.call("edit", id=each, folder=other)
    for each in (moved, within, inner, bens):
        with refused("denied"):
            ann.call("erase", id=each, yes=True)
    ann.call("erase", id=free, yes=True)
    ann.call("legal_hold_release", id=hold, reason="R")
    ann.call("erase", id=moved, yes=True)
    later(10)
    ann.call("legal_hold_add", since="5d", reason="R")
    with refused("denied"):
        ann.call("erase", id=ann.new(), yes=True)
    ann.call("erase", id=within, yes=True)
    assert [bool(each["released"]) for each in ann.call("legal_hold_list")["items"]] == [True, False, False, False]


@pytest.mark.slow
def test_an_administrator_keeps_holds_and_rules_in_the_pages(firm):
    ben, cat, at = firm.member("ben"), firm.member("cat"), "/retention"
    firm.ann.call("admin_add", name="ben")
    node = listen(firm.ann.world, firm.ann.home)
    Visitor(node, cat.token).get(at, status=403)
    bens = Visitor(node, ben.token)
    assert "&lt;b&gt;Matter" in bens.post(at, "legal_hold_add", member="cat", until="2099-01-01", reason="<b>Matter")
    [hold] = ben.call("legal_hold_list")["items"]
    assert "Released by ben" in bens.post(at, "legal_hold_release", id=str(hold["id"]), reason="Settled")
    assert "the next run erases 0" in bens.get(f"{at}?period=7y&correspondent=b.test")
    assert ben.call("retention_list")["items"] == []
    assert "7 years: " in bens.post(at, "retention_add", period="7y", correspondent="b.test")
    [rule] = ben.call("retention_list")["items"]
    assert "nothing is erased" in bens.post(at, "retention_remove", id=str(rule["id"]))
    logged = [each["event"] for each in ben.call("audit_list")["items"] if each["event"].startswith(("legal", "ret"))]
    assert sorted(logged) == ["legal_hold.placed", "legal_hold.released", "retention.removed", "retention.set"]
    node.stop()
