"""How long an encryption key lives."""

from federation.core import limits
from federation.core.history import TrustedHistory
from node.installation.key_files import STALE_VIEW

ACTIVE = 30 * limits.DAY
RETIRED = STALE_VIEW + limits.ENVELOPE_LIFETIME
"""By then every envelope that was sealed for it has expired."""


def listed_since(history: TrustedHistory) -> dict[bytes, int]:
    """Return when each key entered the history."""
    return {key.kid: link.entry.time for link in reversed(history.links) for key in link.entry.keys}
