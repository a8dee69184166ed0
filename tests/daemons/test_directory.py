import asyncio
import json
import urllib.error
import urllib.request

import pytest

from federation import Account, Client, TidingsError, clock
from federation.core.entries import sign_entry
from federation.core.history import judge_history
from federation.core.invite import Invite
from federation.core.keys import PrivateKey
from federation.core.requests import Attested, Lookup
from tests.kit import append, refused, rotated


async def join(invite):
    async with Client(Account.create()) as client:
        return await client.join(invite)


async def test_an_invite_is_for_one_name_one_principal_and_a_time(domains):
    a, _ = domains
    invite, spare = a.invite("Alice@A.test"), a.invite("alice")
    async with Client(Account.create()) as alice:
        assert (await alice.join(invite)).address == "alice@a.test"
        assert (await alice.join(invite)).address == "alice@a.test", "after a lost answer"
    for text, code in (
        (invite, "invite_used"),
        (spare, "name_taken"),
        (a.invite(seconds=-1), "invite_expired"),
        (Invite.parse(a.invite()).model_copy(update={"name": "chief"}).text(), "invite_invalid"),
        (Invite.parse(a.invite()).model_copy(update={"secret": bytes(32)}).text(), "invite_invalid"),
        (Invite.parse(a.invite()).model_copy(update={"authority": bytes(32)}).text(), "authority_changed"),
    ):
        with refused(code):
            await join(text)
    with refused("name_taken"):
        a.invite("ALICE")
    with a.folder.directory() as db:
        stored = db.execute("SELECT * FROM invites").fetchall()
    assert stored
    assert not any(Invite.parse(spare).secret in row for row in stored)


async def test_racing_for_one_invite_has_one_winner(domains):
    invite = domains[0].invite()
    outcomes = await asyncio.gather(*(join(invite) for _ in range(6)), return_exceptions=True)
    assert sorted(getattr(outcome, "code", "") for outcome in outcomes) == [""] + ["invite_used"] * 5


async def test_a_history_that_names_another_home_is_not_registered(domains):
    a, b = domains
    async with await a.client() as alice:
        with refused("attestation_not_home"):
            await alice.join(b.invite())


async def test_racing_appends_have_one_winner_who_may_repeat(domains):
    async with await domains[0].client() as alice:
        rivals = [rotated(alice.account.principal, ["signing"], clock.now()).history for _ in range(8)]
        outcomes = await asyncio.gather(*(append(alice, h) for h in rivals), return_exceptions=True)
        [winner] = [outcome for outcome in outcomes if not isinstance(outcome, TidingsError)]
        assert [outcome.code for outcome in outcomes if outcome is not winner] == ["head_conflict"] * 7
        assert (await append(alice, winner.history)).history.head == winner.history.head


async def test_future_times_are_refused_and_old_ones_are_not(domains):
    async with await domains[0].client() as alice:
        principal = alice.account.principal
        with refused("clock_skew"):
            await append(alice, rotated(principal, ["signing"], clock.now() + 600).history)
        old = rotated(principal, ["signing"], clock.now() - 10**7).history
        assert (await append(alice, old)).history.head == old.head


async def test_a_recovery_overrides_a_thief_who_has_used_up_the_rate(domains):
    async with await domains[0].client() as alice:
        own = stolen = alice.account.principal
        with refused("rate_limited"):
            for _ in range(200):
                stolen = rotated(stolen, ["root"], clock.now())
                await append(alice, stolen.history)
        root, *others = map(PrivateKey.generate, ("root", "signing", "encryption"))
        keys = [key.public for key in (alice.account.recovery, root, *others)]
        step = {"action": "recover", "position": 2, "previous": own.history.head, "since": 0, "keys": keys}
        entry = sign_entry(own.history.current.model_copy(update=step), alice.account.recovery, root)
        recovered = judge_history(own.history, [entry], clock.now())
        shown = (await append(alice, recovered)).history
        assert (shown.head, shown.links[-1].is_stamped_by(own.history.current.home)) == (recovered.head, True)


async def test_a_lookup_gives_only_the_entries_that_the_caller_lacks(domains):
    async with await domains[0].client() as alice:
        history = alice.account.principal.history
        for head, lacking in ((None, 0), (bytes(32), 0), (history.principal, 1), (history.head, 2)):
            lookup = Lookup(principal=history.principal, head=head).encode()
            answer = await alice.resolver.domains.call("a.test", "directory", "lookup", lookup, Attested)
            assert answer.entries == history.entries[lacking:]
        with refused("name_unknown"):
            await alice.resolve("nobody@a.test")
        with refused("principal_unknown"):
            await alice.resolver.by_principal(bytes(32), "a.test")


@pytest.mark.parametrize(
    ("path", "body", "status", "code"),
    [
        ("/v1/directory/lookup", b"{}", 400, "cbor_malformed"),
        ("/v1/directory/lookup", b"\xa0", 400, "object_invalid"),
        ("/v1/directory/lookup", bytes(5000), 413, "request_too_large"),
        ("/v1/directory/lookup", None, 404, "request_unknown"),
        ("/v2", b"", 404, "request_unknown"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_every_error_is_a_problem_with_a_code(domains, path, body, status, code):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as caught:
        opener.open(domains[0].url + path, body)
    problem = json.load(caught.value)
    assert caught.value.headers.get_content_type() == "application/problem+json"
    assert (caught.value.code, problem["status"], problem["code"]) == (status, status, code)
    assert isinstance(problem["retryable"], bool)
    assert json.load(opener.open(domains[0].url + "/healthz")) == {"ok": True}
