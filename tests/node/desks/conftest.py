from types import SimpleNamespace

import pytest

from node import Workspace
from tests.world import settle


class Firm:
    """A workspace at a.test that `ann` owns, and a client at b.test."""

    def __init__(self, domains):
        self.domain, self.ann, self.client = domains[0], domains[0].person(), domains[1].person()
        self.ann.name = self.ann.call("whoami")["name"]
        self.client.call("allow", who="a.test")

    def member(self, name, allows=True):
        member = self._caller(self.ann.call("member_add", name=name, invite=self.domain.invite()))
        if allows:
            member.call("allow", who="b.test")
        return member

    def agent(self, name, of, **terms):
        return self._caller(of.call("agent_add", name=name, **terms))

    def shared(self, *staff, allows=True):
        """The shared address `orders`."""
        made = self.ann.call(
            "desk_add", name="orders", invite=self.domain.invite(), staff=[each.name for each in staff]
        )
        if allows:
            staff[0].call("allow", who="b.test", desk="orders")
        return SimpleNamespace(**made)

    def hand_over(self, leaver, successor):
        self.ann.call("member_remove", name=leaver.name, to=successor.name)

    def settle(self):
        settle(self.ann, self.client)

    def _caller(self, issued):
        one = self.ann.world.home()
        one.home, one.workspace = self.ann.home, Workspace(self.ann.home, token=issued["token"])
        one.call, one.name, one.address, one.token = (
            one.workspace.call,
            issued["name"],
            issued.get("address"),
            issued["token"],
        )
        return one


@pytest.fixture
def firm(domains):
    yield (firm := Firm(domains))
    assert [each.call("verify")["problems"] for each in (firm.ann, firm.client)] == [[], []]
