"""The live suite passes our node, and fails one that has been given faults."""

import shlex
import sys

import pytest

from tests.world import PASSPHRASE, run_json

UNLOCKED = {"TIDINGS_PASSPHRASE": PASSPHRASE}
IMPATIENT = "import tidings.conformance.pen_pal as pal; pal.SILENCE_SECONDS = {}"
FAULTS = {
    "refuses-a-second-message-under-an-id keeps-messages-and-records-apart": """
from node.mail.inbound import handlers
from node.mail.inbound.rule_files import Decision
conflicts, decide = handlers._MessageHandler.conflicts, handlers._MessageHandler.decide
handlers._MessageHandler.conflicts = lambda self, writer, name: False
handlers._MessageHandler.decide = lambda self, writer: (
    Decision("refuse") if self.stored(writer).content else decide(self, writer))
""",
    "refuses-what-is-for-others": """
from federation.core.units import Unit
Unit.is_for = lambda *_: True
""",
    "opens-each-version-that-has-a-salt": """
from federation.core.units import Revision
Revision.is_bound = True
""",
    "holds-a-closure-until-its-request-comes passes-no-statement-about-the-wrong-thing": """
handlers._ClosureHandler.decide = lambda self, writer: Decision("refuse")
""",
    "checks-each-chunk": """
from federation.core.parts import Attachment
Attachment.has = lambda *_: True
""",
    "answers-no-disposition-or-notice": """
from federation.core.units import Outcome
handlers._NoticeHandler.act = lambda self, writer, mail: Outcome(unit=mail.signed.name, admission="ingested")
""",
    "corrects-a-reader-who-is-out-of-step": """
from node.mail import updates
bring_in_step = updates.bring_in_step
updates.bring_in_step = lambda *arguments: bring_in_step(*arguments) or True
""",
}


@pytest.fixture
def bob(world):
    _, b = world.two_domains()
    person = b.person("bob")
    person.call("allow", who="friend@a.test")
    return person


def examine(bob, *more, **how):
    a, b = bob.world.domains
    invites = ["--invite", a.invite("friend"), "--invite", a.invite()]
    return run_json(
        "conformance", "node", bob.address, *invites, "--peer", f"b.test={b.url}", *more, env=UNLOCKED, **how
    )


def sharing(bob):
    command = [sys.executable, "-m", "tidings", "share", bob.new(), "--home", str(bob.home), "--to"]
    return "--share", shlex.join(command)


@pytest.mark.slow
def test_our_node_conforms(bob):
    bob.node.start()
    result = examine(bob, *sharing(bob))
    assert (result["passed"], result["skipped"]) == (33, [])


@pytest.mark.slow
def test_a_faulty_node_fails_just_the_checks_of_its_faults(bob):
    bob.node.start(prelude="".join(FAULTS.values()))
    result = examine(bob, *sharing(bob), status=1)
    assert {each["name"] for each in result["failures"]} == set(" ".join(FAULTS).split())


@pytest.mark.slow
def test_a_node_that_does_not_answer_is_not_tested(bob):
    error = examine(bob, prelude=IMPATIENT.format(1), status=1)["error"]
    assert (error["code"], "bob@b.test must be running" in error["message"]) == ("not_conforming", True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wrong", "code"),
    [(["--share", "no-such-command"], "input_invalid"), (["--peer", "b.test=b.test"], "name_invalid")],
)
def test_a_mistake_spends_no_invite(bob, wrong, code):
    assert examine(bob, *wrong, status=1)["error"]["code"] == code
    assert bob.world.domains[0].invite("friend")  # which is refused once the name is taken
