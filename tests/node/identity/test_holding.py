"""The workspace holds its members' identities."""

import json

import pytest

from federation.core.errors import TidingsError


def test_a_members_file_has_no_key_unless_the_identity_is_personal(domains, tmp_path):
    ann = domains[0].person()
    held = ann.call("member_add", name="ben", invite=domains[0].invite(), recovery_file=tmp_path / "ben")
    personal = ann.call("member_add", name="cy", personal=True, recovery_file=tmp_path / "cy")
    assert (held["held"], personal["held"], ann.call("member_add", name="di")["recovery_file"]) == (True, False, None)
    assert ["key" in json.loads((tmp_path / name).read_text()) for name in ("ben", "cy")] == [False, True]
    with pytest.raises(TidingsError, match="the workspace holds this identity"):
        (empty := ann.world.home()).call("keys_recover", recovery_file=tmp_path / "ben")
    assert not empty.home.exists()
