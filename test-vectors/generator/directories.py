"""Vectors of what a directory does with requests, in `specs/directory.md` and "The log" in `transparency.md`."""

from typing import Any

from generator.cast import ALICE, BOB, GENERATION, MALLORY, A, B, Domain, History, created
from generator.recoveries import C, owners, stamped, thiefs
from generator.tree import leaf
from generator.vector import Outcome, Vector, Vectors
from generator.wire import DAY, NOW, Key, Map, encode, noise

_INVITES = [
    {"name": name, "secret": noise(f"invite {label}"), "expires": expires}
    for label, name, expires in (
        ("alice", "alice", NOW + 3600),
        ("alice again", "alice", NOW + 3600),
        ("alicia", "alicia", NOW + 3600),
        ("old", "alice", NOW - 3600),
    )
]
_ROTATED = ALICE.then("signing")
_MOVED = ALICE.then(to=B)  # the directory adds its acceptance


def _step(operation: str, **fields: Any) -> Map:
    return {"operation": operation, "data": encode(fields)}


def _register(history: History = ALICE, name: str = "alice", invite: str = "", **changes: Any) -> Map:
    fields = {"name": name, "secret": noise(f"invite {invite or name}"), "entries": history.bundles}
    return _step("register", **fields | {"claim": history.claim(A, name=name)} | changes)


def _append(history: History, count: int = 1) -> Map:
    return _step("append", principal=history.principal, entries=history.bundles[-count:])


def _attested(history: History, size: int, **changes: Any) -> Map:
    """`size` is the log's: a leaf for each entry that was stored, and for each binding and release."""
    said = {"head": history.head, "name": "alice", "entries": len(history.bundles), "size": size, "prefixes": []}
    return said | {"stamp": None} | changes


def _stamp(by: Domain = A, time: int = NOW, overrides: Domain | None = None) -> Map:
    return {"by": by.name, "time": time, "overrides": overrides and overrides.name}


def _vector(what: str, outcome: Outcome, *steps: Map) -> Vector:
    given = {"now": NOW, "domain": A.name, "descriptor": A.descriptor(), "seed": A.attester.seed, "invites": _INVITES}
    return Vector("directory", what, given | {"steps": list(steps)}, outcome)


def registrations() -> Vectors:
    def vet(invite: str = "alice", name: str = "alice", of: History = ALICE) -> Map:
        return _step("vet", name=name, secret=noise(f"invite {invite}"), principal=of.principal)

    joined, heir = _register(), Key("a.example authority 2", "authority")
    yield _vector("vet", {}, vet())
    yield _vector("vet spends nothing", _attested(ALICE, 3), vet(of=MALLORY), joined)
    yield _vector("vet an unknown invite", "invite_invalid", vet("unknown"))
    yield _vector("vet another name", "invite_invalid", vet(name="alicia"))
    yield _vector("vet an expired invite", "invite_expired", vet("old"))
    yield _vector("vet a used invite", "invite_used", joined, vet(of=MALLORY))
    yield _vector("vet a taken name", "name_taken", joined, vet("alice again", of=MALLORY))
    yield _vector("register", _attested(ALICE, 3), joined)
    yield _vector("register again", _attested(ALICE, 3), joined, joined)
    yield _vector("register another name", _attested(ALICE, 5, name="alicia"), joined, _register(name="alicia"))
    yield _vector("register again a released name", "invite_used", joined, _register(name="alicia"), joined)
    arrived = BOB.then(to=A, accepted_by=B)
    yield _vector("register after a move", _attested(arrived, 4, stamp=_stamp(B, NOW - DAY)), _register(arrived))
    yield _vector("register with an unknown invite", "invite_invalid", _register(invite="unknown"))
    yield _vector("register with an expired invite", "invite_expired", _register(invite="old"))
    yield _vector("register with a used invite", "invite_used", joined, _register(MALLORY))
    yield _vector("register a taken name", "name_taken", joined, _register(MALLORY, invite="alice again"))
    yield _vector("register a forged history", "key_unknown", _register(ALICE.then(signer=MALLORY.keys["root"])))
    yield _vector("register less than it has", "history_rollback", _register(_ROTATED), _register(name="alicia"))
    yield _vector("register with no home", "attestation_not_home", _register(created("alice")))
    yield _vector("register with another home", "attestation_not_home", _register(BOB))
    unknown = created("alice").then("root", to=A, home=A.home | {"authority": heir.kid})
    yield _vector("register under another authority", "attestation_not_home", _register(unknown))
    for what, code, claim in (
        ("by a stranger", "key_unknown", ALICE.claim(A, MALLORY.keys["root"])),
        ("by the signing key", "key_wrong_purpose", ALICE.claim(A, ALICE.keys["signing"])),
        ("by a former root", "key_inactive", ALICE.claim(A, created("alice").keys["root"])),
        ("of another name", "claim_invalid", ALICE.claim(A, name="alicia")),
        ("at another domain", "claim_invalid", ALICE.claim(B)),
        ("for another head", "claim_invalid", ALICE.claim(A, head=ALICE.principal)),
    ):
        yield _vector(f"register with a claim {what}", code, _register(claim=claim))


def appends() -> Vectors:
    joined, rotated, recovered = _register(), _append(_ROTATED), ALICE.reset("recover")
    yield _vector("append", _attested(_ROTATED, 4), joined, rotated)
    yield _vector("append again", _attested(_ROTATED, 4), joined, rotated, rotated)
    yield _vector("append a move", _attested(_MOVED, 4, stamp=_stamp()), joined, _append(_MOVED))
    yield _vector(
        "append a recovery over the head", _attested(recovered, 5, stamp=_stamp()), joined, rotated, _append(recovered)
    )
    yield _vector(
        "append a recovery after a move",
        _attested(recovered, 5, stamp=_stamp(overrides=B)),
        joined,
        _append(_MOVED),
        _append(recovered),
    )
    run = _ROTATED.reset("recover")
    yield _vector("append a run that ends in a recovery", _attested(run, 5, stamp=_stamp()), joined, _append(run, 2))
    yield _vector("append for a stranger", "principal_unknown", rotated)
    yield _vector("append at a taken position", "head_conflict", joined, rotated, _append(ALICE.then("encryption")))
    yield _vector("append two entries", "head_conflict", joined, _append(_ROTATED.then("encryption"), 2))
    yield _vector("append after a move", "moved", joined, _append(_MOVED), _append(_MOVED.then("signing")))
    yield _vector("append a forged entry", "key_unknown", joined, _append(ALICE.then(signer=MALLORY.keys["root"])))


def recoveries() -> Vectors:
    joined, replacing, keeping = _register(), owners(), ALICE.reset("recover")
    yield _vector("append a void recovery", "recovery_void", joined, _append(replacing), _append(thiefs()))
    yield _vector("append a second rival", "history_fork", joined, _append(keeping), _append(thiefs()))
    fresh = _attested(keeping, 4, stamp=_stamp())
    yield _vector("append a recovery under another's stamp", fresh, joined, _append(stamped(keeping, C)))
    arrived, rival = owners(BOB, to=A), thiefs(BOB, to=C)
    provisional, accepted = _register(arrived), stamped(arrived, B)
    yield _vector("register a provisional recovery", _attested(arrived, 4, stamp=_stamp()), provisional)
    kept = _attested(arrived, 4, stamp=_stamp(B, NOW - 100))
    yield _vector("register an accepted recovery", kept, _register(accepted))
    yield _vector("append a recovery's acceptance", kept, provisional, _append(accepted))
    own = _attested(arrived, 4, stamp=_stamp())
    yield _vector("append a recovery again under another's stamp", own, provisional, _append(stamped(arrived, C)))
    yielded = _attested(rival, 5, stamp=_stamp(B, NOW - 100))
    yield _vector("append a rival that was stamped first", yielded, provisional, _append(stamped(rival, B)))
    later = _append(stamped(rival, B, NOW + 50)) | {"after": 60}
    yield _vector("append a rival that was stamped later", "recovery_void", provisional, later)
    yield _vector("append a rival with no stamp", "history_fork", provisional, _append(rival))
    yield _vector(
        "append a rival of an accepted one", "recovery_void", _register(accepted), _append(stamped(rival, B, NOW - 200))
    )


def readings() -> Vectors:
    def lookup(**fields: Any) -> Map:
        return _step("lookup", principal=ALICE.principal, **fields)

    joined = _register()
    yield _vector("lookup by name", _attested(ALICE, 3), joined, _step("lookup", name="alice"))
    yield _vector("lookup after a known head", _attested(ALICE, 3, entries=1), joined, lookup(head=ALICE.principal))
    yield _vector("lookup after an unknown head", _attested(ALICE, 3), joined, lookup(head=_ROTATED.head))
    yield _vector("lookup proves what was seen", _attested(ALICE, 3, prefixes=[1, 2]), joined, lookup(seen=[2, 1]))
    yield _vector("lookup proves no size outside the log", _attested(ALICE, 3), joined, lookup(seen=[0, 4]))
    yield _vector("lookup an unknown name", "name_unknown", joined, _step("lookup", name="alicia"))
    yield _vector(
        "lookup a released name", "name_unknown", joined, _register(name="alicia"), _step("lookup", name="alice")
    )
    yield _vector("lookup an unknown principal", "principal_unknown", lookup())
    leaves = [leaf("entry", ALICE.principal, ALICE.head), leaf("bind", ALICE.principal, "alice")]
    leaves += [leaf("release", ALICE.principal, "alice"), leaf("bind", ALICE.principal, "alicia")]
    page = {"size": 5, "prefixes": [2, 5], "leaves": leaves}
    yield _vector("log from a leaf", page, joined, _register(name="alicia"), _step("log", start=1, seen=[2]))
    yield _vector("log with no leaves", {"size": 3, "prefixes": [], "leaves": []}, joined, _step("log"))


def reinstatements() -> Vectors:
    def reinstate(history: History = ALICE, signer: Key | None = None, **changes: Any) -> Map:
        attestation = A.attestation(ALICE, signer, **{"generation": GENERATION - 1, "time": NOW - 600} | changes)
        return _step("reinstate", attestation=attestation, entries=history.bundles)

    yield _vector("reinstate", _attested(ALICE, 3), reinstate())
    yield _vector("reinstate what it has", _attested(_ROTATED, 4), _register(_ROTATED), reinstate())
    yield _vector("reinstate a name since given away", _attested(ALICE, 5, name=None), _register(MALLORY), reinstate())
    yield _vector("reinstate from this generation", "not_restored", reinstate(generation=GENERATION))
    yield _vector("reinstate on another's attestation", "key_unknown", reinstate(signer=B.attester))
    yield _vector("reinstate past the attested head", "attestation_mismatch", reinstate(_ROTATED))
