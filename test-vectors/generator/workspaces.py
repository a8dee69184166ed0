"""Vectors of `specs/workspaces.md`. Alice owns the workspace, and Ben is a personal member of it."""

from typing import Any

from generator import chains
from generator.cast import ALICE, BOB, GENERATION, MALLORY, A, B, Domain, History, created
from generator.directories import append, attested, register, served, step
from generator.recoveries import C
from generator.units import message, unit
from generator.vector import Outcome, Vector, Vectors
from generator.wire import ABSENT, DAY, NOW, Key, Map, changed, encode, name_of, record_id, sign

_ABLE: Map = {"capabilities": ["workspace"]}
_PERSONAL = {"owner": ALICE.principal, "personal": True}
_EARLY = created("ben").then("root", to=A)
"""As a version that knew nothing of workspaces left him, and as his recovery file has him."""
_CLAIMED = _EARLY.then(**_ABLE, workspace=_PERSONAL)
_BORN = created("ben", **_ABLE, workspace=_PERSONAL).then("root", to=A, **_ABLE)
_HELD = _EARLY.then(**_ABLE, workspace={"owner": ALICE.principal})
_OWN = _EARLY.then(**_ABLE)
_LEFT = _EARLY.reset("recover", to=B, **_ABLE)
_HEIRS_DATE = NOW - DAY


def _heir(who: str = "heir", of: History = _CLAIMED, to: Domain = A, **changes: Any) -> History:
    membership = changed({"owner": ALICE.principal, "succeeds": of.principal}, changes)
    return created(who, **_ABLE, workspace=membership).then("root", to=to, **_ABLE)


HEIR = _heir()


def _assented(base: History, signer: Key | None = None, personal: bool = True, **changes: Any) -> History:
    fields = {"previous": base.head, "root": base.reset("recover").keys["root"].kid}
    assent = sign("assent", fields | changes, signer or base.keys["root"])
    return base.reset("recover", **_ABLE, workspace=_PERSONAL | {"personal": personal, "assent": assent})


def _succession(
    member: History = _CLAIMED, owner: History = ALICE, heir: History = HEIR, key: Key | None = None, **changes: Any
) -> bytes:
    fields = {"principal": member.principal, "heir": heir.principal, "head": owner.head, "time": NOW}
    appointment = sign("appointment", fields | changes, key or owner.keys["root"])
    return encode({"member": member.bundles, "owner": owner.bundles, "appointment": appointment})


SUCCESSION = _succession()


def departures() -> Vectors:
    def vector(what: str, history: History, branch: History, position: int | None) -> Vector:
        given = {"history": history.bundles, "branch": branch.bundles}
        return Vector("departure", what, given, {"departure": None if position is None else history.names[position]})

    yield vector("overrides the claim", _LEFT, _CLAIMED, 2)
    yield vector("follows the claim", _CLAIMED.reset("recover"), _CLAIMED, 3)
    yield vector("follows a claim in the first entry", _BORN.reset("recover", to=B), _BORN, 2)
    yield vector("follows another root's entry after the claim", _CLAIMED.then("signing").reset("recover"), _CLAIMED, 4)
    yield vector("is the first of two", _LEFT.reset("recover"), _CLAIMED, 2)
    yield vector("none without a recovery", _CLAIMED.reset("revoke"), _CLAIMED, None)
    yield vector("none of a history that is behind", _EARLY, _CLAIMED, None)
    yield vector("none of a held member", _LEFT, _HELD, None)
    yield vector("none of one who is their own", _LEFT, _OWN, None)
    yield vector("none without a deciding entry", _LEFT, _EARLY.then("signing"), None)
    yield vector("none from a claim without the capability", _LEFT, _EARLY.then(workspace=_PERSONAL), None)
    yield vector("none from a claim after the deciding entry", _LEFT, _OWN.then(**_ABLE, workspace=_PERSONAL), None)
    yield vector("none from a claim that a root contradicts", _EARLY.then("signing").reset("recover"), _CLAIMED, None)
    yield vector("none of another principal", BOB.reset("recover"), _BORN, None)
    before = _EARLY.reset("recover").then(**_ABLE, workspace=_PERSONAL)
    yield vector("none before the claim", before, before, None)
    yield vector("none with assent", _assented(_CLAIMED), _CLAIMED, None)
    yield vector("follows one with assent", _assented(_CLAIMED).reset("recover"), _CLAIMED, 4)
    yield vector("none once the member is held", _assented(_CLAIMED, personal=False).reset("recover"), _CLAIMED, None)
    yield vector("with a claim and no assent", _CLAIMED.reset("recover", **_ABLE, workspace=_PERSONAL), _CLAIMED, 3)
    yield vector("with its own root's assent", _assented(_CLAIMED, _CLAIMED.reset("recover").keys["root"]), _CLAIMED, 3)
    yield vector("with assent to another root", _assented(_CLAIMED, root=_CLAIMED.keys["root"].kid), _CLAIMED, 3)
    yield vector("with assent at another entry", _assented(_CLAIMED, previous=_EARLY.head), _CLAIMED, 3)


def _shown(by: Domain = A, branch: History | None = _CLAIMED, key: Key | None = None, **changes: Any) -> Map:
    entries = changes.pop("entries", branch.bundles if branch else [])
    fields = {"domain": by.name, "principal": _EARLY.principal, "time": NOW, "head": branch.head if branch else ABSENT}
    data = encode({"tenure": sign("tenure", changed(fields, changes), key or by.attester), "entries": entries})
    return {"domain": by.name, "descriptor": by.descriptor(), "data": data}


def tenures() -> Vectors:
    def vector(what: str, outcome: Outcome, *answers: Map, history: History = _LEFT, **had: History) -> Vector:
        given = {"now": NOW, "history": history.bundles, "answers": list(answers)}
        given |= {name: had[name].bundles if name in had else [] for name in ("seen", "known")}
        return Vector("tenure", what, given, outcome)

    def found(branch: History | None, keepers: tuple[Domain, ...] = (A,), void: bool = False) -> Map:
        return {"keepers": [each.name for each in keepers], "branch": branch and branch.head, "void": void}

    yield vector("shown by the previous home", found(_CLAIMED), _shown())
    yield vector("seen by the reader", found(_CLAIMED), seen=_CLAIMED)
    yield vector("seen by the reader, and denied", found(_CLAIMED), _shown(branch=None), seen=_CLAIMED)
    yield vector("in the history itself", found(left := _BORN.reset("recover")), history=left)
    yield vector("unknown to the previous home", found(None), _shown(branch=None))
    yield vector("with no answer", found(None))
    yield vector("of a held member", found(None), _shown(branch=_HELD))
    yield vector("of a history with no recovery", found(None, ()), history=_CLAIMED)
    yield vector("of one who was their own before", found(None, ()), history=_OWN.reset("recover"))
    yield vector("of one whom the reader has seen as their own", found(None, ()), _shown(), seen=_OWN)
    yield vector("found before", found(_CLAIMED, void=True), _shown(void=True), seen=_OWN, known=_CLAIMED)
    yield vector("seen with no deciding entry", found(_CLAIMED), _shown(), seen=_EARLY.then("signing"))
    old_way = _EARLY.reset("recover", to=B)
    yield vector("of a leaver who has upgraded since", found(_CLAIMED), _shown(), history=old_way.then(**_ABLE))
    again, own = old_way.reset("recover"), old_way.then(**_ABLE)
    yield vector(
        "of a leaver seen as his own since",
        found(_CLAIMED, (A, B)),
        _shown(),
        history=again,
        seen=own,
    )
    made_up = old_way.then(**_ABLE, workspace={"owner": MALLORY.principal, "personal": True}).reset("recover")
    yield vector("of a leaver who has made up a claim", found(_CLAIMED, (A, B)), _shown(), history=made_up)
    yield vector("shown by a domain that is no keeper", found(None), _shown(C, _CLAIMED.then(to=C, accepted_by=A)))
    moved = _CLAIMED.then(to=C, accepted_by=A)
    yield vector("after the workspace has moved", found(moved, (A, C)), _shown(C, moved), seen=moved)
    yield vector("void", found(_CLAIMED, void=True), _shown(void=True))
    yield vector("void at a later home", found(moved, (A, C)), _shown(C, moved, void=True), seen=moved)
    yield vector("void with no branch", found(_CLAIMED), _shown(branch=None, void=True), seen=_CLAIMED)
    other = _EARLY.then(**_ABLE, workspace=_PERSONAL | {"owner": BOB.principal})
    yield vector("void of another claim", found(_CLAIMED), _shown(branch=other, void=True), seen=_CLAIMED)
    yield vector("void of a held member's", found(_CLAIMED), _shown(branch=_HELD, void=True), seen=_CLAIMED)
    first = _shown(branch=_BORN, principal=_BORN.principal, void=True)
    yield vector("void from the first entry", found(left), first, history=left)
    yield vector("signed by another domain", "key_unknown", _shown(key=B.attester))
    yield vector("about another domain", "attestation_mismatch", _shown(domain=B.name))
    yield vector("about another principal", "attestation_mismatch", _shown(principal=BOB.principal))
    yield vector("too old", "clock_skew", _shown(time=NOW - 121))
    yield vector("from the future", "clock_skew", _shown(time=NOW + 121))
    yield vector("at its oldest", found(_CLAIMED), _shown(time=NOW - 120))
    yield vector("of another head", "attestation_mismatch", _shown(head=_EARLY.head))
    yield vector("with another's entries", "attestation_mismatch", _shown(branch=ALICE))
    homeless = created("ben").then(**_ABLE, workspace=_PERSONAL)
    yield vector("of a branch that was never there", "attestation_mismatch", _shown(branch=homeless))
    forged = _EARLY.then(**_ABLE, workspace=_PERSONAL, signer=MALLORY.keys["root"])
    yield vector("with a claim that the domain has forged", "key_unknown", _shown(branch=forged))


def successions() -> Vectors:
    def vector(what: str, data: bytes, error: str | None = "succession_invalid", **changes: Any) -> Vector:
        histories = {"heir": HEIR, "branch": _CLAIMED, "owner": ALICE}
        given: Map = {name: changes.get(name, each).bundles for name, each in histories.items()}
        given |= {"now": NOW, "data": data, "earlier": changes.get("earlier")}
        return Vector("succession", what, given, error or {"author": _CLAIMED.principal})

    sound, rotated, recovered = SUCCESSION, ALICE.then("root"), ALICE.reset("recover")
    yield vector("sound", sound, None)
    yield vector("with no member", encode({"member": [], "owner": ALICE.bundles, "appointment": b""}))
    yield vector("with a forged owner", _succession(owner=ALICE.then("root", signer=MALLORY.keys["root"])))
    yield vector("signed by the member's root", _succession(key=_CLAIMED.keys["root"]))
    yield vector("signed by an earlier root", _succession(owner=rotated, key=ALICE.keys["root"]), owner=rotated)
    yield vector("at another entry", _succession(head=ALICE.principal))
    yield vector("for another member", _succession(principal=BOB.principal))
    yield vector("from the future", _succession(time=NOW + 121), "clock_skew")
    yield vector("of a held member", _succession(_HELD), branch=_HELD)
    yield vector("of one who is their own", _succession(_OWN), branch=_OWN)
    stranger = _heir(owner=MALLORY.principal)
    yield vector("by another owner", _succession(owner=MALLORY, heir=stranger), owner=MALLORY, heir=stranger)
    yield vector("of another heir", sound, heir=_heir("other"))
    yield vector("of one who is no heir", _succession(heir=BOB), heir=BOB)
    yield vector("of another workspace's heir", _succession(heir=stranger), heir=stranger)
    yield vector("of another member's heir", _succession(heir=_heir(of=BOB)), heir=_heir(of=BOB))
    yield vector("on another claim", sound, branch=_EARLY.then(**_ABLE, workspace=_PERSONAL, time=NOW))
    yield vector("on a claim that the reader lacks", sound, branch=_EARLY)
    yield vector("while the owner keeps the root", sound, None, owner=ALICE.then("signing"))
    yield vector("after the owner has replaced the root", sound, owner=rotated)
    yield vector("at an entry that the owner does not have", _succession(owner=ALICE.then("signing")))
    yield vector("again", sound, None, earlier=sound)
    yield vector("later than another", sound, None, earlier=_succession(time=NOW - 1))
    yield vector("earlier than another", _succession(time=NOW - 1), earlier=sound)
    yield vector("at the same time as another", sound, earlier=_succession(heir=_heir("other")))
    thiefs = _succession(owner=rotated.then("signing"), heir=_heir("other"), time=NOW + 60)
    yield vector("by an owner who has recovered", _succession(owner=recovered), None, owner=recovered, earlier=thiefs)


def heirs_units() -> Vectors:
    def vector(what: str, fields: Map, error: str | None = None, **changes: Any) -> Vector:
        data = sign("unit", fields, HEIR.keys["signing"])
        given = {"data": data, "history": HEIR.bundles, "receiver": BOB.principal, "addresses": []}
        id_ = record_id(fields["author"], fields["salt"]) if fields["kind"] == "message" else None
        result = {"name": name_of(data), "kind": fields["kind"], "id": id_}
        return Vector("unit", what, changed(given | {"author": _CLAIMED.principal}, changes), error or result)

    ben = {"author": _CLAIMED.principal}
    yield vector("by an heir", message(**ben))
    yield vector("by an heir with no succession", message(**ben), "unit_wrong_author", author=ABSENT)
    yield vector("by an heir as itself", message(author=HEIR.principal), author=ABSENT)
    yield vector("by an heir as another", message(), "unit_wrong_author")
    yield vector("an answer by an heir with no succession", unit("disposition", **ben), author=ABSENT)
    yield vector("an answer by an heir as another", unit("disposition"), "unit_wrong_author", author=ABSENT)
    yield vector("to the receiver's heir", message(**ben), receiver=MALLORY.principal, heirs=[BOB.principal])
    yield vector("in an heir's latest order", unit("correction", **ben, order=[_HEIRS_DATE, 1, 1]))
    yield vector("ahead of an heir's order", unit("correction", **ben, order=[_HEIRS_DATE, 2, 1]), "object_invalid")
    back = unit("correction", **ben, order=[_HEIRS_DATE, 1, 1])
    yield vector("with the member's reinstatement", back | {"standing": back["standing"] | {"reinstated": 5}})
    forged, others = _succession(key=MALLORY.keys["root"]), _succession(heir=_heir("other"))
    yield from chains.by_an_heir(_CLAIMED, HEIR, SUCCESSION, forged, others)


def directory() -> Vectors:
    def appoint(succession: bytes = b"", heir: History = HEIR) -> Map:
        return step("appoint", succession=succession or SUCCESSION, entries=heir.bundles)

    def kept(branch: History | None, succession: bytes | None = None) -> Map:
        return {"head": branch and branch.head, "succession": succession}

    vector, invalid = served, "succession_invalid"
    joined, asked, named = register(_CLAIMED), step("tenure", principal=_EARLY.principal), step("lookup", name="alice")
    left, owner, seated = append(_LEFT), register(ALICE, "alicia"), attested(HEIR, 9)
    yield vector("tenure of a stranger", kept(None), asked)
    yield vector("tenure of one with no claim", kept(None), register(_OWN), asked)
    yield vector("tenure of a member", kept(_CLAIMED), joined, asked)
    yield vector("tenure of a leaver", kept(_CLAIMED), joined, left, append(_LEFT.reset("recover")), asked)
    yield vector("tenure with an heir", kept(_CLAIMED, SUCCESSION), joined, left, appoint(), asked)
    at_home = _EARLY.reset("recover")
    stamp = {"by": A.name, "time": NOW, "overrides": None}
    yield vector("append a departure", attested(at_home, 6, name=None, stamp=stamp), joined, append(at_home))
    staying = _assented(_CLAIMED)
    yield vector("append a recovery with assent", attested(staying, 5, stamp=stamp), joined, append(staying))
    yield vector("lookup a withheld name", "name_withheld", joined, left, named)
    yield vector(
        "register a withheld name", "name_taken", joined, append(at_home), register(at_home, invite="alice again")
    )
    yield vector("register while departing", "name_taken", joined, register(at_home, invite="alice again"))
    attestation = A.attestation(_EARLY, name="alice", generation=GENERATION - 1, time=NOW + 60)
    reminder = step("reinstate", attestation=attestation, entries=_EARLY.bundles)
    yield vector("reinstate a withheld name", "name_withheld", joined, left, reminder, named)
    yield vector("appoint", seated, joined, left, appoint())
    yield vector("appoint again", seated, joined, left, appoint(), appoint())
    yield vector("lookup an heir by name", seated, joined, left, appoint(), named)
    other = _heir("other")
    later, earlier = (appoint(_succession(heir=other, time=NOW + gap), other) for gap in (1, -1))
    yield vector("appoint a later heir", attested(other, 13), joined, left, appoint(), later)
    yield vector("appoint an earlier heir", invalid, joined, left, appoint(), earlier)
    yield vector("appoint for a stranger", "principal_unknown", appoint())
    yield vector("appoint before a departure", invalid, joined, appoint())
    yield vector("appoint on a claim that was not logged", invalid, register(_EARLY), left, appoint())
    yield vector("appoint by a replaced root", invalid, joined, left, owner, append(ALICE.then("root")), appoint())
    away = appoint(_succession(heir=_heir("far", to=B)), _heir("far", to=B))
    yield vector("appoint one who lives elsewhere", "attestation_not_home", joined, left, away)
    yield vector("appoint one who has moved here", attested(HEIR, 3), register(HEIR), appoint())
