"""The extensions of protocol 1. A principal lists those that it has in its signed entry, which readers pin."""

from typing import Final, Literal

Capability = Literal["inquiry", "commitment", "reinstatement", "arbitration", "workspace", "bookmark"]

WITHOUT: Final[dict[Capability, str]] = {
    "inquiry": "They cannot be asked where their records stand, and do not ask, so a lost correction may stay lost.",
    "commitment": "Their versions do not bind the words, and they do not check that yours do.",
    "reinstatement": "They take a thief's retraction or supersession for final, and cannot undo one of their own.",
    "arbitration": "They keep the first recovery that they see, even one made with a recovery file that was replaced.",
    "workspace": "They follow a member who leaves a workspace with a recovery file, and take the member's word.",
    "bookmark": "If your home or theirs is put back together with its relay, mail between you can be lost unnoticed.",
}
"""What a user is told of a correspondent who lacks each one."""

CAPABILITIES: Final[tuple[Capability, ...]] = tuple(WITHOUT)
