"""Saying that keys were stolen ends the tokens and sign-ins that the thief may have, and no others."""

import re

import pytest

from federation import TidingsError
from node import Workspace
from tests.kit import refused
from tests.node.api.clients import listen
from tests.node.team import Caller, Team
from tests.node.web.people import Visitor
from tests.world import exchange, next_second


@pytest.fixture
def team(tmp_path):
    with Team(tmp_path / "home").found() as team:
        team.ben = team.member("ben")
        yield team


def works(*callers):
    def is_live(caller):
        try:
            return bool(caller.call("whoami"))
        except TidingsError as error:
            assert error.code == "token_ended"
            return False

    return list(map(is_live, callers))


def test_the_owner_ends_their_own_tokens_and_those_issued_in_their_name_since_the_theft(team):
    def token_for(name):
        return Caller(team, **team.ann.call("member_token", name=name))

    earlier, bot, bens_bot = token_for("ben"), team.agent("bot"), team.agent("aide", team.ben)
    since = next_second()
    stolen = [bot, Caller(team, **bot.call("grant_delegate")), token_for("ann"), token_for("ben")]
    result = team.ann.call("keys_revoke", since=since)
    assert (result["ended_tokens"], result["token"]) == (4, None)
    assert works(*stolen) == [False] * 4
    assert works(team.ben, earlier, bens_bot, team.agent("bot")) == [True] * 4


def test_a_member_exchanges_the_token_with_which_they_say_so(team):
    thief, bot = Caller(team, team.ben.token), team.agent("bot")
    spare = Caller(team, **thief.call("member_token"))
    result = team.ben.call("keys_revoke")
    assert result["ended_tokens"] == 2
    assert works(thief, spare, bot, team.ben, Caller(team, result["token"])) == [False, False, True, True, True]


@pytest.mark.slow
def test_tokens_end_though_the_directory_is_down_and_the_caller_can_try_again(world):
    [domain] = world.start(world.domain("a.test"))
    ann = domain.person()
    ben = Workspace(ann.home, token=ann.call("member_add", name="ben", invite=domain.invite())["token"])
    with ben, Workspace(ann.home, token=ben.call("agent_add", name="bot")["token"]) as bot:
        domain.directory.stop()
        with refused("unreachable"):
            ben.call("keys_revoke")
        assert works(bot, ben) == [False, True]
        domain.directory.start()
        assert ben.call("keys_revoke")["token"]
        exchange(ann)
    bot = ann.agent("aide")
    assert ann.call("keys_recover", recovery_file=ann.recovery_file)["ended_tokens"] == 1
    assert works(bot) == [False]


@pytest.mark.slow
def test_browsers_and_links_are_signed_out_but_for_the_one_that_says_so(team, world):
    node = listen(world, team.home)
    own, thief, late = (Visitor(node) for _ in range(3))
    for visitor in (own, thief):
        visitor.http.get(team.ann.call("web")["url"])
    ben, bens_thief, link = Visitor(node, team.ben.token), Visitor(node, team.ben.token), team.ann.call("web")["url"]
    own.post("/keys", "keys_revoke", since="1d")
    late.http.get(link)
    assert [each.is_signed_in() for each in (own, thief, late, ben)] == [True, False, False, True]
    [token] = re.findall(r"tdg_\w+", ben.post("/keys", "keys_revoke", since="1d"))
    assert "revoked" in bens_thief.get("/", 401)
    assert [each.is_signed_in() for each in (own, ben, bens_thief)] == [True, True, False]
    with Workspace(url=node.url, token=token) as remote:
        assert remote.call("keys_revoke")["token"] != token
        assert remote.call("whoami")["name"] == "ben"
    team.ann.call("keys_revoke")
    assert not own.is_signed_in()
