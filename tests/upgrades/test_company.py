"""What the release's grants allowed, and the records that were moved under it, once the home is upgraded."""

from contextlib import closing

import pytest

from node import Workspace
from tests.kit import refused
from tests.stories.released import Release
from tests.upgrades.make import check_out

pytestmark = pytest.mark.slow


def test_a_lifted_block_is_back_a_grants_rules_end_with_it_and_a_private_past_is_hidden(world, tmp_path):
    with closing(Release(check_out("e50a29d", tmp_path / "e50a29d"))) as release:
        ann = release.take_over(world.home())
        ann.call("init", name="ann")
        token = ann.call("member_add", name="ben")["token"]
        ann.call("block", who="blocked.test")
        live = ann.call("agent_add", name="bot", recipients=["blocked.test", "live.test", "own.test"])["grant"]
        ann.call("allow", who="own.test")
        ann.call("grant_revoke", id=ann.call("agent_add", name="old", recipients=["ended.test"])["grant"])
        record = ann.new(body="Private", folder=ann.new("folder", "Mine", private=True))
        moment = ann.call("edit", id=record, body="Open", folder="/")["before"]
        ann = ann.twin()

    def rules():
        return {(each["who"], each["action"], each["grant"]) for each in ann.call("rules_list")["items"]}

    assert ("live.test", "accept", live) in rules()
    ann.call("grant_revoke", id=live)
    assert rules() == {("blocked.test", "refuse", None), ("own.test", "accept", None)}
    with Workspace(ann.home, token=token) as ben:
        assert ben.call("show", id=record)["body"] == "Open"
        with refused("not_found"):
            ben.call("show", id=record, as_of=moment)
    assert ann.call("verify")["problems"] == []
