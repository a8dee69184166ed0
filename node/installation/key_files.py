"""What an installation knows of each mailbox: its one key, and where to collect."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from federation.core import limits
from federation.core.proofs import Prover
from federation.files import SecretFile, StoredKey

STALE_VIEW = limits.FRESHNESS + 2 * limits.CLOCK_SKEW
"""For this long after a change, others may still seal to the old key, or submit to the old relay."""


class InstallationFile(SecretFile):
    KIND = "installation"
    principal: bytes
    key: StoredKey
    home: str | None = None
    relay: str | None = None
    left: dict[str, int] = {}
    """Earlier relays, with when the principal left each."""
    stopped: bool = False


@dataclass(frozen=True)
class Mailbox:
    prover: Prover
    relay: str
    left: int | None = None


def path_of(folder: Path, principal: bytes) -> Path:
    return folder / f"{principal.hex()}.json"


def files(folder: Path) -> list[InstallationFile]:
    return [InstallationFile.load(path) for path in sorted(folder.glob("[0-9a-f]*.json"))]


def mailboxes(found: Iterable[InstallationFile]) -> list[Mailbox]:
    """List the mailboxes of those who have joined a domain, unless the installation has been stopped."""
    return [
        Mailbox(Prover(file.principal, file.home, file.key.key()), relay, left)
        for file in found
        if file.home and file.relay and not file.stopped
        for relay, left in {**file.left, file.relay: None}.items()
    ]
