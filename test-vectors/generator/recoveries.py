"""Vectors of "Rival recoveries" in `specs/principals.md`. Alice lives at A, and a thief has her old recovery file."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import cbor2

from generator.cast import ALICE, A, B, Domain, History, created
from generator.vector import Outcome, Vector, Vectors
from generator.wire import ABSENT, DAY, NOW, Map, changed, encode, flipped, sign

C, D, W = Domain("c.example"), Domain("d.example"), Domain("w.example")
_LAPSED = NOW + 30 * DAY + 1
_VOID, _FORK = "recovery_void", "history_fork"


def stamped(history: History, by: Domain, time: int = NOW - 100, witnesses: Any = None, **changes: Any) -> History:
    """With a directory's stamp on its last entry."""
    acceptance = sign("acceptance", changed({"entry": history.head, "time": time}, changes), by.attester)
    parts = {"acceptance": acceptance, "descriptor": by.descriptor(**({"witnesses": witnesses} if witnesses else {}))}
    return replace(history, bundles=[*history.bundles[:-1], encode(cbor2.loads(history.bundles[-1]) | parts)])


def owners(after: History = ALICE, **how: Any) -> History:
    """A recovery that replaces the recovery key."""
    return after.reset("recover", "recovery", **how)


def thiefs(after: History = ALICE, *also: str, **how: Any) -> History:
    return replace(after, who="thief").reset("recover", *also, **how)


def _shows(at: Domain, history: History, now: int = NOW, attested: History | None = None, **described: Any) -> Map:
    attestation = at.attestation(attested or history, name="alice", time=now, expires=now + 300)
    given = {"domain": at.name, "descriptor": at.descriptor(**described), "attestation": attestation}
    return {"now": now, **given, "entries": history.bundles}


def _mirrors(history: History | None, witness: Domain = W) -> Map:
    return {"now": NOW, "witness": witness.name, "entries": history.bundles if history else []}


def _holds(history: History, *homes: Domain, provisional: bool = False, witnesses: list[str] | None = None) -> Map:
    arbiters = {"homes": sorted(each.name for each in homes), "witnesses": witnesses or []}
    return {"head": history.head, "provisional": provisional, **arbiters}


def _vector(what: str, outcome: Outcome, *steps: Map, chosen: Map | None = None) -> Vector:
    return Vector("arbitration", what, {"chosen": chosen or {}, "steps": list(steps)}, outcome)


def hearings() -> Vectors:
    at_home, away = stamped(owners(), A), owners(to=B)
    left, waiting = _shows(B, stamped(away, B)), _holds(away, A, provisional=True)
    yield _vector("logged at its previous home", _holds(at_home), _shows(A, at_home))
    yield _vector("shown by its previous home with no stamp", _holds(at_home), _shows(A, owners()))
    yield _vector("provisional until the previous home is heard", waiting, left)
    yield _vector("provisional without end", waiting, left, _shows(B, away, _LAPSED))
    yield _vector("accepted and not yet heard", _holds(away, A), _shows(B, stamped(away, A)))
    yield _vector("gains its acceptance", _holds(away, A), left, _shows(B, stamped(away, A)))
    yield _vector("a stamp of another entry is none", waiting, _shows(B, stamped(away, A, entry=ALICE.head)))
    impostor = Domain(A.name)
    impostor.authority, impostor.attester = C.authority, C.attester
    yield _vector("a stamp under another authority is none", waiting, _shows(B, stamped(away, impostor)))
    yield _vector("an impostor is not heard", waiting, left, _shows(impostor, away))
    yield _vector("heard at the previous home", _holds(away), left, _shows(A, away))
    yield _vector("not heard if it attests another entry", waiting, left, _shows(A, away, attested=ALICE))
    yield _vector("not heard until it has logged it", waiting, left, _shows(A, ALICE))
    yield _vector("not heard if only the root went on", waiting, left, _shows(A, ALICE.then("signing")))
    moved = ALICE.then(to=C, accepted_by=A)
    yield _vector("a home passes its say to the next", _holds(away, C), left, _shows(A, moved))
    yield _vector("the homes that it overrides", _holds(at_home, C), _shows(C, moved), _shows(A, at_home))
    pointing = stamped(owners(), A, overrides=C.home)
    yield _vector("the home that its stamp overrides", _holds(at_home, C), _shows(A, pointing))
    told = _shows(A, stamped(away, A, overrides=C.home))
    yield _vector("the home to which an arbiter had pointed", _holds(away, C), _shows(B, stamped(away, A)), told)
    later = owners(moved)
    yield _vector("a home that was left lately", _holds(later, A), _shows(C, stamped(later, C)))
    yield _vector("no home that was left long before", _holds(later), _shows(C, stamped(later, C, _LAPSED), _LAPSED))
    yield _vector("any home that was left, if it is not accepted", _holds(later, A), _shows(C, later, _LAPSED))
    last_day = _shows(C, later, _LAPSED - 1)
    yield _vector("arbiters stay for thirty days", _holds(later, A), _shows(C, later), last_day)
    yield _vector("arbiters lapse", _holds(later), _shows(C, later), _shows(C, later, _LAPSED))
    homes, wandering = [A, *(Domain(f"h{number}.example") for number in range(5))], ALICE
    for old, new in pairwise(homes):
        wandering = wandering.then(to=new, accepted_by=old)
    far = owners(wandering)
    yield _vector("the four earliest homes", _holds(far, *homes[:4]), _shows(homes[-1], far))
    watched, witnessed = _holds(at_home, witnesses=[W.name]), _shows(A, stamped(owners(), A, witnesses=[W.name]))
    yield _vector("the witnesses in its stamp", watched, witnessed)
    yield _vector("the witnesses of the home that answers", watched, _shows(A, owners(), witnesses=[W.name]))
    yield _vector("a witness with nothing is heard", _holds(at_home), witnessed, _mirrors(None))
    yield _vector(
        "a witness gives nothing past a recovery", _holds(at_home), witnessed, _mirrors(at_home.then("signing"))
    )


def rivals() -> Vectors:
    genuine, rival = stamped(owners(), A), thiefs(to=B)
    first, stolen = _shows(A, genuine), _shows(B, rival)
    yield _vector("a replaced file is void", _VOID, first, stolen)
    yield _vector("void at the home itself", _VOID, first, _shows(A, stamped(thiefs(), A, NOW - 200)))
    yield _vector("void from before the first home", _VOID, first, _shows(B, thiefs(created("alice"), to=B)))
    yield _vector("a final recovery that kept its key", _FORK, _shows(A, ALICE.reset("recover")), stolen)
    yield _vector("the previous home displaces a provisional one", _holds(genuine), stolen, first)
    yield _vector("even after thirty days", _holds(genuine), stolen, _shows(A, genuine, _LAPSED))
    yield _vector("even with no stamp", _holds(genuine), stolen, _shows(A, owners()))
    away = owners(to=C)
    yield _vector("anyone may pass on the stamp", _holds(away, A), stolen, _shows(C, stamped(away, A)))
    yield _vector("a witness may pass on the stamp", _holds(genuine, A), stolen, _mirrors(genuine))
    yield _vector("with no arbiter the first stands", _FORK, stolen, _shows(C, stamped(away, C)))
    yield _vector("a witness alone is no arbiter", _holds(rival, A, provisional=True), stolen, _mirrors(away))
    spoilt = cbor2.loads(stamped(away, A).bundles[-1])
    spoilt["acceptance"] = flipped(spoilt["acceptance"], -40)
    yield _vector(
        "a forged stamp is none", _FORK, stolen, _shows(C, replace(away, bundles=[*ALICE.bundles, encode(spoilt)]))
    )
    returned = _shows(B, stamped(rival, A, NOW - 200))
    yield _vector("what was given up does not come back", _VOID, stolen, _shows(C, stamped(away, A)), _shows(A, rival))
    back = _holds(rival, A)
    yield _vector("unless it was accepted first", back, stolen, _shows(C, stamped(away, A)), returned)
    kept, second = stamped(ALICE.reset("recover"), A), stamped(thiefs(), A, NOW - 200)
    yield _vector(
        "a hearing reopens for a home that has accepted both", _holds(second), _shows(A, kept), _shows(A, second)
    )
    yield _vector(
        "no hearing reopens without the first one's stamp",
        _FORK,
        _shows(A, stamped(ALICE.reset("recover"), C)),
        _shows(A, second),
    )
    accepted = _shows(C, stamped(away, A))
    yield _vector("an earlier stamp wins", _holds(rival, A), accepted, returned)
    yield _vector("a stamp of the same second loses", _VOID, accepted, _shows(B, stamped(rival, A)))
    yield _vector("no stamp loses to an acceptance", _VOID, accepted, _shows(A, thiefs()))
    gone, late = _shows(C, away), NOW + 60
    yield _vector(
        "logged after the reader saw the key replaced", _VOID, gone, _shows(A, stamped(thiefs(), A, late), late)
    )
    yield _vector(
        "logged as the reader saw the key replaced",
        _holds(thiefs()),
        gone,
        _shows(A, stamped(thiefs(), A, NOW), late),
    )
    moved = stamped(owners(ALICE.then(to=C, accepted_by=A)), C)
    yield _vector("a home to which the arbiter let it move", _holds(moved, A), stolen, _shows(C, moved))
    rootless = thiefs(created("alice"), to=B)
    yield _vector("any first home, if the rival had none", _holds(genuine), _shows(B, rootless), first)
    yield _vector("unless that hearing has lapsed", _FORK, _shows(B, rootless), _shows(A, genuine, _LAPSED))
    taken = stamped(thiefs(ALICE.then(to=D, accepted_by=A)), D)
    earlier = _shows(A, stamped(owners(), A, NOW - 200))
    yield _vector("a home that a thief has left", _holds(genuine), _shows(D, taken), earlier)
    lying = _shows(A, stamped(thiefs(), A, NOW - 200, [W.name]))
    yield _vector("a witness decides between one home's two", _holds(genuine), lying, _mirrors(genuine))
    yield _vector("only that home's witness does", _holds(thiefs(), witnesses=[W.name]), lying, _mirrors(genuine, C))
    watched = _shows(C, stamped(away, A, witnesses=[W.name]))
    yield _vector("its times prove nothing while a witness is unheard", _VOID, watched, returned)


def edges() -> Vectors:
    away, rival, chosen = owners(to=C), thiefs(to=B), {A.name: [W.name]}
    gone, accepted = _shows(C, away), _shows(C, stamped(away, A))
    waiting, watched = _holds(away, A, provisional=True), _holds(away, witnesses=[W.name])
    twin = Domain(D.name)
    twin.authority, twin.attester = A.authority, A.attester
    yield _vector("a stamp of another domain with the same keys is none", waiting, _shows(C, stamped(away, twin)))
    bare = encode(changed(cbor2.loads(stamped(away, A).bundles[-1]), {"consent": ABSENT}))
    yield _vector(
        "no acceptance from an unsound bundle", waiting, gone, _shows(C, replace(away, bundles=[*ALICE.bundles, bare]))
    )
    backdated, returned = _shows(C, stamped(away, A, NOW - 300)), _shows(B, stamped(rival, A, NOW - 200))
    yield _vector("an acceptance is not replaced", _holds(rival, A), accepted, backdated, returned)
    yield _vector("no entries from a home that is behind", waiting, gone, _shows(A, ALICE) | {"entries": []})
    moved = ALICE.then(to=C, accepted_by=A)
    yield _vector("a pointer may attest an earlier entry", _holds(moved), _shows(A, moved, attested=ALICE))
    yield _vector("a home that shows a void rival is heard", _holds(away), accepted, _shows(A, thiefs()), accepted)
    yield _vector(
        "the witnesses of a previous home that is heard later", watched, gone, _shows(A, away, witnesses=[W.name])
    )
    later = owners(moved)
    yield _vector(
        "no witnesses of another arbiter", _holds(later), _shows(C, later), _shows(A, later, witnesses=[W.name])
    )
    yield _vector("the witnesses that the reader has chosen", watched, gone, _shows(A, away), chosen=chosen)
    yield _vector("a chosen witness alone is no arbiter", waiting, gone, _mirrors(rival), chosen=chosen)
    unheard = _holds(rival, A, witnesses=[W.name])
    yield _vector("a stamp beats a provisional one at once", unheard, gone, returned, chosen=chosen)
    taken = _shows(D, stamped(thiefs(ALICE.then(to=D, accepted_by=A)), D, witnesses=[W.name]))
    earlier = _shows(A, stamped(owners(), A, NOW - 200))
    yield _vector("witnesses do not hold up another home's stamp", _holds(owners()), taken, earlier)
    late, keeping = _shows(B, stamped(rival, A, NOW + 60), NOW + 200), ALICE.reset("recover", to=C)
    yield _vector("the first sight of a replacement counts", _VOID, gone, _shows(C, away, NOW + 120), late)
    yield _vector(
        "even against a later acceptance", _VOID, gone, _shows(C, stamped(away, A, NOW + 120), NOW + 120), late
    )
    yield _vector("a file that was kept is not void", _holds(rival, A), _shows(C, keeping), late)
    stolen, ours = thiefs(moved, to=B), _shows(C, later)
    yield _vector("an earlier home vouches for a rival", _holds(stolen), ours, _shows(A, stolen))
    yield _vector("but not for one that was given up", _VOID, _shows(B, stolen), ours, _shows(A, stolen))
    kept, other = stamped(moved.reset("recover"), C), _shows(C, stamped(thiefs(moved), A, NOW - 200))
    yield _vector("no hearing reopens for another home's stamp", _FORK, _shows(C, kept), _shows(A, kept), other)
    yield _vector("a pointer brings a move", _holds(moved), _shows(A, ALICE), _shows(A, moved))
