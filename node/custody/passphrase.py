"""Where a passphrase comes from, and the key that Argon2id makes of it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from federation.core.errors import TidingsError
from federation.files import read_text
from federation.unicode import normalize
from node.errors import NodeCode

SALT_BYTES = 16

Prompt = Callable[[str, bool], str]
"""Asks a person for the passphrase of something, and twice if it is a new one."""


@dataclass
class Passphrases:
    given: str | None = field(default=None, repr=False)
    file: Path | None = None
    prompt: Prompt | None = None
    _asked: dict[str, str] = field(default_factory=dict, repr=False)

    def get(self, what: str, *, new: bool = False) -> str:
        """Get a passphrase. One that was given, or is in a file or the environment, serves for everything."""
        if self.given is not None:
            return tidy(self.given)
        if self.file:
            return tidy(read_text(self.file))
        if text := os.environ.get("TIDINGS_PASSPHRASE"):
            return tidy(text)
        if path := os.environ.get("TIDINGS_PASSPHRASE_FILE"):
            return tidy(read_text(Path(path)))
        if self.prompt is None:
            raise TidingsError(
                NodeCode.PASSPHRASE_NEEDED,
                f"This needs a passphrase for {what}. Give it with --passphrase-file or TIDINGS_PASSPHRASE.",
            )
        if what not in self._asked:
            self._asked[what] = tidy(self.prompt(what, new))
        return self._asked[what]


def tidy(text: str) -> str:
    """Normalise a passphrase, whichever keyboard composed its accents and whichever editor ended its line."""
    if not (passphrase := normalize("NFC", text.strip())):
        raise TidingsError(NodeCode.PASSPHRASE_NEEDED, "The passphrase is empty.")
    return passphrase


def derive(passphrase: str, salt: bytes) -> bytes:
    """Derive a key by RFC 9106's second recommended setting. That is fixed, so no file can ask for more."""
    from cryptography.hazmat.primitives.kdf.argon2 import Argon2id  # only protected custody and packages load it

    argon2 = Argon2id(salt=salt, length=32, iterations=3, lanes=4, memory_cost=64 * 1024)
    return argon2.derive(passphrase.encode(errors="surrogateescape"))
