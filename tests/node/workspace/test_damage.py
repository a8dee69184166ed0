"""Damage is seen in whichever table or index it is, and `rebuild` mends all that the logs can give again."""

import json
import shutil
import threading

import pytest

from federation import TidingsError
from node import Workspace
from tests.node.api.clients import listen
from tests.world import get, query, settle, until

PAGE = 4096


@pytest.fixture(scope="module")
def original(domains):
    alice, bob = (domain.person() for domain in domains)
    bob.call("allow", who=alice.address)
    spec = alice.new(title="Specification", body="long words " * 2000)
    asked = alice.send(bob, "Question", expect="decision", share=[spec])
    settle(bob, alice)
    bob.new("task", relies_on=[bob.call("answer", id=asked, title="Yes")["id"]], facets={"size": 3})
    bob.call("erase", id=bob.new(body="secret"), yes=True)
    alice.call("edit", id=spec, body="other words")
    domains[0].person().send(bob, "Held", body="held words " * 2000)
    settle(alice, bob)
    bob.workspace.close()
    return bob


@pytest.fixture
def bob(original):
    return original.copy()


def answers(person):
    items = person.call("list", limit=100)["items"]
    reads = [person.call(name, id=each["id"]) for each in items for name in ("show", "history", "why")]
    reads += [person.call(name) for name in ("inbox", "outbox", "held_list", "window", "rules_list", "obligations")]
    return [*reads, person.call("search", text="words")]


def zero(path, page):
    query(path, "PRAGMA wal_checkpoint(TRUNCATE)")
    with path.open("r+b") as file:
        file.seek((page - 1) * PAGE), file.write(bytes(PAGE))


def root_of(path, name):
    return query(path, "SELECT rootpage FROM sqlite_schema WHERE name = ?", (name,))[0][0]


def sweep(original, tmp_path, pages):
    """Zero each page in turn. Return what `verify` advised for each, having held `rebuild` to that."""
    wanted, advice = answers(original), {}
    original.workspace.close()
    for name, page in pages:
        shutil.rmtree(home := tmp_path / "home", ignore_errors=True)
        home.mkdir(), zero(shutil.copy(original.home / "workspace.db", home / "workspace.db"), page)
        before = (home / "workspace.db").read_bytes()
        with Workspace(home) as workspace:
            message = workspace.call("verify")["error"]["message"]
            assert workspace.call("doctor")["steps"][0]["remedy"] in message, name
            advice[name] = "rebuild" if "`tidings rebuild`" in message else "restore"
            if advice[name] == "rebuild":
                assert workspace.call("rebuild")["mended"], name
                assert (workspace.call("verify")["ok"], answers(workspace)) == (True, wanted), name
            else:
                with pytest.raises(TidingsError, match=r"Nothing was changed.*`tidings restore"):
                    workspace.call("rebuild")
        assert advice[name] == "rebuild" or (home / "workspace.db").read_bytes() == before
    return advice


def test_a_zeroed_page_is_found_and_the_advice_is_true(original, tmp_path):
    wanted = dict.fromkeys(
        ("members", "records", "search_data", "deliveries_by_unit", "sqlite_autoindex_contents_1"), "rebuild"
    )
    wanted |= dict.fromkeys(("events", "deliveries", "held"), "restore")
    pages = [(name, root_of(original.home / "workspace.db", name)) for name in wanted]
    assert sweep(original, tmp_path, pages) == wanted


@pytest.mark.slow
def test_every_page_that_is_in_use_is_checked(original, tmp_path):
    pages = query(
        original.home / "workspace.db", "SELECT name || ' ' || path, pageno FROM dbstat WHERE name != 'sqlite_schema'"
    )
    assert len(sweep(original, tmp_path, pages)) > 120


def test_a_damaged_spool_is_found(bob):
    zero(spool := bob.home / "installation/spool.db", root_of(spool, "dropped"))
    assert "delete installation/spool.db" in bob.call("verify")["error"]["message"]
    assert bob.cli("doctor", status=1)["steps"][0]["step"] == "storage"
    spool.unlink()
    assert bob.call("verify")["ok"]


def test_rebuild_changes_no_answer_and_undoes_what_was_altered_by_hand(bob):
    before = answers(bob)
    assert (bob.cli("rebuild")["mended"], answers(bob)) == ([], before)
    bob.rows("DELETE FROM risks; DELETE FROM search WHERE rowid = 1; DELETE FROM placements; DELETE FROM inbox")
    assert "`tidings rebuild`" in bob.call("verify")["error"]["message"]
    assert (len(bob.cli("rebuild")["mended"]), answers(bob)) == (4, before)
    assert b"secret" not in (bob.home / "workspace.db").read_bytes()


def test_rebuild_loses_no_write_that_is_made_meanwhile(bob):
    bob.call("send_batch", messages=[{"to": bob.call("whoami")["name"], "subject": "Ballast"}] * 1500)
    bob.rows("DELETE FROM facets")
    made, is_done = [], threading.Event()

    def write():
        with Workspace(bob.home) as workspace:
            while not is_done.wait(0.01):
                made.append(workspace.call("new", kind="note", title="Meanwhile")["id"])

    (writer := threading.Thread(target=write)).start()
    assert bob.cli("rebuild")["mended"]
    is_done.set(), writer.join()
    assert len(made) > 3
    assert {each["id"] for each in bob.call("search", text="Meanwhile", limit=10**5)["items"]} == set(made)
    assert bob.call("verify")["ok"]


@pytest.mark.parametrize("when", ["before it starts", "while it runs"])
def test_a_node_is_unhealthy_from_when_it_meets_damage_until_that_is_mended(shared_world, bob, when):
    token, path = bob.call("member_token")["token"], bob.home / "workspace.db"
    bob.workspace.close()
    if when == "before it starts":
        zero(path, root_of(path, "halts_by_state"))
    node = listen(shared_world, bob.home)
    if when == "while it runs":
        assert get(f"{node.url}/healthz")[0] == 200
        until(lambda: query(path, "PRAGMA wal_checkpoint(TRUNCATE)")[0][0] == 0)
        zero(path, root_of(path, "inbox"))
        with pytest.raises(TidingsError, match=r"damaged.*tidings verify"):
            Workspace(url=node.url, token=token).call("inbox")
    until(lambda: get(f"{node.url}/healthz")[0] == 503)
    assert json.loads(get(f"{node.url}/healthz")[1])["error"]["code"] == "storage_failed"
    assert bob.call("rebuild")["mended"]
    assert get(f"{node.url}/healthz")[0] == 200
    assert Workspace(url=node.url, token=token).call("inbox")["items"]
    node.stop()
