"""Each fault is real: a clock that is off, a certificate that has expired, a proxy that is set up wrongly."""

from datetime import UTC, datetime

import pytest

from tests.operating.test_replicas import person
from tests.servers import Authority, Nginx
from tests.world import run


@pytest.fixture
def site(world):
    """Alice is at a.test, and Bob at b.test, which is behind nginx."""
    with Nginx(world.folder) as nginx:
        authority, a = Authority(world.folder), world.domain("a.test")
        quota = {"mailbox": {"envelopes": 2}}
        b = world.domain("b.test", apart=True, url=nginx.url, relay_url=nginx.url, relay=quota)
        for domain in (a, b):
            authority.trust(domain.folder.path)
        world.start(a, b)
        b.proxy = lambda *changes: nginx.start([b.port], [b.relay_port], *changes)
        b.proxy()
        b.authority, b.alice, b.bob, b.other = authority, person(a, authority), person(b, authority), a
        yield b


def faults(result):
    assert result["ok"] == all(step["ok"] for step in result["steps"]) == ("error" not in result)
    assert all(step["remedy"] for step in result["steps"] if not step["ok"])
    return [(step["step"], step["code"], step["side"]) for step in result["steps"] if not step["ok"]]


def from_alice(site):
    return faults(site.alice.call("doctor", address=site.bob.address))


def test_all_is_well_and_then_the_proxy_is_set_up_wrongly(site):
    well = site.alice.cli("doctor", site.bob.address)
    wanted = {"well_known", "tls", "descriptor", "directory", "clock", "lookup", "relay", "body_limit", "mailbox"}
    wanted.add("connection")
    assert ({step["step"] for step in well["steps"] if step["domain"] == "b.test"}, faults(well)) == (wanted, [])
    assert faults(site.cli("doctor", "a.test", "--quick")) == []
    assert not any(step["remedy"] for step in well["steps"])
    site.proxy(("proxy_set_header Upgrade $http_upgrade;", ""))
    slower = site.alice.call("doctor", address=site.bob.address)
    [advised] = (step for step in slower["steps"] if step["remedy"])
    assert (advised["step"], "WebSocket" in advised["remedy"], faults(slower)) == ("connection", True, [])
    where = "location / {"
    for change, fault in (
        ((where, f"location /.well-known/ {{ return 404; }} {where}"), ("well_known", "response_invalid")),
        ((where, f"location /.well-known/ {{ return 301 /www; }} {where}"), ("well_known", "redirect_refused")),
        (("client_max_body_size 5m", "client_max_body_size 512k"), ("body_limit", "request_too_large")),
    ):
        site.proxy(change)
        assert from_alice(site) == faults(site.cli("doctor", "--quick", status=1)) == [(*fault, "b.test")]
    site.proxy(("proxy_read_timeout 70s", "proxy_read_timeout 1s"))
    assert faults(site.bob.call("doctor")) == [("long_poll", "response_invalid", "b.test")]


def test_an_expired_certificate(site):
    site.authority.issue(not_before=datetime(2020, 1, 1, tzinfo=UTC), not_after=datetime(2021, 1, 1, tzinfo=UTC))
    site.proxy()
    assert from_alice(site) == [("tls", "tls_failed", "b.test")]
    assert b"certificate has expired" in run("doctor", site.bob.address, "--home", site.alice.home).stdout


def test_a_wrong_clock_here_or_there(site):
    ours = site.alice.cli("doctor", site.bob.address, clock=-600, status=1)
    assert set(faults(ours)) == {("clock", "clock_wrong", "this machine")}
    site.relay.stop(), site.relay.start(clock=600)
    assert from_alice(site) == [("clock", "clock_wrong", "b.test")]


def test_a_changed_authority_key(site):
    site.bob.send(site.alice), site.alice.sync()
    site.cli("rotate", "authority", "--lost")
    assert (
        from_alice(site)
        == faults(site.other.cli("doctor", "b.test", status=1))
        == [("descriptor", "authority_changed", "b.test")]
    )


def test_a_full_mailbox_and_a_relay_that_is_down(site):
    site.alice.send(site.bob), site.alice.send(site.bob)
    assert from_alice(site) == [("mailbox", "quota_exceeded", "b.test")]
    assert faults(site.cli("doctor", "--quick", status=1)) == [("mailbox", "quota_exceeded", site.bob.address)]
    site.relay.stop()
    assert from_alice(site) == [("relay", "response_invalid", "b.test")]
    site.directory.stop()
    [failed] = (step for step in site.alice.call("doctor", address=site.bob.address)["steps"] if not step["ok"])
    assert "the daemon behind it does not" in failed["remedy"]


def test_a_full_relay(world):
    [b] = world.start(world.domain("b.test", relay={"total": {"envelopes": 1}}))
    b.person().send(b.person())
    assert faults(b.cli("doctor", status=1)) == [("mailbox", "quota_exceeded", "this machine")]
