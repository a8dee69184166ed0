"""The domains and principals of the vectors. Each method makes a sound object, but for the changes that it is given."""

from dataclasses import dataclass
from typing import Any

from generator.wire import ABSENT, DAY, NOW, WORKINGS, Key, Map, changed, encode, name_of, sign

GENERATION = 7
PURPOSES = ("recovery", "root", "signing", "encryption", "installation")


class Domain:
    def __init__(self, name: str) -> None:
        self.name = name
        self.authority, self.attester, self.receipter = (
            Key(f"{name} {purpose}", purpose) for purpose in ("authority", "attestation", "receipt")
        )
        self.home = {"domain": name, "authority": self.authority.kid}

    def keys(self, **changes: Any) -> list[Map]:
        listed = ({"key": key.listed, "not_before": 0, "revoked": False} for key in (self.attester, self.receipter))
        return [changed(each, changes) for each in listed]

    def descriptor(self, signer: Key | None = None, **changes: Any) -> bytes:
        fields = {
            "domain": self.name,
            "serial": 5,
            "versions": [1],
            "authority": (signer or self.authority).listed,
            "handovers": [],
            "directory": f"https://tidings.{self.name}",
            "relay": f"https://tidings.{self.name}",
            "keys": self.keys(),
            "generation": GENERATION,
            "limits": {"envelope_bytes": 2**20, "request_bytes": 2**22},
        }
        return sign("descriptor", changed(fields, changes), signer or self.authority)

    def handover(self, previous: Key, following: Key, signer: Key | None = None, **changes: Any) -> bytes:
        fields = {"domain": self.name, "previous": previous.listed, "next": following.listed}
        return sign("handover", changed(fields, changes), signer or previous)

    def attestation(self, of: "History", signer: Key | None = None, **changes: Any) -> bytes:
        fields = {
            "domain": self.name,
            "generation": GENERATION,
            "principal": of.principal,
            "position": of.position,
            "head": of.head,
            "name": of.who,
            "binding": 2,
            "time": NOW,
            "expires": NOW + 300,
        }
        return sign("attestation", changed(fields, changes), signer or self.attester)

    def identity(self, of: "History", signer: Key | None = None, **changes: Any) -> Map:
        attestation = self.attestation(of, signer, **changes)
        return {"domain": self.name, "descriptor": self.descriptor(), "history": of.bundles, "attestation": attestation}

    def kept_too_long(self, of: "History") -> Map:
        return self.identity(of, time=NOW - 301, expires=NOW - 1) | {"judged": NOW - 301}


@dataclass(frozen=True)
class History:
    who: str
    bundles: list[bytes]
    names: list[bytes]
    keys: dict[str, Key]
    """The active ones, by purpose."""
    place: Map

    @property
    def principal(self) -> bytes:
        return self.names[0]

    @property
    def head(self) -> bytes:
        return self.names[-1]

    @property
    def position(self) -> int:
        return len(self.names) - 1

    def listed(self, **instead: Key) -> list[Map]:
        return [key.listed for key in (self.keys | instead).values()]

    def then(
        self,
        *replaced: str,
        signer: Key | None = None,
        to: Domain | None = None,
        accepted_by: Domain | None = None,
        bundle: Any = None,
        **changes: Any,
    ) -> "History":
        """With one more entry, in which keys of those purposes are new. `bundle` gives its changes, from its name."""
        action, position = changes.get("action", "update" if self.names else "create"), len(self.names)
        keys = self.keys | {each: Key(f"{self.who} {each} {position} {action}", each) for each in replaced}
        place = {"home": to.home, "relay": to.name} if to else self.place
        fields = {
            "action": action,
            "position": position,
            "previous": self.head if self.names else ABSENT,
            "time": NOW - DAY + position,
            "since": NOW - 2 * DAY if action in ("revoke", "restore", "recover") else ABSENT,
            "versions": [1],
            "keys": [key.listed for key in keys.values()],
        }
        signer = signer or (self.keys or keys)["recovery" if action == "recover" else "root"]
        entry = sign("entry", changed(fields | place, changes), signer)
        name, parts = name_of(entry), {"entry": entry}
        if self.names and "root" in replaced:
            parts["consent"] = sign("consent", {"entry": name}, keys["root"])
        if accepted_by:
            parts["acceptance"] = sign("acceptance", {"entry": name, "time": NOW - DAY}, accepted_by.attester)
            parts["descriptor"] = accepted_by.descriptor()
        data = encode(changed(parts, bundle(name) if bundle else {}))
        WORKINGS[data] = WORKINGS[entry]
        return History(self.who, [*self.bundles, data], [*self.names, name], keys, place)

    def claim(self, at: Domain, signer: Key | None = None, **changes: Any) -> bytes:
        fields = {"domain": at.name, "name": self.who, "head": self.head}
        return sign("claim", changed(fields, changes), signer or self.keys["root"])

    def reset(self, action: str, *also: str, **how: Any) -> "History":
        return self.then(*PURPOSES[1:], *also, action=action, **how)


def created(who: str, **how: Any) -> History:
    return History(who, [], [], {}, {}).then(*PURPOSES, **how)


A, B = Domain("a.example"), Domain("b.example")
ALICE = created("alice").then("root", to=A)
BOB = created("bob").then("root", to=B)
MALLORY = created("mallory").then("root", to=A)
