"""A recovery file that was replaced stays void when the directory that logged the replacement is gone for good."""

import shutil
from urllib.request import urlopen

import pytest

from federation.core.history import reread_history
from federation.core.ids import cid_range
from federation.core.requests import ReadRecoveries, Recoveries
from tests.witnesses.conftest import witness
from tests.world import until


@pytest.mark.slow
@pytest.mark.parametrize("knows_the_witness_from", ["the descriptor", "its quorum"])
def test_a_witness_shows_the_replacement_to_a_reader_who_never_saw_it(world, knows_the_witness_from):
    a, b, c = world.start(*(world.domain(f"{name}.test", directory={"fresh_seconds": 2}) for name in "abc"))
    witness(b, a)
    witness(c, a)
    bob, reader, stranger = b.person("bob"), a.person(), a.person()
    if knows_the_witness_from == "its quorum":
        with (reader.home / "network.toml").open("a") as file:
            file.write('[quorum."b.test"]\nwitnesses = ["a.test"]\n')
    else:
        reader.send(bob)
        reader.sync()

    stolen, new_file = shutil.copy(bob.recovery_file, world.folder / "stolen"), world.folder / "new"
    bob.call("keys_recover", recovery_file=bob.recovery_file, new_recovery_file=new_file, since="now")
    until(lambda: a.cli("witnessing", "list")["items"][0]["recovered"])
    b.directory.kill()
    thief = world.home()
    thief.call("peer_add", domain=a.name, url=a.url)
    thief.call("keys_recover", recovery_file=stolen, invite=c.invite("thief"), since="now")
    for each in (stranger, reader):
        each.call("allow", who="c.test")
        thief.send(each, "False")
    thief.sync()
    until(lambda: a.cli("witnessing", "list")["items"][1]["recovered"])
    for each in (stranger, reader):
        each.sync()
    # One who never met the domain, and names no witness of it, has nobody to ask.
    assert (stranger.subjects(), reader.subjects()) == (["False"], [])

    def mirrored(domain):
        principal = cid_range(bob.principal)[0]
        request = ReadRecoveries(domain=domain.name, principal=principal).encode()
        with urlopen(f"{a.url}/v1/witness/recoveries", request) as answer:
            return reread_history(Recoveries.decode(answer.read()).entries).head

    until(lambda: mirrored(c) == mirrored(b), 10)  # the thief's home has been told, and its mirror follows it

    bob.call("keys_recover", recovery_file=new_file, invite=a.invite("bob"), since="now")
    reader.call("allow", who="a.test")
    bob.send(reader, "True")
    until(lambda: bob.sync() and reader.sync() and reader.subjects() == ["True"], 20)
