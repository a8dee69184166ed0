"""A domain's witness, asked over HTTP by a log that the test plays with a real domain's key."""

import hashlib
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest

from federation.core.checkpoints import Checkpoint
from federation.core.cosignatures import AddCheckpoint, TreeHead, claimed_time, judge_cosignature
from federation.core.keys import PrivateKey
from federation.core.notes import SignedNote, VerifierKey
from tests.core.test_cosignatures import FORK, LOG, tree_of
from tests.world import get, next_second

_NUMBERS = itertools.count()


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def engine(request):
    return request.param


class PlayedLog:
    def __init__(self, domain, witness):
        self.domain, self.witness = domain, witness
        self.witness_key = VerifierKey.parse(witness.cli("witnessing", "start", domain.name)["key"])

    @property
    def key(self):
        return self.domain.folder.keys["attestation"].held()[-1]

    @property
    def origin(self):
        return self.domain.folder.descriptor().origin

    def note(self, size, log=LOG, origin=None, key=None):
        return TreeHead(origin or self.origin, size, log.root(size)).signed(key or self.key)

    def body(self, old, size, log=LOG, **how):
        return AddCheckpoint(old, log.consistency(old) if old <= size else [], self.note(size, log, **how)).encode()

    def post(self, body, port=None):
        connection = HTTPConnection("127.0.0.1", port or self.witness.port, timeout=30)
        connection.request("POST", "/v1/witness/add-checkpoint", body)
        with connection.getresponse() as answer:
            found = answer.status, answer.read(), answer.headers["Content-Type"]
        connection.close()
        return found

    def add(self, old, size, **how):
        return self.post(self.body(old, size, tree_of(range(size)) if size >= old else LOG, **how))[0]

    def latest(self):
        return get(f"{self.witness.url}/v1/witness/{hashlib.sha256(self.origin.encode()).hexdigest()}/checkpoint")


@pytest.fixture(scope="module")
def running(shared_world):
    return shared_world.start(shared_world.domain("w.test"))[0]


@pytest.fixture
def log(shared_world, running):
    return PlayedLog(*shared_world.start(shared_world.domain(f"log{next(_NUMBERS)}.test")), running)


def test_each_request_gets_the_status_that_tlog_witness_gives(log):
    stranger, empty = PrivateKey.generate("attestation"), tree_of([])
    wrong_empty = TreeHead(log.origin, 0, LOG.root(1)).signed(log.key)
    assert log.latest()[0] == 404
    assert log.post(AddCheckpoint(0, [], wrong_empty).encode())[0] == 422
    assert log.post(AddCheckpoint(0, [bytes(32)], log.note(3)).encode())[0] == 422
    assert log.post(log.body(3, 11)) == (409, b"0\n", "text/x.tlog.size")
    assert [log.post(log.body(0, 0, empty))[0], log.add(0, 3)] == [200, 200]

    good, line = log.body(3, 11), log.note(11).lines[0]
    forged = type(line)(line.name, line.data[:-1] + bytes([line.data[-1] ^ 1])).encode()
    proof, note = good.split(b"\n\n", 1)
    refusals = {
        400: [
            b"",
            note,
            good.replace(b"old 3", b"old 03"),
            good.replace(b"old 3", b"old -3"),
            good.replace(b"\n", b"\r\n"),
            good[:-1],
            good.replace(b"\n11\n", b"\n011\n"),
            good.replace(b"\n11\n", b"\n9223372036854775808\n"),
            b"old 3" + (b"\n" + proof.split()[-1]) * 64 + b"\n\n" + note,
            log.body(12, 11),
        ],
        403: [log.body(3, 11, key=stranger), good.replace(b"\n11\n", b"\n12\n"), good + forged],
        404: [log.body(3, 11, origin=each) for each in ("example.com/log", "b.test/tidings/1", f"{log.origin}0")],
        409: [log.body(0, 11), log.body(4, 11), log.body(0, 2)],
        422: [log.body(3, 11, FORK), log.body(3, 3, tree_of([7, 8, 9])), b"old 3\n\n" + note],
    }
    for status, bodies in refusals.items():
        assert [log.post(body)[0] for body in bodies] == [status] * len(bodies)
    assert log.post(log.body(0, 11)) == (409, b"3\n", "text/x.tlog.size")

    unknown = b"".join(log.note(11, key=PrivateKey.generate("attestation")).lines[0].encode() for _ in range(16))
    status, cosignature, _ = log.post(good + unknown)
    assert (
        abs(claimed_time(judge_cosignature(SignedNote.parse(note + cosignature), log.witness_key)) - time.time()) < 30
    )
    assert (status, log.latest()) == (200, (200, (note + cosignature).decode()))

    timed = Checkpoint(*log.origin.split("/tidings/"), 11, LOG.root(11), 5).signed(log.key).encode()
    judge_cosignature(SignedNote.parse(timed + log.post(b"old 11\n\n" + timed)[1]), log.witness_key)


def test_of_racing_forks_one_is_cosigned_and_a_crash_forgets_nothing(log):
    ports = [log.witness.port]
    if log.witness.world.database:
        ports += log.witness.replica("directory").start().ports
    assert log.add(0, 2) == 200
    forks = [tree_of([0, 1, *range(100 + number, 105 + 2 * number)]) for number in range(12)]
    with ThreadPoolExecutor(len(forks)) as pool:
        answers = list(pool.map(log.post, [log.body(2, each.size, each) for each in forks], itertools.cycle(ports)))
    [winner] = (fork for fork, answer in zip(forks, answers, strict=True) if answer[0] == 200)
    conflict = (409, f"{winner.size}\n".encode(), "text/x.tlog.size")
    assert answers.count(conflict) == len(forks) - 1
    log.witness.directory.kill()
    log.witness.directory.start()
    log.witness.cli("witnessing", "stop", log.domain.name)
    assert log.add(0, 30) == 404
    log.witness.cli("witnessing", "start", log.domain.name)
    assert log.post(log.body(0, 2)) == conflict


@pytest.mark.slow
def test_a_witness_follows_new_keys_and_never_goes_back_to_an_earlier_generation(log):
    old_key, first = log.key, log.domain.folder.descriptor()
    assert log.add(0, 3) == 200
    log.domain.cli("rotate", "attestation")
    next_second()
    assert [log.add(3, 4), log.add(4, 5, key=old_key)] == [200, 403]

    log.domain.cli("rotate", "log")
    assert [log.add(0, 1), log.add(4, 5, origin=first.origin)] == [200, 404]
    folder = log.domain.folder  # its operator signs a descriptor that names the first generation again
    folder.sign(folder.successor(generation=first.fields.generation), folder.authority())
    assert (log.origin, log.add(4, 5)) == (first.origin, 404)
    log.witness.cli("peer", "repin", log.domain.name)
    assert [log.add(0, 5), log.add(4, 5)] == [409, 200]
