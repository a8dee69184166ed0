import base64
import hashlib
import json
import os
import re
from pathlib import Path

import pytest

from federation.core import limits
from node.api.file_transfer import safe_name
from tests.kit import refused
from tests.node.team import files_with
from tests.world import exchange, run, settle, until

MIB = limits.MIB


def attach(person, name, data):
    return {"upload": person.call("upload", data=base64.b64encode(data).decode())["upload"], "name": name}


def test_files_follow_the_messages_admission_and_both_sides_show_them_incomplete(three, tmp_path):
    alice, bob = three[0].person(), three[1].person()
    contents = {"large.bin": b"xqbytes" + os.urandom(2 * limits.CHUNK_BYTES - 7), "empty": b"", "é.txt": b"text\r\n"}
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    sending = [
        "send",
        bob.address,
        "--subject",
        "Files",
        "--key",
        "k",
        *(each for name in contents for each in ("--attach", tmp_path / name)),
    ]
    id_ = alice.cli(*sending)["id"]
    assert alice.cli(*sending)["id"] == id_
    settle(alice, bob)
    assert (files_with(bob.home, "xqbytes"), len(bob.call("held_show", id=id_)["attachments"])) == ([], 3)
    bob.call("held_accept", id=id_)
    exchange(bob, alice)
    assert alice.status(id_)["attachments"] == {"confirmed": 0, "total": 3}
    assert [each["id"] for each in alice.call("outbox")["items"]] == [id_]
    assert b"INCOMPLETE" in run("show", id_, "--home", bob.home).stdout
    assert (
        bob.cli("attachment", "save", id_, "--to", tmp_path / "out", status=1)["error"]["code"]
        == "attachment_incomplete"
    )
    settle(bob, alice)
    assert (alice.status(id_)["attachments"], alice.call("outbox")["items"]) == (None, [])
    bob.cli("attachment", "save", id_, "--to", tmp_path / "out")
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == contents
    [one] = bob.workspace.save(bob.show(id_)["attachments"][2]["id"][:20], tmp_path / "out")
    assert Path(one["path"]).name == "é (2).txt"

    copy = bob.copy()
    copy.rows("UPDATE chunks SET data = zeroblob(size) WHERE part = 1")
    assert "'large.bin' does not match" in copy.call("verify")["problems"][0]
    with refused("verify_failed"):
        copy.workspace.save(id_, tmp_path / "damaged")
    assert list((tmp_path / "damaged").iterdir()) == []
    for person in (alice, bob):
        person.call("erase", id=id_, yes=True)
        assert (files_with(person.home, "xqbytes"), files_with(person.home, "large.bin")) == ([], [])
        assert person.call("verify")["problems"] == []


def test_no_name_leaves_the_folder_or_overwrites_a_file(trio, tmp_path):
    alice, bob, _ = trio
    (out := tmp_path / "in/out").mkdir(parents=True)
    (out / "x").write_text("Mine")
    (out / "link").symlink_to(tmp_path / "elsewhere")
    names = [
        "../x",
        "/etc/x",
        "..\\..\\x",
        "..",
        ".",
        "a/",
        "link",
        ".bashrc",
        "-rf",
        "a\0b\n\u202e",
        "é" * 250 + ".txt",
        "X",
        "x",
    ]
    id_ = alice.send(bob, attach=[attach(alice, name, str(number).encode()) for number, name in enumerate(names)])
    settle(alice, bob)
    saved = [Path(each["path"]) for each in bob.workspace.save(id_, out)]
    assert [path.read_text() for path in saved] == [str(number) for number in range(len(names))]
    assert set(tmp_path.rglob("*")) == {tmp_path / "in", out, out / "x", out / "link", *saved}
    assert ({path.parent for path in saved}, (out / "x").read_text()) == ({out}, "Mine")
    assert [name for name in map(safe_name, names) if not name.isprintable() or name[0] in ".-"] == []


def test_a_person_can_read_an_agents_file_before_it_leaves_and_a_declined_one_is_gone(trio, tmp_path):
    alice, bob, _ = trio
    agent = alice.agent()
    with refused("approval_required"):
        agent.call("send", to=bob.address, subject="S", attach=[file := attach(agent, "a.txt", b"xqfile")])
    with refused("input_invalid"):
        agent.call("upload", upload=file["upload"], index=1, data="AAAA")
    [approval] = alice.call("approvals_list")["items"]
    assert Path(alice.workspace.save(approval["id"], tmp_path)[0]["path"]).read_bytes() == b"xqfile"
    alice.call("approvals_decline", id=approval["id"])
    assert files_with(alice.home, "xqfile") == []


def test_a_file_past_the_limit_is_refused_before_it_is_read(trio, tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(limits.ATTACHMENT_BYTES + 1)
    with refused("input_invalid"):
        trio[0].workspace.upload(tmp_path / "huge")
    assert trio[0].rows("SELECT count(*) FROM files") == [(0,)]


PEAK = "import atexit, sys; atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr))"


def kib(status, name):
    return int(re.search(rf"{name}:\s+(\d+) kB", status)[1])


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="it reads each process's memory from /proc")
def test_100_mib_arrives_intact_through_a_kill_of_each_process_in_little_memory(world, tmp_path):
    domains = world.start(
        *(world.domain(name, apart=True, relay={"lease_seconds": 2}) for name in ("a.test", "b.test")), afresh=True
    )
    alice, bob = (domain.person() for domain in domains)
    bob.call("allow", who=alice.address)
    roles = [alice.installation, bob.installation, alice.node, bob.node]
    daemons = [*(each.start(afresh=True) for each in roles), *(each for domain in domains for each in domain.daemons)]

    def memory(daemon, name):
        return kib(Path(f"/proc/{daemon.process.pid}/status").read_text(), name)

    def peak_of(*arguments):
        done = run(*arguments, "--json", prelude=PEAK, afresh=True)
        assert done.returncode == 0, done.stdout
        return json.loads(done.stdout), kib(done.stderr.decode(), "VmHWM")

    def send(data):
        (tmp_path / "file").write_bytes(data)
        return peak_of("send", bob.address, "--subject", "S", "--attach", tmp_path / "file", "--home", alice.home)

    def received(id_):
        found = [each for each in bob.call("inbox")["items"] if each["id"] == id_]
        return bob.show(id_)["attachments"][0]["received"] if found else 0

    small, sending = send(b"x")
    until(lambda: received(small["id"]))
    saving = peak_of("attachment", "save", small["id"], "--to", tmp_path / "small", "--home", bob.home)[1]
    at_rest, grown = {each: memory(each, "VmRSS") for each in daemons}, {}
    large, peak = send(data := os.urandom(100 * MIB))
    grown["send"] = peak - sending
    for number, daemon in enumerate(daemons):
        until(lambda: received(large["id"]) > (number + 1) * 8 * MIB, 120)  # noqa: B023
        assert received(large["id"]) < len(data)
        grown[daemon.log.stem] = memory(daemon, "VmHWM") - at_rest[daemon]
        daemon.kill()
        daemon.start(afresh=True)
    until(lambda: alice.status(large["id"])["attachments"] is None, 120)
    grown |= {f"{each.log.stem} again": memory(each, "VmHWM") - at_rest[each] for each in daemons}
    saved, peak = peak_of("attachment", "save", large["id"], "--to", tmp_path / "large", "--home", bob.home)
    grown["save"] = peak - saving
    assert hashlib.sha256(Path(saved["items"][0]["path"]).read_bytes()).digest() == hashlib.sha256(data).digest()
    print("Growth in MiB:", {name: round(each / 1024) for name, each in grown.items()})
    assert max(grown.values()) < 50 * 1024, grown
