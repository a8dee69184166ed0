"""Ben was added by the release, and so has a recovery file. The firm, its domain and its supplier Bob then upgrade."""

import asyncio
from types import SimpleNamespace

import pytest

from federation import clock
from federation.core.capabilities import CAPABILITIES
from federation.core.entries import Membership
from node.custody.passphrase import Passphrases
from node.custody.vault import Vault
from node.home import Home
from node.identity.key_changes import changing_keys, staged
from node.workspace.opening import open_workspace
from tests.node.identity.test_departures import mingle
from tests.upgrades.story import DOMAINS, PASSPHRASE
from tests.upgrades.test_releases import as_released, sound
from tests.world import run_json

__all__ = ["as_released"]
pytestmark = pytest.mark.slow


def released(stored, as_released, home, member=None):
    """Give a function that runs the release's commands in a home."""

    def old(*arguments):
        token = {"TIDINGS_TOKEN": stored.story["tokens"][member]} if member else {}
        how = {"env": {"TIDINGS_PASSPHRASE": PASSPHRASE, **token}, "clock": stored.clock, **as_released}
        return run_json(*arguments, "--home", stored.folder / home, **how)

    for name in () if member else DOMAINS:
        old("peer", "add", name, stored.urls[name])
    return old


def negotiation(stored, as_released, released_domains=None):
    """Under the release, Ben shares a decision, Bob's order relies on it, and Bob asks Ben something."""
    stored.serve(released_domains)
    firm, bob = (released(stored, as_released, home) for home in ("ann", "bob"))
    ben = released(stored, as_released, "ann", "ben")
    decision = ben("new", "decision", "--title", "Buy 500")["id"]
    ben("share", decision, "--to", "bob@b.test")
    asking = bob("send", "ben@a.test", "--subject", "By when?", "--body", "?", "--expect", "decision")["id"]
    bob("sync"), firm("sync")
    order = bob("new", "decision", "--title", "Order steel", "--relies-on", decision)["id"]
    return SimpleNamespace(firm=firm, decision=decision, asking=asking, order=order)


def recover(stored, *options):
    leaver = stored.online("leaver")
    file = stored.folder / "ben-recovery.json"
    stored.cli("keys", "recover", "--recovery-file", file, "--since", "2020-01-01", *options, "--home", leaver.home)
    leaver.call("allow", who="b.test")
    return leaver


def assert_the_firm_goes_on(deal, ann, bob, leaver):
    leaver.send("bob@b.test", "Pay me")
    bob.send("ben@a.test", "After he left")
    mingle(leaver, bob)
    ann.call("answer", id=deal.asking, title="By May")
    ann.new("decision", "Buy 300", supersedes=[deal.decision])
    mingle(ann, bob, leaver)
    assert leaver.subjects() == leaver.subjects("held_list") == bob.suspects() == []
    assert "Pay me" not in bob.subjects() + bob.subjects("held_list")
    assert "After he left" in ann.subjects()
    assert (bob.status(deal.asking)["expectation"], bob.standing(deal.order)) == ("satisfied", ("current", True))
    assert (sound(ann), sound(bob)) == (True, True)


def test_a_supplier_that_was_offline_throughout_cuts_him_off(stored, as_released):
    deal = negotiation(stored, as_released)
    ann = stored.online("ann")
    assert "bob@b.test" in ann.call("member_remove", name="ben", to="ann")["reachable"]
    leaver = recover(stored, "--invite", stored.domain("c.test", "invite", "ben")["invite"])
    assert_the_firm_goes_on(deal, ann, stored.online("bob"), leaver)


def test_one_whom_the_release_removed_is_cut_off_at_the_firms_own_domain(stored, as_released):
    deal = negotiation(stored, as_released)
    deal.firm("member", "remove", "ben")
    ann, bob = stored.online("ann"), stored.online("bob")
    mingle(ann, bob)
    leaver = recover(stored)
    ann.call("succeed", holder="ben", successor="ann")
    assert_the_firm_goes_on(deal, ann, bob, leaver)
    [listed] = [each for each in stored.domain("a.test", "names")["items"] if each["name"] == "ben"]
    assert (listed["state"], listed["workspace"]) == ("active", ann.call("whoami")["principal"])


def test_mail_waits_for_the_firms_directory_to_be_upgraded(stored, as_released):
    deal = negotiation(stored, as_released, {"a.test": as_released})
    ann, bob = stored.online("ann"), stored.online("bob")
    removed = ann.call("member_remove", name="ben", to="ann")
    assert "knows nothing of workspaces" in removed["directory"]
    mingle(bob)
    leaver = recover(stored)
    mingle(ann, bob)
    waiting = bob.send("ben@a.test", "Meanwhile")
    assert (leaver.call("whoami")["address"], bob.problem(waiting)) == ("ben@a.test", "name_withheld")
    assert "request_unknown" in ann.alarms()
    directory = stored.world.daemons[0]
    directory.stop()
    directory.start(clock=stored.clock)
    assert_the_firm_goes_on(deal, ann, bob, leaver)
    assert ("Meanwhile" in ann.subjects(), "request_unknown" in ann.alarms()) == (True, False)


def test_the_operator_undoes_a_thiefs_claim_on_someone_who_had_not_upgraded(stored):
    async def claim(home):
        db, vault = open_workspace(home), Vault(home.custody, Passphrases())
        async with changing_keys(home, db, vault, db.execute("SELECT principal FROM members").get, "cli") as changer:
            custody, thiefs = changer.custody(), Membership(owner=bytes(32), personal=True)
            proposal = custody.principal.propose(clock.now(), capabilities=CAPABILITIES, workspace=thiefs)
            await changer.make(staged(custody, proposal))
        db.close()

    stored.serve()
    thief, bob = stored.online("cy"), stored.online("bob")
    bob.send("cy@c.test", "Before")
    asyncio.run(claim(Home(thief.home)))
    cy = stored.online("recovered")
    cy.call("keys_recover", recovery_file=stored.folder / "cy-recovery.json", since="now")
    cy.call("allow", who="b.test")
    mingle(bob)
    later = bob.send("cy@c.test", "After")
    assert bob.problem(later) == "name_withheld"
    stored.domain("c.test", "unclaim", "cy")
    mingle(bob, cy)
    assert "After" in cy.subjects()
    assert stored.domain("c.test", "unclaim", "cy", status=1)["error"]["code"] == "claim_invalid"


def test_a_supplier_who_could_not_know_follows_him_only_until_the_directory_answers(stored, as_released):
    deal = negotiation(stored, as_released)
    ann, bob, directory = stored.online("ann"), stored.online("bob"), stored.world.daemons[0]
    ann.call("member_remove", name="ben", to="ann")
    directory.stop()
    leaver = recover(stored, "--invite", stored.domain("c.test", "invite", "ben")["invite"])
    leaver.send("bob@b.test", "Pay me")
    bob.sync()
    directory.start(clock=stored.clock)
    bob.send("ben@a.test", "Afterwards")
    ann.call("answer", id=deal.asking, title="By May")
    mingle(bob, ann, leaver)
    assert ("Pay me" in bob.suspects(), "Afterwards" in ann.subjects()) == (True, True)
    assert leaver.subjects() == ["By when?"], "it was offered again while he was followed, and nothing since"
    assert (bob.status(deal.asking)["expectation"], sound(bob)) == ("satisfied", True)
