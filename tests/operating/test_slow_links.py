"""Mail over links that are slow and often cut, between real daemons. The links are forwarders on loopback.

With FULL_SIZE=1, the README's story has an attachment of 5 MB and links of 40 kB a second, and takes several minutes,
so it needs `--timeout 0`.
"""

import os
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest

from benchmarks.forwarder import Forwarder
from tests.outbound_proxy import Tinyproxy
from tests.servers import Authority
from tests.upgrades.conftest import release
from tests.upgrades.test_releases import as_released
from tests.world import free_port, until

__all__ = ["as_released", "release"]
pytestmark = pytest.mark.slow


@contextmanager
def link_to(port, *, rate, round_trip=0, cut_every=None):
    """It counts in `carried` the bytes that it has passed on, towards the server (True) and back."""

    def cut():
        while not ended.wait(cut_every):
            link.begin("cut")

    def count(data, is_request):
        link.carried[is_request] += len(data)

    with Forwarder(free_port(), [port]) as link:
        link.rate, link.round_trip, link.handshakes = rate, round_trip, 1
        link.carried, link.watch, ended = {True: 0, False: 0}, count, threading.Event()
        (cutter := threading.Thread(target=cut)).start()
        try:
            yield link
        finally:
            ended.set(), cutter.join()


def soon(look, seconds):
    return until(lambda: time.sleep(0.3) or look(), seconds)


def test_the_readmes_story_completes_through_a_proxy_and_over_a_link_that_is_cut(world, tmp_path):
    """At either size, a chunk takes more than half of the time between two cuts. At the small one it never fits."""
    size, patience, link = 1_000_000, 60, {"rate": 120_000, "round_trip": 0.04, "cut_every": 3.5}
    if os.environ.get("FULL_SIZE"):
        size, patience, link = 5_000_000, 600, {"rate": 40_000, "round_trip": 0.6, "cut_every": 20}
    authority, ports = Authority(world.folder), {"a.test": free_port(), "b.test": free_port()}
    tls = {"certificate": authority.certificate, "key": authority.key}
    domains = [world.domain(name, url=f"https://localhost:{port}", port=port, http=tls) for name, port in ports.items()]
    for domain in domains:
        authority.trust(domain.folder.path)
    world.start(*domains)
    buyer, north = people = world.home(), world.home()
    for person, domain, name in zip(people, domains, ("buyer", "north"), strict=True):
        for each in domains:
            person.call("peer_add", domain=each.name, url=each.url)
        authority.trust(person.home)
        person.address = person.call("join", invite=domain.invite(name))["address"]
    (drawing := tmp_path / "drawing.bin").write_bytes(os.urandom(size))

    with Tinyproxy(tmp_path) as proxy, ExitStack() as stack:
        links = [stack.enter_context(link_to(proxy.port, **link)) for _ in people]
        for person, each in zip(people, links, strict=True):
            person.node.start(env={"HTTPS_PROXY": proxy.url(port=each.port)})
        began, spec = time.monotonic(), buyer.new(title="Bolt specification")

        def reached(what, look):
            found = soon(look, patience)
            print(f"{time.monotonic() - began:6.1f} s  {what}")
            return found

        how = ("--share", spec, "--expect", "decision", "--attach", drawing)
        request = buyer.cli("send", north.address, "--subject", "Can you supply this?", *how)["id"]
        reached("held", lambda: north.subjects("held_list"))
        north.call("held_accept", id=request)
        north.call("allow", who=buyer.address)
        reached("the file has begun", lambda: links[0].carried[True] > 200_000)
        buyer.send(north, "And in zinc?")
        reached("small mail has overtaken it", lambda: "And in zinc?" in north.subjects())
        assert buyer.status(request)["attachments"], "the file is still on its way"
        answer = north.cli("answer", request, "--title", "Yes, at 12 cents")["id"]
        reached("answered", lambda: buyer.call("search", text="cents")["items"])
        order = buyer.cli("new", "decision", "--title", "Order 40,000 bolts", "--relies-on", answer)["id"]
        north.cli("new", "decision", "--title", "Only from May", "--supersedes", answer)
        reached("the order is at risk", lambda: buyer.show(order)["at_risk"])
        reached("the file is confirmed", lambda: not buyer.status(request)["attachments"])
        print("carried", [each.carried for each in links])

    north.workspace.save(north.show(request)["attachments"][0]["id"], tmp_path / "saved")
    assert (tmp_path / "saved" / drawing.name).read_bytes() == drawing.read_bytes()
    buyer.cli("export", chain := tmp_path / "order.chain", "--chain", order)
    buyer.cli("verify", chain)
    assert {each.split()[0] for each in proxy.requests()} == {"CONNECT"}
    assert not any(proxy.PASSWORD in person.node.log.read_text() for person in people)


@pytest.mark.parametrize("is_released", [False, True])
def test_a_backlog_crosses_a_link_that_outlasts_its_leases_about_once(world, as_released, is_released):
    """A released relay knows no budgets, and is held back by the count of envelopes alone."""
    with link_to(port := free_port(), rate=None, cut_every=3) as link:
        a, b = world.domain("a.test"), world.domain("b.test", url=link.url, port=port)
        b.folder.path.rename(world.folder / "unused")
        how = as_released if is_released else {}
        b.cli("init", b.name, "--url", b.url, "--lease-seconds", 1, **how)
        b.folder.network.add_peer(a.name, a.url)
        b.invite = lambda _: b.cli("invite", "bob", **how)["invite"]
        world.start(a), b.relay.start(**how)
        alice, bob = a.person(), b.person()
        bob.call("allow", who="a.test")
        for number in range(8):
            alice.send(bob, str(number), body=os.urandom(100_000).hex())
            soon(lambda: "error" not in alice.sync(), 20)
        link.rate, link.carried[False] = 400_000, 0
        bob.node.start()
        soon(lambda: len(bob.subjects()) == 8, 60)
    assert link.carried[False] < 2.5 * 8 * 200_000
