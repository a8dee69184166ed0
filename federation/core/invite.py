"""An invite: all that a person needs to join a domain, as one word that survives being pasted."""

import base64
from typing import Self

from pydantic import Field

from federation.core.errors import Code, TidingsError
from federation.core.wire import Domain, Hash, Name, Url, Wire

_PREFIX = "tidings1"


class Invite(Wire):
    domain: Domain
    url: Url
    authority: Hash
    name: Name
    secret: Hash = Field(repr=False)

    def text(self) -> str:
        return _PREFIX + base64.b32encode(self.encode()).decode().rstrip("=").lower()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Letter case and line breaks make no difference."""
        word = "".join(text.removeprefix("\ufeff").split())
        body = word.lower().removeprefix(_PREFIX)
        try:
            if word.isascii() and word.isalnum() and len(body) < len(word):
                return cls.decode(base64.b32decode(body + "=" * (-len(body) % 8), casefold=True))
        except (ValueError, TidingsError):
            pass
        raise TidingsError(
            Code.INVITE_INVALID,
            f"That is not a whole invite. An invite is one long word that starts with {_PREFIX}: copy all of it.",
        )
