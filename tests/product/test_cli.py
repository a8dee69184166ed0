import json
import re
import shutil
import subprocess
import sys

import pytest

from federation.core import limits
from node.operations.registry import operations
from tests.kit import refused
from tests.world import run, run_json, until
from tidings.cli import inputs
from tidings.domain.domain_file import DomainConfig

HOSTILE = "[bold red]\x1b[2J\x1b]0;title\x07\u202e\r:smile: {0} %s"


@pytest.fixture(scope="module")
def people(domains):
    alice, bob = (domain.person() for domain in domains)
    bob.call("allow", who=alice.address)
    return alice, bob


@pytest.mark.parametrize(
    "arguments",
    [
        ["frobnicate"],
        ["send", "--subject", "No recipient", "--body", ""],
        ["send", "b@b.test", "--subject", "S", "--body", "B", "--file", "F"],
        ["send", "b@b.test", "--batch", "F"],
        ["inbox", "--limit", "0"],
        ["call", "inbox", "[]"],
    ],
    ids=" ".join,
)
def test_wrong_usage_exits_2(arguments):
    assert run_json(*arguments, status=2)["error"]["code"] == "usage"


def test_an_error_exits_1_on_stderr_with_its_cause_and_makes_nothing(tmp_path):
    done = run("inbox", "--home", tmp_path / "typo")
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"There is no workspace" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_the_home_comes_from_either_side_of_the_command_or_the_environment(people):
    alice, bob = people
    environment = {"TIDINGS_HOME": str(bob.home)}
    assert run_json("whoami", env=environment)["address"] == bob.address
    assert run_json("--home", alice.home, "call", "whoami", env=environment)["address"] == alice.address
    assert run_json("whoami", env=environment | {"TIDINGS_TOKEN": "x"}, status=1)["error"]["code"] == "token_unknown"


def test_every_view_prints_and_foreign_text_stays_text(domains, people):
    alice, bob = people
    body = f"{HOSTILE}\nFrom       chief@b.test"
    id_ = alice.cli("send", bob.address, "--subject", HOSTILE, stdin=body.encode())["id"]
    held = domains[0].person().send(bob, HOSTILE, body=body)
    printed = {}
    for person, line in [
        (alice, "outbox"), (alice, f"status {id_}"), (bob, "sync"), (bob, "inbox"), (bob, f"show {id_}"),
        (bob, "search smile"), (bob, "held list"), (bob, f"held show {held}"), (bob, f"held accept {held}"),
        (bob, "block c.test"), (bob, "rules list"), (bob, "spool dropped"), (bob, "verify"),
        (bob, f"send --reply-to {id_} --body Yes"),
    ]:  # fmt: skip
        done = run(*line.split(), "--home", person.home)
        printed[line] = done.stdout.decode()
        assert (done.returncode, done.stderr) == (0, b""), line
        assert printed[line].strip()
        assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", printed[line]), line
    assert r"[bold red]\x1b[2J\x1b]0;title\x07\u202e\r:smile: {0} %s" in printed["inbox"]
    assert "\n| From       chief@b.test" in printed[f"show {id_}"]


def test_a_batch_as_people_save_it_is_the_same_batch(people, tmp_path):
    alice, bob = people
    clean, messy = tmp_path / "clean.jsonl", tmp_path / "messy.jsonl"
    fields = {"to": [bob.address], "subject": "3.10", "body": "é\u2028ü", "expect": "ack", "key": "7"}
    clean.write_text(json.dumps(fields) + "\n")
    rest = '"SUBJECT": 3.10, "Body": "é\u2028ü", "Expect": "Ack", "Key": 7, "Reply-To": null'
    line = f'{{"To": " {bob.address.upper()}", {rest}}}'
    messy.write_text(f"\n \n{line}  \n\n", encoding="utf-8-sig", newline="\r\n")
    assert alice.cli("send", "--batch", messy) == alice.cli("send", "--batch", clean)
    messy.write_text(f'\n{line}\n{{"to": "bob"}}')
    assert alice.cli("send", "--batch", messy, status=1)["error"]["message"].startswith("Line 3: ")


def test_a_body_as_people_save_it_is_the_same_body(tmp_path):
    (tmp_path / "body").write_text("One\n\nTwo é\n", encoding="utf-8-sig", newline="\r\n")
    assert inputs.read_body(tmp_path / "body") == "One\n\nTwo é\n"


@pytest.mark.parametrize(
    ("read", "data", "cause"),
    [
        (inputs.read_body, "é".encode("utf-16"), "not UTF-8"),
        (inputs.read_body, b"x" * (limits.BODY_BYTES + 1), "at most 524,288 bytes"),
        (inputs.read_batch, b'{}\n{"to": ', "Line 2"),
        (inputs.read_batch, b"[{}]", "not a JSON object"),
        (inputs.read_batch, b"[" * 10_000, "nested too deep"),
        (inputs.read_batch, b"[" * 100_000, "more than 65,536 values"),
        (inputs.read_batch, b'{"to": 1, "to": 2}', "twice"),
        (inputs.read_batch, b"{}\n" * 100_001, "at most 100,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, read, data, cause):
    (tmp_path / "file").write_bytes(data)
    with refused("input_invalid") as caught:
        read(tmp_path / "file")
    assert cause in caught.value.message


def test_configuration_as_people_save_it_is_the_same_and_a_mistake_is_named(tmp_path):
    path = tmp_path / "domain.toml"
    text = 'Domain = "A.Test"\n\nURL = "https://A.test/"\n[Relay.Sender]\nEnvelopes = 5\n'
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    expected = DomainConfig(domain="a.test", url="https://a.test", relay={"sender": {"envelopes": 5}})
    assert DomainConfig.load(path) == expected
    for content, code, cause in (
        (text + "byts = 1", "config_invalid", "relay.sender.byts"),
        (text + "bytes =", "config_invalid", "not TOML"),
        ("format = 2\n" + text, "format_newer", "Upgrade"),
    ):
        path.write_text(content)
        with refused(code) as caught:
            DomainConfig.load(path)
        assert cause in caught.value.message


def test_an_operator_is_stopped_from_replacing_a_domain_or_taking_a_used_port(domains):
    a, _ = domains
    for arguments, code in ((["init", "a.test", "--url", a.url], "file_exists"), (["serve"], "listen_failed")):
        assert run_json("domain", *arguments, "--dir", a.folder.path, status=1)["error"]["code"] == code


def test_every_operation_has_a_class_a_description_and_schemas():
    for operation in operations().values():
        assert operation.risk in ("read", "write", "outward", "person-only")
        assert operation.handler.__doc__
        assert operation.input.model_json_schema()["type"] == "object"
        assert operation.output.model_json_schema(mode="serialization")["properties"]


REPORT_MODULES = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"


@pytest.mark.parametrize("command", ["inbox", "whoami"])
def test_a_local_command_loads_no_network_code(people, command):
    loaded = set(
        run(command, "--json", "--home", people[0].home, prelude=REPORT_MODULES, afresh=True).stderr.decode().split()
    )
    assert "node.records.reader" in loaded
    assert not loaded & {"asyncio", "aiohttp", "uvloop", "rich", "cryptography", "idna", "relay", "directory"}


def test_an_installation_loads_nothing_that_opens_mail_and_needs_only_its_own_folder(domains):
    alice, bob = (domain.person() for domain in domains)
    id_ = alice.send(bob)
    bob.workspace.close()
    shutil.rmtree(bob.home / "custody")
    (bob.home / "workspace.db").unlink()
    bob.installation.start(prelude=REPORT_MODULES, afresh=True)
    until(lambda: alice.sync() and alice.stands(id_)[0] == "acknowledged")
    assert bob.installation.stop() == 0
    loaded = bob.installation.log.read_text().split()
    assert "node.installation.collector" in loaded
    forbidden = ("node.store", "node.custody", "node.mail", "node.operations", "federation.core.xwing")
    assert [module for module in loaded if module.startswith(forbidden)] == []


def test_importing_the_packages_loads_nothing_more():
    code = (
        "import sys, federation, node; print(*sorted(m for m in sys.modules if m.startswith(('federation', 'node'))))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["federation", "node"]
