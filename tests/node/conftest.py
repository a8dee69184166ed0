import pytest

from tests.node.team import Team
from tests.world import settle


@pytest.fixture(scope="module")
def three(shared_world):
    return shared_world.start(*(shared_world.domain(f"{name}.test") for name in "abc"))


@pytest.fixture
def trio(three):
    """One person at each of three domains, who accept one another's mail."""
    people = [domain.person() for domain in three]
    for person in people:
        for domain in three:
            person.call("allow", who=domain.name)
    yield people
    settle(*people)
    for person in people:
        assert person.call("verify")["problems"] == []


@pytest.fixture
def team(tmp_path):
    with Team(tmp_path / "home").found() as team:
        yield team
        assert getattr(team, "is_altered", False) or team.ann.call("verify")["problems"] == []


@pytest.fixture
def ann(team):
    return team.ann
