"""What a correspondent's signed history said when it was last looked up: their capabilities, and their thefts."""

from federation.core import cbor
from federation.core.capabilities import CAPABILITIES, Capability
from federation.core.thefts import Theft
from federation.service.transactions import Connection

_ONE = "FROM correspondents WHERE member = ? AND principal = ?"


def lacks(db: Connection, member: bytes, principal: bytes | None) -> list[Capability]:
    """List the capabilities that they lack. Of someone with whom no mail has passed, nothing is known."""
    listed = db.execute(f"SELECT capabilities {_ONE}", (member, principal)).get
    return [] if listed is None else missing_from(listed.split())


def missing_from(listed: list[str] | None) -> list[Capability]:
    return [each for each in CAPABILITIES if each not in (listed or ())]


def thefts(db: Connection, member: bytes, principal: bytes) -> list[Theft]:
    data = db.execute(f"SELECT thefts {_ONE}", (member, principal)).get
    return [Theft(*each) for each in cbor.decode(data)] if data else []
