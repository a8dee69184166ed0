"""Tells the identities that the workspace holds from the personal ones.

A held identity has no recovery file of its own: its recovery key is the owner's. Nothing else records that, so no
table can disagree with the histories.
"""

from dataclasses import replace

from federation.core.history import TrustedHistory
from federation.core.keys import PublicKey
from federation.service.transactions import Connection
from node.access import heirs, members
from node.access.members import Member
from node.custody.vault import Vault
from node.errors import invalid


def is_held(db: Connection, vault: Vault, member: bytes) -> bool:
    """Say whether a recovery file of the owner's recovers the member. The owner is not held."""
    owner = members.owner(db).principal
    if member == owner or not (vault.has(member) and vault.has(owner)):
        return False
    return vault.label(member).history.current.key("recovery") in recovery_keys(vault.label(owner).history)


def was_always_held(db: Connection, vault: Vault, member: bytes) -> bool:
    """Say whether the member is held, and has never had a recovery file of their own."""
    if not is_held(db, vault, member):
        return False
    owners = recovery_keys(vault.label(members.owner(db).principal).history)
    return all(key in owners for key in recovery_keys(vault.label(member).history))


def held(db: Connection, vault: Vault) -> list[Member]:
    """List every held identity, those of removed members too."""
    return [each for each in signers(db) if is_held(db, vault, each.principal)]


def signers(db: Connection) -> list[Member]:
    """List the principals whose keys sign for the members, with the members' names. An heir stands for its member."""
    everyone = (each for each in members.everyone(db) if heirs.author(db, each.principal) == each.principal)
    return [replace(each, principal=heirs.signer(db, each.principal)) for each in everyone]


def find(db: Connection, name: str) -> Member:
    """Find a member, even a removed one, whose keys the workspace still keeps."""
    return next((each for each in members.removed(db) if each.name == name), None) or members.by_name(db, name)


def by_name(db: Connection, vault: Vault, name: str) -> Member:
    """Find a held identity, even a removed member's."""
    member = find(db, name)
    if not is_held(db, vault, (member := replace(member, principal=heirs.signer(db, member.principal))).principal):
        raise invalid(f"The workspace does not hold {name}, who has a recovery file of their own. Use that file.")
    return member


def under_old_key(db: Connection, vault: Vault) -> list[Member]:
    """List the held identities that a replaced file of the owner's would still recover."""
    key = vault.label(members.owner(db).principal).history.current.key("recovery")
    return [each for each in held(db, vault) if vault.label(each.principal).history.current.key("recovery") != key]


def recovery_keys(history: TrustedHistory) -> list[PublicKey]:
    """List the recovery keys that a history has had. Only a recovery can bring a new one."""
    return [link.entry.key("recovery") for link in history.links if link.entry.action in ("create", "recover")]
