"""Limits of a node's own, which the protocol does not fix."""

from typing import Final

BATCH_MESSAGES: Final = 100_000
SEARCHED_STRANGERS: Final = 1000
"""How many other people a restore or a recovery looks up at one domain, in search of the workspace's members."""
MEMBER_KEY_CHANGES: Final = 20
"""How often in a day a member's own token may replace their keys. A history has room for only so many entries."""
