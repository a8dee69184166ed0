"""Once all is quiet, each reader has its authors' last word, and whatever stands on a faulty version is at risk."""

import os
from collections import Counter
from contextlib import closing

import pytest

from federation.core.parts import STATES
from node import verify_chain
from tests.stories.released import Release
from tests.stories.story import Story

pytestmark = pytest.mark.slow

SEEDS = [int(each) for each in os.environ.get("STORY_SEEDS", "1 2 3").split()]
LENGTH = int(os.environ.get("STORY_LENGTH", "60"))


def state(record):
    return STATES.index("current" if record["freshness"] == "revised" else record["freshness"])


def check_standing(story, seen):
    held = {party.address: {each["id"]: each for each in party.records()} for party in story.parties}
    authors = {party.address: party for party in story.parties}
    for reader in story.parties:
        for copy in (each for each in held[reader.address].values() if each["external"]):
            author, original = authors[copy["from"]], held[copy["from"]].get(copy["id"])
            can_ask = not reader.release and not author.release
            if not original or reader.address not in original["to"]:
                # Its author has no memory of sharing it. The reader is told so, or that it cannot find out.
                assert reader.release or copy["lost_by_author" if can_ask else "lacks"], copy
                seen["forgotten"] += 1
                continue
            assert not copy.get("lost_by_author"), copy
            if state(copy) != state(original):
                assert (state(copy) > state(original), copy["id"] in story.said_elsewhere) == (True, True), copy
                disputed = {each["id"]: each["holders"] for each in author.call("disputes")["items"]} if can_ask else {}
                assert not can_ask or reader.address in disputed[copy["id"]], copy
                seen["disputed"] += 1
            elif state(copy) == 0:
                assert (copy["freshness"] == "revised") == (copy["body"] != original["body"]) or author.release, copy
                assert copy["at_risk"] >= original["at_risk"], copy
            seen[copy["freshness"]] += 1


def check_risks(story, seen):
    for party in story.parties:
        records = {each["id"]: each for each in party.records()}
        for record in (each for each in records.values() if not each["external"] and each["status"] == "live"):
            for relied in record["relies_on"]:
                ground = records[relied["id"]]
                is_suspect = ground["suspect"] and not party.release
                if relied["freshness"] != "current" or ground["at_risk"] or is_suspect:
                    assert record["at_risk"] or record["id"] in party.reaffirmed, record
                    seen["at risk"] += record["at_risk"]


def check(story, tmp_path):
    seen = Counter()
    story.tell(LENGTH)
    story.come_to_rest()
    check_standing(story, seen)
    check_risks(story, seen)

    # Whatever has been used up or cleared, a new fault still reaches all that relies on it.
    for party in story.parties:
        story.reinstate(party)
    story.come_to_rest()
    for party in story.parties:
        for each in (each for each in party.records() if each["at_risk"] and not each["external"]):
            party.call("reaffirm", id=each["id"], reason="It holds.")
    story.come_to_rest()
    before = {party.address: {each["id"]: each for each in party.records()} for party in story.parties}
    withdrawn = {story.retract(party) for party in story.parties}
    story.come_to_rest()
    check_standing(story, seen)
    for party in story.parties:
        was, now = before[party.address], {each["id"]: each for each in party.records()}
        fallen = {id_ for id_ in withdrawn & was.keys() if state(was[id_]) < state(now[id_])}
        fallen |= {id_ for id_, each in now.items() if id_ in was and each["at_risk"] > was[id_]["at_risk"]}
        for record in (each for each in now.values() if not each["external"] and each["status"] == "live"):
            if fallen & {each["id"] for each in record["relies_on"]}:
                assert record["at_risk"], record
                seen["at risk again"] += 1

        assert party.call("verify")["problems"] == []
        for id_ in list(now)[-3:]:
            (file := tmp_path / "chain").write_text(party.call("export_chain", id=id_)["text"])
            assert verify_chain(file)["ok"]
    print(*story.told, seen, sep="\n")
    assert seen["at risk"]


@pytest.mark.parametrize("seed", SEEDS)
def test_readers_come_to_hold_what_authors_have_signed(world, seed, tmp_path):
    check(Story(world, seed), tmp_path)


@pytest.mark.parametrize("seed", SEEDS[:2])
def test_the_same_holds_with_the_release_as_an_author_and_as_a_reader(world, seed, released_source, tmp_path):
    with closing(Release(released_source)) as release:
        check(Story(world, seed, release), tmp_path)
