"""An error that nobody foresaw costs one unit or one check, raises an alarm, and holds up nothing else."""

import pytest

from node.identity import monitor
from node.mail import mail_events
from node.mail.inbound import receiver
from node.mail.outbound import parcels


def failing(monkeypatch, owner, name, when):
    real = getattr(owner, name)

    def faulty(*arguments, **options):
        if when(*arguments):
            raise ZeroDivisionError("private words")
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, faulty)


def three(alice, bob):
    bob.call("allow", who="a.test")
    return alice.call(
        "send_batch", messages=[{"to": bob.address, "subject": each} for each in ("One", "Poison", "Two")]
    )["ids"]


def the_alarm(person):
    [alarm] = person.call("alarms_list")["items"]
    assert (alarm["code"], "ZeroDivisionError" in alarm["message"]) == ("internal", True)
    assert "private words" not in alarm["message"]
    return alarm["message"]


def test_one_unit_of_an_envelope_cannot_be_ingested(pair):
    alice, bob = pair
    ids = three(alice, bob)
    with pytest.MonkeyPatch.context() as patch:
        failing(patch, mail_events, "_add_message", lambda _, __, message, *___: message.subject == "Poison")
        assert (bob.sync()["ingested"], bob.sync()["ingested"]) == (2, 0)
    assert "Some mail from a.test is set aside" in the_alarm(bob)
    assert [each["problem"]["code"] for each in bob.call("spool_waiting")["items"]] == ["internal"]
    alice.sync()
    assert [alice.stands(id_)[1] for id_ in ids] == ["ingested", "unknown", "ingested"]
    bob.sync()  # as after an upgrade
    assert (bob.subjects(), bob.call("spool_waiting")["items"]) == (["One", "Two", "Poison"], [])
    assert bob.call("verify")["ok"]


def test_one_envelope_cannot_be_read(pair, monkeypatch):
    alice, bob = pair
    bob.call("allow", who="a.test")
    alice.send(bob, "Long", body="x" * 50_000), alice.send(bob, "Short")
    failing(monkeypatch, receiver, "parse_envelope", lambda data: len(data) > 50_000)
    bob.sync()
    assert (bob.subjects(), "set aside" in the_alarm(bob)) == (["Short"], True)


def test_one_unit_cannot_be_sealed(pair):
    alice, bob = pair
    with pytest.MonkeyPatch.context() as patch:
        failing(patch, parcels, "seal", lambda payloads, *_: any(b"Poison" in each for each in payloads))
        ids = three(alice, bob)
    bob.sync()
    assert (bob.subjects(), alice.problem(ids[1])) == (["One", "Two"], "internal")
    assert "Some mail for b.test is set aside" in the_alarm(alice)
    alice.sync(), bob.sync()
    assert bob.subjects() == ["One", "Two", "Poison"]


def test_a_periodic_check_fails_and_mail_goes_on(pair, monkeypatch):
    alice, bob = pair
    three(alice, bob)
    failing(monkeypatch, monitor, "tend", lambda *_: True)
    assert (bob.sync()["ingested"], "A periodic check" in the_alarm(bob)) == (3, True)
