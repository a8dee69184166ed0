"""Rival recoveries, before the pure judge. Each test is one reader's experience, in order."""

from contextlib import nullcontext

import pytest

from federation.client.pins import Pin
from federation.core import cbor, cose
from federation.core.attestation import TrustedPointer, judge_answer
from federation.core.descriptor import judge_descriptor
from federation.core.entries import Acceptance, Link
from federation.core.history import judge_history, judge_mirrored, reread_history
from federation.core.limits import ARBITRATION
from federation.core.misconduct import Misconduct, judge_misconduct
from tests.core.test_history import BASE, PURPOSES, RESET, A, B, Branch
from tests.kit import NOW, Authority, refused

C, D = Authority("c.test"), Authority("d.test")
WATCHED = Authority("a.test")
WATCHED.descriptor = judge_descriptor(WATCHED.describe(witnesses=["w.test"]), "a.test")
HOMELESS = Branch(BASE.keys, BASE.entries[:1])


def recover(branch, to, *, new_key=True):
    return branch.then("recover", PURPOSES if new_key else RESET, home=to.home, relay=to.domain)


def move(branch, old, new):
    return branch.then(home=new.home, relay=new.domain, accepted_by=old)


def logged(branch, by, time, overrides=None):
    link = Link.parse(branch.entries[-1])
    acceptance = Acceptance(entry=link.name, time=time, overrides=overrides and overrides.home)
    link = link.with_acceptance(cose.sign("acceptance", acceptance.encode(), by.attestation), by.descriptor.data)
    return Branch(branch.keys, [*branch.entries[:-1], link.data])


class Reader:
    def __init__(self, *witnesses):
        self.pin, self.trusted = None, lambda _: witnesses

    def asks(self, directory, branch, now=NOW):
        attestation = directory.attest(reread_history(branch.entries), time=now, expires=now + 300)
        word = judge_answer(attestation, branch.entries, directory.descriptor, self.pin, now, self.trusted)
        self.pin = word.history
        return word

    def follows(self, branch):
        return self.pin.head == Link.parse(branch.entries[-1]).name


AT_B = move(BASE, A, B)
OWNER = logged(recover(BASE, A), A, NOW - 50)
MOVED_OWNER = logged(recover(AT_B, B), B, NOW - 50)

# The owner's home and branch, and the thief's. The owner's recovery was logged first.
THEFTS = {
    "to another home": (A, OWNER, C, recover(BASE, C)),
    "keeping the key": (A, OWNER, C, recover(BASE, C, new_key=False)),
    "stamped early by the thief's own home": (A, OWNER, C, logged(recover(BASE, C), C, 0)),
    "stamped by an impostor": (A, OWNER, C, logged(recover(BASE, C), Authority("a.test"), 0)),
    "from before any home": (A, OWNER, C, recover(HOMELESS, C)),
    "padded": (A, OWNER, D, move(logged(recover(recover(BASE, C), C), C, 0), C, D)),
    "from before a move": (B, MOVED_OWNER, C, recover(BASE, C)),
    "at a former home that was not told": (B, MOVED_OWNER, A, logged(recover(BASE, A), A, NOW - 9, overrides=B)),
    "after a move with the stolen root": (A, OWNER, B, logged(recover(AT_B, B), B, NOW - 9)),
    "when the owner has left": (D, logged(recover(BASE, D), A, NOW - 50), C, recover(BASE, C)),
}


@pytest.mark.parametrize(("home", "owner", "den", "thief"), THEFTS.values(), ids=THEFTS)
def test_a_reader_that_followed_the_thief_returns_to_the_owner(home, owner, den, thief):
    reader = Reader()
    reader.asks(den, thief)
    assert reader.follows(thief)
    reader.asks(home, owner, NOW + 7)
    assert reader.follows(owner)
    [lost] = reader.pin.displaced
    assert (lost.recoveries, lost.since, lost.until) == (1, NOW, NOW + 7)
    assert reader.asks(den, thief, NOW + 8).shows_void_recovery
    assert reader.follows(owner)


@pytest.mark.parametrize(("home", "owner", "den", "thief"), THEFTS.values(), ids=THEFTS)
def test_a_reader_that_has_seen_the_replacement_refuses_the_thiefs_keys(home, owner, den, thief):
    reader = Reader()
    reader.asks(home, owner)
    word = reader.asks(den, thief)
    assert isinstance(word, TrustedPointer)
    assert word.shows_void_recovery
    assert reader.follows(owner)
    with refused("key_inactive"):
        reader.pin.authenticate(cose.parse("unit", cose.sign("unit", b"", thief.keys["signing"])), "signing")


def test_a_recovery_is_provisional_until_the_previous_home_has_logged_it():
    reader, left = Reader(), recover(BASE, C)
    reader.asks(C, left)
    reader.asks(A, BASE, NOW + 2 * ARBITRATION)
    assert reader.pin.awaited == ["a.test"]
    reader.asks(Authority("a.test"), left)
    assert reader.pin.awaited == ["a.test"]
    reader.asks(A, left)
    assert (reader.pin.awaited, reader.pin.hearings) == ([], ())
    assert reader.asks(A, logged(recover(BASE, A), A, 0)).shows_void_recovery, "it cannot take the principal back"


def test_the_previous_homes_acceptance_counts_from_any_hand():
    reader, left = Reader(), recover(BASE, C)
    reader.asks(C, left)
    reader.asks(C, logged(left, A, NOW))
    assert reader.pin.awaited == []
    assert reread_history(reader.pin.entries).links[-1].is_stamped_by(A.home)


@pytest.mark.parametrize(
    ("new_key", "time", "yields"),
    [(True, NOW - 1, True), (True, NOW, True), (True, NOW + 1, False), (False, NOW + 1, True)],
)
def test_the_returned_home_wins_unless_it_logged_a_key_that_the_reader_had_seen_replaced(new_key, time, yields):
    reader, rival = Reader(), logged(recover(BASE, A), A, time)
    reader.asks(C, recover(BASE, C, new_key=new_key))
    reader.asks(A, rival, NOW + 5)
    assert reader.follows(rival) == yields


def test_a_home_that_stamps_nothing_arbitrates_by_its_attestation():
    reader, owner = Reader(), recover(BASE, A)
    reader.asks(C, recover(BASE, C))
    with refused("history_fork"):
        judge_history(reader.pin, owner.entries, NOW)
    reader.asks(A, owner)
    assert reader.follows(owner)


def test_with_no_arbiter_the_first_seen_stays():
    reader, first, second = Reader(), recover(BASE, C), logged(recover(BASE, D), D, 0)
    reader.asks(C, first)
    with refused("history_fork", "no arbiter"):
        reader.asks(D, second)
    reader.asks(D, logged(second, A, NOW - 1))
    assert reader.follows(second)


def test_a_former_home_that_knows_only_of_the_move_passes_the_word_on():
    reader = Reader()
    reader.asks(C, recover(BASE, C))
    reader.asks(A, AT_B)
    assert [home.domain for home in reader.pin.hearings[0].homes] == ["b.test"]
    reader.asks(B, MOVED_OWNER)
    assert reader.follows(MOVED_OWNER)


def test_former_homes_that_took_the_thiefs_recovery_lead_on_to_the_home_that_they_had_pointed_to():
    reader, thief, owner = Reader(), recover(BASE, C), logged(recover(move(AT_B, B, D), D), D, NOW - 50)
    reader.asks(C, thief)
    reader.asks(A, logged(thief, A, NOW - 9, overrides=B))
    reader.asks(B, logged(thief, B, NOW - 9, overrides=D))
    reader.asks(D, owner)
    assert reader.follows(owner)


def test_a_displaced_recovery_returns_only_with_its_previous_homes_earlier_stamp():
    reader, owner = Reader(), recover(AT_B, D)
    thief = logged(recover(BASE, A), A, NOW - 9, overrides=B)
    reader.asks(D, owner)
    reader.asks(A, thief)
    reader.asks(B, owner)
    assert reader.follows(thief)
    reader = Reader()
    reader.asks(D, owner)
    reader.asks(A, thief)
    reader.asks(B, logged(owner, B, NOW - 50))
    assert reader.follows(owner)
    assert [each.entry for each in reader.pin.displaced] == [Link.parse(thief.entries[-1]).name]


@pytest.mark.parametrize("new_key", [False, True])
def test_a_restored_home_can_correct_itself_only_while_the_key_is_not_replaced(new_key):
    reader = Reader()
    reader.asks(A, logged(recover(BASE, A, new_key=new_key), A, NOW - 9))
    with refused("recovery_void" if new_key else "history_fork"):
        reader.asks(A, logged(recover(BASE, A), A, NOW - 9))
    with refused("recovery_void") if new_key else nullcontext():
        reader.asks(A, OWNER)
    assert reader.follows(OWNER) != new_key


def test_the_home_that_a_reader_knew_is_heard_though_a_former_home_hides_the_move():
    reader = Reader()
    reader.asks(B, AT_B)
    reader.asks(A, logged(recover(BASE, A), A, NOW))
    reader.asks(B, MOVED_OWNER)
    assert reader.follows(MOVED_OWNER)


@pytest.mark.parametrize("how", ["heard", "lapsed", "left long before"])
def test_a_former_home_with_the_old_file_cannot_take_a_principal_back(how):
    reader, now = Reader(), NOW + (how != "heard") * (ARBITRATION + 1)
    owner = logged(recover(AT_B, B), B, now) if how == "left long before" else MOVED_OWNER
    reader.asks(B, owner, now if how == "left long before" else NOW)
    if how == "heard":
        reader.asks(A, AT_B)
    assert reader.asks(A, logged(recover(BASE, A), A, 0), now).shows_void_recovery
    assert reader.follows(owner)


def test_a_witness_overrules_a_home_that_has_accepted_two():
    base = HOMELESS.then(home=WATCHED.home, relay="a.test")
    owner, thief = logged(recover(base, WATCHED), WATCHED, NOW - 50), logged(recover(base, WATCHED), WATCHED, 0)
    reader = Reader()
    reader.asks(WATCHED, thief)
    assert judge_mirrored(reader.pin, owner.entries, "stranger.test", NOW).head == reader.pin.head
    assert judge_mirrored(reader.pin, [], "w.test", NOW).hearings == ()
    reader.pin = judge_mirrored(reader.pin, owner.entries, "w.test", NOW)
    assert reader.follows(owner)
    with refused("recovery_void"):
        reader.asks(WATCHED, logged(recover(base, WATCHED), WATCHED, 0))


@pytest.mark.parametrize(("home", "chosen"), [(WATCHED, ()), (A, ("w.test",))], ids=["unstamped", "unlisted"])
def test_a_home_cannot_escape_its_witness(home, chosen):
    base = HOMELESS.then(home=home.home, relay="a.test")
    reader, owner = Reader(*chosen), logged(recover(base, home), home, NOW - 50)
    reader.asks(home, recover(base, home))
    reader.pin = judge_mirrored(reader.pin, owner.entries, "w.test", NOW)
    assert reader.follows(owner)


def test_a_witness_cannot_bring_back_a_key_that_the_reader_saw_replaced():
    base = HOMELESS.then(home=WATCHED.home, relay="a.test")
    reader, owner = Reader(), logged(recover(base, WATCHED), WATCHED, NOW)
    reader.asks(WATCHED, owner)
    thief = logged(recover(base, WATCHED), WATCHED, NOW + 1)
    assert judge_mirrored(reader.pin, thief.entries, "w.test", NOW + 2).head == reader.pin.head


def test_a_witness_can_add_nothing_that_a_root_signed():
    pinned = judge_history(None, OWNER.entries, NOW)
    assert judge_mirrored(pinned, OWNER.then(new=["signing"]).entries, "w.test", NOW).head == pinned.head


async def test_a_pin_keeps_the_hearings_and_an_older_pin_opens_them():
    reader = Reader()
    reader.asks(C, recover(BASE, C))
    stored = Pin.of(reader.pin, b"").encode()
    assert (await Pin.decode(stored).history()).hearings == reader.pin.hearings
    older = {name: cbor.decode(stored)[name] for name in ("entries", "overridden", "attestation")}
    reader.pin = await Pin.read(older).history()
    reader.asks(A, OWNER)
    assert (await Pin.decode(Pin.of(reader.pin, b"").encode()).history()).displaced == reader.pin.displaced != ()


@pytest.mark.parametrize(
    ("directory", "stamped", "convicted"),
    [(A, NOW - 9, True), (C, NOW - 9, False), (A, NOW - 99, False), (A, None, False)],
    ids=["the previous home", "another home", "one that was restored", "a stamp left out"],
)
def test_only_the_previous_home_is_convicted_by_attesting_two_rivals(directory, stamped, convicted):
    rival = logged(recover(BASE, A), A, stamped) if stamped else recover(BASE, A)
    branches = [logged(recover(BASE, C), A, NOW - 50).entries, rival.entries]
    attestations = [directory.attest(reread_history(each), time=NOW + n) for n, each in enumerate(branches)]
    fields = {"domain": directory.domain, "descriptor": directory.descriptor.data}
    proof = Misconduct(kind="history", attestations=attestations, histories=branches, **fields)
    if convicted:
        assert "a history without it" in judge_misconduct(proof).statement
    else:
        with refused("misconduct_unproven"):
            judge_misconduct(proof)
