"""The demo's story, with the buyer and North in browsers."""

import re

import pytest
from playwright.sync_api import expect

from tests.node.api.clients import listen
from tests.world import until

SUBJECT, ANSWER, ORDER = "Can you supply this?", "Yes, at 12 cents", "Order 40,000 bolts from North"


def stands(tab, address, *answers):
    """Delivery, admission, expectation and verdict."""
    cells = tab.main.get_by_role("row").filter(has_text=address).locator(".state")
    expect(cells).to_have_text(list(answers))


@pytest.mark.slow
def test_the_buyer_and_a_supplier_play_their_parts_through_the_pages_alone(world, sign_in, tmp_path):
    a, b, c = world.start(*(world.domain(f"{name}.test") for name in "abc"))
    people = a.person("buyer"), b.person("north"), b.person("south"), c.person("east")
    for person in people:
        listen(world, person.home)
    buyer, north = map(sign_in, people[:2])
    south, east = people[2:]
    (drawing := tmp_path / "drawing.pdf").write_bytes(bytes(range(256)) * 4000)

    north.shows("No mail yet")
    buyer.section("Records").follow("New record")
    buyer.fill(title="Bolt specification", body="M8 bolts, **zinc plated**.").press("Save").follow("Send in a request")
    buyer.fill(to="north@b.test, south@b.test, east@c.test", subject=SUBJECT, need="2")
    buyer.field("What you expect").select_option("decision")
    buyer.field("Send separately").check()
    buyer.field("Attachments").set_input_files(drawing)
    buyer.press("Send").shows("0 of the 2 needed")
    stands(buyer, "north@b.test", "acknowledged", "held", "open", "unverified")

    north.follow("1 held").follow(SUBJECT).shows("zinc plated", "with 1 enclosed record", "You will owe an answer")
    assert "south@" not in north.page.content()
    north.press("Accept this one").shows("External")
    with north.page.expect_download() as download:
        north.follow("drawing.pdf")
    assert download.value.path().read_bytes() == drawing.read_bytes()
    north.section("Inbox").page.get_by_role("region", name="You owe").get_by_role("link", name=SUBJECT).click()
    north.unfold("Answer…").fill(title=ANSWER).press("Send the answer").shows("Your answer: satisfied")
    stands(buyer, "north@b.test", "acknowledged", "ingested", "satisfied", "unverified")

    asked = {each: until(lambda each=each: each.call("held_list")["items"])[0]["id"] for each in (south, east)}
    for each, id_ in asked.items():
        each.call("held_accept", id=id_)
    south.call("send", reply_to=asked[south], body="Done!")
    buyer.shows("Done!", "1 of the 2 needed")
    east.call("answer", id=asked[east], title="Yes, at 14 cents")
    buyer.shows("The request is satisfied")
    stands(buyer, "south@b.test", "acknowledged", "ingested", "closed", "unverified")
    buyer.unfold("Give a verdict…").field("On the evidence of").select_option("north@b.test")
    buyer.press("Record the verdict")
    stands(buyer, "north@b.test", "acknowledged", "ingested", "satisfied", "verified")

    buyer.follow("See the evidence").shows(ANSWER, "External").follow("Rely on this").fill(title=ORDER).press("Save")
    buyer.shows("It is saved", ORDER)
    expect(buyer.main).not_to_contain_text("At risk")

    north.shows("Their verdict: verified").follow("See it").follow("Supersede").shows("buyer@a.test will be told")
    north.fill(title="Only from May, at 15 cents").press("Save")
    buyer.shows("At risk.", f"It relies on {ANSWER}, which was superseded").follow("See the chain")
    expect(buyer.main.locator(".lane text")).to_have_text(["This workspace", "b.test"])
    buyer.main.locator("svg.graph").get_by_role("link", name=re.compile(f"{ANSWER}.*Superseded")).click()
    buyer.shows("Superseded by a record that has not been shared with you")
    assert "15 cents" not in buyer.page.content()
    expect(buyer.section("Inbox").main.get_by_role("region", name="At risk")).to_contain_text(ORDER)
    expect(buyer.section("Sent").follow(SUBJECT).main.get_by_role("list", name="Records")).to_contain_text("14 cents")
    assert [person.call("verify")["problems"] for person in people] == [[]] * 4
