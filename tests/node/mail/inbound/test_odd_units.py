"""The strangest units that a peer may send are ingested, shown and replayed at a cost in proportion to their size."""

from federation import cid
from federation.core import limits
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
