"""The strangest units that a peer may send are ingested, shown and replayed at a cost in proportion to their size."""

import os

import pytest

from federation import TidingsError, cid
from federation.core import limits
from federation.core.ids import record_id
from federation.core.parts import Claim
from federation.core.units import Message
from tests.node.operations.odd import within
from tests.world import run_json

MARKS = "a" + "\u0301" * 100_000 + "\u0316" * 100_000
LAST_SECOND = 253_402_300_799


async def test_they_are_ingested_and_read(eve):
    bob, many = eve.person, {f"f{n}": list(range(n * 900, n * 900 + 900)) for n in range(64)}
    units = [
        eve.unit(Message, subject="\0" + "\n" * 999, body=MARKS, expect="reply", chain=limits.INTEGER),
        eve.unit(Message, subject="\ufdfa" * 1000, body="\ufdfa" * 50_000, expect="none"),
        eve.record(record_kind="decision", type="Resolution", facets={"subject": MARKS, "scope": [MARKS[:9999]]}),
        eve.record(facets=many, written=LAST_SECOND, revised=LAST_SECOND, sources=["\0", "{" * 4096]),
        eve.record(record_kind="view", body="a." * 200_000 + "a = 1"),
    ]
    with within(20):
        assert await eve.say(*units) == [("ingested", None)] * len(units)
        for unit in units:
            for operation in ("show", "history", "why", "export_chain"):
                bob.call(operation, id=cid(unit.id))
        assert bob.show(cid(units[0].id))["body"] == MARKS
        assert [each["id"] for each in bob.call("list", facets={"f63": [57_599]})["items"]] == [cid(units[3].id)]
        bob.call("window")
        assert bob.call("verify")["problems"] == []
    assert "error" in run_json("view", "show", cid(units[4].id), "--home", bob.home, status=1)


@pytest.mark.slow
async def test_units_that_refer_to_themselves_or_in_a_long_ring(eve):
    bob, me, size = eve.person, eve.client.account.principal.id, 1100
    salts = [os.urandom(16) for _ in range(size + 3)]
    ids = [record_id(me, salt) for salt in salts]

    def record(number, other):
        links = [Claim(relation=name, target=ids[other]) for name in ("derived_from", "part_of", "depends_on")]
        return eve.record(record_salt=salts[number], links=links, relies_on=[eve.reference(ids[other])])

    def message(number, other):
        about = {"reply_to": ids[other], "supersedes": ids[other], "relies_on": [eve.reference(ids[other])]}
        return eve.unit(Message, salt=salts[number], subject="S", body="", expect="reply", **about)

    ring = [record(number, (number + 1) % size) for number in range(size)]
    with within(40):
        for start in range(0, size, limits.ENVELOPE_UNITS):
            await eve.client.submit(
                eve.client.seal(ring[start : start + limits.ENVELOPE_UNITS], eve.identity), eve.identity
            )
        last = [message(size, size), message(size + 1, size + 2), message(size + 2, size + 1)]
        last.append(eve.correction(ids[0], state="superseded", successors=[ids[0], ids[1]]))
        assert await eve.say(*last) == [("ingested", None)] * 4
    for id_ in (ids[0], *ids[size:-1]):
        for operation in ("show", "why", "impact", *["thread", "export_chain"] * (id_ != ids[0])):
            with within(10, operation):
                bob.call(operation, id=cid(id_))
    with within(10), pytest.raises(TidingsError, match="at most 1,000 records"):
        bob.call("export_chain", id=cid(ids[0]))
