"""A directory that gets its log cosigned, and a witness that mirrors its recoveries, on both engines."""

import pytest

from federation import Account, Client, Code
from federation.core.history import reread_history
from tests.kit import refused
from tests.witnesses.conftest import member, resolved, witness
from tests.world import until


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def engine(request):
    return request.param


async def test_a_new_name_is_cosigned_by_the_time_it_is_looked_up(world, witnessed):
    a, w = witnessed
    key = w.cli("witnessing", "list")["key"]
    for named in ("W.test", key):
        address = await member(a)
        assert (await resolved(world, address, a, named)).address == address
    [listed], leaves = a.cli("witness", "list")["items"], a.cli("status")["leaves"]
    assert (listed["witness"], listed["leaves"]) == ("w.test", leaves)
    until(lambda: w.cli("witnessing", "list")["items"][0]["mirrored"] == leaves)
    for domain, step in ((a, "witness"), (w, "witnessing")):
        assert [each["ok"] for each in domain.cli("doctor", "--quick")["steps"] if each["step"] == step] == [True]

    a.cli("witness", "remove", "w.test")
    assert a.folder.descriptor().fields.witnesses is None
    with refused(Code.LOG_UNWITNESSED, "w.test has not cosigned it"):
        await resolved(world, address, a, "w.test")

    assert a.cli("witness", "add", key, "--url", f"{w.url}/v1/witness/")["problem"] is None
    assert await resolved(world, await member(a), a, key)
    assert a.cli("witness", "remove", "w.test/witness") == {"witness": key}
    assert a.cli("witness", "list")["items"] == []


def mirrored(w):
    [item] = w.cli("witnessing", "list")["items"]
    return item["mirrored"], item["recovered"]


@pytest.mark.slow
async def test_recoveries_from_before_and_after_the_witnessing_began_are_served_when_the_domain_is_gone(world):
    a, w = world.start(world.domain("a.test"), world.domain("w.test"))
    alice, bob, files = a.person("alice"), a.person("bob"), [world.folder / name for name in ("second", "third")]
    alice.call("keys_recover", recovery_file=alice.recovery_file, new_recovery_file=files[0], since="now")
    witness(a, w)
    until(lambda: mirrored(w) == (a.cli("status")["leaves"], 1))
    alice.call("keys_recover", recovery_file=files[0], new_recovery_file=files[1], since="now")
    alice.call("keys_revoke", since="now")
    until(lambda: mirrored(w) == (a.cli("status")["leaves"], 1))
    w.directory.kill()
    w.directory.start()
    async with Client(Account.create(), peers={each.name: each.url for each in (a, w)}) as client:
        hers, his = [(await client.resolve(each.address)).history for each in (alice, bob)]
        a.directory.kill()
        witnesses = client.resolver.directories.witnesses
        assert await witnesses.of("a.test") == ["w.test"]
        entries = await witnesses.recoveries("w.test", "a.test", hers.principal)
        assert (entries, reread_history(entries).epoch[0]) == (hers.entries[: hers.recovered + 1], 2)
        assert await witnesses.recoveries("w.test", "a.test", his.principal) == []
        assert await witnesses.recoveries("w.test", "b.test", hers.principal) == []
