"""The live suites pass our daemons, and fail ones that have been given a fault."""

import pytest

from tests.world import run_json

LOSES = """
from relay import mailboxes
lease = mailboxes.lease
def losing(db, *rest):
    found = lease(db, *rest)
    del found.envelopes[9:10]
    return found
mailboxes.lease = losing
"""
LEASES_TWICE = """
from relay import mailboxes
lease = mailboxes.lease
mailboxes.lease = lambda db, proof, request, now, seconds: lease(db, proof, request, now, 0)
"""
FORKS = """
from directory.daemon import Directory
from federation.core.entries import Link
appended = Directory._appended
def forking(self, standing, entries):
    return appended(self, standing.through(Link.parse(entries[0]).entry.position - 1), entries)
Directory._appended = forking
"""


def examine(domain, role, *invites, status=0):
    options = [word for invite in invites or (domain.invite(), domain.invite()) for word in ("--invite", invite)]
    return run_json("conformance", role, *options, status=status)


def test_our_daemons_conform(world):
    a, b = world.start(world.domain("a.test"), world.domain("b.test", relay={"lease_seconds": 5}))
    assert examine(b, "directory", invite := b.invite())["passed"] == 13
    assert examine(b, "directory", invite, status=1)["error"]["code"] == "invite_used"
    assert examine(b, "relay")["passed"] == 13
    assert run_json("conformance", "relay", "--invite", a.invite(), b.invite())["passed"] == 12


@pytest.mark.parametrize(
    ("role", "fault", "check"),
    [
        ("relay", LOSES, "hands-over-all-that-it-accepts-in-order"),
        ("relay", LEASES_TWICE, "leases-each-envelope-once"),
        ("directory", FORKS, "refuses-a-fork"),
    ],
    ids=["loses", "leases-twice", "forks"],
)
def test_a_faulty_daemon_does_not(world, role, fault, check):
    [b] = world.start(world.domain("b.test"), prelude=fault)
    assert check in [failure["name"] for failure in examine(b, role, status=1)["failures"]]
