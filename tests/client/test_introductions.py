"""A lookup that goes along with discovery, against a real directory and the web servers that may stand before it."""

import asyncio
from types import SimpleNamespace

import pytest
from aiohttp import web

from federation import Account, Client, clock
from federation.client.domains import Domains
from federation.client.http import Http
from federation.client.network import Network
from federation.client.pins import MemoryPins
from federation.client.resolver import Resolver
from federation.core import limits
from federation.core.introductions import HEADER, Introduction
from federation.core.requests import Problem
from tests.kit import append, refused, rotated
from tests.proxy import Proxy
from tests.world import free_port, get

WELL_KNOWN, DESCRIPTOR, LOOKUP = "/.well-known/tidings", "/v1/descriptor", "/v1/directory/lookup"


class Noting(Http):
    def __init__(self, peers):
        super().__init__(lambda: Network(peers))
        self.paths = []

    async def request(self, domain, url, body, **how):
        self.paths.append("/" + url.split("/", 3)[3])
        return await super().request(domain, url, body, **how)


@pytest.fixture(scope="module")
def domain(shared_world):
    [domain] = shared_world.start(shared_world.domain("a.test"))
    domain.person("bob")
    return domain


@pytest.fixture
async def reader():
    """Makes a resolver that finds a.test at a URL, and gives it with the paths that it has asked for."""
    made = []

    def make(url, pins=None):
        made.append(Resolver(Domains(http := Noting({"a.test": url}), pins or MemoryPins())))
        return made[-1], http.paths

    yield make
    for resolver in made:
        await resolver.close()


@pytest.fixture
async def site(domain):
    """The domain's web site, which is not its directory. `answer` makes its well-known file from an opening."""
    site = SimpleNamespace(openings=[], answer=lambda _: domain.folder.well_known.read_bytes())

    async def serve(request):
        site.openings.append(opening := bytes.fromhex(request.headers.get(HEADER, "")))
        return web.Response(body=site.answer(opening))

    await (runner := web.ServerRunner(web.Server(serve))).setup()
    await web.TCPSite(runner, "127.0.0.1", port := free_port()).start()
    site.url = f"http://127.0.0.1:{port}"
    yield site
    await runner.cleanup()


async def test_a_directory_at_the_well_known_url_answers_a_stranger_in_one_request(domain, reader):
    resolver, paths = reader(domain.url)
    assert (await resolver.by_address("bob@a.test")).address == "bob@a.test"
    assert paths == [WELL_KNOWN]


async def test_the_descriptor_alone_takes_one_request_and_the_doctors_way_to_it_two(domain, reader):
    resolver, paths = reader(domain.url)
    assert (await resolver.domains.descriptor("a.test")).data == await resolver.domains.published("a.test")
    assert paths == [WELL_KNOWN, WELL_KNOWN, DESCRIPTOR]


@pytest.mark.slow
async def test_a_history_too_long_for_an_introduction_is_asked_for_by_itself(world, reader):
    [domain] = world.start(world.domain("a.test", directory={"appends_per_second": 1000}))
    async with await domain.client("bob") as bob:
        while (principal := bob.account.principal).history.size <= limits.INTRODUCTION_BYTES:
            bob.account.principal = rotated(principal, ["encryption"], clock.now())
            await append(bob, bob.account.principal.history)
    resolver, paths = reader(domain.url)
    assert (await resolver.by_address("bob@a.test")).history.head == principal.history.head
    assert paths == [WELL_KNOWN, LOOKUP]


@pytest.mark.slow
async def test_a_lookup_that_hangs_keeps_nobody_from_the_descriptor(world, reader):
    hanging = "import asyncio, directory.daemon; directory.daemon.Directory.lookup = lambda *_: asyncio.sleep(60)"
    [domain] = world.start(world.domain("a.test"), prelude=hanging)
    resolver, paths = reader(domain.url)
    with refused("busy"):
        await resolver.by_address("bob@a.test")
    assert (await resolver.domains.descriptor("a.test")).fields.relay == domain.relay_url
    assert paths == [WELL_KNOWN]


async def test_a_refusal_takes_one_request_too(domain, reader):
    resolver, paths = reader(domain.url)
    with refused("name_unknown"):
        await resolver.by_address("nobody@a.test")
    assert paths == [WELL_KNOWN]


async def test_lookups_at_once_share_one_discovery_and_each_gets_its_own_answer(domain, reader):
    domain.person("carol")
    resolver, paths = reader(domain.url)
    found = await asyncio.gather(*map(resolver.by_address, addresses := ["bob@a.test", "carol@a.test"]))
    assert ([each.address for each in found], paths) == (addresses, [WELL_KNOWN, LOOKUP])


async def test_behind_a_static_file_it_takes_two_and_the_site_is_told_only_the_first_time(site, reader):
    pins = MemoryPins()
    for _ in range(2):
        resolver, paths = reader(site.url, pins)
        await resolver.by_address("bob@a.test")
        assert paths == [WELL_KNOWN, DESCRIPTOR]
    assert list(map(bool, site.openings)) == [True, False]


async def test_the_web_site_cannot_refuse_a_name_for_the_directory(domain, site, reader):
    problem = Problem(code="name_unknown", detail="Forged.", retryable=False)
    descriptor = domain.folder.descriptor().data
    site.answer = lambda opening: Introduction(descriptor=descriptor, opening=opening, problem=problem).encode()
    resolver, paths = reader(site.url)
    assert (await resolver.by_address("bob@a.test")).address == "bob@a.test"
    assert paths == [WELL_KNOWN, LOOKUP]


async def test_a_plain_file_keeps_its_own_limit(domain, site, reader):
    site.answer = lambda _: domain.folder.well_known.read_bytes() + b" " * 4096
    with refused("response_invalid"):
        await reader(site.url)[0].by_address("bob@a.test")


async def test_an_introduction_is_held_to_the_pinned_authority(domain, world, reader):
    [impostor] = world.start(world.domain("a.test", url=domain.url, port=free_port()))
    pins = MemoryPins({"a.test": impostor.folder.descriptor().data})
    resolver, paths = reader(domain.url, pins)
    with refused("authority_changed"):
        await resolver.by_address("bob@a.test")
    assert (paths, pins.histories) == ([WELL_KNOWN], {})


async def test_a_server_that_never_sees_the_opening_is_asked_as_before(world, reader):
    with Proxy() as proxy:  # it passes no header on
        [domain] = world.start(world.domain("a.test", url=proxy.url, port=proxy.target))
        async with Client(Account.create()) as bob:
            await bob.join(domain.invite("bob"))
        resolver, paths = reader(domain.url)
        await resolver.by_address("bob@a.test")
        assert paths == [WELL_KNOWN, DESCRIPTOR, LOOKUP]


@pytest.mark.parametrize("opening", ["", "not hex", "a0", "ff" * 2000])
def test_a_faulty_opening_gets_the_plain_file(domain, opening):
    assert get(domain.url + WELL_KNOWN, headers={HEADER: opening}) == get(domain.url + WELL_KNOWN)
