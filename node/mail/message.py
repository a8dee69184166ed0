"""What is about to leave, with nothing left to work out. This is what a person approves, and exactly this is sent."""

import os

from pydantic import Field

from federation.core import cbor
from federation.core.parts import Attachment, Boundary
from federation.core.units import Expectation
from federation.files import Stored


class Pinned(Stored):
    """One revision of a record. It has none of its words, so that erasing the record leaves none here."""

    id: bytes
    version: bytes


class Attached(Stored):
    upload: bytes
    manifest: bytes
    """The `Attachment`, encoded."""

    @property
    def attachment(self) -> Attachment:
        return Attachment.model_validate(cbor.decode(self.manifest))


class Outgoing(Stored):
    to: list[str]
    subject: str | None = None
    """With none there is no message, and only records are shared."""
    body: str = ""
    expect: Expectation = "none"
    need: int | None = None
    separately: bool = False
    judges: list[str] = []
    reply_to: bytes | None = None
    supersedes: bytes | None = None
    folder: bytes | None = None
    shares: list[Pinned] = []
    follow: bool = False
    boundary: Boundary | None = None
    relies_on: list[Pinned] = []
    attached: list[Attached] = []
    key: str | None = None
    reason: str | None = None
    run: str | None = None


class PausedSend(Stored):
    salt: bytes = Field(default_factory=lambda: os.urandom(16))
    messages: list[Outgoing]
    is_edit: bool = False
    """An agent edited what its member shares, so it leaves under the member's rights and not the agent's."""
    follower: bytes | None = None
    """To whom, whoever holds their address by then."""
