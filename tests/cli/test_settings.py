"""Settings files: how they are read, and what two writers leave in them."""

import subprocess
import sys
from pathlib import Path

import pytest

from federation.core.errors import TidingsError
from federation.service.config import ConfigFile, NetworkFile, Section, parse_toml


class Table(Section):
    max_bytes: int = 0
    label: str = ""
    rate: float = 0


class File(ConfigFile, Table):
    pass


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeffmax_bytes = 5\r\n", File(max_bytes=5)),
        ("Max-Bytes = 5", File(max_bytes=5)),
        ("max_bytes = 1e6", File(max_bytes=10**6)),
        ("label = 3.10\nrate = 1_000.5", File(label="3.10", rate=1000.5)),
    ],
)
def test_toml_is_read_as_people_type_it(text: str, expected: File) -> None:
    assert parse_toml(text, File, "The file") == expected


@pytest.mark.parametrize(
    ("text", "model", "code", "words"),
    [
        ("max_bytes\u00a0= 1", File, "mine", "It has U.00A0"),
        ("max_bytes = ", File, "mine", "The file is not TOML"),
        ("a = " + "[" * 5000, File, "mine", "The file is not TOML"),
        ("max_bytes = 1.5", File, "mine", "The file: max_bytes"),
        ("max_bytes = 1\nMAX-BYTES = 2", File, "mine", "given twice"),
        ("Format = 2\nunheard_of = 1", File, "format_newer", "The file has format 2"),
        ("format = 2", Table, "mine", "The file: format"),
    ],
    ids=["unseen", "cut off", "nested", "fraction", "twice", "newer", "no format"],
)
def test_a_fault_is_named(text: str, model: type[Table], code: str, words: str) -> None:
    with pytest.raises(TidingsError, match=words) as raised:
        parse_toml(text, model, "The file", "mine")
    assert raised.value.code == code


def test_an_edit_keeps_comments_and_spellings(tmp_path: Path) -> None:
    network = NetworkFile(tmp_path)
    network.path.write_text('# ours\nCA-File = "a.pem"\n[Peers]\n"A-B.test." = "http://127.0.0.1:1" # theirs\n')
    with network.editing() as config:
        config.ca_file, config.peers["a-b.test"] = Path("b.pem"), "http://127.0.0.1:2"
    expected = '# ours\nCA-File = "b.pem"\n[Peers]\n"A-B.test." = "http://127.0.0.1:2" # theirs\n'
    assert network.path.read_text() == expected
    assert network.remove_peer("a-b.test") == "http://127.0.0.1:2"
    assert network.read().peers == {}


def test_an_edit_that_fails_or_changes_nothing_writes_nothing(tmp_path: Path) -> None:
    network = NetworkFile(tmp_path)

    def fail() -> None:
        with network.editing() as config:
            config.federation = "listed"
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert network.remove_peer("a.test") is None
    assert not list(tmp_path.iterdir())


def test_writers_at_once_lose_nothing(tmp_path: Path) -> None:
    script = """
import pathlib, sys
from federation.service.config import NetworkFile
print(flush=True), input()
for number in range(15):
    NetworkFile(pathlib.Path(sys.argv[1])).add_peer(f"{sys.argv[2]}{number}.test", "http://127.0.0.1:1")
"""
    pipe = subprocess.PIPE
    writers = [subprocess.Popen([sys.executable, "-c", script, tmp_path, n], stdin=pipe, stdout=pipe) for n in "abc"]
    for writer in writers:
        assert writer.stdout
        writer.stdout.readline()
    for writer in writers:
        assert writer.stdin
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    for writer in writers:
        writer.communicate()
    assert len(NetworkFile(tmp_path).read().peers) == 45
