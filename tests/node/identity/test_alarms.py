"""One alarm never hides another."""

from contextlib import closing

import pytest

from federation.core.errors import Code, TidingsError
from node.attention import alarms
from node.home import Home
from node.workspace.opening import open_workspace


@pytest.fixture
def sound(world):
    """Raise alarms about directories, as a node's resolver does. It returns the messages of those that stand."""
    (person := world.home()).call("init", name="ann")

    def sound(*said):
        with closing(open_workspace(Home(person.home))) as db, db.transaction():
            for domain, code, message in said:
                alarms.about_directory(db, domain, TidingsError(code, message))
        return [each["message"] for each in reversed(person.call("alarms_list", limit=1000)["items"])]

    return sound


def test_each_void_recovery_at_one_domain_has_its_own_alarm(sound):
    said = [("a.test", Code.RECOVERY_VOID, f"A recovery of {who} is void.") for who in ("Bob", "Cy", "Bob")]
    assert sound(*said) == ["A recovery of Bob is void.", "A recovery of Cy is void."]


def test_a_flood_of_alarms_is_bounded_and_what_it_keeps_out_is_told_of(sound):
    flood = [(f"d{number}.test", Code.LOG_ROLLBACK, "Rolled back.") for number in range(200)]
    assert len(sound(*flood, *flood)) == 200
    more = [(f"e{number}.test", Code.LOG_ROLLBACK, f"Number {number}.") for number in range(50)]
    rolled_back, void = sound(*more, ("a.test", Code.RECOVERY_VOID, "It is void."))[200:]
    assert (rolled_back.startswith("Number 0. "), void.startswith("It is void. ")) == (True, True)
    assert "not kept" in void
