"""What a witness remembers of the logs of other domains. Each function runs inside one transaction."""

from dataclasses import dataclass

from federation.core import cbor
from federation.core.cosignatures import TreeHead
from federation.core.descriptor import TrustedDescriptor, log_origin
from federation.core.ids import digest
from federation.core.merkle import Frontier
from federation.core.notes import SignedNote
from federation.service.sql import Sql, rows


@dataclass(frozen=True)
class Witnessed:
    """A domain that is witnessed, with the latest tree that was cosigned of it, if any."""

    domain: str
    generation: int | None
    time: int | None
    tree: TreeHead | None
    mirrored: Frontier
    """The leaves of that generation which the mirror has read."""


def start(db: Sql, domain: str) -> None:
    db.execute("INSERT INTO witnessed_domains VALUES (?, 0, 0, ?) ON CONFLICT DO NOTHING", (domain, cbor.encode([])))


def stop(db: Sql, domain: str) -> bool:
    """Cosign and mirror no more. The trees and the recoveries are kept. False if the domain was not witnessed."""
    db.execute("DELETE FROM witnessed_domains WHERE domain = ?", (domain,))
    return bool(db.changes())


def listing(db: Sql, domain: str | None = None) -> list[Witnessed]:
    """List the domains that are witnessed: all of them, or that one."""
    found = rows(
        db,
        "SELECT listed.domain, trees.generation, time, note, listed.generation, mirrored, frontier "
        "FROM witnessed_domains AS listed LEFT JOIN cosigned_trees AS trees ON trees.domain = listed.domain AND "
        "trees.generation = (SELECT max(generation) FROM cosigned_trees WHERE domain = listed.domain) "
        + ("WHERE listed.domain = ?" if domain else "ORDER BY listed.domain"),
        (domain,) if domain else (),
    )
    return [
        Witnessed(
            name,
            generation,
            time,
            TreeHead.of(SignedNote.parse(note)) if note else None,
            Frontier(size, cbor.decode(hashes)) if generation == mirrored_generation else Frontier(),
        )
        for name, generation, time, note, mirrored_generation, size, hashes in found
    ]


def advance(db: Sql, domain: str, generation: int, size: int, time: int, note: SignedNote) -> None:
    db.execute(
        "INSERT INTO cosigned_trees VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (origin_hash) DO UPDATE "
        "SET size = excluded.size, time = excluded.time, note = excluded.note",
        (digest(log_origin(domain, generation).encode()), domain, generation, size, time, note.encode()),
    )


def latest_note(db: Sql, origin_hash: bytes) -> bytes | None:
    note: bytes | None = db.execute("SELECT note FROM cosigned_trees WHERE origin_hash = ?", (origin_hash,)).get
    return note


def repin(db: Sql, descriptor: TrustedDescriptor) -> None:
    """Take a domain's descriptor on a person's word, and drop any later generation, which a thief may have begun."""
    domain, generation = descriptor.domain, descriptor.fields.generation
    db.execute("UPDATE pinned_descriptors SET data = ? WHERE domain = ?", (descriptor.data, domain))
    db.execute("DELETE FROM cosigned_trees WHERE domain = ? AND generation > ?", (domain, generation))


def note_mirrored(db: Sql, domain: str, generation: int, frontier: Frontier) -> None:
    sql = "UPDATE witnessed_domains SET generation = ?, mirrored = ?, frontier = ? WHERE domain = ?"
    db.execute(sql, (generation, frontier.size, cbor.encode(frontier.hashes), domain))


def mirrored(db: Sql, domain: str, principal: bytes) -> tuple[bytes | None, bytes]:
    """Give the last entry that the mirror has looked at, and the encoded `Recoveries`, or no bytes if it has none."""
    sql = "SELECT head, recoveries FROM mirrored_principals WHERE domain = ? AND principal = ?"
    head, recoveries = db.execute(sql, (domain, principal)).fetchone() or (None, b"")
    return head, recoveries


def swap_mirrored(db: Sql, domain: str, principal: bytes, head: bytes, recoveries: bytes, over: bytes) -> bool:
    """Store both. False, with nothing changed, if another replica has stored other recoveries than `over`."""
    db.execute(
        "INSERT INTO mirrored_principals VALUES (?, ?, ?, ?) ON CONFLICT (domain, principal) DO UPDATE "
        "SET head = excluded.head, recoveries = excluded.recoveries WHERE mirrored_principals.recoveries = ?",
        (domain, principal, head, recoveries, over),
    )
    return bool(db.changes())


def count_recovered(db: Sql, domain: str) -> int:
    sql = "SELECT count(*) FROM mirrored_principals WHERE domain = ? AND length(recoveries) > 0"
    return int(db.execute(sql, (domain,)).get)
