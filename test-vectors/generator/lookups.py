"""Vectors of whole lookups, in "Lookups and attestations" in `specs/directory.md`."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from generator.cast import ALICE, GENERATION, MALLORY, A, B, Domain, History
from generator.recoveries import W, owners, stamped, thiefs
from generator.tree import checkpoint, inclusion, leaf, prefix
from generator.vector import Outcome, Vector, Vectors
from generator.wire import ABSENT, NOW, Map, changed, encode

_ELSEWHERE = [Domain(f"{letter}.example") for letter in "cdefghij"]
C = _ELSEWHERE[0]


@dataclass(frozen=True)
class Step:
    """One lookup, and the history that each domain shows. A domain that is left out is down."""

    asks: Map
    shown: dict[Domain, History]
    attested: Map | None = None
    """Changes to every attestation."""
    files: Map | None = None
    """By domain, what it serves in place of the usual, or besides."""


def by_name(address: str = "alice@a.example") -> Map:
    return {"address": address}


def by_principal(home: Domain = A) -> Map:
    return {"principal": ALICE.principal, "home": home.name}


def found(history: History, home: Domain, *asked: Domain, **changes: Any) -> Map:
    result = {"principal": history.principal, "head": history.head, "address": f"{history.who}@{home.name}"}
    return result | {"asked": sorted(each.name for each in {home, *asked})} | changes


def vector(what: str, outcome: Outcome, *steps: Step) -> Vector:
    """Each domain has one log, which grows by whatever it is about to show."""
    logs: dict[Domain, list[bytes]] = {}
    given = [
        step.asks
        | {"served": {at.name: _served(at, shown, step, logs.setdefault(at, [])) for at, shown in step.shown.items()}}
        for step in steps
    ]
    return Vector("lookup", what, {"now": NOW, "steps": given}, outcome)


def serving(shown: dict[Domain, History], log: list[bytes] | None = None, **attested: Any) -> Map:
    """What each of these domains serves, if its log has only that one principal. A `log` that is given grows."""
    step = Step({}, shown, attested)
    return {at.name: _served(at, history, step, [] if log is None else log) for at, history in shown.items()}


def _served(at: Domain, history: History, step: Step, log: list[bytes]) -> Map:
    before, head = len(log), leaf("entry", history.principal, history.head)
    binding = leaf("bind", history.principal, history.who, at.name)
    log += [
        each for each in (*(leaf("entry", history.principal, n) for n in history.names), binding) if each not in log
    ]
    attested: Map = {"binding": log.index(binding)} | (step.attested or {})
    answer = {
        "entries": history.bundles,
        "attestation": at.attestation(history, **attested),
        "checkpoint": checkpoint(log, origin=f"{at.name}/tidings/{GENERATION}", key=at.attester),
        "prefixes": [prefix(before, log)] if before else [],
        "head": inclusion(log.index(head), log),
        "name": inclusion(log.index(binding), log),
    }
    usual = {"authority": at.authority.kid, "descriptor": at.descriptor(), "lookup": encode(answer)}
    return changed(usual, (step.files or {}).get(at.name, {}))


def _wandering(*homes: Domain) -> dict[Domain, History]:
    """What each of Alice's homes knows, after she has moved from each to the next."""
    known, history = {}, ALICE
    for left, reached in pairwise(homes):
        known[left] = known[reached] = history = history.then(to=reached, accepted_by=left)
    return known


def names() -> Vectors:
    mismatch, nameless = "attestation_mismatch", {"name": ABSENT, "binding": ABSENT}
    yield vector("by name", found(ALICE, A), Step(by_name(), {A: ALICE}))
    yield vector("by principal", found(ALICE, A), Step(by_principal(), {A: ALICE}))
    yield vector("by principal with no name", found(ALICE, A, address=None), Step(by_principal(), {A: ALICE}, nameless))
    yield vector("answered about another name", mismatch, Step(by_name(), {A: MALLORY}))
    yield vector("answered with no name", mismatch, Step(by_name(), {A: ALICE}, nameless))
    yield vector("answered about another principal", mismatch, Step(by_principal(), {A: MALLORY}))
    yield vector("pointer about another name", mismatch, Step(by_name("bob@a.example"), _wandering(A, B)))
    yield vector(
        "answered with no map", "response_invalid", Step(by_name(), {A: ALICE}, files={A.name: {"lookup": b"\x80"}})
    )
    yield vector(
        "under another authority",
        "authority_changed",
        Step(by_name(), {A: ALICE}, files={A.name: {"authority": B.authority.kid}}),
    )
    yield vector("directory down", "unreachable", Step(by_name(), {}))


def pins() -> Vectors:
    one, other = ALICE.then("signing"), ALICE.then("signing", "encryption")
    first, recovered = Step(by_principal(), {A: one}), ALICE.reset("recover")
    yield vector("history grows", found(one, A), Step(by_name(), {A: ALICE}), first)
    yield vector("history goes back", "history_rollback", first, Step(by_principal(), {A: ALICE}))
    yield vector("history forks", "history_fork", first, Step(by_principal(), {A: other}))
    yield vector("recovery overrides", found(recovered, A), first, Step(by_principal(), {A: recovered}))
    yield vector("pinned and down", "unreachable", first, Step(by_principal(), {}))


def pointers() -> Vectors:
    moved = _wandering(A, B)
    there, later = Step(by_principal(B), moved), moved[B].then("signing")
    yield vector("old name leads to the new home", found(later, B, A), Step(by_name(), moved | {B: later}))
    yield vector("new home down", "unreachable", Step(by_name(), {A: moved[A]}))
    yield vector("former home shows less", found(moved[B], B, A), there, Step(by_name(), moved | {A: ALICE}))
    forked = ALICE.then(to=C, accepted_by=A)
    yield vector("former home shows another move", "history_fork", there, Step(by_name(), moved | {A: forked}))
    most = _wandering(A, B, *_ELSEWHERE[:6])
    yield vector("most forwards", found([*most.values()][-1], [*most][-1], *most), Step(by_principal(), most))
    yield vector("too many forwards", "moved", Step(by_principal(), _wandering(A, B, *_ELSEWHERE[:7])))


def former_homes() -> Vectors:
    stolen, recovered = ALICE.then(to=B, accepted_by=A), ALICE.reset("recover")
    yield vector("former home is asked", found(stolen, B, A), Step(by_principal(B), {A: stolen, B: stolen}))
    yield vector("former home down", found(stolen, B, A), Step(by_principal(B), {B: stolen}))
    yield vector(
        "former home shows a recovery", found(recovered, A, B), Step(by_principal(B), {A: recovered, B: stolen})
    )
    *_, (home, history) = (homes := _wandering(A, B, *_ELSEWHERE[:4])).items()
    asked = [*homes][:4]
    yield vector(
        "the four earliest homes are asked", found(history, home, *asked), Step(by_principal(home), {home: history})
    )
    returned = _wandering(A, B, A, *_ELSEWHERE[:4], C)[C]
    asked = [A, B, *_ELSEWHERE[1:3]]
    yield vector(
        "a home counts once, and the present one not", found(returned, C, *asked), Step(by_principal(C), {C: returned})
    )
    pinned = Step(by_principal(B), {B: stolen})
    yield vector(
        "former homes are asked when the home is down",
        found(recovered, A, B),
        pinned,
        Step(by_principal(B), {A: recovered}),
    )


def arbiters() -> Vectors:
    genuine, rival = stamped(owners(to=C), A, witnesses=[W.name]), replace(thiefs(to=B), who="alice")
    yield vector("provisional while the previous home is down", found(rival, B, A), Step(by_principal(B), {B: rival}))
    every = {B: rival, A: genuine, C: genuine}
    yield vector("the previous home shows a rival", found(genuine, C, A, B, W), Step(by_principal(B), every))
    lying = stamped(replace(thiefs(), who="alice"), A, witnesses=[W.name])
    mirror = {W.name: {"lookup": ABSENT, "recoveries": encode({"entries": genuine.bundles})}}
    yield vector(
        "a witness shows a rival",
        found(genuine, C, A, W),
        Step(by_principal(), {A: lying, C: genuine, W: ALICE}, files=mirror),
    )
