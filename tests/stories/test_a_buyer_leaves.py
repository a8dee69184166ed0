"""A buyer leaves in mid-negotiation with three suppliers. His successor finishes it, and he is left with nothing."""

import time
from contextlib import closing, suppress

import pytest

from federation import TidingsError
from node import Workspace
from tests.kit import refused
from tests.stories.released import Release
from tests.world import until

pytestmark = pytest.mark.slow

FRESH = 2


def join(world, domain, name, release=None):
    person = release.take_over(world.home()) if release else world.home()
    for each in world.domains:
        person.call("peer_add", domain=each.name, url=each.url)
    person.address = person.call("join", invite=domain.invite(name))["address"]
    return person


def with_token(owner, token, release=None):
    person = owner.world.home()
    person.home, person.workspace = owner.home, Workspace(owner.home, token=token)
    person.call = person.workspace.call
    return release.take_over(person, token) if release else person


def sync(*people, rounds=2):
    for person in people * rounds:
        with suppress(TidingsError):
            person.call("sync")


def negotiate(ann, ben, suppliers):
    """Ben asks three suppliers. North has answered, has asked for his decision, and has placed an order on that."""
    north, south, _ = suppliers
    spec = ben.new(title="Bolts", folder=ben.new("folder", "Ben's", private=True))
    to = [each.address for each in suppliers]
    quotes = ben.call("send", to=to, subject="Quote?", expect="decision", share=[spec], separately=True)["ids"]
    sync(ann, *suppliers)
    north.call("answer", id=quotes[0], title="Twelve cents")
    volume, terms = north.send(ben, "Volume?", expect="decision"), south.send(ben, "Terms?", expect="decision")
    sync(*suppliers, ann)
    decision = ben.call("answer", id=volume, title="40,000")["id"]
    sync(ann, *suppliers)
    return quotes, terms, decision, north.new("decision", "Buy steel", relies_on=[decision])


def try_everything(world, file, rival, suppliers):
    """The leaver recovers at a rival's, and writes to each supplier. It returns his home, if he has got one."""
    thief = world.home()
    for each in world.domains:
        thief.call("peer_add", domain=each.name, url=each.url)
    try:
        thief.call("keys_recover", recovery_file=file, invite=rival.invite("ben"))
    except TidingsError:
        return None
    for each in suppliers:
        thief.call("allow", who=each.address)
        thief.send(each, "Send the goods to me")
    return thief


@pytest.mark.parametrize("added_by", ["this version", "the release"])
def test_the_successor_finishes_and_the_leaver_has_nothing(world, released_source, added_by, tmp_path):
    is_old, file = added_by == "the release", tmp_path / "ben.recovery"
    names = ("firm.test", "old.test", "new.test", "rival.test")
    firm, old, new, rival = (world.domain(name, directory={"fresh_seconds": FRESH}) for name in names)
    with closing(Release(released_source)) as release, closing(Release(released_source)) as before_the_upgrade:
        early = before_the_upgrade if is_old else None
        if not is_old:
            release.serve(old)
        world.start(*world.domains)
        ann = join(world, firm, "ann", early)
        north = join(world, old, "north", early or release)
        suppliers = [north, join(world, new, "south", early), join(world, new, "east", early)]
        added = ann.call("member_add", name="ben", invite=firm.invite("ben"), recovery_file=file)
        ben = with_token(ann, added["token"], early)
        ben.address = added["address"]
        cy = with_token(
            ann, ann.call("member_add", name="cy", invite=firm.invite("cy"), recovery_file=tmp_path / "cy")["token"]
        )
        for each in suppliers:
            each.call("allow", who=ben.address)
        quotes, terms, decision, order = negotiate(ann, ben, suppliers)
        if is_old:
            before_the_upgrade.close()
            for each in (ann, ben, *suppliers):
                each.call = each.workspace.call
            sync(*suppliers, ann)
        for each in (ann, *suppliers[0 if is_old else 1 :]):
            each.node.start()

        removed = ann.cli("member", "remove", "ben", "--to", "cy")
        assert (sorted(removed["told"]), removed["reachable"]) == (sorted(each.address for each in suppliers), [])
        with refused("token_ended"):
            ben.call("inbox")
        thief = try_everything(world, file, rival, suppliers)
        assert (thief is not None) == is_old
        everyone = [*suppliers, ann, *filter(None, [thief])]
        time.sleep(FRESH + 1)
        sync(*everyone)

        _, south, east = suppliers
        secret = east.send(ben, "Our floor price")
        for each, quote in zip((south, east), quotes[1:], strict=True):
            each.call("answer", id=quote, title="Eleven cents")
        cy.call("answer", id=terms, title="Thirty days")
        successor = cy.new("decision", "20,000", supersedes=[decision])
        cy.call("share", ids=[successor], to=north.address)

        def is_finished():
            sync(*everyone, rounds=1)
            has_all = cy.call("status", id=quotes[0])["satisfied"] == 3 and east.stands(secret)[1] == "ingested"
            return has_all and north.show(order)["at_risk"] and south.status(terms)["expectation"] == "satisfied"

        until(is_finished, 90)
        assert north.show(order)["risks"] == [{"path": [decision], "cause": "superseded"}]
        assert (north.show(decision)["superseded_by"], cy.show(secret)["desk"]) == ([successor], ben.address)
        for each in suppliers:
            subjects = each.subjects()
            assert (f"cy now acts for {ben.address}" in subjects, "Send the goods to me" in subjects) == (True, False)
            assert each.suspects() == []
        assert not thief or (thief.subjects(), thief.subjects("held_list")) == ([], [])
        assert [each.call("verify")["problems"] for each in (ann, *suppliers)] == [[]] * 4
