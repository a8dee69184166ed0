"""Vectors of `specs/transparency.md`."""

import base64
from typing import Any

from generator.cast import ALICE, GENERATION, MALLORY, A, B
from generator.tree import ORIGIN, body, checkpoint, inclusion, leaf, note, prefix, root, signature_line
from generator.vector import Outcome, Vector, Vectors
from generator.wire import ABSENT, NOW, Key, Map, changed, encode, flipped, noise

LOG = [
    *(leaf("entry", ALICE.principal, name) for name in ALICE.names),
    leaf("bind", ALICE.principal, "alice"),
    *(leaf("entry", MALLORY.principal, name) for name in MALLORY.names),
    leaf("release", ALICE.principal, "alice"),
    leaf("bind", MALLORY.principal, "alice"),
]
OTHER_LOG = [LOG[3], *LOG[1:]]
NEXT_ORIGIN = f"{A.name}/tidings/{GENERATION + 1}"

_OF_A = {"domain": A.name, "descriptor": A.descriptor()}
_INVALID = "log_proof_invalid"


def checkpoints() -> Vectors:
    text, taken = body(LOG), {"generation": GENERATION, "size": len(LOG), "root": root(LOG), "time": NOW}
    own, witness = signature_line(text), signature_line(text, Key("witness", "attestation"), "witness.example")
    short = base64.b64encode(base64.b64decode(own.split()[2])[:-1]).decode()
    root_text = text.split("\n")[2]
    loose = root_text[:-2] + chr(ord(root_text[-2]) + 1) + "="

    def vector(what: str, data: bytes, outcome: Outcome, **changes: Any) -> Vector:
        return Vector("checkpoint", what, {"data": data} | _OF_A | changes, outcome)

    yield vector("sound", note(text), taken)
    yield vector("empty log", checkpoint([]), taken | {"size": 0, "root": root([])})
    yield vector("with a witness", note(text, witness, own), taken)
    yield vector("unusual witness", note(text, own, witness.replace("witness", "\ufffd\ufeff")), taken)
    yield vector("too large", note(text, own, f"— w {'A' * 131_072}\n"), "object_too_large")
    for what, data in {
        "no signature line": text.encode() + b"\n",
        "no final line feed": note(text, own, witness)[:-1] + b" ",
        "line without its dash": note(text, own, witness[2:]),
        "name is not utf-8": note(text, own, witness).replace(b"witness", b"witn\xffss"),
        "name has white space": note(text, own, witness.replace("witness", "wit\x85ness")),
        "domain too long": checkpoint(LOG, origin=f"{'.'.join(['a' * 63] * 4)}/tidings/{GENERATION}"),
        "carriage returns": note(text.replace("\n", "\r\n")),
        "no time": note(text.replace(f"time {NOW}\n", "")),
        "second extension line": note(text + "more\n"),
        "leading zero": note(text.replace("\n7\n", "\n07\n")),
        "base64 with loose bits": note(text.replace(root_text, loose)),
        "short root": note(text.replace(root_text, base64.b64encode(root(LOG)[:30]).decode())),
        "another kind of origin": checkpoint(LOG, origin=f"{A.name}/log"),
    }.items():
        yield vector(what, data, "checkpoint_invalid")
    yield vector("only a witness", note(text, witness), "key_unknown")
    yield vector("under another name", note(text, own.replace(ORIGIN, "other.example")), "key_unknown")
    yield vector("another domain's log", checkpoint(LOG, origin=f"{B.name}/tidings/{GENERATION}"), "key_unknown")
    yield vector("signed by the receipt key", note(text, signature_line(text, A.receipter)), "key_unknown")
    yield vector("key revoked", note(text), "key_unknown", descriptor=A.descriptor(keys=A.keys(revoked=True)))
    yield vector("altered", note(body(LOG[:6]), own), "signature_invalid")
    yield vector("short signature", note(text, f"— {ORIGIN} {short}\n"), "signature_invalid")
    # Read as "signature, then message", these bytes are a sound signature of a longer text.
    glued = base64.b64decode(signature_line("x" + text, name=ORIGIN).split()[2]) + b"x"
    yield vector("long signature", note(text, f"— {ORIGIN} {base64.b64encode(glued).decode()}\n"), "signature_invalid")


def inclusions() -> Vectors:
    def vector(what: str, at: int, size: int, error: str | None = None, **changes: Any) -> Vector:
        proof = encode(changed(inclusion(at, LOG[:size]), changes))
        given = {"leaf": LOG[at], "size": size, "root": root(LOG[:size]), "proof": proof}
        return Vector("inclusion", what, given, error or {"index": at})

    for at, size in ((0, 1), (0, 7), (3, 4), (4, 5), (5, 7), (6, 7)):
        yield vector(f"leaf {at} of {size}", at, size)
    path = inclusion(2, LOG)["path"]
    yield vector("another index", 2, 7, _INVALID, index=3)
    yield vector("index past the end", 6, 7, _INVALID, index=7)
    yield vector("altered path", 2, 7, _INVALID, path=[flipped(path[0]), *path[1:]])
    yield vector("short path", 2, 7, _INVALID, path=path[:-1])
    yield vector("long path", 2, 7, _INVALID, path=[*path, root(LOG)])
    yield vector("short hash", 2, 7, "object_invalid", path=[path[0][:31], *path[1:]])
    yield vector("negative index", 0, 1, "object_invalid", index=-1)
    # Each path leads to the root given, and only its length tells that the size is false.
    for what, true, claimed in (("path ends at a subtree", 4, 7), ("path climbs past the root", 2, 1)):
        given = {"leaf": LOG[0], "size": claimed, "root": root(LOG[:true]), "proof": encode(inclusion(0, LOG[:true]))}
        yield Vector("inclusion", what, given, _INVALID)
    above = {"leaf": LOG[1], "size": 1, "root": root(LOG[:2]), "proof": encode({"index": 0, "path": [root(LOG[:1])]})}
    yield Vector("inclusion", "path climbs past the root from the right", above, _INVALID)
    yield vector("path past the limit", 2, 7, "object_invalid", path=[bytes(32)] * 65)


def growth() -> Vectors:
    def vector(what: str, seen: list[bytes], shown: list[bytes], proofs: list[Map], error: str | None = None) -> Vector:
        given = {"seen": checkpoint(seen, NOW - 60), "shown": checkpoint(shown), "prefixes": list(map(encode, proofs))}
        return Vector("growth", what, _OF_A | given, error or {"size": len(shown)})

    for size in (1, 3, 4, 6):
        yield vector(f"from {size} to 7", LOG[:size], LOG, [prefix(2, LOG), prefix(size, LOG)])
    yield vector("from nothing", [], LOG, [])
    yield vector("unchanged", LOG, LOG, [])
    sound = prefix(3, LOG)
    yield vector("shorter", LOG, LOG[:6], [], "log_rollback")
    yield vector("no prefix of that size", LOG[:3], LOG, [prefix(4, LOG)], _INVALID)
    yield vector("altered path", LOG[:3], LOG, [sound | {"path": [*sound["path"][:-1], noise("node")]}], _INVALID)
    yield vector("short path", LOG[:3], LOG, [sound | {"path": sound["path"][:-1]}], _INVALID)
    stunted = note(body(LOG[:4]).replace("\n4\n", "\n7\n"))
    given = {"seen": checkpoint(LOG[:3], NOW - 60), "shown": stunted, "prefixes": [encode(prefix(3, LOG[:4]))]}
    yield Vector("growth", "path ends at a subtree", _OF_A | given, _INVALID)
    yield vector("root claimed falsely", OTHER_LOG[:3], LOG, [sound | {"root": root(OTHER_LOG[:3])}], _INVALID)
    yield vector("split", OTHER_LOG[:3], LOG, [sound], "log_split")
    yield vector("split at one size", OTHER_LOG, LOG, [], "log_split")


def answers() -> Vectors:
    log, taken = LOG[:5], {"size": 5, "principal": ALICE.principal}

    def vector(what: str, outcome: Outcome, now: int = NOW, **changes: Any) -> Vector:
        fields: Map = {"entries": [], "attestation": A.attestation(ALICE), "checkpoint": checkpoint(log)}
        fields |= {"prefixes": [], "head": inclusion(1, log), "name": inclusion(2, log)}
        return Vector("answer", what, {"now": now, "data": encode(changed(fields, changes))} | _OF_A, outcome)

    yield vector("sound", taken, entries=ALICE.bundles, prefixes=[prefix(3, log)])
    yield vector("behind by the skew", taken, NOW + 120)
    yield vector("no name", taken, attestation=A.attestation(ALICE, name=ABSENT, binding=ABSENT), name=ABSENT)
    yield vector("too many prefixes", "object_invalid", prefixes=[prefix(3, log)] * 4)
    yield vector("another domain's log", "checkpoint_invalid", checkpoint=checkpoint(log, origin=f"{B.name}/tidings/7"))
    yield vector("old checkpoint", "clock_skew", NOW + 121)
    yield vector("checkpoint from the future", "clock_skew", NOW - 121)
    yield vector("forged checkpoint", "signature_invalid", checkpoint=note(body(log), signature_line(body(LOG))))
    later = {"checkpoint": checkpoint(log, origin=NEXT_ORIGIN), "attestation": A.attestation(ALICE, generation=8)}
    yield vector("another generation", "log_generation", NOW, **later)
    yield vector(
        "attested in another generation", "attestation_mismatch", attestation=A.attestation(ALICE, generation=6)
    )
    yield vector("attested at another time", "attestation_mismatch", attestation=A.attestation(ALICE, time=NOW - 1))
    yield vector("head not in the log", _INVALID, attestation=A.attestation(ALICE.then("signing")))
    yield vector("name not proven", _INVALID, name=ABSENT)
    yield vector("name bound at another index", _INVALID, attestation=A.attestation(ALICE, binding=3))
    yield vector("name not in the log", _INVALID, attestation=A.attestation(ALICE, name="alicia"))
