"""Notes, cosignatures and quorums, with no process and no clock."""

import base64
import hashlib
import re
from dataclasses import replace
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from hypothesis import given
from hypothesis import strategies as st

from federation.core.checkpoints import Checkpoint
from federation.core.cosignatures import AddCheckpoint, NotCosigned, TreeHead, cosign, judge_cosignature, log_keys
from federation.core.errors import Code
from federation.core.keys import PrivateKey
from federation.core.log import Cosigned
from federation.core.merkle import Frontier, Tree
from federation.core.notes import COSIGNATURE, SignedNote, VerifierKey
from federation.core.quorums import Quorum, check_quorum
from tests.kit import NOW, Authority, refused

A = Authority()
ORIGIN = A.descriptor.origin


def tree_of(leaves):
    frontier, nodes = Frontier(), {}
    for leaf in leaves:
        nodes |= frontier.add(bytes([leaf]))
    return Tree(frontier.size, nodes.__getitem__)


LOG, FORK = tree_of(range(11)), tree_of([0, 1, 99, *range(3, 11)])
SHOWN = Checkpoint("a.test", 1, LOG.size, LOG.root(LOG.size), NOW)


class Cosigner:
    def __init__(self, name, secret=None):
        self.name, self.secret = name, secret or PrivateKey.generate("attestation")
        self.key = VerifierKey(name, COSIGNATURE, self.secret.public.key)

    def of(self, size=7, time=NOW, log=LOG, origin=ORIGIN):
        note = TreeHead(origin, size, log.root(size)).signed(A.attestation)
        note = replace(note, lines=(*note.lines, cosign(note, self.name, self.secret, time)))
        return Cosigned(note=note.encode(), path=log.consistency(size))


V, W, X = map(Cosigner, ("v.test/witness", "w.example/1", "x.example/1"))


def check(*cosigned, witnesses=(W,), leaves=7, keys=None, **terms):
    listed = [each if isinstance(each, str) else str(each.key) for each in witnesses]
    check_quorum(Quorum(listed, **terms), keys or {}, SHOWN, cosigned, leaves, NOW)


def test_the_example_of_signed_note_verifies():
    text = "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k"
    data = (
        "This is an example message.\n\n— example.com/foo "
        "Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM=\n"
    ).encode()
    key, note = VerifierKey.parse(text), SignedNote.parse(data)
    assert (str(key), note.encode()) == (text, data)
    assert key.is_named_by(note.lines[0])
    assert key.made(note.lines[0].signature, note.text.encode())


def test_a_cosignature_has_the_bytes_that_tlog_cosignature_gives():
    text = "example.com/behind-the-sofa\n20852163\nCsUYapGGPo4dkMgIAUqom/Xajj7h2fB2MPA3j2jxq2I=\n"
    dash, name, encoded = cosign(SignedNote(text, ()), W.name, W.secret, 1679315147).encode().decode().split(" ")
    data, public = base64.b64decode(encoded), W.secret.public.key
    assert (dash, name, encoded[-1], len(data)) == ("—", "w.example/1", "\n", 76)
    assert data[:4] == hashlib.sha256(b"w.example/1\n\x04" + public).digest()[:4]
    assert data[4:12].hex() == "00000000641850cb"
    Ed25519PublicKey.from_public_bytes(public).verify(data[12:], b"cosignature/v1\ntime 1679315147\n" + text.encode())


def test_a_cosignature_covers_its_time_and_every_line():
    note = SignedNote.parse(W.of().note)
    line = judge_cosignature(note, W.key)
    later = replace(line, data=line.data[:4] + (NOW + 1).to_bytes(8) + line.data[12:])
    timeless = cosign(note, W.name, W.secret, 0)
    for faulty in (later, timeless, replace(line, data=line.data[:-1]), replace(line, data=line.data[:5])):
        with refused(Code.SIGNATURE_INVALID):
            judge_cosignature(replace(note, lines=(faulty,)), W.key)
    with refused(Code.SIGNATURE_INVALID):
        judge_cosignature(replace(note, text=note.text + "more\n"), W.key)
    with refused(Code.KEY_UNKNOWN):
        judge_cosignature(note, Cosigner(W.name).key)


def test_a_tree_note_is_no_checkpoint_to_a_reader():
    with refused(Code.CHECKPOINT_INVALID):
        Checkpoint.parse(W.of().note)


@given(st.data())
def test_a_witness_takes_or_refuses_any_altered_request_and_never_takes_another_tree(data):
    latest, tree = TreeHead(ORIGIN, 3, LOG.root(3)), TreeHead(ORIGIN, 11, LOG.root(11))
    body = AddCheckpoint(3, LOG.consistency(3), tree.signed(A.attestation)).encode()
    at = data.draw(st.integers(0, len(body)))
    altered = body[:at] + data.draw(st.binary(max_size=2)) + body[at + data.draw(st.integers(0, 2)) :]
    try:
        request = AddCheckpoint.parse(altered)
        request.authenticate(log_keys(A.descriptor, NOW))
        request.check_follows(latest)
    except NotCosigned:
        assert altered != body
    else:
        assert altered == body


@pytest.mark.parametrize(
    ("cosigned", "reason"),
    [
        (X.of(), "has not cosigned it"),
        (Cosigned(note=b"nonsense", path=[]), "has not cosigned it"),
        (Cosigner(W.name).of(), "no cosignature that verifies"),
        (W.of(time=NOW - 601), "601 seconds ago"),
        (W.of(time=NOW + 121), "121 seconds ahead"),
        (W.of(log=FORK), "another log"),
        (W.of(origin="a.test/tidings/0"), "another log"),
        (W.of(12, log=tree_of(range(12))), "another log"),
        (W.of(6), "not yet seen"),
        (W.of(0), "not yet seen"),
    ],
)
def test_a_cosignature_that_does_not_count_is_explained(cosigned, reason):
    with refused(Code.LOG_UNWITNESSED, reason) as caught:
        check(cosigned)
    assert caught.value.retryable
    for good in (W.of(time=NOW - 600), W.of(11, time=NOW + 120)):
        check(cosigned, good)


def test_a_quorum_is_a_majority_unless_it_says_otherwise():
    three = {"witnesses": ("V.test", W, X), "keys": {"v.test": V.key}}
    check(V.of(), X.of(9), **three)
    check(W.of(), need=1, **three)
    with refused(Code.LOG_UNWITNESSED, "1 of the 2"):
        check(W.of(), W.of(8), **three)
    with refused(Code.LOG_UNWITNESSED, "v.test has a key that cannot be found"):
        check(V.of(), X.of(), witnesses=three["witnesses"])


def test_one_key_counts_once_and_a_log_is_not_its_own_witness():
    copy = Cosigner(V.name, W.secret)
    with refused(Code.LOG_UNWITNESSED, "key of another witness"):
        check(W.of(), copy.of(), witnesses=(W, "v.test"), keys={"v.test": copy.key})
    own = Cosigner("a.test/witness")
    for named in ("a.test", own):
        with refused(Code.LOG_UNWITNESSED, "cannot witness itself"):
            check(own.of(), witnesses=(named,), keys={"a.test": own.key})


def test_the_worked_exchange_of_the_specification_is_what_the_code_does():
    page = (Path(__file__).parents[2] / "specs/witnesses.md").read_text()
    keys, body, answer = re.findall(r"```text\n(.*?)```", page, re.S)[:3]
    (log_key, key), request = map(VerifierKey.parse, keys.split()), AddCheckpoint.parse(body.encode())
    note = request.authenticate([log_key])
    request.check_follows(TreeHead(log_key.name, 3, base64.b64decode(re.search(r"remembers, `(.*?)`", page)[1])))
    line = cosign(note, key.name, PrivateKey("attestation", bytes([2]) * 32), 1_800_000_000)
    assert (request.encode().decode(), line.encode().decode(), key.is_named_by(line)) == (body, answer, True)
