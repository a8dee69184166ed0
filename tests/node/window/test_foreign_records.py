"""What comes from other domains, in the window."""

from tests.world import settle


def window(person):
    return {each["title"]: (each["external"], each["at_risk"]) for each in person.call("window")["items"]}


def test_a_correction_takes_out_what_it_supersedes_and_flags_what_relied_on_it(trio):
    buyer, north, _ = trio
    request = buyer.send(north, "Price?", expect="decision")
    settle(buyer, north)
    assert (window(buyer), window(north)) == ({"Price?": (False, False)}, {"Price?": (True, False)})
    answer = north.call("answer", id=request, title="12 cents")["id"]
    north.call("share", ids=[north.new("task", "An outsider's task is no root")], to=buyer.address)
    settle(buyer, north)
    assert window(buyer) == {}
    buyer.new("decision", "Order", relies_on=[answer])
    assert window(buyer) == {"Order": (False, False), "12 cents": (True, False)}
    north.new("decision", "15 cents", supersedes=[answer])
    settle(buyer, north)
    assert window(buyer) == {"Order": (False, True)}
    assert buyer.call("find", text="cents")["items"] == []
