"""An installation rings before it waits for the disk, and acknowledges only afterwards."""

import asyncio
from contextlib import closing

from federation.client.relays import Relays
from federation.service.running import in_background
from node.installation.collector import collect_all
from node.installation.spool import Spool
from node.installation.turn_files import Follower
from tests.kit import message


async def test_the_ring_comes_before_the_wait_for_the_disk_and_acknowledgements_after(world, tmp_path):
    class Watching(Relays):
        async def acknowledge(self, *arguments):
            events.append("acknowledgement")
            answer = await super().acknowledge(*arguments)
            acknowledged.release()
            return answer

    def committed(*_):
        events.append("synced commit" if spool.db._syncs else "commit")
        return 0

    [b] = world.start(world.domain("b.test"))
    bob, events, acknowledged = await asyncio.to_thread(b.person), [], asyncio.Semaphore(0)
    added = await asyncio.to_thread(bob.call, "member_add", name="ben", invite=b.invite(), recovery_file=tmp_path / "r")
    async with await b.client() as alice:
        with closing(Spool(folder := bob.home / "installation")) as spool:
            relays = Watching(alice.resolver.domains)
            async with in_background(collect_all(spool, relays, Follower(folder), lambda: events.append("ring"))):
                both = [await alice.resolve(address) for address in (bob.address, added["address"])]
                await asyncio.sleep(0.5)  # so that both collects wait
                spool.db.set_wal_hook(committed)
                events.clear()
                envelopes = [alice.seal([message(alice.account.principal, to)], to) for to in both]
                await alice.relays.submit("b.test", envelopes)
                await acknowledged.acquire(), await acknowledged.acquire()
    assert events[:2] == ["commit", "ring"]
    assert events[events.index("acknowledgement") - 1] == "synced commit"
    assert events.count("acknowledgement") == 2
    assert b.relay_rows("SELECT state FROM envelopes") == [("acknowledged",)] * 2
