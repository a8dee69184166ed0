"""A disclosure has all the mail that was asked for and no other, and shows whatever is done to it afterwards."""

import csv
import json
import re
import shutil
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest

from federation import TidingsError
from federation.core.cose import Signed, parse
from node import Workspace, verify_disclosure
from node.disclosure import planning, rendering
from tests.kit import refused
from tests.node.identity.conftest import FRESH
from tests.node.identity.test_departures import finish, leave, mingle, negotiation
from tests.world import Daemon, free_port, run, run_json, settle

ODD = '=1+1;@SUM(A1) <script>alert("x")</script> \u202e'


def text_of(folder):
    return "".join(path.read_text() for path in sorted(folder.glob("pages/*.html")))


def rows_of(folder):
    with (folder / "index.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def subjects(person, folder, **which):
    person.workspace.disclose(folder, reason="A dispute", **which)
    assert verify_disclosure(folder)["problems"] == []
    return [row["subject"] for row in rows_of(folder)]


def attach(person, tmp_path, name, data):
    (path := tmp_path / "upload").write_bytes(data)
    return {**person.workspace.upload(path), "name": name}


def test_it_has_both_directions_with_all_that_became_of_them(firm, domains, tmp_path):
    ben, cat, client, other = firm.member("ben"), firm.member("cat", allows=False), firm.client, domains[1].person()
    orders, big = firm.shared(ben), bytes(range(256)) * 3000
    private = ben.new("folder", "Mine", private=True)
    files = [attach(ben, tmp_path, "../../x.html", b"<script>"), attach(ben, tmp_path, "prix é.pdf", big)]
    asked = ben.send(client, "Quote?", body="xq-asked", expect="action", folder=private, attach=files)
    note = ben.new(title="Terms", body="xq-first")
    ben.call("share", ids=[note], to=[client.address, other.address], follow=True)
    ben.send(other, "Unrelated")
    ben.new(title="Never shared")
    firm.settle()
    ben.call("edit", id=note, body="xq-second")
    client.call("send", reply_to=asked, subject=ODD, body="xq-reply")
    client.call("decline", id=asked, reason="xq-declined")
    regretted, erased = (client.send(ben, each, body=f"xq-{each}") for each in ("regretted", "erased"))
    order = client.send(orders, "Order", expect="action")
    client.send(cat, "Held", body="xq-held")
    firm.settle()
    client.call("delete", id=regretted)
    ben.call("erase", id=erased, yes=True, reason="xq-why")
    ben.call("decline", id=order, reason="xq-no-stock")
    firm.settle()
    firm.ann.call("member_remove", name="ben")

    made = firm.ann.cli("disclose", out := tmp_path / "out", "--with", client.address.upper(), "--reason", "A dispute")
    # The sixth message is the notice that Ben has left.
    assert made["counts"] == {"messages": 6, "records": 1, "erased": 1, "unadmitted": 1, "threads": 7}
    text, rows = text_of(out), {row["subject"]: row for row in rows_of(out)}
    said = "asked first second reply declined regretted why no-stock held"
    assert set(re.findall(r"xq-([\w-]+)", text)) == set(said.split())
    assert f"{ben.address} for {orders.address}" in text
    assert other.address not in text
    assert [rows[each]["state"].split(":")[0] for each in ("regretted", "(no words)", "Held")] == [
        "retracted",
        "erased",
        "held",
    ]
    assert [row["thread"] for row in rows.values()][:2] == ["1", "1"]
    assert list(rows)[1] == "'=1+1;'@SUM(A1) <script>alert(\"x\")</script> [U+202E]"
    saved = {path.name: path.read_bytes() for path in out.glob("attachments/*")}
    assert saved == {"000001-1-.._.._x.html.txt": b"<script>", "000001-2-prix_e.pdf": big}

    class Links(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert tag not in ("script", "img", "link")
            assert tag != "a" or (page.parent / dict(attributes)["href"].partition("#")[0]).is_file()

    for page in out.rglob("*.html"):
        Links().feed(page.read_text())
    checked = run_json("verify", out, "--home", tmp_path / "none")
    assert (checked["ok"], checked["sealed_by"]["address"], checked["signatures"]) == (True, firm.ann.address, 6)
    assert b"The disclosure is sound" in run("verify", out).stdout
    assert "Held" not in (of_ben := subjects(firm.ann, tmp_path / "ben", member="ben"))
    assert {"Order", "Unrelated", "Quote?"} <= set(of_ben)
    assert subjects(firm.ann, tmp_path / "old", correspondent="b.test", until="2020-01-01") == []


@pytest.mark.slow
def test_it_has_the_reasons_that_were_given_and_no_verdict_on_another_recipient(firm, domains, tmp_path):
    ann, client, other = firm.ann, firm.client, domains[1].person()
    asked = ann.call("send", to=[client.address, other.address], subject="Quote?", expect="decision")["id"]
    settle(ann, client, other)
    for each, reason in ((client, "xq-late"), (other, "xq-dear")):
        ann.call("verdict", id=asked, verdict="not_met", recipient=each.address, reason=reason)
    ann.call("close", id=asked, reason="xq-closed")
    for who, reasons in ((client.address, {"late", "closed"}), ("b.test", {"late", "dear", "closed"})):
        subjects(ann, tmp_path / who, correspondent=who)
        assert set(re.findall(r"xq-(\w+)", text_of(tmp_path / who))) == reasons


@pytest.mark.slow
@pytest.mark.parametrize("command", [["disclose", "out"], ["legal-hold", "add"]])
def test_a_second_correspondent_is_refused_and_not_dropped(team, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    before = team.state()
    done = run(*command, "--with", "a.test", "--with", "b.test", "--reason", "R", "--home", team.home)
    assert (done.returncode, b"Give --with once" in done.stderr, team.state()) == (1, True, before)


@pytest.mark.slow
def test_both_sides_disclose_what_a_leaver_and_then_his_heir_signed(world, tmp_path):
    quick = {"directory": {"fresh_seconds": FRESH}}
    domains = world.start(*(world.domain(name, **quick) for name in ("a.test", "b.test", "c.test")))
    deal = negotiation(domains, tmp_path)
    ann, ben, supplier, stranger = deal.ann, deal.ben, deal.supplier, domains[1].person()
    leaver = leave(deal, domains[2])
    mingle(supplier, leaver, ann)
    finish(deal, leaver)
    ben.send(supplier, "From the heir"), ben.send(stranger, "Held from the heir"), supplier.send(ben, "To the heir")
    mingle(ann, supplier, stranger)
    ann.call("member_remove", name="ben")
    exchanged = {"Can you?", "Buy 500", "By when?", "By May", "We can", "From the heir", "To the heir"}
    assert exchanged <= set(subjects(supplier, tmp_path / "theirs", correspondent=ben.address))
    assert exchanged <= set(subjects(ann, tmp_path / "ours", correspondent=supplier.address))
    assert exchanged <= set(subjects(ann, tmp_path / "his", member="ben"))
    assert "Held from the heir" in subjects(stranger, tmp_path / "held", correspondent=ben.address)


@pytest.mark.slow
def test_it_follows_a_correspondent_through_a_move(domains, tmp_path):
    ann, sam = domains[0].person(), domains[1].person()
    ann.call("allow", who=(before := sam.address))
    sam.send(ann, "Before")
    settle(sam, ann)
    after = sam.call("move", invite=domains[0].invite())["address"]
    sam.send(ann, "After")
    settle(sam, ann)
    for number, who in enumerate((before, after, sam.principal, "b.test")):
        assert subjects(ann, tmp_path / str(number), correspondent=who) == ["Before", "After"]


@pytest.fixture
def written(team, tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "PART_EXHIBITS", 2)
    team.member("ben")
    last = team.ann.call("send", to="ben", subject="0", attach=[attach(team.ann, tmp_path, "a.txt", b"a")])["id"]
    team.ann.call("send", to="ben", subject="Aside")
    for number in range(1, 4):
        last = team.ann.call("send", to="ben", subject=str(number), reply_to=last)["id"]
    assert subjects(team.ann, tmp_path / "out", member="ben") == ["0", "1", "2", "3", "Aside"]
    return tmp_path / "out"


def complaint(folder):
    try:
        return verify_disclosure(folder)["error"]["message"]
    except TidingsError as error:
        return error.message


def test_any_file_that_is_altered_removed_or_added_is_named(written, team, tmp_path):
    for path in [each for each in written.rglob("*") if each.is_file()]:
        name, data = path.relative_to(written).as_posix(), path.read_bytes()
        for altered in (data[:-1], data + b"\n", data[: len(data) // 2] + b"~" + data[len(data) // 2 + 1 :]):
            path.write_bytes(altered)
            assert f"{name} was altered" in complaint(written)
        path.unlink()
        assert f"{name} was removed" in complaint(written)
        path.write_bytes(data)
    lines = (manifest := written / "manifest.jsonl").read_bytes().splitlines(keepends=True)
    team.ann.workspace.disclose(tmp_path / "again", member="ben", reason="Another")
    others = (tmp_path / "again/manifest.jsonl").read_bytes().splitlines(keepends=True)
    for altered in (lines[:-1], lines[1:], [lines[0], *lines[:0:-1]], [*lines[:-1], others[-1]], []):
        manifest.write_bytes(b"".join(altered))
        assert "manifest.jsonl was altered" in complaint(written)
    manifest.write_text(json.dumps({"tidings": "disclosure", "format": 2}))
    with refused("format_newer"):
        verify_disclosure(written)
    manifest.write_bytes(b"".join(lines))
    shutil.copy(written / "pages/0001.html", written / "pages/0009.html")
    assert run_json("verify", written, status=1)["problems"] == ["pages/0009.html was added."]


def test_the_firm_cannot_seal_other_words_than_were_signed(firm, tmp_path, monkeypatch):
    firm.ann.call("allow", who="b.test")
    firm.client.send(firm.ann, body="We owe 100")
    firm.settle()
    honest = rendering.of_volume

    def false_page(*given):
        return {path: data.replace(b"100", b"900") for path, data in honest(*given).items()}

    def false_unit(name, kid, payload, signature):
        return Signed(name, kid, payload.replace(b"We owe 100", b"We owe 900"), signature)

    lies = {
        "pages/0001.html was sealed, but": ("node.disclosure.rendering.of_volume", false_page),
        "Exhibit 1 in": ("node.disclosure.compiling.cose", SimpleNamespace(Signed=false_unit, parse=parse)),
    }
    for number, (expected, lie) in enumerate(lies.items()):
        with monkeypatch.context() as patch:
            patch.setattr(*lie)
            firm.ann.workspace.disclose(tmp_path / str(number), correspondent="b.test", reason="R")
        assert expected in complaint(tmp_path / str(number))


def test_one_that_was_cut_short_says_so_and_is_written_again(written, team, tmp_path):
    def stop(what, done, total):
        if done == 2:
            raise KeyboardInterrupt

    team.ann.workspace.watch(stop)
    with pytest.raises(KeyboardInterrupt):
        team.ann.workspace.disclose(out := tmp_path / "cut", member="ben", reason="R")
    assert "not written to its end" in complaint(out)
    team.ann.workspace.watch(lambda *_: None)
    assert len(subjects(team.ann, out, member="ben")) == 5
    before = team.state()
    for folder, which, code in (
        (written, {"member": "ben"}, "file_exists"),
        (tmp_path / "new", {}, "input_invalid"),
        (tmp_path / "new", {"member": "nobody"}, "not_found"),
        (tmp_path / "new", {"correspondent": "sam"}, "input_invalid"),
        (tmp_path / "new", {"since": "1d", "until": "2d"}, "input_invalid"),
    ):
        with refused(code):
            team.ann.workspace.disclose(folder, reason="R", **which)
    assert (team.state(), (tmp_path / "new").exists()) == (before, False)


@pytest.mark.slow
def test_an_administrator_gets_it_from_afar_and_nobody_else_does(firm, tmp_path):
    ben, ann, port = firm.member("ben"), firm.ann, free_port()
    ben.send(firm.client, "Sent", attach=[attach(ben, tmp_path, "a.txt", b"a")])
    arguments = ["node", "serve", "--home", ann.home, "--listen", f"127.0.0.1:{port}"]
    node = Daemon(ann.world, ann.world.folder / "afar.log", arguments, [port]).start()
    with Workspace(url=f"http://127.0.0.1:{port}", token=ben.token) as afar:
        with refused("denied"):
            afar.disclose(tmp_path / "out", member="ben", reason="R")
        ann.call("admin_add", name="ben")
        assert subjects(SimpleNamespace(workspace=afar), tmp_path / "out", member="ben") == ["Sent"]
        with refused("not_found"):  # each reading is in the log under its own reader's name
            afar.call("disclosure_part", id=ann.call("disclose", member="ben", reason="Hers")["id"], part=1)
    node.stop()
