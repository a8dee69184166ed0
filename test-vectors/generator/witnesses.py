"""Vectors of `specs/witnesses.md`, and of C2SP's `signed-note`, `tlog-cosignature` and `tlog-witness` in it."""

import base64
from dataclasses import dataclass
from typing import Any

from generator.cast import ALICE, A, B
from generator.logs import LOG
from generator.tree import ORIGIN, checkpoint, inclusion, note, prefix, root, signature_line
from generator.vector import Outcome, Vector, Vectors
from generator.wire import NOW, Key, Map, encode, flipped, noise, sha256

_FORK = [*LOG[:2], LOG[3], LOG[2], *LOG[4:]]


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


@dataclass(frozen=True)
class _Witness:
    name: str
    key: Key

    def vkey(self, type_: int = 4, public: bytes | None = None) -> str:
        material = bytes([type_]) + (public or self.key.public)
        return f"{self.name}+{sha256(self.name.encode() + bytes([10]) + material)[:4].hex()}+{_base64(material)}"

    def line(self, text: str, time: int = NOW, dated: int | None = None) -> str:
        signature = self.key.sign(f"cosignature/v1\ntime {time}\n{text}".encode())
        key_id = bytes.fromhex(self.vkey().split("+")[1])
        return f"— {self.name} {_base64(key_id + (dated or time).to_bytes(8) + signature)}\n"


_OF_B = _Witness("b.example/witness", Key("b.example witness", "witness"))
_OTHER = _Witness("witness.example/w1", Key("another witness", "witness"))


def _text(leaves: list[bytes], origin: str = ORIGIN) -> str:
    return f"{origin}\n{len(leaves)}\n{_base64(root(leaves))}\n"


def verifier_keys() -> Vectors:
    def vector(what: str, text: str, outcome: Outcome = "key_invalid") -> Vector:
        return Vector("vkey", what, {"text": text}, outcome)

    for what, type_ in {"of a witness": 4, "of a log": 1}.items():
        yield vector(what, _OTHER.vkey(type_), {"name": _OTHER.name, "type": type_, "key": _OTHER.key.public})
    yield vector("of another algorithm", _OTHER.vkey(2))
    yield vector("short", _OTHER.vkey(public=_OTHER.key.public[:-1]))
    yield vector("under another name", "x" + _OTHER.vkey())
    yield vector("name with a space", _Witness("a witness", _OTHER.key).vkey())
    yield vector("no key", f"{_OTHER.name}+00000000+")


def cosignatures() -> Vectors:
    def vector(what: str, data: bytes, outcome: Outcome) -> Vector:
        return Vector("cosignature", what, {"data": data, "vkey": _OTHER.vkey()}, outcome)

    text, made = _text(LOG[:5]), {"time": NOW}
    signed, cosigned, extended = signature_line(text), _OTHER.line(text), text + "an extension\n"
    yield vector("sound", note(text, signed, _OF_B.line(text), cosigned), made)
    yield vector("covers extension lines", note(extended, _OTHER.line(extended)), made)
    yield vector("an extension line added", note(extended, cosigned), "signature_invalid")
    yield vector("only by others", note(text, signed, _OF_B.line(text)), "key_unknown")
    yield vector(
        "by another key under its name", note(text, _Witness(_OTHER.name, _OF_B.key).line(text)), "key_unknown"
    )
    yield vector("under another name", note(text, cosigned.replace(_OTHER.name, _OF_B.name)), "key_unknown")
    yield vector("its time changed", note(text, _OTHER.line(text, dated=NOW + 1)), "signature_invalid")
    yield vector("only the first line counts", note(text, _OTHER.line(extended), cosigned), "signature_invalid")
    yield vector("at time zero", note(text, _OTHER.line(text, 0)), "signature_invalid")
    yield vector("at too late a time", note(text, _OTHER.line(text, 2**63)), "signature_invalid")
    yield vector("cut short", note(text, cosigned[:-9] + "\n"), "signature_invalid")
    yield vector("with no blank line", (text + cosigned).encode(), "checkpoint_invalid")
    yield vector("with no text", cosigned.encode(), "checkpoint_invalid")
    yield vector("with a control character", note(text + "\t\n", _OTHER.line(text + "\t\n")), "checkpoint_invalid")
    yield vector("too large", note(text + "a" * 131_072 + "\n", cosigned), "object_too_large")


def additions() -> Vectors:
    def request(old: int, leaves: list[bytes], data: bytes | None = None, path: list[bytes] | None = None) -> bytes:
        proof = (prefix(old, leaves)["path"] if 0 < old <= len(leaves) else []) if path is None else path
        return "\n".join([f"old {old}", *map(_base64, proof), "\n"]).encode() + (data or note(_text(leaves)))

    def vector(what: str, data: bytes, outcome: int | Map, latest: int | None = 3, **changes: Any) -> Vector:
        given = {"now": NOW, "domain": A.name, "descriptor": A.descriptor(**changes), "data": data}
        given |= {"latest": latest and {"size": latest, "root": root(LOG[:latest])}}
        given |= {"name": _OF_B.name, "seed": _OF_B.key.seed}
        return Vector("cosign", what, given, {"status": outcome} if isinstance(outcome, int) else outcome)

    def cosigned(leaves: list[bytes]) -> Map:
        return {"status": 200, "body": _OF_B.line(_text(leaves))}

    five, text = LOG[:5], _text(LOG[:5])
    yield vector("a first tree", request(0, five), cosigned(five), None)
    yield vector("an empty tree", request(0, []), cosigned([]), None)
    yield vector("a tree that grew", request(3, five), cosigned(five))
    yield vector("a tree that grew from a power of two", request(4, five), cosigned(five), 4)
    yield vector("the same tree again", request(5, five), cosigned(five), 5)
    yield vector(
        "with lines of others", request(3, five, note(text, _OTHER.line(text), signature_line(text))), cosigned(five)
    )
    yield vector("no old size", b"\n\n" + note(text), 400)
    yield vector("an old size with a leading zero", request(3, five).replace(b"old 3", b"old 03"), 400)
    yield vector("too long a proof", request(3, five, path=[bytes(32)] * 64), 400)
    yield vector("a note that is no checkpoint", request(3, five, note(f"{ORIGIN}\n5\n")), 400)
    yield vector("too large a size", request(3, five, note(text.replace("\n5\n", f"\n{2**63}\n"))), 400)
    yield vector("signed by a stranger", request(3, five, note(text, signature_line(text, B.attester))), 403)
    forged = signature_line(text + "x\n")
    yield vector("one of the log's lines is forged", request(3, five, note(text, signature_line(text), forged)), 403)
    yield vector("signed by a revoked key", request(3, five), 403, keys=A.keys(revoked=True))
    yield vector("an old size past the tree", request(3, LOG[:2]), 400)
    yield vector("another old size", request(2, five), {"status": 409, "body": "3\n"})
    yield vector("an old size at first sight", request(3, five), {"status": 409, "body": "0\n"}, None)
    yield vector("a fork", request(3, _FORK[:5]), 422)
    yield vector("a fork of the same size", request(5, _FORK[:5]), 422, 5)
    yield vector("a proof from nothing", request(0, five, path=[noise("a hash")]), 422, None)
    yield vector("an empty tree with a root", request(0, [], note(text.replace("\n5\n", "\n0\n"))), 422, None)


def quorums() -> Vectors:
    def by(witness: _Witness, size: int = 5, time: int = NOW, log: list[bytes] = LOG, origin: str = ORIGIN) -> Map:
        text = _text(log[:size], origin)
        return {
            "note": note(text, signature_line(text), witness.line(text, time)),
            "path": prefix(size, log[:5])["path"],
        }

    def vector(what: str, holds: bool, *cosigned: Map, **changes: Any) -> Vector:
        answer: Map = {"entries": [], "attestation": A.attestation(ALICE), "checkpoint": checkpoint(LOG[:5])}
        answer |= {
            "prefixes": [],
            "head": inclusion(1, LOG[:5]),
            "name": inclusion(2, LOG[:5]),
            "cosigned": list(cosigned),
        }
        given = {"now": NOW, "data": encode(answer), "witnesses": [B.name, _OTHER.vkey()], "need": 1, "max_age": 600}
        given |= {"descriptors": {B.name: B.descriptor(witness_key=_OF_B.key.public)}}
        return Vector("quorum", what, given | changes, {} if holds else "log_unwitnessed")

    yield vector("by a domain", True, by(_OF_B))
    yield vector("by a verifier key", True, by(_OTHER))
    yield vector("by both", True, by(_OF_B), by(_OTHER, 4), need=2)
    yield vector("by too few", False, by(_OF_B), by(_OF_B, 4), need=2)
    yield vector("by nobody", False)
    yield vector("by one who is not listed", False, by(_OTHER), witnesses=[B.name])
    yield vector("a faulty note does no harm", True, {"note": b"", "path": []}, by(_OF_B, time=1), by(_OF_B))
    yield vector("a forged cosignature", False, by(_OF_B) | {"note": by(_OF_B)["note"].replace(b"\n5\n", b"\n4\n")})
    yield vector("a domain with no witness key", False, by(_OF_B), descriptors={B.name: B.descriptor()})
    yield vector("as old as allowed", True, by(_OF_B, time=NOW - 600))
    yield vector("too old", False, by(_OF_B, time=NOW - 601))
    yield vector("ahead by the skew", True, by(_OF_B, time=NOW + 120))
    yield vector("too far ahead", False, by(_OF_B, time=NOW + 121))
    yield vector("a shorter tree that has the leaves", True, by(_OF_B, 3))
    yield vector("a tree that lacks the binding", False, by(_OF_B, 2))
    yield vector("another log", False, by(_OF_B, 3, log=_FORK))
    yield vector("another generation", False, by(_OF_B, origin=f"{A.name}/tidings/6"))
    yield vector("an altered path", False, (three := by(_OF_B, 3)) | {"path": [*map(flipped, three["path"])]})
    itself, descriptors = _Witness("a.example/witness", _OF_B.key), {A.name: A.descriptor(witness_key=_OF_B.key.public)}
    yield vector("by the log's own domain", False, by(itself), witnesses=[A.name], descriptors=descriptors)
    yield vector("by the key of the log's own domain", False, by(itself), witnesses=[itself.vkey()])
    twin = _Witness(_OTHER.name, _OF_B.key)
    yield vector("one key under two names", False, by(_OF_B), by(twin), witnesses=[B.name, twin.vkey()], need=2)
