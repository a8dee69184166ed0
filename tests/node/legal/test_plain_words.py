"""Results and disclosures say what happened, when, and by whom."""

import zipfile

import pytest

from tests.node.legal.test_disclosure import rows_of, text_of
from tests.world import next_second

pytestmark = pytest.mark.slow


def test_a_disclosure_tells_sending_from_accepting_and_names_who_acted(firm, tmp_path):
    ann, ben, cy, client = firm.ann, firm.member("ben"), firm.member("cy"), firm.client
    orders = firm.shared(ben, cy, allows=False)
    ben.call("share", ids=[terms := ben.new("decision")], to=client.address)
    asked = client.send(orders.address, "Order", expect="decision")
    firm.settle(), next_second()
    cy.call("held_accept", id=asked), cy.call("assign", id=asked, to="ben")
    bot = firm.agent("bot", cy, desks=[orders.address], recipients=["b.test"])
    bot.call("answer", id=asked, title="Yes")
    firm.hand_over(ben, cy), cy.new("decision", supersedes=[terms])
    firm.settle()
    client.call("verdict", id=asked, verdict="verified")
    firm.settle()
    for status in (cy.status(asked), client.status(asked), *(e for e in cy.call("inbox")["items"] if e["id"] == asked)):
        assert (status["answered_by"], status["answered_by_agent"]) == ("cy", "bot")

    ann.workspace.disclose(folder := tmp_path / "out", correspondent="b.test", reason="R")
    text, sent = text_of(folder).replace("<bdi>", "").replace("</bdi>", ""), client.show(asked)["time"]
    assert f"{sent}</small> Message sent by {client.address}" in text
    assert [row["date"] for row in rows_of(folder) if row["id"] == asked] == [sent]
    assert f"Assigned by {cy.address} to {ben.address}" in text
    assert "<th>Acted by</th><td>cy" in text.partition("Correction sent")[2].partition("</table>")[0]
    assert ("Accepted into the mailbox" in text, "dmitted" in text, "needed" in text) == (True, False, False)

    with zipfile.ZipFile(tmp_path / "web.zip", "w") as archive:
        archive.write(folder / "index.html", "index.html")
    assert "Unzip it" in ann.cli("verify", tmp_path / "web.zip", status=1)["error"]["message"]


def test_a_new_rule_of_retention_says_what_it_covers_and_from_when(firm):
    ann = firm.ann
    sent = ann.show(ann.send(firm.client))["time"]
    planned = ann.call("retention_add", period="2y", correspondent="b.test", dry_run=True)
    assert (planned["covers_now"], planned["due"], int(planned["first_due"][:4]) - int(sent[:4]) in (2, 3)) == (
        1,
        0,
        True,
    )
    planned = ann.call("retention_add", period="2y", correspondent="misspelt.test", dry_run=True)
    assert (planned["covers_now"], planned["first_due"]) == (0, None)


def test_a_successor_goes_where_the_old_record_is_and_says_who_lacks_it(firm):
    ann, ben = firm.ann, firm.member("ben")
    old = ben.new("decision", folder=ben.new("folder", "Mine", private=True))
    ben.call("share", ids=[old], to=firm.client.address)
    made = ben.call("new", kind="decision", title="New", supersedes=[old])
    assert (made["path"], made["seen_by"], made["not_shared_with"]) == ("/Mine", ["ben"], [firm.client.address])
    made = ben.call("new", kind="decision", title="Newer", supersedes=[made["id"]], folder="/")
    assert (ann.show(made["id"])["title"], made["not_shared_with"]) == ("Newer", [])
