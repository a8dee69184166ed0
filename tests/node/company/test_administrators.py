"""Administrators with tokens: what they can do, and what they cannot do quietly or at all."""

import pytest

from federation import clock
from tests.kit import refused
from tests.node.team import Caller


@pytest.fixture
def ben(team):
    ben = team.member("ben")
    assert team.ann.call("admin_add", name="ben")["administrators"] == ["ann", "ben"]
    return ben


def notices(caller):
    return [each["message"] for each in caller.call("whoami").get("alarms", ())]


def test_a_member_whom_an_administrator_adds_outlives_that_token(team, ben):
    cat = Caller(team, **ben.call("member_add", name="cat"))
    team.ann.call("grant_revoke", id=ben.grant)
    assert cat.call("whoami")["name"] == "cat"
    assert notices(cat) == []


def test_an_administrator_removes_members_and_revokes_their_tokens_but_not_the_owners(team, ben):
    cat, bot = team.member("cat"), team.agent("bot")
    assert ben.call("grant_revoke", id=cat.grant)["revoked"] == 1
    ben.call("member_remove", name="cat")
    assert [each["name"] for each in ben.call("member_list")["items"]] == ["ann", "ben"]
    with refused("denied"):
        ben.call("grant_revoke", id=bot.grant)
    for operation in ("member_remove", "admin_remove"):
        with refused("input_invalid"):
            ben.call(operation, name="ann")
    with refused("denied"):
        ben.call("member_token", name="ann")


def test_no_agent_or_shared_address_is_an_administrator(team, ben):
    bot = team.agent("bot", of=ben)
    ben.call("desk_add", name="orders", staff=["ben"])
    with refused("denied"):
        bot.call("audit_list")
    for name in ("bot", "orders"):
        with refused("input_invalid"):
            ben.call("admin_add", name=name)


def test_a_demotion_counts_at_the_next_call_and_ends_the_tokens_that_they_lent(team, ben):
    cat, spare = team.member("cat"), Caller(team, **ben.call("member_token"))
    lent = Caller(team, **spare.call("member_token", name="cat"))
    assert team.ann.call("admin_remove", name="ben") == {"administrators": ["ann"], "revoked": 1}
    for caller in (ben, spare):
        with refused("denied"):
            caller.call("member_add", name="dan")
    with refused("token_ended"):
        lent.call("whoami")
    assert cat.call("whoami")["name"] == "cat"


def test_a_removed_administrator_keeps_no_token_in_another_name(team, ben):
    team.member("cat")
    lent = Caller(team, **ben.call("member_token", name="cat"))
    team.ann.call("member_remove", name="ben")
    with refused("token_ended"):
        lent.call("whoami")


def test_a_member_is_told_of_a_token_in_their_name_and_its_issuer_cannot_hide_that(team, ben, monkeypatch):
    cat = team.member("cat")
    first, second = (Caller(team, **ben.call("member_token", name="cat")) for _ in range(2))
    told = cat.call("alarms_list")["items"]
    assert [each["code"] for each in told] == ["access_given"] * 2
    assert "ben issued a token in the name of cat" in told[1]["message"]
    assert first.grant in told[1]["message"]
    for caller in (first, Caller(team, **first.call("member_token")), ben, team.ann):
        with refused("not_found"):
            caller.call("alarms_clear", id=told[1]["id"])
    with refused("denied"):
        second.call("alarms_clear", id=told[1]["id"])
    cat.call("alarms_clear", id=told[0]["id"])
    later = clock.now() + 8 * 86400
    monkeypatch.setattr("federation.clock.now", lambda: later)
    second.call("alarms_clear", id=told[1]["id"])
    assert notices(cat) == []


def test_a_member_is_told_of_a_delegate_whom_an_administrator_names(team, ben):
    cat = team.member("cat")
    cat.call("delegate", who=["ann"], until="1d")
    assert notices(cat) == []
    ben.call("desk_appoint", name="cat", who=["ben"], until="1d")
    assert "ben let ben read and answer the mail of cat" in notices(cat)[0]


def test_no_administrator_makes_themselves_the_delegate_of_the_owner_or_of_another(team, ben):
    team.member("cat")
    ben.call("admin_add", name="cat")
    for name in ("ann", "cat"):
        with refused("denied", "for them to name"):
            ben.call("desk_appoint", name=name, who=["ben"], until="1d")
    assert team.ann.call("desk_appoint", name="cat", who=["ben"], until="1d")["kind"] == "absent"


def test_a_former_administrator_keeps_only_the_delegations_that_others_gave_them(team, ben):
    cat, _, eve = map(team.member, ("cat", "dan", "eve"))
    Caller(team, **ben.call("member_token", name="cat")).call("delegate", who=["ben"], until="9d")
    assert "someone with a lent token let ben read" in notices(cat)[0]
    ben.call("desk_appoint", name="dan", who=["ben", "eve"], until="9d")
    eve.call("delegate", who=["ben"], until="9d")
    team.ann.call("admin_remove", name="ben")
    left = {each["name"]: [one["member"] for one in each["acting"]] for each in ben.call("desk_list")["items"]}
    assert left == {"dan": ["eve"], "eve": ["ben"]}


@pytest.mark.slow
def test_a_lent_token_stays_lent_when_it_is_exchanged(firm):
    ben, _ = firm.member("ben"), firm.member("cat")
    firm.ann.call("admin_add", name="ben")
    lent = firm._caller(ben.call("member_token", name="cat"))
    assert lent.call("keys_revoke")["token"] != lent.token
    assert firm.ann.call("admin_remove", name="ben")["revoked"] == 1
    with refused("token_ended"):
        lent.call("whoami")
