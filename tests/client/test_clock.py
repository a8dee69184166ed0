"""A date counts as agreed only while a directory's word and the clock still fit."""

import pytest

from federation import clock

DAY = 86_400


@pytest.fixture(autouse=True)
def untouched(monkeypatch):
    monkeypatch.setattr(clock, "_moved", 0), monkeypatch.setattr(clock, "_heard", {})


def test_moving_the_date_changes_no_wait():
    date, wait = clock.now(), clock.elapsed()
    clock.move(DAY)
    assert (round((clock.now() - date) / DAY), clock.elapsed() - wait < 60) == (1, True)


@pytest.mark.parametrize("jump", [DAY, -DAY])
def test_a_jump_ends_the_agreement_until_it_is_put_right(jump):
    assert not clock.agrees_with("a.test")
    clock.hear("a.test", clock.now())
    assert (clock.agrees_with("a.test", "b.test"), clock.agrees_with("b.test")) == (True, False)
    clock.move(jump)
    assert not clock.agrees_with("a.test")
    clock.move(-jump)
    assert clock.agrees_with("a.test")


def test_one_who_contradicts_outweighs_one_who_confirms_and_old_words_count_for_nothing(monkeypatch):
    clock.hear("a.test", 0, is_accepted=False), clock.hear("b.test", clock.now())
    assert (clock.agrees_with("a.test", "b.test"), clock.agrees_with("b.test")) == (False, True)
    later = clock.elapsed() + DAY
    monkeypatch.setattr(clock, "elapsed", lambda: later), clock.move(DAY)
    assert not clock.agrees_with("b.test")
