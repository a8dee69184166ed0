"""The witnesses of this directory's log, and the cosignatures that they gave. Each function runs in one transaction."""

from dataclasses import dataclass

from directory.transparency_log import Log
from federation import clock
from federation.core import limits
from federation.core.descriptor import TrustedDescriptor
from federation.core.log import Cosigned
from federation.core.notes import SignedNote, VerifierKey
from federation.core.quorums import Witness
from federation.service.sql import Sql, rows


@dataclass(frozen=True)
class Cosigner:
    """A witness, with what it last cosigned of the present generation, if anything."""

    witness: Witness
    url: str | None = None
    """Where one that is not a Tidings domain takes requests."""
    size: int = 0
    time: int = 0
    note: bytes | None = None

    @property
    def name(self) -> str:
        return str(self.witness)

    def covers(self, leaves: int, since: int = 0) -> bool:
        """Say whether the note will do. One that is dated ahead does for no reader, so it is asked for again."""
        return self.note is not None and self.size >= leaves and since <= self.time <= clock.now() + limits.CLOCK_SKEW


def listing(db: Sql, descriptor: TrustedDescriptor) -> list[Cosigner]:
    sql = "SELECT witness, size, time, note FROM cosignatures WHERE generation = ?"
    latest = {name: rest for name, *rest in rows(db, sql, (descriptor.fields.generation,))}
    listed: list[tuple[Witness, str | None]] = [(domain, None) for domain in descriptor.fields.witnesses or ()]
    listed += [(VerifierKey.parse(key), url) for key, url in rows(db, "SELECT * FROM outside_witnesses ORDER BY key")]
    return [Cosigner(witness, url, *latest.get(str(witness), ())) for witness, url in listed[: limits.WITNESSES]]


def add_outside(db: Sql, key: VerifierKey, url: str) -> None:
    sql = "INSERT INTO outside_witnesses VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET url = excluded.url"
    db.execute(sql, (str(key), url))


def forget(db: Sql, witness: Witness) -> None:
    db.execute("DELETE FROM outside_witnesses WHERE key = ?", (str(witness),))
    db.execute("DELETE FROM cosignatures WHERE witness = ?", (str(witness),))


def keep(db: Sql, witness: Witness, generation: int, size: int, time: int, note: SignedNote) -> None:
    """Store a cosigned note, unless another replica has meanwhile stored one of a longer log."""
    db.execute(
        "INSERT INTO cosignatures VALUES (?, ?, ?, ?, ?) ON CONFLICT (witness) DO UPDATE SET "
        "generation = excluded.generation, size = excluded.size, time = excluded.time, note = excluded.note "
        "WHERE (excluded.generation, excluded.size) >= (cosignatures.generation, cosignatures.size)",
        (str(witness), generation, size, time, note.encode()),
    )


def shown(db: Sql, descriptor: TrustedDescriptor) -> list[Cosigned]:
    """Give each witness's latest note, with the proof that the log as this transaction sees it grew from that."""
    log = Log(db)
    return [Cosigned(note=each.note, path=log.path_from(each.size)) for each in listing(db, descriptor) if each.note]
