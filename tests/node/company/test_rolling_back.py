"""An earlier copy of the workspace ends what was lent, and says what it may have wrong or lack."""

import pytest

from node import verify_disclosure
from tests.kit import refused
from tests.world import settle

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("way", ["restore", "takeover"])
def test_delegations_end_and_the_rest_is_listed_and_a_disclosure_says_so(firm, tmp_path, way):
    ann, ben, _ = firm.ann, firm.member("ben"), firm.member("cy")
    firm.shared(ben), ann.call("admin_add", name="cy"), ben.call("delegate", who="cy", until="14d")
    ann.call("legal_hold_add", correspondent="b.test", reason="R")
    assert ann.workspace.disclose(tmp_path / "before", member="ben", reason="R")["cautions"] == []
    ann.call("backup", file=tmp_path / "backup")
    new = ann.twin() if way == "takeover" else ann.world.home()
    result = new.call("takeover") if way == "takeover" else new.call("restore", file=tmp_path / "backup")

    assert [each["name"] for each in new.call("desk_list")["items"]] == ["orders"]
    assert result["check"] == [
        "Administrators besides the owner: cy.",
        "Staff of shared addresses: orders (ben).",
        "Company rules: none.",
        "Legal holds: with b.test.",
        "Retention: none.",
    ]
    [alarm] = result["alarms"]
    assert (alarm["code"], " ".join(result["check"]) in alarm["message"]) == ("settings_restored", True)
    [caution] = new.workspace.disclose(after := tmp_path / "after", member="ben", reason="R")["cautions"]
    assert caution in (after / "index.html").read_text()
    assert verify_disclosure(after)["problems"] == new.call("verify")["problems"] == []


def test_a_supersession_that_a_restore_lost_is_ended_by_doing_it_again(firm, tmp_path):
    ann, client = firm.ann, firm.client
    ann.call("share", ids=[old := ann.new("decision")], to=client.address)
    firm.settle()
    ann.call("backup", file=tmp_path / "backup")
    ann.new("decision", supersedes=[old])
    firm.settle()
    (new := ann.world.home()).call("restore", file=tmp_path / "backup")
    settle(new, client), client.call("confirm", id=old), settle(new, client)
    assert "do it again here" in new.call("alarms_list")["items"][0]["message"]
    with refused("input_invalid", f"new decision --supersedes {old}"):
        new.call("uphold", id=old)
    new.new("decision", supersedes=[old])
    assert new.call("disputes")["items"] == []
