"""An outsider's record that several members have received: each sees the revisions that were sent to them."""

import asyncio
import json
import re

import pytest

from node import Workspace, verify_chain
from tests.kit import refused
from tests.node.api.clients import listen, over_http
from tests.node.mail.test_team_mail import join
from tests.node.team import files_with
from tests.node.web.people import Visitor
from tests.world import settle


class Office:
    """Alice is outside. Bob owns the home, and Cy and Dee are members. Bob and Cy both have the first `terms`."""

    def __init__(self, domains, pair):
        self.alice, self.bob = pair
        self.cy, self.dee = (join(self.bob, domains[1], name) for name in ("cy", "dee"))
        for member in (self.bob, self.cy):
            member.call("allow", who="a.test")
        self.terms = self.alice.new(title="Terms", body="xqlist", facets={"price": 100})
        self.share(self.bob, self.cy)

    def share(self, *members):
        self.alice.call("share", ids=[self.terms], to=[each.address for each in members])
        settle(self.bob, self.alice)

    def revise(self, *members, body="xqsecret", **changes):
        version = self.alice.call("edit", id=self.terms, body=body, **changes)["version"]
        self.share(*members)
        return version

    def by_agent(self, member, **grant):
        with Workspace(self.bob.home, token=member.call("agent_add", name="bot", **grant)["token"]) as agent:
            return agent.call("show", id=self.terms)["body"]

    def bodies(self):
        """What Bob, Cy and Dee each find by searching, which must be what they are shown."""

        def body(member):
            found = [word for word in ("xqlist", "xqsecret", "xqthird") if member.call("search", text=word)["items"]]
            assert not found or found == [member.show(self.terms)["body"]]
            return "".join(found)

        return [body(each) for each in (self.bob, self.cy, self.dee)]


@pytest.fixture
def office(domains, pair):
    yield (office := Office(domains, pair))
    assert office.bob.call("verify")["problems"] == []


def test_a_member_learns_that_his_revision_is_out_of_date_and_nothing_of_the_next(office, tmp_path):
    bob, cy, terms = office.bob, office.cy, office.terms
    first, order = cy.show(terms), cy.new("decision", relies_on=[terms])
    second = office.revise(bob, title="xqtitle", kind="xqkind", facets={"price": 80})
    assert office.bodies() == ["xqsecret", "xqlist", ""]
    assert [each.standing(terms) for each in (bob, cy)] == [("current", False), ("revised", False)]
    assert cy.standing(order) == ("current", True)
    assert office.by_agent(cy) == "xqlist"
    assert [each["action"] for each in cy.call("history", id=terms)["items"]] == ["corrected", "received"]
    with refused("not_found"):
        cy.call("diff", id=terms, start=second)
    for member, price, kind in ((bob, 80, "xqkind"), (cy, 100, "note")):
        for wanted, has in (
            ({"facets": {"price": price}}, True),
            ({"kind": kind}, True),
            ({"facets": {"price": 180 - price}}, False),
        ):
            assert bool(member.call("list", **wanted)["items"]) == has

    # Filing it gives him no other version, and gives Bob none of his.
    folder = cy.new("folder", "Mine", private=True)
    assert cy.call("edit", id=terms, folder=folder)["version"] == first["version"]
    assert (bob.show(terms)["kind"], bob.show(terms)["version"], cy.show(terms)["kind"]) == ("xqkind", second, "note")
    (file := tmp_path / "order.chain").write_text(cy.call("export_chain", id=order)["text"])
    assert verify_chain(file)["ok"]
    assert "xqsecret" not in file.read_text()

    office.share(cy)
    assert office.bodies() == ["xqsecret", "xqsecret", ""]
    assert "-xqlist\n+xqsecret" in cy.call("diff", id=terms)["body"]
    bob.call("erase", id=terms, yes=True)
    assert [files_with(bob.home, word) for word in ("xqlist", "xqsecret", "xqtitle")] == [[]] * 3


@pytest.mark.slow
def test_the_owner_is_a_member_like_any_other_in_an_export_too(office, tmp_path):
    office.revise(office.cy)
    assert office.bodies() == ["xqlist", "xqsecret", ""]
    office.bob.call("export_markdown", dir=(folder := tmp_path / "markdown"))
    assert (len(files_with(folder, "xqlist")), files_with(folder, "xqsecret")) == (1, [])


@pytest.mark.slow
def test_whoever_is_shared_it_sees_it_through_the_sharer(office):
    bob, cy, dee, terms = office.bob, office.cy, office.dee, office.terms
    office.revise(bob)
    cy.call("share", ids=[terms], to="dee")
    assert office.bodies() == ["xqsecret", "xqlist", "xqlist"]
    bob.call("share", ids=[terms], to="dee")
    assert office.bodies() == ["xqsecret", "xqlist", "xqsecret"]
    office.revise(cy, body="xqthird")
    assert office.bodies() == ["xqsecret", "xqthird", "xqthird"]
    dee.call("share", ids=[terms], to=bob.address)
    assert office.bodies() == ["xqthird"] * 3


def test_a_folder_shows_what_its_filer_could_see(office):
    bob, cy, dee, terms = office.bob, office.cy, office.dee, office.terms
    office.revise(bob)
    ours, other = (cy.new("folder", title) for title in ("Ours", "Other"))
    cy.call("edit", id=terms, folder=ours)
    assert office.bodies() == ["xqsecret", "xqlist", "xqlist"]
    bob.call("edit", id=terms, folder=bob.new("folder", "His", private=True))
    assert office.bodies() == ["xqsecret", "xqlist", ""]
    cy.call("edit", id=terms, folder=ours)  # out of a folder that he cannot see into
    assert office.bodies() == ["xqsecret", "xqlist", "xqlist"]
    bob.call("edit", id=terms, folder=other)
    assert office.bodies() == ["xqsecret"] * 3
    for mover, folder in ((cy, ours), (dee, other)):
        mover.call("edit", id=terms, folder=folder)
        assert office.bodies() == ["xqsecret"] * 3
    assert office.by_agent(cy, folders=[other]) == "xqsecret"
    cy.call("edit", id=terms, folder="/")
    assert office.bodies() == ["xqsecret", "xqlist", ""]


@pytest.mark.slow
def test_a_rule_shows_others_its_own_members_line(office):
    alice, bob, cy, dee = office.alice, office.bob, office.cy, office.dee
    office.revise(bob)
    folder = cy.new("folder", "Ours", private=True)
    cy.call("policy_set", folder=folder, levels={"cy": "manage", "dee": "edit"})
    dee.call("rules_apply", text='[[rule]]\nfrom = "a.test"\naction = "accept"\nfolder = "Ours"')
    office.revise(dee, body="xqthird")
    assert office.bodies() == ["xqsecret", "xqthird", "xqthird"]

    office.terms = alice.new(body="xqlist")
    eve = join(bob, alice.world.domains[1], "eve")
    eve.call("rules_apply", text='[[rule]]\nfrom = "a.test"\naction = "accept"\naudience = ["cy"]')
    office.share(eve)
    office.revise(bob)
    assert [each.show(office.terms)["body"] for each in (bob, cy, eve)] == ["xqsecret", "xqlist", "xqlist"]


@pytest.mark.slow
def test_a_member_forwards_only_his_own_revision_and_so_do_later_updates(office, domains):
    bob, cy, terms, far = office.bob, office.cy, office.terms, domains[0].person()
    far.call("allow", who="b.test")
    cy.call("share", ids=[terms], to=far.address, follow=True)
    office.revise(bob)
    cy.call("share", ids=[terms], to=far.address, follow=True)
    settle(bob, far)
    [copy] = far.call("inbox")["items"]
    assert (far.show(copy["id"])["body"], copy["freshness"], files_with(far.home, "xqsecret")) == (
        "xqlist", "revised", []
    )  # fmt: skip
    office.revise(cy, body="xqthird")
    settle(bob, far)
    assert (far.show(copy["id"])["body"], far.standing(copy["id"])) == ("xqthird", ("current", False))


@pytest.mark.slow
def test_the_earlier_revision_may_come_last(office):
    alice, bob, dee, terms = office.alice, office.bob, office.dee, office.terms
    first = alice.show(terms)["version"]
    office.share(dee)  # it waits in her hold
    office.revise(bob)
    dee.call("allow", who="a.test")
    assert office.bodies() == ["xqsecret", "xqlist", "xqlist"]
    assert dee.standing(terms) == ("revised", False)

    # Once she sees both lines she reads the later revision, can still name her own, and can pass either on.
    dee.call("share", ids=[terms], to=alice.address)
    bob.call("share", ids=[terms], to="dee")
    assert office.bodies() == ["xqsecret", "xqlist", "xqsecret"]
    assert "-xqlist\n+xqsecret" in dee.call("diff", id=terms, start=first)["body"]
    dee.call("share", ids=[terms], to=alice.address)


@pytest.mark.slow
def test_a_line_that_gets_no_correction_is_shown_as_revised_by_anothers_revision(office):
    office.cy.call("share", ids=[office.terms], to="dee")
    office.bob.call("member_remove", name="cy")
    office.alice.call("edit", id=office.terms, body="xqsecret")
    office.share(office.bob)
    shown = office.dee.show(office.terms)
    assert (shown["body"], shown["freshness"]) == ("xqlist", "revised")


@pytest.mark.slow
def test_the_same_words_under_a_later_version_leave_the_other_member_current(office):
    alice, bob, cy, terms = office.alice, office.bob, office.cy, office.terms
    bob.call("endorse", id=terms)
    assert [each["current"] for each in cy.show(terms)["stances"]] == [True]
    alice.call("edit", id=terms, folder=alice.new("folder", "Moved"))
    office.share(bob)
    assert bob.show(terms)["version"] != cy.show(terms)["version"]
    assert bob.standing(terms) == cy.standing(terms) == ("current", False)


@pytest.mark.slow
def test_a_risk_by_a_reliance_that_only_another_was_sent_has_its_cause_withheld(office):
    alice, bob, cy, terms = office.alice, office.bob, office.cy, office.terms
    budget = bob.new(title="Budget")
    bob.call("share", ids=[budget], to=alice.address)
    settle(alice, bob)
    alice.call("edit", id=terms, relies_on=[budget])
    office.share(bob)
    bob.call("edit", id=budget, body="Less.")
    assert bob.show(terms)["risks"] == [{"path": [budget], "cause": "revised"}]
    shown = cy.show(terms)
    assert (shown["risks"], shown["relies_on"]) == ([{"path": ["withheld"], "cause": "withheld"}], [])
    assert [[each["id"] for each in one.call("impact", id=budget)["items"]] for one in (bob, cy)] == [[terms], []]


@pytest.mark.slow
def test_pages_and_mcp_give_a_member_his_own_revision(office):
    bob, cy, terms = office.bob, office.cy, office.terms
    office.revise(bob, title="xqsecret")
    node, token = listen(bob.world, bob.home), cy.call("agent_add", name="bot")["token"]

    async def ask():
        async with over_http(node, token) as agent:
            return [await agent.call("show", id=terms), await agent.call("find", text="xqlist")]

    assert [set(re.findall(r"\bxq\w+", json.dumps(each))) for each in asyncio.run(ask())] == [{"xqlist"}] * 2
    visitor = Visitor(node, bob.call("member_token", name="cy")["token"])
    pages = [visitor.get(path) for path in ("/", "/records", f"/r/{terms}", f"/r/{terms}/history")]
    assert set(re.findall(r"xq(?:list|secret)", "".join(pages))) == {"xqlist"}
    node.stop()
