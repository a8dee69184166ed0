"""Vectors of `specs/principals.md`."""

import cbor2

from generator.cast import ALICE, MALLORY, PURPOSES, A, B, History, created
from generator.vector import Vector, Vectors
from generator.wire import ABSENT, DAY, NOW, Key, Map, encode, flipped, noise, sign

_ROTATED = ALICE.then("signing")
_STOLEN = ALICE.then("root", "signing", "encryption")
_RECOVERED = ALICE.reset("recover")


def _vector(
    what: str,
    history: History,
    error: str | None = None,
    *,
    pinned: History | None = None,
    start: int = 0,
    limit: int = 10_000,
) -> Vector:
    given = {"now": NOW, "pinned": pinned.bundles if pinned else [], "offered": history.bundles[start:], "limit": limit}
    result = {"principal": history.principal, "head": history.head, "position": history.position}
    return Vector("history", what, given, error or result, history.bundles[-1])


def _installations(count: int) -> list[Map]:
    return [Key(f"installation {number}", "installation").listed for number in range(count)]


def _forged(history: History) -> History:
    bundle = cbor2.loads(history.bundles[-1])
    bundles = [*history.bundles[:-1], encode(bundle | {"entry": flipped(bundle["entry"], -40)})]
    return History(history.who, bundles, history.names, history.keys, history.place)


def entries() -> Vectors:
    listed, first = ALICE.listed(), created("alice")
    yield _vector("first entry", first)
    yield _vector("first home", ALICE)
    yield _vector("update with no home", first.then("signing"))
    yield _vector("rotation", ALICE.then("root", "signing", "encryption"))
    yield _vector("no installation", ALICE.then(keys=listed[:4]))
    yield _vector("most installations", ALICE.then(keys=listed[:4] + _installations(16)))
    yield _vector("another relay", ALICE.then(relay=B.name))
    yield _vector("ahead by the skew", ALICE.then(time=NOW + 120))
    yield _vector("older than its parent", ALICE.then(time=0))
    yield _vector("revocation", ALICE.reset("revoke"))
    yield _vector("restore since just now", ALICE.reset("restore", since=NOW, time=NOW))
    yield _vector("new recovery key", ALICE.reset("recover", "recovery"))
    yield _vector("bundle too large", ALICE.then(bundle=lambda _: {"padding": bytes(98_304)}), "object_too_large")
    for what, history in {
        "unknown action": ALICE.then(action="merge"),
        "first entry at position 1": created("alice", position=1),
        "first entry with a previous": created("alice", previous=noise("previous")),
        "first entry with a home": created("alice", to=A),
        "no previous": ALICE.then(previous=ABSENT),
        "short previous": ALICE.then(previous=ALICE.head[:-1]),
        "long previous": ALICE.then(previous=ALICE.head + b"\0"),
        "home without relay": ALICE.then(relay=ABSENT),
        "update with since": ALICE.then(since=0),
        "reset without since": ALICE.reset("revoke", since=ABSENT),
        "since after its time": ALICE.reset("revoke", since=NOW),
        "three keys": ALICE.then(keys=listed[:3]),
        "too many installations": ALICE.then(keys=listed[:4] + _installations(17)),
        "short encryption key": ALICE.then(keys=[*listed[:3], {"purpose": "encryption", "key": noise("short")}]),
    }.items():
        yield _vector(what, history, "object_invalid")
    yield _vector("position skips", ALICE.then(position=3), "history_broken")
    yield _vector("another previous", ALICE.then(previous=ALICE.principal), "history_broken")
    yield _vector("from the future", ALICE.then(time=NOW + 121), "clock_skew")
    yield _vector("no signing key", ALICE.then(keys=listed[:2] + listed[3:]), "entry_keys")
    yield _vector("two signing keys", ALICE.then(keys=[*listed, Key("spare", "signing").listed]), "entry_keys")
    yield _vector("a domain's key", ALICE.then(keys=[*listed, A.receipter.listed]), "entry_keys")
    yield _vector("a key twice", ALICE.then(keys=[*listed, listed[-1]]), "entry_keys")
    desk = {"owner": MALLORY.principal, "shared": True}
    yield _vector("notes a shared address", ALICE.then(workspace=desk))
    yield _vector("shared is no flag", ALICE.then(workspace=desk | {"shared": 1}), "object_invalid")
    yield _vector("a claim's assent is not judged", ALICE.then(workspace=desk | {"assent": b"for a restore"}))
    yield _vector("notes most removals", ALICE.then(removed=[bytes(32)] * 256))
    yield _vector("notes too many removals", ALICE.then(removed=[bytes(32)] * 257), "object_invalid")
    yield _vector("notes an empty list of removals", ALICE.then(removed=[]), "object_invalid")


def capabilities() -> Vectors:
    def vector(what: str, history: History, outcome: list[str] | None) -> Vector:
        result = "object_invalid" if outcome is None else {"capabilities": outcome}
        return Vector("capabilities", what, {"history": history.bundles}, result, history.bundles[-1])

    known, most = ["inquiry", "commitment"], [f"later_{number}" for number in range(64)]
    yield vector("none", ALICE, [])
    yield vector("null for absent", ALICE.then(capabilities=None), [])
    yield vector("listed", ALICE.then(capabilities=known), known)
    yield vector("in the first entry", created("alice", capabilities=known), known)
    yield vector("only the last entry counts", ALICE.then(capabilities=known).then("signing"), [])
    yield vector("most, all unknown", ALICE.then(capabilities=most), most)
    yield vector("too many", ALICE.then(capabilities=[*most, "inquiry"]), None)
    yield vector("in upper case", ALICE.then(capabilities=["Inquiry"]), None)
    yield vector("not a list", ALICE.then(capabilities="inquiry"), None)


def authority() -> Vectors:
    root, recovery, first = ALICE.keys["root"], ALICE.keys["recovery"], created("alice")
    yield _vector("first entry signed by another", created("alice", signer=MALLORY.keys["root"]), "key_unknown")
    yield _vector("signed by the signing key", ALICE.then(signer=ALICE.keys["signing"]), "key_unknown")
    yield _vector("signed by a former root", ALICE.then(signer=first.keys["root"]), "key_unknown")
    yield _vector("update signed by the recovery key", ALICE.then(signer=recovery), "key_unknown")
    yield _vector("recovery signed by the root", ALICE.reset("recover", signer=root), "key_unknown")
    yield _vector("forged", _forged(_ROTATED), "signature_invalid")
    yield _vector("root replaces the recovery key", ALICE.then("recovery"), "entry_recovery_key")
    yield _vector("a key comes back", _ROTATED.then(keys=ALICE.listed()), "entry_key_reused")
    repurposed = ALICE.listed(
        installation=Key(ALICE.keys["signing"].label, "installation"), signing=Key("new", "signing")
    )
    yield _vector("a key changes purpose", ALICE.then(keys=repurposed), "entry_key_reused")
    yield _vector("reset keeps a key", ALICE.then(*PURPOSES[1:4], action="revoke"), "entry_key_reused")
    new_root = ALICE.then("root").keys["root"]
    for what, consent in {
        "no consent": lambda _: {"consent": ABSENT},
        "consent by the old root": lambda name: {"consent": sign("consent", {"entry": name}, root)},
        "consent to another entry": lambda _: {"consent": sign("consent", {"entry": ALICE.head}, new_root)},
        "consent of another kind": lambda name: {"consent": sign("claim", {"entry": name}, new_root)},
    }.items():
        yield _vector(what, ALICE.then("root", bundle=consent), "entry_consent")


def moves() -> Vectors:
    heir = Key("a.example authority 2", "authority")
    handed_over = A.descriptor(heir, handovers=[A.handover(A.authority, heir)])
    yield _vector("move", ALICE.then(to=B, accepted_by=A))
    yield _vector(
        "move after a handover", ALICE.then(to=B, accepted_by=A, bundle=lambda _: {"descriptor": handed_over})
    )
    yield _vector("recovery to another home", ALICE.reset("recover", to=B))
    yield _vector("gives up its home", ALICE.then(home=ABSENT, relay=ABSENT, accepted_by=A), "move_unaccepted")
    yield _vector("new authority unaccepted", ALICE.then(home=A.home | {"authority": heir.kid}), "move_unaccepted")
    yield _vector("move accepted by the new home", ALICE.then(to=B, accepted_by=B), "move_unaccepted")
    for what, parts in {
        "move without acceptance": lambda _: {"acceptance": ABSENT},
        "move without descriptor": lambda _: {"descriptor": ABSENT},
        "move under another authority": lambda _: {"descriptor": A.descriptor(heir)},
        "move accepted by a revoked key": lambda _: {"descriptor": A.descriptor(keys=A.keys(revoked=True))},
        "move accepted too late": lambda _: {"descriptor": A.descriptor(keys=A.keys(not_after=NOW - DAY - 1))},
        "another move accepted": lambda _: {
            "acceptance": sign("acceptance", {"entry": ALICE.head, "time": NOW}, A.attester)
        },
    }.items():
        yield _vector(what, ALICE.then(to=B, accepted_by=A, bundle=parts), "move_unaccepted")


def pins() -> Vectors:
    longer = _ROTATED.then("encryption")
    yield _vector("only what is new", longer, pinned=ALICE, start=2)
    yield _vector("overlap", longer, pinned=_ROTATED, start=1)
    yield _vector("nothing new", ALICE, pinned=ALICE, start=2)
    yield _vector("pinned entries are not judged again", _forged(ALICE), pinned=ALICE)
    yield _vector("recovery overrides a longer branch", _RECOVERED, pinned=_STOLEN.then("signing"), start=2)
    yield _vector("recovery later in the branch", _ROTATED.reset("recover"), pinned=_STOLEN)
    yield _vector("at the limit", _ROTATED, limit=3)
    yield _vector("recovery past the limit", _RECOVERED, limit=2)
    yield _vector("past the limit", _ROTATED, "history_too_long", limit=2)
    yield _vector("empty", ALICE, "history_broken", start=2)
    yield _vector("no first entry", ALICE, "history_broken", start=1)
    yield _vector("gap", longer, "history_broken", pinned=ALICE, start=3)
    yield _vector("rollback", ALICE, "history_rollback", pinned=_ROTATED)
    yield _vector("fork", _STOLEN.then("signing"), "history_fork", pinned=_ROTATED)
    yield _vector("revocation overrides nothing", ALICE.reset("revoke"), "history_fork", pinned=_STOLEN)
    yield _vector("thief after the recovery", _STOLEN.then("signing"), "history_fork", pinned=_RECOVERED)
    yield _vector("two recoveries", _ROTATED.reset("recover"), "history_fork", pinned=_RECOVERED)
    yield _vector("another principal's recovery", MALLORY.reset("recover"), "history_fork", pinned=ALICE)
