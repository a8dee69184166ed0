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


def step(operation: str, **fields: Any) -> Map:
    return {"operation": operation, "data": encode(fields)}


def register(history: History = ALICE, name: str = "alice", invite: str = "", **changes: Any) -> Map:
    fields = {"name": name, "secret": noise(f"invite {invite or name}"), "entries": history.bundles}
    return step("register", **fields | {"claim": history.claim(A, name=name)} | changes)


def append(history: History, count: int = 1) -> Map:
    return step("append", principal=history.principal, entries=history.bundles[-count:])


def attested(history: History, size: int, **changes: Any) -> Map:
    """`size` is the log's: a leaf for each entry that was stored, and for each binding and release."""
    said = {"head": history.head, "name": "alice", "entries": len(history.bundles), "size": size, "prefixes": []}
    return said | {"stamp": None} | changes


def _stamp(by: Domain = A, time: int = NOW, overrides: Domain | None = None) -> Map:
    return {"by": by.name, "time": time, "overrides": overrides and overrides.name}


def served(what: str, outcome: Outcome, *steps: Map) -> Vector:
    given = {"now": NOW, "domain": A.name, "descriptor": A.descriptor(), "seed": A.attester.seed, "invites": _INVITES}
    return Vector("directory", what, given | {"steps": list(steps)}, outcome)


def registrations() -> Vectors:
    def vet(invite: str = "alice", name: str = "alice", of: History = ALICE) -> Map:
        return step("vet", name=name, secret=noise(f"invite {invite}"), principal=of.principal)

    joined, heir = register(), Key("a.example authority 2", "authority")
    yield served("vet", {}, vet())
    yield served("vet spends nothing", attested(ALICE, 3), vet(of=MALLORY), joined)
    yield served("vet an unknown invite", "invite_invalid", vet("unknown"))
    yield served("vet another name", "invite_invalid", vet(name="alicia"))
    yield served("vet an expired invite", "invite_expired", vet("old"))
    yield served("vet a used invite", "invite_used", joined, vet(of=MALLORY))
    yield served("vet a taken name", "name_taken", joined, vet("alice again", of=MALLORY))
    yield served("register", attested(ALICE, 3), joined)
    yield served("register again", attested(ALICE, 3), joined, joined)
    yield served("register another name", attested(ALICE, 5, name="alicia"), joined, register(name="alicia"))
    yield served("register again a released name", "invite_used", joined, register(name="alicia"), joined)
    arrived = BOB.then(to=A, accepted_by=B)
    yield served("register after a move", attested(arrived, 4, stamp=_stamp(B, NOW - DAY)), register(arrived))
    yield served("register with an unknown invite", "invite_invalid", register(invite="unknown"))
    yield served("register with an expired invite", "invite_expired", register(invite="old"))
    yield served("register with a used invite", "invite_used", joined, register(MALLORY))
    yield served("register a taken name", "name_taken", joined, register(MALLORY, invite="alice again"))
    yield served("register a forged history", "key_unknown", register(ALICE.then(signer=MALLORY.keys["root"])))
    yield served("register less than it has", "history_rollback", register(_ROTATED), register(name="alicia"))
    yield served("register with no home", "attestation_not_home", register(created("alice")))
    yield served("register with another home", "attestation_not_home", register(BOB))
    unknown = created("alice").then("root", to=A, home=A.home | {"authority": heir.kid})
    yield served("register under another authority", "attestation_not_home", register(unknown))
    for what, code, claim in (
        ("by a stranger", "key_unknown", ALICE.claim(A, MALLORY.keys["root"])),
        ("by the signing key", "key_wrong_purpose", ALICE.claim(A, ALICE.keys["signing"])),
        ("by a former root", "key_inactive", ALICE.claim(A, created("alice").keys["root"])),
        ("of another name", "claim_invalid", ALICE.claim(A, name="alicia")),
        ("at another domain", "claim_invalid", ALICE.claim(B)),
        ("for another head", "claim_invalid", ALICE.claim(A, head=ALICE.principal)),
    ):
        yield served(f"register with a claim {what}", code, register(claim=claim))


def appends() -> Vectors:
    joined, rotated, recovered = register(), append(_ROTATED), ALICE.reset("recover")
    yield served("append", attested(_ROTATED, 4), joined, rotated)
    yield served("append again", attested(_ROTATED, 4), joined, rotated, rotated)
    yield served("append a move", attested(_MOVED, 4, stamp=_stamp()), joined, append(_MOVED))
    yield served(
        "append a recovery over the head", attested(recovered, 5, stamp=_stamp()), joined, rotated, append(recovered)
    )
    yield served(
        "append a recovery after a move",
        attested(recovered, 5, stamp=_stamp(overrides=B)),
        joined,
        append(_MOVED),
        append(recovered),
    )
    run = _ROTATED.reset("recover")
    yield served("append a run that ends in a recovery", attested(run, 5, stamp=_stamp()), joined, append(run, 2))
    yield served("append for a stranger", "principal_unknown", rotated)
    yield served("append at a taken position", "head_conflict", joined, rotated, append(ALICE.then("encryption")))
    yield served("append two entries", "head_conflict", joined, append(_ROTATED.then("encryption"), 2))
    yield served("append after a move", "moved", joined, append(_MOVED), append(_MOVED.then("signing")))
    yield served("append a forged entry", "key_unknown", joined, append(ALICE.then(signer=MALLORY.keys["root"])))


def recoveries() -> Vectors:
    joined, replacing, keeping = register(), owners(), ALICE.reset("recover")
    yield served("append a void recovery", "recovery_void", joined, append(replacing), append(thiefs()))
    yield served("append a second rival", "history_fork", joined, append(keeping), append(thiefs()))
    fresh = attested(keeping, 4, stamp=_stamp())
    yield served("append a recovery under another's stamp", fresh, joined, append(stamped(keeping, C)))
    arrived, rival = owners(BOB, to=A), thiefs(BOB, to=C)
    provisional, accepted = register(arrived), stamped(arrived, B)
    yield served("register a provisional recovery", attested(arrived, 4, stamp=_stamp()), provisional)
    kept = attested(arrived, 4, stamp=_stamp(B, NOW - 100))
    yield served("register an accepted recovery", kept, register(accepted))
    yield served("append a recovery's acceptance", kept, provisional, append(accepted))
    own = attested(arrived, 4, stamp=_stamp())
    yield served("append a recovery again under another's stamp", own, provisional, append(stamped(arrived, C)))
    yielded = attested(rival, 5, stamp=_stamp(B, NOW - 100))
    yield served("append a rival that was stamped first", yielded, provisional, append(stamped(rival, B)))
    later = append(stamped(rival, B, NOW + 50)) | {"after": 60}
    yield served("append a rival that was stamped later", "recovery_void", provisional, later)
    yield served("append a rival with no stamp", "history_fork", provisional, append(rival))
    yield served(
        "append a rival of an accepted one", "recovery_void", register(accepted), append(stamped(rival, B, NOW - 200))
    )


def readings() -> Vectors:
    def lookup(**fields: Any) -> Map:
        return step("lookup", principal=ALICE.principal, **fields)

    joined = register()
    yield served("lookup by name", attested(ALICE, 3), joined, step("lookup", name="alice"))
    yield served("lookup after a known head", attested(ALICE, 3, entries=1), joined, lookup(head=ALICE.principal))
    yield served("lookup after an unknown head", attested(ALICE, 3), joined, lookup(head=_ROTATED.head))
    yield served("lookup proves what was seen", attested(ALICE, 3, prefixes=[1, 2]), joined, lookup(seen=[2, 1]))
    yield served("lookup proves no size outside the log", attested(ALICE, 3), joined, lookup(seen=[0, 4]))
    yield served("lookup an unknown name", "name_unknown", joined, step("lookup", name="alicia"))
    yield served(
        "lookup a released name", "name_unknown", joined, register(name="alicia"), step("lookup", name="alice")
    )
    yield served("lookup an unknown principal", "principal_unknown", lookup())
    leaves = [leaf("entry", ALICE.principal, ALICE.head), leaf("bind", ALICE.principal, "alice")]
    leaves += [leaf("release", ALICE.principal, "alice"), leaf("bind", ALICE.principal, "alicia")]
    page = {"size": 5, "prefixes": [2, 5], "leaves": leaves}
    yield served("log from a leaf", page, joined, register(name="alicia"), step("log", start=1, seen=[2]))
    yield served("log with no leaves", {"size": 3, "prefixes": [], "leaves": []}, joined, step("log"))


def reinstatements() -> Vectors:
    def reinstate(history: History = ALICE, signer: Key | None = None, **changes: Any) -> Map:
        attestation = A.attestation(ALICE, signer, **{"generation": GENERATION - 1, "time": NOW - 600} | changes)
        return step("reinstate", attestation=attestation, entries=history.bundles)

    yield served("reinstate", attested(ALICE, 3), reinstate())
    yield served("reinstate what it has", attested(_ROTATED, 4), register(_ROTATED), reinstate())
    yield served("reinstate a name since given away", attested(ALICE, 5, name=None), register(MALLORY), reinstate())
    yield served("reinstate from this generation", "not_restored", reinstate(generation=GENERATION))
    yield served("reinstate on another's attestation", "key_unknown", reinstate(signer=B.attester))
    yield served("reinstate past the attested head", "attestation_mismatch", reinstate(_ROTATED))
