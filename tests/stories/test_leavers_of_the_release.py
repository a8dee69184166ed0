"""A member whom the release added uses his recovery file at an awkward time."""

from contextlib import closing

import pytest

from tests.stories.released import Release
from tests.stories.test_a_buyer_leaves import join, sync, with_token

pytestmark = pytest.mark.slow


@pytest.fixture
def firm(world, released_source, tmp_path):
    """The release has added Ben, who owes Carla an answer, and has made a backup. Nothing has run since."""
    home, other = world.two_domains(directory={"fresh_seconds": 2})
    carla = join(world, other, "carla")
    carla.call("allow", who=home.name)
    with closing(Release(released_source)) as release:
        ann = join(world, home, "ann", release)
        added = ann.call("member_add", name="ben", invite=home.invite("ben"), recovery_file=tmp_path / "ben")
        with_token(ann, added["token"], release).call("allow", who=other.name)
        request = carla.send(added["address"], "Our ceiling", expect="decision")
        sync(ann, carla)
        ann.call("backup", file=tmp_path / "backup")
    ann.call = ann.workspace.call

    def leave():
        world.home().call("keys_recover", recovery_file=tmp_path / "ben", invite=other.invite("ben"), since="now")

    return ann, carla, request, leave


@pytest.mark.parametrize("is_removed", [True, False])
def test_a_backup_from_before_the_claim_keeps_the_name_of_one_who_has_departed(world, firm, tmp_path, is_removed):
    ann, carla, request, leave = firm
    ann.call("member_remove", name="ben") if is_removed else ann.sync()
    leave()
    (new := world.home()).call("restore", file=tmp_path / "backup")
    removal = new.call("member_remove", name="ben", to="ann", dry_run=True)
    assert (removal["escaped"], removal["reachable"]) == (False, [])
    new.sync() if is_removed else new.call("member_remove", name="ben", to="ann")
    new.call("answer", id=request, title="Agreed")
    carla.send("ben@a.test", "After he left")
    sync(carla, new, rounds=4)
    assert (carla.status(request)["expectation"], new.subjects()[-1]) == ("satisfied", "After he left")
    assert new.alarms() == {"name_withheld"}


def test_one_who_recovered_before_the_claim_is_reported_and_his_correspondents_are_warned(firm):
    ann, carla, _, leave = firm
    leave()
    for dry_run in (True, False, False):
        removal = ann.call("member_remove", name="ben", dry_run=dry_run)
        assert (removal["escaped"], removal["reachable"]) == (True, [carla.address])
    sync(ann, carla)
    [warning] = carla.call("inbox")["items"]
    assert (warning["subject"], warning["from"]) == ("ben@a.test has left", ann.address)
